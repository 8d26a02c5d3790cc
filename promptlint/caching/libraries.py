"""What each client library does to markers and system messages, and how its users switch caching on."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from promptlint.prompt import Marker


class Library(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The defaults are for a library that we know nothing of, whose markers are all taken to arrive."""

    name: str = "the library"

    # Each holds forms of markers, as `form_of` names them. With " in system" a form counts only there.
    drops: tuple[str, ...] = ()
    raises: tuple[str, ...] = ()
    rejects: tuple[str, ...] = ()  # it hands them on, and the API that it is made for has no such field
    verbatim: bool = False  # it doesn't translate a marker into the provider's dialect...
    converts_for: tuple[str, ...] = ()  # ...but on these platforms. If any are given, the rest holds only there.
    caps_with: str | None = None  # the option under which it keeps only as many markers as the provider takes
    strips_ttl_on: tuple[str, ...] = ()  # platforms on which it leaves out a TTL that the model lacks
    skips_empty_system: bool = False
    hoists_system: bool = False  # it moves every system message ahead of the conversation
    marks_system_end: bool = False  # the markers that it adds include one at the very end of the system text
    contracts: dict[str, dict[str, Any]] = {}  # by platform: what its markers make of a contract that has none

    by_hand: bool = True  # its users can put a marker inside the system text
    marker: str | None = None  # how they write one, where that is not in the provider's own dialect
    switch: str | None = None  # how to have the system text marked
    history_switch: str | None = None  # how to have the latest message marked on each turn


def form_of(marker: Marker) -> str:
    """`cache_control` goes by its place. The other dialects have one place each, and go by their name."""
    return marker.place if marker.dialect == "cache_control" else marker.dialect


@cache
def _rows() -> dict[str, dict[str, Any]]:
    return msgspec.toml.decode((Path(__file__).parent / "data/libraries.toml").read_bytes(), type=dict)


@cache
def library(name: str | None) -> Library:
    fields = dict(_rows().get(name or "", {}))
    while "like" in fields:
        fields = _rows()[fields.pop("like")] | fields
    return msgspec.convert(fields, Library)
