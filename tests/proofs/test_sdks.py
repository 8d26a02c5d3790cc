"""What promptlint reads from a program's source is what the real SDK or framework sends.

Each program in sdks/programs.md is run twice against a recorder on loopback, in an environment that `.ci/run` makes
from a list in sdks/.
"""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
from clients.recorded import assert_matches, the_request
from markdown_cases import read_cases
from support import REPOSITORY

from promptlint.prompt import Text

FOLDER = Path(__file__).parent / "sdks"
# These put words of their own round the program's. The others only join its texts.
ADD_WORDS = ("CrewAI", "Google ADK", "Pydantic AI: Claude")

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
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def recorder():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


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
        **dict.fromkeys((*addresses, "OLLAMA_HOST"), url),
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(switches.split(), "true"),
        **dict.fromkeys(("CREWAI_TRACING_ENABLED", "LANGSMITH_TRACING", "ANONYMIZED_TELEMETRY"), "false"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "HOME": str(home),
    }


@pytest.mark.parametrize("case", list(read_cases(FOLDER / "programs.md")), ids=lambda case: case.name)
def test_the_request_is_read_as_it_is_sent(case, project, recorder, tmp_path):
    project.write(case.files)
    python = REPOSITORY / f".venv-{'crewai' if 'CrewAI' in case.name else 'sdks'}/bin/python"
    done = subprocess.run(
        [python, FOLDER / "run_twice.py", "Where is it?", "How much?"],
        cwd=project.root,
        env=environment(f"http://127.0.0.1:{recorder.server_port}", tmp_path),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    (api, path, first), (_, _, second) = recorder.seen
    request = the_request(project.root)

    assert_matches(request, first, second, between=".*?" if any(each in case.name for each in ADD_WORDS) else r"\s*")
    # LiteLLM and a model that is only named leave the API to the model's id.
    assert request.api == api or request.platform is None
    assert request.model.rpartition("/")[2].removeprefix("openai:").removeprefix("anthropic:") in first.get(
        "model", path
    )
    sent = json.dumps(first)
    markers = sum(len(block.markers) for block in request.blocks) + bool(request.top_marker)
    on_the_wire = sum(sent.count(f'"{name}"') for name in ("cache_control", "cachePoint", "prompt_cache_breakpoint"))
    assert on_the_wire > markers if request.adds_markers else on_the_wire == markers
    assert any(block.section == "tools" for block in request.blocks) == bool(
        first.get("tools") or "toolConfig" in first
    )
    if key := request.parameter("prompt_cache_key"):
        is_fixed = all(isinstance(part, Text) for part in key.parts)
        assert (first["prompt_cache_key"] == second["prompt_cache_key"]) == is_fixed
