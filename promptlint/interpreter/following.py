"""Which calls are made at once, because they may send a prompt or change one. All others wait."""

import re
from bisect import bisect_left
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import functions
from promptlint.interpreter.logic import size
from promptlint.interpreter.names import is_bystander, names_a_prompt
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import (
    Arguments,
    ClassValue,
    Closure,
    Const,
    Deferred,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Lifetime
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

SENDING_NAME = re.compile(
    r"(?:complet|chat|generat|invoke|creat|stream|post|send|ask|query|predict|llm|call|converse|run|request|infer"
    r"|respon|model)\w*\("
)
_MODEL_CALL = re.compile(r"(?:llm|model|agent|chat|chain|client|bot)\w*(?:\.\w+)?\(")
_CALLED = re.compile(r"\w+[(,]")  # or passed to something that calls it
_PROMPT_WORD = re.compile(r"messages|msgs|prompt|history|payload|body|instructions|conversation|PROMPT|\*\*")
_MAKES_MORE_THAN_A_REPLY = re.compile(
    r"(?:return|yield) [\[(*]*(?:self\.)?\w*(?:messages|msgs|prompt|history)\w*\b(?![(.])"
    r"|def |return lambda|partial\(|caches\.create|CachedContent"
)
_CHANGES_IN_PLACE = re.compile(r"\] *\+?= |\.(?:append|extend|insert|pop|update|setdefault)\(|\bdel ")
_SETS_ATTRIBUTE = re.compile(r"\.\w+ *[-+]?=[^=]|\n\s*(?:await )?[\w.]+\(|nonlocal |global ")
_PROMPT_KEYS = frozenset({"messages", "system", "input", "contents", "instructions", "role", "prompt"})
_TELLING_KEYWORD = re.compile(r"cache|key|session|tools|header|text|input|query|content")
_SHORT_TEXT, _LONG_TEXT = 100, 400  # characters
_FOLLOW_DEPTH = 6  # calls deep that a prompt is followed without knowing that a request lies that way
_FOLLOW_STEPS = 1500  # for each call with which the function under evaluation hands a prompt on
_GLANCE_STEPS = 350  # or for one whose prompt is too short for any cache to matter much
_MAX_FOLLOWS = 12  # calls of one function, after which only those with much to cache are followed
_EFFECT_STEPS = 600


def _any_within(offsets: list[int], start: int, end: int) -> bool:
    return bisect_left(offsets, start) < bisect_left(offsets, end)


def _mentions(names: frozenset[str], module: Module, start: int, end: int) -> list[int]:
    return [at for name in names for at in module.offsets_of(name) if start <= at < end]


def may_send(vm: "Interpreter", start: Site, end: int) -> bool:
    """Whether a stretch of code calls an SDK, or a function that is known to lead to one."""
    module = start.file
    if vm.quiet or not isinstance(module, Module):
        return False
    return _any_within(vm.watcher.sends_at(module), start.start, end) or bool(
        _mentions(vm.wrappers, module, start.start, end)
    )


def gives_a_reply(vm: "Interpreter", definition: ir.Unparsed | ir.Function) -> bool:
    """Whether a function sends a request and returns what came back. How it reads that is of no interest."""
    module, start, end, name = definition.file, definition.start, definition.end, definition.name
    if not isinstance(module, Module) or not isinstance(definition, ir.Unparsed) or names_a_prompt(name):
        return False
    mentions = _mentions(vm.senders - {name}, module, start, end)
    if not _any_within(vm.watcher.sends_at(module), start, end) and not any(
        _CALLED.match(module.mask, at) for at in mentions
    ):
        return False
    return name != "__init__" and not _MAKES_MORE_THAN_A_REPLY.search(
        module.mask, definition.heads[-1] + len("async def"), end
    )


@lru_cache(maxsize=1024)
def hands_on(code: Site) -> bool:
    """Whether a stretch of code has a call that looks as if it sent a prompt."""
    return isinstance(code.file, Module) and bool(
        _handovers(code.file, code.start, code.end) or _MODEL_CALL.search(code.file.mask, code.start, code.end)
    )


def goals(vm: "Interpreter", module: Module, start: int, end: int) -> list[int]:
    """The offsets in a function at which a prompt may be built, sent or handed on."""
    seeds = vm.watcher.seeds(module)
    own = seeds[bisect_left(seeds, start) : bisect_left(seeds, end)]
    return [*own, *_mentions(vm.wrappers, module, start, end), *_handovers(module, start, end)]


@lru_cache(maxsize=4096)
def _handovers(module: Module, start: int, end: int) -> list[int]:
    calls = SENDING_NAME.finditer(module.mask, start, end)
    return [
        each.start()
        for each in calls
        if _PROMPT_WORD.search(module.mask, each.end(), module.closing_bracket(each.end()))
    ]


def is_prompt(vm: "Interpreter", value: Value, depth: int = 0) -> bool:
    """Whether a value looks like a prompt, or holds one, without working it out."""
    return any(_is_prompt(vm, each, depth) for each in vm.options(value))


def _is_prompt(vm: "Interpreter", value: Value, depth: int) -> bool:
    match value:
        case Deferred() | Unknown():
            return names_a_prompt(value.name) or names_a_prompt(value.alias) or value.name.endswith("Message")
        case Table():
            return not _PROMPT_KEYS.isdisjoint(value.entries)
        case Instance():
            return value.unknown is None and not _PROMPT_KEYS.isdisjoint(value.attributes)
        case Items(kind="tuple", items=[role, _]) if constant(role.value) in ("system", "user", "human"):
            return True
        case Items():
            return depth < 2 and any(is_prompt(vm, item.value, depth + 1) for item in value.items[:4])
    return depth == 0 and is_text(value) and size(value) > _LONG_TEXT


def carries_prompt(vm: "Interpreter", arguments: Arguments) -> bool:
    named = (names_a_prompt(key) and not isinstance(vm.peek(value), Const) for key, value in arguments.keywords.items())
    return any(named) or any(is_prompt(vm, value) for value in arguments.values())


def sends_when_called(vm: "Interpreter", value: Value) -> bool:
    value = vm.peek(value)
    if isinstance(value, Deferred | Unknown):
        is_named = value.name in vm.wrappers or vm.watcher.wants(value.name)
        if is_named and not getattr(value, "arguments", None) and not value.site.source.endswith(")"):
            return value.name in vm.wrappers or may_send(vm, value.site, value.site.end)
    elif isinstance(value, Closure):
        return value.definition.name in vm.wrappers or may_send(vm, value.definition, value.definition.end)
    elif isinstance(value, Native) and (function := getattr(value, "function", None)):
        return sends_when_called(vm, function)
    return False


def _is_seeded(vm: "Interpreter", call: ir.Call) -> bool:
    """Whether a trigger picked this very call, whose name (`run`, `Agent`) is too common to want everywhere."""
    return isinstance(call.file, Module) and _any_within(
        vm.watcher.seeds(call.file), call.callee.start, call.callee.end
    )


def follow(vm: "Interpreter", call: ir.Call, name: str, callee: Value, arguments: Arguments) -> Value | None:
    """The result of a call, if it has to be made now."""
    is_known = name in vm.wrappers or vm.watcher.wants(name) or _is_seeded(vm, call)
    is_known = is_known or any(sends_when_called(vm, each) for each in (callee, *arguments.values()))
    if not is_known and (is_bystander(name) or not carries_prompt(vm, arguments)):
        return None
    callees = list(vm.options(callee, work_out=True))
    bodies = [_body(each) for each in callees if isinstance(each, Closure) and not functions.is_abstract(each)]
    is_class = any(isinstance(each, ClassValue) for each in callees)
    may_send_it = is_known or len(bodies) < len(callees) or any(map(SENDING_NAME.search, bodies))
    may_matter = (may_send_it and not is_class) or any(map(_CHANGES_IN_PLACE.search, bodies))
    is_wanted = is_known or (may_matter and len(vm.context.calls) < _FOLLOW_DEPTH and vm.steps > 0)
    if vm.context.calls:
        return vm.call(callee, arguments) if is_wanted else None
    on_any_object = bool(bodies) and not any(_is_seen(getattr(each, "receiver", None)) for each in callees)
    if name in vm.relays and on_any_object and not _is_seeded(vm, call) and not _adds_something(vm, arguments):
        vm.watcher.relayed(vm, arguments)
        return vm.reply(call)
    allowance, has_much = _FOLLOW_STEPS, None
    # What a provider's adapter makes of a prompt is often too tangled to read, so the prompt is also taken as given.
    if may_send_it and (bodies or is_class):
        has_much = vm.watcher.handed_on(vm, name, _by_parameter(vm, callee, arguments), surely=name in vm.senders)
        allowance = _GLANCE_STEPS if has_much is False else allowance
    vm.follows[name] += 1
    if (
        not has_much
        and bodies
        and (vm.follows[name] > 2 or vm.follows.total() > _MAX_FOLLOWS)
        and not _is_seeded(vm, call)
    ):
        is_wanted, allowance = is_wanted and name in vm.wrappers and _adds_something(vm, arguments), _GLANCE_STEPS
    if not is_wanted:
        return None
    before, vm.steps = vm.steps, min(vm.steps, allowance)
    result = vm.call(callee, arguments)
    vm.steps = before - min(min(before, allowance) - vm.steps, _EFFECT_STEPS)  # the rest of the function matters more
    return result


def _is_seen(value: Value | None) -> bool:
    return isinstance(value, Instance) and not value.unknown


def _adds_something(vm: "Interpreter", arguments: Arguments) -> bool:
    """Whether a function that sends what it is given would send anything here that it does not show by itself."""
    todo = [value for value in arguments.values() if not isinstance(vm.peek(value), Deferred) or is_prompt(vm, value)]
    todo += arguments.positional[:2] + [
        value for name, value in arguments.keywords.items() if _TELLING_KEYWORD.search(name)
    ]
    for value in todo:
        for each in vm.options(value, work_out=True):
            if (
                isinstance(each, Items)
                and len(todo) < 50
                and not each.window
                and not each.lasting
                and each.kind != "set"
            ):
                todo += [item.value for item in each.items]
            elif isinstance(each, Table) and each.entries.keys().isdisjoint(_PROMPT_KEYS):
                continue
            elif isinstance(each, Unknown):
                if each.window or (each.provenance and each.provenance.lifetime is Lifetime.REQUEST) or each.made_of:
                    return True
            elif isinstance(each, Const):
                if size(each) > _SHORT_TEXT:
                    return True
            elif not (isinstance(each, Instance) and each.unknown) and not isinstance(each, Closure | ClassValue):
                return True
    return False


def _body(function: Closure) -> str:
    definition, mask = function.definition, function.frame.namespace.module.mask
    start = mask.find("(", definition.heads[-1]) + 1 if isinstance(definition, ir.Unparsed) else definition.start
    return mask[start : definition.end]


def _by_parameter(vm: "Interpreter", callee: Value, arguments: Arguments) -> Arguments:
    """Arguments under the names of the parameters that take them, where the callee is known."""
    arguments = vm.expand(arguments)
    function = next((each for each in vm.options(callee) if isinstance(each, Closure)), None)
    if not function or not arguments.positional or not (node := functions.lowered(function)):
        return arguments
    names = [each.name for each in node.parameters if each.kind == "plain"][function.receiver is not None :]
    keywords = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
    return replace(arguments, positional=arguments.positional[len(names) :], keywords=keywords)


def take_effect(vm: "Interpreter", call: Deferred, callee: Value) -> None:
    """A call whose result is unused matters only to the objects that it may change."""
    name, known, targets = call.name, vm.peek(callee), [vm.peek(value) for value in call.inputs]
    is_local = (isinstance(known, Closure) and known.frame.function) or vm.frame.namespace.module.globals_set_by(name)
    is_telling = names_a_prompt(name) or "message" in name or name in ("__init__", "shuffle", "seed")
    if is_local or is_telling or any(_may_be_changed(vm, target) for target in targets):
        bodies = [_body(each) if isinstance(each, Closure) else None for each in vm.options(callee, work_out=True)]
        if any(body is None or _CHANGES_IN_PLACE.search(body) or _SETS_ATTRIBUTE.search(body) for body in bodies):
            with vm.allowing(vm.steps if is_telling else _EFFECT_STEPS):
                vm.resolve(call)
        return
    for target in targets:
        if isinstance(target, Deferred) and (target.is_call or target.name.isupper()):
            target.effects.append(call)


def _may_be_changed(vm: "Interpreter", value: Value) -> bool:
    return isinstance(value, Items | Table | Native) or _is_seen(value) or (not is_text(value) and is_prompt(vm, value))
