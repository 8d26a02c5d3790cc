"""Built-in functions, and the standard library's helpers for text, functions and records."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.flow import classes, containers, strings
from promptlint.flow.attributes import Super, write
from promptlint.flow.instances import FieldSpec
from promptlint.flow.library import models
from promptlint.flow.logic import as_value, truth, undecided
from promptlint.flow.text import dump, is_text, join, json_literal, literal, place
from promptlint.flow.values import (
    EMPTY,
    MISSING,
    NONE,
    Arguments,
    ClassValue,
    Closure,
    Const,
    Instance,
    Item,
    Items,
    Lazy,
    Method,
    Native,
    Table,
    Unknown,
    Value,
    constant,
)

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


@models("builtins.str", "builtins.repr", "builtins.format")
def _str(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    def text(value: Value) -> Value:
        if len(arguments.positional) > 1 and callee.name == "format":
            return strings.field(m, value, "", literal(m, arguments.get(1)), arguments.site)
        if isinstance(value, Unknown) or (is_text(value) and callee.name != "repr"):
            return value
        return (
            Const(repr(value.value))
            if isinstance(value, Const) and callee.name == "repr"
            else place(m, value, arguments.site)
        )

    return m.each(arguments.get(0) or EMPTY, text)


@models("builtins.int", "builtins.float")
def _number(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    value = m.resolve(arguments.get(0) or Const(0))
    given = value.default if isinstance(value, Unknown) else value
    text = str(constant(given and m.peek(given), (str, int, float)))
    if not text.removeprefix("-").replace(".", "", 1).isdecimal() or len(text) > 18:
        return None
    number = Const(int(float(text)) if callee.name == "int" else float(text))
    return Unknown(value.name, arguments.site, (value,), default=number) if isinstance(value, Unknown) else number


@models("builtins.bool")
def _bool(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return as_value(truth(m, arguments.get(0) or NONE))


@models("builtins.isinstance")
def _isinstance(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    value, kind = arguments.get(0), arguments.get(1)
    return m.each(value, lambda one: as_value(classes.is_instance(m, one, kind))) if value and kind else None


@models("builtins.callable")
def _callable(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    def answer(value: Value) -> Value:
        is_open = isinstance(value, Unknown | Native | Instance)
        return as_value(
            undecided(m, value, "callable") if is_open else isinstance(value, Closure | ClassValue | Method)
        )

    return m.each(arguments.get(0) or NONE, answer)


@models("builtins.getattr")
def _getattr(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    owner, name, default = arguments.get(0), literal(m, arguments.get(1)), arguments.get(2)
    if not owner or not name:
        return None
    value = m.resolve(m.attribute(owner, name, arguments.site))
    if isinstance(value, Unknown) and constant(default and m.peek(default)) and not value.default:
        value.default = default
    return containers.or_else(m, value, default or NONE)


@models("builtins.setattr", "builtins.object.__setattr__")
def _setattr(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    owner, name, value = arguments.get(0), literal(m, arguments.get(1)), arguments.get(2)
    if owner and name and value:
        m.change(owner, arguments.site, lambda one: write(m, one, name, value, arguments.site))
    return NONE


@models("builtins.super")
def _super(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    function = m.frame.function
    receiver = function and (function.receiver or m.frame.variables.get("self"))
    return (
        Super(receiver, function.owner)
        if function and function.owner and isinstance(receiver, Instance | ClassValue)
        else None
    )


@models("builtins.type")
def _type(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return value.cls if isinstance(value := m.resolve(arguments.get(0) or NONE), Instance) else None


@models("builtins.locals")
def _locals(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Table({**m.frame.variables}, m.context, arguments.site)


@models("builtins.vars", "dataclasses.asdict", "attrs.asdict")
def _fields(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    value = m.resolve(arguments.get(0) or NONE)
    return classes.as_table(m, value, arguments.site) if isinstance(value, Instance) else None


@models("dataclasses.replace")
def _replace(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    value = m.resolve(arguments.get(0) or NONE)
    return classes.record_method(m, value, "_replace", arguments) if isinstance(value, Instance) else None


@models(
    "dataclasses.field",
    "pydantic.Field",
    "pydantic.PrivateAttr",
    "pydantic.fields.Field",
    "attrs.field",
    "attr.ib",
    "msgspec.field",
)
def _field(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return FieldSpec(arguments.get(0, "default"), arguments.get(None, "default_factory", "factory"), arguments.site)


@models("types.SimpleNamespace", "argparse.Namespace")
def _namespace(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return Table({**arguments.keywords}, m.context, arguments.site, label=callee.name)


@models("copy.copy", "copy.deepcopy")
def _copy(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    return containers.copy(
        m, m.resolve(arguments.get(0) or NONE), arguments.site, 8 if callee.name == "deepcopy" else 1
    )


@models("typing.cast", "unicodedata.normalize")
def _second_argument(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return arguments.get(1)


@models(
    "asyncio.run", "asyncio.create_task", "asyncio.wait_for", "asyncio.ensure_future", "asyncio.shield",
    "builtins.iter",
    "builtins.staticmethod", "tqdm.tqdm", "tqdm.auto.tqdm", "textwrap.indent", "textwrap.fill", "html.escape",
    "types.MappingProxyType", "box.Box", "munch.munchify", "contextlib.closing", "contextlib.aclosing",
)  # fmt: skip
def _first_argument(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return arguments.get(0)


@models("textwrap.dedent", "inspect.cleandoc")
def _dedent(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    def dedent(text: Value) -> Value:
        return strings.dedent(m, text, arguments.site, callee.name == "cleandoc") if is_text(text) else text

    return m.each(arguments.get(0, "text") or EMPTY, dedent)


@models("json.dumps", "orjson.dumps", "ujson.dumps", "yaml.dump", "yaml.safe_dump", "pprint.pformat")
def _dumps(m: "Machine", arguments: Arguments, callee: Unknown) -> Value:
    import json

    options = {name: containers.plain(m, value) for name, value in arguments.keywords.items()}
    indent, separators = options.get("indent"), options.get("separators")
    indent = " " * min(indent, 16) if isinstance(indent, int) else indent if isinstance(indent, str) else None
    if not isinstance(separators, tuple) or [type(each) for each in separators] != [str, str]:
        separators = (", " if indent is None else ",", ": ")
    spell = json_literal if options.get("ensure_ascii") is False else lambda value: json.dumps(value, default=str)
    sorts = options.get("sort_keys", not callee.path.endswith("json.dumps")) not in (False, MISSING)

    def dumped(value: Value) -> Value:
        text = dump(m, value, arguments.site, spell, indent, separators, sorts)
        m.memo["dumped", text] = value
        return text

    return m.later(arguments.get(0, "obj") or NONE, "", arguments.site, dumped)


class Partial(Native):
    function: Value
    given: Arguments

    def method(self, m: "Machine", name: str, arguments: Arguments) -> Value | None:
        if name:
            return None
        given = self.given
        merged = replace(
            arguments,
            positional=[*given.positional[1:], *arguments.positional],
            keywords=given.keywords | arguments.keywords,
        )
        merged.splats, merged.sites = [*given.splats, *arguments.splats], {**given.sites, **arguments.sites}
        return m.call(self.function, merged)


@models("functools.partial")
def _partial(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return Partial(arguments.positional[0], arguments) if arguments.positional else None


@models("functools.lru_cache()", "functools.cache", "functools.wraps()", "tenacity.retry()")
def _decorator(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    function = arguments.get(0)
    return function if isinstance(function, Closure | Lazy | Items) else None


class Buffer(Native):
    written: Items

    def method(self, m: "Machine", name: str, arguments: Arguments) -> Value | None:
        if name == "write":
            containers.add(m, self.written, [Item(value) for value in arguments.positional])
        return join(m, EMPTY, containers.current(m, self.written), arguments.site) if name == "getvalue" else self


@models("io.StringIO")
def _buffer(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return None if arguments.values() else Buffer(Items([], m.context, arguments.site))
