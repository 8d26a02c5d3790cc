"""Dynaconf's settings, where programs keep their prompts among their options."""

import posixpath
from typing import TYPE_CHECKING

from promptlint.flow import containers
from promptlint.flow.library import models, paths
from promptlint.flow.library.data import load
from promptlint.flow.library.files import contents
from promptlint.flow.text import literal
from promptlint.flow.values import Arguments, Birth, Const, Item, Items, Native, Table, Unknown, Value, constant
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_LANGUAGES = {".toml": "toml", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}
_LONGEST_OPTION = 100  # characters: a longer text is a prompt, which a deployment seldom overrides


class Settings(Native):
    """All the settings, or one section of them. Names are not case-sensitive."""

    layers: list[Table]  # the last wins
    found: dict[str, Value]

    def attribute(self, m: "Machine", name: str, site: Site) -> Value | None:
        return None if name in ("get", "set") else self.setting(m, name, site)

    def method(self, m: "Machine", name: str, arguments: Arguments) -> Value | None:
        key = literal(m, arguments.get(0, "key")) if name in ("get", "") else None
        return self.setting(m, key, arguments.site, arguments.get(1, "default")) if key else None

    def operate(self, m: "Machine", operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        return self.method(m, "get", Arguments(site, [other])) if operator == "[]" else None

    def setting(self, m: "Machine", key: str, site: Site, default: Value | None = None) -> Value:
        name, _, rest = key.lower().partition(".")
        if name not in self.found:
            values = [
                m.resolve(value)
                for layer in self.layers
                for each, value in layer.entries.items()
                if str(each).lower() == name
            ]
            value = values[-1] if values else default if not rest else None
            birth = Birth("made", m.context, Kind.DATA, Lifetime.DEPLOY, f"the setting `{name}`")
            if values and isinstance(value, Table):
                value = Settings([each for each in values if isinstance(each, Table)], {})
            elif value is None or len(constant(value, str) or "") <= _LONGEST_OPTION:
                value = Unknown(name, site, birth=birth, default=value)
            self.found[name] = value
        value = self.found[name]
        return value.setting(m, rest, site, default) if rest and isinstance(value, Settings) else value


@models("dynaconf.Dynaconf", "dynaconf.LazySettings")
def _dynaconf(m: "Machine", arguments: Arguments, callee: Unknown) -> Value | None:
    site, layers = arguments.site, list[Value]()
    folder = paths.spell(m, arguments.get(None, "root_path") or Const("."))
    for option in ("preload", "settings_file", "settings_files", "includes"):
        given = m.resolve(arguments.get(None, option) or Items([], m.context, site))
        for item in containers.elements(m, given, site) if isinstance(given, Items) else [Item(given)]:
            path = paths.joined(m, [folder, paths.spell(m, item.value)])
            if language := _LANGUAGES.get(posixpath.splitext(constant(path, str) or "")[1]):
                layers.append(load(m, contents(m, path, site), language, site))
    settings = Settings([layer for layer in layers if isinstance(layer, Table)], {})
    if constant(arguments.get(None, "environments")):
        return settings.setting(m, "default", site)
    return settings if settings.layers else None
