"""OpenTelemetry's spans and log records: OTLP's JSON, Jaeger's, or what the SDK's console exporters print.

Besides the GenAI conventions, old and new, the attributes may be OpenInference's or Langfuse's.
"""

import re
from collections.abc import Iterator
from typing import Any

from promptlint.replay.bodies import api_of
from promptlint.replay.exports import langfuse
from promptlint.replay.exports.traced import body_of, traced_line
from promptlint.replay.fields import Body, as_object, first, nested, objects_in, parsed
from promptlint.replay.problems import BadRequest, cut_short
from promptlint.replay.usage import Reported, count

_BATCHES = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "batches")
_GROUPS = (*_BATCHES, "scopeSpans", "scope_spans", "scopeLogs", "scope_logs", "spans", "logRecords", "log_records")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_TIMES = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timeUnixNano", "timestamp")
_MODEL_CALLS = (None, "chat", "text_completion", "generate_content", "completion", "responses", "response")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|developer|user|assistant|tool)\.message")
_READ = ("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "details.cache_read_tokens")
_WRITTEN = ("cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens")
_ADVICE = "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, so that it captures the messages' content"


def is_telemetry(entry: Body) -> bool:
    return not entry.keys().isdisjoint((*_BATCHES, "attributes", "spanID", "gen_ai.request.model"))


class Telemetry:
    """A call may be told of in several places: in its span, and in log records before or after that."""

    def __init__(self) -> None:
        self._unfinished: dict[str, Body] = {}  # by the span's id
        self._messages: dict[str, list[Body]] = {}
        self._finished: set[str] = set()

    def lines_in(self, entry: Body) -> Iterator[object]:
        if groups := first(entry, *_GROUPS):
            for group in objects_in(groups):
                yield from self.lines_in(group)
            return
        attributes = _attributes(first(entry, "attributes", "tags") or entry)
        span = first(entry, *_SPAN_IDS)
        key = f"{first(entry, 'traceId', 'trace_id', 'traceID', 'context.trace_id')} {span}"
        for event in (entry, *objects_in(entry.get("events"))):
            own = attributes if event is entry else _attributes(event.get("attributes"))
            name = first(event, "eventName", "event_name") or own.get("event.name") or event.get("name")
            if role := _MESSAGE_EVENT.fullmatch(str(name)):
                said = as_object(_value(event.get("body"))) or as_object(own.get("gen_ai.event.content")) or own
                self._messages.setdefault(key, []).append({"role": role[1]} | said)
            elif event is not entry:
                attributes = own | attributes
        if not _is_model_call(attributes) or key in self._finished:
            return
        status = first(entry, "status.code", "status.status_code")
        call = attributes | {
            "time": first(entry, *_TIMES, "observedTimeUnixNano", "observed_timestamp"),
            "failed": status in (2, "ERROR", "STATUS_CODE_ERROR"),
        }
        if _prompt(call) is None and span:
            self._unfinished[key] = call
            return
        self._unfinished.pop(key, None)
        self._finished.update([key] if span else [])
        yield _line_or_problem(call)

    def rest(self) -> Iterator[object]:
        for key, call in self._unfinished.items():
            messages = self._messages.pop(key, None)
            has_content = any(each.get("content") for each in messages or ())
            yield _line_or_problem(call | {"gen_ai.input.messages": messages if has_content else None})


def _is_model_call(attributes: Body) -> bool:
    if kind := attributes.get("langfuse.observation.type") or attributes.get("openinference.span.kind"):
        return kind in ("generation", "LLM")
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    is_named = "gen_ai.request.model" in attributes or "gen_ai.input.messages" in attributes
    return is_named and operation in _MODEL_CALLS


def _line_or_problem(call: Body) -> object:
    try:
        return _line(call)
    except BadRequest as problem:
        return problem


def _line(call: Body) -> Body | None:
    def any_of(*names: str) -> Any:
        return next((call[name] for name in names if call.get(name) not in (None, "")), None)

    if "langfuse.observation.input" in call:
        names = {"input": "input", "model": "model.name", "usage": "usage_details"}
        names["modelParameters"] = "model.parameters"
        fields = {field: call.get(f"langfuse.observation.{name}") for field, name in names.items()}
        level = "ERROR" if call["failed"] else None
        return langfuse.line_of(fields | {"type": "GENERATION", "startTime": call["time"], "level": level})
    system = parsed(call.get("gen_ai.system_instructions"))
    if isinstance(system, str) and system.startswith("[{"):
        raise cut_short("OpenTelemetry's limit on the length of a value")
    tools = parsed(call.get("gen_ai.tool.definitions")) or _indexed(call, "llm.request.functions")
    tools = tools or [parsed(nested(each, "tool.json_schema")) for each in _indexed(call, "llm.tools")]
    settings = as_object(call.get("llm.invocation_parameters")) | {"system": system, "tools": tools or None}
    body = body_of(_prompt(call), settings, tracer="OpenTelemetry", advice=_ADVICE)
    total = count(any_of("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"))
    read = any_of(*(f"gen_ai.usage.{name}" for name in _READ), "llm.token_count.prompt_details.cache_read")
    written = count(
        any_of(*(f"gen_ai.usage.{name}" for name in _WRITTEN), "llm.token_count.prompt_details.cache_write")
    )
    if total < count(read) + written:  # against the conventions, some leave them out as Claude does
        total += count(read) + written
    host = any_of("server.address")
    return traced_line(
        body,
        any_of("gen_ai.request.model", "llm.model_name", "gen_ai.response.model"),
        any_of("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
        call["time"],
        Reported(total, None if read is None else count(read), written) if total else None,
        url=f"https://{host}:{count(any_of('server.port'))}" if host else None,
        failed=call["failed"],
        drops_markers=not api_of(as_object(call.get("input.value"))),
    )


def _prompt(call: Body) -> object:
    whole = call.get("input.value")
    if api_of(as_object(whole)) and "model" in as_object(whole):  # the SDK's own arguments
        return whole
    spread = [each.get("message", each) for each in _indexed(call, "llm.input_messages")]
    messages = call.get("gen_ai.input.messages") or [*map(_with_parts, _indexed(call, "gen_ai.prompt"))] or spread
    return messages or call.get("gen_ai.prompt") or whole


def _with_parts(message: Body) -> Body:
    """An attribute holds a message's list of parts as JSON."""
    parts = objects_in(message.get("content"))
    return message | {"content": parts} if parts and all("type" in part for part in parts) else message


def _indexed(attributes: Body, prefix: str) -> list[Body]:
    """The list that is spread over attributes such as `prefix.0.role`."""
    tree: Body = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            *path, last = name[len(prefix) + 1 :].split(".")[:20]
            branch = tree
            for step in path:
                branch = below if isinstance(below := branch.setdefault(step, {}), dict) else {}
            branch[last] = value
    return objects_in(_with_lists({key: value for key, value in tree.items() if key.isdecimal()}))


def _with_lists(tree: object) -> object:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in tree.items()}


def _attributes(given: object) -> Body:
    if isinstance(given, list):
        return {str(each.get("key")): _value(each.get("value")) for each in objects_in(given)}
    return as_object(given)


def _value(value: object) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, content),) = value.items()
    if not kind.endswith(("Value", "_value")):
        return value
    if kind.startswith("array"):
        return [_value(each) for each in objects_in(nested(content, "values"))]
    return _attributes(nested(content, "values") or []) if kind.startswith("kvlist") else content
