import json
import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLEAN, FAULTY, RULES, SPREAD, app, notebook

from promptlint.fixes.patch import patch
from promptlint.report import FORMATS
from promptlint.report.text import as_json, printable

BROKEN = "import openai\nopenai.responses.create(input=(\n"


def test_full_shows_the_line_the_trace_and_the_repair(project):
    title, place, _, source, marks, _, *notes = project.write({"app.py": FAULTY}).run("check").stdout.splitlines()
    assert title.startswith("warning[volatile-prefix]: ")
    assert place == " --> app.py:9:22"
    assert source == '9 |     system = f"Now: {datetime.now()}. {RULES}"'
    assert source[marks.index("^") : marks.rindex("^") + 1] == "datetime.now()"
    assert "  = app.py:10: sent here to gpt-4.1" in notes
    assert any(note.startswith("  = reusable 0 of ") for note in notes)
    assert any(note.startswith("help: ") for note in notes)


def test_full_cuts_a_long_line_and_keeps_its_marks_in_place(project):
    project.write({"app.py": app(f'f"{"x" * 500}\t时间: {{datetime.now()}}. {RULES}"')})
    source, marks = project.run("check").stdout.splitlines()[3:5]
    assert len(source) < 150
    assert marks.index("^") == source.index("datetime") + len("时间")  # each of the two takes two columns


def test_json_has_the_documented_keys(project):
    report = project.write({"app.py": FAULTY, "broken.py": BROKEN}).report()
    (finding,), (prompt,), (error,) = report["findings"], report["prompts"], report["errors"]
    assert (report["schema"], report["summary"]["files"], error["path"]) == (1, 2, "broken.py")
    assert [finding[key] for key in ("path", "line", "column", "end_line", "end_column")] == ["app.py", 9, 22, 9, 36]
    assert finding["tokens"]["reusable"] == 0 and finding["tokens"]["achievable"] >= 1024
    assert finding["trace"][-1]["line"] == prompt["line"] == 10
    assert (prompt["provider"], prompt["model"], prompt["status"]) == ("openai", "gpt-4.1", "resolved")


def test_a_call_with_many_callers_is_listed_once_for_each_model(project):
    source = """\
from openai import OpenAI

def ask(model, system, question):
    return OpenAI().responses.create(model=model, instructions=system, input=question)

def a(question): return ask("gpt-4.1", "Be brief.", question)
def b(question): return ask("gpt-4.1", "Be kind.", question)
def c(question): return ask("gpt-4o", "Be kind.", question)
"""
    prompts = project.write({"app.py": source}).report()["prompts"]
    assert [(prompt["line"], prompt["model"]) for prompt in prompts] == [(4, "gpt-4.1"), (4, "gpt-4o")]


@pytest.mark.parametrize("name", ["json", "sarif", "gitlab"])
def test_a_machine_format_is_one_document_even_when_empty(project, name):
    done = project.write({"app.py": CLEAN}).run("check", "--output-format", name, "--color", "always")
    assert done.returncode == 0 and isinstance(json.loads(done.stdout), dict | list)


def test_github_annotates_the_worst_first_from_the_workspace(project, tmp_path):
    project.write({"pkg/a.py": FAULTY, "pkg/b,100%.py": FAULTY.replace(RULES, RULES * 3), "pkg/c.py": BROKEN})
    environment = {"GITHUB_WORKSPACE": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    (tmp_path / "summary.md").write_text("Earlier.\n")
    lines = project.run("check", "--output-format", "github", cwd="pkg", env=environment).stdout.splitlines()
    position = "line=9,endLine=9,col=22,endColumn=36,title=volatile-prefix"
    assert lines[0].startswith(f"::warning file=project/pkg/b%2C100%25.py,{position}::b,100%25.py:9:22: ")
    assert lines[1].startswith(f"::warning file=project/pkg/a.py,{position}::a.py:9:22: ") and "%0Ahelp: " in lines[1]
    assert lines[2].startswith("::error file=project/pkg/c.py,")
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert summary.startswith("Earlier.\n## promptlint")
    assert summary.index("b,100%.py:9") < summary.index("a.py:9") < summary.index("c.py")


def test_gitlab_fingerprints_are_unique_and_outlast_moved_lines(project):
    twice = FAULTY + FAULTY[FAULTY.index("def answer") :].replace("def answer", "def reply")
    project.write({"pkg/app.py": twice, "pkg/broken.py": BROKEN}).git("init", "-q")
    before = project.report(output_format="gitlab", cwd="pkg")
    after = project.write({"pkg/app.py": "\n" + twice}).report(output_format="gitlab")
    assert before[0]["location"] == {"path": "pkg/app.py", "lines": {"begin": 9}}
    assert (before[0]["check_name"], before[0]["severity"]) == ("volatile-prefix", "major")
    assert [each["fingerprint"] for each in before] == [each["fingerprint"] for each in after]
    assert len({each["fingerprint"] for each in before}) == 3


def test_sarif_has_the_trace_as_a_code_flow(project):
    (run,) = project.write(SPREAD).report(output_format="sarif")["runs"]
    (result,) = run["results"]
    steps = [step["location"]["physicalLocation"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    trace = project.report()["findings"][0]["trace"]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in steps] == [
        (each["path"], each["line"]) for each in trace
    ]
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_a_notebook_is_reported_by_cell(project):
    head, body = FAULTY.split("\n\n\n")
    project.write({"n.ipynb": notebook("## Title", f"%pip install openai\n{head}", f"%%time\n{body}")})
    (finding,) = project.report()["findings"]
    assert (finding["cell"], finding["line"], finding["column"]) == (3, 4, 22)
    full = project.run("check").stdout
    assert " --> n.ipynb:cell 3:4:22\n" in full and '4 |     system = f"Now: ' in full
    assert "file=n.ipynb,line=1," in project.run("check", "--output-format", "github").stdout
    assert project.report(output_format="gitlab")[0]["location"]["lines"] == {"begin": 1}


def commands_in(output):
    """The lines that a GitHub runner would obey."""
    return [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names")
@pytest.mark.parametrize("name", FORMATS)
def test_file_names_and_prompts_stay_text(project, tmp_path, name):
    hostile = "::add-mask::a\x1b[2J\n::error::b ##[group]c <img src=x> |"
    source = app('f"\x1b[2J##[error]\x9b{datetime.now()}\u202e {RULES}"', model=repr(hostile))
    project.write({f"{hostile}.py": source, f" {hostile}_broken.py": BROKEN})
    summary = tmp_path / "summary.md"
    done = project.run("check", "--output-format", name, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert done.returncode == 1 and "volatile-prefix" in done.stdout
    assert not re.search("[\x1b\x9b\u202e]", done.stdout + done.stderr)
    commands = [line.partition(" file=")[0] for line in commands_in(done.stdout + done.stderr)]
    assert commands == (["::warning", "::error"] if name == "github" else [])
    if name == "github":
        rows = [line for line in summary.read_text("utf-8").splitlines() if line.startswith("|")]
        assert [len(re.findall(r"(?<!\\)[|<]", row)) for row in rows] == [6] * 4


TRICKY = st.lists(st.sampled_from(["::", ":", "##", "#", "[", " ", "\n", "\r", "\x1b", "\x85"]) | st.characters()).map(
    "".join
)


@given(TRICKY)
def test_no_text_gets_past_the_escapes(text):
    content = text.encode(errors="replace")
    assert not commands_in(printable(text)) and not commands_in(patch(content.decode(), content, content + b"\nnew"))
    assert all(each == "\t" or unicodedata.category(each) not in ("Cc", "Cs") for each in printable(text))
    assert not commands_in(as_json([text])) and json.loads(as_json([text])) == json.loads(json.dumps([text]))


def test_config_entries_that_name_nothing_are_pointed_out(project):
    config = """
[tool.promptlint]
lifetimes = { tenat = "session", tenant = "session" }
senders = { "llm.aks" = { prompt = "text" }, "llm.ask" = { prompt = "text" } }
"""
    source = "def ask(text, tenant): ...\n"
    said = project.write({"pyproject.toml": config, "llm.py": source}).run("check").stderr
    assert "`senders` has `llm.aks`" in said and "`lifetimes` has `tenat`" in said
    assert said.count("warning:") == 2
