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
    description: More options for `promptlint check`, separated by whitespace.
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
    description: The Python, 3.11 or later, that runs promptlint.
    default: python3

runs:
  using: composite
  steps:
    - name: Install promptlint
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      # -I keeps a `venv.py` or `pip.py` in the repository under check from being run.
      run: |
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

        # The comparison informs the review, and never fails the job.
        if [ "$DIFF" = true ] && [ -n "$BASE" ]; then
          if git cat-file -e "$BASE^{commit}" 2> /dev/null || git fetch --quiet --no-tags --depth 1 origin "$BASE"; then
            "$bin/promptlint" diff --output-format markdown -- "$BASE" "${paths[@]}" | head -c 100000 >> "$GITHUB_STEP_SUMMARY" || true
          else
            echo "::notice title=promptlint::The base commit could not be fetched. Check out with fetch-depth: 2 to compare prompts."
          fi
        fi
        exit "$status"
