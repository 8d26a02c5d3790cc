"""Evaluates each kind of expression."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from promptlint.interpreter import calls, containers, functions, loops, strings
from promptlint.interpreter.logic import as_value, choose, compare, conjunction, disjunction, negate, truth
from promptlint.interpreter.operators import operate
from promptlint.interpreter.scopes import lookup
from promptlint.interpreter.text import concat, literal
from promptlint.interpreter.values import NONE, Choice, Const, Item, Items, Table, Unknown, Value, constant
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def branch(vm: "Interpreter", test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    guard = truth(vm, test)
    if isinstance(guard, bool):
        return then() if guard else otherwise()
    return choose(guard, vm.at(vm.context.inside(guard), then), vm.at(vm.context.inside(guard.negated), otherwise))


def bounds(vm: "Interpreter", node: ir.Slice) -> list[Value]:
    return [vm.evaluate(each) if each else NONE for each in (node.lower, node.upper, node.step)]


def _field(vm: "Interpreter", node: ir.Field) -> Value:
    spec = literal(vm, vm.evaluate(node.spec)) if node.spec else ""
    return strings.field(vm, vm.evaluate(node.value), node.conversion, spec, node)


def _subscript(vm: "Interpreter", node: ir.Subscript) -> Value:
    owner = vm.evaluate(node.owner)
    if not isinstance(node.index, ir.Slice):
        return containers.subscript(vm, owner, vm.evaluate(node.index), node)
    limits = bounds(vm, node.index)
    return vm.later(owner, getattr(owner, "name", ""), node, lambda whole: containers.sliced(vm, whole, limits, node))


def _binary(vm: "Interpreter", node: ir.Binary) -> Value:
    return operate(vm, node.operator, vm.evaluate(node.left), vm.evaluate(node.right), node, (node.left, node.right))


def _unary(vm: "Interpreter", node: ir.Unary) -> Value:
    value = vm.evaluate(node.value)
    if node.operator == "not":
        return as_value(negate(truth(vm, value)))

    def negative(value: Value) -> Value:
        number = constant(value, (int, float))
        return Unknown("", node, (value,), operator="negative") if number is None else Const(-number, node)

    return vm.later(value, "", node, negative) if node.operator == "-" else value


def _logical(vm: "Interpreter", node: ir.Logical) -> Value:
    left, is_and = vm.evaluate(node.left), node.operator == "and"
    first = truth(vm, left)
    if isinstance(first, bool):
        return vm.evaluate(node.right) if first == is_and else vm.peek(left)
    goes_on = first if is_and else first.negated
    right = vm.at(vm.context.inside(goes_on), lambda: vm.evaluate(node.right))
    whole = choose(goes_on, right, vm.at(vm.context.inside(goes_on.negated), lambda: vm.peek(left)))
    if isinstance(whole, Choice) and whole.cond is first.cond:
        whole.truth = (conjunction if is_and else disjunction)(vm, [first, truth(vm, right)])
    return whole


def _conditional(vm: "Interpreter", node: ir.Conditional) -> Value:
    return branch(vm, vm.evaluate(node.test), lambda: vm.evaluate(node.then), lambda: vm.evaluate(node.otherwise))


def _items(vm: "Interpreter", node: ir.Expr) -> list[Item]:
    if isinstance(node, ir.Starred):
        return containers.elements(vm, vm.evaluate(node.value), node.value)
    return [Item(vm.evaluate(node))]


def _display(vm: "Interpreter", node: ir.Display) -> Value:
    return Items([item for element in node.elements for item in _items(vm, element)], vm.context, node, node.kind)


def _dict_display(vm: "Interpreter", node: ir.DictDisplay) -> Value:
    table = Table({}, vm.context, node)
    for key, value in node.entries:
        if key is None:
            containers.merge(vm, table, vm.evaluate(value), value)
        elif isinstance(key, ir.Literal):
            table.entries[key.value], table.sites[key.value] = vm.evaluate(value), value
        else:
            containers.put(vm, table, vm.evaluate(key), vm.evaluate(value), value)
    vm.note_record(table)
    return table


def _walrus(vm: "Interpreter", node: ir.Walrus) -> Value:
    vm.frame.variables[node.name] = value = vm.evaluate(node.value)
    return value


def _yield(vm: "Interpreter", node: ir.Yield) -> Value:
    if vm.frame.yields is not None:
        containers.add(vm, vm.frame.yields, _items(vm, node.value))
    return NONE


EVALUATORS: dict[type[ir.Expr], Callable[["Interpreter", Any], Value]] = {
    ir.Attribute: lambda vm, node: vm.attribute(vm.evaluate(node.owner), node.name, node),
    ir.Binary: _binary,
    ir.Call: calls.evaluate,
    ir.Compare: lambda vm, node: compare(vm, node.operator, vm.evaluate(node.left), vm.evaluate(node.right), node),
    ir.Comprehension: loops.comprehension,
    ir.Conditional: _conditional,
    ir.DictDisplay: _dict_display,
    ir.Display: _display,
    ir.Expr: lambda vm, node: Unknown("", node),
    ir.Field: _field,
    ir.Interpolation: lambda vm, node: concat([vm.evaluate(part) for part in node.parts], node),
    ir.Lambda: lambda vm, node: functions.define(vm, node.function),
    ir.Literal: lambda vm, node: Const(node.value, node),
    ir.Logical: _logical,
    ir.Name: lambda vm, node: lookup(vm, node.name, node),
    ir.Slice: lambda vm, node: Unknown("", node),
    ir.Starred: lambda vm, node: vm.evaluate(node.value),
    ir.Subscript: _subscript,
    ir.Unary: _unary,
    ir.Walrus: _walrus,
    ir.Yield: _yield,
}
