"""Runs each kind of statement. Both arms of an undecided branch run, and their variables are merged."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from promptlint.index.module import module_of, walk
from promptlint.index.outline import Statement
from promptlint.interpreter import (
    attributes,
    calls,
    classes,
    container_methods,
    containers,
    expressions,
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
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_LOOKUP_ERRORS = ("ImportError", "ModuleNotFoundError", "KeyError", "FileNotFoundError")
_ALWAYS_RUN = ("raise", "break", "continue", "global", "nonlocal")
_RARE = 10  # one round in this many


def execute(vm: "Interpreter", body: list[ir.Stmt]) -> bool:
    frame = vm.frame
    for statement in body:
        if type(statement) is Statement:
            keyword = statement.keyword
            if frame.plan and statement not in frame.plan.kept and keyword not in _ALWAYS_RUN:
                if keyword == "return":
                    return _return(vm, ir.Return(statement.file, statement.start, statement.end, None))
                continue
            frame.statement = statement
            if statement.name:
                frame.variables[statement.name] = (classes if keyword == "class" else functions).define(vm, statement)
                continue
            statement = module_of(statement).lower(statement)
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
        container_methods.grow(vm, known, containers.elements(vm, value, node.value), ir.dotted(node.target))
    elif isinstance(known, Table):
        containers.merge(vm, known, value, node)
    elif constant(value, int) and node.operator in "+-" and _outlives_the_request(vm, node.target):
        assign(
            vm, node.target, vm.made(Kind.COUNTER, Lifetime.REQUEST, f"the counter `{ir.dotted(node.target)}`", node)
        )
    else:
        assign(vm, node.target, operate(vm, node.operator, old, value, node, (node.target, node.value)))


def _outlives_the_request(vm: "Interpreter", target: ir.Expr) -> bool:
    if isinstance(target, ir.Attribute):
        return bool(vm.context.loops) or ir.dotted(target.owner) == "cls"
    return ir.dotted(target) in vm.frame.outer and not (vm.frame.parent and vm.frame.parent.function)


def _return(vm: "Interpreter", node: ir.Return) -> bool:
    value = vm.evaluate(node.value) if node.value else NONE
    vm.frame.returns.append((vm.context.since(vm.frame.start), value))
    if not vm.context.calls and vm.frame.function and node.value and vm.reads_a_prompt(node):
        vm.watcher.kept(vm, f"{vm.frame.function.definition.name}()", value, node.value)
    return True


def _jump(vm: "Interpreter", node: ir.Jump) -> bool:
    if node.kind != "raise":
        vm.frame.jumps.append((vm.context, dict(vm.frame.variables), node.kind == "break"))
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
    subject, changed = _lacking(node.test), _changes_in(node.body)
    is_local = subject in vm.frame.variables
    fills_once = any(name == subject and not (is_local and kind == "bind") for name, kind in changed)
    if isinstance(node.test, ir.Compare) and not node.otherwise:
        # A memo holds what its first use put there.
        if node.test.operator == "not in" and (subject, "store") in changed and not is_local:
            return vm.at(
                vm.context.capped(Lifetime.SESSION if "." in subject else Lifetime.PROCESS),
                lambda: execute(vm, node.body),
            )
        if node.test.operator == "in" and _returns_from_memo(vm, node, ir.dotted(node.test.right)):
            return False
    guard = truth(vm, vm.evaluate(node.test))
    if isinstance(guard, bool):
        return execute(vm, node.body if guard else node.otherwise)
    inside = vm.context.inside(guard)
    if fills_once or _is_now_and_then(vm, node.test):
        inside = inside.capped(Lifetime.PROCESS if subject in vm.frame.outer else Lifetime.SESSION)
    return _fork(vm, guard, node.body, node.otherwise, inside)


def _changes_in(body: Sequence[ir.Stmt]) -> set[tuple[str, str]]:
    """What a block changes, and how."""
    inside = walk([each for each in body if isinstance(each, Statement)])
    changes = (change for each in inside for change in each.facts.changes)
    return {(".".join(each.chain[:length]), each.kind) for each in changes for length in (1, 2, 3)}


def _lacking(test: ir.Expr) -> str:
    """The `x` of a test for its first use: `not x`, `x is None`, `key not in x`, `len(x) == 0`."""
    match test:
        case ir.Logical():
            return _lacking(test.left)
        case ir.Unary(operator="not", value=ir.Call(callee=ir.Name(name="hasattr"), positional=[owner, _])):
            return ir.dotted(owner)
        case ir.Unary(operator="not", value=value) | ir.Compare(operator="not in", right=value):
            return ir.dotted(value)
        case ir.Compare(operator="is", left=value, right=ir.Literal(value=None)):
            return ir.dotted(value)
        case ir.Compare(
            operator="==", left=ir.Call(callee=ir.Name(name="len"), positional=[value]), right=ir.Literal(value=0)
        ):
            return ir.dotted(value)
    return ""


def _returns_from_memo(vm: "Interpreter", node: ir.If, memo: str) -> bool:
    last, function = node.body[-1] if node.body else None, vm.frame.function
    if not isinstance(last, Statement) or last.keyword != "return" or not function:
        return False
    reads_it = last.facts.value == (*memo.split("."), "[]")
    return reads_it and (memo, "store") in _changes_in(module_of(last).block(last.scope))


def _is_now_and_then(vm: "Interpreter", test: ir.Expr) -> bool:
    """`now - last > ttl`, or `turn % 50 == 0`."""
    match test:
        case ir.Logical():
            return _is_now_and_then(vm, test.left) or _is_now_and_then(vm, test.right)
        case ir.Compare(operator=">" | ">=", left=ir.Binary(operator="-", left=later)):
            moment = vm.resolve(vm.evaluate(later))
            return isinstance(moment, Unknown) and bool(moment.provenance and moment.provenance.kind is Kind.CLOCK)
        case ir.Compare(operator="==", left=ir.Binary(operator="%", right=period), right=ir.Literal(value=0)):
            return (constant(vm.resolve(vm.evaluate(period)), int) or _RARE) >= _RARE
    return False


def _try(vm: "Interpreter", node: ir.Try) -> bool:
    """A handler is an error path, which runs only for the prompts in it, unless it follows a failed look-up."""
    before, outer, statement = dict(vm.frame.variables), vm.context, vm.frame.statement
    if vm.frame.function and statement and len(node.handlers) == 1 and _is_a_fallback(statement, node):
        works = undecided(vm, Unknown("", node))
        leaves = _fork(vm, works, node.body, node.handlers[0], outer.inside(works))
        return execute(vm, node.final) or leaves
    leaves = execute(vm, node.body)
    for handler in node.handlers:
        code = Site(node.file, handler[0].start, handler[-1].end) if handler else None
        if code and vm.frame.aim.is_root and (vm.reads_a_prompt(code) or vm.may_send(code)):
            frame = vm.frame.snapshot()
            frame.variables = {**frame.variables, **before}
            vm.at(outer.inside(undecided(vm, Unknown("", node))), partial(execute, vm, handler), frame)
    return execute(vm, node.final) or leaves


def _is_a_fallback(statement: Statement, node: ir.Try) -> bool:
    """Whether `try` asks if something is there, and what follows a failure is the ordinary other way."""
    body, handler = ([each for each in block if isinstance(each, Statement)] for block in (node.body, *node.handlers))
    if [each.keyword for each in body] == ["return"] and [each.keyword for each in handler] == ["pass"]:
        return True
    gives_another = any(each.keyword in ("return", "=") and each.facts.uses and each.facts.strings for each in handler)
    return gives_another and any(use.chain[-1] in _LOOKUP_ERRORS for use in statement.facts.uses)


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
