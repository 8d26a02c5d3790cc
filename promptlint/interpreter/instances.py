"""What an attribute holds when its object was made, or is changed, outside the code under evaluation."""

from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from promptlint.hints import is_latest_question, suggests
from promptlint.index.facts import ChangeKind
from promptlint.index.graph import Reference, is_constructor
from promptlint.index.module import module_of
from promptlint.index.outline import Statement
from promptlint.index.slicing import Aim
from promptlint.interpreter import classes, containers, entry, functions
from promptlint.interpreter.logic import size
from promptlint.interpreter.scopes import Frame
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import (
    MISSING,
    Arguments,
    ClassValue,
    Closure,
    Const,
    Context,
    Deferred,
    Instance,
    Item,
    Items,
    Native,
    Provenance,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

# The arguments of a class that is made in more places are left unknown: each of those places is judged on its own.
_FEW_CONSTRUCTIONS = 3
_FEW_FILES = 18


class FieldSpec(Native):
    """`dataclasses.field(...)`, and its twins in pydantic and attrs."""

    default: Value | None
    factory: Value | None
    site: Site


class Write(NamedTuple):
    owner: ClassValue
    method: Statement
    site: Site
    kind: ChangeKind


def _writes(vm: "Interpreter", cls: ClassValue, name: str) -> list[Write]:
    return [
        Write(owner, method, Site(statement.file, change.start, change.end), change.kind)
        for owner in classes.own_classes(vm, cls)
        for statement, change in vm.resolver.writes(owner.definition, name)
        if len(change.chain) == 2 + (change.kind == "store") or change.kind in ("trim", "grow")
        if (method := module_of(statement).outermost_function(statement.start))
    ]


def _later_writes(vm: "Interpreter", instance: Instance, name: str) -> list[Write]:
    return [write for write in _writes(vm, instance.cls, name) if not is_constructor(write.method)]


def is_filled(vm: "Interpreter", instance: Instance, name: str) -> bool:
    return any(write.kind == "store" for write in _writes(vm, instance.cls, name))


def attribute(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value | None:
    """An attribute that has not been set in this evaluation: whatever any of its writers leaves in it."""
    if instance.unknown is None:
        return _declared(vm, instance, name, site, instance.born)
    if is_latest_question(name):
        return None
    writes = [write for write in _writes(vm, instance.cls, name) if write.kind == "assign"]
    first = next((write for write in writes if is_constructor(write.method)), None)
    value = _run_writer(vm, instance, name, first, None) if first else None
    value = value or _declared(vm, instance, name, site, _construction_context(vm, instance))
    later = {write.method: write for write in writes if not is_constructor(write.method)}.values()
    is_blank = value is None or (bool(later) and _is_blank(vm, value))
    if (
        later
        and (is_blank or (value and is_text(vm.resolve(value))))
        and not isinstance(value and vm.peek(value), Items)
    ):
        made = (_run_writer(vm, instance, name, write, None) for write in later)
        options = [each for each in (None if is_blank else value, *made) if each and not _is_blank(vm, each)]
        if options and (is_blank or all(is_text(vm.peek(each)) for each in options)):
            value = classes.one_of(vm, Unknown(name, site), options)
    return value and as_methods_leave_it(vm, instance, name, value)


def _is_blank(vm: "Interpreter", value: Value) -> bool:
    value = vm.resolve(value)
    return (isinstance(value, Const) and value.value in (None, "")) or (isinstance(value, Items) and not value.items)


def leave_to_methods(vm: "Interpreter", instance: Instance, name: str, site: Site) -> None:
    """Make an attribute what it may be after calls that are not followed."""
    if name not in instance.settled:
        instance.settled.add(name)
        if _later_writes(vm, instance, name):
            instance.attributes[name] = as_methods_leave_it(vm, instance, name, vm.attribute(instance, name, site))


def as_methods_leave_it(vm: "Interpreter", instance: Instance, name: str, value: Value) -> Value:
    """An attribute's first value, after the object's methods have run any number of times."""
    writes = _later_writes(vm, instance, name)
    if not writes:
        return value
    value, kinds = vm.resolve(value), {write.kind: write for write in writes}
    if "count" in kinds and not is_text(value) and not isinstance(value, Items):
        write = kinds["count"]
        proven = write.method in vm.entered or suggests("step", name)
        provenance = Provenance(
            "made", vm.root, Kind.COUNTER, Lifetime.REQUEST, f"the counter `self.{name}`", proven=proven
        )
        return Unknown(
            name,
            write.site,
            provenance=replace(provenance, context=vm.context if vm.context.loops else vm.root, loop=None),
        )
    if isinstance(value, Const) and size(value) < 100:
        return Unknown(name, writes[0].site)
    if isinstance(value, Table):
        value.rest.append(Item(Unknown(name, writes[0].site), spread=True))
    elif isinstance(value, Items) and (kinds.keys() & {"grow", "store", "count"} or not value.items):
        containers.carry_over(vm, value, None, name)
    if "trim" in kinds and kinds["trim"].method not in vm.entered and isinstance(value, Items | Unknown):
        _trim(vm, instance, name, value, kinds["trim"])
    return value


def _trim(vm: "Interpreter", instance: Instance, name: str, value: Items | Unknown, write: Write) -> None:
    """Carry over the window that another method slides over a list."""
    stand_in = Items([Item(Unknown(name, write.site), spread=True)], vm.root, write.site)
    after = _run_writer(vm, instance, name, write, stand_in)
    sources = [vm.resolve(item.value) for item in containers.elements(vm, after or stand_in, write.site) if item.spread]
    window = next((each.window for each in sources if isinstance(each, Unknown) and each.window), None)
    value.window = window or value.window


def _run_writer(vm: "Interpreter", instance: Instance, name: str, write: Write, before: Value | None) -> Value | None:
    """What one method sets an attribute to. It runs on a scratch copy, and only as far as that needs."""
    context = _construction_context(vm, instance) if is_constructor(write.method) else vm.root.capped(Lifetime.SESSION)
    if not is_constructor(write.method) and vm.entered and vm.entered[0] in vm.effects.methods_run_by(write.method)[1:]:
        context = vm.root  # it runs before each run of the function under evaluation
    scratch = replace(
        instance,
        born=context,
        attributes={name: before} if before else {},
        settled={name},
        behind=instance,
        deferred_calls={},
        overwritten={},
    )
    vm.memo["initial", scratch, name] = _declared(vm, instance, name, write.site, context) or Unknown(name, write.site)
    method = Closure(
        write.method, Frame(write.owner.members, write.owner.members.around, vm.root), write.owner, scratch
    )
    if not (node := functions.lowered(method)):
        return None
    key = ("parameters", instance, write.method)
    if key not in vm.memo:
        unknowns = vm.at(context, lambda: entry.unknown_arguments(vm, method))
        if write.method.name == "__init__":
            plain = [each.name for each in node.parameters if each.kind == "plain"][1:]
            unknowns = {each: _given(vm, instance, each, plain, value) for each, value in unknowns.items()}
        vm.memo[key] = Table({**unknowns}, context, write.site)
    table = vm.memo[key]
    assert isinstance(table, Table)
    variables = {str(each): value for each, value in table.entries.items()} | {
        each.name: scratch for each in node.parameters[:1]
    }
    aim = Aim(changed=frozenset([f"self.{name}"]))
    vm.quietly(context, lambda: functions.run(vm, method, variables, aim))
    vm.entered.remove(write.method)
    for call, _ in list(scratch.deferred_calls.get(name, ())):
        vm.resolve(call)
    return scratch.attributes.get(name)


def _declared(vm: "Interpreter", instance: Instance, name: str, site: Site, context: Context) -> Value | None:
    """An attribute as the class body gives it: a constant, or a field with its default."""
    found, annotation = classes.member(vm, instance.cls, name), None
    for owner in classes.own_classes(vm, instance.cls):
        for statement in owner.members.bindings.get(name, ())[:1]:
            declared = statement.facts.annotation if statement.keyword == "=" else ()
            if declared and declared[0][-1] not in ("ClassVar", "Final"):
                node = owner.members.module.lower(statement)
                frame = Frame(owner.members, owner.members.around, vm.root)
                annotation = (node.annotation, frame) if isinstance(node, ir.Assign) and node.annotation else None
        if annotation or (found and owner is found[1]):
            break
    value = vm.resolve(found[0]) if found else None
    if isinstance(value, Unknown) and value.arguments and (default := value.arguments.get(None, "default")):
        value = vm.resolve(default)  # a field of another library's
    if isinstance(value, FieldSpec):
        factory, made_at = value.factory, value.site
        value = (
            vm.quietly(context, lambda: vm.resolve(vm.call(factory, Arguments(made_at)))) if factory else value.default
        )
    if instance.unknown is None or not annotation or name.isupper():
        if instance.unknown and value and is_text(value) and not instance.behind:
            others = [classes.member(vm, cls, name) for cls in classes.overriders(vm, instance.cls, name)]
            return classes.one_of(vm, instance, [value, *(other[0] for other in others if other)])
        return value
    if (value and not isinstance(value, Const | Items | Table)) or (value and size(value) > 100):
        return value
    unknown = Unknown(name, site, (instance.unknown,), owner=instance.unknown, default=value, annotation=annotation)
    if (
        isinstance(value, Items)
        and not value.items
        and any(write.kind == "grow" for write in _writes(vm, instance.cls, name))
    ):
        return value
    return (
        _given(vm, instance, name, classes.field_names(vm, instance.cls), unknown)
        if instance.unknown.name == "self"
        else unknown
    )


def _constructions(vm: "Interpreter", cls: ClassValue) -> list[Reference]:
    if len(vm.project.paths_with(cls.definition.name)) > _FEW_FILES:
        return []
    return [each for each in vm.graph.users(cls.definition) if each.use.arguments is not None]


def _construction_context(vm: "Interpreter", instance: Instance) -> Context:
    """An attribute lives as long as its object: a process if that is made at import, else a session."""
    calls = _constructions(vm, instance.cls)
    at_import = bool(calls) and not any(each.statement.scope for each in calls)
    return vm.root.capped(Lifetime.PROCESS if at_import else Lifetime.SESSION)


def _given(vm: "Interpreter", instance: Instance, name: str, positions: list[str], otherwise: Value) -> Value:
    """A constructor's argument, from the few places that pass it."""
    position = positions.index(name) if name in positions else None

    def look() -> Value:
        calls = _constructions(vm, instance.cls)
        calls = [
            each for each in calls if any(given.key in (name, position, "**") for given in each.use.arguments or ())
        ]
        found = [entry.arguments_at(vm, each) for each in calls] if len(calls) <= _FEW_CONSTRUCTIONS else []
        given = [each.get(position, name) for each in found if each]
        options = [vm.resolve(value) for value in given if value and value is not MISSING]
        scalars = [each for each in options if isinstance(each, Const) and size(each) < 100]
        known = [
            each
            for each in options
            if each not in scalars and (not isinstance(each, Unknown) or each.path or each.annotation or each.default)
        ]
        if not known and options and isinstance(otherwise, Unknown):
            # Others may construct it too, so a flag or a name that one caller gives is only its default.
            passed = next((each for each in scalars if each.value), None)
            keeps_default = len(scalars) == len(options) or constant(otherwise.default, str)
            return replace(otherwise, default=passed or (otherwise.default if keeps_default else None))
        if not known:
            return otherwise
        return classes.one_of(vm, otherwise, known)

    return (
        Deferred(look, vm.root, name, getattr(otherwise, "site", instance.site), (otherwise,))
        if isinstance(otherwise, Unknown)
        else otherwise
    )


def lifetime_of(vm: "Interpreter", instance: Instance) -> Lifetime:
    return min((_construction_context(vm, instance) if instance.unknown else instance.born).cap, Lifetime.SESSION)
