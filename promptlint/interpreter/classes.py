"""The project's own classes: their members, their relatives and their instances."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.index.graph import is_constructor
from promptlint.index.module import children, module_of
from promptlint.index.outline import Statement
from promptlint.interpreter import containers, functions
from promptlint.interpreter.logic import Truth, choose, disjunction, undecided
from promptlint.interpreter.scopes import Frame, Namespace, lookup
from promptlint.interpreter.text import dump, is_text
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    Choice,
    ClassValue,
    Closure,
    Const,
    Deferred,
    Instance,
    Items,
    Table,
    Test,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_FEW_CLASSES = 3  # that have a method of one name
_FEW_STATEMENTS = 12
_NOT_A_TYPE = frozenset(
    {"Optional", "Union", "Annotated", "None", "Type", "type", "Any", "Final", "ClassVar", "object"}
)
_COLLECTIONS = frozenset({"list", "dict", "set", "frozenset", "tuple", "sequence", "mapping", "iterable", "iterator"})
_COLLECTIONS |= {"asynciterator", "callable", "literal"}
_BUILTIN_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "bytes": bytes}


def define(vm: "Interpreter", definition: Statement) -> ClassValue:
    around = vm.frame if vm.frame.function else None
    if around or (found := vm.memo.get(definition)) is None:
        found = vm.memo[definition] = ClassValue(definition, Namespace(module_of(definition), definition, around))
    assert isinstance(found, ClassValue)
    return found


def class_at(vm: "Interpreter", definition: Statement) -> ClassValue:
    return vm.at(vm.root, lambda: define(vm, definition), Frame(vm.namespace(module_of(definition)), None, vm.root))


def ancestry(vm: "Interpreter", cls: ClassValue) -> list[ClassValue | Unknown]:
    """A class and its bases, in the order in which members are looked up."""
    if cls.ancestors is None:
        cls.ancestors = found = list[ClassValue | Unknown]([cls])
        frame = cls.members.around or Frame(vm.namespace(cls.members.module), None, vm.root)
        for base in cls.definition.bases:
            value = _named(vm, base, cls.definition, frame)
            if isinstance(value, ClassValue | Unknown):
                line = (
                    [each for each in ancestry(vm, value) if each is not cls]
                    if isinstance(value, ClassValue)
                    else [value]
                )
                found[1:] = [*(each for each in found[1:] if each not in line), *line]
    return cls.ancestors


def own_classes(vm: "Interpreter", cls: ClassValue) -> Iterator[ClassValue]:
    yield cls  # before its bases are looked up, which is often not needed
    yield from (each for each in ancestry(vm, cls)[1:] if isinstance(each, ClassValue))


def library_bases(vm: "Interpreter", cls: ClassValue) -> set[str]:
    return {each.name for each in ancestry(vm, cls) if isinstance(each, Unknown)}


def member(
    vm: "Interpreter", cls: ClassValue, name: str, after: ClassValue | None = None
) -> tuple[Value, ClassValue] | None:
    """A member and the class that defines it."""
    for owner in own_classes(vm, cls):
        if after is None and name in owner.members.bindings and (value := owner.members.get(vm, name)):
            return replace(value, owner=owner) if isinstance(value, Closure) else value, owner
        after = None if owner is after else after
    return None


def _named(vm: "Interpreter", names: Sequence[str], site: Site, frame: Frame) -> Value:
    """What a dotted name stands for."""
    found = vm.at(vm.root, lambda: lookup(vm, names[0], site), frame)
    for name in names[1:]:
        found = vm.attribute(found, name, site)
    found = vm.resolve(found)
    while isinstance(found, Choice):
        found = vm.resolve(found.yes if not isinstance(found.yes, Const) else found.no)
    return found


def overriders(vm: "Interpreter", cls: ClassValue, name: str, needs_one: bool = True) -> list[ClassValue]:
    """The classes that an instance of `cls` may really be, as far as that changes the member `name`."""
    overrides = vm.graph.overrides(cls.definition, name)
    return [class_at(vm, overrides[each]) for each in worth_following(vm, list(overrides), needs_one)]


def worth_following(vm: "Interpreter", members: list[Statement], needs_one: bool) -> list[Statement]:
    """Of the members that a name may mean, those that can make a difference to a request, or else the first."""
    if len(members) == 1:
        return members
    found = [
        each
        for each in members
        if (each.keyword == "def" and not vm.quiet and vm.sending.may_send(each)) or vm.results.is_notable(each)
    ]
    return found or members[:needs_one]


def method_by_name(vm: "Interpreter", owner: Unknown, name: str) -> Value | None:
    """The method of an object of unknown class, if few classes of the project have one of that name."""
    methods = vm.graph.methods_named(name, _FEW_CLASSES) if vm.quiet else vm.graph.methods_named(name)
    found = [class_at(vm, each.scope) for each in worth_following(vm, list(methods), False) if each.scope]
    found = [each for each in found if not any(base in found for base in ancestry(vm, each)[1:])]
    options = [vm.attribute(any_instance(vm, cls, owner), name, owner.site) for cls in found]
    return one_of(vm, owner, options) if options else None


def one_of(vm: "Interpreter", subject: Value, options: list[Value]) -> Value:
    picked = options[-1]
    for number in reversed(range(len(options) - 1)):
        picked = choose(undecided(vm, subject, ("option", number)), options[number], picked)
    return picked


def any_instance(vm: "Interpreter", cls: ClassValue, unknown: Unknown) -> Instance:
    instance = vm.memo.setdefault((unknown, cls), Instance(cls, vm.root, unknown.site, unknown))
    assert isinstance(instance, Instance)
    return instance


def type_names(annotation: ir.Expr | None) -> list[str]:
    """The dotted names in a type, outermost first, without those that only wrap another."""
    match annotation:
        case ir.Subscript(owner=first, index=second) | ir.Binary(left=first, right=second):
            return type_names(first) + type_names(second)
        case ir.Display():
            return [name for each in annotation.elements for name in type_names(each)]
        case ir.Literal(value=str(quoted)):
            names = re.findall(r"[\w.]+", quoted)
        case _:
            names = [ir.dotted(annotation)]
    return [name for name in names if name and name.rpartition(".")[2] not in _NOT_A_TYPE]


def declared_type(value: Unknown) -> list[str]:
    return [name.rpartition(".")[2].lower() for name in type_names(value.annotation[0])] if value.annotation else []


def names_a_class(annotation: ir.Expr) -> bool:
    names = [name.rpartition(".")[2] for name in type_names(annotation)]
    return bool(names) and names[0].lower() not in _COLLECTIONS and not _BUILTIN_TYPES.keys() >= set(names)


def typed(vm: "Interpreter", value: Unknown) -> Value:
    """An unknown value as an instance of the class that it is annotated with."""
    if not value.annotation or not names_a_class(value.annotation[0]):
        return value
    annotation, frame = value.annotation
    name = next(each for each in type_names(annotation) if each not in _BUILTIN_TYPES)
    found = _named(vm, name.split("."), annotation, frame)
    if isinstance(found, Unknown) and found.path.endswith(".Annotated[]") and isinstance(found.inputs[-1], Items):
        found = vm.resolve(found.inputs[-1].items[0].value)  # an alias
    if isinstance(found, ClassValue) and ir.dotted(getattr(annotation, "owner", None)).lower() == "type":
        return found
    if isinstance(found, ClassValue) and library_bases(vm, found).isdisjoint({"TypedDict", "Enum", "StrEnum"}):
        return any_instance(vm, found, value)
    value.annotation = None
    if isinstance(found, Unknown) and found.path and not found.path.startswith(("typing", "builtins")):
        value.path = value.path or f"{found.path}()"
    return value


def annotated(vm: "Interpreter", value: Value, annotation: ir.Expr, frame: Frame | None = None) -> Value:
    known, around = vm.peek(value), frame or vm.frame

    def label(one: Value) -> Value:
        if isinstance(one, Unknown) and not one.annotation and not one.path:
            one.annotation = (annotation, around)
        return one

    if isinstance(known, Deferred) and names_a_class(annotation):
        known.effects.append(vm.defer("", annotation, lambda: label(vm.peek(known))))
    label(known)
    return value


def field_names(vm: "Interpreter", cls: ClassValue) -> list[str]:
    """The annotated names of a dataclass or a model, in the order of its constructor's parameters."""
    bodies = (children(owner.definition) for owner in reversed(list(own_classes(vm, cls))))
    fields = (each.facts for body in bodies for each in body if each.keyword == "=" and each.facts.annotation)
    return list(dict.fromkeys(each.changes[0].variable for each in fields if each.annotation[0][-1] != "ClassVar"))


def finishers(vm: "Interpreter", cls: ClassValue) -> list[str]:
    """The methods that a dataclass or a pydantic model runs once its fields are set."""
    methods = (each for owner in own_classes(vm, cls) for each in children(owner.definition))
    return list(dict.fromkeys(each.name for each in methods if is_constructor(each) and each.name != "__init__"))


def instantiate(vm: "Interpreter", cls: ClassValue, arguments: Arguments) -> Value:
    site, bases = arguments.site, library_bases(vm, cls)
    if "TypedDict" in bases or (bases & {"dict", "UserDict"} and not member(vm, cls, "__init__")):
        table = Table({}, vm.context, site)
        vm.call_method(table, "update", arguments)
        return table
    if not bases.isdisjoint({"Enum", "StrEnum", "IntEnum"}) and arguments.positional:
        return arguments.positional[0]
    if modelled := vm.watcher.project_class(vm, cls, arguments):
        return modelled
    instance = Instance(cls, vm.context, site, moment=vm.now())
    if (found := member(vm, cls, "__init__")) and isinstance(constructor := found[0], Closure):
        is_long = (
            isinstance(constructor.definition, Statement) and len(children(constructor.definition)) > _FEW_STATEMENTS
        )
        if is_long and not vm.quiet:
            vm.watcher.handed_on(vm, functions.by_parameter(replace(constructor, receiver=instance), arguments))
            return vm.defer_call(cls.definition.name, arguments, partial(instantiate, vm, cls))
        vm.call_method(instance, "__init__", arguments)
    else:
        vm.watcher.handed_on(vm, arguments)
        names = field_names(vm, cls)
        instance.attributes = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
        if arguments.splats:
            given = arguments.splats[0]
            instance.attributes = {
                name: containers.subscript(vm, given, Const(name), site) for name in names
            } | instance.attributes
        for name in finishers(vm, cls):
            vm.quietly(vm.context, partial(vm.call_method, instance, name, Arguments(site)))
    vm.note_record(instance)
    if "NamedTuple" in bases:
        instance.attributes["<tuple>"] = items_of(
            [vm.attribute(instance, name, site) for name in field_names(vm, cls)], vm.context, site
        )
    return instance


RECORD_METHODS = frozenset(
    {"model_dump", "model_dump_json", "dict", "_asdict", "model_copy", "copy", "_replace", "__init__"}
)


def as_table(vm: "Interpreter", instance: Instance, site: Site) -> Table:
    names = field_names(vm, instance.cls) or list(instance.attributes)
    return Table({name: vm.attribute(instance, name, site) for name in names[:40]}, vm.context, instance.site)


def record_method(vm: "Interpreter", instance: Instance, name: str, arguments: Arguments) -> Value:
    """What a dataclass or a pydantic model inherits from its library."""
    if name == "__init__":
        instance.attributes.update(arguments.keywords)
        return NONE
    if "copy" not in name and name != "_replace":
        table = as_table(vm, instance, arguments.site)
        for item in containers.elements(vm, arguments.get(None, "exclude") or NONE, arguments.site):
            table.entries.pop(constant(vm.resolve(item.value)), None)
        return dump(vm, table, arguments.site, separators=(",", ":")) if name.endswith("json") else table
    changes = vm.resolve(arguments.get(None, "update") or Table({**arguments.keywords}, vm.context, arguments.site))
    updates = {str(key): value for key, value in changes.entries.items()} if isinstance(changes, Table) else {}
    return replace(instance, attributes=instance.attributes | updates, born=vm.context)


def is_instance(vm: "Interpreter", value: Value, kind: Value) -> Truth:
    kind = vm.resolve(kind)
    if isinstance(kind, Items) or (isinstance(kind, Unknown) and kind.operator == "|"):
        kinds = [item.value for item in kind.items] if isinstance(kind, Items) else kind.inputs
        return disjunction(vm, [is_instance(vm, value, each) for each in kinds])
    name = kind.definition.name if isinstance(kind, ClassValue) else getattr(kind, "name", "")
    match value:
        case Unknown():
            declared, is_union = declared_type(value), _is_union(value)
            if declared == ["str"] and not is_union:
                return name == "str"
            if declared[:1] in (["list"], ["dict"]) and not is_union and name in ("str", "list", "dict"):
                return name == declared[0]
            return undecided(vm, value, ("isinstance", name))
        case Instance():
            bases = [
                each.definition.name if isinstance(each, ClassValue) else each.name for each in ancestry(vm, value.cls)
            ]
            return name in bases or (
                value.unknown is not None and name not in _BUILTIN_TYPES and undecided(vm, value, name)
            )
        case Items():
            return name.lower() in (value.kind, "sequence", "iterable")
        case Table():
            return name in (value.label, "dict", "Mapping") or (bool(value.label) and name.startswith("Base"))
        case Test():
            return name == "bool"
        case Const():
            return isinstance(value.value, _BUILTIN_TYPES.get(name, ()))
        case Closure():
            return name in ("Callable", "FunctionType")
    return name == "str" if is_text(value) else undecided(vm, value, ("isinstance", name))


def _is_union(value: Unknown) -> bool:
    whole = value.annotation[0] if value.annotation else None
    return isinstance(whole, ir.Binary) or ir.dotted(getattr(whole, "owner", None)).endswith(("Union", "Optional"))
