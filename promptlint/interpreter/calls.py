"""Calls: their arguments, and what each kind of callee does with them."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.hints import names_a_system_prompt
from promptlint.index.slicing import Focus
from promptlint.interpreter import classes, container_methods, containers, functions, loops, strings
from promptlint.interpreter.models import catalogues, model_for
from promptlint.interpreter.text import join
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    ClassValue,
    Closure,
    Const,
    Instance,
    Item,
    Items,
    Method,
    Native,
    Table,
    Unknown,
    Value,
    items_of,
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
    """A call is made at once if it may send a prompt, or changes something that is needed. All others are deferred."""
    receiver = vm.evaluate(node.callee.owner) if isinstance(node.callee, ir.Attribute) else None
    name = getattr(node.callee, "name", "")
    callee = vm.attribute(receiver, name, node.callee) if receiver else vm.evaluate(node.callee)
    arguments, plan = collect(vm, node), vm.frame.plan
    focus = arguments.focus = plan.calls.get(node.end, Focus()) if plan else None if for_effect else Focus()
    if vm.probes and (key := (node.file.path, node.end)) in vm.probes:
        vm.probes[key] = expand(vm, arguments)
    if name == "print" and (buffer := arguments.get(None, "file")):
        line = [join(vm, Const(" "), map(Item, arguments.positional), node), arguments.get(None, "end") or Const("\n")]
        vm.change(buffer, node, lambda one: vm.call_method(one, "write", Arguments(node, line)))
        return NONE
    if name == "append" and isinstance(field := getattr(node.callee, "owner", None), ir.Attribute):
        parts = items_of([Unknown(field.name, field), *arguments.positional], vm.context, node)
        if names_a_system_prompt(field.name):
            vm.watcher.kept(vm, field.name, parts, field)
    if focus and focus.carried and not vm.quiet:
        return perform(vm, callee, arguments)

    def quietly() -> Value:
        return vm.quietly(vm.context, lambda: perform(vm, callee, arguments))

    if receiver and name in container_methods.CHANGES and for_effect:
        vm.change(receiver, node, lambda one: vm.quietly(vm.context, lambda: vm.call_method(one, name, arguments)))
        return NONE
    known = vm.peek(callee)
    is_builtin = isinstance(known, Method) or (isinstance(known, Unknown) and known.path.startswith("builtins."))
    is_ready = name in ("format", "dict", "setattr", "super") or not any(map(vm.is_pending, arguments.values()))
    if focus is None or focus.changed or (is_builtin and is_ready) or (receiver and name in ("pop", "setdefault")):
        return quietly()
    call = vm.defer_call(name, arguments, partial(perform, vm, callee), *([receiver] if receiver else []))
    call.is_call = not is_builtin
    return call


def frozen(vm: "Interpreter", arguments: Arguments) -> Arguments:
    """Arguments as they are now, for a call that runs later."""
    if not any(isinstance(vm.peek(value), Items | Table) for value in arguments.values()):
        return arguments

    def freeze(value: Value) -> Value:
        return containers.copy(vm, value, arguments.site) if isinstance(vm.peek(value), Items | Table) else value

    keywords = {name: freeze(value) for name, value in arguments.keywords.items()}
    positional, splats = [*map(freeze, arguments.positional)], [*map(freeze, arguments.splats)]
    return replace(arguments, positional=positional, keywords=keywords, splats=splats)


def perform(vm: "Interpreter", callee: Value, arguments: Arguments) -> Value:
    expanded = expand(vm, arguments)

    def one(callee: Value) -> Value:
        result = _perform(vm, callee, expanded)
        return result or Unknown(getattr(callee, "name", ""), arguments.site, expanded.values(), arguments=expanded)

    result = vm.each(callee, one)
    if type(callee) is Method or (path := catalogues.template_named(vm, expanded)) is None:
        return result
    is_lost = all(isinstance(each, Unknown) and each.path != "reply" for each in vm.options(result, work_out=True))
    return (catalogues.filled(vm, path, expanded) if is_lost else None) or result


def _perform(vm: "Interpreter", callee: Value, arguments: Arguments) -> Value | None:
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
        if not vm.quiet and functions.is_sender(vm, value):
            return _call_back(
                vm,
                name,
                value,
                replace(arguments, positional=arguments.positional[position + 1 :], sites={}, focus=None),
            )
    vm.watcher.handed_on(vm, arguments)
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
