"""The predicted reuse equals what a real cache reports. Needs `llama-server` on the PATH, or in $LLAMA_SERVER."""

import json
import os
import random
import socket
import subprocess
import time
import urllib.request

import numpy
import pytest
from gguf import GGUFWriter
from open_models import SMOL_2, fetched, text  # noqa: F401
from sdks.recorder import environment
from support import REPOSITORY

import promptlint

LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_model(path, folder):
    """Random weights, with SmolLM2's tokenizer and chat template: the cache doesn't care what a model says."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer = GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(32)
    writer.add_block_count(1)
    writer.add_feed_forward_length(64)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_token_types([3 if token in special else 1 for token in range(len(ids))])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])
    shapes = {f"blk.0.attn_{name}": (32, 32) for name in ("q", "k", "v", "output")}
    shapes |= {"blk.0.ffn_gate": (64, 32), "blk.0.ffn_up": (64, 32), "blk.0.ffn_down": (32, 64)}
    noise = numpy.random.default_rng(0)
    for name, shape in {"token_embd": (len(ids), 32), **shapes}.items():
        writer.add_tensor(f"{name}.weight", noise.standard_normal(shape, dtype=numpy.float32) * 0.02)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(32, dtype=numpy.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def send(fetched, tmp_path):  # noqa: F811
    """Posts a chat request to a fresh server that remembers only the latest one, and gives the response."""
    write_model(tmp_path / "tiny.gguf", fetched(SMOL_2))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c 4096 -t 1 -np 1 --cache-ram 0 --jinja".split()
    command = [os.environ.get("LLAMA_SERVER", "llama-server"), "-m", tmp_path / "tiny.gguf", *options]

    def post(body):
        data, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", data, headers)
        with LOOPBACK.open(request, timeout=60) as response:
            return json.load(response)

    with open(tmp_path / "server.log", "wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            wait_until_healthy(server, port, tmp_path / "server.log")
            post.url = f"http://127.0.0.1:{port}/v1"
            yield post
        finally:
            server.kill()


def wait_until_healthy(server, port, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return LOOPBACK.open(f"http://127.0.0.1:{port}/health", timeout=5).close()
        except OSError:
            time.sleep(0.1)
    pytest.fail(f"llama-server did not start:\n{log.read_text()}")


def chat(system, *turns):
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)]
    # A random model may pick half a character, which the server refuses to return, so its reply is fixed.
    return {"model": SMOL_2, "messages": messages, "max_tokens": 1, "grammar": 'root ::= "~"'}


def pairs():
    chance = random.Random(1)
    for _ in range(12):
        system, question, other = text(chance, chance.randint(20, 300)), text(chance, 12), text(chance, 9)
        cut = chance.randrange(1, len(system))
        parts = [{"type": "text", "text": system[:cut]}, {"type": "text", "text": system[cut:]}]
        for second in (
            chat(system, question),
            chat(system, other),
            chat(f"It is 10:{chance.randrange(60):02}. {system}", question),
            chat(system[:cut] + other + system[cut:], question),
            chat(system, question, "Yes.", other),
            chat(system[:cut], question),
            chat(system + " ", question),
            chat(system, question + "s"),
            chat(None, system + question),
            chat(parts, question),
        ):
            yield chat(system, question), second


def test_predicted_reuse_equals_the_servers_in_every_pair(send):
    predicted, reported = [], []
    for first, second in pairs():
        send(first)
        usage = send(second)["usage"]
        reported.append((usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]))
        comparison = promptlint.compare(first, second, provider="llama.cpp")
        predicted.append((comparison.prompt_tokens, comparison.reusable_tokens))
        assert comparison.exact

    assert predicted == reported
    assert len(reported) == 120
    assert len({cached for _, cached in reported}) > 40


def test_replay_of_the_servers_log_predicts_its_usage(send, project):
    chance, lines = random.Random(2), []
    # The server remembers only its latest request, so the conversations follow one another.
    for talk in range(6):
        rules, turns = text(chance, 200), []
        for turn in range(5):
            turns.append(text(chance, 15))
            body = chat(f"Desk {talk}. " + f"Time 10:0{turn}:00. " * (talk % 3 == 0) + rules, *turns)
            lines.append(json.dumps({"provider": "llama.cpp", "request": body, "response": send(body)}))
            turns.append(text(chance, 25))
    project.write({"log.jsonl": "\n".join(lines)})
    report = json.loads(project.run("replay", "log.jsonl", "--output-format", "json").stdout)

    assert report["usage"]["predicted"] == report["usage"]["reported"]
    assert report["usage"]["agreeing"] == 30
    assert 0.3 < report["usage"]["reported"]["token_savings"] < 0.9
    assert report["summary"]["exact"]
    assert report["causes"][0]["kind"] == "clock"


RECORDED = """\
import json, time
from openai import OpenAI

for desk, (rules, turns) in enumerate(json.load(open("talks.json"))):
    history = []
    for question, answer in turns:
        clock = f"Unix time {time.time()}. " if desk == 2 else ""
        history.append({"role": "user", "content": question})
        messages = [{"role": "system", "content": f"Desk {desk}. {clock}{rules}"}, *history]
        streamed = {"stream": True, "stream_options": {"include_usage": True}} if len(history) % 4 == 1 else {}
        fixed = {"max_tokens": 1, "extra_body": {"grammar": 'root ::= "~"'}}
        list(OpenAI().chat.completions.create(model=MODEL, messages=messages, **streamed, **fixed))
        history.append({"role": "assistant", "content": answer})
""".replace("MODEL", repr(SMOL_2))


def test_a_recorded_run_predicts_the_servers_usage(send, project, tmp_path):
    chance = random.Random(3)
    talks = [(text(chance, 200), [(text(chance, 15), text(chance, 25)) for _ in range(5)]) for _ in range(4)]
    project.write({"app.py": RECORDED, "talks.json": json.dumps(talks)})
    env = environment(send.url.removesuffix("/v1"), tmp_path) | {"NO_PROXY": "*"}
    done = project.run("record", "-o", "log", "--", REPOSITORY / ".venv-sdks/bin/python", "app.py", env=env)
    report = json.loads(project.run("replay", "log", "--output-format", "json").stdout)

    assert done.returncode == 0, done.stderr
    assert report["usage"]["predicted"] == report["usage"]["reported"]
    assert (report["usage"]["agreeing"], report["summary"]["exact"]) == (20, True)
    assert 0.3 < report["usage"]["reported"]["token_savings"] < 0.9
    assert (report["causes"][0]["kind"], report["causes"][0]["line"]) == ("clock", 7)
