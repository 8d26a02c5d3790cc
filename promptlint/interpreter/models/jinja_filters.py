"""Jinja's filters and tests, and its way to look into a value, in terms of Python's."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from promptlint.interpreter import containers, functions
from promptlint.interpreter.expressions import branch
from promptlint.interpreter.logic import Truth, as_value, compare, negate, present, size, truth
from promptlint.interpreter.operators import operate
from promptlint.interpreter.text import MAX_CHARACTERS, is_text, join, literal, map_literals, place
from promptlint.interpreter.values import (
    EMPTY,
    FALSE,
    MISSING,
    NONE,
    TRUE,
    Arguments,
    Closure,
    Const,
    Guard,
    Instance,
    Item,
    Items,
    Table,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_FUNCTIONS = {
    "length": "builtins.len",
    "count": "builtins.len",
    "list": "builtins.list",
    "unique": "builtins.list",
    "string": "builtins.str",
    "int": "builtins.int",
    "float": "builtins.float",
    "reverse": "builtins.reversed",
    "pprint": "pprint.pformat",
    "random": "random.choice",
    "shuffle": "random.sample",
}
_METHODS = {name: name for name in ("upper", "lower", "title", "capitalize", "replace", "items")} | {"trim": "strip"}
_SAME_WORDS = frozenset({"safe", "e", "escape", "forceescape", "striptags", "wordwrap", "center", "truncate"})
_COMPARISONS = {"eq": "==", "equalto": "==", "ne": "!=", "gt": ">", "greaterthan": ">", "ge": ">=", "lt": "<"}
_COMPARISONS |= {"lessthan": "<", "le": "<=", "sameas": "is", "in": "in"}
_CONSTANTS = {"none": NONE, "true": TRUE, "false": FALSE}
_TYPES = {"string": "str", "mapping": "dict", "boolean": "bool", "integer": "int", "number": "int float"}
_TYPES |= dict.fromkeys(("iterable", "sequence"), "str list tuple dict")
_GIVEN_A_CONTEXT = ("pass_context", "pass_eval_context", "pass_environment")
_WIDEST_INDENT = 16


def member(vm: "Interpreter", owner: Value, name: str, site: Site) -> Value:
    def read(one: Value) -> Value:
        if isinstance(one, Table) and (name in one.entries or not hasattr(dict, name)):
            return containers.look_up(vm, one, Const(name), site)
        return MISSING if is_text(one) and not hasattr(str, name) else vm.attribute(one, name, site)

    return vm.later(owner, name, site, read)


def item(vm: "Interpreter", owner: Value, key: Value, site: Site) -> Value:
    def read(one: Value) -> Value:
        if isinstance(one, Instance) and (name := constant(key, str)):
            return vm.attribute(one, name, site)
        if isinstance(one, Table):
            return containers.look_up(vm, one, key, site)
        return containers.subscript(vm, one, key, site)

    return vm.later(owner, constant(key, str) or "", site, read)


class Filters:
    def __init__(self, vm: "Interpreter", filters: Table, tests: Table) -> None:
        """The tables hold what the program registers."""
        self.vm, self.filters, self.tests = vm, filters, tests

    def apply(self, name: str, arguments: Arguments) -> Value:
        vm, site = self.vm, arguments.site
        if name in self.filters.entries:
            return self._registered(self.filters.entries[name], arguments)
        rest = Arguments(site, arguments.positional[1:], arguments.keywords)

        def one(value: Value) -> Value:
            unknown = Unknown(name, site, (value, *rest.values()), arguments=rest)
            return self._on_text(name, value, rest) or self._on_items(name, value, rest) or unknown

        if name in ("default", "d"):
            return self._default(arguments.positional[0], rest)
        return vm.each(arguments.positional[0], one)

    def test(self, name: str, arguments: Arguments) -> Value:
        if name in self.tests.entries:
            return self._registered(self.tests.entries[name], arguments)
        vm, site, value, other = self.vm, arguments.site, arguments.positional[0], arguments.get(1) or NONE
        if name in ("defined", "undefined"):
            defined = self._is_defined(value)
            return as_value(defined if name == "defined" else negate(defined))
        if name in ("even", "odd", "divisibleby"):
            remainder = operate(vm, "%", value, other if name == "divisibleby" else Const(2), site, (site, site))
            return compare(vm, "==", remainder, Const(int(name == "odd")), site)
        if name in _TYPES:
            kinds = items_of([Unknown(each, site) for each in _TYPES[name].split()], vm.context, site, "tuple")
            return self._call("builtins.isinstance", site, value, kinds)
        if name in _CONSTANTS:
            return FALSE if value is MISSING else compare(vm, "is", value, _CONSTANTS[name], site)
        if name in _COMPARISONS or name in _COMPARISONS.values():
            return compare(vm, _COMPARISONS.get(name, name), value, other, site)
        return Unknown(name, site, arguments.values())

    def _registered(self, function: Value, arguments: Arguments) -> Value:
        known, site = self.vm.resolve(function), arguments.site
        if isinstance(known, Closure) and functions.is_decorated(known.definition, *_GIVEN_A_CONTEXT):
            arguments = Arguments(site, [Unknown("", site), *arguments.positional], arguments.keywords)
        return self.vm.call(function, arguments)

    def _call(self, path: str, site: Site, *values: Value, **keywords: Value) -> Value:
        return self.vm.call(Unknown(path.rpartition(".")[2], site, path=path), Arguments(site, [*values], keywords))

    def _is_defined(self, value: Value) -> Truth:
        value = self.vm.resolve(value)
        return truth(self.vm, value) if isinstance(value, Unknown) and value.owner else present(self.vm, value)

    def _default(self, value: Value, arguments: Arguments) -> Value:
        vm, fallback = self.vm, arguments.get(0, "default_value") or EMPTY
        if constant(arguments.get(1, "boolean")):
            return branch(vm, value, lambda: vm.peek(value), lambda: fallback)
        return containers.or_else(vm, vm.resolve(value), fallback)

    def _on_text(self, name: str, value: Value, arguments: Arguments) -> Value | None:
        vm, site = self.vm, arguments.site
        if name in _SAME_WORDS:
            return value
        if name == "tojson":
            indent = arguments.get(0, "indent") or NONE
            return self._call("json.dumps", site, value, indent=indent, sort_keys=TRUE)
        if name == "format":
            values = items_of(arguments.positional, vm.context, site, "tuple")
            named = Table(dict(arguments.keywords.items()), vm.context, site)
            return operate(vm, "%", value, named if named.entries else values, site, (site, site))
        if name == "indent":
            return self._indented(value, arguments)
        if name in _METHODS:
            text = value if name == "items" or isinstance(value, Unknown) else place(vm, value, site)
            return value if value is MISSING else vm.call_method(text, _METHODS[name], arguments)
        return None

    def _indented(self, value: Value, arguments: Arguments) -> Value:
        vm, site = self.vm, arguments.site
        width = constant(arguments.get(0, "width"), (int, str))
        margin = (width if isinstance(width, str) else " " * min(4 if width is None else width, 99))[:_WIDEST_INDENT]
        if size(value) * _WIDEST_INDENT > MAX_CHARACTERS:
            return value

        def indent(piece: Const) -> Value:
            return Const(re.sub(r"\n(?=[^\n])", lambda _: f"\n{margin}", str(piece.value)), piece.site)

        first = Const(margin if constant(arguments.get(1, "first")) else "")
        return join(vm, EMPTY, [Item(first), Item(map_literals(vm, value, indent, site))], site)

    def _on_items(self, name: str, value: Value, arguments: Arguments) -> Value | None:
        vm, site = self.vm, arguments.site
        if name in _FUNCTIONS:
            return self._call(_FUNCTIONS[name], site, value)
        if name in ("first", "last"):
            return containers.subscript(vm, value, Const(0 if name == "first" else -1), site)
        if name in ("sort", "dictsort"):
            pairs = vm.call_method(value, "items", Arguments(site)) if name == "dictsort" else value
            return self._sorted(pairs, arguments)
        if name == "attr":
            return vm.attribute(value, literal(vm, arguments.get(0)) or "", site)
        if name == "join":
            attribute = arguments.get(1, "attribute")
            texts = self._each(value, site, lambda each: [Item(place(vm, self._at(each, attribute, site), site))])
            return join(vm, arguments.get(0, "d") or EMPTY, texts.items, site)
        if name == "map":
            return self._each(value, site, lambda each: [Item(self._mapped(each, arguments))])
        if name in ("select", "reject", "selectattr", "rejectattr"):
            return self._each(value, site, lambda each: self._selected(name, each, arguments))
        return None

    def _each(self, value: Value, site: Site, work: Callable[[Value], list[Item]]) -> Items:
        found: list[Item] = []
        for each in containers.elements(self.vm, value, site):
            found += [each] if each.spread or self.vm.problem else containers.under(each.entries, work(each.value))
        return Items(found, self.vm.context, site)

    def _at(self, value: Value, attribute: Value | None, site: Site) -> Value:
        for name in str(constant(attribute)).split(".")[:9] if attribute else ():
            is_index = name.isdecimal() and len(name) < 9
            value = item(self.vm, value, Const(int(name)), site) if is_index else member(self.vm, value, name, site)
        return value

    def _mapped(self, value: Value, arguments: Arguments) -> Value:
        site = arguments.site
        if name := literal(self.vm, arguments.get(0)):
            return self.apply(name, Arguments(site, [value, *arguments.positional[1:]], arguments.keywords))
        found = self._at(value, arguments.get(None, "attribute"), site)
        return containers.or_else(self.vm, found, arguments.get(None, "default") or MISSING)

    def _selected(self, name: str, value: Value, arguments: Arguments) -> list[Item]:
        vm, site, given = self.vm, arguments.site, list(arguments.positional)
        subject = self._at(value, given.pop(0), site) if name.endswith("attr") and given else value
        passes = self.test(literal(vm, given[0]) or "", Arguments(site, [subject, *given[1:]])) if given else subject
        outcome = truth(vm, vm.resolve(passes))
        outcome = negate(outcome) if name.startswith("reject") else outcome
        return [Item(value, (outcome,))] if isinstance(outcome, Guard) else [Item(value)] if outcome else []

    def _sorted(self, value: Value, arguments: Arguments) -> Value:
        vm, site = self.vm, arguments.site
        items = containers.in_stable_order(containers.elements(vm, value, site))
        keys = [vm.resolve(self._at(each.value, arguments.get(None, "attribute"), site)) for each in items]
        known = [
            constant(vm.resolve(key.items[0].value) if isinstance(key, Items) and key.items else key) for key in keys
        ]
        if {type(key) for key in known} in ({str}, {int}, {float}):
            ranks = [key.lower() if isinstance(key, str) else key for key in known]
            backwards = bool(constant(arguments.get(0, "reverse"), bool))
            items = [items[n] for n in sorted(range(len(items)), key=ranks.__getitem__, reverse=backwards)]
        return Items(items, vm.context, site)
