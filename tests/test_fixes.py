"""`check --fix` and `check --diff`."""

import ast
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FAULTY, RULES, Project

from promptlint import SetupError, check
from promptlint.fixes import plan_fixes
from promptlint.lint import lint
from promptlint.project import open_project

MARKER = '"cache_control": {"type": "ephemeral"}'

FROM_A_SET = f"""\
from openai import OpenAI

RULES = "{RULES}"
SKILLS = {{"café", "tea"}}  # more to come


def answer(question):
    skills = ", ".join(SKILLS)  # for the model
    return OpenAI().responses.create(model="gpt-4.1", instructions=skills + RULES, input=question)
"""


def claude(*lines, arguments='messages=[{"role": "user", "content": question}]', parameters="question"):
    body = "".join(f"    {line}\n" for line in lines)
    return f"""\
import anthropic

RULES = "{RULES}"


def answer({parameters}):
{body}    return anthropic.Anthropic().messages.create(
        model="claude-sonnet-4-5",  # the cheap one
        max_tokens=500,
        {arguments},
    )
"""


def marked(text):
    content = f'content = [{{"type": "text", "text": {text}, {MARKER}}}]'
    return claude(content, arguments='messages=[{"role": "user", "content": content}]')


def sent(source, question="Why?"):
    """Run one of this file's own programs, and return the arguments of its request."""
    client = SimpleNamespace(messages=SimpleNamespace(create=dict))
    names = {"anthropic": SimpleNamespace(Anthropic=lambda: client)}
    exec(source.replace("import anthropic", ""), names)
    return names["answer"](question)


def fixed(project, source):
    """The source after `--fix`, which must do all that was called fixable, and leave nothing for a second run."""
    findings = project.write({"app.py": source}).report()["findings"]
    assert findings and all(finding["fixable"] for finding in findings)
    after = project.report("--fix")
    assert (after["findings"], after["summary"]["fixed"]) == ([], len(findings))
    assert not any(finding.repair for finding in check(project.root).findings)
    once = (project / "app.py").read_bytes()
    return once.decode() if isinstance(source, str) else once


def left_alone(project, source):
    """Whether a fault is found, and neither called fixable nor touched."""
    result = check(project.write({"app.py": source}).root)
    assert result.failures and project.run("check", "--fix").returncode == 1
    return (project / "app.py").read_text("utf-8") == source and not any(each.repair for each in result.findings)


def planned(root):
    files, config = open_project([root])
    return plan_fixes(files, config, lint(files, config))


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
    ],
    ids=["plain", "BOM and CRLF", "coding cookie", "tabs and no last line end"],
)
def test_a_set_is_sorted_and_every_other_byte_stays(project, encode):
    assert fixed(project, encode(FROM_A_SET)) == encode(FROM_A_SET.replace("(SKILLS)", "(sorted(SKILLS))"))


def test_items_that_may_not_be_comparable_are_sorted_by_their_text(project):
    source = FROM_A_SET.replace("(SKILLS)", '(f"- {tag}" for tag in set(tags))').replace(
        "question)", "question, tags)", 1
    )
    assert "for tag in sorted(set(tags), key=str))" in fixed(project, source)


def test_a_listing_is_sorted_though_it_is_only_info(project):
    project.write({"app.py": "import os\n" + FROM_A_SET.replace("(SKILLS)", '(os.listdir("skills"))')})
    assert project.report("--fix")["summary"]["fixed"] == 1
    assert 'join(sorted(os.listdir("skills")))' in (project / "app.py").read_text("utf-8")


def test_nothing_is_sorted_where_sorted_means_something_else(project):
    assert left_alone(project, "from mine import sorted\n" + FROM_A_SET)


@pytest.mark.parametrize("system", ["RULES", '[{"type": "text", "text": RULES}]'])
def test_a_missing_marker_goes_on_the_system_text(project, system):
    source = fixed(project, claude(arguments=f'system={system}, messages=[{{"role": "user", "content": question}}]'))
    assert sent(source)["system"] == [{"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}]
    assert "# the cheap one" in source


def test_a_conversation_gets_the_top_level_marker(project):
    before = claude(
        'history.append({"role": "user", "content": question})',
        arguments="messages=history",
        parameters="history, question",
    )
    line = '        cache_control={"type": "ephemeral"},\n'
    assert fixed(project, before) == before.replace("        messages=", f"{line}        messages=")


def test_a_parameter_that_another_caller_leaves_empty_is_not_made_a_block(project):
    arguments = 'system=system, messages=[{"role": "user", "content": question}]'
    wrapper = claude(arguments=arguments, parameters='question, system=""')
    assert left_alone(project, f"{wrapper}\n\ndef help_with(question):\n    return answer(question, RULES)\n")


@pytest.mark.parametrize(
    "text",
    [
        r'f"{RULES}\n\nQuestion: {question}\nAnswer:"',
        'RULES + "Question: " + question + "?"',
        'RULES + "Question: " + question',
        '(f"{RULES}"\n        f"Question: {question}"\n        " Be brief.")',
        'f"""{RULES}\nQuestion: "{question}" """',
    ],
)
def test_a_marked_block_is_split_without_changing_its_text(project, text):
    [whole] = sent(marked(text))["messages"][0]["content"]
    first, second = sent(fixed(project, marked(text)))["messages"][0]["content"]
    assert first["text"] + second["text"] == whole["text"]
    assert first["text"].startswith(RULES) and "Why?" in second["text"]
    assert ("cache_control" in first, "cache_control" in second) == (True, False)


def test_a_clock_needs_no_label(project):
    assert 'f"{time.time()}"' in fixed(project, "import time\n" + marked(f'f"{RULES} {{time.time()}}"'))


def test_a_block_in_a_variable_is_split_into_two_variables(project):
    block = f'block = {{"type": "text", "text": f"{{RULES}}\\nQuestion: {{question}}", {MARKER}}}'
    source = fixed(project, claude(block, arguments='messages=[{"role": "user", "content": [block]}]'))
    assert [block["text"] for block in sent(source)["messages"][0]["content"]] == [f"{RULES}\n", "Question: Why?"]


@settings(max_examples=40)
@given(
    st.sampled_from(['f"%s"', 'f"""%s"""', "f'%s'", 'rf"%s"']),
    st.lists(st.sampled_from(["Q: ", "\\n", "\\\\", "\\\\n", '\\"', "{{", "}}", "é", " "]), max_size=5).map("".join),
)
def test_no_split_changes_the_text(tmp_path_factory, quotes, between):
    source = marked(quotes % f"{{RULES}}{between}{{question}}")
    root = Project(tmp_path_factory.mktemp("split")).write({"app.py": source}).root
    after = planned(root).contents.get("app.py", source.encode()).decode()
    before, blocks = (
        [block["text"] for block in sent(each, " ")["messages"][0]["content"]] for each in (source, after)
    )
    assert "".join(before) == "".join(blocks) and all(map(str.strip, blocks))
    assert after != source or "Q" not in between


def test_text_is_never_reordered(project):
    assert left_alone(project, FAULTY)


def test_a_suppressed_finding_is_not_fixed(project):
    source = FROM_A_SET.replace("# for the model", "# promptlint: ignore[unstable-order] -- one worker")
    project.write({"app.py": source}).run("check", "--fix")
    assert (project / "app.py").read_text("utf-8") == source


def test_several_fixes_in_one_file(project):
    arguments = 'system=", ".join({"a", "b"}) + RULES, messages=[{"role": "user", "content": question}]'
    source = fixed(project, claude(arguments=arguments))
    assert ast.parse(source) and sent(source)["system"][0]["text"] == "a, b" + RULES


ASKING = 'messages=[{"role": "user", "content": question}]'
SHOTS = 'SHOTS = [{"role": "user", "content": RULES}, {"role": "assistant", "content": "Ok."}]'
AFTER_SHOTS = 'messages=SHOTS + [{"role": "user", "content": question}]'
BLOCKS = f'content = [{{"type": "text", "text": f"{{RULES}}\\nQ: {{question}}", {MARKER}}}]'
WITH_BLOCKS = 'messages=[{"role": "user", "content": content}]'
CHAT = claude(
    arguments='system=RULES, messages=history + [{"role": "user", "content": question}]', parameters="history, question"
)


def at_the_top(statement, source):
    return source.replace("\n\n\ndef answer", f"\n{statement}\n\n\ndef answer")


UNSAFE = {
    "text that is read as text": claude(SHOTS, 'print([m["content"].split() for m in SHOTS])', arguments=AFTER_SHOTS),
    "a list that is handed on": claude("import audit", SHOTS, "audit.note(SHOTS)", arguments=AFTER_SHOTS),
    "a list that locals() holds": claude(SHOTS, "print(locals())", arguments=AFTER_SHOTS),
    "a list that another client sends": at_the_top(SHOTS, claude(arguments=AFTER_SHOTS))
    + f'import ollama\ndef local(question):\n    return ollama.chat(model="llama3.1", {AFTER_SHOTS})\n',
    "a block that is added to": claude(
        BLOCKS, 'if len(question) > 9: content[0]["text"] += "!"', arguments=WITH_BLOCKS
    ),
    "a list with a fixed place": claude(
        BLOCKS, 'content.insert(1, {"type": "text", "text": "!"})', arguments=WITH_BLOCKS
    ),
    "text that may be None": at_the_top(
        'import os\nSYSTEM = RULES if os.getenv("USE_RULES") else None', claude(arguments=f"system=SYSTEM, {ASKING}")
    ),
    "a value that may be empty": marked(r'f"{RULES}\n{question}"'),
    "comments": marked('(RULES  # the rules\n        + "Q: "  # label\n        + question  # escaped\n    )'),
    "arguments in a dict": CHAT.replace("return anthropic.Anthropic().messages.create(", "kw = dict(")
    + "    return anthropic.Anthropic().messages.create(**kw)\n",
    "a list that is not always a set": FROM_A_SET.replace("(SKILLS)", "(ranked)").replace(
        "answer(question)", "answer(question, ranked)"
    )
    + "def any_order(question):\n    answer(question, SKILLS)\n"
    + 'def best_first(question):\n    answer(question, ["tea", "café"])\n',
    "no room for the call": FROM_A_SET.replace("(SKILLS)", "(each for each in{'a', 'b'})"),
}


@pytest.mark.parametrize("source", UNSAFE.values(), ids=UNSAFE)
def test_what_is_not_provably_safe_is_left_to_the_user(project, source):
    assert left_alone(project, source)


@pytest.mark.parametrize(
    "reader", ["from app import (\n    SHOTS,\n)", "import app\napp.SHOTS", "from app import *\nSHOTS"]
)
def test_a_list_that_another_module_reads_is_left_alone(project, reader):
    source = at_the_top(SHOTS, claude(arguments=AFTER_SHOTS))
    assert left_alone(project.write({"tests/test_shots.py": reader}), source)
    assert MARKER in fixed(project.write({"tests/test_shots.py": "SHOTS = 1"}), source)


@pytest.mark.parametrize(
    ("above", "system"),
    [
        ("from texts import POLICY", "POLICY"),
        ("import texts", "texts.POLICY.strip()"),
        ("from texts import build", "build()"),
        ("from pathlib import Path\nsystem = Path('policy.txt').read_text()", "system"),
    ],
)
def test_text_from_elsewhere_is_marked_if_it_is_always_text(project, above, system):
    project.write({"texts.py": f'POLICY = "{RULES}"\ndef build():\n    return f"{{POLICY}}."\n', "policy.txt": RULES})
    assert f'"text": {system}, {MARKER}' in fixed(
        project, at_the_top(above, claude(arguments=f"system={system}, {ASKING}"))
    )


def test_text_that_another_module_replaces_is_left_alone(project):
    project.write({"tests/test_app.py": "import app\napp.RULES = ''"})
    assert left_alone(project, claude(arguments=f"system=RULES, {ASKING}"))


def pyproject(requirement):
    return {"pyproject.toml": f'[project]\nkeywords = ["anthropic"]\ndependencies = ["{requirement}", "rich>=1"]'}


def locked(version):
    return {"uv.lock": f'[[package]]\nname = "anthropic"\nversion = "{version}"\n'}


@pytest.mark.parametrize(
    ("files", "is_taken"),
    [
        ({"requirements.txt": "anthropic==0.49.0"}, False),
        ({"requirements.txt": "rich\r\nAnthropic[bedrock] == 0.82.0\r\n".encode("utf-16")}, False),
        ({"requirements.txt": "\ufeffanthropic==0.49.0"}, False),
        ({"requirements/base.txt": "anthropic<0.60"}, False),
        ({"requirements.txt": "anthropic==0.83.0\nlangchain-anthropic==0.3.0"}, True),
        ({"requirements.txt": "anthropic\n"}, True),
        (pyproject("anthropic>=0.40"), False),
        (pyproject("anthropic (>=0.90,<3)"), True),
        (pyproject("anthropic @ git+https://example.com/sdk"), False),
        (pyproject("anthropic>=0.40") | locked("1.2.0"), True),
        (pyproject("anthropic") | locked("0.49.0"), False),
        ({"pyproject.toml": '[tool.poetry.dependencies]\nanthropic = { version = "^0.49", extras = [] }'}, False),
        ({"Pipfile": '[packages]\nanthropic="0.49.0"'}, False),
        ({"Pipfile.lock": '{"default": {"anthropic": {"hashes": [], "version": "==0.49.0"}}}'}, False),
        ({"environment.yml": "dependencies:\n  - anthropic=0.49"}, False),
        ({".venv/lib/python3.12/site-packages/anthropic-0.49.0.dist-info/METADATA": ""}, False),
    ],
)
def test_the_top_level_marker_needs_an_sdk_that_takes_it(project, files, is_taken):
    [finding] = check(project.write({"src/app.py": CHAT, **files}).root).failures
    assert (finding.repair is not None) == is_taken


def test_a_file_that_changed_meanwhile_is_not_overwritten(project):
    fixes = planned(project.write({"app.py": FROM_A_SET}).root)
    project.write({"app.py": FROM_A_SET + "# typed just now\n"})
    with pytest.raises(SetupError, match="changed while"):
        fixes.write()
    assert (project / "app.py").read_text("utf-8") == FROM_A_SET + "# typed just now\n"


def test_a_fix_from_stdin_counts_only_that_file(project):
    project.write({"skills.py": 'def names():\n    return " ".join({"a", "b"})\n'})
    source = "from skills import names\n" + FROM_A_SET.replace('", ".join(SKILLS)', "names()")
    done = project.run("check", "--fix", "--stdin-filename", "app.py", stdin=source)
    assert (done.returncode, done.stdout) == (1, source)


@pytest.mark.parametrize(
    ("path", "source", "cwd"),
    [
        ("app.py", FROM_A_SET.rstrip().encode(), "."),
        ("app.py", FROM_A_SET.replace("\n", "\r\n").encode("utf-8-sig"), "."),
        ("app.py", f"# coding: latin-1\n{FROM_A_SET}".encode("latin-1"), "."),
        ("app.py", FROM_A_SET.replace("for the model", "\x1b[2J ##[error]").encode(), "."),
        ("my café/app.py", FROM_A_SET.encode(), "."),
        ("src/app.py", FROM_A_SET.encode(), "src"),
        ("package/app.py", FROM_A_SET.encode(), "."),
    ],
    ids=["no last line end", "BOM and CRLF", "Latin-1", "controls", "an odd name", "from a folder", "a package"],
)
@pytest.mark.parametrize("in_git", [False, True])
def test_diff_prints_a_patch_that_applies_and_writes_nothing(project, path, source, cwd, in_git):
    project.write({path: source, "package/promptlint.toml": ""})
    if in_git:
        project.git("init", "-q")
    done = project.run("check", "--diff", project / path, cwd=cwd, env={"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 1 and (project / path).read_bytes() == source
    assert "sorted(SKILLS)" in done.stdout and "\x1b" not in done.stdout and "##[" not in done.stdout
    subprocess.run(["git", "apply"], input=done.stdout.encode(), cwd=project / cwd, check=True, capture_output=True)
    assert (project / path).read_bytes() == source.replace(b"(SKILLS)", b"(sorted(SKILLS))")


def test_what_is_stored_as_fixable_follows_a_change_in_a_test(project):
    project.write({"app.py": FROM_A_SET})
    assert [finding["fixable"] for finding in project.report()["findings"]] == [True]
    project.write({"tests/test_app.py": "import app\napp.SKILLS = ['b', 'a']\n"})
    assert [finding["fixable"] for finding in project.report()["findings"]] == [False]


def test_what_is_fixable_in_much_code_is_what_is_fixed(project):
    project.write({"app.py": FROM_A_SET + "# padding\n" * 31_000})
    assert [finding["fixable"] for finding in project.report()["findings"]] == [True]
    project.run("check", "--fix")
    assert "sorted(SKILLS)" in (project / "app.py").read_text("utf-8")
