"""Calls: their arguments, and what each kind of callee does with them."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import classes, container_methods, containers, following, loops, strings
from promptlint.interpreter.models import model_for
from promptlint.interpreter.names import is_bystander
from promptlint.interpreter.text import join
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    Choice,
    ClassValue,
    Closure,
    Const,
    Deferred,
    Instance,
    Item,
    Items,
    Method,
    Native,
    Table,
    Unknown,
    Value,
)
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def collect(vm: "Interpreter", node: ir.Call) -> Arguments:
    arguments = Arguments(node)
    for expression in node.positional:
        if not isinstance(expression, ir.Starred):
            arguments.sites[len(arguments.positional)] = expression
            arguments.positional.append(vm.evaluate(expression))
            continue
        value = vm.evaluate(expression.value)
        items = [Item(value, spread=True)] if vm.is_pending(value) else containers.elements(vm, value, expression.value)
        if any(item.spread for item in items):
            arguments.more = value
        arguments.positional += [item.value for item in items if not item.spread]
    for name, expression in node.keywords:
        if name is None:
            arguments.splats.append(vm.evaluate(expression))
        else:
            arguments.keywords[name], arguments.sites[name] = vm.evaluate(expression), expression
    return arguments


def expand(vm: "Interpreter", arguments: Arguments) -> Arguments:
    if not arguments.splats:
        return arguments
    table = Table({}, vm.context, arguments.site)
    for splat in arguments.splats:
        containers.merge(vm, table, splat, arguments.site)
    found = {
        key: value for key, value in table.entries.items() if isinstance(key, str) and vm.peek(value) is not MISSING
    }
    hidden = [item.value if item.spread else Unknown("", arguments.site, (item.value,)) for item in table.rest]
    return replace(arguments, keywords=found | arguments.keywords, sites=table.sites | arguments.sites, splats=hidden)


def evaluate(vm: "Interpreter", node: ir.Call, for_effect: bool = False) -> Value:
    receiver = vm.evaluate(node.callee.owner) if isinstance(node.callee, ir.Attribute) else None
    name = getattr(node.callee, "name", "")
    callee = vm.attribute(receiver, name, node.callee) if receiver else vm.evaluate(node.callee)
    arguments = collect(vm, node)
    if vm.probes and (key := (node.file.path, node.callee.end)) in vm.probes:
        vm.probes[key] = expand(vm, arguments)
    known = vm.peek(callee)
    inputs = (*([receiver] if receiver else []), *arguments.values())
    buffer = arguments.get(None, "file") if name == "print" else receiver if name == "write" else None
    if buffer and getattr(buffer, "name", "") == "StringIO":
        text = join(vm, Const(" "), map(Item, arguments.positional), node)
        written = Arguments(node, [text] if receiver else [text, arguments.get(None, "end") or Const("\n")])
        vm.change(buffer, node, lambda one: vm.call_method(one, "write", written))
        return NONE
    if receiver and name in container_methods.CHANGES and (for_effect or name in ("pop", "setdefault")):
        if for_effect and isinstance(vm.peek(receiver), Deferred):
            vm.change(receiver, node, lambda one: vm.call_method(one, name, arguments))
            return NONE
        return perform(vm, callee, arguments)
    is_builtin = isinstance(known, Method) or (isinstance(known, Unknown) and known.path.startswith("builtins."))
    if is_builtin and (
        name in ("format", "dict", "setattr", "super") or not any(map(vm.is_pending, arguments.values()))
    ):
        return perform(vm, callee, arguments)
    if not vm.quiet and (result := following.follow(vm, node, name, callee, arguments)):
        return result

    def put_off(arguments: Arguments) -> Deferred:
        call = vm.defer(name, node, lambda: vm.quietly(vm.context, lambda: perform(vm, callee, arguments)), inputs)
        call.is_call = not is_builtin
        return call

    if not for_effect:
        return put_off(_frozen(vm, arguments))
    if not is_bystander(name):
        following.take_effect(vm, put_off(arguments), callee)
    return NONE


def _frozen(vm: "Interpreter", arguments: Arguments) -> Arguments:
    """Arguments as they are now, for a call that runs later."""
    if not any(isinstance(vm.peek(value), Items | Table) for value in arguments.values()):
        return arguments

    def freeze(value: Value) -> Value:
        return containers.copy(vm, value, arguments.site) if isinstance(vm.peek(value), Items | Table) else value

    keywords = {name: freeze(value) for name, value in arguments.keywords.items()}
    return replace(
        arguments,
        positional=[*map(freeze, arguments.positional)],
        keywords=keywords,
        splats=[*map(freeze, arguments.splats)],
    )


def perform(vm: "Interpreter", callee: Value, arguments: Arguments) -> Value:
    expanded, steps, callee = expand(vm, arguments), vm.steps, vm.resolve(callee)
    is_dispatch = isinstance(callee, Choice) and not vm.quiet and len(vm.context.calls) < 2

    def one(callee: Value) -> Value:
        if is_dispatch and isinstance(callee, Closure) and b"cache_control" in callee.frame.namespace.module.vocabulary:
            vm.steps = max(vm.steps, steps // 2)  # a provider that sets markers is followed, whatever the others took
        result = _perform(vm, callee, expanded)
        return result or Unknown(getattr(callee, "name", ""), arguments.site, expanded.values(), arguments=expanded)

    return vm.each(callee, one)


def _perform(vm: "Interpreter", callee: Value, arguments: Arguments) -> Value | None:
    vm.steps -= 2
    match callee:
        case Closure():
            return vm.invoke(callee, arguments)
        case Method(receiver=Items() as items):
            return container_methods.list_method(vm, items, callee.name, arguments)
        case Method(receiver=Table() as table):
            return container_methods.dict_method(vm, table, callee.name, arguments)
        case Method(receiver=Native() as native):
            unknown = Unknown(callee.name, arguments.site, (native, *arguments.values()), arguments=arguments)
            return native.method(vm, callee.name, arguments) or unknown
        case Method(receiver=Instance() as instance):
            return classes.record_method(vm, instance, callee.name, arguments)
        case Method(receiver=ClassValue() as model):
            return perform(vm, model, Arguments(arguments.site, splats=arguments.positional[:1]))
        case Method():
            return strings.method(vm, callee.receiver, callee.name, arguments)
        case ClassValue():
            return classes.instantiate(vm, callee, arguments)
        case Native():
            return callee.method(vm, "", arguments)
        case Instance():
            return vm.call_method(callee, "__call__", arguments)
        case Unknown(annotation=(_, _)) if (known := classes.typed(vm, callee)) is not callee:
            return vm.call(known, arguments)
        case Unknown():
            return _call_unknown(vm, callee, arguments)
        case Const(value=None):
            return MISSING
    return None


def _call_unknown(vm: "Interpreter", callee: Unknown, arguments: Arguments) -> Value:
    model, owner, name = model_for(callee), callee.owner, callee.name
    if result := (model and model(vm, arguments, callee)) or vm.watcher.library_call(vm, callee, arguments):
        return result
    if owner and not callee.operator and not callee.arguments:
        if result := container_methods.unknown_method(vm, owner, name, arguments):
            return result
        if not callee.path and (method := classes.method_by_name(vm, owner, name)):
            return vm.call(method, arguments)
    for position, value in enumerate(arguments.positional[:2] or arguments.values()):
        if not vm.quiet and following.sends_when_called(vm, value):
            return _call_back(
                vm, name, value, replace(arguments, positional=arguments.positional[position + 1 :], sites={})
            )
    if not vm.quiet and not is_bystander(name):
        vm.watcher.handed_on(vm, name, arguments)
    inputs = (owner if owner and not callee.operator else callee, *arguments.values())
    return Unknown(
        name, arguments.site, inputs, owner=owner, path=callee.path and f"{callee.path}()", arguments=arguments
    )


def _call_back(vm: "Interpreter", runner: str, function: Value, rest: Arguments) -> Value:
    """A library is given a function that sends: a thread pool, a retry helper, `map`."""
    if "map" in runner and rest.positional:
        return loops.mapped(vm, function, rest.positional[0], rest.site)
    if isinstance(known := vm.peek(function), Closure) and not rest.positional and known.definition.name != "<lambda>":
        return function  # a decorator, or a callback for later
    return vm.call(function, rest)
