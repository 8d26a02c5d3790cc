"""LangChain's and the tracers' messages, in the shape that the providers use."""

from typing import Any

from promptlint.replay.fields import Body, as_object, first

_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool", "function": "tool"}


def plain_message(message: Any) -> object:
    """Anything that isn't such a message stays as it is."""
    match message:
        case {"role": _, "contents": list(contents)}:  # OpenInference
            return {**message, "content": [as_object(each).get("message_content", each) for each in contents]}
        case {"role": _}:
            return message
        case [str(role), str() | list() as content]:
            return {"role": role, "content": content}
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(fields)}:
            return _of_kind(name, fields) or message
        case {"type": str(kind), "data": dict(fields)}:
            return _of_kind(kind, fields) or message
        case {"type": str(kind), "content": _}:
            return _of_kind(kind, dict(message)) or message
    return message


def _of_kind(kind: str, fields: Body) -> Body | None:
    name = kind.lower().removesuffix("chunk").removesuffix("message")
    role = first(fields, "role", "additional_kwargs.__openai_role__") or _ROLES.get(name)
    return {"role": role, "content": fields.get("content"), "tool_calls": fields.get("tool_calls")} if role else None
