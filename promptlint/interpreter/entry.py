"""Starting in the middle of a program: a function whose caller is not known, or a module's top level."""

import re
from typing import TYPE_CHECKING

from promptlint.interpreter import classes, following, functions
from promptlint.interpreter.scopes import Frame, Variables
from promptlint.interpreter.values import Arguments, Closure, Item, Provenance, Table, Unknown
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_PROBE_STEPS = 600
_HANDLER = re.compile(
    r"@[\w.]+\.(?:get|post|put|patch|route|api_route|websocket|on_message|message_handler)\b|@(?:api_view|on_message)"
)


def unknown_arguments(vm: "Interpreter", function: Closure) -> Variables:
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
        provenance = Provenance("parameter", vm.context)
        if is_handler and "Depends" not in (parameter.default.source if parameter.default else ""):
            provenance = Provenance("parameter", vm.context, Kind.DATA, Lifetime.REQUEST)
        annotation = (parameter.annotation, function.frame) if parameter.annotation else None
        value = Unknown(
            parameter.name,
            parameter,
            provenance=provenance,
            default=functions.default_of(vm, function, parameter),
            annotation=annotation,
        )
        is_dict = parameter.kind == "**"
        variables[parameter.name] = Table({}, vm.context, parameter, [Item(value, spread=True)]) if is_dict else value
    if function.receiver and node.parameters:
        variables[node.parameters[0].name] = function.receiver
    return variables


def function_at(vm: "Interpreter", module: Module, definition: ir.Unparsed) -> Closure | None:
    """A function, or a method bound to any instance of its class."""
    around = module.definitions_at(definition.start)
    owner = next(
        (
            classes.class_at(vm, module, each)
            for each in reversed(around)
            if each.keyword == "class" and each.start < definition.start
        ),
        None,
    )
    function = Closure(definition, Frame(owner.members if owner else vm.namespace(module), None, vm.root), owner)
    if owner:
        decorators = functions.decorators_of(definition)
        itself = vm.memo.setdefault((owner, "self"), Unknown("self", owner.definition))
        assert isinstance(itself, Unknown)
        function.receiver = (
            None
            if "staticmethod" in decorators
            else owner
            if "classmethod" in decorators
            else classes.any_instance(vm, owner, itself)
        )
    return function if functions.lowered(function) else None


def run_root(vm: "Interpreter", module: Module, definition: ir.Unparsed | None) -> None:
    """Evaluate one function, or the top level of a module, for its requests."""
    vm.frame_is_script = definition is None or (definition.name == "main" and module.mask.count("main(") > 1)
    if definition is None:
        vm.namespace(module).live = vm.frame
        goals = [at for at in following.goals(vm, module, 0, len(module.text)) if not module.outermost_function(at)]
        vm.frame.kept = module.dependencies(None).keep(goals)
        vm.context = vm.root.capped(Lifetime.PROCESS)
        vm.execute(
            [
                each
                for each in module.body
                if each.keyword not in ("import", "from") and (not each.name or "." in functions.decorators_of(each))
            ]
        )
    elif function := function_at(vm, module, definition):
        run_unbidden(vm, function)


def run_unbidden(vm: "Interpreter", function: Closure) -> None:
    """Run a function whose caller is not known."""
    definition = function.definition
    context = vm.context.capped(Lifetime.SESSION) if definition.name in ("__init__", "__post_init__") else vm.context
    if "cache" in functions.decorators_of(definition):
        context = context.capped(Lifetime.PROCESS)
    results = not following.gives_a_reply(vm, definition)
    result = vm.at(context, lambda: functions.run(vm, function, unknown_arguments(vm, function), results=results))
    if (node := functions.lowered(function)) and node.is_generator:
        vm.watcher.kept(vm, f"{definition.name}()", result, definition)


def run_nested(vm: "Interpreter", frame: Frame) -> None:
    """Run the functions that were defined in a frame, deal with a prompt, and were not seen to be called."""
    for nested in list(frame.variables.values()):
        if isinstance(nested, Closure) and nested.frame is frame and nested.definition not in vm.followed:
            definition = nested.definition
            if following.goals(vm, frame.namespace.module, definition.start, definition.end) and functions.lowered(
                nested
            ):
                run_unbidden(vm, nested)


def arguments_at(vm: "Interpreter", callee: Site) -> Arguments | None:
    """The arguments of one call, worked out from the function round it."""
    key = (callee.file.path, callee.end)
    if key not in vm.probes:
        vm.probes[key] = None
        with vm.allowing(_PROBE_STEPS):
            _run_up_to(vm, callee)
    return vm.probes[key]


def _run_up_to(vm: "Interpreter", site: Site) -> None:
    module = site.file
    assert isinstance(module, Module)
    definition = module.outermost_function(site.start)
    if definition is None:
        frame = Frame(vm.namespace(module), None, vm.root)
        frame.kept = module.dependencies(None).keep([site.start])
        around: list[ir.Stmt] = [each for each in module.body if each.start <= site.start < each.end]
        vm.quietly(vm.root.capped(Lifetime.PROCESS), lambda: vm.execute(around), frame)
    elif function := function_at(vm, module, definition):
        context = vm.root.capped(Lifetime.SESSION)
        vm.quietly(
            context, lambda: functions.run(vm, function, unknown_arguments(vm, function), [site.start], results=False)
        )
        vm.entered.remove(definition)
