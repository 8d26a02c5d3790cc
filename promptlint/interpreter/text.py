"""Building text from values."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING

from promptlint.interpreter.logic import choose, joined, size, text_parts, within
from promptlint.interpreter.values import (
    EMPTY,
    MISSING,
    Arguments,
    Choice,
    Closure,
    Concat,
    Const,
    Deferred,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
    Native,
    Placed,
    Repeat,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_CHARACTERS = 2_000_000
MAX_PIECES = 10_000
TOO_LONG = f"a text grows past {MAX_CHARACTERS:,} characters or {MAX_PIECES:,} pieces"


def concat(values: Iterable[Value], site: Site) -> Value:
    parts = [part for value in values for part in text_parts(value)]
    if len(parts) == 1 and constant(parts[0], str) is not None:
        return parts[0]
    whole = joined(parts)
    if len(parts) > MAX_PIECES or size(whole) > MAX_CHARACTERS:
        return Unknown("", site, why=TOO_LONG)
    if size(whole) < 200 and all(isinstance(part, Const) for part in parts):
        return Const("".join(str(constant(part)) for part in parts), site)
    return whole


def is_text(value: Value) -> bool:
    return isinstance(value, Concat | Placed | Repeat) or constant(value, str) is not None


def place(vm: "Interpreter", value: Value, site: Site, passed_at: Site | None = None) -> Value:
    """A value as `str()` writes it into text."""
    value = vm.peek(value)
    vm.written_at.setdefault(site, set()).add(value)
    if isinstance(value, Const):
        return value if isinstance(value.value, str) else Const(str(value.value), site)
    return Placed(dump(vm, value, site, repr) if isinstance(value, Items | Table) else value, site, passed_at)


def as_text(vm: "Interpreter", value: Value, site: Site) -> Value | None:
    """The text of a container or an object, where it is known."""
    if isinstance(value, Native):
        return value.plain(vm)
    if isinstance(value, Instance):
        method = vm.resolve(vm.attribute(value, "__str__", site))
        if isinstance(method, Closure):
            return vm.invoke(method, Arguments(site))
    return dump(vm, value, site, repr) if isinstance(value, Items | Table) else None


def literal(vm: "Interpreter", value: Value | None) -> str | None:
    """The text, if all of it is known."""
    match value and vm.resolve(value):
        case Const(value=str(text)):
            return text
        case Placed(value=inner) if not vm.problem:
            inner = vm.resolve(inner)
            return str(inner.value) if isinstance(inner, Const) else literal(vm, inner)
        case Concat(parts=parts) if not vm.problem:
            texts = []
            for part in parts:
                if (text_ := literal(vm, part)) is None:
                    return None
                texts.append(text_)
            return "".join(texts) if sum(map(len, texts)) <= MAX_CHARACTERS else None
        case Native() as native:
            return literal(vm, native.plain(vm))
    return None


def leaves(
    vm: "Interpreter", value: Value, work_out: Callable[[Value], bool] = bool
) -> Iterator[tuple[Value | Loop, Site | None]]:
    """The literals, unknown values and unstable orders that a text or a message may be made of, each with its place."""
    todo: list[tuple[Value, Site | None]] = [(value, None)]
    seen = set[Value]()
    while todo:
        value, at = todo.pop()
        if type(value) is not Const:
            value = vm.resolve(value) if work_out(value) else vm.peek(value)
        if type(value) is Unknown:
            yield value, at
        elif value not in seen:
            seen.add(value)
            if type(value) is Concat:
                todo += zip(value.parts, repeat(at))
            elif type(value) is Choice:
                todo += (value.yes, at), (value.no, at)
            elif type(value) is Placed:
                todo.append((value.value, value.site))
            elif type(value) is Repeat:
                todo.append((value.value, at))
                yield from [(value.loop, at)] if value.loop.order else []
            elif isinstance(value, Items):
                todo += ((item.value, at) for item in value.items)
                entries = (each for item in value.items for each in item.entries)
                yield from ((each, at) for each in entries if isinstance(each, Loop) and each.order)
            elif isinstance(value, Table):
                todo += zip(value.entries.values(), repeat(at))
            elif isinstance(value, Instance) and not value.unknown and "content" in value.attributes:
                todo.append((value.attributes["content"], at))
            else:
                yield value, at


def map_literals(
    vm: "Interpreter", whole: Value, change: Callable[[Const], Value], site: Site, in_branches: bool = True
) -> Value:
    """Text with each literal piece changed, in order, and its holes left as they are."""
    done: dict[Value, Value] = {}  # choices share their arms

    def walk(value: Value) -> Value:
        match value := vm.resolve(value):
            case Const(value=str()):
                return change(value)
            case _ if vm.problem:
                return value
            case Concat():
                return concat([walk(part) for part in _whole_placeholders(vm, value)], site)
            case Placed():
                inner = walk(value.value)
                return inner if constant(inner, str) is not None else Placed(inner, value.site, value.passed_at)
            case Repeat():
                return Repeat(value.loop, walk(value.value))
            case Choice() if in_branches:
                if value not in done:
                    done[value] = choose(Guard(value.cond, True), walk(value.yes), walk(value.no))
                return done[value]
        return value

    return walk(whole)


def _whole_placeholders(vm: "Interpreter", text: Concat) -> list[Value]:
    """The pieces of a text, merged where a placeholder such as `{name}` is spread over several."""
    parts: list[Value] = []
    for part in text.parts:
        before = constant(parts[-1], str) if parts else None
        if before and before.rfind("{") > before.rfind("}") and (more := literal(vm, part)) is not None:
            parts[-1] = Const(before + more, getattr(parts[-1], "site", None))
        else:
            parts.append(part)
    return parts


def join(vm: "Interpreter", separator: Value, items: Iterable[Item], site: Site) -> Value:
    pieces: list[Value] = []
    started = False
    for item in items:
        value = item.value
        if item.spread or isinstance(value, Unknown | Deferred):
            value = Placed(value, value.site if isinstance(value, Deferred) and value.inputs else site)
        always = not any(isinstance(entry, Guard) or entry.many for entry in item.entries)
        # Until some item is certain to be there, each optional one brings the separator after it.
        parts = [separator, value] if started else [value] if always else [value, separator]
        pieces.append(within(vm, concat(parts, site), item.entries))
        started = started or always
    return concat(pieces, site)


def json_literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def dump(
    vm: "Interpreter",
    value: Value,
    site: Site,
    spell: Callable[[object], str] = json_literal,
    indent: str | None = None,
    separators: tuple[str, str] = (", ", ": "),
    sort_keys: bool = False,
) -> Value:
    """A structure as JSON, or as Python prints it."""
    done: dict[tuple[Value, int], Value] = {}

    def bracketed(brackets: str, items: list[Item], depth: int) -> Value:
        inner, outer = (
            (f"\n{indent * (depth + 1)}", f"\n{indent * depth}") if indent is not None and items else ("", "")
        )
        body = join(vm, Const(separators[0] + inner), items, site)
        return concat([Const(brackets[0] + inner), body, Const(outer + brackets[1])], site)

    def pair(key: Value, entry: Value, depth: int) -> Value:
        return concat([walk(key, depth), Const(separators[1]), walk(entry, depth + 1)], site)

    def entries(table: Table, depth: int) -> Iterable[Item]:
        for key in sorted(table.entries, key=str) if sort_keys else list(table.entries):
            if (entry := vm.peek(table.entries[key])) is not MISSING:
                yield Item(pair(Const(key if spell is repr else str(key)), entry, depth))
        for item in table.rest:
            both = item.value.items if isinstance(item.value, Items) else None
            order = tuple(each for each in item.entries if not sort_keys or isinstance(each, Guard) or not each.order)
            yield Item(pair(both[0].value, both[1].value, depth) if both else item.value, order, item.spread)

    def walk(value: Value, depth: int) -> Value:
        if vm.problem or depth > 20:
            return Unknown("", site, why=vm.problem or TOO_LONG)
        return vm.later(value, "", site, lambda value: once(value, depth))

    def once(value: Value, depth: int) -> Value:
        """A schema has the same part in many places, and a list that is changed in a loop may seem to hold itself."""
        if (key := (value, depth * (indent is not None))) not in done:
            done[key] = Unknown("", site)
            done[key] = known(value, depth)
        return done[key]

    def known(value: Value, depth: int) -> Value:
        if isinstance(value, Const):
            return EMPTY if value is MISSING else Const(spell(value.value), value.site)
        if isinstance(value, Table):
            return bracketed("{}", list(entries(value, depth)), depth)
        if isinstance(value, Items):
            members = vm.elements(value, site) if value.kind == "set" else value.items
            items = [item if item.spread else item._replace(value=walk(item.value, depth + 1)) for item in members]
            brackets = {"tuple": "()", "set": "{}"}.get(value.kind, "[]") if spell is repr else "[]"
            return bracketed(brackets, items, depth)
        if is_text(value):
            quote = Const(spell("")[0])
            escaped = map_literals(vm, value, lambda piece: Const(spell(piece.value)[1:-1], piece.site), site, False)
            return concat([quote, escaped, quote], site)
        return value

    return walk(value, 0)
