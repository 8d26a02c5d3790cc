"""The arguments outside the prompt that a cache may depend on."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from promptlint.clients.client import Sending
from promptlint.clients.holes import parts_of
from promptlint.flow import containers
from promptlint.flow.judge import Judge
from promptlint.flow.text import dump
from promptlint.flow.values import Choice, Const, Guard, Items, Table, Unknown, Value
from promptlint.flow.worlds import Gap, Piece, World
from promptlint.prompt import Hole, Kind, Lifetime, Origin, Parameter, Part
from promptlint.source.site import Site

_MAX_ALTERNATIVES = 8
_NESTED = {"extra_body": "", "extra_headers": "header.", "headers": "header.", "default_headers": "header."}
_DOTTED = frozenset({"prompt_cache_options", "reasoning", "thinking", "text", "output_config"})
_KEYS = re.compile(r"cache|session|conv|extra_key|user_id|^max_tokens$")
_WITHIN_A_CONVERSATION = re.compile(
    r"tool_choice|thinking|reasoning|response_format|^text\b|output_config|parallel_tool|service_tier|speed|verbosity"
)


def read(world: World, judge: Judge, sending: Sending, has_history: bool) -> tuple[Parameter, ...]:
    found = [
        _parameter(world, judge, name, value, site)
        for name, value, site in _options(world, judge, sending.options, sending.sites, sending.site)
        if name != "cache_control" and (_KEYS.search(name) or (has_history and _WITHIN_A_CONVERSATION.search(name)))
    ]
    return tuple(filter(None, [*found, _tool_switch(judge, sending) if has_history else None]))


def _options(
    world: World, judge: Judge, options: Mapping[str, Value], sites: Mapping[str, Site], site: Site, prefix: str = ""
) -> Iterator[tuple[str, Value, Site]]:
    for key, value in options.items():
        name, where = prefix + (key.lower() if prefix == "header." else key), sites.get(key, site)
        is_nested = name in _NESTED or (name in _DOTTED and not _switches(world, judge, value))
        table = world.pick(value) if is_nested else None
        if isinstance(table, Table):
            inner = {str(each): entry for each, entry in table.entries.items()}
            inner_sites = {str(each): at for each, at in table.sites.items()}
            yield from _options(world, judge, inner, inner_sites, where, _NESTED.get(name, f"{name}."))
        else:
            yield name, value, where


def _alternatives(world: World, value: Value) -> Iterator[tuple[Value, tuple[Guard, ...]]]:
    value = world.m.resolve(value)
    if not isinstance(value, Choice):
        yield value, ()
        return
    for side, holds in ((value.yes, True), (value.no, False)):
        if (outcome := world.outcome(value.cond)) in (None, holds):
            guards = (Guard(value.cond, holds),) if outcome is None else ()
            yield from ((each, (*guards, *more)) for each, more in _alternatives(world, side))


def _parameter(world: World, judge: Judge, name: str, value: Value, site: Site) -> Parameter | None:
    """Of several things that it may be the steadiest counts: `stable_id or uuid4()` is a stable key."""
    alternatives = islice(_alternatives(world, value), _MAX_ALTERNATIVES)
    given = [each for each, _ in alternatives if not (isinstance(each, Const) and each.value is None)]
    if not given:
        return None
    steadiest = min(
        given, key=lambda each: (judge.of(each).lifetime is Lifetime.REQUEST, bool(judge.of(each).histories))
    )
    text = dump(world.m, steadiest, site) if isinstance(steadiest, Table | Items) else steadiest
    parts = tuple(part for piece in World(world.m).pieces(text, site) for part in _parts(judge, name, piece, site))
    return Parameter(name, parts, site.span, "often" if _switches(world, judge, value) else "never")


def _parts(judge: Judge, name: str, piece: Piece, site: Site) -> Iterator[Part]:
    for part in parts_of(judge, [piece], site, {}):
        if isinstance(part, Hole) and isinstance(piece, Gap) and isinstance(piece.value, Unknown) and "cache" in name:
            found = judge.of(piece.value)
            if found.histories and not found.loops:
                origin = Origin(Kind.HISTORY, "the whole conversation", piece.value.site.span)
                part = replace(part, origin=origin, lifetime=Lifetime.REQUEST)
        yield part


def _switches(world: World, judge: Judge, value: Value) -> bool:
    alternatives = list(islice(_alternatives(world, value), _MAX_ALTERNATIVES))
    return len(alternatives) > 1 and _decided_per_turn(judge, [guard for _, guards in alternatives for guard in guards])


def _decided_per_turn(judge: Judge, guards: list[Guard]) -> bool:
    found = (judge.of(guard.cond.subject) for guard in guards)
    return any(
        each.lifetime is Lifetime.REQUEST and (each.from_question or each.kind in (Kind.CLOCK, Kind.RANDOM))
        for each in found
    )


def _tool_switch(judge: Judge, sending: Sending) -> Parameter | None:
    """Tools that are picked, or left out, by something that changes within a conversation."""
    m, site = judge.m, sending.sites.get("tools", sending.site)
    items = containers.elements(m, sending.tools, site) if sending.tools else []
    guards = list(dict.fromkeys(entry for item in items for entry in item.entries if isinstance(entry, Guard)))
    found = {guard: judge.of(guard.cond.subject) for guard in guards}
    counted = [
        guard for guard in guards if (found[guard].kind, found[guard].lifetime) == (Kind.COUNTER, Lifetime.REQUEST)
    ]
    forced = [guard for guard in guards if found[guard].loops and "tool_choice" in _named(judge, guard.cond.subject)]
    asked = [guard for guard in guards if _decided_per_turn(judge, [guard])]
    if not (deciding := asked or forced or counted):
        return None
    test: Site = getattr(m.peek(deciding[0].cond.subject), "site", None) or site
    return Parameter("tools", (), test.span, "often" if asked or (counted and "%" in test.source) else "once")


def _named(judge: Judge, value: Value, depth: int = 0) -> str:
    """The names of what a value derives from."""
    known = judge.m.peek(value)
    inputs = getattr(known, "inputs", ()) or ((known.yes, known.no) if isinstance(known, Choice) else ())
    names = [getattr(each, label, "") for each in (value, known) for label in ("name", "alias")]
    return " ".join([*names, *(_named(judge, each, depth + 1) for each in inputs[:3] if depth < 4)])
