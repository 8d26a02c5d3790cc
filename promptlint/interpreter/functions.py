"""Running the project's own functions."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.hints import adds_to_the_system_prompt, is_surely_a_question, names_a_system_prompt, suggests
from promptlint.index.facts import Key
from promptlint.index.graph import is_abstract, is_constructor, parameters_for
from promptlint.index.module import children, module_of, walk
from promptlint.index.outline import Statement
from promptlint.index.sending import within
from promptlint.index.slicing import Aim, Focus
from promptlint.interpreter import classes, containers, conversations, entry, instances, relevance
from promptlint.interpreter.logic import overwrite
from promptlint.interpreter.scopes import Frame, Variables
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    RENDERED,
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
    constant,
    items_of,
)
from promptlint.prompt import Lifetime
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_CACHING = ("cache", "lru_cache", "alru_cache", "cached", "cached_property", "cachedmethod", "memoize")
_SAMPLE_SIZE = 500  # characters


def is_decorated(definition: ir.Stmt, *names: str) -> bool:
    return isinstance(definition, Statement) and definition.is_decorated(*names)


def is_cached(definition: ir.Stmt) -> bool:
    return is_decorated(definition, *_CACHING)


def has_no_body(function: Closure) -> bool:
    return isinstance(function.definition, Statement) and is_abstract(function.definition)


def lowered(function: Closure) -> ir.Function | None:
    definition = function.definition
    node = module_of(definition).lower(definition) if isinstance(definition, Statement) else definition
    return node if isinstance(node, ir.Function) else None


def define(vm: "Interpreter", definition: Statement | ir.Function) -> Value:
    function, frame = Closure(definition, vm.frame), vm.frame
    frame.nested.append(function)
    if not isinstance(definition, Statement) or not definition.decorated_by:
        return function
    if definition.is_decorated("setter", "deleter"):
        return frame.namespace.values.get(definition.name, function)
    # A decorator such as `@registry.tool` or `@agent.instructions` hands the function to its object.
    for number, use in enumerate(definition.decorated_by):
        is_needed = use.end in frame.plan.calls if frame.plan else use.chain[0] in frame.namespace.wanted
        if is_needed and (node := lowered(function)):
            register(vm, node.decorators[number], replace(function, decorated=True))
    return function


def register(vm: "Interpreter", decorator: ir.Expr, function: Value) -> None:
    """Apply a decorator for what it changes."""
    target, given = decorator.callee if isinstance(decorator, ir.Call) else decorator, Arguments(decorator, [function])
    if isinstance(target, ir.Attribute) and isinstance(owner := vm.resolve(vm.evaluate(target.owner)), Native):
        owner.method(vm, target.name, given)
    else:
        vm.quietly(vm.context, lambda: vm.call(vm.evaluate(decorator), given))


def invoke(vm: "Interpreter", function: Closure, arguments: Arguments) -> Value:
    definition, site = function.definition, arguments.site
    # A decorator's wrapper may be round two functions at once.
    is_recursive = sum(call.function is definition for call in vm.context.calls) > (function.frame.function is not None)
    why = vm.problem or (f"`{definition.name}` is recursive" if is_recursive else "")
    if vm.quiet and not why and (waiting := _deferred_change(vm, function, arguments)):
        return waiting
    if why or has_no_body(function) or not (node := lowered(function)):
        vm.watcher.handed_on(vm, by_parameter(function, arguments))
        return unseen_result(function, arguments, why)
    variables = _bind(vm, function, node, arguments)
    given = (*enumerate(arguments.positional), *arguments.keywords.items())
    vm.passed += ((value, arguments.sites[key]) for key, value in given if key in arguments.sites)
    if declared := vm.watcher.project_call(vm, function, variables, site):
        return declared
    aim = Aim(result=True)
    if isinstance(definition, Statement):
        if vm.quiet and relevance.is_remote(vm, definition, arguments):
            why, changed = "is too far from the prompt to follow", arguments.focus and arguments.focus.changed
            return _skipped(vm, function, frozenset(variables if changed else ()), variables, arguments, why)
        aim = _aim(vm, function, definition, variables, arguments)
        if not vm.quiet and (result := _without_entering(vm, function, definition, aim, variables, arguments)):
            return result
        if vm.quiet and not aim.changed and relevance.is_a_search(vm, definition, variables, arguments):
            return unseen_result(function, arguments)
        is_asked = not arguments.focus or arguments.focus.is_due or is_constructor(definition)
        is_wanted = not vm.quiet or is_asked or relevance.may_show_something(vm, definition, aim, arguments)
        may_ask = vm.quiet and (is_wanted or _may_reply(vm, definition))
        if may_ask and relevance.only_asks(vm, definition, variables, arguments.focus):
            return _reply(vm, function, definition, arguments)
        if not is_wanted:
            return _skipped(vm, function, aim.changed, variables, arguments, "is too large to follow")
        if not function.decorated and (wrapper := _decorated(vm, function, definition, node)):
            return vm.call(wrapper, replace(arguments, focus=None))
    context = vm.context.calling(Invocation(site, definition))
    if is_cached(definition):
        context = context.capped(Lifetime.SESSION if function.receiver else Lifetime.PROCESS)
    result = vm.peek(vm.at(context, lambda: run(vm, function, variables, aim)))
    if not aim.result and isinstance(definition, Statement):
        return _reply(vm, function, definition, arguments)
    if isinstance(result, Unknown):
        result.alias = definition.name if not result.alias or result.alias in ("result", "value") else result.alias
    return classes.annotated(vm, result, node.returns, function.frame) if node.returns else result


def _deferred_change(vm: "Interpreter", function: Closure, arguments: Arguments) -> Deferred | None:
    """A call that changes only its object's fields can wait until one of them is read."""
    focus, definition, receiver = arguments.focus, function.definition, function.receiver
    if not (focus and focus.changed and isinstance(receiver, Instance) and isinstance(definition, Statement)):
        return None
    if focus.is_due or is_constructor(definition) or any(str(key).partition(".")[0] != "self" for key in focus.changed):
        return None
    wanted = tuple(f"{key}." for key in focus.changed)
    fields = [
        each
        for each in sorted(vm.effects.fields_changed(definition))
        if f"{each}.".startswith(wanted) or each == "self"
    ]

    def make(given: Arguments) -> Value:
        if relevance.may_set_something(vm, definition, fields, given):
            return invoke(vm, function, given)
        for field in (each.partition(".")[2] for each in fields if each.count(".") == 1 and not receiver.unknown):
            instances.leave_to_methods(vm, receiver, field, given.site)
        return vm.defer_call(definition.name, replace(given, focus=Focus()), partial(invoke, vm, function))

    call = vm.defer_call(definition.name, replace(arguments, focus=focus._replace(is_due=True)), make)
    for _, field, inner, *_ in (f"{each}..".split(".") for each in fields):
        receiver.deferred_calls.setdefault(field, {})[call, inner] = None
    return call


def unseen_result(function: Closure, arguments: Arguments, why: str = "") -> Unknown:
    receiver = [function.receiver.unknown] if isinstance(function.receiver, Instance) else []
    node, inputs = lowered(function), (*arguments.values(), *filter(None, receiver))
    annotation = (node.returns, function.frame) if node and node.returns else None
    return Unknown(
        function.definition.name, arguments.site, inputs, arguments=arguments, why=why, annotation=annotation
    )


def by_parameter(function: Closure, arguments: Arguments) -> Arguments:
    """Arguments under the names of the parameters that take them."""
    if not isinstance(function.definition, Statement):
        return arguments
    names = [each.name for each in function.definition.parameters if each.kind == "plain"][bool(function.receiver) :]
    keywords = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords

    def named(key: Key) -> Key:
        return key if not isinstance(key, int) else names[key] if key < len(names) else key - len(names)

    sites = {named(key): at for key, at in arguments.sites.items()}
    focus = arguments.focus and Focus(frozenset(map(named, arguments.focus.carried)))
    return replace(
        arguments, positional=arguments.positional[len(names) :], keywords=keywords, sites=sites, focus=focus
    )


def _aim(vm: "Interpreter", function: Closure, definition: Statement, variables: Variables, given: Arguments) -> Aim:
    """What the caller wants of a function, in the function's own names."""

    def names(keys: Iterable[Key]) -> frozenset[str]:
        own = {str(key) for key in keys if str(key).partition(".")[0] == "self"}
        bound = bool(function.receiver)
        return frozenset(own.union(*(parameters_for(definition, key, bound) for key in keys if key not in own)))

    body, focus, is_new = vm.effects.body_of(definition), given.focus, definition.name == "__init__"
    passed = frozenset(name for name, value in variables.items() if not isinstance(vm.peek(value), Const))
    carried = (
        frozenset[str]()
        if vm.quiet
        else passed & names(focus.carried) | (names(focus.carried) - variables.keys())
        if focus
        else passed - {"self"}
    )
    changed = names(focus.changed) if focus else passed
    if is_new or not focus or focus.changed:
        outside = (name for name in body.writers if name in body.outer or (name not in variables and "." not in name))
        changed |= {name for name in outside if name in body.outer or not body.binds(name)} | (
            {"self"} if is_new else set()
        )
    aim = Aim(carried=carried, changed=changed, result=True)
    if not vm.quiet and (around := function.frame).function and around.plan:
        return aim._replace(is_root=around.aim.is_root, leads=around.aim.leads, carried=carried | around.plan.carriers)
    if not vm.quiet and definition in vm.through:
        aim = aim._replace(is_root=True, leads=vm.through[definition].leads)
    is_sent = any(vm.sending.reaches(definition, name) == "request" for name in sorted(carried))
    if (
        is_sent
        and len(body.statements) > relevance.FEW_STATEMENTS
        and not vm.sending.returns_prompt(definition, carried)
    ):
        return aim._replace(result=False)  # how it reads the reply is of no interest
    return aim


def _without_entering(
    vm: "Interpreter", function: Closure, definition: Statement, aim: Aim, variables: Variables, arguments: Arguments
) -> Value | None:
    """The result of a call that is given a prompt, unless its code has to be run to see what becomes of that."""
    is_nested = function.frame.function is not None
    carried = [vm.peek(variables[name]) for name in sorted(aim.carried & variables.keys())]
    if is_nested or any(is_sender(vm, each) or getattr(each, "path", "") == RENDERED for each in carried):
        return None
    reach = max((vm.sending.reaches(definition, name) for name in sorted(aim.carried)), default="")
    reach = reach or ("message" if aim.is_root else "")
    is_adapter = bool(reach) and (
        vm.sending.is_adapter(definition, aim.carried, not aim.is_root)
        or relevance.is_one_of_many(vm, definition, arguments.site)
    )
    if (
        is_adapter
        or (reach and not vm.context.calls)
        or adds_to_the_system_prompt(definition.name)
        or any(map(names_a_system_prompt, by_parameter(function, arguments).keywords))
    ):
        vm.watcher.handed_on(vm, by_parameter(function, arguments), surely=reach == "request")
    if reach and not is_adapter:
        return None
    if not aim.result:
        return _reply(vm, function, definition, arguments)
    if aim.changed and reach != "request":
        return vm.quietly(vm.context, partial(invoke, vm, function, arguments))
    return vm.defer_call(definition.name, arguments, partial(invoke, vm, function))


def _reply(vm: "Interpreter", function: Closure, definition: Statement, arguments: Arguments) -> Unknown:
    """The result of a function that leads to a request. Only a wrapper's is sure to be the model's reply."""
    return vm.reply(arguments.site) if _may_reply(vm, definition) else unseen_result(function, arguments)


def _may_reply(vm: "Interpreter", definition: Statement) -> bool:
    return vm.sending.sends_itself(definition) or suggests("asking", definition.name)


def _skipped(
    vm: "Interpreter", function: Closure, changed: frozenset[str], variables: Variables, arguments: Arguments, why: str
) -> Value:
    """What comes of a call that is not followed. It loses precision, and no text."""
    result = unseen_result(function, arguments, f"`{function.definition.name}` {why}")
    if isinstance(function.definition, Statement) and (party := vm.results.party_behind(function.definition)):
        result.inputs += (Unknown(party, arguments.site),)
    for target in (vm.peek(variables.get(name, NONE)) for name in sorted(changed)):
        if isinstance(target, Items) and not target.items:
            containers.add(vm, target, [Item(result, spread=True)])  # a list that it may fill is unknown, not empty
    lists = (each for each in map(vm.peek, arguments.values()) if isinstance(each, Items))
    messages = next(
        (each for each in lists if any(conversations.is_message(vm, item.value) for item in each.items)), None
    )
    if messages and classes.declared_type(result)[:1] in ([], ["list"], ["sequence"], ["iterable"]):
        return containers.copy(vm, messages, arguments.site)
    return result


def is_sender(vm: "Interpreter", value: Value) -> bool:
    """Whether a value is a function that may send a prompt when it is called."""
    value = vm.peek(value)
    if isinstance(value, Closure) and isinstance(definition := value.definition, Statement):
        return vm.sending.may_send(definition) or value.frame.function is not None
    if isinstance(value, Closure):
        return bool(value.frame.plan and within(value.frame.plan.prompts, value.definition.start, value.definition.end))
    if isinstance(value, Deferred | Unknown) and isinstance(value.site, ir.Attribute | ir.Name):
        return vm.names_a_sender(value.site)
    return isinstance(value, Native) and is_sender(vm, getattr(value, "function", NONE))


def run(vm: "Interpreter", function: Closure, variables: Variables, aim: Aim) -> Value:
    """Run as much of a function as the aim needs."""
    definition, around = function.definition, function.frame
    frame = Frame(around.namespace, around if around.position is None else around.namespace.around, vm.context)
    frame.function, frame.variables, frame.aim, frame.plan = function, variables, aim, around.plan
    if isinstance(definition, Statement):
        frame.plan, body = vm.slicer.plan(module_of(definition), definition, aim), list[ir.Stmt](children(definition))
        if any(each.facts.yields for each in walk(children(definition))):
            frame.yields = Items([], vm.context, definition)
    else:
        body = definition.body
    vm.entered.append(definition)
    vm.followed.add(None if vm.quiet else definition)
    outer, vm.nesting = vm.nesting, vm.nesting + bool(vm.quiet)
    try:
        leaves = vm.at(vm.context, lambda: vm.execute(body), frame)
    finally:
        vm.nesting = outer
    if not vm.quiet:
        entry.run_nested(vm, frame)
    if frame.yields is not None:
        is_manager = is_decorated(definition, "contextmanager", "asynccontextmanager") and frame.yields.items
        return frame.yields.items[0].value if is_manager else frame.yields
    returns = frame.returns if leaves and frame.returns else [*frame.returns, ((), NONE)]
    result = returns[-1][1]
    for entries, value in reversed(returns[:-1]):
        result = overwrite(vm, result, value, [each for each in entries if isinstance(each, Guard)])
    return result


def _decorated(vm: "Interpreter", function: Closure, definition: Statement, node: ir.Function) -> Value | None:
    """The function as those of the project's decorators leave it that change what goes in or comes out."""
    value = plain = replace(function, decorated=True, receiver=None)
    for use, decorator in reversed(list(zip(definition.decorated_by, node.decorators, strict=True))):
        if any(map(vm.effects.alters_calls, vm.graph.callees(definition, use).functions)):
            value = vm.quietly(vm.root, partial(_decorate, vm, value, decorator), function.frame)
    return None if value is plain else replace(value, receiver=function.receiver)


def _decorate(vm: "Interpreter", function: Closure, decorator: ir.Expr) -> Closure:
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
    is_question = 0 < len(constant(known, str) or "") < _SAMPLE_SIZE and is_surely_a_question(parameter.name)
    if is_question and isinstance(function.definition, Statement) and len(vm.graph.callers(function.definition)) > 1:
        # One of several calls, each with a question of its own.
        return Unknown(parameter.name, parameter, default=known, provenance=Provenance("parameter", vm.context))
    return value
