"""Reading the project's files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from promptlint.index.module import Module
from promptlint.interpreter import containers
from promptlint.interpreter.models import models, paths
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import MISSING, TRUE, Arguments, Const, Native, Unknown, Value, constant, items_of
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_RESOURCES = ("importlib.resources", "importlib_resources")


class OpenFile(Native):
    text: Const
    site: Site

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name in ("read", "readlines") and not arguments.values():
            return self.text if name == "read" else self.plain(vm)
        return None

    def plain(self, vm: "Interpreter") -> Value | None:
        lines = str(self.text.value).splitlines(keepends=True)
        if len(lines) > containers.MAX_ITEMS:
            return Unknown("", self.site)
        return items_of((Const(line, self.text.site) for line in lines), vm.context, self.site)


def module_file(module: Module, site: Site) -> Value:
    """`__file__`."""
    return Unknown("__file__", site if site.file is module else Site(module, 0, 0), path="__file__")


def contents(vm: "Interpreter", spelling: Value, site: Site, is_template: bool = False) -> Value:
    """The text of the file that a path spells, or `MISSING`."""

    def read(one: Value) -> Value:
        path = (
            paths.file_for(vm, one.value, site, is_template)
            if isinstance(one, Const) and isinstance(one.value, str)
            else None
        )
        document = vm.project.document(path) if path else None
        return Const(document.text, Site(document, 0, len(document.text))) if document else MISSING

    return vm.each(spelling, read)


def read_text(vm: "Interpreter", path: Value, site: Site) -> Value:
    return containers.or_else(vm, contents(vm, paths.spell(vm, path), site), Unknown("read_text", site, (path,)))


def _reading(
    vm: "Interpreter",
    spelling: Value,
    arguments: Arguments,
    callee: Unknown,
    wrap: Callable[[Const], Value] | None = None,
) -> Value | None:
    text = contents(vm, spelling, arguments.site)
    if text is MISSING and not callee.path:
        return None  # it may be the project's own method
    unknown = paths.result_of(callee, arguments)
    return vm.each(
        text, lambda one: unknown if one is MISSING else wrap(one) if wrap and isinstance(one, Const) else one
    )


@models("*.read_text", "*.read_bytes")
def _read(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return _reading(vm, paths.spell(vm, callee.owner), arguments, callee)


@models("builtins.open", "io.open", "codecs.open", "aiofiles.open", "anyio.open_file", "*.open")
def _open(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    is_method = callee.path.count(".") != 1 or "(" in callee.path
    mode = literal(vm, arguments.get(0 if is_method else 1, "mode")) or ""
    if not set(mode).isdisjoint("wax+"):
        return None
    spelling = paths.spell(vm, callee.owner if is_method else arguments.get(0, "file", "filename"))
    return _reading(vm, spelling, arguments, callee, lambda text: OpenFile(text, arguments.site))


@models(
    *(f"{each}.{name}" for each in _RESOURCES for name in ("read_text", "read_binary", "open_text", "open_binary")),
    "pkgutil.get_data",
    "pkg_resources.resource_string",
    "pkg_resources.resource_stream",
)
def _resource(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    opens = callee.name.startswith("open") or callee.name.endswith("stream")
    spelling = paths.resource(vm, arguments, *filter(None, [arguments.get(1, "resource")]))
    return _reading(vm, spelling, arguments, callee, (lambda text: OpenFile(text, arguments.site)) if opens else None)


@models("os.path.exists", "os.path.isfile", "*.exists", "*.is_file")
def _exists(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    """A file that the project lacks may still be there where the program runs."""
    path = arguments.get(0) if callee.path.startswith("os.path.") else callee.owner
    if path is callee.owner and not (callee.owner and paths.is_path(callee.owner)):
        return None
    unknown, site = paths.result_of(callee, arguments), arguments.site
    return vm.each(
        paths.spell(vm, path), lambda one: TRUE if paths.exact_file(vm, constant(one) or paths.ANY, site) else unknown
    )
