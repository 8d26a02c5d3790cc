import contextlib
import doctest
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLEAN, FAULTY, REPOSITORY, RULES

import promptlint
from promptlint.replay.problems import BadRequest


def chat(system, *turns, **fields):
    messages = [{"role": "system", "content": system}, *({"role": "user", "content": turn} for turn in turns)]
    return {"model": "gpt-4.1", "messages": messages, **fields}


def test_importing_the_package_loads_nothing_else():
    program = "import sys; before = set(sys.modules); import promptlint; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names] == ["promptlint"]


def test_every_exported_name_is_there_and_documented():
    page = (REPOSITORY / "docs/api.md").read_text("utf-8")
    assert all(getattr(promptlint, name).__doc__ and f"`{name}" in page for name in promptlint.__all__)
    assert not hasattr(promptlint, "no_such_name")


def test_the_examples_in_the_docs_run():
    results = doctest.testfile(str(REPOSITORY / "docs/api.md"), module_relative=False, encoding="utf-8")
    assert results.attempted and not results.failed


def test_check_gives_what_the_command_gives(project):
    project.write({"bad.py": FAULTY, "good.py": CLEAN})
    result = promptlint.check([project.root])

    assert [(each.rule, each.span.path, each.span.line) for each in result.failures] == project.found()
    assert not result.passed
    assert promptlint.check(project / "good.py").passed
    assert promptlint.check(project.root, ignore=["ALL"]).passed


def test_check_raises_where_the_command_exits_2(project):
    with pytest.raises(promptlint.SetupError, match="no such file"):
        promptlint.check([project / "absent.py"])


def test_an_edit_keeps_what_comes_before_it():
    first, second = ({"model": "gpt-4.1", "prompt": " a" * 4000 + word + " c" * 5999} for word in (" b", " d"))
    found = promptlint.compare(first, second)

    assert (found.prompt_tokens, found.shared_tokens, found.reusable_tokens) == (10_000, 4000, 3968)
    assert (found.difference.where, found.difference.offset) == ("the prompt", 8001)


def test_a_new_question_and_a_further_turn_pass_the_assertion():
    assert promptlint.assert_shared_prefix(chat(RULES, "Why?"), chat(RULES, "How?")).reusable_tokens > 1400
    assert promptlint.assert_shared_prefix(chat(RULES, "Why?"), chat(RULES, "Why?", "How?")).only_last_differs


@pytest.mark.parametrize(
    ("first", "second", "options", "message"),
    [
        (chat(RULES + "At 9:00", "Why?"), chat(RULES + "At 9:01", "Why?"), {}, "they part in the system prompt"),
        (chat("Be brief.", "Why?"), chat("Be brief.", "How?"), {}, "under the minimum of 1,024"),
        (chat(RULES, "Why?"), chat(RULES, "How?"), {"model": "claude-sonnet-4-5"}, "no marker"),
        (chat(RULES, "Why?"), chat(RULES, "How?", model="gpt-4o"), {}, "different models"),
        (
            chat(RULES, "Why?"),
            chat(RULES, "How?", extra_body={"prompt_cache_key": "b"}),
            {},
            "`prompt_cache_key` differs",
        ),
        (chat(RULES, "Why?"), chat(RULES, "How?"), {"at_least": 5000}, "fewer than 5,000"),
    ],
    ids=["clock", "short", "unmarked", "model", "key", "at least"],
)
def test_the_assertion_says_why_it_fails(first, second, options, message):
    with pytest.raises(AssertionError, match=message):
        promptlint.assert_shared_prefix(first, second, **options)


def test_an_sdks_own_message_objects_are_read():
    from pydantic import BaseModel

    class Message(BaseModel):
        role: str
        content: str
        refusal: str | None = None

    plain = chat(RULES, "Why?")
    assert (
        promptlint.compare(plain, plain | {"messages": [Message(**each) for each in plain["messages"]]}).difference
        is None
    )


KEYS = """messages role content text parts system tools input contents prompt type cachePoint cache_control ttl
model body usage tool_calls config"""
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.sampled_from(["", "user", "system", "{", "claude-opus-5", "qwen3.5"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)
bodies = st.builds(
    lambda field, value, rest: rest | {field: value},
    st.sampled_from(["messages", "input", "contents", "prompt"]),
    values,
    st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=3),
)


@given(bodies, bodies, st.sampled_from([None, "anthropic", "vllm"]))
def test_any_json_is_compared_or_refused(first, second, provider):
    with contextlib.suppress(BadRequest):
        found = promptlint.compare(first, second, provider=provider)
        assert found.reusable_tokens <= found.shared_tokens <= found.prompt_tokens
        assert "the requests share" in str(found)


def test_savings_refuses_impossible_counts():
    assert promptlint.savings([]).hit_rate == 0
    with pytest.raises(ValueError, match="can't reuse"):
        promptlint.savings([(10, 11)])


class Omit:
    """As in the SDKs, each has an address of its own in its text."""


def test_omitted_arguments_are_not_sent():
    first, second = (chat(RULES, text, tools=Omit(), prompt_cache_key=Omit()) for text in ("Why?", "How?"))
    assert promptlint.assert_shared_prefix(first, second) == promptlint.compare(
        chat(RULES, "Why?"), chat(RULES, "How?")
    )
