"""Regular expressions on prompt text. A user's pattern is never run: two common kinds are known by their look."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptlint.interpreter import strings
from promptlint.interpreter.models import models
from promptlint.interpreter.models.data import FRONT_MATTER
from promptlint.interpreter.text import concat, leaves, literal, map_literals, place
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    Closure,
    Concat,
    Const,
    Native,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source.files import PYTHON_SUFFIXES
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_JOINED_BELOW = 200
_SIGNS = r"((?:\\[^\w\s]|[{}<>%@#]){1,4})"
# Signs round one group that holds a name, as in `\{\{\s*(\w+)\s*\}\}`.
_PLACEHOLDER_PATTERN = re.compile(rf"{_SIGNS}(\\s\*)?\((?:\\w|\[[^\]]{{1,30}}\]|\.|[+*?]){{1,6}}\)(?:\\s\*)?{_SIGNS}?")
_PLAIN_PATTERN = re.compile(r"(?:\\\W|[\w <>%@#:-]|\{(?!\d)|\})+")
_ONLY_SPACE = re.compile(r"(?:\\[nrts]|[\s+*?^$|()]|(?<=\(\?)[:ms]|\[(?:\\[nrts]|\s)+\]|\{\d*,?\d*\})+")
# The characters that every match starts with.
_LITERAL_START = re.compile(r"(?:\(\?[ims]+\))?\^?((?:(?:\\[^\w\s]|[\w<>%@!:=-])(?![*?{]))+)")
_LABELLED_LINE = re.compile(r"(?:\(\?[ims]+\))?\^?((?:\\[^\w\s]|[\w <>:=-])+)(?:\.|\[\^\\n\])[*+]")
_GROUP = re.compile(r"(?<!\\)\((?:\?P<(\w+)>|(?!\?))")


class Match(Native):
    groups: list[str]  # the whole match comes first
    names: list[str]
    site: Site | None

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name == "groups":
            return items_of((Const(each, self.site) for each in self.groups[1:]), vm.context, arguments.site, "tuple")
        if name == "end" and not arguments.positional:
            return Const(len(self.groups[0]))
        return self.operate(vm, "[]", arguments.get(0) or Const(0), False, arguments.site) if name == "group" else None

    def operate(self, vm: "Interpreter", operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        key = constant(vm.resolve(other))
        number = self.names.index(key) + 1 if key in self.names else key
        return Const(self.groups[number], self.site) if number in range(len(self.groups)) else None


def _pattern_and_rest(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> tuple[str, list[Value]]:
    compiled = callee.owner.arguments.positional[:1] if callee.owner and callee.owner.arguments else []
    pattern, *rest = [*compiled, *arguments.positional] or [NONE]
    return literal(vm, pattern) or "", rest


@models("re.match", "re.search", "re.compile().match", "re.compile().search")
def _front_matter(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    pattern, rest = _pattern_and_rest(vm, arguments, callee)
    names = _GROUP.findall(pattern)
    text = vm.resolve(rest[0]) if rest and pattern.count("---") == 2 and len(names) in (1, 2) else None
    if not isinstance(text, Const) or not isinstance(text.value, str):
        return None
    if not (found := FRONT_MATTER.match(text.value)):
        return NONE
    body = text.value[found.end() :].lstrip("\n")
    whole = text.value if len(names) == 2 else text.value.removesuffix(body)
    return Match([whole, found[1].removesuffix("\n"), body][: len(names) + 1], names, text.site)


def _without_lines(text: Concat, label: str, site: Site) -> Iterator[Value]:
    """The parts of a text, with the values that follow a label on its line made unknown."""
    line = ""
    for part in text.parts:
        line = (line + (constant(part, str) or "")).rpartition("\n")[2]
        yield Unknown("re.sub", site) if label in line and not isinstance(part, Const) else part


def _less_what_may_match(vm: "Interpreter", text: Value, pattern: str, site: Site) -> Value:
    """A constant mostly tidies up, so the code's own text stands. In a data file it may blot out a secret."""
    if _ONLY_SPACE.fullmatch(pattern):
        return text
    if (label := _LABELLED_LINE.match(pattern)) and isinstance(whole := vm.resolve(text), Concat):
        text = concat(_without_lines(whole, re.sub(r"\\(.)", r"\1", label[1]), site), site)
    start = _LITERAL_START.match(pattern) if isinstance(vm.resolve(text), Const) and "|" not in pattern else None
    needle = re.compile(start[1] if start else "", re.IGNORECASE)

    def change(piece: Const) -> Value:
        if _is_in_the_code(piece) or not (found := needle.search(str(piece.value))):
            return piece
        return concat([Const(str(piece.value)[: found.start()], piece.site), Unknown("re.sub", site)], site)

    is_all_code = all(_is_in_the_code(leaf) for leaf, _ in leaves(vm, text) if isinstance(leaf, Const))
    return text if is_all_code else map_literals(vm, text, change, site)


def _matches_nothing(vm: "Interpreter", text: Value, pattern: str) -> bool:
    """Whether the known text lacks the characters that every match starts with."""
    start = _LITERAL_START.match(pattern) if "|" not in pattern else None
    known = (constant(leaf, str) or "" for leaf, _ in leaves(vm, text) if isinstance(leaf, Const))
    return start is not None and not re.search(start[1], "".join(known), re.IGNORECASE)


def _is_in_the_code(piece: Const) -> bool:
    """Short pieces are joined into one that has the place of the joining, so for those the words must tell."""
    file, text = piece.site.file if piece.site else None, str(piece.value)
    if not file or not file.path.endswith(PYTHON_SUFFIXES):
        return not re.search(r"\w", text)
    return len(text) >= _JOINED_BELOW or all(map(file.has, re.findall(r"\w+", text)))


@models("re.sub", "re.compile().sub")
def _substitute(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    pattern, rest = _pattern_and_rest(vm, arguments, callee)
    if len(rest) < 2:
        return None
    replacement, text, site = rest[0], rest[1], arguments.site
    if isinstance(vm.peek(replacement), Const):
        compiled = callee.owner.arguments.values() if callee.owner and callee.owner.arguments else ()
        has_options = len(compiled) + len(arguments.values()) > 3
        if has_options or not _PLAIN_PATTERN.fullmatch(pattern):
            return _less_what_may_match(vm, text, pattern, site)
    form = _PLACEHOLDER_PATTERN.fullmatch(pattern)
    if _PLAIN_PATTERN.fullmatch(pattern) and not isinstance(vm.resolve(replacement), Closure):
        old = Const(re.sub(r"\\(.)", r"\1", pattern))
        return vm.call_method(text, "replace", Arguments(site, [old, replacement]))
    if isinstance(vm.resolve(text), Unknown):
        return None
    if not form:
        return text if _matches_nothing(vm, text, pattern) else None
    opening, closing = (re.escape(re.sub(r"\\(.)", r"\1", signs or "")) for signs in (form[1], form[3]))
    space = " *" if form[2] else ""
    name = r"(\w[\w.]{0,99})" if closing else r"(\w{1,99})"

    def filler(found: re.Match[str], here: Site) -> Value:
        value = vm.call(replacement, Arguments(site, [Match([found[0], found[1]], [], here)]))
        return place(vm, value, here, site)

    return strings.fill(vm, text, re.compile(f"{opening}{space}{name}{space}{closing}"), filler, site)
