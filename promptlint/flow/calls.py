"""Calls: their arguments, and what each kind of callee does with them."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.flow import classes, container_methods, containers, following, loops, strings
from promptlint.flow.library import model_for
from promptlint.flow.names import is_bystander
from promptlint.flow.text import join
from promptlint.flow.values import (
    MISSING,
    NONE,
    Arguments,
    Choice,
    ClassValue,
    Closure,
    Const,
    Instance,
    Item,
    Items,
    Lazy,
    Method,
    Native,
    Table,
    Unknown,
    Value,
)
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


def collect(m: "Machine", node: ir.Call) -> Arguments:
    arguments = Arguments(node)
    for expression in node.positional:
        if not isinstance(expression, ir.Starred):
            arguments.sites[len(arguments.positional)] = expression
            arguments.positional.append(m.evaluate(expression))
            continue
        value = m.evaluate(expression.value)
        items = [Item(value, spread=True)] if m.is_pending(value) else containers.elements(m, value, expression.value)
        if any(item.spread for item in items):
            arguments.more = value
        arguments.positional += [item.value for item in items if not item.spread]
    for name, expression in node.keywords:
        if name is None:
            arguments.splats.append(m.evaluate(expression))
        else:
            arguments.keywords[name], arguments.sites[name] = m.evaluate(expression), expression
    return arguments


def expand(m: "Machine", arguments: Arguments) -> Arguments:
    if not arguments.splats:
        return arguments
    table = Table({}, m.context, arguments.site)
    for splat in arguments.splats:
        containers.merge(m, table, splat, arguments.site)
    found = {
        key: value for key, value in table.entries.items() if isinstance(key, str) and m.peek(value) is not MISSING
    }
    hidden = [item.value if item.spread else Unknown("", arguments.site, (item.value,)) for item in table.rest]
    return replace(arguments, keywords=found | arguments.keywords, sites=table.sites | arguments.sites, splats=hidden)


def evaluate(m: "Machine", node: ir.Call, for_effect: bool = False) -> Value:
    receiver = m.evaluate(node.callee.owner) if isinstance(node.callee, ir.Attribute) else None
    name = getattr(node.callee, "name", "")
    callee = m.attribute(receiver, name, node.callee) if receiver else m.evaluate(node.callee)
    arguments = collect(m, node)
    if m.probes and (key := (node.file.path, node.callee.end)) in m.probes:
        m.probes[key] = expand(m, arguments)
    known = m.peek(callee)
    inputs = (*([receiver] if receiver else []), *arguments.values())
    buffer = arguments.get(None, "file") if name == "print" else receiver if name == "write" else None
    if buffer and getattr(buffer, "name", "") == "StringIO":
        text = join(m, Const(" "), map(Item, arguments.positional), node)
        written = Arguments(node, [text] if receiver else [text, arguments.get(None, "end") or Const("\n")])
        m.change(buffer, node, lambda one: m.call_method(one, "write", written))
        return NONE
    if receiver and name in container_methods.CHANGES and (for_effect or name in ("pop", "setdefault")):
        if for_effect and isinstance(m.peek(receiver), Lazy):
            m.change(receiver, node, lambda one: m.call_method(one, name, arguments))
            return NONE
        return perform(m, callee, arguments)
    is_builtin = isinstance(known, Method) or (isinstance(known, Unknown) and known.path.startswith("builtins."))
    if is_builtin and (
        name in ("format", "dict", "setattr", "super") or not any(map(m.is_pending, arguments.values()))
    ):
        return perform(m, callee, arguments)
    if not m.quiet and (result := following.follow(m, node, name, callee, arguments)):
        return result

    def put_off(arguments: Arguments) -> Lazy:
        call = m.lazy(name, node, lambda: m.quietly(m.context, lambda: perform(m, callee, arguments)), inputs)
        call.is_call = not is_builtin
        return call

    if not for_effect:
        return put_off(_frozen(m, arguments))
    if not is_bystander(name):
        following.take_effect(m, put_off(arguments), callee)
    return NONE


def _frozen(m: "Machine", arguments: Arguments) -> Arguments:
    """Arguments as they are now, for a call that runs later."""
    if not any(isinstance(m.peek(value), Items | Table) for value in arguments.values()):
        return arguments

    def freeze(value: Value) -> Value:
        return containers.copy(m, value, arguments.site) if isinstance(m.peek(value), Items | Table) else value

    keywords = {name: freeze(value) for name, value in arguments.keywords.items()}
    return replace(
        arguments,
        positional=[*map(freeze, arguments.positional)],
        keywords=keywords,
        splats=[*map(freeze, arguments.splats)],
    )


def perform(m: "Machine", callee: Value, arguments: Arguments) -> Value:
    expanded, steps, callee = expand(m, arguments), m.steps, m.resolve(callee)
    is_dispatch = isinstance(callee, Choice) and not m.quiet and len(m.context.calls) < 2

    def one(callee: Value) -> Value:
        if is_dispatch and isinstance(callee, Closure) and b"cache_control" in callee.frame.namespace.module.vocabulary:
            m.steps = max(m.steps, steps // 2)  # a provider that sets markers is followed, whatever the others took
        result = _perform(m, callee, expanded)
        return result or Unknown(getattr(callee, "name", ""), arguments.site, expanded.values(), arguments=expanded)

    return m.each(callee, one)


def _perform(m: "Machine", callee: Value, arguments: Arguments) -> Value | None:
    m.steps -= 2
    match callee:
        case Closure():
            return m.invoke(callee, arguments)
        case Method(receiver=Items() as items):
            return container_methods.list_method(m, items, callee.name, arguments)
        case Method(receiver=Table() as table):
            return container_methods.dict_method(m, table, callee.name, arguments)
        case Method(receiver=Native() as native):
            unknown = Unknown(callee.name, arguments.site, (native, *arguments.values()), arguments=arguments)
            return native.method(m, callee.name, arguments) or unknown
        case Method(receiver=Instance() as instance):
            return classes.record_method(m, instance, callee.name, arguments)
        case Method(receiver=ClassValue() as model):
            return perform(m, model, Arguments(arguments.site, splats=arguments.positional[:1]))
        case Method():
            return strings.method(m, callee.receiver, callee.name, arguments)
        case ClassValue():
            return classes.instantiate(m, callee, arguments)
        case Native():
            return callee.method(m, "", arguments)
        case Instance():
            return m.call_method(callee, "__call__", arguments)
        case Unknown(annotation=(_, _)) if (known := classes.typed(m, callee)) is not callee:
            return m.call(known, arguments)
        case Unknown():
            return _call_unknown(m, callee, arguments)
        case Const(value=None):
            return MISSING
    return None


def _call_unknown(m: "Machine", callee: Unknown, arguments: Arguments) -> Value:
    model, owner, name = model_for(callee), callee.owner, callee.name
    if result := (model and model(m, arguments, callee)) or m.watcher.library_call(m, callee, arguments):
        return result
    if owner and not callee.operator and not callee.arguments:
        if result := container_methods.unknown_method(m, owner, name, arguments):
            return result
        if not callee.path and (method := classes.method_by_name(m, owner, name)):
            return m.call(method, arguments)
    for position, value in enumerate(arguments.positional[:2] or arguments.values()):
        if not m.quiet and following.sends_when_called(m, value):
            return _call_back(
                m, name, value, replace(arguments, positional=arguments.positional[position + 1 :], sites={})
            )
    if not m.quiet and not is_bystander(name):
        m.watcher.handed_on(m, name, arguments)
    inputs = (owner if owner and not callee.operator else callee, *arguments.values())
    return Unknown(
        name, arguments.site, inputs, owner=owner, path=callee.path and f"{callee.path}()", arguments=arguments
    )


def _call_back(m: "Machine", runner: str, function: Value, rest: Arguments) -> Value:
    """A library is given a function that sends: a thread pool, a retry helper, `map`."""
    if "map" in runner and rest.positional:
        return loops.mapped(m, function, rest.positional[0], rest.site)
    if isinstance(known := m.peek(function), Closure) and not rest.positional and known.definition.name != "<lambda>":
        return function  # a decorator, or a callback for later
    return m.call(function, rest)
