"""Which text a Jinja loader finds for a template's name."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from promptlint.interpreter import containers
from promptlint.interpreter.models import paths
from promptlint.interpreter.models.files import contents
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import MISSING, NONE, Arguments, Choice, Const, Items, Table, Unknown, Value
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


def template_source(vm: "Interpreter", loader: Value | None, name: Value, site: Site) -> Value:
    """The text, or `MISSING`. A list of names gives the first that is found."""

    def attempts(name: Value) -> Iterator[Value]:
        for each in _one_or_more(vm, name, site):
            yield vm.each(loader or NONE, lambda one: _load(vm, one, each, site))  # noqa: B023

    return vm.each(name, lambda one: _first(vm, attempts(one)))


def _one_or_more(vm: "Interpreter", value: Value | None, site: Site) -> list[Value]:
    value = vm.resolve(value or NONE)
    return [item.value for item in containers.elements(vm, value, site)] if isinstance(value, Items) else [value]


def _first(vm: "Interpreter", attempts: Iterable[Value]) -> Value:
    found: Value = MISSING
    for attempt in attempts:
        found = containers.or_else(vm, found, attempt)
        if vm.problem or (found is not MISSING and not isinstance(found, Choice)):
            break
    return found


def _load(vm: "Interpreter", loader: Value, name: Value, site: Site) -> Value:
    kind, arguments = "", Arguments(site)
    if isinstance(loader, Unknown) and loader.arguments and loader.path.startswith("jinja2."):
        kind, arguments = loader.name, loader.arguments
    given = vm.resolve(arguments.get(0, "searchpath", "mapping", "loaders", "load_func") or NONE)
    folders: list[Value] = [Const(paths.ANY)]
    match kind:
        case "ChoiceLoader":
            return _first(vm, (template_source(vm, each, name, site) for each in _one_or_more(vm, given, site)))
        case "DictLoader" if isinstance(given, Table):
            return vm.each(name, lambda key: containers.look_up(vm, given, key, site))
        case "PrefixLoader" if isinstance(given, Table):
            prefix, _, rest = (literal(vm, name) or "").partition(literal(vm, arguments.get(1, "delimiter")) or "/")
            return template_source(vm, given.entries[prefix], Const(rest), site) if prefix in given.entries else MISSING
        case "FunctionLoader":
            return vm.each(
                vm.call(given, Arguments(site, [name])), lambda found: [*_one_or_more(vm, found, site), MISSING][0]
            )
        case "PackageLoader":
            folders = [paths.resource(vm, arguments, arguments.get(1, "package_path") or Const("templates"))]
        case "FileSystemLoader":
            folders = [paths.spell(vm, each) for each in _one_or_more(vm, given, site)]
    spelled = paths.spell(vm, name)
    return _first(vm, (contents(vm, paths.joined(vm, [each, spelled]), arguments.site, True) for each in folders))
