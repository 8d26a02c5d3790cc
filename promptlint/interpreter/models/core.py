"""Built-in functions, and the standard library's helpers for text, functions and records."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import classes, containers, strings
from promptlint.interpreter.attributes import Super, write
from promptlint.interpreter.instances import FieldSpec
from promptlint.interpreter.logic import as_value, truth, undecided
from promptlint.interpreter.models import models
from promptlint.interpreter.text import dump, is_text, join, json_literal, literal, place
from promptlint.interpreter.values import (
    EMPTY,
    MISSING,
    NONE,
    Arguments,
    ClassValue,
    Closure,
    Const,
    Deferred,
    Instance,
    Item,
    Items,
    Method,
    Native,
    Table,
    Unknown,
    Value,
    constant,
)

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


@models("builtins.str", "builtins.repr", "builtins.format")
def _str(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    def text(value: Value) -> Value:
        if len(arguments.positional) > 1 and callee.name == "format":
            return strings.field(vm, value, "", literal(vm, arguments.get(1)), arguments.site)
        if isinstance(value, Unknown) or (is_text(value) and callee.name != "repr"):
            return value
        return (
            Const(repr(value.value))
            if isinstance(value, Const) and callee.name == "repr"
            else place(vm, value, arguments.site)
        )

    return vm.each(arguments.get(0) or EMPTY, text)


@models("builtins.int", "builtins.float")
def _number(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    value = vm.resolve(arguments.get(0) or Const(0))
    given = value.default if isinstance(value, Unknown) else value
    text = str(constant(given and vm.peek(given), (str, int, float)))
    if not text.removeprefix("-").replace(".", "", 1).isdecimal() or len(text) > 18:
        return None
    number = Const(int(float(text)) if callee.name == "int" else float(text))
    return Unknown(value.name, arguments.site, (value,), default=number) if isinstance(value, Unknown) else number


@models("builtins.bool")
def _bool(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return as_value(truth(vm, arguments.get(0) or NONE))


@models("builtins.isinstance")
def _isinstance(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    value, kind = arguments.get(0), arguments.get(1)
    return vm.each(value, lambda one: as_value(classes.is_instance(vm, one, kind))) if value and kind else None


@models("builtins.callable")
def _callable(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    def answer(value: Value) -> Value:
        is_open = isinstance(value, Unknown | Native | Instance)
        return as_value(
            undecided(vm, value, "callable") if is_open else isinstance(value, Closure | ClassValue | Method)
        )

    return vm.each(arguments.get(0) or NONE, answer)


@models("builtins.getattr")
def _getattr(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    owner, name, default = arguments.get(0), literal(vm, arguments.get(1)), arguments.get(2)
    if not owner or not name:
        return None

    def or_default(value: Value) -> Value:
        if isinstance(value, Unknown) and constant(default and vm.peek(default)) and not value.default:
            value.default = default
        return containers.or_else(vm, value, default or NONE)

    return vm.later(vm.attribute(owner, name, arguments.site), name, arguments.site, or_default)


@models("builtins.setattr", "builtins.object.__setattr__")
def _setattr(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    owner, name, value = arguments.get(0), literal(vm, arguments.get(1)), arguments.get(2)
    if owner and name and value:
        vm.change(owner, arguments.site, lambda one: write(vm, one, name, value, arguments.site))
    return NONE


@models("builtins.super")
def _super(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    function = vm.frame.function
    receiver = function and (function.receiver or vm.frame.variables.get("self"))
    return (
        Super(receiver, function.owner)
        if function and function.owner and isinstance(receiver, Instance | ClassValue)
        else None
    )


@models("builtins.type")
def _type(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return value.cls if isinstance(value := vm.resolve(arguments.get(0) or NONE), Instance) else None


@models("builtins.locals")
def _locals(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Table({**vm.frame.variables}, vm.context, arguments.site)


@models("builtins.vars", "dataclasses.asdict", "attrs.asdict")
def _fields(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    value = vm.resolve(arguments.get(0) or NONE)
    return classes.as_table(vm, value, arguments.site) if isinstance(value, Instance) else None


@models("dataclasses.replace")
def _replace(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    value = vm.resolve(arguments.get(0) or NONE)
    return classes.record_method(vm, value, "_replace", arguments) if isinstance(value, Instance) else None


@models(
    "dataclasses.field",
    "pydantic.Field",
    "pydantic.PrivateAttr",
    "pydantic.fields.Field",
    "attrs.field",
    "attr.ib",
    "msgspec.field",
)
def _field(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return FieldSpec(arguments.get(0, "default"), arguments.get(None, "default_factory", "factory"), arguments.site)


@models("types.SimpleNamespace", "argparse.Namespace")
def _namespace(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Table({**arguments.keywords}, vm.context, arguments.site, label=callee.name)


@models("copy.copy", "copy.deepcopy")
def _copy(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return containers.copy(
        vm, vm.resolve(arguments.get(0) or NONE), arguments.site, 8 if callee.name == "deepcopy" else 1
    )


@models("typing.cast", "unicodedata.normalize")
def _second_argument(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return arguments.get(1)


@models(
    "asyncio.run", "asyncio.create_task", "asyncio.wait_for", "asyncio.ensure_future", "asyncio.shield",
    "builtins.iter", "gettext.gettext", "django.utils.translation.gettext", "django.utils.translation.gettext_lazy",
    "builtins.staticmethod", "tqdm.tqdm", "tqdm.auto.tqdm", "textwrap.indent", "textwrap.fill", "html.escape",
    "types.MappingProxyType", "box.Box", "munch.munchify", "contextlib.closing", "contextlib.aclosing",
)  # fmt: skip
def _first_argument(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return arguments.get(0)


@models("textwrap.dedent", "inspect.cleandoc")
def _dedent(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    def dedent(text: Value) -> Value:
        return strings.dedent(vm, text, arguments.site, callee.name == "cleandoc") if is_text(text) else text

    return vm.each(arguments.get(0, "text") or EMPTY, dedent)


@models("json.dumps", "orjson.dumps", "ujson.dumps", "yaml.dump", "yaml.safe_dump", "pprint.pformat")
def _dumps(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    import json

    options = {name: containers.plain(vm, value) for name, value in arguments.keywords.items()}
    indent, separators = options.get("indent"), options.get("separators")
    indent = " " * min(indent, 16) if isinstance(indent, int) else indent if isinstance(indent, str) else None
    if not isinstance(separators, tuple) or [type(each) for each in separators] != [str, str]:
        separators = (", " if indent is None else ",", ": ")
    spell = json_literal if options.get("ensure_ascii") is False else lambda value: json.dumps(value, default=str)
    sorts = options.get("sort_keys", not callee.path.endswith("json.dumps")) not in (False, MISSING)

    def dumped(value: Value) -> Value:
        text = dump(vm, value, arguments.site, spell, indent, separators, sorts)
        vm.memo["dumped", text] = value
        return text

    return vm.later(arguments.get(0, "obj") or NONE, "", arguments.site, dumped)


class Partial(Native):
    function: Value
    given: Arguments

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name:
            return None
        given = self.given
        merged = replace(
            arguments,
            positional=[*given.positional[1:], *arguments.positional],
            keywords=given.keywords | arguments.keywords,
            focus=None,
        )
        merged.splats, merged.sites = [*given.splats, *arguments.splats], {**given.sites, **arguments.sites}
        return vm.call(self.function, merged)


@models("functools.partial")
def _partial(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return Partial(arguments.positional[0], arguments) if arguments.positional else None


@models("functools.lru_cache()", "functools.cache", "functools.wraps()", "tenacity.retry()")
def _decorator(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    function = arguments.get(0)
    return function if isinstance(function, Closure | Deferred | Items) else None


class Buffer(Native):
    written: Items

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name == "write":
            containers.add(vm, self.written, [Item(value) for value in arguments.positional])
        return join(vm, EMPTY, containers.current(vm, self.written), arguments.site) if name == "getvalue" else self


@models("io.StringIO")
def _buffer(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if arguments.values() else Buffer(Items([], vm.context, arguments.site))
