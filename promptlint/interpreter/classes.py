"""The project's own classes: their members, their relatives and their instances."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import containers
from promptlint.interpreter.logic import Truth, choose, disjunction, undecided
from promptlint.interpreter.names import word_set
from promptlint.interpreter.scopes import Frame, Namespace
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
    Item,
    Items,
    Table,
    Test,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source import ir
from promptlint.source.module import WORD, Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_OVERRIDES = 3
_MAX_SUBCLASSES = 60
_FIELD = re.compile(r"(\w+) *:(?! *(?:typing\.)?ClassVar)")
_AFTER_VALIDATOR = re.compile(r"model_validator\(mode=.after.\)\s+def (\w+)")
_DOTTED = re.compile(r"[\w.]+")
_NOT_A_TYPE = word_set(
    "Optional Union Annotated None typing t Type type Any Final ClassVar str int float bool bytes object"
)
_COLLECTION = re.compile(
    r"(?:\w+\.)?(?:list|dict|set|tuple|sequence|mapping|iterable|iterator|callable|literal|frozenset|asynciterator)\b",
    re.I,
)
_EVERYDAY_METHODS = frozenset(
    {*dir(str), *dir(list), *dir(dict), *dir(set), "read", "write", "close", "json", "execute", "group"}
)
_BUILTIN_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "bytes": bytes}


def define(vm: "Interpreter", definition: ir.Unparsed) -> ClassValue:
    around = vm.frame if vm.frame.function else None
    if around or (found := vm.memo.get(definition)) is None:
        found = vm.memo[definition] = ClassValue(definition, Namespace(vm.frame.namespace.module, definition, around))
    assert isinstance(found, ClassValue)
    return found


def class_at(vm: "Interpreter", module: Module, definition: ir.Unparsed) -> ClassValue:
    return vm.at(vm.root, lambda: define(vm, definition), Frame(vm.namespace(module), None, vm.root))


def ancestry(vm: "Interpreter", cls: ClassValue) -> list[ClassValue | Unknown]:
    """A class and its bases, in the order in which members are looked up."""
    if cls.ancestors is None:
        cls.ancestors = found = list[ClassValue | Unknown]([cls])
        module = cls.members.module
        node = module.lower(cls.definition)
        frame = cls.members.around or Frame(vm.namespace(module), None, vm.root)
        for base in node.bases if isinstance(node, ir.Class) else ():
            name = base.owner if isinstance(base, ir.Subscript) else base
            value = vm.resolve(vm.quietly(vm.root, partial(vm.evaluate, name), frame))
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


def subclasses(vm: "Interpreter", cls: ClassValue) -> list[ClassValue]:
    """Every class of the project that names this one, or one of these, as a base."""
    found, todo = list[ClassValue](), [cls]
    while todo and len(found) < _MAX_SUBCLASSES:
        name = todo.pop(0).definition.name
        for module, match in vm.project.search(name, rf"class \w+(?:\[[^\]]*\])?\([^):]*\b{name}\b"):
            for definition in module.definitions_at(match.start())[-1:]:
                if definition.keyword == "class" and (child := class_at(vm, module, definition)) not in (cls, *found):
                    found.append(child)
                    todo.append(child)
    return found


def overriders(vm: "Interpreter", cls: ClassValue, name: str, is_abstract: bool) -> list[ClassValue]:
    """The classes that an instance of `cls` may really be, as far as that changes the member `name`."""
    key = (cls, "subclasses")
    if key not in vm.memo:
        vm.memo[key] = Items([Item(each) for each in subclasses(vm, cls)], vm.root, cls.definition)
    family = vm.memo[key]
    assert isinstance(family, Items)
    found = [
        item.value
        for item in family.items
        if isinstance(item.value, ClassValue) and name in item.value.members.bindings
    ]
    if is_abstract and "Protocol" in library_bases(vm, cls):
        found += [each for each in classes_defining(vm, name) if each is not cls and each not in found]
    elif found:
        found = [each for each in found[: MAX_OVERRIDES * 8] if cls in ancestry(vm, each)]
    # Where there are too many to follow, those that deal with the cache come first.
    return sorted(found, key=lambda each: "cache_control" not in each.members.module.text)[:MAX_OVERRIDES]


def classes_defining(vm: "Interpreter", method: str, at_most: int = 12) -> list[ClassValue]:
    pattern = rf"def {method}\("
    if len(vm.project.paths_with(method, pattern)) > at_most:
        return []
    places = ((module, module.definitions_at(match.start())) for module, match in vm.project.search(method, pattern))
    return [
        class_at(vm, module, around[-2])
        for module, around in places
        if len(around) > 1 and around[-2].keyword == "class"
    ]


def method_by_name(vm: "Interpreter", owner: Unknown, name: str) -> Value | None:
    """The method of an object of unknown class, if only one class, or one family, of the project has that name."""
    if not is_distinctive(name):
        return None
    leads_to_request = name in vm.wrappers and not vm.quiet
    found = classes_defining(vm, name, 12 if leads_to_request else 3)
    if len(found) > 1:
        found = [each for each in found if not any(base in found for base in ancestry(vm, each)[1:])]
    if not found or (len(found) > 1 and not leads_to_request):
        return None
    methods = [vm.attribute(any_instance(vm, cls, owner), name, owner.site) for cls in found[:MAX_OVERRIDES]]
    return one_of(vm, owner, methods)


def one_of(vm: "Interpreter", subject: Value, options: list[Value]) -> Value:
    picked = options[-1]
    for number in reversed(range(len(options) - 1)):
        picked = choose(undecided(vm, subject, ("option", number)), options[number], picked)
    return picked


def any_instance(vm: "Interpreter", cls: ClassValue, unknown: Unknown) -> Instance:
    instance = vm.memo.setdefault((unknown, cls), Instance(cls, vm.root, unknown.site, unknown))
    assert isinstance(instance, Instance)
    return instance


def names_a_class(annotation: ir.Expr) -> bool:
    text = annotation.source.strip("\"'").removeprefix("Optional[")
    return not _COLLECTION.match(text) and not _NOT_A_TYPE.issuperset(WORD.findall(text))


def typed(vm: "Interpreter", value: Unknown) -> Value:
    """An unknown value as an instance of the class that it is annotated with."""
    if not value.annotation or not names_a_class(value.annotation[0]):
        return value
    annotation, frame = value.annotation
    dotted = next(
        (name for name in _DOTTED.findall(annotation.source) if name.rpartition(".")[2] not in _NOT_A_TYPE), "object"
    )
    first, *rest = dotted.split(".")
    found = vm.quietly(
        vm.root, lambda: vm.evaluate(ir.Name(annotation.file, annotation.start, annotation.end, first)), frame
    )
    for name in rest:
        found = vm.attribute(found, name, annotation)
    found = vm.resolve(found)
    while isinstance(found, Choice):
        found = vm.resolve(found.yes if not isinstance(found.yes, Const) else found.no)
    if isinstance(found, ClassValue) and annotation.source.lower().lstrip("\"'").startswith("type["):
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
    names: list[str] = []
    for owner in reversed(list(own_classes(vm, cls))):
        module = owner.members.module
        names += [
            found[1]
            for each in module.children(owner.definition)
            if not each.keyword and (found := _FIELD.match(module.mask, each.start))
        ]
    return list(dict.fromkeys(names))


def _finishers(vm: "Interpreter", cls: ClassValue) -> list[str]:
    """The methods that a dataclass or a pydantic model runs once its fields are set."""
    names = [name for name in ("__post_init__", "model_post_init") if member(vm, cls, name)]
    for owner in own_classes(vm, cls):
        body = owner.definition
        names += _AFTER_VALIDATOR.findall(body.file.text, body.start, body.end)
    return list(dict.fromkeys(names))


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
    instance = Instance(cls, vm.context, site)
    if member(vm, cls, "__init__"):
        vm.call_method(instance, "__init__", arguments)
    else:
        names = field_names(vm, cls)
        instance.attributes = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
        if arguments.splats:
            given = arguments.splats[0]
            instance.attributes = {
                name: containers.subscript(vm, given, Const(name), site) for name in names
            } | instance.attributes
        for name in _finishers(vm, cls):
            vm.call_method(instance, name, Arguments(site))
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
            declared = value.annotation[0].source if value.annotation else ""
            if declared == "str" or (
                _COLLECTION.match(declared) and "|" not in declared and name in ("str", "list", "dict")
            ):
                return declared.lower().startswith(name) or (
                    name == "list" and declared != "str" and undecided(vm, value, name)
                )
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


def is_distinctive(method: str) -> bool:
    """Whether a call of this name on an unknown object is likely to be the project's method."""
    return method not in _EVERYDAY_METHODS and len(method) > 2
