"""Loading JSON, TOML, YAML and front matter."""

import re
from typing import TYPE_CHECKING

from promptlint.index.module import Module
from promptlint.interpreter import containers
from promptlint.interpreter.models import models, paths
from promptlint.interpreter.models.files import OpenFile, read_text
from promptlint.interpreter.models.patches import Source, source_of
from promptlint.interpreter.text import concat
from promptlint.interpreter.values import NONE, Arguments, Const, Table, Unknown, Value, items_of
from promptlint.source import data
from promptlint.source.patchwork import PLACEHOLDER, Patchwork
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_AT_ONCE = 400  # values that are converted before the rest is put off
FRONT_MATTER = re.compile(r"\s*+---+ *\n(.*?)^---+ *$", re.S | re.M)


class _Converter:
    """Turns a tree into one evaluation's values. Branches that a tree shares cost nothing until they are used."""

    def __init__(self, vm: "Interpreter", source: Source, whole: Site, is_exact: bool) -> None:
        self.vm, self.source, self.whole, self.is_exact = vm, source, whole, is_exact
        self.left = 0

    def start(self, tree: data.Tree) -> Value:
        self.left = _AT_ONCE
        return self.convert(tree)

    def site(self, string: data.String) -> Site:
        whole = self.whole
        return (
            Site(whole.file, whole.start + string.start, whole.start + string.end)
            if self.is_exact and string.end
            else whole
        )

    def child(self, tree: data.Tree) -> Value:
        if self.left <= 0 and isinstance(tree, dict | list):
            return self.vm.defer("", self.whole, lambda: self.start(tree))
        return self.convert(tree)

    def convert(self, tree: data.Tree) -> Value:
        vm = self.vm
        if isinstance(tree, data.String):
            return self.text(tree.text, self.site(tree))
        if not isinstance(tree, dict | list):
            return Const(tree, self.whole)
        if len(tree) > containers.MAX_ITEMS or vm.problem:
            return Unknown("", self.whole)
        self.left -= len(tree) + 1
        vm.spend(1 + len(tree) // 8)
        if isinstance(tree, list):
            return items_of(map(self.child, tree), vm.context, self.whole)
        sites = {key: self.site(each) for key, each in tree.items() if isinstance(each, data.String)}
        entries = {key: self.child(each) for key, each in tree.items()}
        return Table(entries, vm.context, next(iter(sites.values()), self.whole), sites=sites)

    def text(self, text: str, site: Site) -> Value:
        if self.source.is_known:
            return Const(text, site)
        values, parts = self.source.values, PLACEHOLDER.split(text)
        pieces = [values[int(part[:9]) % len(values)] if n % 2 else Const(part, site) for n, part in enumerate(parts)]
        return concat(pieces, site)


def load(vm: "Interpreter", text: Value, language: str, site: Site) -> Value:
    def parse(patchwork: Patchwork) -> tuple[data.Tree | data.BadData, Site, Site | None]:
        return data.parse(patchwork.text, language), patchwork.site, patchwork.site.find(patchwork.text)

    def one(text: Value) -> Value:
        source = source_of(vm, text.text if isinstance(text, OpenFile) else text, site)
        if source is None:
            return Unknown("load", site, (text,))
        tree, whole, exact = source.parsed(language, parse)
        if isinstance(tree, data.BadData):
            why = f"{whole.file.path} can't be read as {language.upper()}: {tree}"
            return Unknown("load", site, (text,), why="" if isinstance(whole.file, Module) else why)
        if not tree and not isinstance(whole.file, Module):
            return Unknown("load", site)  # an empty file is a place where the program keeps its state
        return _Converter(vm, source, exact or whole, exact is not None).start(tree)

    return vm.each(text, one)


def _loaded(vm: "Interpreter", arguments: Arguments, callee: Unknown, language: str) -> Value | None:
    given = vm.resolve(arguments.get(0, "stream", "s", "fp", "f") or NONE)
    takes_path = callee.name == "load" and callee.path.startswith(("toml.", "ruamel."))
    if takes_path and (isinstance(given, Unknown) or (callee.path == "toml.load" and isinstance(given, Const))):
        given = vm.resolve(read_text(vm, given, arguments.site))
    return None if isinstance(given, Unknown) else load(vm, given, language, arguments.site)


@models("json.load", "json.loads", "orjson.loads", "ujson.load", "ujson.loads", "json5.load", "json5.loads")
def _json(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    if original := vm.memo.get(("dumped", vm.resolve(arguments.get(0) or NONE))):
        return containers.copy(vm, original, arguments.site, 8)
    return _loaded(vm, arguments, callee, "json")


@models(
    *(f"{each}.{name}" for each in ("tomllib", "tomli", "toml", "tomlkit", "rtoml") for name in ("load", "loads")),
    "tomlkit.parse",
)
def _toml(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return _loaded(vm, arguments, callee, "toml")


@models("yaml.safe_load", "yaml.load", "yaml.full_load", "yaml.unsafe_load", "ruamel.yaml.YAML().load")
def _yaml(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    return _loaded(vm, arguments, callee, "yaml")


@models("omegaconf.OmegaConf.load")
def _omegaconf(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site = arguments.site
    return load(vm, read_text(vm, arguments.get(0) or NONE, site), "yaml", site)


@models("frontmatter.load", "frontmatter.loads", "frontmatter.parse")
def _front_matter(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site, given = arguments.site, vm.resolve(arguments.get(0) or NONE)
    if isinstance(given, OpenFile):
        given = given.text
    elif callee.name == "load":
        given = read_text(vm, given, site)

    def post(whole: Value) -> Value:
        if not isinstance(whole, Const) or not isinstance(text := whole.value, str):
            return paths.result_of(callee, arguments)
        found = FRONT_MATTER.match(text)
        metadata = load(vm, Const(found[1], whole.site), "yaml", site) if found else Table({}, vm.context, site)
        content = Const(text[found.end() if found else 0 :].strip(), whole.site)
        if callee.name == "parse":
            return items_of([metadata, content], vm.context, site, "tuple")
        entries = metadata.entries if isinstance(metadata, Table) else {}
        return Table({**entries, "content": content, "metadata": metadata}, vm.context, site, label="Post")

    return vm.each(given, post)
