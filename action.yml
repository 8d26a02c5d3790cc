name: promptlint
description: Find the Python code that defeats LLM prompt caching.
branding:
  icon: zap
  color: green

inputs:
  paths:
    description: The files and folders to report on, separated by whitespace.
    default: .
  args:
    description: More options for `promptlint check`, separated by whitespace. The comparison gets those that it takes.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  sarif-file:
    description: Also write the findings to this file as SARIF, relative to the working directory.
    default: ""
  diff:
    description: On a pull request, add what it does to each prompt's cache to the job summary.
    default: "true"
  python:
    description: The Python, 3.11 or later, that runs promptlint. The default is the first such one on the runner.
    default: ""

runs:
  using: composite
  steps:
    - name: Install promptlint
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      # -I keeps a `venv.py` or `pip.py` in the repository under check from being run.
      run: |
        if [ -z "$PYTHON" ]; then
          for PYTHON in python3 python3.{14,13,12,11} "$RUNNER_TOOL_CACHE"/Python/3.*/*/{bin/python,python.exe} ""; do
            [ -n "$PYTHON" ] || { echo "::error title=promptlint::No Python 3.11 or later was found. Set the input python."; exit 2; }
            "$PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null && break
          done
        fi
        "$PYTHON" -I -m venv "$RUNNER_TEMP/promptlint"
        bin="$RUNNER_TEMP/promptlint/bin"
        [ -d "$bin" ] || bin="$RUNNER_TEMP/promptlint/Scripts"
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Check the prompts
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        DIFF: ${{ inputs.diff }}
        BASE: ${{ github.event.pull_request.base.sha }}
        HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        bin="$RUNNER_TEMP/promptlint/bin"
        [ -d "$bin" ] || bin="$RUNNER_TEMP/promptlint/Scripts"
        read -r -d '' -a paths <<< "$INPUT_PATHS" || true
        read -r -d '' -a args <<< "$INPUT_ARGS" || true

        status=0
        "$bin/promptlint" check "${args[@]}" --output-format github -- "${paths[@]}" || status=$?
        [ "$status" -le 1 ] || exit "$status"

        if [ -n "$SARIF_FILE" ]; then
          "$bin/promptlint" check "${args[@]}" --output-format sarif --output-file "$SARIF_FILE" --exit-zero -- "${paths[@]}"
        fi

        # The commit that the checkout differs from by this pull request alone. The event's base may be stale.
        starting_point() {
          local parents fetch=(git fetch --quiet --no-tags)
          # Read from the commit itself: a shallow clone hides its parents from `HEAD^`.
          read -r -d '' -a parents < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p') || true
          if [ "${#parents[@]}" = 2 ] && [ "$(git rev-parse HEAD)" != "$HEAD" ]; then
            git cat-file -e "${parents[0]}" 2> /dev/null || "${fetch[@]}" --depth 1 origin "${parents[0]}" || return
            echo "${parents[0]}"
          elif ! git merge-base "$BASE" HEAD 2> /dev/null; then
            # The branch itself is checked out, so look for the place where it forked.
            [ "$(git rev-parse --is-shallow-repository)" = false ] || fetch+=(--depth 1000)
            "${fetch[@]}" origin "$BASE" "$(git rev-parse HEAD)" && git merge-base "$BASE" HEAD
          fi
        }

        # Of the options for `check`, those that `diff` takes too.
        shared=()
        for index in "${!args[@]}"; do
          case ${args[index]%%=*} in
            --config | --model | --exclude | --extend-exclude | --select | --extend-select | --ignore)
              [[ ${args[index]} == *=* ]] && count=1 || count=2
              shared+=("${args[@]:index:count}") ;;
            --isolated | --force-exclude | --no-force-exclude | --respect-gitignore | --no-respect-gitignore | -n | --no-cache)
              shared+=("${args[index]}") ;;
          esac
        done

        # The comparison informs the review, and never fails the job.
        if [ "$DIFF" = true ] && [ -n "$BASE" ]; then
          if start=$(starting_point); then
            "$bin/promptlint" diff "${shared[@]}" --output-format markdown -- "$start" "${paths[@]}" | head -c 100000 >> "$GITHUB_STEP_SUMMARY" || true
          else
            echo "::notice title=promptlint::The base commit could not be fetched. Check out with fetch-depth: 2 to compare prompts."
          fi
        fi
        exit "$status"
