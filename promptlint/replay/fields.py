"""Looking things up in JSON of no fixed shape."""

import json
from functools import lru_cache
from typing import Any

Body = dict[str, Any]


def nested(value: object, dotted: str) -> Any:
    for name in _names(dotted):
        if not isinstance(value, dict):
            return None
        value = value.get(name)
    return value


def first(value: object, *dotted: str) -> Any:
    """The first of these fields that is there and not null."""
    if isinstance(value, dict):
        for path in dotted:
            if (found := nested(value, path) if "." in path else value.get(path)) is not None:
                return found
    return None


def parsed(value: object) -> Any:
    """An object or a list, which some logs keep as a string of JSON. Anything else stays as it is."""
    if isinstance(value, str | bytes) and value[:100].lstrip()[:1] in ("{", "[", b"{", b"["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def as_object(value: object) -> Body:
    return found if value and isinstance(found := parsed(value), dict) else {}


def objects_in(value: object) -> list[Body]:
    return [each for each in found if isinstance(each, dict)] if isinstance(found := parsed(value), list) else []


@lru_cache(maxsize=1024)
def _names(dotted: str) -> list[str]:
    return dotted.split(".")
