"""A request's body, in any provider's wire format, as a prompt."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.contract import Contract
from promptlint.prompt import Api, Section
from promptlint.replay.fields import Body, first, nested
from promptlint.replay.media import is_media, stand_in
from promptlint.replay.messages import plain_message
from promptlint.replay.problems import BadRequest

_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_CACHE_SETTINGS = ("prompt_cache_options.mode", "prompt_cache_options.ttl", "prompt_cache_retention")
_MEDIA = ("data", "bytes", "url", "image_url", "file_data")
_ARGUMENTS = ("input", "args", "arguments", "response", "json")  # of a tool, where `"type": "file"` is only data
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "function": "tool"}
_BILLING_HEADER = "x-anthropic-billing-header:"  # Claude Code's system block, which Anthropic strips
_SEQUENCE = (list, tuple)
# Ids from here up are renumbered, since a token is kept as one character.
_FIRST_SPARE = 0x80000
_spares: dict[int, str] = {}


def api_of(body: Body) -> Api | None:
    """The wire format, or None if this is not a request with a prompt."""
    if "contents" in body:
        return "gemini"
    if "messages" in body:
        if "anthropic_version" in body:
            return "invoke" if str(body["anthropic_version"]).startswith("bedrock") else "messages"
        if any(key in body for key in ("modelId", "toolConfig", "inferenceConfig")):
            return "converse"
        return "messages" if "system" in body else "chat"
    if isinstance(body.get("input"), str | list | tuple):
        return "responses"
    return "completion" if "prompt" in body or "input_ids" in body else None


def prompts_of(body: Body, api: Api, contract: Contract, headers: Body) -> list[Prompt]:
    """Only a completion request can hold more than one."""
    names = (*contract.keys, *contract.parameters, *_CACHE_SETTINGS)
    found = {name: _parameter(body, headers, name) for name in names}
    parameters = {name: _json(value) for name, value in found.items() if value is not None}
    if api == "completion":
        return [_raw(prompt, body, parameters) for prompt in _batch(body.get("prompt") or body.get("input_ids"))]
    field = next(name for name in ("contents", "messages", "input") if name in body)
    strict = field == "messages" and api != "responses"  # LiteLLM logs a Responses call's input as `messages`
    if not body[field] or not isinstance(body[field], _SEQUENCE if strict else (*_SEQUENCE, str, dict)):
        raise BadRequest(f"`{field}` is not a list of messages")
    blocks: list[PlainBlock] = []
    tools = first(body, "tools", "functions", "toolConfig.tools")
    system = first(body, "system", "systemInstruction", "system_instruction")
    _add(blocks, "tools", "", tools)
    _add(blocks, "instructions", "developer", body.get("instructions"))
    _add(blocks, "system", "system", system.get("parts", system) if isinstance(system, dict) else system)
    for message in _listed(body[field]):
        _add_message(blocks, plain_message(message), strict=strict)
    return [Prompt(tuple(blocks), parameters, _marker(body))]


def token_ids(tokens: str) -> list[int]:
    """The ids behind a prompt that was sent as token ids."""
    renumbered = {spare: token for token, spare in _spares.items()}
    return [renumbered.get(token, ord(token)) for token in tokens]


def _batch(prompt: object) -> list[Any]:
    return list(prompt) if isinstance(prompt, _SEQUENCE) and prompt and not isinstance(prompt[0], int) else [prompt]


def _raw(prompt: object, body: Body, parameters: dict[str, str]) -> Prompt:
    if isinstance(prompt, str):
        if isinstance(system := body.get("system"), str):  # Ollama's `generate`
            return Prompt((PlainBlock("system", "system", system), PlainBlock("messages", "user", prompt)), parameters)
        return Prompt((PlainBlock("messages", "", prompt),), parameters)
    if not isinstance(prompt, _SEQUENCE) or set(map(type, prompt)) != {int} or min(prompt) < 0:
        raise BadRequest("`prompt` is neither text nor a list of token ids")
    tokens = "".join(map(chr if max(prompt) < _FIRST_SPARE else _character, prompt))
    return Prompt((PlainBlock("messages", "", tokens),), parameters, tokenized=True)


def _character(token: int) -> str:
    if token < _FIRST_SPARE:
        return chr(token)
    if token not in _spares:
        if len(_spares) == _FIRST_SPARE:
            raise BadRequest(f"the log has more than {_FIRST_SPARE:,} different token ids over {_FIRST_SPARE:,}")
        _spares[token] = chr(_FIRST_SPARE + len(_spares))
    return _spares[token]


def _add_message(blocks: list[PlainBlock], message: object, *, strict: bool) -> None:
    if not isinstance(message, dict) or not ("role" in message or "parts" in message):
        if strict and not (isinstance(message, dict) and "type" in message):
            raise BadRequest("a message is not an object with a `role`")
        kind = str(message.get("type", "text")) if isinstance(message, dict) else "text"  # an item of the Responses API
        _add(
            blocks,
            "messages",
            "tool" if kind.endswith("_output") else "user" if kind == "text" else "assistant",
            message,
        )
        return
    role = str(message.get("role") or "user")
    role = _ROLES.get(role, role)
    opening = role in ("system", "developer") and (not blocks or blocks[-1].section != "messages")
    content = message.get("content") or message.get("parts") or ""
    if calls := message.get("tool_calls") or message.get("function_call"):
        content = [*_listed(content or ()), *_listed(calls)]
    if isinstance(content, str) and not opening:  # most of a log, so it takes the short way
        blocks.append(PlainBlock("messages", role, content))
    else:
        _add(blocks, "system" if opening else "messages", role, content)
    if (marker := _marker(message)) is not None:
        _mark_last(blocks, marker)


def _add(blocks: list[PlainBlock], section: Section, role: str, content: object) -> None:
    start = len(blocks)
    for part in () if content is None else _listed(content):
        continues = bool(role) and len(blocks) > start
        if section == "system" and str(first(part, "text", "content") or part).startswith(_BILLING_HEADER):
            continue
        if not isinstance(part, dict):
            blocks.append(PlainBlock(section, role, _json(part), continues))
        elif "cachePoint" in part:
            _mark_last(blocks, str(nested(part, "cachePoint.ttl") or ""))
        else:
            is_result = part.get("type") in ("tool_result", "tool_call_response") or "toolResult" in part
            text = part.get("text", part.get("content") if part.get("type") == "text" else None)
            text = text if isinstance(text, str) else _json(_reduced(part, section != "tools"))
            blocks.append(PlainBlock(section, "tool" if is_result else role, text, continues, _marker(part)))


def _mark_last(blocks: list[PlainBlock], ttl: str) -> None:
    if blocks:
        last = blocks[-1]
        blocks[-1] = PlainBlock(last.section, last.role, last.text, last.continues, ttl)


def _marker(holder: Body) -> str | None:
    for name in _MARKERS:
        if isinstance(marker := holder.get(name), dict) and marker.get("mode") != "OFF":
            return str(marker.get("ttl") or "")
    return None


def _reduced(value: object, has_media: bool, key: str = "") -> object:
    """Without markers, and with a stand-in for each image or file."""
    if isinstance(value, dict):
        unmarked = {name: item for name, item in value.items() if name not in _MARKERS}
        if has_media and is_media(unmarked):
            return stand_in(unmarked)
        return {name: _reduced(item, has_media and name not in _ARGUMENTS, name) for name, item in unmarked.items()}
    if isinstance(value, _SEQUENCE):
        return [_reduced(item, has_media) for item in value]
    if isinstance(value, bytes) or (key in _MEDIA and isinstance(value, str) and len(value) > 200 and " " not in value):
        return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
    return value


def _parameter(body: Body, headers: Body, name: str) -> object:
    if name.startswith("header."):
        return next((value for header, value in headers.items() if f"header.{header}".lower() == name), None)
    if name == "cached_content":
        return first(body, name, "cachedContent")
    return nested(body, name)


def _listed(value: object) -> Iterator[Any]:
    return iter(value if isinstance(value, _SEQUENCE) else (value,))


def _json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
