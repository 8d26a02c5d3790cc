"""`promptlint diff`."""

import json
import os

import pytest
from markdown_cases import prose
from support import CLEAN, FAULTY, RULES, SPREAD, Project, app


def compared(project, *arguments, status=0, **options):
    done = project.run("diff", "--output-format", "json", "HEAD", *arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def after(project, old, new):
    project.write({"app.py": old}).commit()
    return project.write({"app.py": new})


def test_an_edit_at_token_4000_of_10000(project):
    head, tail = prose(4000), prose(6000, "b")
    after(project, app(f'"{head} Old. {tail}"'), app(f'"{head} New. {tail}"'))
    [change] = compared(project)["changes"]
    assert (change["path"], change["line"], change["verdict"]) == ("app.py", 10, "same")
    assert change["shared_tokens"] == pytest.approx(4000, abs=20)
    assert change["recomputed_tokens"] == pytest.approx(6000, abs=40)


@pytest.mark.parametrize(
    ("system", "rule"),
    [('f"{datetime.now()} {RULES}"', "volatile-prefix"), ('", ".join({"a", "b"}) + RULES', "unstable-order")],
)
def test_a_new_fault_is_a_lasting_regression(project, system, rule):
    [change] = compared(after(project, CLEAN, app(system)), status=1)["changes"]
    assert (change["verdict"], [fault["rule"] for fault in change["new_faults"]]) == ("worse", [rule])


def test_a_repair_is_better(project):
    [change] = compared(after(project, FAULTY, CLEAN))["changes"]
    assert change["verdict"] == "better" and change["before"]["reusable"] == 0 < change["after"]["reusable"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (app("RULES + RULES"), CLEAN),
        (app('"Be brief."'), app(f'"{prose(600)}"')),
        (FAULTY, FAULTY.replace("Now", "At")),
    ],
    ids=["shorter", "longer but under the minimum", "an old fault reworded"],
)
def test_these_are_no_regressions(project, old, new):
    assert [change["verdict"] for change in compared(after(project, old, new))["changes"]] == ["same"]


def test_another_model_shares_nothing(project):
    [change] = compared(after(project, CLEAN, app("RULES", model='"gpt-5"')))["changes"]
    assert change["shared_tokens"] == 0


def test_moved_lines_and_new_names_change_no_prompt(project):
    moved = "\n\n" + FAULTY.replace("question", "query").replace("def answer", "def reply")
    assert compared(after(project, FAULTY, moved)) == {"schema": 1, "changes": [], "added": [], "removed": []}


def test_a_renamed_file_is_followed(project):
    project.write({"app.py": CLEAN}).commit()
    (project / "app.py").unlink()
    project.write({"bot/main.py": "\n" + FAULTY.replace("def answer", "def reply")})
    [change] = compared(project, status=1)["changes"]
    assert (change["path"], change["line"]) == ("bot/main.py", 11)


def test_added_and_removed_prompts_are_listed_apart(project):
    project.write({"old.py": CLEAN}).commit()
    (project / "old.py").unlink()
    project.write({"new.py": app(f'"{prose(600)}"').replace("def answer", "def grade")})
    result = compared(project)
    assert [[each["path"] for each in result[key]] for key in ("changes", "added", "removed")] == [
        [],
        ["new.py"],
        ["old.py"],
    ]


def test_an_edited_template_changes_its_prompt_in_a_project_below_the_repository(project):
    project.write({f"service/{path}": text for path, text in {**SPREAD, "promptlint.toml": ""}.items()}).commit()
    project.write({"service/shop/system.j2": "Hello. " + SPREAD["shop/system.j2"]})
    assert [change["path"] for change in compared(project, cwd="service")["changes"]] == ["shop/bot.py"]
    assert compared(project, "shop/unrelated.py", cwd="service")["changes"] == []


def test_other_line_ends_change_no_prompt(project):
    assert compared(after(project, FAULTY, FAULTY.replace("\n", "\r\n").encode("utf-8-sig")))["changes"] == []


def test_the_work_tree_and_the_index_are_left_alone(project):
    project.write({"touched.py": CLEAN})
    after(project, CLEAN, FAULTY)
    os.utime(project / "touched.py", (0, 0))  # which makes `git diff` rewrite the index

    def everything():
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns) for path in project.root.rglob("*") if path.is_file()
        }

    before = everything()
    compared(project, status=1)
    assert everything() == before


def test_text_and_markdown(project):
    project.write({"a|b.py": CLEAN}).commit()
    project.write({"a|b.py": FAULTY})
    text = project.run("diff", "HEAD").stdout
    assert text.startswith("worse: a|b.py:10") and text.endswith("1 prompt changed, 1 for the worse.\n")
    assert "\n| worse | a\\|b.py:10 | " in project.run("diff", "HEAD", "--output-format", "markdown").stdout


def test_a_wrong_revision_or_no_repository_is_one_line(project):
    done = project.write({"app.py": CLEAN}).run("diff", "HEAD", env={"GIT_CEILING_DIRECTORIES": str(project / "..")})
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "git" in done.stderr
    project.commit()
    done = project.run("diff", "no-such-branch")
    assert done.returncode == 2 and "`no-such-branch` is not a revision" in done.stderr


def test_the_choice_of_rules_and_suppressions_count_as_in_check(project):
    shuffled = app('", ".join({"a", "b"}) + RULES')
    assert compared(after(project, CLEAN, shuffled), "--ignore", "unstable-order")["changes"][0]["verdict"] == "same"
    project.write({"app.py": app('", ".join({"a", "b"}) + RULES', comment="  # promptlint: ignore[unstable-order]")})
    assert compared(project)["changes"][0]["new_faults"] == []


def test_a_prompt_that_can_no_longer_be_followed_is_not_called_worse_or_better(project):
    hidden = "import vendor\n" + CLEAN.replace("instructions=system, input=question", "**vendor.build(question)")
    [change] = compared(after(project, CLEAN, hidden))["changes"]
    assert (change["verdict"], change["after"]["total"]) == ("same", 0)
    assert "unknown" in project.run("diff", "HEAD").stdout


@pytest.fixture
def with_submodule(project, tmp_path):
    Project(tmp_path / "library").write({"bot.py": CLEAN, "rules.txt": RULES}).commit()
    reading = "from pathlib import Path\n" + app('Path("lib/rules.txt").read_text()')
    project.write({"app.py": reading}).commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "library"), "lib")
    project.commit()
    return project


def test_a_submodule_is_compared_with_the_commit_that_the_revision_names(with_submodule):
    Project(with_submodule / "lib").write({"bot.py": FAULTY, "rules.txt": f"Hello. {RULES}"}).commit()
    changes = compared(with_submodule, status=1)["changes"]
    assert [(change["path"], change["verdict"]) for change in changes] == [("lib/bot.py", "worse"), ("app.py", "same")]
    assert compared(with_submodule, "lib/bot.py", status=1)["changes"] == changes[:1]


def test_a_submodule_that_cannot_be_compared_is_named(with_submodule):
    with_submodule.git("submodule", "deinit", "-q", "lib")
    assert compared(with_submodule)["unread_submodules"] == ["lib"]
    for output_format in ("full", "markdown"):
        done = with_submodule.run("diff", "HEAD", "--output-format", output_format)
        assert "submodule lib was not compared" in done.stdout
    assert "unread_submodules" not in compared(with_submodule, "--exclude", "lib")
