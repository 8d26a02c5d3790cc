import json
import os

import pytest
from support import CLEAN, FAULTY, RULES, app

from promptlint.atomic import write_atomically


@pytest.fixture
def accepted(project):
    project.write({"app.py": FAULTY, "lib/more.py": FAULTY})
    assert project.run("check", "--write-baseline", "baseline.json").returncode == 0
    return project


def entries(project):
    return json.loads((project / "baseline.json").read_text())["findings"]


def test_the_file_is_versioned_sorted_and_free_of_lines_and_wording(accepted):
    entry = {"rule": "volatile-prefix", "scope": "answer", "code": "datetime.now()", "count": 1}
    assert json.loads((accepted / "baseline.json").read_text()) == {
        "version": 1,
        "findings": [{"path": "app.py", **entry}, {"path": "lib/more.py", **entry}],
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
        ('{"version": 2, "entries": {}}', "version 2"),
        ('{"version": 1, "findings": [{"path": 3}]}', "findings[0].path"),
    ],
)
def test_a_bad_baseline_stops_the_run(project, content, message):
    project.write({"app.py": CLEAN} | ({"baseline.json": content} if content else {}))
    done = project.run("check", "--baseline", "baseline.json")
    assert done.returncode == 2 and message in done.stderr


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError("No space left on device")

    (tmp_path / "baseline.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "baseline.json", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("baseline.json", "old")]
