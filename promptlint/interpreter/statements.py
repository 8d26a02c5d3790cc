"""Runs each kind of statement. Both arms of an undecided branch run, and their variables are merged."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from promptlint.interpreter import (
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
from promptlint.interpreter.logic import choose, overwrite, truth, undecided
from promptlint.interpreter.operators import operate
from promptlint.interpreter.scopes import Variables, bind_imports
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Const,
    Context,
    Deferred,
    Guard,
    Items,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.module import Module

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MEMO_TEST = re.compile(r"[\w.]+ +(not +)?in +([\w.]*(?:cache|loaded))$", re.I)
_NOW_AND_THEN = re.compile(r"(?:time|monotonic|\bnow)(?:\(\))? *- *[^<>]+>|% *(?:[1-9]\d+|[\w.]*[a-zA-Z]) *== *0")
_FIRST_USE = re.compile(
    r"not +([\w.]+)$|([\w.]+) +is +None\b|[\w.]+ +not +in +([\w.]+)$|len\(([\w.]+)\) *== *0|not hasattr\((self)"
)


def execute(vm: "Interpreter", body: list[ir.Stmt]) -> bool:
    kept = vm.frame.kept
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
                    return _return(vm, ir.Return(statement.file, statement.start, statement.end, None))
                continue
            if statement.name:
                vm.frame.variables[statement.name] = (classes if statement.keyword == "class" else functions).define(
                    vm, statement
                )
                continue
            assert isinstance(statement.file, Module)
            statement = statement.file.lower(statement)
        vm.steps -= 2
        if _EXECUTORS[type(statement)](vm, statement):
            return True
    return False


def assign(vm: "Interpreter", target: ir.Expr, value: Value) -> None:
    match target:
        case ir.Name():
            _assign_name(vm, target.name, value)
        case ir.Attribute():
            vm.change(
                vm.evaluate(target.owner), target, lambda owner: attributes.write(vm, owner, target.name, value, target)
            )
            vm.watcher.kept(vm, target.name, value, target)
        case ir.Subscript(index=ir.Slice() as cut):
            bounds = expressions.bounds(vm, cut)
            vm.change(
                vm.evaluate(target.owner),
                target,
                lambda owner: container_methods.store_slice(vm, owner, bounds, value, target),
            )
        case ir.Subscript():
            key = vm.evaluate(target.index)
            vm.change(
                vm.evaluate(target.owner), target, lambda owner: container_methods.store(vm, owner, key, value, target)
            )
            if name := constant(key, str):
                vm.watcher.kept(vm, f"[{name}]", value, target)
        case ir.Display():
            _unpack(vm, target, value)


def _unpack(vm: "Interpreter", target: ir.Display, value: Value) -> None:
    count, after_star = len(target.elements), False
    for position, element in enumerate(target.elements):
        if isinstance(element, ir.Starred):
            limits: list[Value] = [Const(position), Const(position + 1 - count or None), NONE]
            after_star = True
            assign(
                vm,
                element.value,
                vm.later(value, "", element, partial(containers.sliced, vm, bounds=limits, site=target)),
            )
        else:
            assign(vm, element, containers.subscript(vm, value, Const(position - count * after_star), element))


def _assign_name(vm: "Interpreter", name: str, value: Value) -> None:
    if isinstance(value, Unknown | Deferred) and not value.alias:
        value.alias = name
    frame = vm.frame
    if name not in frame.outer:
        frame.variables[name] = value
        return
    owner = frame.parent
    while owner and name not in owner.variables:
        owner = owner.parent
    namespace = vm.namespace(frame.namespace.module)
    owner = owner or namespace.live
    variables = owner.variables if owner else namespace.values
    old = variables.get(name, MISSING) if owner else namespace.get(vm, name) or MISSING
    variables[name] = overwrite(vm, old, value, vm.context.since(owner.start if owner else vm.root))


def _assign(vm: "Interpreter", node: ir.Assign) -> None:
    if node.value is not None:
        value = vm.evaluate(node.value)
        if node.annotation:
            value = classes.annotated(vm, value, node.annotation)
        for target in node.targets:
            assign(vm, target, value)


def _update(vm: "Interpreter", node: ir.Update) -> None:
    old, value = vm.evaluate(node.target), vm.evaluate(node.value)
    known = vm.resolve(old) if isinstance(vm.peek(value), Items) else vm.peek(old)
    if isinstance(known, Unknown) and isinstance(vm.peek(value), Items) and node.operator == "+":
        known = containers.as_items(vm, known)
    if isinstance(known, Items) and known.kind != "tuple" and node.operator in "+|":
        container_methods.grow(vm, known, containers.elements(vm, value, node.value), node.target.source)
    elif isinstance(known, Table):
        containers.merge(vm, known, value, node)
    elif constant(value, int) and node.operator in "+-" and _outlives_the_request(vm, node.target):
        assign(vm, node.target, vm.made(Kind.COUNTER, Lifetime.REQUEST, f"the counter `{node.target.source}`", node))
    else:
        assign(vm, node.target, operate(vm, node.operator, old, value, node, (node.target, node.value)))


def _outlives_the_request(vm: "Interpreter", target: ir.Expr) -> bool:
    if isinstance(target, ir.Attribute):
        return bool(vm.context.loops) or target.owner.source == "cls"
    return target.source in vm.frame.outer and not (vm.frame.parent and vm.frame.parent.function)


def _return(vm: "Interpreter", node: ir.Return) -> bool:
    value = vm.evaluate(node.value) if node.value else NONE
    vm.frame.returns.append((vm.context.since(vm.frame.start), value))
    if not vm.context.calls and vm.frame.function and node.value:
        vm.watcher.kept(vm, f"{vm.frame.function.definition.name}()", value, node.value)
    return True


def _jump(vm: "Interpreter", node: ir.Jump) -> bool:
    if node.kind != "raise":
        vm.frame.jumps.append((vm.context, dict(vm.frame.variables)))
    return True


def merge(guard: Guard, yes: Variables, no: Variables) -> Variables:
    merged = dict(no)
    for name, value in yes.items():
        other = no.get(name)
        if other is not value:
            merged[name] = value if other is None else choose(guard, value, other)
    return merged


def _fork(vm: "Interpreter", guard: Guard, yes: list[ir.Stmt], no: list[ir.Stmt], inside: Context) -> bool:
    frame, before, outer = vm.frame, vm.frame.variables, vm.context
    frame.variables, vm.context = dict(before), inside
    yes_leaves = execute(vm, yes)
    yes_variables, yes_context = frame.variables, vm.context
    frame.variables, vm.context = before, outer.inside(guard.negated)
    no_leaves = execute(vm, no)
    if no_leaves:
        frame.variables, vm.context = yes_variables, yes_context
    elif not yes_leaves:
        frame.variables, vm.context = merge(guard, yes_variables, frame.variables), outer
    return yes_leaves and no_leaves


def _if(vm: "Interpreter", node: ir.If) -> bool:
    if (memo := _MEMO_TEST.match(node.test.source)) and node.body and not node.otherwise:
        # A memo holds what its first use put there.
        if memo[1] and _fills_once(vm, node):
            return vm.at(vm.context.capped(Lifetime.SESSION), lambda: execute(vm, node.body))
        if not memo[1] and node.body[-1].source.startswith(f"return {memo[2]}["):
            return False
    guard = truth(vm, vm.evaluate(node.test))
    if isinstance(guard, bool):
        return execute(vm, node.body if guard else node.otherwise)
    inside, fills_once = vm.context.inside(guard), _fills_once(vm, node)
    if fills_once and not vm.frame.outer.isdisjoint(node.test.source.split()):
        inside = inside.capped(Lifetime.PROCESS)
    return _fork(
        vm,
        guard,
        node.body,
        node.otherwise,
        inside.capped(Lifetime.SESSION) if fills_once or _NOW_AND_THEN.search(node.test.source) else inside,
    )


def _fills_once(vm: "Interpreter", node: ir.If) -> bool:
    """`if self.prompt is None: self.prompt = ...` makes its value once, and keeps it."""
    found = _FIRST_USE.match(node.test.source)
    if not found or not node.body:
        return False
    name = next(filter(None, found.groups()))
    is_rebound_local = "." not in name and name in vm.frame.variables
    writes = r"(?:\[.*\] *=[^=]|\.append\(|\.insert\(|\.\w+ *=[^=]" + (")" if is_rebound_local else r"| *=[^=])")
    return bool(
        re.search(rf"(?<![\w.]){re.escape(name)}{writes}", node.file.text[node.body[0].start : node.body[-1].end])
    )


def _try(vm: "Interpreter", node: ir.Try) -> bool:
    """Handlers are error paths: they run only for the requests in them."""
    before, outer = dict(vm.frame.variables), vm.context
    is_ignored = any(each[0].source.startswith("pass") for each in node.handlers if each)
    if is_ignored and len(node.body) == 1 and node.body[0].source.startswith("return "):
        # A look-up that is expected to fail: what follows it is no error path.
        works = undecided(vm, Unknown("", node))
        return _fork(vm, works, node.body, [], outer.inside(works))
    leaves = execute(vm, node.body)
    for handler in node.handlers:
        if handler and not vm.quiet and not vm.context.calls and following.may_send(vm, handler[0], handler[-1].end):
            frame = vm.frame.snapshot()
            frame.variables = {**frame.variables, **before}
            vm.at(outer.inside(undecided(vm, Unknown("", node))), partial(execute, vm, handler), frame)
    return execute(vm, node.final) or leaves


def _evaluate(vm: "Interpreter", node: ir.Evaluate) -> None:
    if isinstance(node.value, ir.Call):
        calls.evaluate(vm, node.value, for_effect=True)
    else:
        vm.evaluate(node.value)


def _delete(vm: "Interpreter", node: ir.Delete) -> None:
    if isinstance(node.target, ir.Subscript):
        assign(vm, node.target, MISSING)


def _function(vm: "Interpreter", node: ir.Function) -> None:
    vm.frame.variables[node.name] = functions.define(vm, node)


_EXECUTORS: dict[type[ir.Stmt], Callable[["Interpreter", Any], bool | None]] = {
    ir.Assign: _assign,
    ir.Broken: lambda vm, node: None,
    ir.Delete: _delete,
    ir.Evaluate: _evaluate,
    ir.For: loops.for_loop,
    ir.Function: _function,
    ir.Group: lambda vm, node: execute(vm, node.body),
    ir.If: _if,
    ir.Import: bind_imports,
    ir.Jump: _jump,
    ir.Outer: lambda vm, node: vm.frame.outer.update(node.names),
    ir.Return: _return,
    ir.Stmt: lambda vm, node: None,
    ir.Try: _try,
    ir.Update: _update,
    ir.While: loops.while_loop,
}
