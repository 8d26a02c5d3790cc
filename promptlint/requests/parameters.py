"""The arguments outside the prompt that a cache may depend on."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.hints import Meaning, meaning
from promptlint.index.effects import reachable
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.interpreter import containers
from promptlint.interpreter.text import dump, leaves
from promptlint.interpreter.values import Choice, Const, Guard, Item, Items, Loop, Table, Unknown, Value
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.prompt import Hole, Kind, Lifetime, Origin, Parameter, Part
from promptlint.prompt.request import SCHEMAS
from promptlint.requests.client import Sending
from promptlint.requests.holes import parts_of
from promptlint.requests.scenarios import Gap, Piece, Scenario
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MAX_ALTERNATIVES = 8
_NESTED = {"extra_body": "", "extra_headers": "header.", "headers": "header.", "default_headers": "header."}
_DOTTED = frozenset({"prompt_cache_options", "reasoning", "thinking", "text", "output_config"})
_KEYS = re.compile(r"cache|session|conv|extra_key|user_id|^max_tokens$")
_WITHIN_A_CONVERSATION = re.compile(
    r"tool_choice|thinking|reasoning|response_format|^text\b|output_config|parallel_tool|service_tier|speed|verbosity"
)


def read(scenario: Scenario, analysis: LifetimeAnalysis, sending: Sending, has_history: bool) -> tuple[Parameter, ...]:
    found = [
        _parameter(scenario, analysis, name, value, site)
        for name, value, site in _options(scenario, analysis, sending.options, sending.sites, sending.site)
        if name != "cache_control"
        and (
            _KEYS.search(name)
            or (has_history and _WITHIN_A_CONVERSATION.search(name))
            or _is_a_schema(scenario, name, value)
        )
    ]
    return tuple(filter(None, [*found, _tool_switch(analysis, sending) if has_history else None]))


def _is_a_schema(scenario: Scenario, name: str, value: Value) -> bool:
    """An output format that is made on the spot may be another for each request."""
    known = scenario.pick(value) if name in SCHEMAS else None
    return isinstance(known, Table) or (isinstance(known, Unknown) and known.path.endswith("create_model()"))


def _options(
    scenario: Scenario,
    analysis: LifetimeAnalysis,
    options: Mapping[str, Value],
    sites: Mapping[str, Site],
    site: Site,
    prefix: str = "",
) -> Iterator[tuple[str, Value, Site]]:
    for key, value in options.items():
        name, where = prefix + (key.lower() if prefix == "header." else key), sites.get(key, site)
        is_nested = name in _NESTED or (name in _DOTTED and not _switches(scenario, analysis, value))
        table = scenario.pick(value) if is_nested else None
        if isinstance(table, Table):
            inner = {str(each): entry for each, entry in table.entries.items()}
            inner_sites = {str(each): at for each, at in table.sites.items()}
            yield from _options(scenario, analysis, inner, inner_sites, where, _NESTED.get(name, f"{name}."))
        else:
            yield name, value, where


def _alternatives(scenario: Scenario, value: Value) -> Iterator[tuple[Value, tuple[Guard, ...]]]:
    value = scenario.vm.resolve(value)
    if not isinstance(value, Choice):
        yield value, ()
        return
    for side, holds in ((value.yes, True), (value.no, False)):
        if (outcome := scenario.outcome(value.cond)) in (None, holds):
            guards = (Guard(value.cond, holds),) if outcome is None else ()
            yield from ((each, (*guards, *more)) for each, more in _alternatives(scenario, side))


def _parameter(scenario: Scenario, analysis: LifetimeAnalysis, name: str, value: Value, site: Site) -> Parameter | None:
    """Of several things that it may be the steadiest counts: `stable_id or uuid4()` is a stable key."""
    alternatives = islice(_alternatives(scenario, value), _MAX_ALTERNATIVES)
    given = [each for each, _ in alternatives if not (isinstance(each, Const) and each.value is None)]
    # The same key of a dict that can't be seen into need not be there at all.
    given = [each for each in given if not _is_unseen_key(analysis, name, each)]
    if not given:
        return None
    steadiest = min(
        given, key=lambda each: (analysis.of(each).lifetime is Lifetime.REQUEST, bool(analysis.of(each).histories))
    )
    text = dump(scenario.vm, steadiest, site) if isinstance(steadiest, Table | Items) else steadiest
    parts = tuple(
        part for piece in Scenario(scenario.vm).pieces(text, site) for part in _parts(analysis, name, piece, site)
    )
    return Parameter(name, parts, site.span, "often" if _switches(scenario, analysis, value) else "never")


def _is_unseen_key(analysis: LifetimeAnalysis, name: str, value: Value) -> bool:
    is_key = isinstance(value, Unknown) and value.operator == "[]" and value.name == name
    return is_key and analysis.of(value).lifetime <= Lifetime.UNKNOWN


def _identified(analysis: LifetimeAnalysis, value: Value | Loop) -> Unknown | None:
    """The `doc` of `doc.id`, where each request is about another."""
    item = value.owner if isinstance(value, Unknown) and value.name == "id" else None
    is_new = item is not None and analysis.of(item).lifetime is Lifetime.REQUEST
    return item if item and is_new and meaning(item.name) in (Meaning.QUESTION, Meaning.MATERIAL) else None


def _item_behind(analysis: LifetimeAnalysis, schema: Unknown) -> Unknown:
    """The element of the sending loop that a schema is made from, even if only by its ids."""
    vm = analysis.vm

    def inputs(value: Unknown) -> list[Unknown]:
        parts = (each for given in value.inputs for each, _ in leaves(vm, given))
        return [each for each in parts if isinstance(each, Unknown)]

    sources = reachable(schema, inputs)
    return next((each for each in sources if each.provenance and each.provenance.loop in vm.context.loops), schema)


def _parts(analysis: LifetimeAnalysis, name: str, piece: Piece, site: Site) -> Iterator[Part]:
    if isinstance(piece, Gap) and "cache" in name and (item := _identified(analysis, piece.value)):
        piece = piece._replace(value=item)
    if isinstance(piece, Gap) and name in SCHEMAS and isinstance(piece.value, Unknown):
        piece = piece._replace(value=_item_behind(analysis, piece.value))
    for part in parts_of(analysis, [piece], site, {}):
        if isinstance(part, Hole) and isinstance(piece, Gap) and isinstance(piece.value, Unknown) and "cache" in name:
            found = analysis.of(piece.value)
            if found.histories and not found.loops:
                origin = Origin(Kind.HISTORY, "the whole conversation", piece.value.site.span)
                part = replace(part, origin=origin, lifetime=Lifetime.REQUEST)
        yield part


def _switches(scenario: Scenario, analysis: LifetimeAnalysis, value: Value) -> bool:
    alternatives = list(islice(_alternatives(scenario, value), _MAX_ALTERNATIVES))
    return len(alternatives) > 1 and _decided_per_turn(
        analysis, [guard for _, guards in alternatives for guard in guards]
    )


def _decided_per_turn(analysis: LifetimeAnalysis, guards: list[Guard]) -> bool:
    found = (analysis.of(guard.cond.subject) for guard in guards)
    return any(
        each.lifetime is Lifetime.REQUEST and (each.from_question or each.kind in (Kind.CLOCK, Kind.RANDOM))
        for each in found
    )


def _tool_switch(analysis: LifetimeAnalysis, sending: Sending) -> Parameter | None:
    """Tools that are picked, or left out, by something that changes within a conversation."""
    vm, site = analysis.vm, sending.sites.get("tools", sending.site)
    items = containers.elements(vm, sending.tools, site) if sending.tools else []
    guards = list(dict.fromkeys(_guards_on(items)))
    found = {guard: analysis.of(guard.cond.subject) for guard in guards}
    counted = [
        guard for guard in guards if (found[guard].kind, found[guard].lifetime) == (Kind.COUNTER, Lifetime.REQUEST)
    ]
    tests = (test for guard in guards for test in _conjuncts(guard) if analysis.of(test.cond.subject).loops)
    forced = [test for test in tests if _rests_on_the_choice(analysis, test)]
    asked = [guard for guard in guards if _decided_per_turn(analysis, [guard])]
    asked = [guard for guard in asked if found[guard].is_picked_by_the_question or found[guard].kind.is_generated]
    if not (deciding := asked or forced or counted):
        return None
    subject = deciding[0].cond.subject
    test: Site = getattr(subject, "site", None) or getattr(vm.peek(subject), "site", None) or site
    if asked and _is_settled_outside(vm, test):
        return None
    is_often = asked or (counted and "%" in _named(analysis, subject))
    return Parameter("tools", (), test.span, "often" if is_often else "once")


def _is_settled_outside(vm: "Interpreter", test: Site) -> bool:
    """Whether a graph's node sends the request, and the function that builds the graph has made the test."""
    node = vm.frame.function.definition if vm.frame.function and vm.frame.function.frame.function else None
    if not isinstance(node, Statement) or (node.file is test.file and node.start <= test.start < node.end):
        return False
    return any(each.name == "state" for each in node.parameters)


def _guards_on(items: list[Item]) -> Iterator[Guard]:
    """The conditions under which items are in a list, or in those that it is made from."""
    for entry in (entry for item in items for entry in item.entries):
        if isinstance(entry, Guard):
            yield entry
        elif isinstance(entry.over, Unknown):
            yield from (
                guard for each in entry.over.inputs if isinstance(each, Items) for guard in _guards_on(each.items)
            )


def _conjuncts(guard: Guard) -> list[Guard]:
    return [each for part in guard.cond.both for each in _conjuncts(part)] if guard.cond.both else [guard]


def _rests_on_the_choice(analysis: LifetimeAnalysis, guard: Guard) -> bool:
    """Whether a test reads a variable that is made from `tool_choice`."""
    test = guard.cond.subject
    site = getattr(test, "site", None)
    if not isinstance(site, ir.Compare) or site.operator not in ("in", "not in", "==", "!="):
        return False
    statement = site.file.statement_at(site.start) if site and isinstance(site.file, Module) else None
    if statement is None or statement.scope is None:
        return False
    body = analysis.vm.effects.body_of(statement.scope)
    names = {use.variable for use in statement.facts.uses if site and site.start <= use.start < site.end}
    made = (use for name in names for each, _ in body.writers.get(name, ()) for use in each.facts.uses)
    return any(
        "tool_choice" in name
        for name in (*names, *(name for use in made for name in use.chain), _named(analysis, test))
    )


def _named(analysis: LifetimeAnalysis, value: Value, depth: int = 0) -> str:
    """The names and operators of what a value derives from."""
    known = analysis.vm.peek(value)
    inputs = getattr(known, "inputs", ()) or ((known.yes, known.no) if isinstance(known, Choice) else ())
    names = [getattr(each, label, "") for each in (value, known) for label in ("name", "alias", "operator")]
    return " ".join([*names, *(_named(analysis, each, depth + 1) for each in inputs[:3] if depth < 4)])
