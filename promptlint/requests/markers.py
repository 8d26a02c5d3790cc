"""What is known about each cache marker: its shape, whether it is sure to be sent, and how many it stands for."""

from collections.abc import Iterable
from itertools import filterfalse

from msgspec.structs import replace

from promptlint.index.effects import reachable
from promptlint.index.module import Module
from promptlint.interpreter import containers
from promptlint.interpreter.conversations import is_history
from promptlint.interpreter.state import Interpreter, Store
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import MISSING, Choice, Const, Guard, Instance, Items, Loop, Table, Unknown, Value
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.prompt import Marker, Step
from promptlint.prompt.request import Place
from promptlint.requests.client import Sending
from promptlint.requests.history import tests_for_a_marker
from promptlint.requests.messages import DIALECTS, Mark, field_of, role_of
from promptlint.requests.scenarios import Scenario
from promptlint.source import ir

_TYPES = {
    "cache_control": ("type", "ephemeral"),
    "cachePoint": ("type", "default"),
    "prompt_cache_breakpoint": ("mode", "explicit"),
}


def describe(scenario: Scenario, analysis: LifetimeAnalysis, mark: Mark) -> Marker:
    vm, value = scenario.vm, mark.value
    ttl, malformed = "?" if isinstance(value, Unknown) else None, None
    if isinstance(value, Table):
        given = scenario.pick(value.entries.get("ttl", MISSING))
        ttl = None if isinstance(given, Const) and given.value is None else literal(vm, given) or "?"
        key, wanted = _TYPES[mark.dialect]
        if (
            not value.rest
            and (key not in value.entries or literal(vm, value.entries[key]) not in (None, wanted))
            and not value.label
        ):
            malformed = f'its `{key}` must be "{wanted}"'
    elif isinstance(value, Const | Items):
        malformed = "it must be an object"
    guards = [*mark.guards, *(entry for entry in mark.entries if isinstance(entry, Guard))]
    piles_up, each_item = _piles_up(scenario, mark), _on_each_item(analysis, mark)
    certain = not guards and not each_item and piles_up is not None
    general = any(isinstance(entry, Loop) for entry in mark.entries) and not each_item
    repeats, place = piles_up is not False or each_item, _place(scenario, mark)
    return Marker(mark.dialect, mark.site.span, ttl, certain, repeats, general, malformed, place=place)


def _place(scenario: Scenario, mark: Mark) -> Place:
    """An object of the project's own is turned into something else before it is sent, so it says nothing."""
    vm, holder = scenario.vm, mark.holder
    if mark.dialect == "cachePoint":
        return "item"
    if not isinstance(holder, Table):
        return "block"
    if (role := role_of(vm, holder)) is not None:
        has_blocks = isinstance(vm.peek(field_of(vm, holder, "content") or MISSING), Items)
        return "message of blocks" if has_blocks and role in ("system", "user") else "message"
    return "kwargs" if not holder.rest and not holder.label and holder.entries.keys() <= {*DIALECTS} else "block"


def _on_each_item(analysis: LifetimeAnalysis, mark: Mark) -> bool:
    """Whether every round of a loop over an unknown list gets a marker, whatever its element and its position."""
    for position, loop in enumerate(mark.entries):
        if isinstance(loop, Loop) and loop.many and loop.over and mark.holder and loop in mark.holder.born.loops:
            is_bounded = analysis.of(loop.over).windows or getattr(loop.over, "operator", "") in ("[:n]", "[n:]")
            inside = [entry for entry in mark.entries[position:] if isinstance(entry, Guard)]
            picking = [
                analysis.of(guard.cond.subject) for guard in (*mark.guards, *filterfalse(_sorts_by_type, inside))
            ]
            picking.append(analysis.of(mark.value))  # what can't be followed may give no marker for most
            if not is_bounded and not any(loop in each.loops or loop in each.counted for each in picking):
                return True
    return False


def _sorts_by_type(guard: Guard, *fields: str) -> bool:
    subject = guard.cond.subject
    return any(
        getattr(each, "name", "") in (fields or ("type",)) for each in (subject, *getattr(subject, "inputs", ()))
    )


def _piles_up(scenario: Scenario, mark: Mark) -> bool | None:
    """Whether the marker stays in a list that grows, beside those of earlier turns. None for "likely"."""
    vm = scenario.vm
    for items in vm.growing if mark.holder else ():
        if items.window or not _holds(vm, items, mark.holder):
            continue
        current = containers.current(vm, items)
        start = next((n for n, item in enumerate(current) if item.spread), len(current))
        if _holds(vm, Items(current[start + 1 :], items.born, items.site), mark.holder):
            if any(_clears_markers(namespace.module) for namespace in vm.namespaces.values()):
                return False
            provenance = getattr(current[start].value, "provenance", None)
            if provenance and provenance.cause == "earlier":
                return True
            return None if is_history(vm, current[start].value) else False
    return False


def _clears_markers(module: Module) -> bool:
    """Whether a file deletes a marker's key, blanks it, or tests for it to leave something out."""
    for dialect in DIALECTS:
        for statement in module.mentions(dialect):
            facts = statement.facts
            keys = [start for start, end in facts.strings if module.text[start + 1 : end - 1] == dialect]
            is_tested = statement.keyword == "if" or any(low <= at < high for at in keys for low, high in facts.tests)
            is_popped = statement.keyword == "del" or any(use.chain[-1] == "pop" for use in facts.calls())
            node = module.lower(statement) if keys and statement.keyword == "=" else None
            if keys and (is_tested or is_popped or isinstance(getattr(node, "value", None), ir.Literal)):
                return True
    return False


def _holds(vm: Interpreter, whole: Value, part: Value | None) -> bool:
    def inside(value: Value) -> Iterable[Value]:
        match value:
            case Items():
                return (vm.peek(item.value) for item in value.items)
            case Table():
                return map(vm.peek, value.entries.values())
            case Instance() if "content" in value.attributes:
                return [vm.peek(value.attributes["content"])]
            case Choice():
                return vm.peek(value.yes), vm.peek(value.no)
        return ()

    return any(each is part for each in reachable(whole, inside))


def set_in_place(analysis: LifetimeAnalysis) -> tuple[Marker, ...]:
    """A marker that was written into messages which can't be seen."""
    for store in analysis.vm.stores:
        for dialect in DIALECTS:
            if store.key == dialect and isinstance(store.target, Unknown) and store.value is not MISSING:
                on_all = _is_on_every_turn(analysis, store)
                trace = (Step(store.site.span, "the marker is set here"),)
                marker = Marker(dialect, store.site.span, "?", on_all, on_all, not on_all, trace=trace)
                if _is_a_message(analysis, store.target):
                    is_always_set = not store.context.since(analysis.vm.context)
                    marker = replace(marker, place="message", certain=on_all or is_always_set)
                return (marker,)
    return ()


def _is_on_every_turn(analysis: LifetimeAnalysis, store: Store) -> bool:
    """Whether a loop over a whole history marks each message, or each one of a role."""
    entries, target = store.context.since(analysis.context), analysis.of(store.target)
    loop = next((each for each in entries if isinstance(each, Loop) and each.over and not each.sends), None)
    if loop is None or loop.over is None or loop not in target.loops | target.counted:
        return False
    over, inside = analysis.of(loop.over), entries[entries.index(loop) :]
    is_cut = over.windows or over.aged or getattr(loop.over, "operator", "") in ("[:n]", "[n:]")
    if tests_for_a_marker(analysis, store.context):
        return False  # it translates the markers that it is given
    if is_cut or not over.histories or over.loops or any(isinstance(each, Loop) and each.breaks for each in inside):
        return False
    tests = ((each, analysis.of(each.cond.subject)) for each in inside if isinstance(each, Guard))
    picking = (each for each, found in tests if found.loops or found.counted or found.aged)
    return all(_sorts_by_type(each, "role", "type", "content") for each in picking)


def _is_a_message(analysis: LifetimeAnalysis, target: Unknown) -> bool:
    """Whether a value is an item of a history itself, rather than a block of such an item."""
    whole = analysis.vm.peek(target.inputs[0]) if target.inputs else None
    return isinstance(whole, Unknown) and whole in analysis.of(whole).histories and whole.owner is None


def top_level(scenario: Scenario, analysis: LifetimeAnalysis, sending: Sending) -> Marker | None:
    """Claude's `cache_control=` on the call itself."""
    given = sending.options.get("cache_control") or field_of(
        scenario.vm, scenario.pick(sending.options.get("extra_body", MISSING)), "cache_control"
    )
    with scenario.branch():
        depth, value = len(scenario.path), scenario.pick(given or MISSING)
        guards = tuple(scenario.path[depth:])
    if isinstance(value, Const):
        return None
    mark = Mark("cache_control", value, sending.sites.get("cache_control", sending.site), None, guards, ())
    return replace(describe(scenario, analysis, mark), place="call" if "cache_control" in sending.options else "body")
