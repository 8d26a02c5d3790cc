"""What an attribute holds when its object was made, or is changed, outside the code under evaluation."""

import re
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from promptlint.interpreter import classes, containers, entry, functions
from promptlint.interpreter.logic import size
from promptlint.interpreter.names import is_latest_question, split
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

_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_MAX_CONSTRUCTIONS = 3
_COUNTS_TURNS = frozenset(
    {"step", "steps", "turn", "turns", "iteration", "iterations", "round", "rounds", "calls", "requests"}
)


class FieldSpec(Native):
    """`dataclasses.field(...)`, and its twins in pydantic and attrs."""

    default: Value | None
    factory: Value | None
    site: Site


class Write(NamedTuple):
    owner: ClassValue
    method: ir.Unparsed
    site: Site
    kind: str  # "assign", "count", "grow" or "trim"


def _writes(vm: "Interpreter", cls: ClassValue, name: str) -> list[Write]:
    owners = classes.own_classes(vm, cls)
    return [
        Write(owner, *each)
        for owner in owners
        for each in owner.members.module.writes_in(owner.definition).get(name, ())
    ]


def attribute(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value | None:
    """An attribute that has not been set in this evaluation."""
    if instance.unknown is None:
        return _declared(vm, instance, name, site, instance.born)
    if is_latest_question(name):
        return None
    writes = [write for write in _writes(vm, instance.cls, name) if write.kind == "assign"]
    first = next((write for write in writes if write.method.name in _CONSTRUCTORS), None)
    value = _run_writer(vm, instance, name, first, None) if first else None
    value = value or _declared(vm, instance, name, site, _construction_context(vm, instance))
    later = list({write.method: write for write in writes if write.method.name not in _CONSTRUCTORS}.values())
    if later and (value is None or _is_blank(vm, value)):
        made = (_run_writer(vm, instance, name, write, None) for write in later[:3])
        options = [each for each in made if each and not _is_blank(vm, each)]
        if options and not isinstance(value and vm.peek(value), Items):
            value = classes.one_of(vm, Unknown(name, site), options[:2])
    return value and as_methods_leave_it(vm, instance, name, value)


def _is_blank(vm: "Interpreter", value: Value) -> bool:
    value = vm.resolve(value)
    return (isinstance(value, Const) and value.value in (None, "")) or (isinstance(value, Items) and not value.items)


def is_changed_by_methods(vm: "Interpreter", instance: Instance, name: str) -> bool:
    return any(write.method.name not in _CONSTRUCTORS for write in _writes(vm, instance.cls, name))


def as_methods_leave_it(vm: "Interpreter", instance: Instance, name: str, value: Value) -> Value:
    """An attribute's first value, after the object's methods have run any number of times."""
    writes = [write for write in _writes(vm, instance.cls, name) if write.method.name not in _CONSTRUCTORS]
    if not writes:
        return value
    value, kinds = vm.resolve(value), {write.kind: write for write in writes}
    if "count" in kinds and not is_text(value) and not isinstance(value, Items):
        write = kinds["count"]
        proven = write.method in vm.entered or not _COUNTS_TURNS.isdisjoint(split(name))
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
    elif isinstance(value, Items) and (kinds.keys() & {"grow", "count"} or not value.items):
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
    is_constructor = write.method.name in _CONSTRUCTORS
    context = _construction_context(vm, instance) if is_constructor else vm.root.capped(Lifetime.SESSION)
    scratch = replace(
        instance, born=context, attributes={name: before} if before else {}, settled={name}, behind=instance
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
    offsets = [each.site.start for each in _writes(vm, write.owner, name) if each.method is write.method]
    vm.quietly(context, lambda: functions.run(vm, method, variables, offsets, [f"self.{name}"], results=False))
    vm.entered.remove(write.method)
    return scratch.attributes.get(name)


def _declared(vm: "Interpreter", instance: Instance, name: str, site: Site, context: Context) -> Value | None:
    """An attribute as the class body gives it: a constant, or a field with its default."""
    found, annotation = classes.member(vm, instance.cls, name), None
    for owner in classes.own_classes(vm, instance.cls):
        for statement in owner.members.bindings.get(name, ())[:1]:
            node = owner.members.module.lower(statement) if not statement.keyword else None
            if (
                not annotation
                and isinstance(node, ir.Assign)
                and node.annotation
                and not re.search("ClassVar|Final", node.annotation.source)
            ):
                annotation = (node.annotation, Frame(owner.members, owner.members.around, vm.root))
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
            others = [classes.member(vm, cls, name) for cls in classes.overriders(vm, instance.cls, name, False)]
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


def _construction_sites(vm: "Interpreter", cls: ClassValue) -> list[Site]:
    name = cls.definition.name
    if len(vm.project.paths_with(name)) > _MAX_CONSTRUCTIONS * 6:
        return []
    found = vm.project.search(name, rf"{name}\((?<!\w{name}\()(?<!class {name}\()")
    return [Site(module, match.start(), match.end() - 1) for module, match in found]


def _construction_context(vm: "Interpreter", instance: Instance) -> Context:
    """An attribute lives as long as its object: a process if that is made at import, else a session."""
    sites = _construction_sites(vm, instance.cls)
    at_import = bool(sites) and not any(site.span.scope for site in sites[:_MAX_CONSTRUCTIONS])
    return vm.root.capped(Lifetime.PROCESS if at_import else Lifetime.SESSION)


def _given(vm: "Interpreter", instance: Instance, name: str, positions: list[str], otherwise: Value) -> Value:
    """A constructor's argument, from the few places that call it."""

    def look() -> Value:
        definition = instance.cls.definition
        if definition not in vm.constructions:
            vm.constructions[definition] = []
            sites = _construction_sites(vm, instance.cls)
            if len(sites) <= _MAX_CONSTRUCTIONS:
                vm.constructions[definition] = [found for site in sites if (found := entry.arguments_at(vm, site))]
        given = [
            each.get(positions.index(name) if name in positions else None, name)
            for each in vm.constructions[definition]
        ]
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
