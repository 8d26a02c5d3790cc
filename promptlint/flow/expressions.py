"""Evaluates each kind of expression."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from promptlint.flow import calls, containers, loops, strings
from promptlint.flow.logic import as_value, choose, compare, conjunction, disjunction, negate, truth
from promptlint.flow.operators import operate
from promptlint.flow.scopes import lookup
from promptlint.flow.text import concat, literal
from promptlint.flow.values import NONE, Choice, Closure, Const, Item, Items, Table, Unknown, Value, constant
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


def branch(m: "Machine", test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    guard = truth(m, test)
    if isinstance(guard, bool):
        return then() if guard else otherwise()
    return choose(guard, m.at(m.context.inside(guard), then), m.at(m.context.inside(guard.negated), otherwise))


def bounds(m: "Machine", node: ir.Slice) -> list[Value]:
    return [m.evaluate(each) if each else NONE for each in (node.lower, node.upper, node.step)]


def _field(m: "Machine", node: ir.Field) -> Value:
    spec = literal(m, m.evaluate(node.spec)) if node.spec else ""
    return strings.field(m, m.evaluate(node.value), node.conversion, spec, node)


def _subscript(m: "Machine", node: ir.Subscript) -> Value:
    owner = m.evaluate(node.owner)
    if not isinstance(node.index, ir.Slice):
        return containers.subscript(m, owner, m.evaluate(node.index), node)
    limits = bounds(m, node.index)
    return m.later(owner, getattr(owner, "name", ""), node, lambda whole: containers.sliced(m, whole, limits, node))


def _binary(m: "Machine", node: ir.Binary) -> Value:
    return operate(m, node.operator, m.evaluate(node.left), m.evaluate(node.right), node, (node.left, node.right))


def _unary(m: "Machine", node: ir.Unary) -> Value:
    value = m.evaluate(node.value)
    if node.operator == "not":
        return as_value(negate(truth(m, value)))

    def negative(value: Value) -> Value:
        number = constant(value, (int, float))
        return Unknown("", node, (value,), operator="negative") if number is None else Const(-number, node)

    return m.later(value, "", node, negative) if node.operator == "-" else value


def _logical(m: "Machine", node: ir.Logical) -> Value:
    left, is_and = m.evaluate(node.left), node.operator == "and"
    first = truth(m, left)
    if isinstance(first, bool):
        return m.evaluate(node.right) if first == is_and else m.peek(left)
    goes_on = first if is_and else first.negated
    right = m.at(m.context.inside(goes_on), lambda: m.evaluate(node.right))
    whole = choose(goes_on, right, m.at(m.context.inside(goes_on.negated), lambda: m.peek(left)))
    if isinstance(whole, Choice) and whole.cond is first.cond:
        whole.truth = (conjunction if is_and else disjunction)(m, [first, truth(m, right)])
    return whole


def _conditional(m: "Machine", node: ir.Conditional) -> Value:
    return branch(m, m.evaluate(node.test), lambda: m.evaluate(node.then), lambda: m.evaluate(node.otherwise))


def _items(m: "Machine", node: ir.Expr) -> list[Item]:
    if isinstance(node, ir.Starred):
        return containers.elements(m, m.evaluate(node.value), node.value)
    return [Item(m.evaluate(node))]


def _display(m: "Machine", node: ir.Display) -> Value:
    return Items([item for element in node.elements for item in _items(m, element)], m.context, node, node.kind)


def _dict_display(m: "Machine", node: ir.DictDisplay) -> Value:
    table = Table({}, m.context, node)
    for key, value in node.entries:
        if key is None:
            containers.merge(m, table, m.evaluate(value), value)
        elif isinstance(key, ir.Literal):
            table.entries[key.value], table.sites[key.value] = m.evaluate(value), value
        else:
            containers.put(m, table, m.evaluate(key), m.evaluate(value), value)
    m.note_record(table)
    return table


def _walrus(m: "Machine", node: ir.Walrus) -> Value:
    m.frame.variables[node.name] = value = m.evaluate(node.value)
    return value


def _yield(m: "Machine", node: ir.Yield) -> Value:
    if m.frame.yields is not None:
        containers.add(m, m.frame.yields, _items(m, node.value))
    return NONE


EVALUATORS: dict[type[ir.Expr], Callable[["Machine", Any], Value]] = {
    ir.Attribute: lambda m, node: m.attribute(m.evaluate(node.owner), node.name, node),
    ir.Binary: _binary,
    ir.Call: calls.evaluate,
    ir.Compare: lambda m, node: compare(m, node.operator, m.evaluate(node.left), m.evaluate(node.right), node),
    ir.Comprehension: loops.comprehension,
    ir.Conditional: _conditional,
    ir.DictDisplay: _dict_display,
    ir.Display: _display,
    ir.Expr: lambda m, node: Unknown("", node),
    ir.Field: _field,
    ir.Interpolation: lambda m, node: concat([m.evaluate(part) for part in node.parts], node),
    ir.Lambda: lambda m, node: Closure(node.function, m.frame),
    ir.Literal: lambda m, node: Const(node.value, node),
    ir.Logical: _logical,
    ir.Name: lambda m, node: lookup(m, node.name, node),
    ir.Slice: lambda m, node: Unknown("", node),
    ir.Starred: lambda m, node: m.evaluate(node.value),
    ir.Subscript: _subscript,
    ir.Unary: _unary,
    ir.Walrus: _walrus,
    ir.Yield: _yield,
}
