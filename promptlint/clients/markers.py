"""What is known about each cache marker: its shape, whether it is sure to be sent, and how many it stands for."""

import re
from collections.abc import Iterator

from promptlint.clients.messages import DIALECTS, Draft, Mark
from promptlint.flow import containers
from promptlint.flow.evidence import Judge
from promptlint.flow.text import literal
from promptlint.flow.values import MISSING, Choice, Const, Guard, Instance, Items, Loop, Table, Unknown, Value
from promptlint.flow.worlds import World
from promptlint.prompt import Marker, Step

_CLEARS = re.compile(
    r"""(?:\.pop\(|del [^\n]*\[|!= *|not in [(\[{])["'](?:cache_control|cachePoint)|cache_control["']\] *= *None|["']cachePoint["'] not in"""
)
_TYPES = {
    "cache_control": ("type", "ephemeral"),
    "cachePoint": ("type", "default"),
    "prompt_cache_breakpoint": ("mode", "explicit"),
}


def describe(world: World, judge: Judge, mark: Mark) -> Marker:
    m, value = world.m, mark.value
    ttl, malformed = "?" if isinstance(value, Unknown) else None, None
    if isinstance(value, Table):
        given = world.pick(value.entries.get("ttl", MISSING))
        ttl = None if isinstance(given, Const) and given.value is None else literal(m, given) or "?"
        key, wanted = _TYPES[mark.dialect]
        if (
            not value.rest
            and (key not in value.entries or literal(m, value.entries[key]) not in (None, wanted))
            and not value.label
        ):
            malformed = f'its `{key}` must be "{wanted}"'
    elif isinstance(value, Const | Items):
        malformed = "it must be an object"
    guards = [*mark.guards, *(entry for entry in mark.entries if isinstance(entry, Guard))]
    piles_up, each_item = _piles_up(world, mark), _on_each_item(judge, mark)
    certain = not guards and not each_item and piles_up is not None
    general = any(isinstance(entry, Loop) for entry in mark.entries) and not each_item
    return Marker(mark.dialect, mark.site.span, ttl, certain, piles_up is not False or each_item, general, malformed)


def _on_each_item(judge: Judge, mark: Mark) -> bool:
    """Whether every round of a loop over an unknown list gets a marker, whatever its element and its position."""
    own = [judge.of(guard.cond.subject) for guard in mark.guards]
    outer = [(entry, judge.of(entry.cond.subject)) for entry in mark.entries if isinstance(entry, Guard)]
    for loop in mark.entries:
        if isinstance(loop, Loop) and loop.many and loop.over:
            over = judge.of(loop.over)
            later = mark.entries[mark.entries.index(loop) :]
            picked = any(loop in each.loops or each.counted for each in own) or any(
                loop in each.counted or (guard in later and loop in each.loops and not _sorts_by_type(guard))
                for guard, each in outer
            )
            if (
                not picked
                and not over.windows
                and getattr(loop.over, "operator", "") not in ("[:n]", "[n:]")
                and loop in getattr(mark.holder, "born").loops
            ):  # noqa: B009
                return True
    return False


def _sorts_by_type(guard: Guard) -> bool:
    return getattr(guard.cond.subject, "name", "") == "type" or ".type" in getattr(
        getattr(guard.cond.subject, "site", None), "source", ""
    )


def _piles_up(world: World, mark: Mark) -> bool | None:
    """Whether the marker stays in a list that grows, beside those of earlier turns. None for "likely"."""
    m = world.m
    for items in m.growing:
        current = containers.current(m, items)
        start = next((n for n, item in enumerate(current) if item.spread), len(current))
        if any(_holds(world, item.value, mark.holder) for item in current[start + 1 :]) and not items.window:
            if any(_CLEARS.search(namespace.module.text) for namespace in m.namespaces.values()):
                return False
            birth = getattr(current[start].value, "birth", None)
            return True if birth and birth.cause == "earlier" else None
    return False


def _holds(world: World, whole: Value, part: Value, depth: int = 0) -> bool:
    whole = world.m.peek(whole)
    inside: list[Value] = []
    match whole:
        case Items():
            inside = [item.value for item in whole.items]
        case Table():
            inside = list(whole.entries.values())
        case Instance():
            inside = list(whole.attributes.values())
        case Choice():
            inside = [whole.yes, whole.no]
    return whole is part or (depth < 5 and any(_holds(world, each, part, depth + 1) for each in inside))


def set_in_place(world: World, judge: Judge, draft: Draft) -> Iterator[Marker]:
    """Markers that were written into messages which can't be seen."""
    for store in world.m.stores:
        if store.key in DIALECTS and isinstance(store.target, Unknown) and store.value is not MISSING:
            dialect = next(each for each in DIALECTS if each == store.key)
            trace = (Step(store.site.span, "the marker is set here"),)
            yield Marker(dialect, store.site.span, "?", certain=False, general=True, trace=trace)
            return
