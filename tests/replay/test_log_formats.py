"""Other tools' logs. The files in exports/ come from the real packages; `make.py` there says how."""

import base64
import csv
import gzip
import io
import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replay.logs import CLAUDE, MARK, chat, claude, lines, prose, user
from support import RULES

from promptlint.replay.log import Log
from promptlint.replay.run import replay_log
from promptlint.replay.targets import Targets

EXPORTS = {path.stem: gzip.decompress(path.read_bytes()) for path in sorted(Path(__file__).parent.glob("exports/*.gz"))}
UNJUDGEABLE = {"cut-short.jsonl": "cut short", "no-content.json": "CAPTURE_MESSAGE_CONTENT"}
# The official instrumentation doesn't pass the cached tokens on, and this page of Langfuse's has no such count.
WITHOUT_CACHED_COUNT = ("otel-console", "otel-otlp", "otel-events", "otel-details", "langfuse-openai")


@pytest.fixture
def refusal(project):
    def run(log):
        done = project.write({"log": log if isinstance(log, str | bytes) else lines(log)}).run("replay", "log")
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    return run


@pytest.mark.parametrize("name", sorted(EXPORTS.keys() - UNJUDGEABLE.keys()))
def test_each_export_shows_its_fault(replay, name):
    report = replay(EXPORTS[name])
    (cause,) = report["causes"]

    assert (report["summary"]["requests"], report["errors"]) == (3, [])
    assert (cause["kind"], cause["requests"], cause["example"]["new"][:2]) == ("clock", 2, "1.")
    assert cause["lost_dollars"] > 0
    if name.startswith(WITHOUT_CACHED_COUNT):
        assert report["usage"] is None
    else:
        reported = report["usage"]["reported"]
        assert (reported["prompt_tokens"], reported["reused_tokens"]) == (3 * 1600, 3 * 128)


def replayed(content):
    return replay_log(io.BufferedReader(io.BytesIO(content)), Targets())


@pytest.mark.parametrize("name", sorted(EXPORTS.keys() - UNJUDGEABLE.keys()))
def test_each_export_reads_alike_from_windows(name):
    saved = b"\xef\xbb\xbf\r\n" + EXPORTS[name].replace(b"\n", b"\r\n") + b"\r\n\r\n"
    assert replayed(saved).totals == replayed(EXPORTS[name]).totals


@pytest.mark.parametrize(
    "name",
    ["otel-console.json", "langfuse-langchain.json", "langsmith-langchain-claude.jsonl", "otel-openllmetry.jsonl"],
)
def test_an_export_without_the_fault_reuses_its_prefix(replay, name):
    report = replay(EXPORTS[name].replace(b"It is 09:11", b"It is 09:10").replace(b"It is 09:12", b"It is 09:10"))
    assert (report["summary"]["hits"], report["summary"]["achieved"] > 0.95) == (2, True)


@pytest.mark.parametrize("name", UNJUDGEABLE)
def test_an_export_without_whole_prompts_is_refused(refusal, name):
    assert UNJUDGEABLE[name] in refusal(EXPORTS[name])


@pytest.mark.parametrize("delimiter", ",;")
def test_langfuses_csv_reads_as_its_json(replay, delimiter):
    rows = json.loads(EXPORTS["langfuse-langchain.json"])["data"]
    writer = csv.DictWriter(out := io.StringIO(), sorted({name for row in rows for name in row}), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(
        {name: json.dumps(cell) if isinstance(cell, dict) else cell for name, cell in row.items()} for row in rows
    )
    assert replay(out.getvalue()) == replay(EXPORTS["langfuse-langchain.json"])


@pytest.mark.parametrize("shape", [json.dumps, lambda said: {"messages": said, "tools": []}])
def test_langfuses_input_is_known_without_its_other_columns(replay, shape):
    log = [{"model": "gpt-4.1", "input": shape(chat(f"At 10:0{n}. {RULES}", "Why?")["messages"])} for n in range(2)]
    assert replay(log)["causes"][0]["message"] == "a clock changes in the system prompt"


def test_older_spans_spread_their_messages_over_attributes(replay):
    def span(number):
        said = {"0.role": "system", "0.content": json.dumps(claude("")["system"]), "1.role": "user"}
        attributes = {f"gen_ai.prompt.{name}": value for name, value in (said | {"1.content": prose(number)}).items()}
        return {"attributes": attributes | {"gen_ai.request.model": CLAUDE, "llm.request.type": "chat"}}

    report = replay(map(span, range(3)))
    assert (report["summary"]["hits"], report["causes"], report["notes"]) == (2, [], [])


def test_a_teams_own_keys_dont_make_a_line_a_tracers(replay):
    own = {"attributes": {"team": "shop"}, "type": "call", "trace_id": "1", "run_type": "live", "data": []}
    assert replay([chat(RULES, "Why?") | own, {"body": chat(RULES, "How?"), **own}])["summary"]["hits"] == 1


def conversation(gap=1):
    said = [prose(number) for number in range(11)]
    return [{"at": 1_800_000_000 + turn // gap, "body": chat(RULES, *said[: 2 * turn + 1])} for turn in range(6)]


@pytest.mark.parametrize(
    "layout", [lines, json.dumps, lambda log: json.dumps(log, indent=2), lambda log: json.dumps({"data": log})]
)
def test_the_order_of_time_and_the_layout_change_nothing(replay, layout):
    expected = replay(conversation())["summary"]
    assert expected["hits"] == 5
    assert replay(layout(random.Random(0).sample(conversation(), 6)))["summary"] == expected
    assert replay(layout(conversation(gap=2)[::-1]))["summary"] == expected


def test_a_large_array_is_read_piece_by_piece():
    log = [chat("é" * 300_000 + str(number), "Why?") for number in range(12)]
    for indent in (None, 1):
        assert [value for _, value in Log(io.BytesIO(json.dumps(log, indent=indent).encode()))] == log


def test_an_array_that_is_cut_short_is_read_up_to_there(replay):
    report = replay(json.dumps(conversation(), indent=1)[:-500])
    assert report["summary"]["requests"] == 5
    assert "the file is cut short" in report["errors"][0]["message"]


def test_an_arrays_other_items_hide_no_request(replay):
    first, *rest = conversation()
    assert replay(json.dumps([first, None, "a, {b}", -1.5, *rest]))["summary"]["requests"] == 6


def test_a_programs_own_output_between_spans_is_passed_over(replay):
    noisy = b"Starting [shop]\n" + EXPORTS["otel-console.json"].replace(b"\n}\n", b"\n}\nDone.\n")
    assert replay(noisy) == replay(EXPORTS["otel-console.json"])


def har(bodies, url="https://api.anthropic.com/v1/messages?key=SECRET"):
    reply = base64.b64encode(b'data: {"message": {"usage": {"input_tokens": 9, "cache_read_input_tokens": 1700}}}')
    entries = [
        {
            "startedDateTime": f"2027-01-02T10:00:0{second}.000+01:00",
            "request": {"method": "POST", "url": url, "headers": [], "postData": {"text": body}},
            "response": {"status": 200, "content": {"encoding": "base64", "text": reply.decode()}},
        }
        for second, body in enumerate(bodies)
    ]
    page = {"startedDateTime": "2027-01-02T10:00:00Z", "request": {"method": "GET", "url": "https://example.com/"}}
    return json.dumps({"log": {"version": "1.2", "entries": [page, *entries]}})


def test_a_har_file_gives_only_its_requests_to_a_model(replay, refusal):
    bodies = [json.dumps(claude(prose(number, 5))) for number in range(3)]
    report = replay(har(bodies))

    assert (report["summary"]["requests"], report["summary"]["hits"], report["errors"]) == (3, 2, [])
    assert report["usage"]["reported"]["reused_tokens"] == 3 * 1700
    assert "cut short" in refusal(har(body[:999] for body in bodies))
    assert "error: the log has no usable request: the file is cut short" in refusal(har(bodies)[:-99])
    assert "body was not saved" in refusal(har(["", ""]))


def litellm(body, **fields):
    return {"call_type": "acompletion", "model": "gpt-4.1", "messages": {}, "proxy_server_request": body, **fields}


CUT = (
    f"{RULES[:700]}... (litellm_truncated skipped 5000 chars. Truncation is a DB storage safeguard) ...{RULES[-1300:]}"
)
REFUSED = {
    "litellm_truncated": [litellm(chat(CUT, "Why?"))] * 3 + [litellm(chat("Be brief.", "Why?"))],
    "store_prompts_in_spend_logs": [litellm({})],
    "redacted": [litellm(chat("redacted-by-litellm", "Why?"))],
    "`cachedContent`": [{"model": "gemini-2.5-flash", "contents": "Why?", "cachedContent": "cachedContents/1"}],
    "failed (HTTP 401)": [{"body": chat(RULES, "Why?"), "status": 401}],
    "LangSmith did not keep the prompt": [{"run_type": "llm", "inputs": {}}],
    "Langfuse's limit": [{"type": "GENERATION", "input": json.dumps(chat(RULES, "Why?"))[:999]}],
    "the trace is cut short": [{"type": "GENERATION", "input": [user(RULES[:999])], "usage": {"input": 5000}}],
    "UTF-16": lines([chat(RULES, "Why?")]).encode("utf-16"),
    "Parquet": b"PAR1\x15\x04",
    "or not YAML": "interactions:\n- " + "[" * 100_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_log_that_cant_be_judged_says_why(refusal, cause):
    assert cause in refusal(REFUSED[cause])


def test_a_few_cut_lines_are_left_out_and_named(replay):
    report = replay([litellm(chat(system, "Why?")) for system in (RULES, CUT, RULES)])
    assert (report["summary"]["requests"], report["summary"]["unjudged"], report["causes"]) == (2, 1, [])
    assert "litellm_truncated" in report["notes"][0]


def test_litellms_responses_calls_are_read_and_its_embeddings_left_out(replay):
    items = [user(RULES), {"type": "function_call_output", "call_id": "1", "output": "Sent."}]
    embedding = {"call_type": "aembedding", "model": "titan", "messages": [user("Why?")]}
    report = replay([{"call_type": "aresponses", "model": "gpt-5", "messages": items}, embedding] * 2)
    assert (report["summary"]["requests"], report["summary"]["hits"], report["errors"]) == (2, 1, [])


def test_the_real_model_beats_a_proxys_alias(replay):
    report = replay([litellm(claude("Why?") | {"model": "gpt-4o"}, model=CLAUDE, custom_llm_provider="anthropic")])
    assert report["models"][0]["model"] == CLAUDE


def test_claude_codes_billing_header_is_not_part_of_the_prefix(replay):
    def request(number):
        header = {"type": "text", "text": f"x-anthropic-billing-header: cc_version=2.1; cch={number}a3f;"}
        return claude("Why?") | {"system": [header, *claude("Why?")["system"]]}

    report = replay(map(request, range(3)))
    assert (report["summary"]["hits"], report["causes"]) == (2, [])


PDF = base64.b64encode(b"%PDF-1.4\n" + b"<< /Type /Page >>\n" * 5 + b"<< /Type /Pages >>").decode()


@pytest.mark.parametrize(
    ("part", "tokens"),
    [
        ({"type": "document", "source": {"type": "base64", "data": PDF}}, 10_000),
        ({"type": "document", "source": {"type": "file", "file_id": "file_1"}}, 2000),
        ({"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}, 1500),
    ],
)
def test_a_marked_file_is_cached(replay, part, tokens):
    def request(number, part=part):
        return {"model": CLAUDE, "messages": [user([part | MARK, {"type": "text", "text": prose(number, 5)}])]}

    report = replay([request(0), request(1), request(2, part | {"title": "Another"})])
    assert (report["summary"]["hits"], report["causes"]) == (1, [])
    assert report["summary"]["reused_tokens"] == pytest.approx(tokens, rel=0.05)


def test_a_prompt_that_the_server_holds_takes_the_providers_counts(replay):
    body = {"model": "gemini-2.5-flash", "input": "Why?", "previous_interaction_id": "1"}
    report = replay([{"body": body, "usage": {"total_input_tokens": 5000, "total_cached_tokens": 4000}}] * 2)
    assert (report["summary"]["token_savings"], report["causes"]) == (0.8, [])


def test_bedrocks_own_counts_are_read(replay):
    counts = {"inputTokenCount": 10, "cacheReadInputTokenCount": 1700, "cacheWriteInputTokenCount": 90}
    reported = replay([{"modelId": f"anthropic.{CLAUDE}", "input": {"inputBodyJson": claude("Why?"), **counts}}])[
        "usage"
    ]["reported"]
    assert (reported["prompt_tokens"], reported["reused_tokens"]) == (1800, 1700)


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


JUNK = [None, True, -1, 1e300, "", "x", "{", '{"a": 1}', "[[]]", [], [[]], [1], [{}], {}, {"a": {}}]
SHAPES = [content for name, content in EXPORTS.items() if "yaml" not in name] + [
    har([json.dumps(claude("Why?"))]).encode()
]


@settings(max_examples=300)
@given(st.sampled_from(range(len(SHAPES))), st.randoms(use_true_random=False))
def test_a_damaged_export_is_read_or_refused(shape, chance):
    values = [value for _, value in Log(io.BytesIO(SHAPES[shape]))]
    for holder, key in chance.sample(list(places(values)), 8):
        holder[key] = chance.choice(JUNK)
    run = replayed(lines(values).encode())
    assert run.totals.requests or run.why_no_verdict
