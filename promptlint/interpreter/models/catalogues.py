"""A template that the project's own loader doesn't yield, found by its name and its fields."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptlint.hints import names_a_system_prompt, reads_as_instructions, suggests
from promptlint.interpreter import containers
from promptlint.interpreter.logic import choose, undecided
from promptlint.interpreter.models import data
from promptlint.interpreter.values import Arguments, Const, Table, Unknown, Value, constant
from promptlint.source.site import Document, Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_SUFFIXES = (".j2", ".jinja", ".jinja2", ".tmpl", ".prompt", ".txt", ".md")
_YAML = (".yaml", ".yml")
_FEW_TEMPLATES = 3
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
    return _fill(vm, Const(document.text, Site(document, 0, len(document.text))), values, site)


def printing_the_time(vm: "Interpreter", values: Table, site: Site, loader: str) -> Value | None:
    """The shipped prompts that have a field for a time among these values, where the template can't be seen."""
    keys = [key for key in values.entries if isinstance(key, str) and key.isidentifier() and suggests("time", key)]
    if not keys:
        return None
    field = re.compile(rf"\{{\{{\s*(?:{'|'.join(keys)})\b|\{{(?:{'|'.join(keys)})\}}")
    paths = (path for path in vm.project.paths_like("*") if path.endswith((*_SUFFIXES, *_YAML)))
    documents = (each for each in map(vm.project.document, paths) if each and field.search(each.text))
    texts = [text for each in documents for text in _prompts_in(vm, each) if field.search(str(text.value))]
    picked: Value = Unknown(loader, site)
    for text in sorted(texts, key=lambda text: len(field.split(str(text.value), 1)[-1]))[-_FEW_TEMPLATES:]:
        guard = undecided(vm, text, "template")
        guard.cond.is_guess, guard.cond.stands_for = True, loader
        picked = choose(guard, _fill(vm, text, values, site), picked)
    return picked if texts else None


def _prompts_in(vm: "Interpreter", document: Document) -> Iterator[Const]:
    whole = Const(document.text, Site(document, 0, len(document.text)))
    if not document.path.endswith(_YAML):
        yield from [whole] if reads_as_instructions(document.text) or suggests("prompt", document.path) else []
    elif isinstance(table := data.load(vm, whole, "yaml", Site(document, 0, 0)), Table):
        named = (value for key, value in table.entries.items() if names_a_system_prompt(str(key)))
        yield from (each for each in named if isinstance(each, Const))


def _fill(vm: "Interpreter", text: Const, values: Table, site: Site) -> Value:
    if _JINJA.search(str(text.value)):
        from promptlint.interpreter.models.templates import render_jinja  # which needs `calls`, as that needs this

        return render_jinja(vm, text, values, site)
    return vm.call_method(text, "format", Arguments(site, splats=[values]))
