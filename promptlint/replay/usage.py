"""The tokens that a provider reported, in each of the shapes that providers and tracers give them."""

import base64
import json
import re
from contextlib import suppress

from msgspec import Struct

from promptlint.replay.fields import Body, as_object, first, nested

_RESPONSES = ("response", "response.body", "result.message", "modelOutput", "output.outputBodyJson", "metadata")
_USAGES = ("usage", "usageMetadata", "usage_metadata", "usage_object", "timings")
# One search serves a whole reply, server-sent events and AWS's binary frames: in a string, the quotes are escaped.
_USAGE = re.compile(r'"(?:usage|usageMetadata|timings)"\s*:\s*(?=\{)')
_AWS_CHUNK = re.compile(rb'"bytes"\s*:\s*"([A-Za-z0-9+/]+={0,2})"')
_OLLAMA = re.compile(r'"(prompt_eval_count|prompt_eval_cached_count)"\s*:\s*(\d{1,12})')

# Claude, Bedrock and llama.cpp's timings leave cached tokens out of the input; the others count them in.
_INPUT_WITHOUT_CACHE = ("input_tokens", "inputTokens", "inputTokenCount", "prompt_n")
_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens", "cacheReadInputTokenCount", "cache_n")
_WRITTEN_APART = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount")
_WHOLE_INPUT = ("prompt_tokens", "promptTokenCount", "prompt_token_count", "total_input_tokens", "prompt_eval_count")
_READ_WITHIN = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "prompt_cache_hit_tokens",
    "cachedContentTokenCount",
    "cached_content_token_count",
    "total_cached_tokens",
    "prompt_eval_cached_count",
)
_WRITTEN_WITHIN = (
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
)


class Reported(Struct, frozen=True, gc=False):
    total: int  # with those read and written
    read: int | None  # None where a tracer doesn't say
    written: int = 0


def reported_in(line: Body) -> Reported | None:
    if isinstance(given := line.get("usage"), Reported):
        return given
    for path in ("", *_RESPONSES):
        response = as_object(nested(line, path)) if path else line
        if response and (found := counts(as_object(first(response, *_USAGES)))):
            return found
    return counts(line["input"]) if isinstance(line.get("input"), dict) else None  # Bedrock's invocation log


def counts(usage: Body, *, silence: int | None = 0) -> Reported | None:
    """`silence` is how many tokens were read if it doesn't say."""
    if not usage:
        return None
    apart, written = count(first(usage, *_READ_APART)), count(first(usage, *_WRITTEN_APART))
    total = count(first(usage, *_WHOLE_INPUT)) or count(first(usage, *_INPUT_WITHOUT_CACHE)) + apart + written
    if not total:
        return None
    read = min(count(first(usage, *_READ_WITHIN)) or apart, total)
    written = min(written or count(first(usage, *_WRITTEN_WITHIN)), total - read)
    return Reported(total, silence if first(usage, *_READ_APART, *_READ_WITHIN) is None else read, written)


def count(value: object) -> int:
    number = re.fullmatch(r"([0-9]{1,12})(\.0)?", str(value)) if isinstance(value, int | float | str) else None
    return int(number[1]) if number else 0


def usage_in(reply: bytes) -> Body | None:
    """The counts in a reply as it came over the wire, whole or streamed. None of its text is kept."""
    if reply.startswith(b"\0"):  # Bedrock's InvokeModel wraps each event in base64
        reply += b"".join(base64.b64decode(chunk + b"==") for chunk in _AWS_CHUNK.findall(reply) if len(chunk) % 4 == 0)
    text, decoder = reply.decode("latin-1"), json.JSONDecoder()
    usage: Body = {name: int(number) for name, number in _OLLAMA.findall(text)}
    for found in _USAGE.finditer(text):
        with suppress(ValueError, RecursionError):
            update = _numbers(decoder.raw_decode(text[found.end() : found.end() + 4096])[0])
            # A later event repeats a count, and may give 0 for one that it doesn't know.
            usage |= {name: value for name, value in update.items() if value or name not in usage}
    return usage if counts(usage) else None


def _numbers(usage: Body) -> Body:
    return {
        name: _numbers(value) if isinstance(value, dict) else value
        for name, value in usage.items()
        if isinstance(value, int | dict)
    }
