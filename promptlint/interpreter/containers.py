"""Reading and changing lists, sets and dicts."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from promptlint.index.module import Module
from promptlint.interpreter import classes, conversations, windows
from promptlint.interpreter.logic import MAX_ALTERNATIVES, choose, overwrite, undecided
from promptlint.interpreter.text import is_text, literal
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    Choice,
    Closure,
    Const,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
    Native,
    Provenance,
    Table,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_ITEMS = 2000
_MAX_BRANCHES = 4  # nested choices between whole lists


def plain(vm: "Interpreter", value: Value) -> Any:
    """A constant or a tuple of constants as Python's own; else `MISSING`."""
    value = vm.resolve(value)
    if isinstance(value, Items) and not any(item.entries or item.spread for item in value.items):
        members = [vm.resolve(item.value) for item in value.items]
        return tuple(map(constant, members)) if all(isinstance(each, Const) for each in members) else MISSING
    if isinstance(value, Const):
        return value.value
    return text if is_text(value) and (text := literal(vm, value)) is not None else MISSING


def is_optional(item: Item) -> bool:
    return item.spread or any(isinstance(entry, Guard) or entry.many for entry in item.entries)


def under(entries: tuple[Entry, ...], items: Iterable[Item]) -> list[Item]:
    return [item._replace(entries=(*entries, *item.entries)) for item in items] if entries else list(items)


def current(vm: "Interpreter", items: Items) -> list[Item]:
    """The items that can be there, with only the conditions that are still open."""
    found = []
    for item in items.items:
        if item.spread and _is_spent(vm, item.value):
            continue
        if not item.entries:
            found.append(item)
        elif context := vm.narrowed(item.entries):
            found.append(item._replace(entries=context.since(vm.context)))
    return found


def _is_spent(vm: "Interpreter", value: Value) -> bool:
    """Earlier rounds of a finished loop are already told by the items that it added."""
    provenance = value.provenance if isinstance(value, Unknown) else None
    return bool(
        provenance and provenance.cause == "earlier" and provenance.loop and provenance.loop not in vm.context.loops
    )


def elements(vm: "Interpreter", value: Value, site: Site, depth: int = 0) -> list[Item]:
    """What iterating over a value gives. `site` is the expression that is iterated."""
    value = vm.resolve(value)
    match value:
        case Items():
            items = current(vm, value)
            items[MAX_ITEMS:] = [_too_many(site)] if len(items) > MAX_ITEMS else []
            items = conversations.simplified(vm, items)
            vm.spend(len(items) // 8)
            if value.kind == "set":
                return _in_set_order(vm, value, items, site)
            return windows.cut(vm, items, value.window) if value.window else items
        case Table():
            return pairs(vm, value, site, 0)
        case Choice():
            guard, choice = Guard(value.cond, True), value
            yes = vm.at(vm.context.inside(guard), lambda: elements(vm, choice.yes, site, depth + 1))
            if depth >= _MAX_BRANCHES or len(yes) > MAX_ITEMS // 2:
                return yes
            no = vm.at(vm.context.inside(guard.negated), lambda: elements(vm, choice.no, site, depth + 1))
            shared = next((n for n, (a, b) in enumerate(zip(yes, no, strict=False)) if a != b), min(len(yes), len(no)))
            return [*yes[:shared], *under((guard,), yes[shared:]), *under((guard.negated,), no[shared:])]
        case Const(value=None):
            return []
        case Native() if inner := value.plain(vm):
            return elements(vm, inner, site) if isinstance(inner, Items) else [Item(inner, spread=True)]
        case Instance() if isinstance(method := vm.resolve(vm.attribute(value, "__iter__", site)), Closure):
            return elements(vm, vm.invoke(method, Arguments(site)), site)
        case Unknown() if classes.declared_type(value) in (["set", "str"], ["frozenset", "str"]):
            return _in_set_order(vm, Items([], vm.root, value.site, "set"), [Item(value, spread=True)], site)
    return [Item(value, spread=True)]


def _in_set_order(vm: "Interpreter", whole: Items, items: list[Item], site: Site) -> list[Item]:
    items = in_stable_order(items)
    numbers_only = all(constant(vm.peek(item.value), (int, float)) is not None for item in items)
    if numbers_only or (
        len(items) == 1 and not items[0].spread and not any(isinstance(e, Loop) for e in items[0].entries)
    ):
        return items
    return under((Loop(whole.site, None, Kind.SET_ORDER, vm.context, site, many=False),), items)


def shuffled(vm: "Interpreter", items: list[Item], order: Kind, site: Site) -> Items:
    return Items(
        under((Loop(site, None, order, vm.context, site, many=False),), in_stable_order(items)), vm.context, site
    )


def in_stable_order(items: list[Item]) -> list[Item]:
    return [
        item._replace(entries=tuple(e for e in item.entries if isinstance(e, Guard) or not e.order)) for item in items
    ]


def pairs(vm: "Interpreter", table: Table, site: Site, side: int | None = None) -> list[Item]:
    """A dict's keys (side 0), its values (side 1), or both as tuples."""
    found = []
    for key, entry in table.entries.items():
        value, guards = vm.peek(entry), list[Entry]()
        while isinstance(value, Choice) and MISSING in (value.yes, value.no):
            guards.append(Guard(value.cond, value.no is MISSING))
            value = value.yes if value.no is MISSING else value.no
        if value is not MISSING:
            both = [Unknown("", site) if key is MISSING else Const(key), value]
            found.append(Item(items_of(both, vm.context, site, "tuple") if side is None else both[side], tuple(guards)))
    for item in table.rest:
        is_pair = isinstance(item.value, Items) and not item.spread
        found.append(item._replace(value=item.value.items[side].value) if is_pair and side is not None else item)  # type: ignore[attr-defined]
    vm.spend(len(found) // 4)
    return found


def member(owner: Unknown, key: Hashable, site: Site, *inputs: Value) -> Value:
    """An item of something unknown: the same value each time it is read."""
    if ("[]", key) not in owner.members:
        name = key if isinstance(key, str) else ""
        path = owner.path and f"{owner.path}[]"
        owner.members["[]", key] = Unknown(name, site, (owner, *inputs), owner=owner, path=path, operator="[]")
    return owner.members["[]", key]


def or_else(vm: "Interpreter", value: Value, fallback: Value) -> Value:
    """A value with `fallback` wherever it is missing."""
    value = vm.peek(value)
    if isinstance(value, Choice) and MISSING in vm.options(value):
        return choose(Guard(value.cond, True), or_else(vm, value.yes, fallback), or_else(vm, value.no, fallback))
    return fallback if value is MISSING else value


def look_up(vm: "Interpreter", table: Table, key: Value, site: Site) -> Value:
    """A dict's entry, or `MISSING`."""
    name = plain(vm, key)
    if name is MISSING:
        # Whatever the key depends on, it only picks one of a few values.
        options = [item.value for item in pairs(vm, table, site, 1) if not item.spread]
        if not options or len(options) > MAX_ALTERNATIVES:
            return Unknown("", site, (table, key), cap=Lifetime.SESSION) if table.rest or options else MISSING
        return _picked_by(vm, key, options, site)
    entry = table.entries.get(name, MISSING)
    for item in table.rest[:200] if entry is MISSING else ():
        # Entries that were added in an unstable order are still found by their keys.
        if isinstance(pair := item.value, Items) and not item.spread and constant(vm.peek(pair.items[0].value)) == name:
            return pair.items[1].value
    hidden = next((item.value for item in reversed(table.rest) if item.spread), None)
    if isinstance(hidden, Unknown):
        return or_else(vm, entry, member(hidden, name, site))
    return or_else(vm, entry, Unknown(str(name), site, (table,))) if table.rest else entry


def _picked_by(vm: "Interpreter", key: Value, options: list[Value], site: Site) -> Value:
    # A data file may have other entries where the program runs, so even its only one is a guess.
    is_data = any(
        not isinstance(each.site.file, Module)
        for each in map(vm.peek, options)
        if isinstance(each, Const) and each.site
    )
    picked = Unknown("", site, (key,), cap=Lifetime.UNKNOWN) if is_data else options.pop()
    for number, option in reversed(list(enumerate(options))):
        guard = undecided(vm, key, ("picks", number))
        guard.cond.is_guess, picked = True, choose(guard, option, picked)
    return picked


def subscript(vm: "Interpreter", owner: Value, key: Value, site: Site) -> Value:
    name = constant(vm.peek(key), str) or ""
    return vm.later(owner, name, site, lambda whole: vm.each(key, lambda index: _subscript(vm, whole, index, site)))


def _subscript(vm: "Interpreter", whole: Value, key: Value, site: Site) -> Value:
    found: Value | None = None
    match whole:
        case Table():
            found = look_up(vm, whole, key, site)
            if whole.factory and (name := plain(vm, key)) not in whole.entries:
                found = whole.entries[name] = vm.resolve(
                    vm.at(whole.born, partial(vm.call, whole.factory, Arguments(site)))
                )
                if name is MISSING and isinstance(found, Items):
                    carry_over(vm, found, None, "")  # this entry stands for any, with what earlier calls put in it
            elif whole.factory:
                found = whole.entries[name]
        case Items():
            found = _item_at(vm, whole, key, site)
        case Unknown():
            index = plain(vm, key)
            return member(whole, key if index is MISSING else index, site, key)
        case Native():
            found = whole.operate(vm, "[]", key, False, site)
        case Instance() if "<tuple>" in whole.attributes:
            return _subscript(vm, whole.attributes["<tuple>"], key, site)
        case Instance(unknown=Unknown() as unknown):
            return _subscript(vm, unknown, key, site)
        case Instance() if isinstance(method := vm.resolve(vm.attribute(whole, "__getitem__", site)), Closure):
            found = vm.invoke(method, Arguments(site, [key]))
        case Const(value=str(text)) if isinstance(index := constant(key, int), int) and -len(text) <= index < len(text):
            found = Const(text[index], site)
        case Const():
            return MISSING
    if found is None or found is MISSING:
        return Unknown(
            constant(key, str) or "",
            site,
            (whole, key),
            operator="[]",
            cap=Lifetime.SESSION if found else Lifetime.REQUEST,
        )
    return found


def _item_at(vm: "Interpreter", whole: Items, key: Value, site: Site) -> Value | None:
    items, index = current(vm, whole), constant(key, int)
    if index is None:
        if len(items) == 1 and not items[0].spread:
            return items[0].value
        if hidden := next((item.value for item in items if item.spread), None):
            return _subscript(vm, vm.resolve(hidden), key, site)
        is_plain = items and all(isinstance(vm.peek(item.value), Const) for item in items)
        return _picked_by(vm, key, [item.value for item in items[:MAX_ALTERNATIVES]], site) if is_plain else None
    ordered = items if index >= 0 else items[::-1]
    wanted = index if index >= 0 else -index - 1
    if wanted < len(ordered) and not any(map(is_optional, ordered[:wanted])):
        picked: Value = MISSING
        last = next((n for n in range(wanted, len(ordered)) if not is_optional(ordered[n])), len(ordered) - 1)
        for item in reversed(ordered[wanted : last + 1]):
            source = item.value if item.spread else _copied_from(item)
            value = _subscript(vm, vm.resolve(source), Const(index), site) if source else item.value
            guards = [entry for entry in item.entries if isinstance(entry, Guard)]
            picked = value if picked is MISSING else overwrite(vm, picked, value, guards)
        return picked
    hidden = next((item.value for item in ordered if item.spread), None)
    return _subscript(vm, vm.resolve(hidden), key, site) if hidden else None


def _copied_from(item: Item) -> Value | None:
    """The `items` of `[each for each in items]`."""
    loop = item.entries[0] if len(item.entries) == 1 else None
    return loop.over if isinstance(loop, Loop) and loop.element is item.value and not loop.backwards else None


def sliced(vm: "Interpreter", whole: Value, bounds: list[Value], site: Site) -> Value:
    lower, upper, step = (vm.resolve(bound) for bound in bounds)
    known = all(isinstance(bound, Const) and isinstance(bound.value, int | None) for bound in (lower, upper, step))
    span = slice(constant(lower), constant(upper), constant(step) or None) if known else None
    if isinstance(whole, Const):
        return Const(whole.value[span], whole.site) if span and isinstance(whole.value, str) else whole
    if is_text(whole):
        # Text that is cut at a place which the program finds is not all there.
        return whole if isinstance(lower, Const) else Unknown("", site, (whole, lower, upper), operator="[n:]")
    items = elements(vm, whole, site)
    if span and isinstance(whole, Items) and not any(map(is_optional, items)):
        return Items(items[span], vm.context, site, whole.kind)
    vm.approximations += span is None and isinstance(whole, Items)
    if isinstance(upper, Const) and upper.value is None and (window := windows.of_slice(vm, lower, site)):
        cut = windows.cut(vm, items, window)
        return Items(cut, vm.context, site) if isinstance(whole, Items) else cut[0].value
    if span and isinstance(whole, Items) and span.step in (None, -1):
        start, stop = span.start or 0, span.stop
        ends = [*items[:start], *(items[stop:] if stop and stop < 0 else items[: stop or 0])]
        if start >= 0 and not any(map(is_optional, ends)) and (stop is None or stop >= -1):
            return Items(items[span], vm.context, site)
    from_start = isinstance(lower, Const) and not lower.value
    owner = whole if isinstance(whole, Unknown) else None
    return Unknown("", site, (whole, lower, upper), owner=owner, operator="[:n]" if from_start else "[n:]")


def as_items(vm: "Interpreter", value: Unknown) -> Items:
    """Something unknown turns out to be a list, because it is changed like one."""
    value.becomes = items = Items([Item(replace(value), spread=True)], _birthplace(vm, value), value.site)
    if value.operator != "copy":
        items.lasting = True
        vm.growing.append(items)
    return items


def as_table(vm: "Interpreter", value: Unknown) -> Table:
    value.becomes = table = Table({}, _birthplace(vm, value), value.site, [Item(replace(value), spread=True)])
    return table


def _birthplace(vm: "Interpreter", value: Unknown) -> Any:
    while not value.provenance and value.owner:
        value = value.owner
    return value.provenance.context if value.provenance else vm.root


def carry_over(vm: "Interpreter", items: Items, loop: Loop | None, name: str) -> None:
    """Stand in for what earlier rounds of a loop, or earlier calls, have added to a list."""
    if loop and loop.retries:
        return  # a correction after a failed attempt makes no conversation
    for item in items.items:
        provenance = item.value.provenance if item.spread and isinstance(item.value, Unknown) else None
        if provenance and provenance.cause == "earlier" and provenance.loop is loop:
            return
    earlier = Unknown(name, items.site, provenance=Provenance("earlier", vm.context, loop=loop))
    items.items.append(Item(earlier, spread=True))
    items.lasting = items.lasting or loop is None
    vm.growing.append(items)


def add(vm: "Interpreter", items: Items, new: Iterable[Item], position: int | None = None) -> None:
    entries = vm.context.since(items.born)
    at = len(items.items) if position is None else position
    if len(items.items) < MAX_ITEMS:
        items.items[at:at] = under(entries, new)
    elif len(items.items) == MAX_ITEMS:
        items.items.append(_too_many(items.site))


def _too_many(site: Site) -> Item:
    return Item(Unknown("", site, why=f"a list has over {MAX_ITEMS:,} items"), spread=True)


def put(vm: "Interpreter", table: Table, key: Value, value: Value, site: Site) -> None:
    entries, name = vm.context.since(table.born), plain(vm, key)
    in_unstable_order = any(isinstance(entry, Loop) and entry.order for entry in entries)
    if name is MISSING or (in_unstable_order and name not in table.entries):
        table.rest.append(Item(items_of([key, value], vm.context, site, "tuple"), entries))
    else:
        table.entries[name] = overwrite(vm, look_up(vm, table, key, site) if entries else MISSING, value, entries)
        table.sites[name] = site


def merge(vm: "Interpreter", table: Table, source: Value, site: Site) -> None:
    """`table.update(source)`."""

    def one(source: Value) -> Value:
        entries = vm.context.since(table.born)
        if isinstance(source, Table):
            for key, entry in list(source.entries.items()):
                old = table.entries.get(key, MISSING)
                table.entries[key] = overwrite(vm, old, or_else(vm, entry, old), entries)
                table.sites[key] = source.sites.get(key, site)
            table.rest += under(entries, source.rest)[:MAX_ITEMS] if len(table.rest) < MAX_ITEMS else []
        elif isinstance(source, Items):
            for item in elements(vm, source, site):
                pair, context = vm.resolve(item.value), vm.narrowed(item.entries)
                if context and isinstance(pair, Items) and len(pair.items) == 2 and not item.spread:
                    vm.at(context, partial(put, vm, table, pair.items[0].value, pair.items[1].value, site))
                else:
                    table.rest += under(entries, [item._replace(spread=True)])
        elif not isinstance(source, Const):
            table.rest.append(Item(source, entries, spread=True))
        return NONE

    vm.each(source, one)


def copy(vm: "Interpreter", value: Value, site: Site, depth: int = 1) -> Value:
    """A copy that goes `depth` containers deep."""
    value = vm.peek(value)
    if depth == 0 or vm.problem:
        return value

    def inner(each: Value) -> Value:
        return copy(vm, each, site, depth - 1)

    match value:
        case Items():
            items = [item if item.spread else item._replace(value=inner(item.value)) for item in value.items]
            return replace(value, items=items, born=vm.context, lasting=False)
        case Table():
            entries = {key: inner(entry) for key, entry in value.entries.items()}
            return replace(value, entries=entries, born=vm.context, rest=list(value.rest), sites=dict(value.sites))
        case Instance():
            return replace(
                value, attributes={name: inner(each) for name, each in value.attributes.items()}, born=vm.context
            )
        case Choice():
            return choose(Guard(value.cond, True), copy(vm, value.yes, site, depth), copy(vm, value.no, site, depth))
        case Unknown():
            return replace(
                value, inputs=(value,), provenance=None, members=dict(value.members), operator="copy", arguments=None
            )
    return value
