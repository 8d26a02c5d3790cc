"""Keeps lists of messages small as they pass through one converter after another.

Each converter makes several conditional items of every item that it is given, so left alone they would multiply.
"""

from itertools import groupby
from typing import TYPE_CHECKING

from promptlint.hints import Meaning, meaning
from promptlint.interpreter import windows
from promptlint.interpreter.logic import decided
from promptlint.interpreter.values import (
    Choice,
    Cond,
    Deferred,
    Guard,
    Instance,
    Item,
    Loop,
    Table,
    Unknown,
    Value,
    Window,
    assume,
)

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MAX_MESSAGES = 8
_MAX_GUARDS = 4


def is_history(vm: "Interpreter", value: Value | None, depth: int = 0) -> bool:
    value = value and vm.peek(value)
    if not isinstance(value, Unknown | Deferred) or depth > 3:
        return False
    if isinstance(value, Unknown) and (value.made_of or (value.provenance and value.provenance.cause == "earlier")):
        return True
    if Meaning.HISTORY in (meaning(value.name), meaning(value.alias)):
        return True
    return getattr(value, "operator", "") in ("copy", "[n:]", "[:n]") and is_history(vm, value.inputs[0], depth + 1)


def is_message(vm: "Interpreter", value: Value) -> bool:
    value = vm.peek(value)
    if isinstance(value, Choice):
        return any(is_message(vm, each) for each in vm.options(value))
    fields = value.entries if isinstance(value, Table) else value.attributes if isinstance(value, Instance) else ()
    return "role" in fields or "content" in fields


def simplified(vm: "Interpreter", items: list[Item]) -> list[Item]:
    """The items, with each converted history as one unknown list, and with one way through too many branches."""
    if not any(item.entries for item in items):
        return items

    def finished_loop(item: Item) -> Loop | None:
        loop = next(iter(item.repetitions), None)
        return loop if loop and is_history(vm, loop.over) else None

    found: list[Item] = []
    for loop, group in groupby(items, finished_loop):
        run = list(group)
        is_converted = loop and (
            (loop.backwards and loop.breaks and any(vm.peek(item.value) is loop.element for item in run))
            or any(is_message(vm, item.value) for item in run)
            or (
                len(run) > 1
                and all(isinstance(vm.peek(item.value), Unknown | Deferred | Table | Choice) for item in run)
            )
        )
        found += [_as_history(vm, loop, run)] if loop and is_converted else run
    is_tangled = len(found) > _MAX_MESSAGES or any(len(item.entries) > 2 * _MAX_GUARDS for item in found)
    return _one_way(found) if is_tangled and any(is_message(vm, item.value) for item in found[:4]) else found


def _as_history(vm: "Interpreter", loop: Loop, run: list[Item]) -> Item:
    assert loop.over is not None
    converted = Unknown("messages", loop.site, (loop.over,), made_of=tuple(run))
    stops = [entry for entry in run[0].entries[run[0].entries.index(loop) :] if isinstance(entry, Guard)]
    if loop.backwards and loop.breaks and windows.thresholds(vm, tuple(stops)):
        converted.window = Window(loop.site, None, vm.root)  # filled from the end, until something is used up
    outer = run[0].entries[: run[0].entries.index(loop)]
    return Item(vm.memo.setdefault((loop, run[0].value, len(run)), converted), outer, spread=True)


def _one_way(items: list[Item]) -> list[Item]:
    """The items of the first arm of each branch."""
    known: dict[Cond, bool] = {}
    kept = []
    for item in items:
        guards = [entry for entry in item.entries if isinstance(entry, Guard)]
        if all(decided(known, guard.cond) in (None, guard.holds) for guard in guards):
            for guard in guards:
                assume(known, guard)
            dropped = guards[_MAX_GUARDS:]
            kept.append(item._replace(entries=tuple(entry for entry in item.entries if entry not in dropped)))
    return kept
