"""Looking things up in JSON of no fixed shape."""

from typing import Any


def nested(value: object, dotted: str) -> Any:
    for name in dotted.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(name)
    return value


def first(value: object, *dotted: str) -> Any:
    """The first of these fields that is there and not null."""
    for path in dotted:
        if (found := nested(value, path)) is not None:
            return found
    return None
