"""The call graph. Edges are found when they are asked for, in either direction."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from promptlint.index.facts import Chain, Key, Use
from promptlint.index.module import Module, module_of
from promptlint.index.outline import Statement
from promptlint.index.project import remembered
from promptlint.index.symbols import Library, Object, Resolver
from promptlint.source import ir

_ROUTES = (
    "get",
    "post",
    "put",
    "patch",
    "route",
    "api_route",
    "websocket",
    "on_message",
    "message_handler",
    "api_view",
)
_FEW_CLASSES = 12  # with more, a method's name says nothing about its class
BUILTIN_METHODS = frozenset({*dir(str), *dir(list), *dir(dict), *dir(set), "read", "write", "close", "json", "group"})


class Callees(NamedTuple):
    functions: tuple[Statement, ...] = ()
    library: str = ""  # its path, where the callee is a library's
    is_bound: bool = False  # the first parameter takes the receiver, or the new object
    by_name: bool = False  # only the method's name leads there

    @property
    def is_standard(self) -> bool:
        return self.library.partition(".")[0] in sys.stdlib_module_names


class Reference(NamedTuple):
    statement: Statement
    use: Use


def is_method(function: Statement) -> bool:
    return bool(function.scope and function.scope.keyword == "class" and not function.is_decorated("staticmethod"))


def is_constructor(function: Statement) -> bool:
    is_validator = (
        function.is_decorated("model_validator") and function.parameters and function.parameters[0].name == "self"
    )
    return function.name in ("__init__", "__post_init__", "model_post_init") or bool(is_validator)


def is_handler(function: ir.Stmt) -> bool:
    """Whether a framework calls a function with each request that it serves."""
    return isinstance(function, Statement) and function.is_decorated(*_ROUTES)


def is_abstract(function: Statement) -> bool:
    return all(each.keyword in ("pass", "raise") for each in module_of(function).block(function))


def parameters_for(function: Statement, key: Key, is_bound: bool) -> list[str]:
    """The parameters that an argument may go to."""
    parameters = list(function.parameters[is_bound and is_method(function) :])
    if key in ("*", "**"):
        return [each.name for each in parameters]
    if isinstance(key, int):
        named = [each.name for each in parameters if each.kind == "plain"][key : key + 1]
    else:
        named = [each.name for each in parameters if each.name == key]
    return named or [each.name for each in parameters if each.kind == ("*" if isinstance(key, int) else "**")]


class CallGraph:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.project = resolver, resolver.project

    def callees(self, at: Statement, use: Use) -> Callees:
        """What a call may run, or what function a name stands for."""
        return self._callees(module_of(at), at.scope, use.chain)

    @remembered
    def _callees(self, module: Module, scope: Statement | None, chain: Chain) -> Callees:
        resolve, name = partial(self.resolver.resolve_in, module, scope), chain[-1]
        symbols = resolve(chain)
        if len(chain) > 1 and name in BUILTIN_METHODS and chain[0] not in ("self", "cls") and not symbols:
            return Callees(library=f"builtins.object.{name}")
        owners = resolve(chain[:-1]) if len(chain) > 1 else ()
        functions, is_bound = list[Statement](), any(not isinstance(each, Statement) for each in owners)
        for symbol in symbols:
            match symbol:
                case Statement(keyword="def"):
                    functions.append(symbol)
                    is_bound |= symbol.is_decorated("classmethod") or chain[0] == "super"
                case Statement(keyword="class"):
                    functions, is_bound = [*functions, *self.methods(symbol, "__init__")], True
                case Object():
                    functions, is_bound = [*functions, *self.methods(symbol.cls, "__call__")], True
        for owner in owners if functions or not symbols else ():
            if isinstance(owner, Object):
                functions += (each for each in self.overrides(owner.cls, name) if each.keyword == "def")
        if functions or any(isinstance(each, Statement) and each.name for each in symbols):
            return Callees(tuple(dict.fromkeys(functions)), "", is_bound)
        if library := next((each.path for each in symbols if isinstance(each, Library)), ""):
            return Callees(library=library)
        is_imported = any(each.keyword == "import" for each in module.bindings().get(chain[0], ()))
        if is_imported and not resolve(chain[:1]):
            return Callees(library=".".join(chain))  # from a package that only shares its name with a folder
        return Callees(self.methods_named(name) if len(chain) > 1 else (), "", True, True)

    def methods(self, cls: Statement, name: str) -> list[Statement]:
        found = self.resolver.members(self.resolver.ancestry(cls), name)
        return [each for each in found if isinstance(each, Statement) and each.keyword == "def"]

    @remembered
    def own_methods(self, at: Statement, chain: Chain) -> tuple[Statement, ...]:
        """The method or property that `self.name` or `super().name` is, if it is no field."""
        around = at.scope
        while around and around.keyword != "class":
            around = around.scope
        classes = self.resolver.ancestry(around)[chain[0] == "super" :] if around else ()
        binders = (self.resolver.binders(module_of(cls), cls).get(chain[-1]) for cls in classes)
        return tuple(each for each in next(filter(None, binders), ()) if each.keyword == "def")

    @remembered
    def overrides(self, cls: Statement, name: str) -> dict[Statement, Statement]:
        """The members that an instance of `cls` may have in place of that of `cls`, each with a class that has it."""
        if any(chain[-1] == "Protocol" for chain in cls.bases):
            methods = self.methods_named(name, 3 * _FEW_CLASSES)
            return {each: each.scope for each in methods if each.scope and each.scope is not cls}
        found: dict[Statement, Statement] = {}
        for subclass in self.resolver.subclasses(cls):
            mixed = [each for each in self.resolver.ancestry(subclass) if each not in self.resolver.ancestry(cls)]
            members = (self.resolver.binders(module_of(each), each).get(name) for each in mixed)
            for member in next(filter(None, members), [])[-1:]:
                found.setdefault(member, subclass)
        return found

    @remembered
    def methods_named(self, name: str, at_most: int = _FEW_CLASSES) -> tuple[Statement, ...]:
        if name in BUILTIN_METHODS or len(self.project.paths_with(f"def:{name}")) > at_most:
            return ()
        found = (each for module in self.project.modules_with(f"def:{name}") for each in module.definitions(name))
        methods = (each for each in found if each.scope and each.scope.keyword == "class")
        return tuple(each for each in methods if not each.is_decorated("property", "setter"))

    @remembered
    def callers(self, function: Statement) -> tuple[Reference, ...]:
        """Where a function is called, or handed to something that will call it."""
        cls, name = function.scope, function.name
        if cls and cls.keyword == "def":
            candidates: Iterator[Reference] = self._named(module_of(function), name)
        elif cls and name in ("__init__", "__call__"):
            made = [each for family in (cls, *self.resolver.subclasses(cls)) for each in self.users(family)]
            candidates = iter(made) if name == "__init__" else self._calls_beside(made)
        elif cls:
            candidates = (each for module in self._may_call(cls, name) for each in self._named(module, name))
        else:
            return self.users(function)
        return tuple(each for each in dict.fromkeys(candidates) if function in self.callees(*each).functions)

    @remembered
    def only_constructs(self, function: Statement) -> bool:
        """Whether a method is a constructor, or a private helper that only constructors call."""
        if is_constructor(function) or not function.name.startswith("_") or not function.scope:
            return is_constructor(function)
        scopes = [each.statement.scope for each in self._named(module_of(function), function.name)]
        return bool(scopes) and all(scope and is_constructor(scope) for scope in scopes)

    @remembered
    def users(self, definition: Statement, name: str = "") -> tuple[Reference, ...]:
        """Where a function, a class or the constant `name` is used, under whatever name it is imported."""
        name, found = name or definition.name, []
        for module in self.project.modules_with(name):
            imports = (each.lowered for each in module.mentions(name) if isinstance(each.lowered, ir.Import))
            aliases = [alias for node in imports for alias, _, member in node.bindings if member == name != alias]
            for alias in (name, *aliases):
                for statement in module.mentions(alias):
                    for use in (each for each in statement.facts.uses if alias in each.chain):
                        chain = use.chain[: use.chain.index(alias) + 1]
                        is_whole = chain == use.chain or not definition.name
                        if is_whole and self._means(statement, chain, definition):
                            found.append(Reference(statement, use))
        return tuple(found)

    def _means(self, at: Statement, chain: Chain, definition: Statement) -> bool:
        if definition.scope and chain[:-1] in (("self",), ("cls",)) and (method := at.scope) and method.scope:
            return method.scope in self.resolver.ancestry(definition.scope) or definition in self.resolver.resolve(
                at, chain
            )
        return definition in self.resolver.resolve(at, chain)

    def _may_call(self, cls: Statement, name: str) -> list[Module]:
        """A common name is looked for only in the files that speak of its class, or of a base of it."""
        paths = self.project.paths_with(name, pattern := rf"\.{name}\b")
        if len(self.project.paths_with(f"def:{name}")) > _FEW_CLASSES or name in BUILTIN_METHODS:
            near = {path for each in self.resolver.ancestry(cls) for path in self.project.paths_with(each.name)}
            return [module for path in paths if path in near and (module := self.project.module(path))]
        return self.project.modules_with(name, pattern)

    def _named(self, module: Module, name: str) -> Iterator[Reference]:
        return (
            Reference(each, use) for each in module.mentions(name) for use in each.facts.uses if use.chain[-1] == name
        )

    def _calls_beside(self, constructions: list[Reference]) -> Iterator[Reference]:
        """The calls of whatever a new object is put in."""
        for statement, _ in constructions:
            for change in statement.facts.changes:
                yield from self._named(module_of(statement), change.chain[-1])
