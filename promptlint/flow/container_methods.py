"""The methods of lists, sets and dicts, and assignment to their items."""

from typing import TYPE_CHECKING

from promptlint.flow import containers, windows
from promptlint.flow.containers import elements
from promptlint.flow.logic import choose, conjunction, overwrite, undecided
from promptlint.flow.text import concat, literal, place
from promptlint.flow.values import (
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
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

LIST_CHANGES = frozenset({"append", "extend", "insert", "appendleft", "popleft"})
CHANGES = LIST_CHANGES | {"add", "update", "pop", "setdefault", "sort", "reverse", "clear", "remove", "discard"}
_MAX_RANKED = 40
_SET_ALGEBRA = {"union": "|", "intersection": "&", "difference": "-", "symmetric_difference": "^"}


def grow(m: "Machine", items: Items, new: list[Item], name: str = "") -> None:
    for entry in m.context.since(items.born):
        if isinstance(entry, Loop) and entry.sends and items.kind != "set":
            containers.carry_over(m, items, entry, name)
    containers.add(m, items, new)


def sort(m: "Machine", items: list[Item], arguments: Arguments) -> list[Item]:
    items = containers.in_stable_order(items)
    key = arguments.get(None, "key")
    if key and (len(items) > _MAX_RANKED or any(item.spread for item in items)):
        return items
    ranks = [m.resolve(m.call(key, Arguments(arguments.site, [each.value]))) if key else each.value for each in items]
    texts = [constant(m.peek(rank), (str, int, float)) for rank in ranks]
    if None in texts or len({isinstance(text, str) for text in texts}) > 1:
        return items
    ranked = sorted(
        zip(texts, items, strict=True), key=lambda pair: pair[0], reverse=bool(constant(arguments.get(None, "reverse")))
    )
    return [item for _, item in ranked]


def set_algebra(m: "Machine", symbol: str, left: Value, right: Value, site: Site) -> Items:
    items = containers.in_stable_order(elements(m, left, site))
    others = containers.in_stable_order(elements(m, right, site))
    if symbol in "|^":
        return Items(items + others, m.context, site, "set")
    kept = undecided(m, Unknown("", site, (left, right), operator="in"))
    return Items(containers.under((kept,), items), m.context, site, "set")


def _remove(m: "Machine", items: Items, position: int) -> None:
    gone = conjunction(m, [entry for entry in m.context.since(items.born) if isinstance(entry, Guard)])
    item = items.items[position]
    items.items[position : position + 1] = containers.under((gone.negated,), [item]) if isinstance(gone, Guard) else []


def _pop(m: "Machine", items: Items, index: int | None, site: Site) -> Value:
    value = containers.subscript(m, items, Const(index), site)
    if index is None or not -len(items.items) <= index < len(items.items):
        return value
    guarded = bool(windows.thresholds(m, m.context.since(items.born)))
    if index >= 0 and any(item.spread for item in items.items) and (guarded or items.items[index].spread):
        windows.drop_oldest(m, items, site)
    elif not items.items[index].spread:
        _remove(m, items, index % len(items.items))
    return value


def list_method(m: "Machine", items: Items, name: str, arguments: Arguments) -> Value:
    site, first = arguments.site, arguments.get(0)
    match name:
        case "append" | "add" if first:
            grow(m, items, [Item(first)])
        case "extend" | "update" if first:
            grow(m, items, elements(m, first, arguments.sites.get(0, site)))
        case "appendleft" if first:
            containers.add(m, items, [Item(first)], 0)
        case "insert" if first and (value := arguments.get(1)):
            containers.add(m, items, [Item(value)], constant(m.resolve(first), int))
        case "pop" | "popleft":
            return _pop(m, items, 0 if name == "popleft" else constant(m.resolve(first), int) if first else -1, site)
        case "sort":
            items.items = sort(m, items.items, arguments)
        case "reverse":
            items.items.reverse()
        case "clear":
            for position in reversed(range(len(items.items))):
                _remove(m, items, position)
        case "copy":
            return containers.copy(m, items, site)
        case _ if name in _SET_ALGEBRA:
            whole = items
            for other in arguments.values():
                whole = set_algebra(m, _SET_ALGEBRA[name], whole, other, site)
            return whole
        case _:
            return Unknown(name, site, (items, *arguments.values()), arguments=arguments)
    return NONE


def dict_method(m: "Machine", table: Table, name: str, arguments: Arguments) -> Value:
    site, first = arguments.site, arguments.get(0)
    match name:
        case "get" | "pop" | "setdefault" if first:
            key, fallback = first, arguments.get(1, "default") or NONE
            found = m.each(key, lambda key: containers.look_up(m, table, key, site))
            value = containers.or_else(m, found, fallback)
            if isinstance(value, Unknown) and value.default is None and value.operator == "[]" and fallback is not NONE:
                value.default = fallback
            if name != "get":
                store(m, table, key, value if name == "setdefault" else MISSING, site)
            return value
        case "update":
            for source in [
                *arguments.positional,
                *arguments.splats,
                Table({**arguments.keywords}, m.context, site, sites=arguments.sites),
            ]:
                containers.merge(m, table, source, site)
        case "keys" | "values" | "items":
            return Items(containers.pairs(m, table, site, {"keys": 0, "values": 1}.get(name)), m.context, site)
        case "copy" | "model_copy" | "model_dump" | "dict" | "to_dict":
            return containers.copy(m, table, site)
        case _:
            return Unknown(name, site, (table, *arguments.values()), arguments=arguments)
    return NONE


def unknown_method(m: "Machine", owner: Unknown, name: str, arguments: Arguments) -> Value | None:
    """Methods that show an unknown value to be a list or a dict."""
    site, first = arguments.site, arguments.get(0)
    key = constant(m.peek(first), str) if first else None
    if name in ("replace", "format") and len(given := arguments.values()) == 1 + (name == "replace") and not owner.path:
        # Where in an unknown template a value goes can't be seen, so it is taken to come last.
        is_template = name == "format" or (literal(m, first) or "")[:1] in ("{", "[", "<", "$", "%", "_")
        if is_template and not arguments.splats and not isinstance(m.peek(given[-1]), Const):
            return concat([Placed(owner, site), place(m, given[-1], site)], site)
    if name in LIST_CHANGES or (name == "pop" and first and constant(first, int) in (0, 1)):
        return list_method(m, containers.as_items(m, owner), name, arguments)
    if name in ("get", "pop") and key is not None and "/" not in key and len(arguments.values()) <= 2:
        found, fallback = containers.member(owner, key, site), arguments.get(1, "default")
        if fallback and isinstance(found, Unknown):
            if (text := constant(m.peek(fallback), str)) is None or len(text) < 100:
                found.default = found.default or fallback
            else:
                return choose(undecided(m, found, None, False), found, fallback)
        return found
    if name in ("setdefault", "update") and (key or arguments.keywords or isinstance(first and m.peek(first), Table)):
        return dict_method(m, containers.as_table(m, owner), name, arguments)
    return containers.copy(m, owner, site) if name == "copy" else None


def store(m: "Machine", target: Value, key: Value, value: Value, site: Site) -> None:
    """`target[key] = value`, or `del target[key]` where the value is `MISSING`."""
    key = m.resolve(key)
    index = constant(key, int)
    m.note_store(target, constant(key) if isinstance(key, Const) else key, value, site)
    if isinstance(target, Unknown) and index is not None:
        target = containers.as_items(m, target)
    elif isinstance(target, Unknown) and constant(key, str):
        target = containers.as_table(m, target)
    if isinstance(target, Table):
        if value is not MISSING or isinstance(key, Const):
            containers.put(m, target, key, value, site)
    elif isinstance(target, Items) and value is MISSING:
        _pop(m, target, index, site)
    elif isinstance(target, Items) and index is not None and -len(target.items) <= index < len(target.items):
        old = target.items[index]
        if old.spread:
            containers.add(m, target, [Item(value)], index if index >= 0 else None)
        else:
            target.items[index] = old._replace(value=overwrite(m, old.value, value, m.context.since(target.born)))


def store_slice(m: "Machine", target: Value, bounds: list[Value], value: Value, site: Site) -> None:
    items = containers.as_items(m, target) if isinstance(target, Unknown) else target
    if not isinstance(items, Items):
        return
    lower, upper = constant(m.resolve(bounds[0]), int) or 0, m.resolve(bounds[1])
    if value is MISSING:
        if window := windows.of_slice(m, upper, site):
            windows.drop_oldest(m, items, site, window.keeps)
        elif 0 < (constant(upper, int) or 0) - lower <= 2:
            windows.drop_oldest(m, items, site)
    elif isinstance(upper, Const) and upper.value in (None, lower):
        new = elements(m, value, site)
        for position in reversed(range(lower, len(items.items) if upper.value is None else lower)):
            _remove(m, items, position)
        containers.add(m, items, new, lower if upper.value is not None else None)
