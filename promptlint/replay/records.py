"""One line of a log: the request inside its wrapper, where and when it was sent, and what the provider reported."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from promptlint.prompt import Api
from promptlint.replay.bodies import BadRequest, Body, api_of
from promptlint.replay.fields import first, nested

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
_SPLICED = ("model_parameters", "optional_params", "extra_body", "config")  # arguments that belong in the body
_TIMES = ("at", "timestamp", "startTime", "start_time", "created_at", "created", "ts", "time", "response.created")
_RESPONSES = ("response", "response.body", "result.message", "modelOutput", "output.outputBodyJson")
_MODEL_IN_URL = re.compile(r"/(?:models|model|deployments)/([^/?]+?)(?::[A-Za-z]+|/|\?|$)")


class Record(Struct, frozen=True):
    body: Body
    api: Api
    model: str | None
    platform: str | None
    base_url: str | None
    headers: Body
    time: object  # as written
    reported: tuple[int, int] | None  # the prompt's tokens, and how many of them were read from the cache


def record_of(line: object) -> Record:
    if not isinstance(line, dict):
        raise BadRequest("not a JSON object")
    for candidate in (*(nested(line, path) for path in _WRAPPED), line):
        body = _object(candidate)
        if body and (api := api_of(body)):
            break
    else:
        raise BadRequest("no request in it: expected `messages`, `input`, `contents` or `prompt`")
    for name in _SPLICED:
        if isinstance(body.get(name), dict):
            body = body[name] | body
    url = _text(first(line, "base_url", "api_base", "litellm_params.api_base", "url", "request.url")) or ""
    in_url = _MODEL_IN_URL.search(url)
    model = _text(first(body, "model", "modelId") or first(line, "model", "modelId", "response.modelVersion"))
    return Record(
        body,
        api,
        model or (unquote(in_url[1]) if in_url else None),
        _text(first(line, "provider", "custom_llm_provider", "litellm_params.custom_llm_provider")),
        url if "://" in url else None,
        _object(first(body, "extra_headers") or first(line, "headers", "request.headers")),
        first(line, *_TIMES),
        _reported(line),
    )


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


def _reported(line: Body) -> tuple[int, int] | None:
    for response in (line, *(_object(nested(line, path)) for path in _RESPONSES)):
        usage = first(response, "usage", "usageMetadata", "usage_metadata", "timings")
        if isinstance(usage, dict) and (counts := _counts(usage)):
            return counts
    return None


def _counts(usage: Body) -> tuple[int, int] | None:
    def count(*paths: str) -> int:
        number = re.fullmatch(r"([0-9]{1,12})(\.0)?", str(first(usage, *paths)))
        return int(number[1]) if number else 0

    # Claude, Bedrock and llama.cpp's timings leave cached tokens out of the input; the others count them in.
    apart = count("cache_read_input_tokens", "cacheReadInputTokens", "cache_n")
    written = count("cache_creation_input_tokens", "cacheWriteInputTokens")
    within = count(
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cachedContentTokenCount",
        "cached_content_token_count",
    )
    total = count("prompt_tokens", "promptTokenCount", "prompt_token_count")
    total = total or count("input_tokens", "inputTokens", "prompt_n") + apart + written
    return (total, min(within or apart, total)) if total else None


def _object(value: object) -> Body:
    """An object, which some logs keep as a string of JSON."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value[:500] if isinstance(value, str) and value else None
