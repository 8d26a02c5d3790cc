"""The Action: audited by the usual tools, and its steps run as a runner would run them."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from support import CLEAN, FAULTY, REPOSITORY, RULES, Project

from promptlint.cli.check import check
from promptlint.cli.diff import diff

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
INSTALL, CHECK = ACTION["runs"]["steps"]


def passes(*command, cwd=REPOSITORY, stdin=None):
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_action_passes_zizmor_shellcheck_and_its_schema():
    passes("zizmor", "--offline", "--persona", "auditor", "action.yml")
    passes("check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml")
    for step in (INSTALL, CHECK):
        passes("shellcheck", "--shell", "bash", "-", stdin=step["run"])


def test_the_documented_workflow_passes_actionlint(project):
    blocks = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/integrations.md").read_text("utf-8"), re.DOTALL)
    (workflow,) = (block for block in blocks if "runs-on" in block)
    # As a local action, so that actionlint checks action.yml and the inputs given to it.
    project.write({".github/workflows/prompts.yml": re.sub(r"\S+/promptlint@\S+", "./", workflow)})
    project.write({"action.yml": (REPOSITORY / "action.yml").read_text()}).git("init", "-q")
    passes("actionlint", cwd=project.root)


@pytest.fixture(scope="module")
def runner(published, tmp_path_factory):
    """Runs a step in a workspace, and gives its outcome and job summary. The first step has been run."""
    temp = tmp_path_factory.mktemp("runner")

    def run(step, workspace, base="", head="", env=None, **inputs):
        values = {f"inputs.{name}": spec["default"] for name, spec in ACTION["inputs"].items()}
        values |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        values["github.event.pull_request.base.sha"] = base
        values["github.event.pull_request.head.sha"] = head

        def expand(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda expression: values[expression[1]], text)

        summary = temp / "summary.md"
        summary.write_text("")
        environment = {name: expand(value) for name, value in step["env"].items()}
        environment |= {"GITHUB_ACTION_PATH": published, "GITHUB_WORKSPACE": workspace.root, "GITHUB_ACTIONS": "true"}
        environment |= {"RUNNER_TEMP": temp, "GITHUB_STEP_SUMMARY": summary}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace / expand(step.get("working-directory", ".")),
            env=os.environ | environment | (env or {}),
            capture_output=True,
            text=True,
        )
        return done, summary.read_text("utf-8")

    shadowing = Project(tmp_path_factory.mktemp("workspace")).write({"venv.py": "1 / 0", "pip.py": "1 / 0"})
    # As on ubuntu-22.04: every Python on the PATH is too old, and the tool cache has a newer one.
    tools = Project(tmp_path_factory.mktemp("tools"))
    scripts = {f"bin/python3{minor}": "exit 1" for minor in ("", ".11", ".12", ".13", ".14")}
    scripts["Python/3.12.1/x64/bin/python"] = f'exec {shlex.quote(sys.executable)} "$@"'
    for path, script in scripts.items():
        (tools.write({path: f"#!/bin/sh\n{script}\n"}) / path).chmod(0o755)
    env = {"PATH": f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}", "RUNNER_TOOL_CACHE": tools.root}
    done, _ = run(INSTALL, shadowing, env=env)
    assert done.returncode == 0, done.stderr
    return run


def test_a_pull_request_gets_annotations_a_summary_and_sarif(runner, project, tmp_path):
    base = project.write({"api/app.py": CLEAN.replace(RULES, RULES * 2)}).commit()
    project.write({"api/app.py": FAULTY.replace(RULES, RULES * 2)}).commit()
    checkout = Project(tmp_path.resolve() / "checkout")
    project.git("clone", "-q", "--depth", "1", project.root.as_uri(), str(checkout.root))

    done, summary = runner(CHECK, checkout, base, working_directory="api", sarif_file="out/a b.sarif")
    assert done.returncode == 1, done.stderr
    assert done.stdout.startswith("::warning file=api/app.py,line=9,")
    findings, comparison = summary.split("\n\n#", 1)
    assert "volatile-prefix" in findings and "app.py" in comparison
    (result,) = json.loads((checkout / "api/out/a b.sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "api/app.py"


@pytest.mark.parametrize(
    ("inputs", "status"),
    [
        ({}, 1),
        ({"paths": "a.py\nb.py\n"}, 0),
        ({"args": "--ignore volatile-prefix"}, 0),
        ({"args": "--ignore nonsense"}, 2),
        ({"paths": "$(touch${IFS}ran)"}, 2),
    ],
)
def test_the_step_ends_with_the_status_of_the_check(runner, project, inputs, status):
    done, _ = runner(CHECK, project.write({"a.py": CLEAN, "b.py": CLEAN, "c.py": FAULTY}), **inputs)
    assert done.returncode == status, done.stderr
    assert not (project / "ran").exists()


def test_a_base_that_cannot_be_fetched_does_not_fail_the_job(runner, project):
    project.write({"app.py": CLEAN}).commit()
    done, summary = runner(CHECK, project, base="1" * 40)
    assert done.returncode == 0 and "::notice " in done.stdout and "No findings" in summary


@pytest.mark.parametrize("checked_out", ["merge", "topic"])
@pytest.mark.parametrize("depth", ["1", "2"])
def test_a_pull_request_is_not_blamed_for_other_commits(runner, project, tmp_path, checked_out, depth):
    project.write({"ours.py": CLEAN, "theirs.py": CLEAN}).commit()
    project.git("branch", "topic")
    base = project.write({"theirs.py": CLEAN.replace("= RULES", '= "Hello. " + RULES')}).commit()
    project.write({"theirs.py": FAULTY}).commit()  # the event doesn't know of this one
    project.git("branch", "merge")
    project.git("checkout", "-q", "topic")
    head = project.write({"ours.py": CLEAN.replace("= RULES", '= RULES + " Bye."')}).commit()
    project.git("checkout", "-q", "merge")
    project.git("merge", "-q", "--no-edit", "topic")
    checkout = Project(tmp_path.resolve() / "checkout")
    project.git("clone", "-q", "--depth", depth, "--branch", checked_out, project.root.as_uri(), str(checkout.root))

    comparison = runner(CHECK, checkout, base, head)[1].partition("## Effect")[2]
    assert "ours.py" in comparison and "theirs.py" not in comparison


def test_the_arguments_reach_the_comparison(runner, project):
    base = project.write({"a.py": CLEAN, "b.py": CLEAN, "c.py": CLEAN}).commit()
    head = project.write(
        {"a.py": FAULTY, "b.py": FAULTY, "c.py": FAULTY, "bl.json": '{"version": 1, "findings": []}'}
    ).commit()
    done, summary = runner(
        CHECK, project, base, head, args="--exit-zero --exclude a.py --baseline bl.json --extend-exclude=b.py"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"\w\.py(?=:10)", summary.partition("## Effect")[2]) == ["c.py"]


def test_every_option_that_both_commands_take_is_handed_on():
    of_check, of_diff = (
        {name for each in command.params for name in (*each.opts, *each.secondary_opts)} for command in (check, diff)
    )
    handed_on = re.findall(r"--?[\w-]+", " ".join(re.findall(r"^ +(--.*)\)$", CHECK["run"], re.MULTILINE)))
    assert set(handed_on) == (of_check & of_diff) - {"paths", "--output-format", "-o", "--output-file", "--color"}
