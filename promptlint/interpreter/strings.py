"""The methods of `str`, and the ways to fill a template string."""

import inspect
import re
import textwrap
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING

from promptlint.interpreter import containers
from promptlint.interpreter.logic import as_value, joined, text_parts
from promptlint.interpreter.text import MAX_CHARACTERS, TOO_LONG, concat, join, literal, map_literals, place
from promptlint.interpreter.times import formatted_lifetime
from promptlint.interpreter.values import (
    MISSING,
    Arguments,
    Concat,
    Const,
    Items,
    Placed,
    Table,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_BRACES = re.compile(r"\{\{|\}\}|\{(\w*)((?:\.\w+|\[[^\]]+\])*)(?:!([rsa]))?(?::([^{}\n]*))?\}")
_PERCENT = re.compile(r"%%|%(?:\((\w+)\))?([-#0 +]*\d{0,3}(?:\.\d{1,2})?[sdifrxg])")
_PIECEWISE = frozenset({"lower", "upper", "casefold", "expandtabs"})
_UNCHANGED = frozenset({"encode", "decode", "removeprefix", "removesuffix", "translate", "__str__"})
_PURE = frozenset(
    {
        "strip",
        "lstrip",
        "rstrip",
        "lower",
        "upper",
        "casefold",
        "title",
        "capitalize",
        "split",
        "rsplit",
        "splitlines",
        "partition",
        "rpartition",
        "startswith",
        "endswith",
        "removeprefix",
        "removesuffix",
        "count",
        "find",
        "rfind",
        "index",
        "isdigit",
        "isupper",
        "islower",
        "istitle",
        "isalpha",
        "isspace",
    }
)


def fill(
    vm: "Interpreter",
    template: Value,
    pattern: re.Pattern[str],
    filler: Callable[[re.Match[str], Site], Value | None],
    site: Site,
) -> Value:
    """A template with each match replaced by what `filler` gives. It gets the placeholder's own site."""

    def change(piece: Const) -> Value:
        text, parts, done = str(piece.value), list[Value](), 0
        origin = piece.site or site
        unsearched = origin
        for found in pattern.finditer(text):
            here = unsearched.find(found[0])
            if here:
                unsearched = Site(origin.file, here.end, origin.end)
            if (value := filler(found, here or site)) is not None:
                parts += [Const(text[done : found.start()], origin), value]
                done = found.end()
            if len(parts) > 4000:
                return Unknown("", site, why=TOO_LONG)
        return concat([*parts, Const(text[done:], unsearched)], site) if parts else piece

    return map_literals(vm, template, change, site)


def field(
    vm: "Interpreter", value: Value, conversion: str, spec: str | None, site: Site, passed_at: Site | None = None
) -> Value:
    """One replacement field. `spec` is None where it can't be seen."""
    if spec == "" and conversion in ("", "s"):
        return place(vm, value, site, passed_at)

    def formatted(value: Value) -> Value:
        if isinstance(value, Const) and spec is not None and not re.search(r"\d{4}", spec):
            try:
                return Const(format(repr(value.value) if conversion in ("r", "a") else value.value, spec), site)
            except (ValueError, TypeError):
                return value
        if spec and "%" in spec[:-1]:
            return Unknown("", site, (value,), cap=formatted_lifetime(spec))
        return value

    return place(vm, vm.later(value, "", site, formatted), site, passed_at)


def format_braces(vm: "Interpreter", template: Value, arguments: Arguments) -> Value:
    numbers = count()

    def filler(found: re.Match[str], here: Site) -> Value | None:
        if found[0] in ("{{", "}}"):
            return Const(found[0][0], here)
        key = next(numbers) if not found[1] else int(found[1]) if found[1].isdecimal() else found[1]
        value = arguments.get(key) if isinstance(key, int) else arguments.get(None, key)
        if value is None:
            source = arguments.more if isinstance(key, int) else next(iter(arguments.splats), None)
            if source is None:
                return None
            value = containers.subscript(vm, source, Const(key), here)
        for name, index in re.findall(r"\.(\w+)|\[([^\]]+)\]", found[2]):
            item = Const(int(index) if index.isdecimal() else index)
            value = vm.attribute(value, name, here) if name else containers.subscript(vm, value, item, here)
        return field(vm, value, found[3] or "", found[4] or "", here, arguments.sites.get(key, arguments.site))

    return fill(vm, template, _BRACES, filler, arguments.site)


def format_percent(vm: "Interpreter", template: Value, operand: Value, site: Site) -> Value:
    known = vm.peek(operand)
    values = iter(
        [item.value for item in known.items] if isinstance(known, Items) and known.kind == "tuple" else [operand]
    )

    def filler(found: re.Match[str], here: Site) -> Value | None:
        if found[0] == "%%":
            return Const("%", here)
        value = containers.subscript(vm, operand, Const(found[1]), here) if found[1] else next(values, None)
        if value is None:
            return None
        if isinstance(number := vm.peek(value), Const):
            try:
                return Const(f"%{found[2]}" % number.value, number.site) if found[2] != "s" else place(vm, number, here)
            except (TypeError, ValueError, OverflowError):
                pass
        return place(vm, value, here, site)

    return fill(vm, template, _PERCENT, filler, site)


def dedent(vm: "Interpreter", text: Value, site: Site, like_docstring: bool = False) -> Value:
    """`textwrap.dedent`, or `inspect.cleandoc`. Holes are taken to be on one line."""
    parts = text_parts(text)
    marker = "\0"
    skeleton = marker.join(constant(part, str) or "\1" for part in parts)
    pieces = (inspect.cleandoc if like_docstring else textwrap.dedent)(skeleton).split(marker)
    if len(pieces) != len(parts):
        return text
    pairs = zip(parts, pieces, strict=True)
    return concat([Const(piece, part.site) if isinstance(part, Const) else part for part, piece in pairs], site)


def _strip(vm: "Interpreter", text: Value, name: str, characters: str | None) -> Value:
    text = vm.peek(text)
    if isinstance(text, Placed):
        return Placed(_strip(vm, text.value, name, characters), text.site, text.passed_at)
    if isinstance(text, Const) and isinstance(text.value, str):
        return Const(getattr(text.value, name)(characters), text.site)
    if not isinstance(text, Concat):
        return text
    parts = list(text.parts)
    for edge, side in ((0, "lstrip"), (-1, "rstrip")):
        while parts and name in ("strip", side):
            parts[edge] = _strip(vm, parts[edge], side, characters)
            if constant(parts[edge], str) != "":
                break
            del parts[edge]
    return joined(parts)


def _replace(vm: "Interpreter", text: Value, arguments: Arguments) -> Value:
    old, new, site = literal(vm, arguments.get(0)), arguments.get(1), arguments.site
    if not old or new is None:
        return text
    if (plain := constant(vm.peek(new), str)) is not None and arguments.get(2, "count") is None:

        def change(piece: Const) -> Value:
            if str(piece.value).count(old) * len(plain) > MAX_CHARACTERS:
                return Unknown("", site, why=TOO_LONG)
            return Const(str(piece.value).replace(old, plain), piece.site)

        return map_literals(vm, text, change, site)
    limit, numbers = constant(arguments.get(2, "count"), int), count()
    passed_at = arguments.sites.get(1, site)

    def filler(_: re.Match[str], here: Site) -> Value | None:
        return place(vm, new, here, passed_at) if limit is None or next(numbers) < limit else None

    return fill(vm, text, re.compile(re.escape(old)), filler, site)


def _split(vm: "Interpreter", text: Concat, separator: str, limit: int | None, site: Site) -> list[Value]:
    """Holes are taken not to hold the separator."""
    pieces: list[list[Value]] = [[]]
    for part in text.parts:
        spelled = literal(vm, part)
        if spelled is None:
            pieces[-1].append(part)
            continue
        first, *others = spelled.split(separator, -1 if limit is None else limit + 1 - len(pieces))
        origin = getattr(part, "site", site)
        pieces[-1].append(Const(first, origin))
        pieces += [[Const(each, origin)] for each in others]
    return [concat(each, site) for each in pieces]


def _computed(vm: "Interpreter", text: Const, name: str, arguments: Arguments) -> Value | None:
    given = [containers.plain(vm, value) for value in arguments.positional]
    if MISSING in given or arguments.keywords:
        return None
    try:
        result = getattr(text.value, name)(*given)
    except (TypeError, ValueError):
        return None
    if isinstance(result, list | tuple):
        return items_of((Const(piece, text.site) for piece in result), vm.context, arguments.site)
    return Const(result, text.site)


def method(vm: "Interpreter", text: Value, name: str, arguments: Arguments) -> Value:
    site, first = arguments.site, arguments.get(0)
    if isinstance(text, Const) and name in _PURE and (result := _computed(vm, text, name, arguments)):
        return result
    if name == "join" and first:
        return vm.each(
            first, lambda value: join(vm, text, containers.elements(vm, value, arguments.sites.get(0, site)), site)
        )
    if name == "format":
        return format_braces(vm, text, arguments)
    if name == "format_map" and first:
        table = vm.resolve(first)
        entries = {str(key): value for key, value in table.entries.items()} if isinstance(table, Table) else {}
        return format_braces(vm, text, Arguments(site, [], entries, splats=[table]))
    if name == "replace":
        return _replace(vm, text, arguments)
    if name in ("strip", "lstrip", "rstrip"):
        return _strip(vm, text, name, literal(vm, first))
    if name in _PIECEWISE:
        return map_literals(vm, text, lambda piece: Const(getattr(piece.value, name)(), piece.site), site)
    if name in _UNCHANGED:
        return text
    if isinstance(text, Concat) and name in _PURE and (whole := literal(vm, text)) is not None:
        return method(vm, Const(whole, site), name, arguments)
    separator = "\n" if name == "splitlines" else literal(vm, first) if name in ("split", "partition") else None
    if separator and isinstance(text, Concat):
        limit = 1 if name == "partition" else constant(arguments.get(1, "maxsplit"), int)
        pieces = _split(vm, text, separator, limit, site)
        if 1 < len(pieces) < containers.MAX_ITEMS // 10:
            pieces[1:1] = [Const(separator, site)] if name == "partition" else []
            return items_of(pieces, vm.context, site)
    if name == "startswith" and (start := constant(text_parts(text)[0], str) if text_parts(text) else None):
        wanted = literal(vm, first)
        if wanted is not None and len(wanted) <= len(start):
            return as_value(start.startswith(wanted))
    return Unknown(name, site, (text, *arguments.values()), arguments=arguments)
