"""All the causes of a prompt at once, and what they cost."""

import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from replay.logs import CLAUDE, MARK, chat, claude, lines, prose, user
from support import RULES

from promptlint.replay.edits import edits

POLICY = "".join(f"Rule {name}: {prose(name, 14)}.\n" for name in "abcdefghijklmnopqrstuvwxyz")
NAMES = ["Ada", "Grace", "Edsger", "Barbara", "Donald", "Alan", "Frances", "Niklaus"]


def shuffled(items, seed):
    return random.Random(seed).sample(items, len(items))


VALUES = {
    "clock": lambda n: f"Today is {('Monday', 'Tuesday')[n > 3]} 0{n // 4 + 4} January, 10:{n:02}:00.",
    "id": lambda n: f"Trace {uuid.UUID(int=random.Random(n).getrandbits(128))}",
    "number": lambda n: f"You have {900 - 37 * n} credits left.",
    "order": lambda n: "Desks: " + ", ".join(shuffled(["billing", "returns", "repairs", "sales", "legal", "press"], n)),
    "text": lambda n: f"Customer: {NAMES[n]}",
}


def kinds(report):
    return sorted(cause["kind"] for cause in report["causes"])


@pytest.mark.parametrize("between", ["\n", " | ", f"\n{POLICY}"], ids=["lines", "one line", "far apart"])
@pytest.mark.parametrize("seed", range(3))
def test_every_changing_value_is_a_cause(replay, between, seed):
    values = shuffled(list(VALUES.values()), seed)
    report = replay(chat(between.join(value(n) for value in values) + "\n" + RULES, prose(n, 9)) for n in range(8))

    assert [cause["requests"] for cause in report["causes"]] == [7] * 5
    assert kinds(report) == sorted(VALUES)
    assert report["summary"]["lost_tokens"] < report["summary"]["prompt_tokens"] * 7 / 8
    assert min(cause["lost_tokens"] for cause in report["causes"]) > 7 * 250


def test_faults_of_every_sort_show_in_one_run(replay):
    tools = [{"name": name, "description": prose(name)} for name in "abcdef"]
    said = [prose(number) for number in range(30)]

    def request(n):
        turns = [{"role": ("user", "assistant")[at % 2], "content": said[at]} for at in range(2 * n, 2 * n + 7)]
        system = f"{VALUES['clock'](n)}\n{RULES}"
        return {"model": CLAUDE, "tools": shuffled(tools, n), "system": system, "messages": turns}

    assert kinds(replay(map(request, range(8)))) == ["clock", "history", "no-marker", "order"]


@pytest.mark.parametrize(
    ("fields", "hidden"),
    [
        (lambda n: {"prompt_cache_key": f"key-{n}"}, "parameter"),
        (lambda n: {"model": CLAUDE, **MARK}, "marker"),
        (lambda n: {"model": CLAUDE}, "no-marker"),
        (lambda n: {"at": 1_800_000_000 + n * 200_000}, "expired"),
    ],
)
def test_a_fault_behind_a_clock_is_named_too(replay, fields, hidden):
    log = [chat(f"{VALUES['clock'](n)}\n{RULES}", prose(n, 9), **fields(n)) for n in range(4)]
    assert kinds(replay(log)) == ["clock", hidden]


def test_what_a_repair_would_not_need_is_no_cause(replay):
    talks = [[prose(f"{talk} {turn}") for turn in range(9)] for talk in range(3)]
    log = [
        chat(f"It is 10:{length}{number}.\n{RULES}\nAsked at 11:{length}{number}", *talk[:1], prompt_cache_key="shop")
        for length in range(1, 4)
        for number, talk in enumerate([[prose(length + step * 9, 9)] for step in range(3)])
    ]
    assert kinds(replay(log)) == ["clock"]
    log = [
        chat(
            [{"type": "text", "text": f"It is 10:{length}{number}.\n{RULES}", **MARK}],
            *talk[:length],
            model=CLAUDE,
            **MARK,
        )
        for length in range(1, 10, 2)
        for number, talk in enumerate(talks)
    ]
    assert kinds(replay(log)) == ["clock"]


def test_retrieved_passages_are_one_cause(replay):
    pool = [f"{prose(number, 12)}, from {1990 + number}. {prose(-number, 20)}.\n" for number in range(1, 12)]
    log = [chat("Context:\n" + "".join(random.Random(n).sample(pool, 4)) + RULES, "Why?") for n in range(20)]
    assert kinds(replay(log)) == ["text"]


def test_each_cause_has_its_own_line(replay, project):
    program = f'''\
import uuid
from datetime import datetime
from openai import OpenAI


def answer(question, desks):
    system = f"{{uuid.uuid4()}}\\n"
    system += f"{{datetime.now()}}\\n"
    system += "Desks: " + ", ".join(set(desks)) + "\\n"
    system += "{RULES}"
    return OpenAI().responses.create(model="gpt-4.1", instructions=system, input=question)
'''
    project.write({"app.py": program})
    systems = [f"{VALUES['id'](n)[6:]}\n2027-01-02 10:0{n}:00\n{VALUES['order'](n)}\n{RULES}" for n in range(4)]
    report = replay([{"model": "gpt-4.1", "instructions": each, "input": "Why?"} for each in systems], "--source", ".")

    assert {cause["kind"]: cause["line"] for cause in report["causes"]} == {"id": 7, "clock": 8, "order": 9}


pieces = st.sampled_from(
    ["a", "b ", "\n", ", ", ". ", "Time: ", "10:01", "10:02", "7", "A long and fixed clause. ", "<x>"]
)
texts = st.lists(pieces, max_size=30).map("".join)


@given(texts, texts)
def test_edits_start_at_the_first_difference_and_stay_in_order(old, new):
    found = edits(old, new)

    assert bool(found) == (old != new)
    assert [edit.offset for edit in found] == sorted(edit.offset for edit in found)
    assert all(
        0 <= edit.start <= len(new) and edit.offset <= len(new) and edit.old_offset <= len(old) for edit in found
    )
    assert not found or old[: found[0].offset] == new[: found[0].offset]


def clocked(marked, at_the_top):
    def request(n):
        clock = f"It is 10:{n:02}.\n"
        system = [{"type": "text", "text": clock * at_the_top + RULES, **marked}]
        return chat(system, clock * (not at_the_top) + "Why?")

    return request


REPAIRS = {
    "gpt": (clocked({}, True), clocked({}, False), "gpt-4.1"),
    "claude's wasted writes": (clocked(MARK, True), clocked(MARK, False), CLAUDE),
    "a marker to add": (clocked({}, False), clocked(MARK, False), CLAUDE),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_lost_dollars_are_what_the_repair_saves(replay, name):
    faulty, repaired, model = REPAIRS[name]
    before, after = (replay(map(request, range(10)), "--model", model) for request in (faulty, repaired))
    saved = before["summary"]["input_dollars"] - after["summary"]["input_dollars"]

    assert before["summary"]["lost_dollars"] == pytest.approx(saved, rel=0.02)
    assert [cause["lost_dollars"] for cause in before["causes"]] == [before["summary"]["lost_dollars"]]
    assert (after["summary"]["lost_dollars"], after["summary"]["achieved"]) == (0, 1)


def test_the_input_costs_its_list_price(replay):
    summary = replay([chat(RULES, "Why?"), chat(RULES, "How?")])["summary"]
    plain = summary["prompt_tokens"] - summary["reused_tokens"]
    assert summary["input_dollars"] == pytest.approx((plain * 2 + summary["reused_tokens"] * 0.5) / 1e6)


def test_the_providers_counts_are_billed_and_what_it_read_is_not_lost(replay):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 1900, "cache_creation_input_tokens": 0}
    summary = replay({"body": claude(prose(n, 5), marked=False), "usage": usage} for n in range(3))["summary"]

    assert summary["input_dollars"] == pytest.approx(3 * (100 * 3 + 1900 * 0.3) / 1e6)
    assert summary["lost_dollars"] <= 2 * 100 * 3 / 1e6


def test_a_long_prompt_pays_the_higher_tier(replay):
    line = {"body": claude("Why?"), "usage": {"input_tokens": 250_000}}
    assert replay([line])["summary"]["input_dollars"] == pytest.approx(0.25 * 6)


def test_an_unknown_price_is_left_out(replay, project):
    own = [chat(f"Step {n}. {RULES}", "Why?", model="house") for n in range(3)]
    report = replay(own)
    assert report["summary"]["input_dollars"] is report["summary"]["lost_dollars"] is None
    assert report["causes"][0]["lost_dollars"] is None
    assert "$" not in project.write({"log": lines(own)}).run("replay", "log").stdout

    priced = [{"model": "gpt-4.1", "messages": [user(RULES)]}]
    mixed = replay(own + priced)
    assert mixed["summary"]["input_dollars"] == replay(priced)["summary"]["input_dollars"]
    assert "the dollars leave out house: no price is known" in mixed["notes"]
