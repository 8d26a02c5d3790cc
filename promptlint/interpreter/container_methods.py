"""The methods of lists, sets and dicts, and assignment to their items."""

from typing import TYPE_CHECKING

from promptlint.interpreter import containers, windows
from promptlint.interpreter.containers import elements
from promptlint.interpreter.logic import choose, conjunction, overwrite, undecided
from promptlint.interpreter.text import concat, literal, place
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    Const,
    Guard,
    Item,
    Items,
    Loop,
    Placed,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import MARKERS
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

LIST_CHANGES = frozenset({"append", "extend", "insert", "appendleft", "popleft"})
CHANGES = LIST_CHANGES | {"add", "update", "pop", "setdefault", "sort", "reverse", "clear", "remove", "discard"}
_MAX_RANKED = 40
_SET_ALGEBRA = {"union": "|", "intersection": "&", "difference": "-", "symmetric_difference": "^"}


def grow(vm: "Interpreter", items: Items, new: list[Item], name: str = "") -> None:
    for entry in vm.context.since(items.born):
        if isinstance(entry, Loop) and entry.sends and items.kind != "set":
            containers.carry_over(vm, items, entry, name)
    containers.add(vm, items, new)


def sort(vm: "Interpreter", items: list[Item], arguments: Arguments) -> list[Item]:
    items = containers.in_stable_order(items)
    key = arguments.get(None, "key")
    if key and (len(items) > _MAX_RANKED or any(item.spread for item in items)):
        return items
    ranks = [vm.resolve(vm.call(key, Arguments(arguments.site, [each.value]))) if key else each.value for each in items]
    texts = [constant(vm.peek(rank), (str, int, float)) for rank in ranks]
    if None in texts or len({isinstance(text, str) for text in texts}) > 1:
        return items
    ranked = sorted(
        zip(texts, items, strict=True), key=lambda pair: pair[0], reverse=bool(constant(arguments.get(None, "reverse")))
    )
    return [item for _, item in ranked]


def set_algebra(vm: "Interpreter", symbol: str, left: Value, right: Value, site: Site) -> Items:
    items = containers.in_stable_order(elements(vm, left, site))
    others = containers.in_stable_order(elements(vm, right, site))
    if symbol in "|^":
        return Items(items + others, vm.context, site, "set")
    kept = undecided(vm, Unknown("", site, (left, right), operator="in"))
    return Items(containers.under((kept,), items), vm.context, site, "set")


def _remove(vm: "Interpreter", items: Items, position: int) -> None:
    gone = conjunction(vm, [entry for entry in vm.context.since(items.born) if isinstance(entry, Guard)])
    item = items.items[position]
    items.items[position : position + 1] = containers.under((gone.negated,), [item]) if isinstance(gone, Guard) else []


def _pop(vm: "Interpreter", items: Items, index: int | None, site: Site) -> Value:
    value = containers.subscript(vm, items, Const(index), site)
    if index is None or not -len(items.items) <= index < len(items.items):
        return value
    guarded = bool(windows.thresholds(vm, vm.context.since(items.born)))
    if index >= 0 and any(item.spread for item in items.items) and (guarded or items.items[index].spread):
        windows.drop_oldest(vm, items, site)
    elif not items.items[index].spread:
        _remove(vm, items, index % len(items.items))
    return value


def list_method(vm: "Interpreter", items: Items, name: str, arguments: Arguments) -> Value:
    site, first = arguments.site, arguments.get(0)
    match name:
        case "append" | "add" if first:
            grow(vm, items, [Item(first)])
        case "extend" | "update" if first:
            grow(vm, items, elements(vm, first, arguments.sites.get(0, site)))
        case "appendleft" if first:
            containers.add(vm, items, [Item(first)], 0)
        case "insert" if first and (value := arguments.get(1)):
            containers.add(vm, items, [Item(value)], constant(vm.resolve(first), int))
        case "pop" | "popleft":
            return _pop(vm, items, 0 if name == "popleft" else constant(vm.resolve(first), int) if first else -1, site)
        case "sort":
            items.items = sort(vm, items.items, arguments)
        case "reverse":
            items.items.reverse()
        case "clear":
            for position in reversed(range(len(items.items))):
                _remove(vm, items, position)
        case "copy":
            return containers.copy(vm, items, site)
        case _ if name in _SET_ALGEBRA:
            whole = items
            for other in arguments.values():
                whole = set_algebra(vm, _SET_ALGEBRA[name], whole, other, site)
            return whole
        case _:
            return Unknown(name, site, (items, *arguments.values()), arguments=arguments)
    return NONE


def dict_method(vm: "Interpreter", table: Table, name: str, arguments: Arguments) -> Value:
    site, first = arguments.site, arguments.get(0)
    match name:
        case "get" | "pop" | "setdefault" if first:
            key, fallback = first, arguments.get(1, "default") or NONE
            found = vm.each(key, lambda key: containers.look_up(vm, table, key, site))
            value = containers.or_else(vm, found, fallback)
            if isinstance(value, Unknown) and value.default is None and value.operator == "[]" and fallback is not NONE:
                value.default = fallback
            if name != "get":
                store(vm, table, key, value if name == "setdefault" else MISSING, site)
            return value
        case "update":
            for source in [
                *arguments.positional,
                *arguments.splats,
                Table({**arguments.keywords}, vm.context, site, sites=arguments.sites),
            ]:
                containers.merge(vm, table, source, site)
        case "keys" | "values" | "items":
            return Items(containers.pairs(vm, table, site, {"keys": 0, "values": 1}.get(name)), vm.context, site)
        case "copy" | "model_copy" | "model_dump" | "dict" | "to_dict":
            return containers.copy(vm, table, site)
        case _:
            return Unknown(name, site, (table, *arguments.values()), arguments=arguments)
    return NONE


def unknown_method(vm: "Interpreter", owner: Unknown, name: str, arguments: Arguments) -> Value | None:
    """Methods that show an unknown value to be a list or a dict."""
    site, first = arguments.site, arguments.get(0)
    key = constant(vm.peek(first), str) if first else None
    if name in ("replace", "format") and len(given := arguments.values()) == 1 + (name == "replace") and not owner.path:
        # Where in an unknown template a value goes can't be seen, so it is taken to come last.
        is_template = name == "format" or (literal(vm, first) or "")[:1] in ("{", "[", "<", "$", "%", "_")
        if is_template and not arguments.splats and not isinstance(vm.peek(given[-1]), Const):
            return concat([Placed(owner, site), place(vm, given[-1], site)], site)
    if name in LIST_CHANGES or (name == "pop" and first and constant(first, int) in (0, 1)):
        return list_method(vm, containers.as_items(vm, owner), name, arguments)
    if name in ("get", "pop") and key is not None and "/" not in key and len(arguments.values()) <= 2:
        found, fallback = containers.member(owner, key, site), arguments.get(1, "default")
        if name == "pop" and key in MARKERS:
            vm.note_store(owner, key, MISSING, site)
        if fallback and isinstance(found, Unknown):
            if (text := constant(vm.peek(fallback), str)) is None or len(text) < 100:
                found.default = found.default or fallback
            else:
                return choose(undecided(vm, found, None, False), found, fallback)
        return found
    if name in ("setdefault", "update") and (key or arguments.keywords or isinstance(first and vm.peek(first), Table)):
        return dict_method(vm, containers.as_table(vm, owner), name, arguments)
    return containers.copy(vm, owner, site) if name == "copy" else None


def store(vm: "Interpreter", target: Value, key: Value, value: Value, site: Site) -> None:
    """`target[key] = value`, or `del target[key]` where the value is `MISSING`."""
    key = vm.resolve(key)
    index = constant(key, int)
    vm.note_store(target, constant(key) if isinstance(key, Const) else key, value, site)
    if isinstance(target, Unknown) and index is not None:
        target = containers.as_items(vm, target)
    elif isinstance(target, Unknown) and constant(key, str):
        target = containers.as_table(vm, target)
    if isinstance(target, Table):
        if value is not MISSING or isinstance(key, Const):
            containers.put(vm, target, key, value, site)
    elif isinstance(target, Items) and value is MISSING:
        _pop(vm, target, index, site)
    elif isinstance(target, Items) and index is not None and -len(target.items) <= index < len(target.items):
        old = target.items[index]
        if old.spread:
            containers.add(vm, target, [Item(value)], index if index >= 0 else None)
        else:
            target.items[index] = old._replace(value=overwrite(vm, old.value, value, vm.context.since(target.born)))


def store_slice(vm: "Interpreter", target: Value, bounds: list[Value], value: Value, site: Site) -> None:
    items = containers.as_items(vm, target) if isinstance(target, Unknown) else target
    if not isinstance(items, Items):
        return
    lower, upper = constant(vm.resolve(bounds[0]), int) or 0, vm.resolve(bounds[1])
    if value is MISSING:
        if window := windows.of_slice(vm, upper, site):
            windows.drop_oldest(vm, items, site, window.keeps)
        elif 0 < (constant(upper, int) or 0) - lower <= 2:
            windows.drop_oldest(vm, items, site)
    elif isinstance(upper, Const) and upper.value in (None, lower):
        new = elements(vm, value, site)
        for position in reversed(range(lower, len(items.items) if upper.value is None else lower)):
            _remove(vm, items, position)
        containers.add(vm, items, new, lower if upper.value is not None else None)
