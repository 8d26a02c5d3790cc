"""Binary operators."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from promptlint.index.module import Module
from promptlint.index.sending import within
from promptlint.interpreter import containers, strings
from promptlint.interpreter.container_methods import set_algebra
from promptlint.interpreter.logic import size
from promptlint.interpreter.text import MAX_CHARACTERS, TOO_LONG, concat, is_text, place
from promptlint.interpreter.values import (
    Arguments,
    Const,
    Deferred,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_SPECIAL = {"+": "__add__", "|": "__or__"}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": lambda base, power: base ** min(power, 64),
}


def operate(vm: "Interpreter", symbol: str, left: Value, right: Value, site: Site, sites: tuple[Site, Site]) -> Value:
    left, right = vm.peek(left), vm.peek(right)
    first = vm.resolve(left) if symbol == "+" and _may_be_a_template(vm, left) else left
    if isinstance(first, Native) and (result := first.operate(vm, symbol, right, False, site)):
        return result
    if symbol == "+" and (_is_text(vm, left) or _is_text(vm, right)):
        operands = zip((left, right), sites, strict=True)
        return concat([value if _is_text(vm, value) else place(vm, value, at) for value, at in operands], site)
    if symbol == "+" and (isinstance(left, Items) or isinstance(right, Items)):
        items = containers.elements(vm, left, sites[0]) + containers.elements(vm, right, sites[1])
        return Items(items[: containers.MAX_ITEMS], vm.context, site)
    if symbol == "%" and is_text(left):
        return strings.format_percent(vm, left, right, site)

    def known(one: Value, other: Value) -> Value:
        if symbol == "+" and any(is_text(each) or isinstance(each, Items) for each in (one, other)):
            return operate(vm, symbol, one, other, site, sites)
        return _operate(vm, symbol, one, other, site) or Unknown("", site, (one, other), operator=symbol)

    name = getattr(left, "name", "")
    return vm.later(left, name, site, lambda one: vm.later(right, name, site, lambda other: known(one, other)))


def _may_be_a_template(vm: "Interpreter", value: Value) -> bool:
    if type(value) is not Deferred or not isinstance(module := value.site.file, Module):
        return False
    return value.is_call and bool(within(vm.sending.sinks.seeds(module), value.site.start, value.site.end))


def _is_text(vm: "Interpreter", value: Value) -> bool:
    return any(map(is_text, vm.options(value)))


def _operate(vm: "Interpreter", symbol: str, left: Value, right: Value, site: Site) -> Value | None:
    for native, other, reflected in ((left, right, False), (right, left, True)):
        if isinstance(native, Native) and (result := native.operate(vm, symbol, other, reflected, site)):
            return result
    if isinstance(left, Instance) and symbol in _SPECIAL:
        return vm.call_method(left, _SPECIAL[symbol], Arguments(site, [right]))
    if symbol == "%" and is_text(left):
        return strings.format_percent(vm, left, right, site)
    numbers = [constant(each, (int, float)) for each in (left, right)]
    if None not in numbers and symbol in _ARITHMETIC and all(abs(each) < 10**18 for each in numbers):
        try:
            result = _ARITHMETIC[symbol](*numbers)
            return Const(result, site) if isinstance(result, int | float) else None
        except ArithmeticError:
            return None
    if symbol == "*":
        return _repeated(vm, right, left, site) if numbers[0] is not None else _repeated(vm, left, right, site)
    if symbol == "|" and (isinstance(left, Table) or isinstance(right, Table)):
        table = Table({}, vm.context, site)
        for source in (left, right):
            containers.merge(vm, table, source, site)
        return table
    if symbol in ("|", "&", "-", "^") and (isinstance(left, Items) or isinstance(right, Items)):
        return set_algebra(vm, symbol, left, right, site)
    return None


def _repeated(vm: "Interpreter", value: Value, count: Value, site: Site) -> Value | None:
    times = constant(count, int)
    if times is None:
        return None
    if isinstance(value, Items):
        return (
            Items(value.items * times, vm.context, site) if len(value.items) * times <= containers.MAX_ITEMS else None
        )
    if not is_text(value):
        return None
    if max(size(value), 1) * times > MAX_CHARACTERS:
        return Unknown("", site, why=TOO_LONG)
    return (
        Const(value.value * times, value.site)
        if isinstance(value, Const)
        else concat([value] * min(times, 10_001), site)
    )
