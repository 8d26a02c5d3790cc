"""Runs each kind of statement. Both arms of an undecided branch run, and their variables are merged."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from promptlint.flow import (
    attributes,
    calls,
    classes,
    container_methods,
    containers,
    expressions,
    following,
    functions,
    loops,
)
from promptlint.flow.logic import choose, overwrite, truth, undecided
from promptlint.flow.operators import operate
from promptlint.flow.scopes import Variables, bind_imports
from promptlint.flow.values import (
    MISSING,
    NONE,
    Const,
    Context,
    Guard,
    Items,
    Lazy,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.module import Module

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_MEMO_TEST = re.compile(r"[\w.]+ +(not +)?in +([\w.]*(?:cache|loaded))$", re.I)
_NOW_AND_THEN = re.compile(r"(?:time|monotonic|\bnow)(?:\(\))? *- *[^<>]+>|% *(?:[1-9]\d+|[\w.]*[a-zA-Z]) *== *0")
_FIRST_USE = re.compile(
    r"not +([\w.]+)$|([\w.]+) +is +None\b|[\w.]+ +not +in +([\w.]+)$|len\(([\w.]+)\) *== *0|not hasattr\((self)"
)


def execute(m: "Machine", body: list[ir.Stmt]) -> bool:
    kept = m.frame.kept
    for statement in body:
        if type(statement) is ir.Unparsed:
            if statement.keyword == "raise":
                return True
            if (
                kept is not None
                and statement.start not in kept
                and not statement.source.startswith(("break", "continue", "global ", "nonlocal "))
            ):
                if statement.keyword == "return":
                    return _return(m, ir.Return(statement.file, statement.start, statement.end, None))
                continue
            if statement.name:
                m.frame.variables[statement.name] = (classes if statement.keyword == "class" else functions).define(
                    m, statement
                )
                continue
            assert isinstance(statement.file, Module)
            statement = statement.file.lower(statement)
        m.steps -= 2
        if _EXECUTORS[type(statement)](m, statement):
            return True
    return False


def assign(m: "Machine", target: ir.Expr, value: Value) -> None:
    match target:
        case ir.Name():
            _assign_name(m, target.name, value)
        case ir.Attribute():
            m.change(
                m.evaluate(target.owner), target, lambda owner: attributes.write(m, owner, target.name, value, target)
            )
            m.watcher.kept(m, target.name, value, target)
        case ir.Subscript(index=ir.Slice() as cut):
            bounds = expressions.bounds(m, cut)
            m.change(
                m.evaluate(target.owner),
                target,
                lambda owner: container_methods.store_slice(m, owner, bounds, value, target),
            )
        case ir.Subscript():
            key = m.evaluate(target.index)
            m.change(
                m.evaluate(target.owner), target, lambda owner: container_methods.store(m, owner, key, value, target)
            )
            if name := constant(key, str):
                m.watcher.kept(m, f"[{name}]", value, target)
        case ir.Display():
            _unpack(m, target, value)


def _unpack(m: "Machine", target: ir.Display, value: Value) -> None:
    count, after_star = len(target.elements), False
    for position, element in enumerate(target.elements):
        if isinstance(element, ir.Starred):
            limits: list[Value] = [Const(position), Const(position + 1 - count or None), NONE]
            after_star = True
            assign(
                m, element.value, m.later(value, "", element, partial(containers.sliced, m, bounds=limits, site=target))
            )
        else:
            assign(m, element, containers.subscript(m, value, Const(position - count * after_star), element))


def _assign_name(m: "Machine", name: str, value: Value) -> None:
    if isinstance(value, Unknown | Lazy) and not value.alias:
        value.alias = name
    frame = m.frame
    if name not in frame.outer:
        frame.variables[name] = value
        return
    owner = frame.parent
    while owner and name not in owner.variables:
        owner = owner.parent
    namespace = m.namespace(frame.namespace.module)
    owner = owner or namespace.live
    variables = owner.variables if owner else namespace.values
    old = variables.get(name, MISSING) if owner else namespace.get(m, name) or MISSING
    variables[name] = overwrite(m, old, value, m.context.since(owner.start if owner else m.root))


def _assign(m: "Machine", node: ir.Assign) -> None:
    if node.value is not None:
        value = m.evaluate(node.value)
        if node.annotation:
            value = classes.annotated(m, value, node.annotation)
        for target in node.targets:
            assign(m, target, value)


def _update(m: "Machine", node: ir.Update) -> None:
    old, value = m.evaluate(node.target), m.evaluate(node.value)
    known = m.resolve(old) if isinstance(m.peek(value), Items) else m.peek(old)
    if isinstance(known, Unknown) and isinstance(m.peek(value), Items) and node.operator == "+":
        known = containers.as_items(m, known)
    if isinstance(known, Items) and known.kind != "tuple" and node.operator in "+|":
        container_methods.grow(m, known, containers.elements(m, value, node.value), node.target.source)
    elif isinstance(known, Table):
        containers.merge(m, known, value, node)
    elif constant(value, int) and node.operator in "+-" and _outlives_the_request(m, node.target):
        assign(m, node.target, m.made(Kind.COUNTER, Lifetime.REQUEST, f"the counter `{node.target.source}`", node))
    else:
        assign(m, node.target, operate(m, node.operator, old, value, node, (node.target, node.value)))


def _outlives_the_request(m: "Machine", target: ir.Expr) -> bool:
    if isinstance(target, ir.Attribute):
        return bool(m.context.loops) or target.owner.source == "cls"
    return target.source in m.frame.outer and not (m.frame.parent and m.frame.parent.function)


def _return(m: "Machine", node: ir.Return) -> bool:
    value = m.evaluate(node.value) if node.value else NONE
    m.frame.returns.append((m.context.since(m.frame.start), value))
    if not m.context.calls and m.frame.function and node.value:
        m.watcher.kept(m, f"{m.frame.function.definition.name}()", value, node.value)
    return True


def _jump(m: "Machine", node: ir.Jump) -> bool:
    if node.kind != "raise":
        m.frame.jumps.append((m.context, dict(m.frame.variables)))
    return True


def merge(guard: Guard, yes: Variables, no: Variables) -> Variables:
    merged = dict(no)
    for name, value in yes.items():
        other = no.get(name)
        if other is not value:
            merged[name] = value if other is None else choose(guard, value, other)
    return merged


def _fork(m: "Machine", guard: Guard, yes: list[ir.Stmt], no: list[ir.Stmt], inside: Context) -> bool:
    frame, before, outer = m.frame, m.frame.variables, m.context
    frame.variables, m.context = dict(before), inside
    yes_leaves = execute(m, yes)
    yes_variables, yes_context = frame.variables, m.context
    frame.variables, m.context = before, outer.inside(guard.negated)
    no_leaves = execute(m, no)
    if no_leaves:
        frame.variables, m.context = yes_variables, yes_context
    elif not yes_leaves:
        frame.variables, m.context = merge(guard, yes_variables, frame.variables), outer
    return yes_leaves and no_leaves


def _if(m: "Machine", node: ir.If) -> bool:
    if (memo := _MEMO_TEST.match(node.test.source)) and node.body and not node.otherwise:
        # A memo holds what its first use put there.
        if memo[1] and _fills_once(m, node):
            return m.at(m.context.capped(Lifetime.SESSION), lambda: execute(m, node.body))
        if not memo[1] and node.body[-1].source.startswith(f"return {memo[2]}["):
            return False
    guard = truth(m, m.evaluate(node.test))
    if isinstance(guard, bool):
        return execute(m, node.body if guard else node.otherwise)
    inside, fills_once = m.context.inside(guard), _fills_once(m, node)
    if fills_once and not m.frame.outer.isdisjoint(node.test.source.split()):
        inside = inside.capped(Lifetime.PROCESS)
    return _fork(
        m,
        guard,
        node.body,
        node.otherwise,
        inside.capped(Lifetime.SESSION) if fills_once or _NOW_AND_THEN.search(node.test.source) else inside,
    )


def _fills_once(m: "Machine", node: ir.If) -> bool:
    """`if self.prompt is None: self.prompt = ...` makes its value once, and keeps it."""
    found = _FIRST_USE.match(node.test.source)
    if not found or not node.body:
        return False
    name = next(filter(None, found.groups()))
    is_rebound_local = "." not in name and name in m.frame.variables
    writes = r"(?:\[.*\] *=[^=]|\.append\(|\.insert\(|\.\w+ *=[^=]" + (")" if is_rebound_local else r"| *=[^=])")
    return bool(
        re.search(rf"(?<![\w.]){re.escape(name)}{writes}", node.file.text[node.body[0].start : node.body[-1].end])
    )


def _try(m: "Machine", node: ir.Try) -> bool:
    """Handlers are error paths: they run only for the requests in them."""
    before, outer = dict(m.frame.variables), m.context
    is_ignored = any(each[0].source.startswith("pass") for each in node.handlers if each)
    if is_ignored and len(node.body) == 1 and node.body[0].source.startswith("return "):
        # A look-up that is expected to fail: what follows it is no error path.
        works = undecided(m, Unknown("", node))
        return _fork(m, works, node.body, [], outer.inside(works))
    leaves = execute(m, node.body)
    for handler in node.handlers:
        if handler and not m.quiet and not m.context.calls and following.may_send(m, handler[0], handler[-1].end):
            frame = m.frame.snapshot()
            frame.variables = {**frame.variables, **before}
            m.at(outer.inside(undecided(m, Unknown("", node))), partial(execute, m, handler), frame)
    return execute(m, node.final) or leaves


def _evaluate(m: "Machine", node: ir.Evaluate) -> None:
    if isinstance(node.value, ir.Call):
        calls.evaluate(m, node.value, for_effect=True)
    else:
        m.evaluate(node.value)


def _delete(m: "Machine", node: ir.Delete) -> None:
    if isinstance(node.target, ir.Subscript):
        assign(m, node.target, MISSING)


def _function(m: "Machine", node: ir.Function) -> None:
    m.frame.variables[node.name] = functions.define(m, node)


_EXECUTORS: dict[type[ir.Stmt], Callable[["Machine", Any], bool | None]] = {
    ir.Assign: _assign,
    ir.Broken: lambda m, node: None,
    ir.Delete: _delete,
    ir.Evaluate: _evaluate,
    ir.For: loops.for_loop,
    ir.Function: _function,
    ir.Group: lambda m, node: execute(m, node.body),
    ir.If: _if,
    ir.Import: bind_imports,
    ir.Jump: _jump,
    ir.Outer: lambda m, node: m.frame.outer.update(node.names),
    ir.Return: _return,
    ir.Stmt: lambda m, node: None,
    ir.Try: _try,
    ir.Update: _update,
    ir.While: loops.while_loop,
}
