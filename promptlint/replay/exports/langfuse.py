"""Langfuse's observations, from its API, its export to blob storage or its web pages."""

from promptlint.replay.exports.traced import body_of, traced_line
from promptlint.replay.fields import Body, as_object, first, objects_in, parsed
from promptlint.replay.usage import Reported, count, counts

_TYPES = ("GENERATION", "SPAN", "EVENT", "CHAIN", "AGENT", "TOOL", "RETRIEVER", "EMBEDDING", "EVALUATOR", "GUARDRAIL")
_OWN = ("usageDetails", "usage_details", "providedModelName", "provided_model_name", "modelParameters")


def is_observation(entry: Body) -> bool:
    """An export of a few columns may have no `type`."""
    if "type" in entry:
        return str(entry["type"]).upper() in _TYPES or "traceId" in entry or "trace_id" in entry
    if "input" not in entry:
        return False
    given = parsed(entry["input"])
    is_text_of_messages = isinstance(entry["input"], str) and any("role" in each for each in objects_in(given))
    return is_text_of_messages or (isinstance(given, dict) and "messages" in given) or not entry.keys().isdisjoint(_OWN)


def line_of(observation: Body) -> Body | None:
    if str(observation.get("type", "GENERATION")).upper() != "GENERATION":
        return None
    parameters = first(observation, "modelParameters", "model_parameters")
    body = body_of(observation.get("input"), parameters, tracer="Langfuse", advice="export its `input` too")
    # Its LangChain handler logs each tool as one more message, at the end.
    messages = objects_in(body.get("messages"))
    if tools := [each["content"] for each in messages if _is_tool(each)]:
        body = body | {"tools": tools, "messages": [each for each in messages if not _is_tool(each)]}
    return traced_line(
        body,
        first(observation, "model", "providedModelName", "provided_model_name"),
        as_object(observation.get("metadata")).get("ls_provider"),
        first(observation, "startTime", "start_time", "timestamp"),
        _usage(as_object(first(observation, "usageDetails", "usage_details") or observation.get("usage"))),
        failed=observation.get("level") == "ERROR",
    )


def _is_tool(message: Body) -> bool:
    content = message.get("content")
    is_schema = isinstance(content, dict) and any(key in content for key in ("function", "input_schema", "parameters"))
    return message.get("role") == "tool" and is_schema and "tool_call_id" not in message


def _usage(details: Body) -> Reported | None:
    """Langfuse splits the input into kinds that add up, under names that vary."""
    if "input" not in details:
        return counts(details, silence=None)
    kinds = {name: count(value) for name, value in details.items() if "input" in name and "cost" not in name.lower()}
    reads = [tokens for name, tokens in kinds.items() if "cached" in name or "cache_read" in name]
    written = sum(tokens for name, tokens in kinds.items() if "creation" in name or "write" in name)
    total = sum(kinds.values())
    return Reported(total, sum(reads) if reads else None, written) if total else None
