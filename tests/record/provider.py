"""A server on loopback that answers as each provider does, whole or streamed."""

import base64
import gzip
import json
import struct
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

PROMPT_TOKENS, CACHED_TOKENS = 1600, 128  # what it reports, unless a test sets `cached`
SAID = {"role": "assistant", "content": "Done."}


def events(*payloads):
    return "text/event-stream", [
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n" for each in payloads
    ]


def aws_events(*named):
    def frame(name, payload):
        fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for key, value in fields.items()
        )
        body = json.dumps(payload).encode()
        message = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message += struct.pack(">I", zlib.crc32(message)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    return "application/vnd.amazon.eventstream", [frame(*each) for each in named]


def chat(model, cached, streams):
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": 1, "total_tokens": PROMPT_TOKENS + 1}
    usage["prompt_tokens_details"] = {"cached_tokens": cached}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": model}
    if not streams:
        return head | {"usage": usage, "choices": [{"index": 0, "finish_reason": "stop", "message": SAID}]}
    head["object"] = "chat.completion.chunk"
    said = head | {"usage": None, "choices": [{"index": 0, "finish_reason": "stop", "delta": SAID}]}
    kind, chunks = events(said, head | {"choices": [], "usage": usage})
    return kind, [*chunks, "data: [DONE]\n\n"]


def responses(model, cached, streams):
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": 1, "total_tokens": PROMPT_TOKENS + 1}
    usage |= {"input_tokens_details": {"cached_tokens": cached}, "output_tokens_details": {"reasoning_tokens": 0}}
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    output = [{"id": "1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}]
    whole = {"id": "1", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    whole |= {"output": output, "usage": usage}
    opened = {"type": "response.created", "response": whole | {"output": [], "usage": None}}
    return events(opened, {"type": "response.completed", "response": whole}) if streams else whole


def claude_message(model, cached):
    usage = {"input_tokens": PROMPT_TOKENS - cached, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": 0}
    head = {"id": "1", "type": "message", "role": "assistant", "model": model, "stop_reason": "end_turn"}
    return head | {"content": [{"type": "text", "text": "Done."}], "usage": usage}


def claude_events(model, cached):
    return [
        {"type": "message_start", "message": claude_message(model, cached) | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]


def messages(model, cached, streams):
    return events(*claude_events(model, cached)) if streams else claude_message(model, cached)


def invoke(model, cached, streams):
    chunks = [{"bytes": base64.b64encode(json.dumps(each).encode()).decode()} for each in claude_events(model, cached)]
    return aws_events(*(("chunk", each) for each in chunks)) if streams else claude_message(model, cached)


def converse(model, cached, streams):
    usage = {"inputTokens": PROMPT_TOKENS - cached, "outputTokens": 1, "totalTokens": PROMPT_TOKENS + 1}
    about = {"usage": usage | {"cacheReadInputTokens": cached}, "metrics": {"latencyMs": 1}}
    if streams:
        delta = {"contentBlockIndex": 0, "delta": {"text": "Done."}}
        return aws_events(
            ("contentBlockDelta", delta), ("messageStop", {"stopReason": "end_turn"}), ("metadata", about)
        )
    return about | {"output": {"message": SAID | {"content": [{"text": "Done."}]}}, "stopReason": "end_turn"}


def gemini(model, cached, streams):
    whole = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}]}
    whole["usageMetadata"] = {"promptTokenCount": PROMPT_TOKENS, "cachedContentTokenCount": cached}
    return events(whole) if streams else whole


ENDPOINTS = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    "/invoke": invoke,
    "/converse": converse,
    "generatecontent": gemini,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.server.seen.append((self.path, dict(self.headers), data))
        path = unquote(self.path).partition("?")[0].lower()
        answer = next((answer for part, answer in ENDPOINTS.items() if part in path), None)
        body = json.loads(data) if answer else {}
        streams = body.get("stream") or "stream" in path
        reply = answer(body.get("model", "m"), self.server.cached, streams) if answer else {}
        kind, chunks = reply if isinstance(reply, tuple) else ("application/json", [json.dumps(reply)])
        content = b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        if not streams and "gzip" in self.headers.get("Accept-Encoding", ""):
            content = gzip.compress(content, mtime=0)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    """`seen` has each request's path, headers and body. `statuses` are those of the next replies."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.statuses, server.cached = [], [], CACHED_TOKENS
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
