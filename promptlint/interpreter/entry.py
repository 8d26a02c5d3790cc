"""Starting in the middle of a program: a function whose caller is not known, or a module's top level."""

from typing import TYPE_CHECKING

from promptlint.index.graph import Reference, is_handler
from promptlint.index.module import Module, module_of
from promptlint.index.outline import Statement
from promptlint.index.sending import within
from promptlint.index.slicing import Aim, Focus, Plan
from promptlint.interpreter import classes, functions
from promptlint.interpreter.scopes import Frame, Variables
from promptlint.interpreter.values import Arguments, Closure, Item, Items, Provenance, Table, Unknown
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def unknown_arguments(vm: "Interpreter", function: Closure) -> Variables:
    node = functions.lowered(function)
    assert node is not None
    variables: Variables = {}
    for parameter in node.parameters:
        provenance = Provenance("parameter", vm.context)
        is_injected = isinstance(parameter.default, ir.Call) and ir.dotted(parameter.default.callee).endswith("Depends")
        if is_handler(function.definition) and not is_injected:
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


def function_at(vm: "Interpreter", definition: Statement) -> Closure | None:
    """A function, or a method bound to any instance of its class."""
    owner = classes.class_at(vm, definition.scope) if definition.scope else None
    namespace = owner.members if owner else vm.namespace(module_of(definition))
    function = Closure(definition, Frame(namespace, None, vm.root), owner)
    if owner and not definition.is_decorated("staticmethod"):
        itself = vm.memo.setdefault((owner, "self"), Unknown("self", owner.definition))
        assert isinstance(itself, Unknown)
        function.receiver = owner if definition.is_decorated("classmethod") else classes.any_instance(vm, owner, itself)
    return function if functions.lowered(function) else None


def run_root(vm: "Interpreter", module: Module, definition: Statement | None, aim: Aim) -> None:
    """Evaluate one function, or the top level of a module, for its requests."""
    vm.frame_is_script = definition is None or (definition.name == "main" and _is_called_at_the_top(module, "main"))
    if definition is None:
        vm.namespace(module).live = vm.frame
        vm.frame.aim, vm.frame.plan = aim, vm.slicer.plan(module, None, aim)
        vm.context = vm.root.capped(Lifetime.PROCESS)
        vm.execute([each for each in module.body if each.keyword != "import" and (not each.name or each.decorated_by)])
    elif function := function_at(vm, definition):
        _run_uncalled(vm, function, aim)


def _is_called_at_the_top(module: Module, name: str) -> bool:
    return any(use.chain == (name,) for each in module.mentions(name) if not each.scope for use in each.facts.uses)


def _run_uncalled(vm: "Interpreter", function: Closure, aim: Aim) -> None:
    definition, context = function.definition, vm.context
    assert isinstance(definition, Statement)
    if functions.is_cached(definition):
        context = context.capped(Lifetime.SESSION if function.receiver else Lifetime.PROCESS)
    elif vm.graph.only_constructs(definition):
        context = context.capped(Lifetime.SESSION)
    result = vm.at(context, lambda: functions.run(vm, function, unknown_arguments(vm, function), aim))
    if isinstance(result, Items) and result.site is definition:  # what a generator yields
        vm.watcher.kept(vm, f"{definition.name}()", result, definition)


def run_nested(vm: "Interpreter", frame: Frame) -> None:
    """Run the functions that were defined in a frame, deal with a prompt, and were not seen to be called."""
    for nested in frame.nested:
        definition, plan = nested.definition, frame.plan
        if not isinstance(definition, Statement):  # a lambda
            sends = vm.sending.sinks.sends_at(frame.namespace.module)
            if definition not in vm.followed and within(sends, definition.start, definition.end):
                functions.run(vm, nested, unknown_arguments(vm, nested), frame.aim)
            continue
        has_prompt = plan and within(sorted([*plan.prompts, *plan.sends]), definition.start, definition.end)
        if plan and has_prompt and definition not in vm.followed and functions.lowered(nested):
            _run_uncalled(vm, nested, Aim(frame.aim.is_root, frame.aim.leads, plan.carriers))


def arguments_at(vm: "Interpreter", call: Reference) -> Arguments | None:
    """The arguments of one call, worked out from the function round it."""
    module = module_of(call.statement)
    key, aim = (module.path, call.use.end), Aim(offsets=frozenset([call.use.start]))
    if key not in vm.probes:
        vm.probes[key] = None
        if (definition := module.outermost_function(call.use.start)) is None:
            frame = Frame(vm.namespace(module), None, vm.root)
            frame.plan = vm.slicer.plan(module, None, aim)
            _run_outermost(vm, call.statement, frame)
        elif function := function_at(vm, definition):
            context = vm.root.capped(Lifetime.SESSION)
            vm.quietly(context, lambda: functions.run(vm, function, unknown_arguments(vm, function), aim))
            vm.entered.remove(definition)
    return vm.probes[key]


def run_registrations(vm: "Interpreter", function: Statement) -> bool:
    """Make the calls of a function that run at import, in any file. False if it is called at other times too."""
    calls = vm.graph.callers(function)
    at_import = [each for each in calls if each.statement.scope is None]
    for statement, use in at_import:
        frame = Frame(vm.namespace(module_of(statement)), None, vm.root)
        frame.plan = Plan(
            frozenset(module_of(statement).statements_at(use.start)), {use.end: Focus(changed=frozenset(["*"]))}
        )
        _run_outermost(vm, statement, frame)
    return bool(calls) and len(at_import) == len(calls)


def _run_outermost(vm: "Interpreter", statement: Statement, frame: Frame) -> None:
    around: list[ir.Stmt] = [next(module_of(statement).statements_at(statement.start))]
    vm.quietly(vm.root.capped(Lifetime.PROCESS), lambda: vm.execute(around), frame)
