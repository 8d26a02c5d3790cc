import contextlib
import json
import os
import subprocess
import sys

import pytest
from support import CLEAN, COMMAND, FAULTY, RULES, SPREAD, app

CLOCK = ("volatile-prefix", "app.py", 9)
QUESTION_FIRST = f"""\
from openai import OpenAI


def answer(question):
    return OpenAI().responses.create(model="gpt-4.1", input=f"{{question}} {RULES}")
"""
LISTING = "import os\n" + app('" ".join(os.listdir(os.environ["SKILLS"])) + RULES')
OPAQUE = "from openai import OpenAI\nimport elsewhere\n\nOpenAI().chat.completions.create(**elsewhere.arguments())\n"


@pytest.mark.parametrize(
    ("source", "flags", "status"),
    [(CLEAN, [], 0), (FAULTY, [], 1), (FAULTY, ["--exit-zero"], 0), (LISTING, ["--show-info"], 0)],
    ids=["clean", "warning", "exit-zero", "info"],
)
def test_exit_status(project, source, flags, status):
    assert project.write({"app.py": source}).run("check", *flags).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.py"], "missing.py: no such file"),
        (["check", "--exit-zero", "--select", "volatile-prefx"], "did you mean `volatile-prefix`?"),
        (["check", "--ignore", "E501"], "unknown rule `E501`"),
        (["check", "--output-format", "xml"], "'xml' is not one of"),
        (["check", "--config", "none.toml"], "none.toml: No such file"),
        (["check", "--config", "pyproject.toml", "--isolated"], "not more"),
        (["check", "--statistics", "--output-format", "sarif"], "can't be written as sarif"),
        (["check", "-", "app.py"], "not both"),
        (["check", "--write-baseline", "app.py"], "would replace app.py"),
        (["check", "--output-file", "app.py/report.txt"], "app.py"),
        (["chekc"], "did you mean `check`?"),
        (["app.py"], "did you mean `promptlint check app.py`?"),
        (["rule", "unstable-oder"], "did you mean `unstable-order`?"),
    ],
)
def test_a_run_that_fails_says_why_and_exits_2(project, arguments, message):
    done = project.write({"app.py": FAULTY}).run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert (project / "app.py").read_text() == FAULTY


def test_the_last_line_says_what_was_seen(project):
    project.write({"app.py": FAULTY, "other.py": OPAQUE})
    assert project.run("check").stdout.splitlines()[-2:] == [
        "Found 1 warning in 2 files.",
        "2 requests: 1 resolved, 0 partial, 1 opaque",
    ]
    assert "other.py:4:1: opaque request: " in project.run("check", "--show-info").stdout


def test_a_project_without_python_is_a_warning(project):
    done = project.run("check")
    assert (done.returncode, done.stderr) == (0, "warning: no Python files found\n")


def test_info_is_printed_on_request_and_always_in_json(project):
    project.write({"app.py": LISTING})
    assert "info[" not in project.run("check").stdout
    assert "1 info hidden, 1 fixable, see --show-info" in project.run("check").stdout
    assert "info[unstable-order]" in project.run("check", "--show-info").stdout
    assert [finding["severity"] for finding in project.report()["findings"]] == ["info"]


@pytest.mark.parametrize(
    ("config", "flags", "rules"),
    [
        ("", [], {"volatile-prefix", "dynamic-before-static"}),
        ("", ["--select", "volatile-prefix"], {"volatile-prefix"}),
        ("", ["--ignore", "volatile-prefix,unstable-order"], {"dynamic-before-static"}),
        ("", ["--ignore", "ALL", "--extend-select", "volatile-prefix"], {"volatile-prefix"}),
        ("select = []", ["--extend-select", "volatile-prefix"], {"volatile-prefix"}),
        ("ignore = ['volatile-prefix']", ["--select", "volatile-prefix"], {"volatile-prefix"}),
        ("ignore = ['volatile-prefix']", ["--ignore", "dynamic-before-static"], set()),
        ("select = []", ["--isolated"], {"volatile-prefix", "dynamic-before-static"}),
        ("select = []", ["--config", "select = ['volatile-prefix']"], {"volatile-prefix"}),
    ],
)
def test_flags_choose_rules_over_the_config(project, config, flags, rules):
    project.write({"app.py": FAULTY, "ask.py": QUESTION_FIRST, "promptlint.toml": config})
    assert {rule for rule, _, _ in project.found(*flags)} == rules


@pytest.mark.parametrize("named", ["shop/clock.py", "shop/system.j2", "shop/bot.py", "shop"])
def test_a_named_file_reports_the_prompt_that_it_breaks(project, named):
    everything = project.write(SPREAD).report()["findings"]
    assert len(everything) == 1
    assert project.report(named)["findings"] == everything


def test_a_named_file_that_no_prompt_uses_reports_nothing(project):
    project.write({**SPREAD, "notes.md": "# Notes", "broken.py": "import openai\nmessages = ("})
    report = project.report("shop/unrelated.py", "notes.md")
    assert (report["findings"], report["prompts"], report["errors"]) == ([], [], [])


def test_paths_are_relative_to_the_working_directory(project):
    project.write({**SPREAD, "docs/index.md": ""})
    (finding,) = project.report("..", cwd="docs")["findings"]
    assert {step["path"] for step in finding["trace"]} == {"../shop/clock.py", "../shop/system.j2", "../shop/bot.py"}
    assert project.found(cwd="docs") == []


def test_stdin_stands_in_for_a_file(project):
    project.write({"app.py": CLEAN})
    assert project.found("--stdin-filename", "app.py", "-", stdin=FAULTY) == [CLOCK]
    assert project.found("--stdin-filename", "new/app.py", stdin=FAULTY) == [("volatile-prefix", "new/app.py", 9)]
    assert project.found("-", stdin=FAULTY) == [("volatile-prefix", "stdin.py", 9)]
    assert project.found() == []


def test_output_file_gets_the_report_without_colour(project):
    done = project.write({"app.py": FAULTY}).run("check", "-o", "new/report.txt", env={"FORCE_COLOR": "1"})
    assert (done.returncode, done.stdout) == (1, "")
    assert (project / "new/report.txt").read_text("utf-8") == project.run("check").stdout


def test_statistics_count_each_rule(project):
    project.write({"a.py": FAULTY, "b.py": FAULTY, "ask.py": QUESTION_FIRST})
    assert project.run("check", "--statistics", "-q").stdout == "2\tvolatile-prefix\n1\tdynamic-before-static\n"
    assert project.report("--statistics")[0] == {"rule": "volatile-prefix", "count": 2}


def test_quiet_prints_findings_and_nothing_else(project):
    assert project.write({"app.py": CLEAN}).run("check", "-q").stdout == ""
    (line,) = project.write({"app.py": FAULTY}).run("check", "-q", "--output-format", "concise").stdout.splitlines()
    assert line.startswith("app.py:9:") and " warning[volatile-prefix] " in line


@pytest.mark.parametrize(
    ("flags", "environment", "coloured"),
    [
        ([], {}, False),
        ([], {"FORCE_COLOR": "1"}, True),
        ([], {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        (["--color", "always"], {"NO_COLOR": "1"}, True),
        (["--color", "never"], {"FORCE_COLOR": "1"}, False),
    ],
)
def test_colour(project, flags, environment, coloured):
    assert ("\x1b[" in project.write({"app.py": FAULTY}).run("check", *flags, env=environment).stdout) == coloured


def test_model_flag_is_the_default_model(project):
    project.write({"app.py": "import os\n" + app(model='os.environ["MODEL"]')})
    assert project.report("--model", "gpt-4o")["prompts"][0]["model"] == "gpt-4o"


def test_diff_prints_what_fix_writes(project):
    source = app('" ".join({"search", "read", "write"}) + RULES').replace("\n", "\r\n")
    project.write({"app.py": source}).commit()
    assert "1 fixable with --fix" in project.run("check").stdout

    patch = project.run("check", "--diff")
    assert (patch.returncode, project.git("status", "--porcelain")) == (1, "")
    subprocess.run(["git", "apply"], input=patch.stdout.encode(), cwd=project.root, check=True, capture_output=True)
    patched = (project / "app.py").read_bytes()

    fixed = project.write({"app.py": source}).run("check", "--fix")
    assert (fixed.returncode, (project / "app.py").read_bytes()) == (0, patched)
    assert b"sorted(" in patched and "1 fixed" in fixed.stdout
    assert project.run("check", "--diff").returncode == 0

    piped = project.run("check", "--fix", "--stdin-filename", "new.py", stdin=source)
    assert (piped.returncode, piped.stdout.encode(), (project / "new.py").exists()) == (0, patched, False)


def test_fix_leaves_suppressed_findings_alone(project):
    source = app('" ".join({"search", "read"}) + RULES', comment="  # promptlint: ignore[unstable-order] -- one worker")
    assert project.write({"app.py": source}).run("check", "--fix").returncode == 0
    assert (project / "app.py").read_text() == source


def test_a_closed_pipe_is_quiet(project):
    project.write({"app.py": FAULTY})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, "check"], cwd=project.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_annotations_are_utf_8_in_any_locale(project):
    done = project.write({"提示é.py": FAULTY}).run(
        "check", "--output-format", "github", env={"PYTHONIOENCODING": "cp1252"}
    )
    assert done.stdout.startswith("::warning file=提示é.py,")


def test_a_terminal_that_lacks_a_character(project):
    done = project.write({"提示.py": FAULTY}).run("check", env={"PYTHONIOENCODING": "cp1252"})
    assert r"\u63d0\u793a.py:9" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("patience", "drawn"), [(0, True), (1000, False)])
def test_a_long_run_draws_a_bar_on_a_terminal(project, patience, drawn):
    project.write({"app.py": FAULTY})
    program = f"from promptlint.cli import main, output; output.PATIENCE_SECONDS = {patience}; main()"
    screen, terminal = os.openpty()
    command = [sys.executable, "-c", program, "check", "--no-cache", "--output-format", "json"]
    done = subprocess.run(command, cwd=project.root, stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux's answer when nothing was written
        shown = os.read(screen, 10_000)
    os.close(screen)
    assert (b"Checking" in shown) == drawn
    assert json.loads(done.stdout)["findings"]


def test_rule_lists_the_rules_and_prints_a_page(project):
    assert "unused-suppression" in [line.split()[0] for line in project.run("rule").stdout.splitlines()]
    assert project.run("rule", "unused-suppression").stdout.startswith("# unused-suppression\n")


def test_help_loads_nothing_slow(project):
    done = project.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "check" in done.stdout and "click" in imported
    assert imported.isdisjoint({"libcst", "tiktoken", "jinja2", "yaml", "genai_prices", "tokenizers", "pathspec"})
