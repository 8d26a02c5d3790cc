"""One line of a log: the request inside its wrapper, where and when it was sent, and what the provider reported."""

import math
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from promptlint.prompt import Api
from promptlint.replay.bodies import api_of
from promptlint.replay.fields import Body, as_object, first, nested, objects_in
from promptlint.replay.problems import BadRequest, LeftOut, Unjudgeable
from promptlint.replay.usage import Reported, count, reported_in

# OpenAI's, Anthropic's, Gemini's and Bedrock's batch files, Bedrock's invocation log, and LiteLLM's logs.
_WRAPPED = (
    "body",
    "params",
    "request",
    "request.body",
    "modelInput",
    "input.inputBodyJson",
    "proxy_server_request.body",
    "proxy_server_request",
)
_SPLICED = (
    "model_parameters",
    "optional_params",
    "extra_body",
    "config",
    "model_kwargs",
)  # arguments that belong in the body
_TIMES = ("at", "timestamp", "startTime", "start_time", "created_at", "created", "ts", "time", "response.created")
_MODEL_IN_URL = re.compile(r"/(?:models|model|deployments)/([^/?]+?)(?::[A-Za-z]+|/|\?|$)")
# What the end of a path says about the wire format and the platform, even behind a proxy.
_ENDPOINTS: dict[str, tuple[Api | None, str | None]] = {
    r"/model/.*/converse(-stream)?": ("converse", "bedrock"),
    r"/model/.*/invoke(-with-response-stream)?": ("invoke", "bedrock"),
    r"(/v1|anthropic)/messages": ("messages", None),
    r"api\.anthropic\.com/v1/chat/completions": (None, "openai"),  # the endpoint for OpenAI's SDK
    r"/api/(chat|generate)": (None, "ollama"),
    r"/completions|/v1/responses|(?i:generateContent|rawPredict)": (None, None),
}
_ENDPOINT = re.compile("|".join(f"(?P<_{index}>{ending})/?(?:\\?|$)" for index, ending in enumerate(_ENDPOINTS)))
_NO_PROMPT = re.compile(
    r"embed|moderation|rerank|speech|transcription|image.?(gen|edit)|/images/|count.?tokens|tokenize"
)
_HELD = ("previous_response_id", "previous_interaction_id", "conversation", "cachedContent", "cached_content")
_MOST_FRAMES = 20


class Frame(Struct, frozen=True, gc=False):
    path: str
    line: int
    function: str


class Record(Struct, frozen=True):
    body: Body
    api: Api
    model: str | None
    platform: str | None
    base_url: str | None
    headers: Body
    time: object  # as written
    reported: Reported | None
    frames: tuple[Frame, ...]  # the project's own, innermost first
    is_traced: bool  # logged above the wire, where a framework may add markers later
    drops_markers: bool  # its format has no place for them

    @property
    def held_by(self) -> str | None:
        """The field that points to a part of the prompt on the server."""
        return next((name for name in _HELD if self.body.get(name)), None)


def record_of(line: object) -> Record:
    if not isinstance(line, dict):
        raise BadRequest("not a JSON object")
    url = _text(first(line, "base_url", "api_base", "litellm_params.api_base", "url", "request.url")) or ""
    body, api = _request_in(line)
    in_url = _MODEL_IN_URL.search(url)
    # A proxy logs the real model beside a body that names an alias.
    model = _text(first(line, "model", "modelId") or first(body, "model", "modelId"))
    model = model or _text(nested(line, "response.modelVersion")) or (unquote(in_url[1]) if in_url else None)
    if _NO_PROMPT.search(
        f"{line.get('call_type')} {model} /{'/'.join(url.partition('?')[0].split('/')[3:][-2:])}".lower()
    ):
        raise LeftOut("with a call that has no prompt to cache, such as for embeddings, left out")
    if api is None:
        if "call_type" in line:
            raise Unjudgeable("LiteLLM did not keep the prompt; set `store_prompts_in_spend_logs`")
        raise BadRequest("no request in it: expected `messages`, `input`, `contents` or `prompt`")
    platform = _text(first(line, "provider", "custom_llm_provider", "litellm_params.custom_llm_provider"))
    endpoint = _ENDPOINT.search(url)
    path_api, path_platform = list(_ENDPOINTS.values())[int(str(endpoint.lastgroup)[1:])] if endpoint else (None, None)
    if api == "chat" and "responses" in str(line.get("call_type")):
        api = "responses"
    elif api == "chat":
        api = path_api or ("messages" if platform == "anthropic" and not endpoint else api)
    if url and first(line, "usage.cache_n", "response.timings.cache_n") is not None:
        path_platform = "llama.cpp"
    return Record(
        body,
        api,
        model,
        platform or path_platform,
        url if "://" in url else None,
        as_object(first(body, "extra_headers") or first(line, "headers", "request.headers")),
        first(line, *_TIMES),
        reported_in(line),
        tuple(filter(None, map(_frame, objects_in(line.get("frames"))[:_MOST_FRAMES]))),
        is_traced=line.get("traced") is True,
        drops_markers=line.get("drops_markers") is True,
    )


def check_answered(line: Body) -> None:
    """A request that failed is not billed, and its retries would pass for hits."""
    if str(line.get("cache_hit")) == "True":
        raise LeftOut("answered from LiteLLM's own cache, and left out")
    status = line.get("status")
    if line.get("failed") or status == "failure":
        raise LeftOut("with a request that failed, left out")
    if isinstance(status, int) and not 200 <= status < 300:
        raise LeftOut(f"with a request that failed ({f'HTTP {status}' if status > 0 else 'no reply'}), left out")


def names_a_models_endpoint(url: str) -> bool:
    return _ENDPOINT.search(url[:500]) is not None


def is_sent_to_a_model(line: Body) -> bool:
    """For a line made from any HTTP request: other services have a `/messages` or a `/chat` too."""
    try:
        record = record_of(line)
    except BadRequest:
        return False
    return bool(record.model or record.reported or names_a_models_endpoint(line["url"]))


def seconds(time: object) -> float:
    """A time given in ISO 8601, or in seconds, milliseconds or finer since 1970. Raises `ValueError`."""
    try:
        number = float(str(time))
    except ValueError:
        moment = datetime.fromisoformat(str(time))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not math.isfinite(number):
        raise ValueError(time)
    while number > 1e11:
        number /= 1000
    return number


def _request_in(line: Body) -> tuple[Body, Api | None]:
    for path in (*_WRAPPED, ""):
        body = as_object(nested(line, path)) if path else line
        if body and (api := api_of(body)) and (body.get("messages") or "call_type" not in body):
            for name in _SPLICED:
                if isinstance(body.get(name), dict):
                    body = body[name] | body
            return body, api
    return {}, None


def _frame(frame: Body) -> Frame | None:
    path, line = _text(frame.get("path")), count(frame.get("line"))
    return Frame(path, line, _text(frame.get("function")) or "") if path and line else None


def _text(value: Any) -> str | None:
    return value[:500] if isinstance(value, str) and value else None
