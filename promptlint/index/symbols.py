"""What a name stands for, as far as imports, classes, declared types and constructors show without evaluation."""

import builtins
import posixpath
import re
from collections.abc import Iterable, Iterator, Set

from msgspec import Struct

from promptlint.index.facts import CHANGING_METHODS, Chain, Change
from promptlint.index.layout import relative_stem
from promptlint.index.module import Bindings, Module, children, module_of, walk
from promptlint.index.outline import Statement
from promptlint.index.project import Project, remembered
from promptlint.source import ir

_HOPS = 6  # from one assignment to the next. Counting them also ends a circle.
# What follows a name that is changed: an assignment, a method of lists, sets and dicts, or the end of a `del`.
_MAY_BE_WRITTEN = re.compile(rf"[^\n(]*?(?:(?<![=!<>])=(?!=)|\.(?:{'|'.join(CHANGING_METHODS)})\(|\]$)|\[", re.M)
_ELEMENTS = ("[]", "[:]")  # a container stands for what it holds
_GENERIC = frozenset({"builtins", "functools", "typing", "copy", "importlib", "asyncio", "contextvars", "contextlib"})
_SAYS_NOTHING = frozenset({"Any", "object", "Callable", "Optional", "Union", "None", "Annotated", "Type", "type"})


class Object(Struct, frozen=True):
    """An instance of one of the project's classes."""

    cls: Statement


class Package(Struct, frozen=True):
    stem: str


class Library(Struct, frozen=True):
    path: str  # such as `logging.getLogger().info`


Symbol = Statement | Object | Package | Library  # a statement is a function, a class or a constant
Symbols = tuple[Symbol, ...]


def _distinct(groups: Iterable[Iterable[Symbol]]) -> Symbols:
    return tuple(dict.fromkeys(symbol for group in groups for symbol in group))


class Resolver:
    def __init__(self, project: Project, packages: Set[str]) -> None:
        """`packages` are libraries, even where the project has a folder of that name."""
        self.project = project
        self._packages = packages

    def resolve(self, at: Statement, chain: Chain, hops: int = _HOPS) -> Symbols:
        return self._resolve(module_of(at), at.scope, chain, hops) if hops > 0 else ()

    def resolve_in(self, module: Module, scope: Statement | None, chain: Chain) -> Symbols:
        return self._resolve(module, scope, chain, _HOPS)

    def stem_of(self, importer: Module, level: int, name: str) -> str | None:
        """Which of the project's modules an import means."""
        if not level:
            return self.project.resolve_import(name, importer.path, name.partition(".")[0] in self._packages)
        stem = relative_stem(importer.path, level, name)
        return stem if not stem or self.project.file_of(stem) is not None else None

    @remembered
    def ancestry(self, cls: Statement) -> tuple[Statement, ...]:
        """A class and its bases in the project."""
        found = [cls]
        for each in found:
            bases = (symbol for chain in each.bases for symbol in self.resolve(each, chain, _HOPS // 2))
            found += [base for base in bases if _is(base, "class") and base not in found]  # type: ignore[misc]
        return tuple(found)

    @remembered
    def subclasses(self, cls: Statement) -> tuple[Statement, ...]:
        found = [cls]
        for base in found:
            found += [each for each in self._derived_from(base) if each not in found]
        return tuple(found[1:])

    @remembered
    def writes(self, cls: Statement, field: str) -> tuple[tuple[Statement, Change], ...]:
        """Where the methods of one class change `self.field`."""
        module = module_of(cls)
        inside = (each for each in module.mentions(f"self.{field}", cls, _MAY_BE_WRITTEN) if each.scope is not cls)
        return tuple(
            (each, change) for each in inside for change in each.facts.changes if change.variable == f"self.{field}"
        )

    @remembered
    def binders(self, module: Module, scope: Statement | None) -> Bindings:
        """The statements that bind each name of a module, a class or a function."""
        found = Bindings()
        for statement in walk(module.block(scope)):
            for change in statement.facts.changes:
                if change.kind == "bind":
                    found.setdefault(change.chain[0], []).append(statement)
        return found

    def members(self, classes: Iterable[Statement], name: str, hops: int = _HOPS) -> Symbols:
        """What the first of these classes that has a member of this name makes it."""
        for cls in classes:
            declared = self.binders(module_of(cls), cls).get(name, [])
            found = _distinct(self._bound(each, name, hops) for each in declared)
            if not any(each.name for each in declared):
                written = (
                    each for each, change in self.writes(cls, name) if len(change.chain) == 2 or change.kind == "store"
                )
                found += _distinct(self._held(each, hops - 1) for each in written)
            if found:
                properties = (each for each in declared if each.is_decorated("property", "cached_property"))
                return found + _distinct(self._called(each, hops) for each in properties)
        return ()

    @remembered
    def _derived_from(self, base: Statement) -> list[Statement]:
        modules = self.project.modules_with(base.name, rf"class \w+(?:\[[^\]]*\])?\([^:]*\b{base.name}\b")
        classes = (each for module in modules for each in walk(module.body) if each.keyword == "class")
        return [
            each
            for each in classes
            if any(base in self.resolve(each, chain, _HOPS // 2) for chain in each.bases if chain[-1] == base.name)
        ]

    @remembered
    def _resolve(self, module: Module, scope: Statement | None, chain: Chain, hops: int) -> Symbols:
        if len(chain) == 1:
            return self._look_up(module, scope, chain[0], hops)
        if chain[:-1] == ("super", "()") and scope and scope.scope:
            return self.members(self.ancestry(scope.scope)[1:], chain[-1], hops)
        owners, link = self._resolve(module, scope, chain[:-1], hops), chain[-1]
        if link in _ELEMENTS:
            return _own(owners)
        if link == "()":
            return _distinct(self._called(owner, hops) for owner in owners)
        return _distinct(self._member(owner, link, hops) for owner in owners)

    def _look_up(self, module: Module, scope: Statement | None, name: str, hops: int) -> Symbols:
        for position, parameter in enumerate(scope.parameters if scope else ()):
            if scope and parameter.name == name:
                owner = scope.scope
                if position == 0 and owner and _is(owner, "class") and not scope.is_decorated("staticmethod"):
                    return (owner,) if scope.is_decorated("classmethod") else (Object(owner),)
                return self._typed(scope, parameter.annotation, hops - 1)
        binders = self.binders(module, scope)
        if name in binders:
            return _distinct(self._bound(each, name, hops) for each in binders[name])
        if scope:
            around = scope.scope
            return self._resolve(module, around.scope if around and _is(around, "class") else around, (name,), hops)
        if hasattr(builtins, name):
            return (Library(f"builtins.{name}"),)
        sources = _distinct(self._bound(each, "*", hops) for each in binders.get("*", ()))
        return _distinct(self._member(each, name, hops - 1) for each in sources if isinstance(each, Package))

    def _bound(self, statement: Statement, name: str, hops: int) -> Symbols:
        if statement.name:
            return (statement,)
        if isinstance(node := statement.lowered, ir.Import):
            _, path, member = next(each for each in node.bindings if each[0] == name)
            stem = self.stem_of(module_of(statement), node.level, path)
            source = Library(path) if stem is None else Package(stem)
            return self._member(source, member, hops - 1) if member else (source,)
        is_constant = not (statement.scope and _is(statement.scope, "def"))
        return (statement,) * is_constant + self._held(statement, hops - 1)

    def _held(self, statement: Statement, hops: int) -> Symbols:
        """What a statement stores, returns or iterates."""
        facts = statement.facts
        if declared := self._typed(statement, facts.annotation, hops):
            return declared
        if facts.value and statement.keyword:
            found = self.resolve(statement, facts.value, hops)
            return _own(found) if statement.keyword == "for" else found
        # `given or Default()`, a dict of functions, `self.steps.append(Step())`.
        ends = {use.end: use for use in facts.uses if not any(start < use.start < end for start, end in facts.strings)}
        chains = [use.chain if use.arguments is None else (*use.chain, "()") for use in ends.values()]
        found = _distinct(self.resolve(statement, chain, min(hops, 3)) for chain in chains if chain != ("self",))
        return tuple(each for each in found if isinstance(each, Object) or _is(each, "def", "class"))

    def _typed(self, at: Statement, annotation: tuple[Chain, ...], hops: int) -> Symbols:
        names = [chain for chain in annotation if chain[-1] not in _SAYS_NOTHING]
        found = _distinct(self.resolve(at, chain, hops) for chain in names)
        if classes := [each for each in found if _is(each, "class")]:
            is_class = annotation[0][-1].lower() == "type"
            return tuple(each if is_class else Object(each) for each in classes)  # type: ignore[arg-type]
        aliases = [each for each in found if isinstance(each, Statement) and each.keyword == "="]
        if aliases:  # `Annotated[Settings, Depends(...)]`
            return _distinct(
                self._typed(each, tuple(use.chain for use in each.facts.uses), hops - 1) for each in aliases
            )
        is_vague = any(chain[-1] in ("Any", "Callable", "object") for chain in annotation)
        return () if is_vague else tuple(Library(f"{each.path}()") for each in found[:1] if isinstance(each, Library))

    def _member(self, owner: Symbol, name: str, hops: int) -> Symbols:
        match owner:
            case Library():
                return (Library(f"{owner.path}.{name}"),)
            case Package() if hops > 0:
                path, stem = self.project.file_of(owner.stem), posixpath.join(owner.stem, name)
                module = self.project.module(path) if path else None
                found = self._resolve(module, None, (name,), hops) if module else ()
                return found + ((Package(stem),) if self.project.file_of(stem) is not None else ())
            case Object(cls=cls) | (Statement(keyword="class") as cls):
                return self.members(self.ancestry(cls), name, hops)
        return ()

    def _called(self, callee: Symbol, hops: int) -> Symbols:
        match callee:
            case Library(path=path):
                # `getattr`, `partial` and their kin give whatever they are given.
                is_open = path.partition(".")[0] in _GENERIC and not path.rpartition(".")[2][:1].isupper()
                return () if is_open else (Library(f"{path}()"),)
            case Statement(keyword="class"):
                return (Object(callee),)
            case Statement(keyword="def") if hops > 1:
                if callee.facts.annotation:
                    return self._typed(callee, callee.facts.annotation, hops - 1)
                return _distinct(self._held(each, hops - 2) for each in _returns(callee) if each.facts.value)
        return ()


def _own(symbols: Symbols) -> Symbols:
    """A library's container may hold anything."""
    return tuple(each for each in symbols if not isinstance(each, Library))


def _returns(function: Statement) -> Iterator[Statement]:
    return (each for each in walk(children(function)) if each.keyword == "return")


def _is(symbol: Symbol, *keywords: str) -> bool:
    return isinstance(symbol, Statement) and symbol.keyword in keywords
