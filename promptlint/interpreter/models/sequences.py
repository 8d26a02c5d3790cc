"""Functions that make and walk collections."""

from typing import TYPE_CHECKING

from promptlint.index.sending import within
from promptlint.interpreter import container_methods, containers, loops, windows
from promptlint.interpreter.containers import elements, is_optional
from promptlint.interpreter.logic import as_value, conjunction, disjunction, truth
from promptlint.interpreter.models import models
from promptlint.interpreter.models.sources import Counter
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    Const,
    Guard,
    Item,
    Items,
    Loop,
    Provenance,
    Table,
    Unknown,
    Value,
    Window,
    constant,
    items_of,
)
from promptlint.prompt import Kind, Lifetime

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def _given(vm: "Interpreter", arguments: Arguments, position: int = 0) -> list[Item]:
    return elements(vm, arguments.get(position) or NONE, arguments.sites.get(position, arguments.site))


@models("builtins.list", "builtins.tuple", "builtins.set", "builtins.frozenset")
def _collection(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(vm, arguments), vm.context, arguments.site, callee.name.removeprefix("frozen"))


@models("collections.deque")
def _deque(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    limit = arguments.get(1, "maxlen")
    bounded = limit is not None and not (isinstance(known := vm.resolve(limit), Const) and known.value is None)
    window = (
        Window(arguments.site, windows.number(vm, limit), vm.root, not windows.is_watched(arguments.site))
        if bounded
        else None
    )
    return Items(_given(vm, arguments), vm.context, arguments.site, window=window)


@models("builtins.dict", "collections.OrderedDict", "collections.defaultdict")
def _dict(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    if callee.name == "defaultdict":
        return Table({}, vm.context, arguments.site, factory=arguments.get(0))
    table = Table({}, vm.context, arguments.site)
    container_methods.dict_method(vm, table, "update", arguments)
    vm.note_record(table)
    return table


@models("builtins.dict.fromkeys")
def _distinct(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(vm, arguments), vm.context, arguments.site)


@models("builtins.sorted")
def _sorted(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Items(container_methods.sort(vm, _given(vm, arguments), arguments), vm.context, arguments.site)


@models("builtins.reversed")
def _reversed(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(vm, arguments)[::-1], vm.context, arguments.site)


@models("itertools.chain")
def _chain(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Items(
        [item for at in range(len(arguments.positional)) for item in _given(vm, arguments, at)],
        vm.context,
        arguments.site,
    )


@models("asyncio.gather")
def _gather(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return arguments.more or items_of(arguments.positional, vm.context, arguments.site)


@models("builtins.range")
def _range(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    limits = [constant(vm.resolve(value), int) for value in arguments.positional]
    statement, plan = vm.frame.statement, vm.frame.plan
    # A `for` statement over a range counts turns or attempts; a comprehension builds text.
    if None in limits or not 1 <= len(limits) <= 3 or 0 in limits[2:] or max(map(abs, limits)) > 10**6:
        return None
    numbers = range(*limits)
    if len(numbers) > containers.MAX_ITEMS or (
        statement and plan and within(plan.sends, statement.start, statement.end)
    ):
        return None
    return items_of(map(Const, numbers), vm.context, arguments.site)


def _one_by_one(vm: "Interpreter", items: list[Item], arguments: Arguments) -> list[Item]:
    """Items with an element, inside a loop of its own, in place of each unknown list."""
    found, site = [], arguments.sites.get(0, arguments.site)
    for item in items:
        if item.spread:
            loop = Loop(site, item.value, backwards=loops.is_reversed(site))
            element = vm.at(vm.context.inside(loop), lambda: loops.element_of(vm, loop, site))  # noqa: B023
            item = Item(element, (*item.entries, loop))
        found.append(item)
    return found


@models("builtins.enumerate")
def _enumerate(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site, start = arguments.site, constant(vm.resolve(arguments.get(1, "start") or Const(0)), int)
    pairs, counted = [], start is not None
    for position, item in enumerate(_one_by_one(vm, _given(vm, arguments), arguments)):
        loop = next(reversed(item.repetitions), None)
        counted = counted and loop is None
        provenance = Provenance("index", vm.context.inside(loop), Kind.COUNTER, loop=loop) if loop else None
        index = Const(start + position) if counted else Unknown("", site, provenance=provenance)
        pairs.append(item._replace(value=items_of([index, item.value], vm.context, site, "tuple")))
    return Items(pairs, vm.context, site)


@models("builtins.zip")
def _zip(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    columns = [_given(vm, arguments, at) for at in range(len(arguments.positional))]
    if not columns or any(is_optional(item) for column in columns for item in column):
        return None
    rows = zip(*columns, strict=False)
    return Items(
        [
            row[0]._replace(value=items_of([each.value for each in row], vm.context, arguments.site, "tuple"))
            for row in rows
        ],
        vm.context,
        arguments.site,
    )


@models("builtins.map")
def _map(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    function, iterable = arguments.get(0), arguments.get(1)
    return (
        loops.mapped(vm, function, iterable, arguments.sites.get(1, arguments.site)) if function and iterable else None
    )


@models("builtins.filter")
def _filter(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    function, kept = vm.resolve(arguments.get(0) or NONE), []
    for item in _given(vm, arguments, 1):
        test = item.value if isinstance(function, Const) else vm.call(function, Arguments(arguments.site, [item.value]))
        if (guard := item.spread or truth(vm, test)) is not False:
            kept += containers.under((guard,) if isinstance(guard, Guard) else (), [item])
    return Items(kept, vm.context, arguments.site)


@models("builtins.next")
def _next(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    source = vm.resolve(arguments.get(0) or NONE)
    if isinstance(source, Counter):
        return vm.made(Kind.COUNTER, Lifetime.REQUEST, "a counter", arguments.site)
    if not isinstance(source, Items):
        return None
    choices = Items(
        [*containers.current(vm, source), *([Item(arguments.positional[1])] if arguments.get(1) else [])],
        vm.context,
        source.site,
    )
    return containers.subscript(vm, choices, Const(0), arguments.site)


@models("builtins.len")
def _len(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    value = vm.resolve(arguments.get(0) or NONE)
    if isinstance(value, Items) and not any(map(is_optional, items := containers.current(vm, value))):
        return Const(len(items))
    if isinstance(value, Table) and not value.rest:
        return Const(len(value.entries))
    return Const(len(text)) if isinstance(value, Const) and (text := literal(vm, value)) is not None else None


@models("builtins.any", "builtins.all")
def _any(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    items = _given(vm, arguments)
    if len(items) > 8 or any(map(is_optional, items)):
        return None
    return as_value(
        (disjunction if callee.name == "any" else conjunction)(vm, [truth(vm, item.value) for item in items])
    )


@models("builtins.min", "builtins.max")
def _extreme(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    numbers = [constant(vm.resolve(value), (int, float)) for value in arguments.positional]
    return None if None in numbers or len(numbers) < 2 else Const((min if callee.name == "min" else max)(numbers))


@models("itertools.chain.from_iterable")
def _flatten(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    groups = (
        containers.under(each.entries, elements(vm, each.value, arguments.site)) for each in _given(vm, arguments)
    )
    return Items([item for group in groups for item in group], vm.context, arguments.site)


@models("itertools.islice")
def _islice(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    source, *limits = arguments.positional or [NONE]
    bounds = [NONE, *limits, NONE] if len(limits) == 1 else [*limits, NONE, NONE, NONE][:3]
    return vm.each(source, lambda whole: containers.sliced(vm, whole, bounds, arguments.site))


@models("functools.reduce")
def _reduce(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    items = [*map(Item, arguments.positional[2:]), *_given(vm, arguments, 1)]
    if not 0 < len(items) <= containers.MAX_ITEMS or any(map(is_optional, items)):
        return None
    whole = items[0].value
    for item in items[1:]:
        whole = vm.call(arguments.positional[0], Arguments(arguments.site, [whole, item.value]))
    return whole


@models("collections.ChainMap")
def _chain_map(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    table = Table({}, vm.context, arguments.site)
    for mapping in reversed(arguments.positional):
        containers.merge(vm, table, mapping, arguments.site)
    return table
