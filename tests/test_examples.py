import re
import shutil

import pytest
from support import REPOSITORY


@pytest.fixture
def examples(project):
    shutil.copytree(REPOSITORY / "examples", project / "examples")
    return project


def test_the_faulty_application_has_the_faults_that_its_readme_lists(examples):
    rows = [line.split("`") for line in (examples / "examples/README.md").read_text().splitlines()]
    listed = sorted((row[3], f"examples/faulty/{row[1]}") for row in rows if row[0] == "| ")
    assert len(listed) == 5
    assert sorted((rule, path) for rule, path, _line in examples.found("examples/faulty")) == listed


def test_the_repaired_application_is_seen_into_and_has_no_warning(examples):
    report = examples.report("examples/repaired")
    assert [prompt["model"] for prompt in report["prompts"]] == ["gpt-5", "gpt-5-mini", "claude-sonnet-4-5"]
    assert examples.found("examples/repaired") == []


def test_fix_mends_the_two_faults_that_leave_the_text_alone(examples):
    examples.run("check", "--fix", "examples/faulty")
    left = sorted(rule for rule, _path, _line in examples.found("examples/faulty"))
    assert left == ["dynamic-before-static", "history-rewrite", "volatile-prefix"]


def test_the_readme_shows_a_real_finding_and_commands_that_work(examples):
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    assert re.search("```text\n(.*?)```", readme, re.DOTALL)[1] in examples.run("check", "examples/faulty").stdout
    commands = re.findall(r"^promptlint (.*?) +#", readme, re.MULTILINE)
    assert [examples.run(*command.split()).returncode for command in commands] == [0, 0, 0]
