"""Reading the project's files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from promptlint.flow import containers
from promptlint.flow.library import models, paths
from promptlint.flow.text import literal
from promptlint.flow.values import MISSING, TRUE, Arguments, Const, Native, Unknown, Value, constant, items_of
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_RESOURCES = ("importlib.resources", "importlib_resources")


class OpenFile(Native):
    text: Const
    site: Site

    def method(self, m: "Machine", name: str, arguments: Arguments) -> Value | None:
        if name in ("read", "readlines") and not arguments.values():
            return self.text if name == "read" else self.plain(m)
        return None

    def plain(self, m: "Machine") -> Value | None:
        lines = str(self.text.value).splitlines(keepends=True)
        if len(lines) > containers.MAX_ITEMS:
            return Unknown("", self.site)
        return items_of((Const(line, self.text.site) for line in lines), m.context, self.site)


def module_file(module: Module, site: Site) -> Value:
    """`__file__`."""
    return Unknown("__file__", site if site.file is module else Site(module, 0, 0), path="__file__")


def contents(m: "Machine", spelling: Value, site: Site, is_template: bool = False) -> Value:
    """The text of the file that a path spells, or `MISSING`."""

    def read(one: Value) -> Value:
        path = paths.file_for(m, constant(one), site, is_template)
        document = m.project.document(path) if path else None
        return Const(document.text, Site(document, 0, len(document.text))) if document else MISSING

    return m.each(spelling, read)


def read_text(m: "Machine", path: Value, site: Site) -> Value:
    return containers.or_else(m, contents(m, paths.spell(m, path), site), Unknown("read_text", site, (path,)))


def _reading(
    m: "Machine", spelling: Value, arguments: Arguments, callee: Unknown, wrap: Callable[[Const], Value] | None = None
) -> Value | None:
    text = contents(m, spelling, arguments.site)
    if text is MISSING and not callee.path:
        return None  # it may be the project's own method
    unknown = paths.result_of(callee, arguments)
    return m.each(
        text, lambda one: unknown if one is MISSING else wrap(one) if wrap and isinstance(one, Const) else one
    )


@models("*.read_text", "*.read_bytes")
def _read(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    return _reading(m, paths.spell(m, callee.owner), arguments, callee)


@models("builtins.open", "io.open", "codecs.open", "aiofiles.open", "anyio.open_file", "*.open")
def _open(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    is_method = callee.path.count(".") != 1 or "(" in callee.path
    mode = literal(m, arguments.get(0 if is_method else 1, "mode")) or ""
    if not set(mode).isdisjoint("wax+"):
        return None
    spelling = paths.spell(m, callee.owner if is_method else arguments.get(0, "file", "filename"))
    return _reading(m, spelling, arguments, callee, lambda text: OpenFile(text, arguments.site))


@models(
    *(f"{each}.{name}" for each in _RESOURCES for name in ("read_text", "read_binary", "open_text", "open_binary")),
    "pkgutil.get_data",
    "pkg_resources.resource_string",
    "pkg_resources.resource_stream",
)
def _resource(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    opens = callee.name.startswith("open") or callee.name.endswith("stream")
    spelling = paths.resource(m, arguments, *filter(None, [arguments.get(1, "resource")]))
    return _reading(m, spelling, arguments, callee, (lambda text: OpenFile(text, arguments.site)) if opens else None)


@models("os.path.exists", "os.path.isfile", "*.exists", "*.is_file")
def _exists(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    """A file that the project lacks may still be there where the program runs."""
    path = arguments.get(0) if callee.path.startswith("os.path.") else callee.owner
    if path is callee.owner and not (callee.owner and paths.is_path(callee.owner)):
        return None
    unknown, site = paths.result_of(callee, arguments), arguments.site
    return m.each(paths.spell(m, path), lambda one: TRUE if paths.exact_file(m, constant(one), site) else unknown)
