"""Each file is judged by its own project, wherever the command is run and whatever else is named."""

import json

import pytest
from support import CLEAN, FAULTY, RULES, app

import promptlint

IGNORING = "[tool.promptlint]\nignore = ['volatile-prefix']\n"
FROM_CONTEXT = "from ctx import system\n" + app("system()").replace("system = ", "text = ").replace(
    "=system,", "=text,"
)
CONTEXT = f'from datetime import datetime\ndef system():\n    return f"{{datetime.now()}} {RULES}"\n'
UNKNOWN_MODEL = "import os\n" + app(model='os.environ["MODEL"]')


def paths(found):
    return [path for _, path, _ in found]


@pytest.mark.parametrize("named", [["a/app.py"], ["a/app.py", "b/x.py"], ["a", "b"], ["."], ["a/ctx.py", "top.py"]])
@pytest.mark.parametrize(
    ("outer", "inner", "expected"), [("", IGNORING, []), (IGNORING, "[tool.promptlint]", ["a/ctx.py"])]
)
def test_a_package_has_its_own_config(project, named, outer, inner, expected):
    project.write({"pyproject.toml": outer, "a/pyproject.toml": inner, "b/x.py": "", "top.py": ""})
    project.write({"a/app.py": FROM_CONTEXT, "a/ctx.py": CONTEXT})
    assert paths(project.found("--force-exclude", *named)) == expected


def test_a_package_has_its_own_baseline_exclusions_and_model(project):
    project.write({"promptlint.toml": "model = 'gpt-4o'\nexclude = ['kept.py']", "top.py": UNKNOWN_MODEL})
    project.write({"a/promptlint.toml": "model = 'gpt-5'\nexclude = ['old.py']", "a/app.py": UNKNOWN_MODEL})
    project.write({"a/old.py": FAULTY}).run("check", "--write-baseline", "accepted.json", cwd="a")
    project.write({"a/promptlint.toml": (project / "a/promptlint.toml").read_text() + "\nbaseline = 'accepted.json'"})
    report = project.write({"a/kept.py": FAULTY}).report()
    assert [finding["path"] for finding in report["findings"]] == ["a/kept.py", "top.py"]
    models = {"a/app.py": "gpt-5", "a/kept.py": "gpt-4.1", "top.py": "gpt-4o"}
    assert {each["path"]: each["model"] for each in report["prompts"]} == models
    assert (report["summary"]["files"], report["summary"]["baselined"]) == (3, 1)
    shown = json.loads(project.run("show", "--output-format", "json").stdout)["prompts"]
    assert {each["path"]: each["model"] for each in shown} == models
    assert [finding.span.path for finding in promptlint.check(project.root).failures] == ["a/kept.py", "top.py"]


def test_the_command_line_beats_every_config(project):
    project.write({"a/pyproject.toml": IGNORING, "a/deep/promptlint.toml": "", "top.py": FAULTY})
    project.write({"a/app.py": FAULTY, "a/deep/app.py": FAULTY})
    assert paths(project.found()) == ["a/deep/app.py", "top.py"]
    assert paths(project.found("--select", "ALL")) == ["a/app.py", "a/deep/app.py", "top.py"]
    assert project.found("--ignore", "volatile-prefix") == []


def test_a_prompt_that_two_projects_build_is_still_seen_once(project):
    project.write({"a/promptlint.toml": "", "a/app.py": FROM_CONTEXT, "ctx.py": CONTEXT})
    assert paths(project.found()) == paths(project.found("ctx.py")) == ["ctx.py"]
    assert project.found("a/app.py") == project.write({"x.py": ""}).found("a/app.py", "x.py")


def test_a_broken_config_stops_only_the_runs_that_need_it(project):
    project.write({"a/promptlint.toml": "exclued = []", "b/pyproject.toml": "[tool.promptlint", "top.py": FAULTY})
    assert paths(project.found("top.py")) == ["top.py"]
    assert [project.run("check", named).returncode for named in (".", "a", "b")] == [2, 2, 2]


def test_a_fixture_with_a_config_is_still_test_code(project):
    assert project.write({"tests/demo/promptlint.toml": "", "tests/demo/app.py": FAULTY, "app.py": CLEAN}).found() == []


def test_a_tracked_file_is_read_though_it_matches_gitignore(project):
    reading = "from pathlib import Path\n" + app('f"{datetime.now()}" + Path("data/rules.txt").read_text()')
    project.write({"lib/app.py": reading, "data/rules.txt": RULES, "vendor/old.py": FAULTY}).commit()
    project.write({".gitignore": "lib/\n*.txt\nvendor/\n", "lib/untracked.py": FAULTY})
    assert paths(project.found("--exclude", "vendor")) == ["lib/app.py"]
    assert paths(project.found("--exclude", "vendor", env={"GIT_INDEX_FILE": "elsewhere"})) == ["lib/app.py"]


def test_gitignore_applies_without_a_repository(project):
    project.write({".gitignore": "out/\n", "a/pyproject.toml": "", "a/out/app.py": FAULTY, "a/app.py": FAULTY})
    assert paths(project.found()) == ["a/app.py"] and paths(project.found(cwd="a")) == ["app.py"]


def test_a_gitignore_above_the_repository_does_not_apply(project):
    project.write({"../.gitignore": "*\n", "app.py": FAULTY}).git("init", "-q")
    assert paths(project.found()) == ["app.py"]
