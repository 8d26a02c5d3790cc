"""Functions that make and walk collections."""

from typing import TYPE_CHECKING

from promptlint.flow import container_methods, containers, loops, windows
from promptlint.flow.containers import elements, is_optional
from promptlint.flow.library import models
from promptlint.flow.library.sources import Counter
from promptlint.flow.logic import as_value, conjunction, disjunction, truth
from promptlint.flow.text import literal
from promptlint.flow.values import (
    NONE,
    Arguments,
    Birth,
    Const,
    Guard,
    Item,
    Items,
    Loop,
    Table,
    Unknown,
    Value,
    Window,
    constant,
    items_of,
)
from promptlint.prompt import Kind, Lifetime

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


def _given(m: "Machine", arguments: Arguments, position: int = 0) -> list[Item]:
    return elements(m, arguments.get(position) or NONE, arguments.sites.get(position, arguments.site))


@models("builtins.list", "builtins.tuple", "builtins.set", "builtins.frozenset")
def _collection(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(m, arguments), m.context, arguments.site, callee.name.removeprefix("frozen"))


@models("collections.deque")
def _deque(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    limit = arguments.get(1, "maxlen")
    bounded = limit is not None and not (isinstance(known := m.resolve(limit), Const) and known.value is None)
    window = Window(arguments.site, windows.number(m, limit), m.root) if bounded else None
    return Items(_given(m, arguments), m.context, arguments.site, window=window)


@models("builtins.dict", "collections.OrderedDict", "collections.defaultdict")
def _dict(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    if callee.name == "defaultdict":
        return Table({}, m.context, arguments.site, factory=arguments.get(0))
    table = Table({}, m.context, arguments.site)
    container_methods.dict_method(m, table, "update", arguments)
    m.note_record(table)
    return table


@models("builtins.dict.fromkeys")
def _distinct(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(m, arguments), m.context, arguments.site)


@models("builtins.sorted")
def _sorted(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Items(container_methods.sort(m, _given(m, arguments), arguments), m.context, arguments.site)


@models("builtins.reversed")
def _reversed(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Items(_given(m, arguments)[::-1], m.context, arguments.site)


@models("itertools.chain")
def _chain(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Items(
        [item for at in range(len(arguments.positional)) for item in _given(m, arguments, at)],
        m.context,
        arguments.site,
    )


@models("asyncio.gather")
def _gather(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return arguments.more or items_of(arguments.positional, m.context, arguments.site)


@models("builtins.range")
def _range(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    limits = [constant(m.resolve(value), int) for value in arguments.positional]
    line = arguments.site.file.text[max(0, arguments.site.start - 60) : arguments.site.start].rpartition("\n")[2]
    # A `for` statement over a range counts turns or attempts; a comprehension builds text.
    if None in limits or not 1 <= len(limits) <= 3 or 0 in limits[2:] or max(map(abs, limits)) > 10**6:
        return None
    numbers = range(*limits)
    if len(numbers) > loops.MAX_ROUNDS or (line.lstrip().startswith("for ") and not m.quiet and m.frame.function):
        return None
    return items_of(map(Const, numbers), m.context, arguments.site)


def _one_by_one(m: "Machine", items: list[Item], arguments: Arguments) -> list[Item]:
    """Items with an element, inside a loop of its own, in place of each unknown list."""
    found, site = [], arguments.sites.get(0, arguments.site)
    for item in items:
        if item.spread:
            loop = Loop(site, item.value, backwards="reversed(" in site.source)
            element = m.at(m.context.inside(loop), lambda: loops.element_of(m, loop, site))  # noqa: B023
            item = Item(element, (*item.entries, loop))
        found.append(item)
    return found


@models("builtins.enumerate")
def _enumerate(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    site, start = arguments.site, constant(m.resolve(arguments.get(1, "start") or Const(0)), int)
    pairs, counted = [], start is not None
    for position, item in enumerate(_one_by_one(m, _given(m, arguments), arguments)):
        loop = next(reversed(item.repetitions), None)
        counted = counted and loop is None
        birth = Birth("index", m.context.inside(loop), Kind.COUNTER, loop=loop) if loop else None
        index = Const(start + position) if counted else Unknown("", site, birth=birth)
        pairs.append(item._replace(value=items_of([index, item.value], m.context, site, "tuple")))
    return Items(pairs, m.context, site)


@models("builtins.zip")
def _zip(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    columns = [_given(m, arguments, at) for at in range(len(arguments.positional))]
    if not columns or any(is_optional(item) for column in columns for item in column):
        return None
    rows = zip(*columns, strict=False)
    return Items(
        [
            row[0]._replace(value=items_of([each.value for each in row], m.context, arguments.site, "tuple"))
            for row in rows
        ],
        m.context,
        arguments.site,
    )


@models("builtins.map")
def _map(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    function, iterable = arguments.get(0), arguments.get(1)
    return (
        loops.mapped(m, function, iterable, arguments.sites.get(1, arguments.site)) if function and iterable else None
    )


@models("builtins.filter")
def _filter(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    function, kept = m.resolve(arguments.get(0) or NONE), []
    for item in _given(m, arguments, 1):
        test = item.value if isinstance(function, Const) else m.call(function, Arguments(arguments.site, [item.value]))
        if (guard := item.spread or truth(m, test)) is not False:
            kept += containers.under((guard,) if isinstance(guard, Guard) else (), [item])
    return Items(kept, m.context, arguments.site)


@models("builtins.next")
def _next(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    source = m.resolve(arguments.get(0) or NONE)
    if isinstance(source, Counter):
        return m.made(Kind.COUNTER, Lifetime.REQUEST, "a counter", arguments.site)
    if not isinstance(source, Items):
        return None
    choices = Items(
        [*containers.current(m, source), *([Item(arguments.positional[1])] if arguments.get(1) else [])],
        m.context,
        source.site,
    )
    return containers.subscript(m, choices, Const(0), arguments.site)


@models("builtins.len")
def _len(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    value = m.resolve(arguments.get(0) or NONE)
    if isinstance(value, Items) and not any(map(is_optional, items := containers.current(m, value))):
        return Const(len(items))
    if isinstance(value, Table) and not value.rest:
        return Const(len(value.entries))
    return Const(len(text)) if isinstance(value, Const) and (text := literal(m, value)) is not None else None


@models("builtins.any", "builtins.all")
def _any(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    items = _given(m, arguments)
    if len(items) > 8 or any(map(is_optional, items)):
        return None
    return as_value((disjunction if callee.name == "any" else conjunction)(m, [truth(m, item.value) for item in items]))


@models("builtins.min", "builtins.max")
def _extreme(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    numbers = [constant(m.peek(value), (int, float)) for value in arguments.positional]
    return None if None in numbers or len(numbers) < 2 else Const((min if callee.name == "min" else max)(numbers))


@models("itertools.chain.from_iterable")
def _flatten(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    groups = (containers.under(each.entries, elements(m, each.value, arguments.site)) for each in _given(m, arguments))
    return Items([item for group in groups for item in group], m.context, arguments.site)


@models("itertools.islice")
def _islice(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    source, *limits = arguments.positional or [NONE]
    bounds = [NONE, *limits, NONE] if len(limits) == 1 else [*limits, NONE, NONE, NONE][:3]
    return m.each(source, lambda whole: containers.sliced(m, whole, bounds, arguments.site))


@models("functools.reduce")
def _reduce(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    items = [*map(Item, arguments.positional[2:]), *_given(m, arguments, 1)]
    if not 0 < len(items) <= loops.MAX_ROUNDS or any(map(is_optional, items)):
        return None
    whole = items[0].value
    for item in items[1:]:
        whole = m.call(arguments.positional[0], Arguments(arguments.site, [whole, item.value]))
    return whole


@models("collections.ChainMap")
def _chain_map(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    table = Table({}, m.context, arguments.site)
    for mapping in reversed(arguments.positional):
        containers.merge(m, table, mapping, arguments.site)
    return table
