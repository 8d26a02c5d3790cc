"""A template that the project's own loader doesn't yield, found by its name and its fields."""

import posixpath
import re
from typing import TYPE_CHECKING

from promptlint.interpreter import containers
from promptlint.interpreter.values import Arguments, Const, Table, Value, constant
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_SUFFIXES = (".j2", ".jinja", ".jinja2", ".tmpl", ".prompt", ".txt", ".md")
_NAME = re.compile(r"[\w./-]{4,100}")
_JINJA = re.compile(r"\{%|\{\{\s*\w+[\w.| ]*\}\}")
_FIELD = re.compile(r"\{[{%]?-?\s*(?:if\s+)?(\w+)")


def template_named(vm: "Interpreter", arguments: Arguments) -> str | None:
    """The path of a shipped file whose name is a call's first argument. Of translations, the English one."""
    name = constant(vm.peek(arguments.values()[0]), str) if len(arguments.values()) > 1 else None
    if not name or not _NAME.fullmatch(name):
        return None
    paths = (path for path in vm.project.paths_like(f"*{name}*") if path.endswith(_SUFFIXES))
    named = (
        path for path in paths if any(f"/{each}".endswith(f"/{name}") for each in (path, posixpath.splitext(path)[0]))
    )
    return max(named, key=lambda path: "/en/" in path, default=None)


def filled(vm: "Interpreter", path: str, arguments: Arguments) -> Value | None:
    """The file's text with the call's values, if it has a field for one of them."""
    site, document = arguments.site, vm.project.document(path)
    values = Table(dict(arguments.keywords.items()), vm.context, site, sites=dict(arguments.sites))
    for given in map(vm.resolve, arguments.values()[1:]):
        if isinstance(given, Table):
            containers.merge(vm, values, given, site)
    if document is None or values.entries.keys().isdisjoint(_FIELD.findall(document.text)):
        return None
    text = Const(document.text, Site(document, 0, len(document.text)))
    if _JINJA.search(document.text):
        from promptlint.interpreter.models.templates import render_jinja  # which needs `calls`, as that needs this

        return render_jinja(vm, text, values, site)
    return vm.call_method(text, "format", Arguments(site, splats=[values]))
