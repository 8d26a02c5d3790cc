"""Which text a Jinja loader finds for a template's name."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from promptlint.flow import containers
from promptlint.flow.library import paths
from promptlint.flow.library.files import contents
from promptlint.flow.text import literal
from promptlint.flow.values import MISSING, NONE, Arguments, Choice, Const, Items, Table, Unknown, Value
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine


def template_source(m: "Machine", loader: Value | None, name: Value, site: Site) -> Value:
    """The text, or `MISSING`. A list of names gives the first that is found."""

    def attempts(name: Value) -> Iterator[Value]:
        for each in _one_or_more(m, name, site):
            yield m.each(loader or NONE, lambda one: _load(m, one, each, site))  # noqa: B023

    return m.each(name, lambda one: _first(m, attempts(one)))


def _one_or_more(m: "Machine", value: Value | None, site: Site) -> list[Value]:
    value = m.resolve(value or NONE)
    return [item.value for item in containers.elements(m, value, site)] if isinstance(value, Items) else [value]


def _first(m: "Machine", attempts: Iterable[Value]) -> Value:
    found: Value = MISSING
    for attempt in attempts:
        found = containers.or_else(m, found, attempt)
        if m.steps <= 0 or (found is not MISSING and not isinstance(found, Choice)):
            break
    return found


def _load(m: "Machine", loader: Value, name: Value, site: Site) -> Value:
    m.steps -= 1
    kind, arguments = "", Arguments(site)
    if isinstance(loader, Unknown) and loader.arguments and loader.path.startswith("jinja2."):
        kind, arguments = loader.name, loader.arguments
    given = m.resolve(arguments.get(0, "searchpath", "mapping", "loaders", "load_func") or NONE)
    folders: list[Value] = [Const(paths.ANY)]
    match kind:
        case "ChoiceLoader":
            return _first(m, (template_source(m, each, name, site) for each in _one_or_more(m, given, site)))
        case "DictLoader" if isinstance(given, Table):
            return m.each(name, lambda key: containers.look_up(m, given, key, site))
        case "PrefixLoader" if isinstance(given, Table):
            prefix, _, rest = (literal(m, name) or "").partition(literal(m, arguments.get(1, "delimiter")) or "/")
            return template_source(m, given.entries[prefix], Const(rest), site) if prefix in given.entries else MISSING
        case "FunctionLoader":
            return m.each(
                m.call(given, Arguments(site, [name])), lambda found: [*_one_or_more(m, found, site), MISSING][0]
            )
        case "PackageLoader":
            folders = [paths.resource(m, arguments, arguments.get(1, "package_path") or Const("templates"))]
        case "FileSystemLoader":
            folders = [paths.spell(m, each) for each in _one_or_more(m, given, site)]
    spelled = paths.spell(m, name)
    return _first(m, (contents(m, paths.joined(m, [each, spelled]), arguments.site, True) for each in folders))
