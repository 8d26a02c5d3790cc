"""Running the project's own functions."""

import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import containers, entry, following, shortcuts
from promptlint.interpreter.logic import overwrite
from promptlint.interpreter.names import is_surely_a_question
from promptlint.interpreter.scopes import Frame, Variables
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    Choice,
    Closure,
    Const,
    Deferred,
    Guard,
    Instance,
    Invocation,
    Item,
    Items,
    Native,
    Provenance,
    Table,
    Unknown,
    Value,
    items_of,
)
from promptlint.prompt import Lifetime
from promptlint.source import ir
from promptlint.source.module import Module

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_DEPTH = 14
_SHORT_FUNCTION = 300  # characters: not worth slicing
_SHORT_DECORATOR = 900
_TELLS_TIME = re.compile("now|time|uuid")
_CACHING = re.compile(r"@[\w.]*(?:cache|memoize)")
_REGISTERS = re.compile(r"@[\w.]+\.(\w+)")
_PLAIN_DECORATOR = re.compile(
    r"method|property|cache|overload|override|wraps|contextmanager|retry|final|trace|log|span", re.I
)
_NO_BODY = re.compile(r'(?:"+|pass|\.\.\.|raise NotImplemented.*|yield)\s*$', re.S)


def decorators_of(definition: ir.Stmt) -> str:
    if not isinstance(definition, ir.Unparsed):
        return ""
    return definition.file.text[definition.start : definition.heads[-1]]


def is_abstract(function: Closure) -> bool:
    definition, module = function.definition, function.frame.namespace.module
    if not isinstance(definition, ir.Unparsed):
        return False
    return all(_NO_BODY.match(module.mask, each.start, each.end) for each in module.children(definition))


def lowered(function: Closure) -> ir.Function | None:
    definition = function.definition
    node = function.frame.namespace.module.lower(definition) if isinstance(definition, ir.Unparsed) else definition
    return node if isinstance(node, ir.Function) else None


def define(vm: "Interpreter", definition: ir.Unparsed | ir.Function) -> Value:
    function = Closure(definition, vm.frame)
    decorators = decorators_of(definition)
    if ".setter" in decorators or ".deleter" in decorators:
        return vm.frame.namespace.values.get(definition.name, function)
    module = vm.frame.namespace.module
    if (
        decorators
        and vm.frame.position is not None
        and isinstance(definition, ir.Unparsed)
        and module.registries_of(definition)
    ):
        for decorator in node.decorators if (node := lowered(function)) else ():
            vm.call(vm.evaluate(decorator), Arguments(decorator, [replace(function, decorated=True)]))
    # A framework's decorator, such as `@agent.instructions`, hands the function to its object.
    if any(map(vm.watcher.wants, _REGISTERS.findall(decorators))) and (node := lowered(function)):
        for decorator in node.decorators:
            target = decorator.callee if isinstance(decorator, ir.Call) else decorator
            if isinstance(target, ir.Attribute) and isinstance(owner := vm.resolve(vm.evaluate(target.owner)), Native):
                owner.method(vm, target.name, Arguments(decorator, [function]))
    return function


def invoke(vm: "Interpreter", function: Closure, arguments: Arguments) -> Value:
    definition, site = function.definition, arguments.site
    inputs = arguments.values()
    why = ""
    if vm.steps <= 0 and not _TELLS_TIME.search(definition.name):
        why = "the step budget ran out"
    elif len(vm.context.calls) >= MAX_DEPTH or sum(call.function is definition for call in vm.context.calls) > (
        definition.name == "wrapper"
    ):
        why = f"`{definition.name}` is recursive, or too many calls deep"
    node = None if why else lowered(function)
    if node is None or is_abstract(function):
        receiver = function.receiver.unknown if isinstance(function.receiver, Instance) else None
        vm.watcher.handed_on(vm, definition.name, arguments)
        annotation = (node.returns, function.frame) if node and node.returns else None
        return Unknown(
            definition.name,
            site,
            (*inputs, *([receiver] if receiver else [])),
            arguments=arguments,
            why=why,
            annotation=annotation,
        )
    if known := shortcuts.result_of(vm, function, node, arguments):
        return known
    if not function.decorated and (wrapper := _decorated(vm, function, node)):
        return vm.call(wrapper, arguments)
    variables = _bind(vm, function, node, arguments)
    if declared := vm.watcher.project_call(vm, function, variables, site):
        return declared
    context = vm.context.calling(Invocation(site, definition))
    if _CACHING.search(decorators_of(definition)):
        context = context.capped(Lifetime.SESSION if "property" in decorators_of(definition) else Lifetime.PROCESS)
    if following.gives_a_reply(vm, definition):
        if not vm.quiet:
            vm.at(context, lambda: run(vm, function, variables, results=False))
        return vm.reply(site)
    changed = [name for name, value in variables.items() if not isinstance(vm.peek(value), Const)]
    result = vm.peek(vm.at(context, lambda: run(vm, function, variables, changed=changed)))
    if isinstance(result, Unknown):
        result.alias = definition.name if not result.alias or result.alias in ("result", "value") else result.alias
        if node.returns and not result.annotation and not result.path:
            result.annotation = (node.returns, function.frame)
    return result


def run(
    vm: "Interpreter",
    function: Closure,
    variables: Variables,
    offsets: Iterable[int] = (),
    changed: Iterable[str] = (),
    results: bool = True,
) -> Value:
    """Run as much of a function as matters to its requests, to `offsets`, to what is `changed` and to its result."""
    node, definition, around = lowered(function), function.definition, function.frame
    assert node is not None
    module = around.namespace.module
    frame = Frame(around.namespace, around if around.position is None else around.namespace.around, vm.context)
    frame.function, frame.variables = function, variables
    if isinstance(definition, ir.Unparsed) and (not results or definition.end - definition.start > _SHORT_FUNCTION):
        goals = [*offsets, *([] if vm.quiet else following.goals(vm, module, definition.start, definition.end))]
        nested = frame.parent is not None and "nonlocal " in definition.source
        frame.kept = (
            None if nested else module.dependencies(definition).keep(goals, [*changed, *_free_names(frame)], results)
        )
        body: list[ir.Stmt] = [*module.children(definition)]
    else:
        body = node.body
    if node.is_generator:
        frame.yields = Items([], vm.context, node)
    vm.entered.append(definition)
    vm.followed.add(None if vm.quiet else definition)
    vm.steps -= 5
    leaves = vm.at(vm.context, lambda: vm.execute(body), frame)
    if not vm.quiet:
        entry.run_nested(vm, frame)
    if frame.yields is not None:
        is_manager = "contextmanager" in decorators_of(definition) and frame.yields.items
        return frame.yields.items[0].value if is_manager else frame.yields
    returns = frame.returns if leaves and frame.returns else [*frame.returns, ((), NONE)]
    result = returns[-1][1]
    for entries, value in reversed(returns[:-1]):
        result = overwrite(vm, result, value, [each for each in entries if isinstance(each, Guard)])
    return result


def _free_names(frame: Frame) -> Iterable[str]:
    """What a function may change in place besides its arguments."""
    yield from frame.parent.variables if frame.parent else ()
    yield from (name for name, value in frame.namespace.values.items() if isinstance(value, Items | Table))


def _decorated(vm: "Interpreter", function: Closure, node: ir.Function) -> Value | None:
    """The function as the project's own short decorators leave it."""
    value = plain = replace(function, decorated=True, receiver=None)
    for decorator in reversed(node.decorators):
        if not _PLAIN_DECORATOR.search(decorator.source.partition("(")[0]):
            value = vm.quietly(vm.root, partial(_decorate, vm, value, decorator), function.frame)
    return None if value is plain else replace(value, receiver=function.receiver)


def _decorate(vm: "Interpreter", function: Closure, decorator: ir.Expr) -> Closure:
    own = vm.resolve(vm.evaluate(decorator.callee if isinstance(decorator, ir.Call) else decorator))
    if not isinstance(own, Closure) or own.definition.end - own.definition.start > _SHORT_DECORATOR:
        return function
    wrapper = vm.resolve(vm.call(vm.evaluate(decorator), Arguments(decorator, [function])))
    return wrapper if isinstance(wrapper, Closure) else function


def default_of(vm: "Interpreter", function: Closure, parameter: ir.Parameter) -> Value | None:
    default = parameter.default
    if default is None or isinstance(default, ir.Literal):
        return Const(default.value, default) if default else None
    context = vm.root.capped(Lifetime.PROCESS)
    return Deferred(
        lambda: vm.quietly(context, lambda: vm.evaluate(default), function.frame), context, parameter.name, default
    )


def _bind(vm: "Interpreter", function: Closure, node: ir.Function, arguments: Arguments) -> Variables:
    positional = [*([function.receiver] if function.receiver else []), *arguments.positional]
    keywords, variables = dict(arguments.keywords), Variables()
    for parameter in node.parameters:
        name = parameter.name
        if parameter.kind == "*":
            variables[name] = rest = items_of(positional, vm.context, parameter, "tuple")
            rest.items += [Item(arguments.more, spread=True)] if arguments.more else []
            positional = []
        elif parameter.kind == "**":
            hidden = [Item(splat, spread=True) for splat in arguments.splats]
            variables[name] = Table({**keywords}, vm.context, parameter, hidden, dict(arguments.sites))
        else:
            given = positional.pop(0) if positional and parameter.kind == "plain" else keywords.pop(name, MISSING)
            if given is MISSING or isinstance(given, Choice):
                default = default_of(vm, function, parameter)
                if default is None or arguments.splats:
                    default = Unknown(name, parameter, tuple(arguments.splats), default=default)
                given = containers.or_else(vm, given, default)
            variables[name] = _labelled(vm, given, parameter, function)
    return variables


def _labelled(vm: "Interpreter", value: Value, parameter: ir.Parameter, function: Closure) -> Value:
    """An argument, with what its parameter's name and annotation say about it."""
    known = vm.peek(value)
    if isinstance(known, Unknown | Deferred) and (not known.alias or is_surely_a_question(parameter.name)):
        known.alias = parameter.name if parameter.name not in ("text", "content", "message", "input") else known.alias
    if isinstance(known, Unknown) and parameter.annotation and not known.annotation and not known.path:
        known.annotation = (parameter.annotation, function.frame)
    if isinstance(known, Const) and isinstance(known.value, str) and is_surely_a_question(parameter.name):
        module = function.frame.namespace.module
        if (
            isinstance(module, Module)
            and 0 < len(known.value) < 500
            and module.mask.count(f"{function.definition.name}(") > 2
        ):
            return Unknown(parameter.name, parameter, default=known, provenance=Provenance("parameter", vm.context))
    return value
