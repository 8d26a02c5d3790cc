import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptlint import reusable_aligned
from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.contract import Contract
from promptlint.caching.encoder import encoder_for
from promptlint.caching.simulation import Cache, reuse
from promptlint.caching.table import contract_for

CLAUDE = "claude-sonnet-4-5"


def system(tokens=1500, marker=None, tail=""):
    return PlainBlock("system", "system", " rule" * tokens + tail, marker=marker)


def say(text, role="user", marker=None):
    return PlainBlock("messages", role, text, marker=marker)


def turns(count):
    return [say(f"turn {number}", ("user", "assistant")[number % 2]) for number in range(count)]


def request(model, *blocks, top=None, **parameters):
    return encoder_for(contract_for(model)).encode(Prompt(blocks, parameters, top))


def next_question(model, *head, **options):
    return reuse(request(model, *head, say("Why?"), **options), request(model, *head, say("How?"), **options))


@pytest.mark.parametrize(
    ("model", "tokens", "read"),
    [
        ("gpt-4.1", 1000, 0),
        ("gpt-4.1", 1500, 1408),
        ("gpt-5.5", 1500, 0),
        ("gpt-5.5", 5000, 4096),
        ("mistral-large", 100, 64),
    ],
)
def test_automatic_caches_have_a_minimum_and_steps(model, tokens, read):
    usage = next_question(model, system(tokens))
    assert (usage.read, usage.written, usage.plain) == (read, 0, usage.total - read)


def test_an_engine_computes_the_last_token_again():
    same = request("sglang/any", say("Hello there"))
    assert reuse(same, same).read == same.total - 1


def test_claude_reads_only_what_a_marker_wrote():
    assert next_question(CLAUDE, system()).read == 0
    assert next_question(CLAUDE, system(marker="")).read == 1503
    assert next_question(CLAUDE, system(600, marker="")).read == 0


def test_a_marker_after_changing_text_writes_and_never_reads():
    usage = next_question(CLAUDE, system(), top="")
    assert usage.read == 0
    assert usage.written > 1500


@pytest.mark.parametrize(("added", "hits"), [(2, True), (19, True), (20, False)])
def test_claude_looks_twenty_blocks_back(added, hits):
    first = request(CLAUDE, system(), *turns(1), top="")
    assert (reuse(first, request(CLAUDE, system(), *turns(1 + added), top="")).read == first.ends[-1]) == hits


def test_a_run_of_tool_results_counts_as_one_block():
    first = request(CLAUDE, system(), say("Go"), top="")
    results = [say(f"result {number}", "tool") for number in range(30)]
    assert reuse(first, request(CLAUDE, system(), say("Go"), *results, top="")).read == first.ends[-1]


def test_a_parameter_loses_its_section_and_what_follows():
    blocks = system(marker=""), say("Why?", marker="")
    first = request(CLAUDE, *blocks, tool_choice="auto", temperature="0")

    assert reuse(first, request(CLAUDE, *blocks, tool_choice="auto", temperature="1")).read == first.ends[1]
    assert reuse(first, request(CLAUDE, *blocks, tool_choice="any")).read == first.ends[0]
    assert reuse(first, request(CLAUDE, *blocks, tool_choice="auto", speed="fast")).read == 0


def test_keys_and_models_keep_caches_apart():
    first = request("gpt-4.1", system(), prompt_cache_key="a")

    assert reuse(first, request("gpt-4.1", system(), prompt_cache_key="a")).read == 1408
    assert reuse(first, request("gpt-4.1", system(), prompt_cache_key="b")).read == 0
    assert reuse(first, request("gpt-4o", system(), prompt_cache_key="a")).read == 0


def test_gpt_5_6_reuses_a_growing_conversation_but_needs_a_marker_for_a_shared_head():
    first = request("gpt-5.6", system(), *turns(1))

    assert reuse(first, request("gpt-5.6", system(), *turns(3))).read == first.ends[-1]
    assert next_question("gpt-5.6", system()).read == 0
    assert next_question("gpt-5.6", system(marker="")).read == 1503


def test_explicit_mode_without_a_marker_turns_caching_off():
    same = request("gpt-5.6", system(), say("Why?"), **{"prompt_cache_options.mode": "explicit"})
    assert (reuse(same, same).read, reuse(same, same).written) == (0, 0)


def test_gpt_6_2_neither_caches_instructions_nor_minds_a_change_in_them():
    def with_instructions(text):
        return request("gpt-6.2", PlainBlock("instructions", "developer", text), system(marker=""), say("Why?"))

    usage = reuse(with_instructions("a" + " old" * 2000), with_instructions("b" + " new" * 2000))
    assert 1500 < usage.read < 1520
    assert usage.plain > 2000


@pytest.mark.parametrize(("model", "hits"), [("qwen-plus", True), ("qwen3.5-plus", False)])
def test_newer_qwen_models_merge_system_messages(model, hits):
    first, second = (request(model, system(marker=""), system(1, tail=time), say("Why?")) for time in ("9:00", "9:01"))
    assert bool(reuse(first, second).read) == hits


@pytest.mark.parametrize(
    ("model", "marker", "times", "hits"),
    [
        (CLAUDE, "", [0, 200, 400, 800], [False, True, True, False]),
        (CLAUDE, "1h", [0, 3000, 7000], [False, True, False]),
        ("gpt-4.1", None, [0, 500, 1000, 1700], [False, True, True, True]),
        ("gpt-4.1", None, [0, 80_000, 170_000], [False, True, False]),
        ("gpt-4o", None, [0, 500, 1000, 1700], [False, True, True, False]),
        ("azure/gpt-4.1", None, [0, 500, 1000, 1700], [False, True, True, False]),
        ("vllm/any", None, [0, 10**9], [False, True]),
    ],
)
def test_entries_expire_unless_a_read_renews_them(model, marker, times, hits):
    cache = Cache()
    usages = [cache.send(request(model, system(marker=marker), say(f"At {time}")), at=time) for time in times]

    assert [usage.read > 0 for usage in usages] == hits
    assert (usages[-1].expired > 0) == (not hits[-1])


@given(
    st.lists(st.tuples(st.text("ab", min_size=1, max_size=12), st.sampled_from("xy"), st.integers(0, 6))),
    st.integers(1, 3),
)
def test_the_tree_agrees_with_a_search_of_every_earlier_request(traffic, step):
    encoder = encoder_for(Contract(minimum=2, step=step, lifetime=8))
    cache, earlier, now = Cache(), [], 0
    for tokens, key, pause in traffic:
        now += pause
        prompt = Prompt((PlainBlock("messages", "", tokens),), {"cache_salt": key}, tokenized=True)
        alive = [old for old, old_key, sent in earlier if old_key == key and now - sent <= 8]
        whole = reusable_aligned(alive, tokens, step)

        assert cache.send(encoder.encode(prompt), at=now).read == (whole if whole >= 2 else 0)
        earlier.append((tokens, key, now))
