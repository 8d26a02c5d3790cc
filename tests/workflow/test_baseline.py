import json
import os
import re
import textwrap

import pytest
from markdown_cases import prose
from support import CLEAN, FAULTY, RULES, SPREAD, Project, app

from promptlint.atomic import write_atomically


@pytest.fixture
def accepted(project):
    project.write({"app.py": FAULTY, "lib/more.py": FAULTY})
    assert project.run("check", "--write-baseline", "baseline.json").returncode == 0
    return project


def entries(project):
    return json.loads((project / "baseline.json").read_text())["findings"]


def test_the_file_is_versioned_sorted_and_free_of_lines_and_wording(accepted):
    document = json.loads((accepted / "baseline.json").read_text())
    words = document["findings"][0]["words"]
    assert re.fullmatch(r"(?:[0-9a-f]{3} ?){8}", words)
    same = {"rule": "volatile-prefix", "scope": "answer", "code": "datetime.now()", "origin": "_.now()", "count": 1}
    assert document == {
        "version": 2,
        "findings": [
            {"path": path, "prompt": [f"{path}::answer"], "words": words, "files": [path], **same}
            for path in ("app.py", "lib/more.py")
        ],
    }


@pytest.mark.parametrize(
    "edited",
    ["# A new line.\n\n" + FAULTY, FAULTY.replace(RULES, RULES * 2), app("f'Time: {datetime.now( )}. {RULES}'")],
    ids=["moved", "longer", "reformatted"],
)
def test_an_accepted_finding_stays_accepted(accepted, edited):
    done = accepted.write({"app.py": edited}).run("check", "--baseline", "baseline.json")
    assert done.returncode == 0 and "2 in the baseline" in done.stdout


def test_a_new_finding_is_reported_even_if_it_looks_the_same(accepted):
    again = FAULTY[FAULTY.index("def answer") :]
    accepted.write({"app.py": FAULTY + again.replace("def answer", "def reply"), "new.py": FAULTY})
    assert accepted.found("--baseline", "baseline.json") == [
        ("volatile-prefix", "app.py", 13),
        ("volatile-prefix", "new.py", 9),
    ]


def test_repeats_are_counted(project):
    send = '    OpenAI().responses.create(model="gpt-4.1", input=f"{datetime.now()} {RULES}")\n'
    head = CLEAN[: CLEAN.index("def answer")] + "def answer():\n"
    project.write({"app.py": head + send * 2}).run("check", "--write-baseline", "baseline.json")
    assert [entry["count"] for entry in entries(project)] == [2]
    assert len(project.write({"app.py": head + send * 3}).found("--baseline", "baseline.json")) == 1


def test_the_config_names_the_baseline_from_any_folder(accepted):
    accepted.write({"promptlint.toml": "baseline = 'baseline.json'"})
    assert accepted.found(cwd="lib") == []
    before = entries(accepted)
    accepted.run("check", "--write-baseline", "baseline.json")
    assert entries(accepted) == before


def test_only_a_whole_run_prunes(accepted):
    accepted.write({"app.py": CLEAN})
    for narrower in (["lib"], ["--select", "unstable-order"]):
        accepted.run("check", "--write-baseline", "baseline.json", *narrower)
        assert [(entry["path"], entry["count"]) for entry in entries(accepted)] == [("app.py", 1), ("lib/more.py", 1)]
    accepted.run("check", "--write-baseline", "baseline.json")
    assert [entry["path"] for entry in entries(accepted)] == ["lib/more.py"]


def test_a_baseline_saved_on_windows(accepted):
    text = (accepted / "baseline.json").read_text()
    assert (
        accepted.write({"baseline.json": "\ufeff" + text.replace("\n", "\r\n")}).found("--baseline", "baseline.json")
        == []
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such baseline"),
        ("<<<<<<< HEAD", "not a readable baseline"),
        ("null", "not a readable baseline"),
        ('{"version": 3, "entries": {}}', "version 3"),
        ('{"version": 1, "findings": [{"path": 3}]}', "findings[0].path"),
    ],
)
def test_a_bad_baseline_stops_the_run(project, content, message):
    project.write({"app.py": CLEAN} | ({"baseline.json": content} if content else {}))
    done = project.run("check", "--baseline", "baseline.json")
    assert done.returncode == 2 and message in done.stderr


def test_a_file_that_is_no_baseline_is_not_overwritten_but_a_conflict_is_resolved(accepted):
    assert accepted.write({"package.json": "{}"}).run("check", "--write-baseline", "package.json").returncode == 2
    assert (accepted / "package.json").read_text() == "{}"
    accepted.write({"baseline.json": "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> main\n"})
    assert accepted.run("check", "--write-baseline", "baseline.json", "lib").returncode == 2
    assert accepted.run("check", "--write-baseline", "baseline.json").returncode == 0 and len(entries(accepted)) == 2


IN_A_LOCAL = app('f"Now: {now}. {RULES}"', above="now = datetime.now()")


def as_method(source):
    head, _, body = source.partition("def answer(")
    return f"{head}class Bot:\n{textwrap.indent(f'def answer(self, {body}', '    ')}"


RENAMES = {
    "function": IN_A_LOCAL.replace("def answer", "def reply"),
    "local": IN_A_LOCAL.replace("now =", "at =").replace("{now}", "{at}"),
    "both, and a word": IN_A_LOCAL.replace("answer", "reply").replace("now =", "at =").replace("Now: {now}", "At {at}"),
    "made a method": as_method(IN_A_LOCAL).replace("answer", "reply"),
    "two new callers": IN_A_LOCAL + "def web(text):\n    answer(text)\ndef mail(text):\n    answer(text.strip())\n",
}


@pytest.mark.parametrize("edited", RENAMES.values(), ids=RENAMES)
def test_a_refactor_brings_no_finding_back(project, edited):
    project.write({"app.py": IN_A_LOCAL}).run("check", "--write-baseline", "baseline.json")
    assert project.write({"app.py": edited}).report("--baseline", "baseline.json")["summary"]["baselined"] == 1
    project.run("check", "--write-baseline", "baseline.json", "app.py")
    assert len(entries(project)) == 1  # a second would accept a new fault


def test_a_renamed_file_brings_no_finding_back(accepted):
    (accepted / "app.py").rename(accepted / "lib/bot.py")
    assert accepted.report("--baseline", "baseline.json")["summary"]["baselined"] == 2


def test_a_repaired_fault_does_not_excuse_one_in_another_function(accepted):
    again = FAULTY[FAULTY.index("def answer") :].replace("def answer", "def reply")
    assert len(accepted.write({"app.py": CLEAN + again}).found("--baseline", "baseline.json")) == 1


def test_a_deleted_prompt_does_not_excuse_another(accepted):
    other = FAULTY.replace("def answer", "def grade").replace(RULES, prose(1500))
    assert len(accepted.write({"app.py": other}).found("--baseline", "baseline.json")) == 1


RENDERING = """\
from datetime import datetime
from jinja2 import Environment, FileSystemLoader
from openai import OpenAI
def render(name):
    now = datetime.now()
    return Environment(loader=FileSystemLoader(".")).get_template(name).render(now=f"{now}")
"""
SENDING = 'OpenAI().responses.create(model="gpt-5", instructions=%s, input=q)'
EACH_SENDS = "".join(f"def {job}(q):\n    {SENDING}\n" % f'render("{job}.j2")' for job in ("side", "main"))
ONE_SENDS = f"def ask(system, q):\n    {SENDING % 'system'}\n"
ONE_SENDS += 'def side(q):\n    ask(render("side.j2"), q)\ndef main(q):\n    ask(render("main.j2"), q)\n'


@pytest.mark.parametrize("jobs", [EACH_SENDS, ONE_SENDS], ids=["two calls", "one wrapper"])
@pytest.mark.parametrize("side", ["Side. It is {{ now }}", "Side."], ids=["added", "moved"])
def test_a_fault_that_reaches_a_second_prompt_through_a_helper_is_new(project, jobs, side):
    def templates(**starts):
        return {f"{name}.j2": start + '\n{% include "policy.md" %}' for name, start in starts.items()}

    project.write({"app.py": RENDERING + jobs, "policy.md": RULES})
    project.write(templates(side="Side. It is {{ now }}", main="Main.")).run("check", "--write-baseline", "b.json")
    assert project.found("--baseline", "b.json") == []
    project.write(templates(side=side, main="It is {{ now }}\nMain."))
    [finding] = project.report("--baseline", "b.json", "main.j2")["findings"]
    assert "main.j2" in [step["path"] for step in finding["trace"]]
    project.run("check", "--write-baseline", "b.json")
    assert project.found("--baseline", "b.json") == []


def version_1(*entries):
    keys = ("path", "scope", "code", "count")
    findings = [{"rule": "volatile-prefix", **dict(zip(keys, entry, strict=True))} for entry in entries]
    return json.dumps({"version": 1, "findings": findings})


def test_version_1_opens_whole_and_outlasts_a_partial_write(project):
    send = '    OpenAI().responses.create(model="gpt-4.1", input=f"{datetime.now()} {RULES}")\n'
    twice = CLEAN[: CLEAN.index("def answer")] + "def answer():\n" + send * 2
    project.write({**SPREAD, "app.py": FAULTY, "twice.py": twice, "renamed.py": RENAMES["both, and a word"]})
    old = version_1(
        ("app.py", "answer", "datetime.now()", 1),
        ("renamed.py", "answer", "now", 1),
        ("shop/bot.py", "answer", "stamp()", 1),
        ("twice.py", "answer", "datetime.now()", 2),
    )
    project.write({"baseline.json": old, "promptlint.toml": "baseline = 'baseline.json'"})
    assert project.report()["summary"]["baselined"] == 5
    project.run("check", "--write-baseline", "baseline.json", "app.py")
    assert project.report()["summary"]["baselined"] == 5
    assert len(project.write({"baseline.json": old, "twice.py": twice + send}).found()) == 1


@pytest.fixture
def packages(project):
    old = version_1(*((f"{name}/app.py", "answer", "datetime.now()", 1) for name in "ab"))
    project.write(
        {f"{name}/{path}": text for name in "ab" for path, text in [("app.py", FAULTY), ("pyproject.toml", "")]}
    )
    return project.write({"baseline.json": old, "pyproject.toml": "[tool.promptlint]\nbaseline = 'baseline.json'"})


def test_writing_from_a_package_keeps_the_other_entries(packages):
    for _version in (1, 2):
        assert packages.found(cwd="a") == packages.found(cwd="b") == packages.found() == []
        assert packages.run("check", "--write-baseline", "../baseline.json", cwd="a").returncode == 0
        assert [entry["path"] for entry in entries(packages)] == ["a/app.py", "b/app.py"]
    packages.write({"a/app.py": CLEAN}).run("check", "--write-baseline", "../baseline.json", cwd="a")
    assert [entry["path"] for entry in entries(packages)] == ["b/app.py"]


def test_version_1_that_was_written_from_a_package_still_works_there(packages):
    assert packages.write({"baseline.json": version_1(("app.py", "answer", "datetime.now()", 1))}).found(cwd="a") == []


def test_a_baseline_outside_the_repository_fits_any_checkout(accepted, tmp_path):
    accepted.commit()
    accepted.run("check", "--write-baseline", tmp_path / "outside.json")
    copy = Project(accepted.root.rename(tmp_path / "copy"))
    assert copy.report("--baseline", tmp_path / "outside.json")["summary"]["baselined"] == 2


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError("No space left on device")

    (tmp_path / "baseline.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "baseline.json", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("baseline.json", "old")]
