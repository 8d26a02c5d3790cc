"""`check --fix` and `check --diff`."""

import ast
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FAULTY, RULES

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


def sent(source):
    """Run one of this file's own programs, and return the arguments of its request."""
    client = SimpleNamespace(messages=SimpleNamespace(create=dict))
    names = {"anthropic": SimpleNamespace(Anthropic=lambda: client)}
    exec(source.replace("import anthropic", ""), names)
    return names["answer"]("Why?")


def fixed(project, source):
    """The source after `--fix`, which must leave no warning and nothing for a second run."""
    project.write({"app.py": source})
    assert project.found()
    assert project.run("check", "--fix").returncode == 0
    once = (project / "app.py").read_bytes()
    assert project.run("check", "--fix").returncode == 0
    assert (project / "app.py").read_bytes() == once
    return once.decode() if isinstance(source, str) else once


def left_alone(project, source):
    project.write({"app.py": source})
    assert project.run("check", "--fix").returncode == 1
    return (project / "app.py").read_text("utf-8") == source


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
    files, config = open_project(unsaved=(str(tmp_path_factory.mktemp("split") / "app.py"), source.encode()))

    def relint(overlay):
        return lint(files.with_overlay(overlay), config, use_cache=False).findings

    after = plan_fixes(files, relint({}), relint).contents.get("app.py", source.encode()).decode()
    texts = ["".join(block["text"] for block in sent(each)["messages"][0]["content"]) for each in (source, after)]
    assert texts[0] == texts[1]
    assert after != source or between.endswith(("\\", '"'))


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


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_diff_prints_a_patch_that_applies_and_writes_nothing(project, line_end):
    source = FROM_A_SET.rstrip().replace("\n", line_end).encode()
    done = project.write({"app.py": source}).run("check", "--diff")
    assert done.returncode == 1 and (project / "app.py").read_bytes() == source
    subprocess.run(["git", "apply"], input=done.stdout.encode(), cwd=project.root, check=True, capture_output=True)
    assert (project / "app.py").read_bytes() == source.replace(b"(SKILLS)", b"(sorted(SKILLS))")
    assert project.run("check", "--diff").returncode == 0
