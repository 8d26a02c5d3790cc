"""Starting in the middle of a program: a function whose caller is not known, or a module's top level."""

import re
from typing import TYPE_CHECKING

from promptlint.flow import classes, following, functions
from promptlint.flow.scopes import Frame, Variables
from promptlint.flow.values import Arguments, Birth, Closure, Item, Table, Unknown
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_PROBE_STEPS = 600
_HANDLER = re.compile(
    r"@[\w.]+\.(?:get|post|put|patch|route|api_route|websocket|on_message|message_handler)\b|@(?:api_view|on_message)"
)


def unknown_arguments(m: "Machine", function: Closure) -> Variables:
    node = functions.lowered(function)
    assert node is not None
    is_handler = bool(_HANDLER.search(functions.decorators_of(function.definition)))
    if around := function.frame.function:
        # `[create_task(one(item)) for item in items]`
        is_handler |= bool(
            re.search(
                rf"\b{node.name}\((\w+)\)[^:]*?\sfor \1 in|for (\w+) in .*:\s+.*\b{node.name}\(\2\)",
                around.definition.source,
            )
        )
    variables: Variables = {}
    for parameter in node.parameters:
        birth = Birth("parameter", m.context)
        if is_handler and "Depends" not in (parameter.default.source if parameter.default else ""):
            birth = Birth("parameter", m.context, Kind.DATA, Lifetime.REQUEST)
        annotation = (parameter.annotation, function.frame) if parameter.annotation else None
        value = Unknown(
            parameter.name,
            parameter,
            birth=birth,
            default=functions.default_of(m, function, parameter),
            annotation=annotation,
        )
        is_dict = parameter.kind == "**"
        variables[parameter.name] = Table({}, m.context, parameter, [Item(value, spread=True)]) if is_dict else value
    if function.receiver and node.parameters:
        variables[node.parameters[0].name] = function.receiver
    return variables


def function_at(m: "Machine", module: Module, definition: ir.Unparsed) -> Closure | None:
    """A function, or a method bound to any instance of its class."""
    around = module.definitions_at(definition.start)
    owner = next(
        (
            classes.class_at(m, module, each)
            for each in reversed(around)
            if each.keyword == "class" and each.start < definition.start
        ),
        None,
    )
    function = Closure(definition, Frame(owner.members if owner else m.namespace(module), None, m.root), owner)
    if owner:
        decorators = functions.decorators_of(definition)
        itself = m.memo.setdefault((owner, "self"), Unknown("self", owner.definition))
        assert isinstance(itself, Unknown)
        function.receiver = (
            None
            if "staticmethod" in decorators
            else owner
            if "classmethod" in decorators
            else classes.any_instance(m, owner, itself)
        )
    return function if functions.lowered(function) else None


def run_root(m: "Machine", module: Module, definition: ir.Unparsed | None) -> None:
    """Evaluate one function, or the top level of a module, for its requests."""
    m.frame_is_script = definition is None or (definition.name == "main" and module.mask.count("main(") > 1)
    if definition is None:
        m.namespace(module).live = m.frame
        goals = [at for at in following.goals(m, module, 0, len(module.text)) if not module.outermost_function(at)]
        m.frame.kept = module.dependencies(None).keep(goals)
        m.context = m.root.capped(Lifetime.PROCESS)
        m.execute(
            [
                each
                for each in module.body
                if each.keyword not in ("import", "from") and (not each.name or "." in functions.decorators_of(each))
            ]
        )
    elif function := function_at(m, module, definition):
        run_unbidden(m, function)


def run_unbidden(m: "Machine", function: Closure) -> None:
    """Run a function whose caller is not known."""
    definition = function.definition
    context = m.context.capped(Lifetime.SESSION) if definition.name in ("__init__", "__post_init__") else m.context
    if "cache" in functions.decorators_of(definition):
        context = context.capped(Lifetime.PROCESS)
    results = not following.gives_a_reply(m, definition)
    result = m.at(context, lambda: functions.run(m, function, unknown_arguments(m, function), results=results))
    if (node := functions.lowered(function)) and node.is_generator:
        m.watcher.kept(m, f"{definition.name}()", result, definition)


def run_nested(m: "Machine", frame: Frame) -> None:
    """Run the functions that were defined in a frame, deal with a prompt, and were not seen to be called."""
    for nested in list(frame.variables.values()):
        if isinstance(nested, Closure) and nested.frame is frame and nested.definition not in m.followed:
            definition = nested.definition
            if following.goals(m, frame.namespace.module, definition.start, definition.end) and functions.lowered(
                nested
            ):
                run_unbidden(m, nested)


def arguments_at(m: "Machine", callee: Site) -> Arguments | None:
    """The arguments of one call, worked out from the function round it."""
    key = (callee.file.path, callee.end)
    if key not in m.probes:
        m.probes[key] = None
        with m.allowing(_PROBE_STEPS):
            _run_up_to(m, callee)
    return m.probes[key]


def _run_up_to(m: "Machine", site: Site) -> None:
    module = site.file
    assert isinstance(module, Module)
    definition = module.outermost_function(site.start)
    if definition is None:
        frame = Frame(m.namespace(module), None, m.root)
        frame.kept = module.dependencies(None).keep([site.start])
        around: list[ir.Stmt] = [each for each in module.body if each.start <= site.start < each.end]
        m.quietly(m.root.capped(Lifetime.PROCESS), lambda: m.execute(around), frame)
    elif function := function_at(m, module, definition):
        context = m.root.capped(Lifetime.SESSION)
        m.quietly(
            context, lambda: functions.run(m, function, unknown_arguments(m, function), [site.start], results=False)
        )
        m.entered.remove(definition)
