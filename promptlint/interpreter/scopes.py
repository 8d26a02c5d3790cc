"""Where names live: frames for functions, and namespaces whose statements run only when a name is needed."""

import builtins
import posixpath
from typing import TYPE_CHECKING

from promptlint.index.module import Module, walk
from promptlint.index.outline import Statement
from promptlint.index.slicing import Aim, Plan
from promptlint.interpreter import containers
from promptlint.interpreter.values import (
    MISSING,
    Closure,
    Const,
    Context,
    Deferred,
    Entry,
    Item,
    Items,
    ModuleValue,
    Provenance,
    Table,
    Unknown,
    Value,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

Variables = dict[str, Value]


class Frame:
    """One run of a function, or of statements of a module or class."""

    def __init__(self, namespace: "Namespace", parent: "Frame | None", start: Context) -> None:
        self.namespace = namespace
        self.parent = parent  # the function round this one
        self.start = start
        self.variables: Variables = {}
        self.function: Closure | None = None
        self.aim = Aim()
        self.plan: Plan | None = None  # None where every statement runs
        self.statement: Statement | None = None  # the one that is running
        self.nested: list[Closure] = []
        self.position: int | None = None  # of the namespace's statement that is running
        self.outer: set[str] = set()
        self.returns: list[tuple[tuple[Entry, ...], Value]] = []
        self.jumps: list[tuple[Context, Variables, bool]] = []  # True for a `break`
        self.yields: Items | None = None

    def snapshot(self) -> "Frame":
        """A frame that sees what this one sees now, and whose own variables don't leak."""
        copy = Frame(self.namespace, self.parent, self.start)
        copy.variables, copy.function, copy.position = dict(self.variables), self.function, self.position
        copy.aim, copy.plan, copy.statement = self.aim, self.plan, self.statement
        return copy

    @property
    def place(self) -> Site:
        return self.statement or Site(self.namespace.module, 0, 0)


class Namespace:
    """The names of a module, or of a class body."""

    def __init__(self, module: Module, definition: Statement | None, around: Frame | None) -> None:
        self.module = module
        self.definition = definition
        self.around = around
        self.bindings = module.bindings(definition)
        self.values: Variables = {}
        self.live: Frame | None = None  # set where the module itself is under evaluation
        self._done: set[Statement] = set()
        self.wanted: set[str] = set()  # the names whose statements are running
        self._settled: set[str] = set()

    def get(self, vm: "Interpreter", name: str, before: int | None = None) -> Value | None:
        if self.live and name in self.live.variables:
            return self.live.variables[name]
        if name in self.wanted and name in self.values:
            return self.values[name]  # as it is so far, for the statements that are making it
        self.wanted.add(name)
        for statement in self.bindings.get(name, ()):
            if statement not in self._done and (before is None or statement.start < before):
                self._run(vm, statement)
        self.wanted.discard(name)
        if name not in self.values:
            return self._starred(vm, name) if "*" in self.bindings else None
        if before is None and not self.definition and name not in self._settled:
            self._settled.add(name)
            self.values[name] = self._as_functions_leave_it(vm, name, self.values[name])
        return self.values[name]

    def _run(self, vm: "Interpreter", statement: Statement) -> None:
        self._done.add(statement)
        context = vm.root.capped(Lifetime.PROCESS)
        frame = Frame(self, self.around, context)
        frame.position = statement.start
        if statement.keyword in ("if", "try", "for"):
            names = dict.fromkeys(change.chain[0] for each in walk([statement]) for change in each.facts.changes)
            for earlier in (each for name in names for each in self.bindings.get(name, ())):
                if earlier.start < statement.start and earlier not in self._done:
                    self._run(vm, earlier)  # run later, it would undo what this one sets
            frame.variables = {
                name: value for name, value in self.values.items() if statement in self.bindings.get(name, ())
            }
        vm.quietly(context, lambda: vm.execute([statement]), frame)
        self.values.update(frame.variables)

    def _starred(self, vm: "Interpreter", name: str) -> Value | None:
        if (key := (self, name)) not in vm.memo:
            vm.memo[key] = MISSING
            for statement in self.bindings["*"]:
                node = self.module.lower(statement)
                if isinstance(node, ir.Import):
                    source = imported(vm, self.module, node.level, node.bindings[0][1], node)
                    found = module_member(vm, source, name) if isinstance(source, ModuleValue) else None
                    if isinstance(source, Unknown) and source.path.partition(".")[0] in vm.watcher.packages | _STARRED:
                        found = (
                            vm.attribute(source, name, node)
                            if vm.memo[key] is MISSING and not hasattr(builtins, name)
                            else None
                        )
                    vm.memo[key] = found or vm.memo[key]
        return None if vm.memo[key] is MISSING else vm.memo[key]

    def _as_functions_leave_it(self, vm: "Interpreter", name: str, value: Value) -> Value:
        """A global that functions change is not what the module made it."""
        site = next(iter(self.bindings.get(name, ())), None)
        if site is None or site.keyword != "=" or not isinstance(value, Const | Items | Table):
            return value
        changes = vm.effects.global_changes(self.module, name)
        if changes and isinstance(value, Const):
            counts = isinstance(value.value, int) and any(change.kind == "count" for _, change in changes)
            counter = Provenance("made", vm.root, Kind.COUNTER, Lifetime.REQUEST, f"the counter `{name}`")
            return Unknown(name, site, provenance=counter if counts else None)
        growers = [function for function, change in changes if change.kind in ("grow", "store")]
        for function in dict.fromkeys(growers):
            if not vm.run_registrations(function):
                if isinstance(value, Items):
                    containers.carry_over(vm, value, None, name)
                elif isinstance(value, Table):
                    value.rest.append(Item(Unknown(name, site), spread=True))
        return value


_STARRED = frozenset({"datetime", "time", "uuid", "random"})


def lookup(vm: "Interpreter", name: str, site: Site) -> Value:
    frame: Frame | None = vm.frame
    while frame:
        if name in frame.variables:
            return frame.variables[name]
        if frame.position is not None and (found := frame.namespace.get(vm, name, frame.position)):
            return found
        frame = frame.parent
    namespace = vm.namespace(vm.frame.namespace.module)
    if name == "__name__":
        return Const("__main__" if namespace.live else "module")
    if namespace.live and name in namespace.live.variables:
        return namespace.live.variables[name]
    if name in namespace.values:
        return namespace.get(vm, name) or MISSING
    key = (namespace, "global", name)
    if key not in vm.memo:
        if name in namespace.bindings or ("*" in namespace.bindings and not hasattr(builtins, name)):
            vm.memo[key] = Deferred(lambda: namespace.get(vm, name) or _unbound(name, site), vm.root, name, site)
        else:
            vm.memo[key] = _unbound(name, site)
    if name == "__file__":
        from promptlint.interpreter.models.files import module_file

        return module_file(namespace.module, site)
    return vm.memo[key]


def _unbound(name: str, site: Site) -> Unknown:
    return Unknown(name, site, path=f"builtins.{name}" if hasattr(builtins, name) else "")


def imported(vm: "Interpreter", importer: Module, level: int, name: str, site: Site) -> Value:
    stem = vm.resolver.stem_of(importer, level, name)
    key = ("module", stem, name if stem is None else None)
    if key not in vm.memo:
        missing = Unknown(name.rpartition(".")[2], site, path="" if level else name)
        vm.memo[key] = missing if stem is None else ModuleValue(stem)
    return vm.memo[key]


def module_member(vm: "Interpreter", value: ModuleValue, name: str) -> Value | None:
    path = vm.project.file_of(value.stem)
    module = vm.project.module(path) if path else None
    stem = posixpath.join(value.stem, name)
    submodule = (
        vm.memo.setdefault(("module", stem, None), ModuleValue(stem)) if vm.project.file_of(stem) is not None else None
    )
    found = vm.namespace(module).get(vm, name) if module else None
    if found and submodule:
        # A package that imports its own submodule would otherwise wait for itself.
        found = vm.resolve(found)
        return submodule if isinstance(found, Unknown) and not found.path else found
    return found or submodule


def bind_imports(vm: "Interpreter", node: ir.Import) -> None:
    importer = vm.frame.namespace.module

    def load(module: str, member: str | None) -> Value:
        source = imported(vm, importer, node.level, module, node)
        return vm.attribute(source, member, node) if member else source

    for name, module, member in node.bindings:
        if name != "*":
            vm.frame.variables[name] = Deferred(lambda a=module, b=member: load(a, b), vm.root, member or name, node)  # type: ignore[misc]
