"""Runs programs with the real packages against a recorder on loopback, in an environment that `.ci/run` makes."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from support import REPOSITORY, Project

QUESTIONS = ("Where is it?", "How much?")
_SAID = {"role": "assistant", "content": "Done."}
_CLAUDE = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
_CLAUDE |= {"content": [{"type": "text", "text": "Done."}], "usage": {"input_tokens": 1, "output_tokens": 1}}
_CALL = {"id": "1", "type": "function", "function": {"name": "Order", "arguments": '{"number": 1}'}}
_OUTPUT = {"id": "1", "type": "message", "role": "assistant", "status": "completed"}
_OUTPUT |= {"content": [{"type": "output_text", "text": "Done.", "annotations": []}]}
_COUNTS = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
# By the end of the path: the API, and the least that a client takes for a reply.
ENDPOINTS = {
    "/chat/completions": (
        "chat",
        {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "usage": _COUNTS,
            "choices": [{"index": 0, "finish_reason": "stop", "message": _SAID}],
        },
    ),
    "/responses": (
        "responses",
        {"id": "1", "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": [_OUTPUT]},
    ),
    "/messages": ("messages", _CLAUDE),
    "/invoke": ("invoke", _CLAUDE),
    "/converse": (
        "converse",
        {
            "output": {"message": {"role": "assistant", "content": [{"text": "Done."}]}},
            "stopReason": "end_turn",
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        },
    ),
    ":generateContent": (
        "gemini",
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}]},
    ),
    "/api/chat": ("chat", {"model": "m", "done": True, "message": _SAID}),
    "/api/generate": ("chat", {"model": "m", "done": True, "response": "Done."}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen = self.server.by_program.setdefault(self.path[1:], [])
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        body, path = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), unquote(self.path)
        found = [each for end, each in ENDPOINTS.items() if path.partition("?")[0].endswith(end)]
        if not found:
            self.send_error(404)  # such as a count of tokens, which is no prompt
            return
        api, reply = found[0]
        self.server.seen.append((api, path, body))
        if isinstance(body.get("tool_choice"), dict):
            reply = reply | {
                "choices": [{"index": 0, "finish_reason": "stop", "message": _SAID | {"tool_calls": [_CALL]}}]
            }
        data = json.dumps(reply).encode()
        if "<answer>" in json.dumps(body):  # DSPy asks again until the reply has its tags
            data = data.replace(b"Done.", b"<answer>Done.</answer>")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def environment(url, home):
    """Nothing is inherited: dummy keys, the recorder for every address, and no telemetry or look-up of any kind."""
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    addresses = ("RECORDER", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL")
    switches = (
        "AWS_EC2_METADATA_DISABLED CREWAI_DISABLE_TELEMETRY CREWAI_DISABLE_VERSION_CHECK OTEL_SDK_DISABLED "
        "LITELLM_LOCAL_MODEL_COST_MAP LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS OPENAI_AGENTS_DISABLE_TRACING NO_GCE_CHECK"
    )
    return {
        **dict.fromkeys(keys, "dummy"),
        **dict.fromkeys((*addresses, "OLLAMA_HOST", "AWS_BEDROCK_RUNTIME_ENDPOINT"), url),
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(switches.split(), "true"),
        **dict.fromkeys(("CREWAI_TRACING_ENABLED", "LANGSMITH_TRACING", "ANONYMIZED_TELEMETRY"), "false"),
        **dict.fromkeys(("AGNO_TELEMETRY", "HAYSTACK_TELEMETRY_ENABLED"), "false"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "HOME": str(home),
    }


class Run(NamedTuple):
    root: Path
    requests: list  # each as its API, its path and its body
    raised: str | None


def run_all(programs, folder):
    """Each program, given by its name as its files, is asked two questions."""
    runs = {}
    for packages in sorted(set(map(_packages_for, programs))):
        theirs = {name: files for name, files in programs.items() if _packages_for(name) == packages}
        runs |= _run_in_one_process(theirs, folder / packages, packages)
    return runs


def _packages_for(name):
    """The list in this folder that has the library which a program is named after."""
    if any(each in name for each in ("Agno", "any-llm", "DSPy", "Haystack", "Mirascope")):
        return "frameworks"
    return "crewai" if "CrewAI" in name else "sdks"


def _run_in_one_process(programs, folder, packages):
    roots = {name: folder / f"p{number}" for number, name in enumerate(programs)}
    for name, files in programs.items():
        Project(roots[name]).write({"promptlint.toml": "", **files})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.by_program = {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        done = subprocess.run(
            [REPOSITORY / f".venv-{packages}/bin/python", Path(__file__).with_name("run_each.py"), *QUESTIONS],
            cwd=folder,
            env=environment(f"http://127.0.0.1:{server.server_port}", folder),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        server.shutdown()
    assert done.returncode == 0, done.stderr[-3000:]
    raised = json.loads(done.stdout.splitlines()[-1])
    return {name: Run(root, server.by_program[root.name], raised.get(root.name)) for name, root in roots.items()}
