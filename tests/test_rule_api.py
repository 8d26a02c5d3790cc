"""What holds for every rule, and for other people's rules."""

import subprocess
import sys

from support import CLEAN, FAULTY, RULES, app

PLUGIN = '''\
"""A prompt is sent to a retired model."""

from promptlint.rule import Fault, rule


@rule("retired-model")
def check(witness):
    if witness.request.model == "gpt-4.1":
        yield Fault(witness, "warning", witness.request.span, "this model is retired", "use gpt-5")
'''


def test_a_rule_of_another_package_is_loaded_through_the_entry_point(project, tmp_path):
    (tmp_path / "house_rules.py").write_text(PLUGIN)
    (tmp_path / "house_rules-1.dist-info").mkdir()
    (tmp_path / "house_rules-1.dist-info/METADATA").write_text("Name: house-rules\nVersion: 1\n")
    (tmp_path / "house_rules-1.dist-info/entry_points.txt").write_text("[promptlint.rules]\nhouse = house_rules\n")
    installed = {"PYTHONPATH": str(tmp_path)}
    assert project.write({"app.py": CLEAN}).found(env=installed) == [("retired-model", "app.py", 10)]
    assert "sent to a retired model" in project.run("rule", "retired-model", env=installed).stdout


def test_an_ignored_rule_does_not_pass_its_fault_on(project):
    source = f"""\
from openai import OpenAI
from registry import relevant_tools

history = [{{"role": "system", "content": "{RULES}"}}]
while True:
    text = input()
    history.append({{"role": "user", "content": text}})
    OpenAI().chat.completions.create(model="gpt-4.1", messages=history, tools=relevant_tools(text))
"""
    assert [rule for rule, *_ in project.write({"app.py": source}).found()] == ["cache-busting-parameter"]
    assert project.found("--ignore", "cache-busting-parameter") == []


def test_a_long_trace_keeps_its_origin_its_place_and_its_request(project):
    helpers = "".join(f"def step{n}():\n    value = step{n + 1}()\n    return value\n" for n in range(8))
    clock = "def step8():\n    return datetime.now()\n"
    source = app('f"{step0()} {RULES}"') + helpers + clock
    [finding] = project.write({"app.py": source}).report()["findings"]
    lines = [step["line"] for step in finding["trace"]]
    assert len(lines) <= 8 and (lines[0], lines[-1]) == (source.count("\n"), 10) and finding["line"] in lines


def test_the_help_names_the_repair_of_the_provider(project):
    def help_for(model):
        source = FAULTY.replace("OpenAI()", 'OpenAI(base_url="https://openrouter.ai/api/v1")').replace("gpt-4.1", model)
        findings = project.write({"app.py": source.replace("{RULES}", "{RULES}{RULES}")}).report()["findings"]
        return next(finding["help"] for finding in findings if finding["rule"] == "volatile-prefix")

    assert "after the fixed text" in help_for("openai/gpt-4.1")
    assert "prompt_cache_breakpoint" in help_for("openai/gpt-5.6")
    assert "cache_control" in help_for("anthropic/claude-sonnet-4.5")
    assert "in a user message" in help_for("google/gemini-2.5-flash")


def test_a_clean_project_loads_no_tokenizer(project):
    program = "import promptlint, sys; assert promptlint.check(['.']).prompts; print('tiktoken' in sys.modules)"
    for source, loaded in ((CLEAN.replace("RULES\n", "RULES + RULES\n"), b"False"), (FAULTY, b"True")):
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=project.write({"app.py": source}).root, capture_output=True
        )
        assert done.stdout.strip() == loaded, done.stderr
