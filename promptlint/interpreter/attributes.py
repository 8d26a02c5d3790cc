"""Reading and writing attributes."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.index.module import children, module_of
from promptlint.index.outline import Statement
from promptlint.index.slicing import Focus
from promptlint.interpreter import classes, functions, instances
from promptlint.interpreter.logic import overwrite
from promptlint.interpreter.models import paths
from promptlint.interpreter.scopes import module_member
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    ClassValue,
    Closure,
    Const,
    Deferred,
    Instance,
    Items,
    Method,
    ModuleValue,
    Native,
    Table,
    Unknown,
    Value,
)
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

# Frameworks' generic classes, each with the field that is of the type in its brackets.
_GIVEN_TYPES = {"Runtime": "context", "ToolRuntime": "context", "RunContextWrapper": "context", "RunContext": "deps"}


class Super(Native):
    receiver: Instance | ClassValue
    after: ClassValue

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        cls = self.receiver.cls if isinstance(self.receiver, Instance) else self.receiver
        if found := classes.member(vm, cls, name, self.after):
            return bind(vm, found[0], self.receiver, site)
        return Method(self.receiver, name) if name == "__init__" else Unknown(name, site, path=f"super.{name}")


def read(vm: "Interpreter", owner: Value, name: str, site: Site) -> Value:
    return vm.later(owner, name, site, lambda one: _read(vm, one, name, site))


def _read(vm: "Interpreter", owner: Value, name: str, site: Site) -> Value:
    match owner:
        case Unknown():
            if name in owner.members or not owner.annotation or not classes.names_a_class(owner.annotation[0]):
                return paths.part_of(vm, unknown_attribute(owner, name, site))
            return vm.defer(name, site, lambda: _read_typed(vm, owner, name, site), [owner])
        case Instance():
            return _read_instance(vm, owner, name, site)
        case ModuleValue():
            return vm.defer(name, site, lambda: module_member(vm, owner, name) or Unknown(name, site))
        case ClassValue():
            if name in ("__name__", "__qualname__"):
                return Const(owner.definition.name, site)
            if name == "__doc__":
                return docstring_of(owner.definition)
            found = classes.member(vm, owner, name)
            if not found and name in ("model_validate", "parse_obj"):
                return Method(owner, name)
            return bind(vm, found[0], owner, site) if found else Unknown(name, site)
        case Native():
            return owner.attribute(vm, name, site) or Method(owner, name)
        case Table() if name in owner.entries and (owner.label or not hasattr(dict, name)):
            # A plain dict has no such attribute, so a model or a box has made it an object.
            return owner.entries[name]
        case Const() if name == "value":
            return owner  # a member of an enum stands for its value
        case Const(value=None):
            return MISSING
        case Closure(definition=Statement() as definition) if name == "__doc__":
            return docstring_of(definition)
        case Closure() if name == "__name__":
            return Const(owner.definition.name, site)
    is_method = isinstance(owner, Items | Table) or (is_text(owner) and (hasattr(str, name) or name == "decode"))
    if is_method and not (
        isinstance(owner, Table) and owner.label and not hasattr(dict, name) and name not in classes.RECORD_METHODS
    ):
        return Method(owner, name)
    return Unknown(name, site, (owner,))


def docstring_of(definition: Statement) -> Const:
    first = next(iter(children(definition)), None)
    match module_of(first).lower(first) if first and first.keyword == "pass" else None:
        case ir.Evaluate(value=ir.Literal(value=str(text)) as literal):
            return Const(text, literal)
    return NONE


def unknown_attribute(owner: Unknown, name: str, site: Site) -> Value:
    if name not in owner.members and owner.arguments and owner.name[:1].isupper() and name in owner.arguments.keywords:
        return owner.arguments.keywords[name]  # a library's class keeps what it is given
    if name not in owner.members:
        owner.members[name] = Unknown(name, site, (owner,), owner=owner, path=owner.path and f"{owner.path}.{name}")
    return owner.members[name]


def _read_typed(vm: "Interpreter", owner: Unknown, name: str, site: Site) -> Value:
    annotation, frame = owner.annotation or (None, vm.frame)
    if isinstance(annotation, ir.Subscript) and _GIVEN_TYPES.get(ir.dotted(annotation.owner)) == name:
        return classes.annotated(vm, unknown_attribute(owner, name, site), annotation.index, frame)
    instance = classes.typed(vm, owner)
    return unknown_attribute(owner, name, site) if instance is owner else _read(vm, instance, name, site)


def _calls_due(vm: "Interpreter", instance: Instance, name: str) -> list[Deferred]:
    """The earlier calls that change this attribute, and have not been made yet."""
    now, since = vm.now(), instance.written.get(name, ())
    waiting = (*instance.deferred_calls.get(name, ()), *instance.deferred_calls.get("", ()))
    return [call for call, inner in waiting if not inner and call.value is None and since < call.moment < now]


def _read_instance(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value:
    if instance.deferred_calls and (due := _calls_due(vm, instance, name)):

        def after_them() -> Value:
            for call in due:
                vm.resolve(call)
            return _read_instance(vm, instance, name, site)

        return vm.defer(name, site, after_them)
    value = _read_as_it_is(vm, instance, name, site)
    if waiting := [each for each in instance.deferred_calls.get(name, ()) if each[1] and each[0].value is None]:
        return vm.later(value, name, site, partial(_waiting_for, waiting))
    return value


def _waiting_for(calls: list[tuple[Deferred, str]], value: Value) -> Value:
    for call, field in calls if isinstance(value, Instance) else ():
        assert isinstance(value, Instance)
        value.deferred_calls.setdefault(field, {})[call, ""] = None
    return value


def _read_as_it_is(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value:
    if instance.unknown is None and name not in instance.settled and _outlives_this_round(vm, instance):
        instances.leave_to_methods(vm, instance, name, site)
    # Deferred work sees the object as it was when the program got there.
    versions = instance.overwritten.get(name, ())
    if earlier := next((value for until, value in versions if instance.moment < vm.now() < until), None):
        return earlier
    if name in instance.attributes:
        return instance.attributes[name]
    if instance.behind and name not in instance.settled and name in instance.behind.attributes:
        return instance.behind.attributes[name]
    if name == "__class__":
        return instance.cls
    inputs = [instance.unknown] if instance.unknown else []
    value = vm.defer(name, site, lambda: _look_up(vm, instance, name, site), inputs)
    if name not in instance.cls.members.bindings and not instance.behind and instances.is_filled(vm, instance, name):
        # A dict that is filled by key must be the same one when it is read again.
        return vm.memo.setdefault(("read", instance, name), value)
    return value


def _outlives_this_round(vm: "Interpreter", instance: Instance) -> bool:
    born = instance.born
    return born.cap < vm.context.cap or any(loop.sends and loop not in born.loops for loop in vm.context.loops)


def _look_up(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value:
    found = classes.member(vm, instance.cls, name)
    if found and isinstance(found[0], Closure):
        return _dispatch(vm, instance, name, found[0], site)
    holder = instance.behind if instance.behind and name not in instance.settled else instance
    if ("initial", holder, name) not in vm.memo:
        vm.memo["initial", holder, name] = vm.at(
            holder.born, lambda: vm.defer(name, site, lambda: _initial(vm, holder, name, site))
        )
        holder.attributes.setdefault(name, vm.memo["initial", holder, name])
    return vm.memo["initial", holder, name]


def _initial(vm: "Interpreter", instance: Instance, name: str, site: Site) -> Value:
    if value := instances.attribute(vm, instance, name, site):
        return value
    if name in classes.RECORD_METHODS:
        return Method(instance, name)
    if instance.unknown and (others := classes.overriders(vm, instance.cls, name)):
        return classes.one_of(
            vm, instance, [read(vm, replace(instance, cls=cls, attributes={}), name, site) for cls in others]
        )
    return unknown_attribute(instance.unknown, name, site) if instance.unknown else Unknown(name, site)


def _dispatch(vm: "Interpreter", instance: Instance, name: str, method: Closure, site: Site) -> Value:
    """A method of an instance, which may really be of a subclass."""
    is_abstract = functions.has_no_body(method)
    others = classes.overriders(vm, instance.cls, name, is_abstract) if instance.unknown else []
    options = []
    for cls in others:
        narrowed = vm.memo.setdefault((instance, cls), replace(instance, cls=cls, attributes=dict(instance.attributes)))
        assert isinstance(narrowed, Instance)
        if found := classes.member(vm, cls, name):
            options.append(bind(vm, found[0], narrowed, site))
    return classes.one_of(
        vm, instance, options if is_abstract and options else [bind(vm, method, instance, site), *options]
    )


def bind(vm: "Interpreter", member: Value, receiver: Instance | ClassValue, site: Site) -> Value:
    if not isinstance(member, Closure):
        return member
    is_decorated = partial(functions.is_decorated, member.definition)
    if is_decorated("classmethod"):
        return replace(member, receiver=receiver.cls if isinstance(receiver, Instance) else receiver)
    if is_decorated("staticmethod") or not isinstance(receiver, Instance):
        return member
    bound = replace(member, receiver=receiver)
    if not is_decorated("property", "cached_property"):
        return bound
    context = vm.context.capped(instances.lifetime_of(vm, receiver)) if is_decorated("cached_property") else vm.context
    given = Arguments(site, focus=Focus())
    return vm.defer(member.definition.name, site, lambda: vm.quietly(context, lambda: vm.invoke(bound, given)))


def write(vm: "Interpreter", owner: Value, name: str, value: Value, site: Site) -> None:
    vm.note_store(owner, name, value, site)
    if isinstance(owner, Unknown):
        owner.members[name] = overwrite(vm, _read(vm, owner, name, site), value, vm.context.since(vm.root))
    elif isinstance(owner, Native):
        owner.method(vm, "__setattr__", Arguments(site, [Const(name), value]))
    elif isinstance(owner, ClassValue) and owner.members.get(vm, name):
        owner.members.values[name] = overwrite(vm, owner.members.values[name], value, vm.context.since(vm.root))
    elif isinstance(owner, Table):
        owner.entries[name] = overwrite(vm, owner.entries.get(name, MISSING), value, vm.context.since(owner.born))
    elif isinstance(owner, Instance):
        now = vm.now()
        if now < owner.written.get(name, now):
            return  # a deferred call, whose value has been replaced since
        entries = vm.context.since(owner.born)
        is_being_made = owner.behind or any(call.function.name == "__init__" for call in vm.context.calls[-1:])
        if entries and not (is_being_made and name not in owner.attributes):
            value = overwrite(vm, _read(vm, owner, name, site), value, entries)
        if name in owner.attributes and not is_being_made:
            owner.overwritten = owner.overwritten | {
                name: [*owner.overwritten.get(name, ()), (now, owner.attributes[name])]
            }
        owner.attributes[name] = value
        if _calls_due(vm, owner, name):
            owner.written = owner.written | {name: now}
