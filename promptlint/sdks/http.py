"""Requests that are posted by hand, with httpx, requests, aiohttp, urllib or anything shaped like them."""

import re

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Arguments, Const, Unknown, Value
from promptlint.prompt import Api
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.requests.scenarios import Gap, Scenario
from promptlint.sdks import _wire
from promptlint.source.site import Site

_UNSEEN = "\0"
# The end of an endpoint's path, its API, and a key that the body must have.
_ENDPOINTS: tuple[tuple[str, Api, str], ...] = (
    (r"chat/completions|/api/chat", "chat", "messages"),
    (r"/v1/messages|:(?:streamR|r)awPredict", "messages", "messages"),
    (r"/responses", "responses", "input"),
    (r":(?:streamG|g)enerateContent", "gemini", "contents"),
    (r"/converse(?:-stream)?", "converse", "messages"),
    (r"/model/.+/invoke(?:-with-response-stream)?", "invoke", "messages"),
    (r"/completions?|/api/generate", "completion", "prompt"),
)
_UNMISTAKABLE = re.compile(r"chat/completions|enerateContent|api\.(?:openai|anthropic)\.com")
_NEEDS_NO_MODEL = re.compile(r"/models?/|/completions?$")
_NO_INFERENCE = re.compile(r"count_?tokens|tokenize|moderation|embed|rerank|batches|/log|/trace", re.I)
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:\0]+)[/:]|/model/([^/\0]+)/")
_ADDRESS = r"""(["'])(?:(?!\1).){0,200}?(?:/completions|/v1/responses|enerateContent|/api/(?:chat|generate))\b"""


def _address(vm: Interpreter, url: Value | None, site: Site) -> str:
    """A URL without its query, with settings at their defaults."""
    scenario = Scenario(vm)
    pieces = scenario.pieces(url, site) if url else []
    texts = (
        (scenario.setting(piece.value) if isinstance(piece.value, Value) else None) or _UNSEEN
        if isinstance(piece, Gap)
        else str(piece.value)
        for piece in pieces
    )
    return "".join(texts).partition("?")[0].rstrip("/") or _UNSEEN


def _api(address: str, body: Arguments) -> Api | None:
    keys = body.keywords.keys()
    for path, api, key in _ENDPOINTS:
        if re.search(f"(?:{path})$", address):
            if _UNMISTAKABLE.search(address):
                return api if key in keys or body.splats else None
            # Other services have a `/messages` or a `/responses` too.
            return api if key in keys and ("model" in keys or _NEEDS_NO_MODEL.search(address)) else None
    if _NO_INFERENCE.search(address):
        return None
    if {"model", "messages"} <= keys:
        return "messages" if "system" in keys or address.endswith("/messages") else "chat"
    if not address.endswith(_UNSEEN):
        return None
    if "contents" in keys and not keys.isdisjoint({"systemInstruction", "system_instruction", "generationConfig"}):
        return "gemini"
    return "responses" if {"model", "input", "instructions"} <= keys else None


def _sending(call: Call, url: Value | None, given: Value) -> Sending | None:
    vm, site = call.vm, call.arguments.site
    body = _wire.body_of(vm, given, site)
    if not body.splats and body.keywords.keys().isdisjoint(key for *_, key in _ENDPOINTS):
        return None
    address = _address(vm, url, site)
    if "://" not in address and (base := call.configured("base_url")):
        address = f"{_address(vm, base, site)}/{address.lstrip('/')}"
    if (api := _api(address, body)) is None:
        return None
    if address.endswith("/api/generate"):
        sending = _wire.generation(vm, body)
    else:
        sending = _wire.request(vm, body, api, "ollama" if address.endswith("/api/chat") else None)
    sending.library = "anthropic" if api in ("messages", "invoke") else "http"
    host = re.match(r"\w+://[^/]+", address)
    sending.base_url = Const(host[0]) if host and not host[0].endswith(_UNSEEN) else Unknown("url", site)
    if not sending.model and (named := _MODEL_IN_PATH.search(address)):
        sending.model = Const(named[1] or named[2])
    if headers := call.arguments.get(None, "headers") or call.configured("headers"):
        sending.options["headers"] = headers
    return sending


def _on_call(call: Call) -> Value | None:
    name, arguments = call.callee.name, call.arguments
    at = 1 if name in ("request", "stream") else 0
    if name not in CLIENT.calls and call.callee.path != "urllib.request.Request":
        return None
    if at and (literal(call.vm, arguments.get(0, "method")) or "POST").upper() != "POST":
        return None
    bodies = [arguments.get(None, "json"), arguments.get(at + 1, "data", "content", "body")]
    given = next((each for each in bodies if each and not isinstance(call.vm.peek(each), Const)), None) or bodies[1]
    sending = _sending(call, arguments.get(at, "url"), given) if given else None
    return call.send(sending) if sending else None


CLIENT = Client(
    packages=("urllib",),
    calls=("post", "request", "stream"),
    sends=(
        # A web framework's `@app.post("/path")` is left out.
        Trigger(
            "post",
            r"""\.post\((?!\s*["']/(?!(?:v1/)?(?:chat/|messages|responses)))""",
            ("completions", "generateContent", "streamGenerateContent", "anthropic", "11434", "max_tokens"),
        ),
        Trigger("POST", r"""\.(?:stream|request)\(\s*["']POST""", ("completions", "anthropic", "11434", "max_tokens")),
        Trigger("urlopen", r"Request\(", ("completions", "generateContent", "anthropic", "11434")),
    ),
    # Where the post is in a helper, evaluation starts at the address or the body, and follows them there.
    builds=(
        *(Trigger(word, _ADDRESS, ("post", "json")) for word in ("completions", "*enerateContent", "11434")),
        Trigger("v1", _ADDRESS, ("responses",)),
        *(Trigger("messages", rf"{q}model{q}: [^\n]*,\s*{q}messages{q}:") for q in "\"'"),
    ),
    on_call=_on_call,
)
