"""Calls: which run at once, which wait until a prompt needs their result, and what each kind of callee does."""

import re
from bisect import bisect_left
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.flow import classes, container_methods, containers, functions, loops, strings
from promptlint.flow.library import model_for
from promptlint.flow.logic import size
from promptlint.flow.names import is_bystander, names_a_prompt
from promptlint.flow.text import is_text, join
from promptlint.flow.values import (
    MISSING,
    NONE,
    Arguments,
    Birth,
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
    constant,
)
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

SENDING_NAME = re.compile(
    r"(?:complet|chat|generat|invoke|creat|stream|post|send|ask|query|predict|llm|call|converse|run|request|infer|respon|model)\w*\("
)
_PROMPT_WORD = re.compile(r"messages|msgs|prompt|history|payload|body|instructions|conversation|PROMPT")
_CHANGES_IN_PLACE = re.compile(r"\] *\+?= |\.(?:append|extend|insert|pop|update|setdefault)\(|\bdel ")
_SETS_ATTRIBUTE = re.compile(r"\.\w+ *[-+]?=[^=]|\n\s*(?:await )?[\w.]+\(|nonlocal |global ")
_PROMPT_KEYS = frozenset({"messages", "system", "input", "contents", "instructions", "role", "prompt"})
_EFFECT_STEPS = 600
_GLANCE_STEPS = 350  # or for one whose prompt is too short for any cache to matter much
_FOLLOW_DEPTH = 6  # calls deep that a prompt is followed without knowing that a request lies that way
_FOLLOW_STEPS = 2000  # for each call with which the function under evaluation hands a prompt on


def may_send(m: "Machine", start: Site, end: int) -> bool:
    """Whether a stretch of code calls an SDK, or a function that is known to lead to one."""
    module = start.file
    if m.quiet or not isinstance(module, Module):
        return False
    offsets = m.watcher.sends_at(module)
    return bisect_left(offsets, start.start) < bisect_left(offsets, end) or bool(
        _wrapper_calls(m, module, start.start, end)
    )


def _wrapper_calls(m: "Machine", module: Module, start: int, end: int) -> list[int]:
    named = [name for name in m.wrappers if module.mask.find(name, start, end) >= 0]
    pattern = re.compile(rf"\b(?:{'|'.join(sorted(named))})\b") if named else None
    return [found.start() for found in pattern.finditer(module.mask, start, end)] if pattern else []


def goals(m: "Machine", module: Module, start: int, end: int) -> list[int]:
    """The offsets in a function at which a prompt may be built, sent or handed on."""
    seeds = m.watcher.seeds(module)
    found = seeds[bisect_left(seeds, start) : bisect_left(seeds, end)] + _wrapper_calls(m, module, start, end)
    for call in SENDING_NAME.finditer(module.mask, start, end):
        reach = module.closing_bracket(call.end())
        if module.mask.find("**", call.end(), reach) >= 0 or _PROMPT_WORD.search(module.mask, call.end(), reach):
            found.append(call.start())
    return found


def parameter_birth(m: "Machine") -> Birth:
    return Birth("parameter", m.context)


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


def is_prompt(m: "Machine", value: Value, depth: int = 0) -> bool:
    """Whether a value looks like a prompt, or holds one, without working it out."""
    return any(_is_prompt(m, each, depth) for each in m.options(value))


def _is_prompt(m: "Machine", value: Value, depth: int) -> bool:
    match value:
        case Lazy() | Unknown():
            return names_a_prompt(value.name) or names_a_prompt(value.alias) or value.name.endswith("Message")
        case Table():
            return not _PROMPT_KEYS.isdisjoint(value.entries)
        case Instance():
            return value.unknown is None and not _PROMPT_KEYS.isdisjoint(value.attributes)
        case Items(kind="tuple", items=[role, _]) if constant(role.value) in ("system", "user", "human"):
            return True
        case Items():
            return depth < 2 and any(is_prompt(m, item.value, depth + 1) for item in value.items[:4])
    return depth == 0 and is_text(value) and size(value) > 400


def carries_prompt(m: "Machine", arguments: Arguments) -> bool:
    named = (names_a_prompt(key) and not isinstance(m.peek(value), Const) for key, value in arguments.keywords.items())
    return any(named) or any(is_prompt(m, value) for value in arguments.values())


def _sends_when_called(m: "Machine", value: Value) -> bool:
    value = m.peek(value)
    if isinstance(value, Native) and (function := getattr(value, "function", None)):
        return _sends_when_called(m, function)
    if isinstance(value, Closure):
        return value.definition.name in m.wrappers or may_send(m, value.definition, value.definition.end)
    if (
        isinstance(value, Lazy | Unknown)
        and not getattr(value, "arguments", None)
        and not value.site.source.endswith(")")
    ):
        return value.name in m.wrappers or (m.watcher.wants(value.name) and may_send(m, value.site, value.site.end))
    return False


def _is_seeded(m: "Machine", call: Site) -> bool:
    """Whether a trigger picked this very call, whose name (`run`, `Agent`) is too common to want everywhere."""
    callee = call.callee if isinstance(call, ir.Call) else call
    seeds = m.watcher.seeds(callee.file) if isinstance(callee.file, Module) else []
    return bisect_left(seeds, callee.start) < bisect_left(seeds, callee.end)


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
    if not m.quiet and (result := _follow(m, name, callee, arguments)):
        return result

    def put_off(arguments: Arguments) -> Lazy:
        call = m.lazy(name, node, lambda: m.quietly(m.context, lambda: perform(m, callee, arguments)), inputs)
        call.is_call = not is_builtin
        return call

    if not for_effect:
        return put_off(_frozen(m, arguments))
    if not is_bystander(name):
        _take_effect(m, put_off(arguments), callee, inputs)
    return NONE


def _follow(m: "Machine", name: str, callee: Value, arguments: Arguments) -> Value | None:
    """Make a call now, if it may send a prompt or change one."""
    is_known = name in m.wrappers or m.watcher.wants(name) or _is_seeded(m, arguments.site)
    is_known = is_known or any(_sends_when_called(m, each) for each in (callee, *arguments.values()))
    if not is_known and (is_bystander(name) or not carries_prompt(m, arguments)):
        return None
    callees = list(m.options(callee, work_out=True))
    bodies = [_body(each) for each in callees if isinstance(each, Closure) and not functions.is_abstract(each)]
    is_class = any(isinstance(each, ClassValue) for each in callees)
    may_send_it = is_known or len(bodies) < len(callees) or any(map(SENDING_NAME.search, bodies))
    has_room = len(m.context.calls) < _FOLLOW_DEPTH and m.steps > 0
    is_wanted = is_known or (
        has_room and ((may_send_it and not is_class) or any(map(_CHANGES_IN_PLACE.search, bodies)))
    )
    if m.context.calls:
        return perform(m, callee, arguments) if is_wanted else None
    allowance = _FOLLOW_STEPS
    if may_send_it and (bodies or is_class):
        # What a provider's adapter makes of a prompt is often too tangled to read, so the prompt is also taken as given.
        given = _by_parameter(m, callee, expand(m, arguments))
        if m.watcher.handed_on(m, name, given, surely=name in m.wrappers) is False:
            allowance = _GLANCE_STEPS
    return _perform_within(m, allowance, callee, arguments) if is_wanted else None


def _perform_within(m: "Machine", allowance: int, callee: Value, arguments: Arguments) -> Value:
    before, m.steps = m.steps, min(m.steps, allowance)
    result = perform(m, callee, arguments)
    m.steps = before - min(min(before, allowance) - m.steps, _EFFECT_STEPS)  # the rest of the function matters more
    return result


def _body(function: Closure) -> str:
    definition, mask = function.definition, function.frame.namespace.module.mask
    start = mask.find("(", definition.heads[-1]) + 1 if isinstance(definition, ir.Unparsed) else definition.start
    return mask[start : definition.end]


def _by_parameter(m: "Machine", callee: Value, arguments: Arguments) -> Arguments:
    """Arguments under the names of the parameters that take them, where the callee is known."""
    function = next((each for each in m.options(callee) if isinstance(each, Closure)), None)
    if not function or not arguments.positional or not (node := functions.lowered(function)):
        return arguments
    names = [each.name for each in node.parameters if each.kind == "plain"][function.receiver is not None :]
    keywords = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
    return replace(arguments, positional=arguments.positional[len(names) :], keywords=keywords)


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


def _take_effect(m: "Machine", call: Lazy, callee: Value, inputs: tuple[Value, ...]) -> None:
    """A call whose result is unused matters only to the objects that it may change."""
    name, known, targets = call.name, m.peek(callee), [m.peek(value) for value in inputs]
    is_local = isinstance(known, Closure) and known.frame.function is not None
    is_telling = names_a_prompt(name) or "message" in name or name in ("__init__", "shuffle", "seed")
    is_local = is_local or bool(m.frame.namespace.module.globals_set_by(name))
    if is_local or is_telling or any(_may_be_changed(m, target) for target in targets):
        bodies = [_body(each) if isinstance(each, Closure) else None for each in m.options(callee, work_out=True)]
        if any(body is None or _CHANGES_IN_PLACE.search(body) or _SETS_ATTRIBUTE.search(body) for body in bodies):
            with m.allowing(m.steps if is_telling else _EFFECT_STEPS):
                m.resolve(call)
        return
    for target in targets:
        if isinstance(target, Lazy) and (target.is_call or target.name.isupper()):
            target.effects.append(call)


def _may_be_changed(m: "Machine", value: Value) -> bool:
    is_seen = isinstance(value, Items | Table | Native) or (isinstance(value, Instance) and not value.unknown)
    return is_seen or (not is_text(value) and is_prompt(m, value))


def perform(m: "Machine", callee: Value, arguments: Arguments) -> Value:
    expanded, steps = expand(m, arguments), m.steps

    def one(callee: Value) -> Value:
        if not m.quiet and isinstance(callee, Closure) and b"cache_control" in callee.frame.namespace.module.vocabulary:
            m.steps = steps  # of several providers, one that sets markers is followed however much the others took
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
        if not m.quiet and _sends_when_called(m, value):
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
