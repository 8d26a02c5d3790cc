import gzip
import json
import random
import shutil
import uuid

import pytest
from replay.logs import CLAUDE, MARK, chat, claude, converse, gemini, lines, prose, user
from support import FAULTY, REPOSITORY, RULES, SPREAD


def test_hit_rate_and_token_savings_are_kept_apart(replay):
    def prompt(number):
        shared, own = number % 20 * 1000, 10**9 + number * 1000
        return {"prompt": [*range(shared, shared + 500), *range(own, own + 300)]}

    summary = replay(map(prompt, range(100)), "--provider", "sglang")["summary"]
    assert summary | {"requests": 100, "hits": 80, "hit_rate": 0.8, "exact": True} == summary
    assert summary | {"prompt_tokens": 80_000, "reused_tokens": 40_000, "token_savings": 0.5} == summary


@pytest.mark.parametrize(
    ("options", "reused"),
    [
        ((), 100),
        (("--provider", "vllm"), 64),
        (("--provider", "vllm", "--block-size", 16), 96),
        (("--provider", "openai"), 0),
    ],
)
def test_options_choose_the_cache(replay, options, reused):
    assert replay([{"prompt": [*range(100), last]} for last in (7, 8)], *options)["summary"]["reused_tokens"] == reused


SHAPES = {
    "chat": lambda text: chat(RULES, text),
    "responses": lambda text: {"model": "gpt-5", "instructions": RULES, "input": text},
    "responses items": lambda text: {
        "model": "gpt-6.2",
        "input": [
            {"role": "developer", "content": [{"type": "input_text", "text": RULES, "prompt_cache_breakpoint": {}}]},
            {"type": "function_call_output", "call_id": "1", "output": text},
        ],
    },
    "completion": lambda text: {"model": "gpt-4o", "prompt": RULES + text},
    "claude": claude,
    "converse": lambda text: {"modelId": f"us.anthropic.{CLAUDE}-v1:0", **converse(text)},
    "gemini": lambda text: {"model": "gemini-2.5-flash", **gemini(text)},
    "gemini by url": lambda text: {
        "url": "/v1beta/models/gemini-2.5-flash:generateContent",
        "body": json.dumps(gemini(text)),
    },
    "openai batch": lambda text: {"custom_id": "1", "url": "/v1/chat/completions", "body": chat(RULES, text)},
    "anthropic batch": lambda text: {"custom_id": "1", "params": claude(text)},
    "bedrock batch": lambda text: {
        "modelInput": claude(text) | {"model": None, "anthropic_version": "bedrock-2023-05-31"}
    },
    "bedrock log": lambda text: {"modelId": f"anthropic.{CLAUDE}", "input": {"inputBodyJson": converse(text)}},
    "litellm": lambda text: (
        chat("Be brief.", text)
        | {"custom_llm_provider": "openai", "model_parameters": {"tools": [{"function": {"description": RULES}}]}}
    ),
    "litellm spend": lambda text: {"messages": {}, "proxy_server_request": chat(RULES, text)},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_request_is_read(replay, shape):
    report = replay(map(SHAPES[shape], ("Why?", "How?", "When?")))

    assert (report["summary"]["requests"], report["summary"]["hits"]) == (3, 2)
    assert report["summary"]["token_savings"] > 0.6
    assert report["causes"] == report["notes"] == []


def tools(names):
    return [{"type": "function", "function": {"name": name, "description": prose(name)}} for name in names]


def history(turn):
    return [prose(number) for number in range(2 * turn + 1)]


FAULTS = {
    "clock": lambda n: chat(f"Now: 2027-01-02 10:{n:02}:00\n{RULES}", "Why?"),
    "id": lambda n: chat(f"Trace {uuid.UUID(int=random.Random(n).getrandbits(128))}\n{RULES}\n{prose(n)}", "Why?"),
    "number": lambda n: chat(f"Step {n}. {RULES}", "Why?"),
    "text": lambda n: chat(f"{prose(n)}\n{RULES}", "Why?"),
    "spacing": lambda n: chat("Rules:" + "\n" * n + " " + RULES, "Why?"),
    "order": lambda n: chat(RULES, "Why?", tools=tools(random.Random(n).sample("abcdefgh", 8))),
    "tools": lambda n: chat(RULES, "Why?", tools=tools(["abcdefghijkl"[n]])),
    "history": lambda n: chat(RULES, *history(n + 4)[-9:]),
    "parameter": lambda n: chat(RULES, "Why?", prompt_cache_key=f"key-{n}"),
    "expired": lambda n: {
        "timestamp": f"2027-01-02T{n:02}:00:00Z",
        "body": chat(RULES, "Why?", prompt_cache_retention="in_memory"),
    },
    "no-marker": lambda n: claude(prose(n, 5), marked=False),
    "marker": lambda n: claude(prose(n, 5), marked=False) | MARK,
    "minimum": lambda n: chat(RULES[:2000], prose(n, 5)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_is_one_cause(replay, kind):
    (cause,) = replay(map(FAULTS[kind], range(12)))["causes"]

    assert (cause["kind"], cause["requests"]) == (kind, 11)
    assert cause["lost_tokens"] > 11 * 400
    assert cause["example"]["lines"] == [1, 2]


def test_growing_conversations_lose_nothing(replay):
    talks = [[prose(f"{talk} {turn}") for turn in range(11)] for talk in range(4)]
    report = replay(chat(RULES, *talk[:length]) for length in range(1, 12, 2) for talk in talks)

    assert (report["summary"]["hits"], report["causes"]) == (23, [])


def test_causes_come_costliest_first_with_where_two_requests_part(project):
    project.write({"log": lines([*map(FAULTS["no-marker"], range(3)), *map(FAULTS["clock"], range(5))])})
    output = project.run("replay", "log").stdout

    assert output.index("1. a clock changes in the system prompt") < output.index("2. no marker asks")
    assert (
        "   line 4 | Now: 2027-01-02 10:00:00\\nRefunds take five days, and each on\n"
        "   line 5 | Now: 2027-01-02 10:01:00\\nRefunds take five days, and each on\n"
        "          |                     ^\n"
    ) in output


def test_a_cache_marker_that_moves_and_an_image_change_no_text(replay):
    image = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 50_000}}
    first = [image, {"type": "tool_result", "content": RULES}]
    log = [
        {"model": CLAUDE, "messages": [user([first[0], first[1] | MARK])]},
        {"model": CLAUDE, "messages": [user(first), user([{"type": "text", "text": "Go on", **MARK}])]},
    ]
    assert 3000 < replay(log)["summary"]["reused_tokens"] < 3500  # the image counts as about 1,500


@pytest.mark.parametrize(
    "usage",
    [
        {"usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}}},
        {"response": {"body": {"usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}}}},
        {"response": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}}},
        {"response": {"usage": {"prompt_tokens": 100, "cache_read_input_tokens": 60}}},
        {"usage": {"inputTokens": 40, "cacheReadInputTokens": 60}},
        {"usage": {"inputTokens": "40", "cacheReadInputTokens": 60.0}},
        {"response": {"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60}}},
        {"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60}},
        {"response": {"timings": {"prompt_n": 40, "cache_n": 60}}},
    ],
)
def test_reported_usage_stands_beside_the_prediction(replay, usage):
    compared = replay([chat(RULES, "Why?"), {"request": chat(RULES, "How?"), **usage}])["usage"]

    assert (compared["reported"]["prompt_tokens"], compared["reported"]["reused_tokens"]) == (100, 60)
    assert (compared["predicted"]["requests"], compared["predicted"]["hits"], compared["agreeing"]) == (1, 1, 1)


def test_gzip_stdin_a_bom_crlf_and_blank_lines_read_alike(replay, project):
    log = lines(map(FAULTS["clock"], range(3)))
    plain = replay(log)

    assert replay(gzip.compress(log.encode())) == plain
    assert replay("\ufeff" + log.replace("\n", "\r\n") + "\r\n \r\n") == plain
    assert json.loads(project.run("replay", "-", "--output-format", "json", stdin=log).stdout) == plain


def test_bad_lines_are_named_and_the_rest_is_read(replay):
    good = lines([chat(RULES + "\ud800<|endoftext|>", "Why?")]).encode()
    bad = [b'{"messages": [', b"[1]", b"{}", b"\xff\xfe", b'{"messages": [7]}', b'{"prompt": [1, -2]}', b"[" * 100_000]
    report = replay(good + b"\n".join(bad) + b"\n" + good)

    assert [error["line"] for error in report["errors"]] == [2, 3, 4, 5, 6, 7, 8]
    assert (report["summary"]["bad_lines"], report["summary"]["requests"], report["summary"]["hits"]) == (7, 2, 1)


def test_a_gzip_file_that_breaks_off_is_read_up_to_there(replay):
    whole = gzip.compress(lines(chat(prose(number, 2000), "Why?") for number in range(60)).encode())
    report = replay(whole[: len(whole) // 2])

    assert 10 < report["summary"]["requests"] < 60
    assert "breaks off" in report["errors"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty"], "no usable request"),
        (["prose"], "line 1: not JSON"),
        (["absent"], "No such file"),
        (["empty", "--provider", "vlm"], "unknown platform `vlm`"),
    ],
)
def test_a_run_that_cant_start_exits_2(project, arguments, message):
    done = project.write({"empty": "", "prose": "Dear log,\n"}).run("replay", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_logged_text_stays_text(project):
    project.write({"log": lines(chat(f"\x1b[2J\n::error::{n}\n{RULES}", "Why?", model="\x1b[31m") for n in range(2))})
    output = project.run("replay", "log").stdout

    assert "\\x1b[2J\\n::error::0" in output
    assert "\x1b" not in output


def test_the_config_gives_the_default_model_and_the_contracts(replay, project):
    project.write({"promptlint.toml": 'model = "house"\n[contracts.house]\nminimum = 10\nstep = 10\n'})
    assert replay([{"prompt": " word" * 25 + tail} for tail in (" a", " b")])["summary"]["reused_tokens"] == 20


@pytest.mark.parametrize(
    ("files", "system", "place"),
    [
        ({"app.py": FAULTY}, "Now: 2027-01-02 10:0{}:00. " + RULES, ("app.py", 9)),
        ({"app.py": FAULTY, **SPREAD}, "You run a shop.\nIt is 2027-01-02T10:0{}:00.\n" + RULES, ("shop/system.j2", 2)),
    ],
    ids=["one file", "a template"],
)
def test_source_names_the_line_that_made_the_difference(replay, project, files, system, place):
    project.write(files)
    log = [{"model": "gpt-4.1", "instructions": system.format(minute), "input": "Why?"} for minute in range(3)]
    (cause,) = replay(log, "--source", ".")["causes"]

    assert (cause["path"], cause["line"]) == place


def test_source_names_no_line_for_another_programs_prompt(replay, project):
    project.write({"app.py": FAULTY})
    (cause,) = replay([chat(f"Step {n}. {prose(0, 2000)}", "Why?") for n in range(3)], "--source", ".")["causes"]

    assert "path" not in cause


def example_traffic():
    policy = (REPOSITORY / "examples/policy.md").read_text("utf-8")
    turns = []
    for minute in range(10):
        turns.append(prose(minute, 30))
        system = f"It is Saturday 02 January, 09:{minute:02} at the shop.\n\n{policy}"
        yield chat(system, *turns, model="gpt-5")
        turns.append(prose(-minute - 1, 60))
        yield {"model": CLAUDE, "system": policy, "messages": [user(prose(100 + minute, 80))]}


def test_source_finds_the_faults_of_the_example(replay, project):
    shutil.copytree(REPOSITORY / "examples", project / "examples")
    clock, unmarked = replay(example_traffic(), "--source", "examples/faulty")["causes"]

    assert (clock["kind"], clock["path"]) == ("clock", "examples/faulty/context.py")
    assert "local_time()" in (project / clock["path"]).read_text().splitlines()[clock["line"] - 1]
    assert (unmarked["kind"], unmarked["path"]) == ("no-marker", "examples/faulty/inbox.py")
    assert "Anthropic()" in (project / unmarked["path"]).read_text().splitlines()[unmarked["line"] - 1]
