"""Dynaconf's settings, where programs keep their prompts among their options."""

import posixpath
from typing import TYPE_CHECKING

from promptlint.interpreter import containers
from promptlint.interpreter.models import models, paths
from promptlint.interpreter.models.data import load
from promptlint.interpreter.models.files import contents
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import (
    Arguments,
    Const,
    Item,
    Items,
    Native,
    Provenance,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_LANGUAGES = {".toml": "toml", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}
_LONGEST_OPTION = 100  # characters: a longer text is a prompt, which a deployment seldom overrides


class Settings(Native):
    """All the settings, or one section of them. Names are not case-sensitive."""

    layers: list[Table]  # the last wins
    found: dict[str, Value]

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        return None if name in ("get", "set") else self.setting(vm, name, site)

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        key = literal(vm, arguments.get(0, "key")) if name in ("get", "") else None
        return self.setting(vm, key, arguments.site, arguments.get(1, "default")) if key else None

    def operate(self, vm: "Interpreter", operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        return self.method(vm, "get", Arguments(site, [other])) if operator == "[]" else None

    def setting(self, vm: "Interpreter", key: str, site: Site, default: Value | None = None) -> Value:
        name, _, rest = key.lower().partition(".")
        if name not in self.found:
            values = [
                vm.resolve(value)
                for layer in self.layers
                for each, value in layer.entries.items()
                if str(each).lower() == name
            ]
            value = values[-1] if values else default if not rest else None
            provenance = Provenance("made", vm.context, Kind.DATA, Lifetime.DEPLOY, f"the setting `{name}`")
            if values and isinstance(value, Table):
                value = Settings([each for each in values if isinstance(each, Table)], {})
            elif value is None or len(constant(value, str) or "") <= _LONGEST_OPTION:
                value = Unknown(name, site, provenance=provenance, default=value)
            self.found[name] = value
        value = self.found[name]
        return value.setting(vm, rest, site, default) if rest and isinstance(value, Settings) else value


@models("dynaconf.Dynaconf", "dynaconf.LazySettings")
def _dynaconf(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    site, layers = arguments.site, list[Value]()
    folder = paths.spell(vm, arguments.get(None, "root_path") or Const("."))
    for option in ("preload", "settings_file", "settings_files", "includes"):
        given = vm.resolve(arguments.get(None, option) or Items([], vm.context, site))
        for item in containers.elements(vm, given, site) if isinstance(given, Items) else [Item(given)]:
            path = paths.joined(vm, [folder, paths.spell(vm, item.value)])
            if language := _LANGUAGES.get(posixpath.splitext(constant(path, str) or "")[1]):
                layers.append(load(vm, contents(vm, path, site), language, site))
    settings = Settings([layer for layer in layers if isinstance(layer, Table)], {})
    if constant(arguments.get(None, "environments")):
        return settings.setting(vm, "default", site)
    return settings if settings.layers else None
