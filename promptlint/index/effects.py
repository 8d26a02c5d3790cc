"""Summaries of what a function reads and mutates, with all that it calls."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from promptlint import hints
from promptlint.index.body import Body, Read
from promptlint.index.facts import Change, Key, is_scalar
from promptlint.index.graph import CallGraph, is_method, parameters_for
from promptlint.index.module import Module, children, module_of, walk
from promptlint.index.outline import Statement
from promptlint.index.project import remembered

T = TypeVar("T", bound=Hashable)
Slot = tuple[Statement, str]  # a function, and one of its variables
_MUTATES_ITS_ARGUMENT = frozenset({"shuffle", "setattr", "__setattr__", "heappush", "insort"})


def reachable(start: T, step: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Everything that `step` leads to, nearest first. A summary is a search over this, so recursion does no harm."""
    found, seen = [start], {start}
    for each in found:
        yield each
        for following in step(each):
            if following not in seen:
                seen.add(following)
                found.append(following)


def _adds_to(body: Body, statement: Statement, change: Change) -> bool:
    """`x.append(a)`, `x += [a]`, `x = [*x, a]` or `x = add(x, a)`."""
    if ".".join(change.chain) != change.variable:
        return False
    others = {read.use.variable for read in body.reads[statement] if read.use.arguments is None}
    is_extended = change.kind in ("bind", "assign") and change.variable in others and len(others) > 1
    return change.kind in ("grow", "count") or is_extended


class Effects:
    def __init__(self, graph: CallGraph) -> None:
        self.graph, self.project = graph, graph.project

    @remembered
    def body(self, module: Module, function: Statement | None) -> Body:
        return Body(module.block(function), function)

    def body_of(self, function: Statement) -> Body:
        return self.body(module_of(function), function)

    @remembered
    def fields_read(self, method: Statement) -> frozenset[str]:
        bodies = map(self.body_of, self.methods_run_by(method))
        return frozenset(name for body in bodies for name in body.readers if name.partition(".")[0] == "self")

    @remembered
    def methods_run_by(self, method: Statement) -> tuple[Statement, ...]:
        """A method, and those of its object that it may call."""
        return tuple(reachable(method, self.own_methods))

    @remembered
    def fields_changed(self, method: Statement) -> frozenset[str]:
        return frozenset(field for each in self.methods_run_by(method) for field in self._own_changes(each))

    @remembered
    def mutates(self, function: Statement, variable: str) -> bool:
        """Whether a function changes an argument in place, or a variable from outside it."""
        if variable == "self" or variable.startswith("self."):
            changed = self.fields_changed(function)
            return "self" in changed or variable in self._owners(changed)
        slots = reachable((function, variable), self._passed_to)
        return any(
            self.fields_changed(each) if name == "self" else self._changes_itself(each, name) for each, name in slots
        )

    @remembered
    def _owners(self, fields: frozenset[str]) -> frozenset[str]:
        return frozenset(".".join(field.split(".")[:length]) for field in fields for length in (1, 2))

    def grows(self, body: Body, variable: str, loop: Statement) -> bool:
        """Whether a loop makes a list longer, itself or through a call."""

        def adds(body: Body, name: str, start: int = 0, end: int = sys.maxsize) -> bool:
            changes = (each for each in body.writers.get(name, ()) if start <= each[0].start < end)
            return any(_adds_to(body, *each) for each in changes)

        calls = ((call, key) for call, key in self.mutations(body, variable) if loop.start <= call.use.start < loop.end)
        return adds(body, variable, loop.start, loop.end) or any(
            adds(self.body_of(function), name)
            for call, key in calls
            for callee in self.graph.callees(call.at, call.use).functions
            for function, name in (
                [(each, variable) for each in self.methods_run_by(callee)]
                if key == variable
                else [
                    slot
                    for name in self.slots(call, callee, key)
                    for slot in reachable((callee, name), self._passed_to)
                ]
            )
        )

    @remembered
    def alters_calls(self, decorator: Statement) -> bool:
        """Whether a decorator's wrapper changes the arguments or the result, rather than just passing them on."""
        inside = list(walk(children(decorator), nested=True))
        for wrapper in (each for each in inside if each.keyword == "def"):
            body, names = self.body_of(wrapper), [each.name for each in wrapper.parameters]
            if any(
                statement.facts.strings or name not in body.readers
                for name in names
                for statement, _ in body.writers.get(name, ())
            ):
                return True
            if any(each.keyword == "return" and each.facts.uses and not each.facts.value for each in body.statements):
                return True
            given = {each.name for each in (wrapper.scope or decorator).parameters}
            passes = (read.use for name in given for read in body.readers.get(name, ()) if read.use.chain == (name,))
            if any(each.key not in ("*", "**", 0) for use in passes for each in use.arguments or ()):
                return True
        return False

    @remembered
    def mutations(self, body: Body, variable: str) -> list[tuple[Read, Key]]:
        """The calls of a body that may change a variable, each with the key under which the callee knows it."""
        return list(self._mutations(body, variable)) if not body.holds_a_scalar(variable) else []

    def _mutations(self, body: Body, variable: str) -> Iterator[tuple[Read, Key]]:
        for name in body.aliases(variable):
            for call, key in body.given(name):
                slots = [
                    (each, parameter) for each in self._sure_callees(call) for parameter in self.slots(call, each, key)
                ]
                if any(self.mutates(*slot) for slot in slots) or self._may_change(call, key):
                    yield call, key
        for call in self._sharing(body, variable):
            callees = self.graph.callees(call.at, call.use).functions
            if any(self.mutates(each, variable) for each in callees) or (not callees and call.use.chain[0] == "super"):
                yield call, variable

    def slots(self, call: Read, callee: Statement, key: Key) -> list[str]:
        """The names under which a callee knows an argument, or the receiver."""
        if key != "self":
            return parameters_for(callee, key, self.graph.callees(call.at, call.use).is_bound)
        if is_method(callee):
            return ["self"] if callee.name != "__init__" else []
        return sorted(self.body_of(callee).outer)  # the receiver is its module

    def _sure_callees(self, call: Read) -> tuple[Statement, ...]:
        """A method's name alone leads to it only if no other class has one."""
        callees = self.graph.callees(call.at, call.use)
        return () if callees.by_name and len(callees.functions) > 1 else callees.functions

    def _sharing(self, body: Body, variable: str) -> list[Read]:
        """The calls whose callee sees a variable without being given it: methods, and functions of the same file."""
        if variable.partition(".")[0] == "self":
            return body.own_calls + body.nested_calls
        module = module_of(body.statements[0]) if body.statements else None
        if not (module and variable in module.bindings() and self.global_changes(module, variable)):
            return body.nested_calls
        calls = (call for call in body.calls if len(call.use.chain) == 1)
        return body.nested_calls + [call for call in calls if call.use.variable in module.bindings()]

    @remembered
    def global_changes(self, module: Module, name: str) -> list[tuple[Statement, Change]]:
        """The functions of a module that change one of its variables."""
        is_variable = any(each.keyword == "=" for each in module.bindings().get(name, ()))
        functions = (
            dict.fromkeys(module.outermost_function(each.start) for each in module.mentions(name))
            if is_variable
            else ()
        )
        bodies = ((function, self.body_of(function)) for function in functions if function)
        return [
            (function, change)
            for function, body in bodies
            if name in body.outer or not (body.binds(name) or any(each.name == name for each in function.parameters))
            for _, change in body.writers.get(name, ())
        ]

    def _may_change(self, call: Read, key: Key) -> bool:
        """A call into unseen code whose result is not used can only be there to change something."""
        callees, name = self.graph.callees(call.at, call.use), call.use.chain[-1]
        if not call.is_bare or callees.functions or hints.observes(name):
            return name == "print" and key == "file"
        return key == "self" or not callees.library or name in _MUTATES_ITS_ARGUMENT

    @remembered
    def own_methods(self, method: Statement) -> tuple[Statement, ...]:
        """The methods and properties that a method uses on `self`."""
        reads = (read for reads in self.body_of(method).reads.values() for read in reads)
        own = {
            read.use.chain[: 2 + (read.use.chain[0] == "super")]: read
            for read in reads
            if read.use.chain[0] in ("self", "super")
        }
        found = (self.graph.own_methods(read.at, chain) for chain, read in own.items() if len(chain) > 1)
        return tuple(each for methods in found for each in methods)

    @remembered
    def _own_changes(self, method: Statement) -> list[str]:
        body = self.body_of(method)
        sets_any = any(call.use.chain[-1] in _MUTATES_ITS_ARGUMENT for call, _ in body.given("self"))
        found = [field for field in body.fields if self._changes_itself(method, field)] + ["self"] * sets_any
        for call in (call for field in body.fields for call in body.readers.get(field, ())):
            if len(call.use.chain) == 3 and call.is_bare and not hints.observes(call.use.chain[-1]):
                # `self.notes.add(x)` changes `self.notes.rows`.
                callees = self.graph.callees(call.at, call.use)
                inner = (each for callee in callees.functions[:1] for each in self.methods_run_by(callee))
                found += (
                    call.use.variable + field.removeprefix("self")
                    for each in (() if callees.by_name else inner)
                    for field in self.body_of(each).writers
                    if field.startswith("self.")
                )
        return found

    @remembered
    def _changes_itself(self, function: Statement, variable: str) -> bool:
        body = self.body_of(function)
        for name in body.aliases(variable):
            if any(change.kind != "bind" or name in body.outer for _, change in body.writers.get(name, ())):
                return True
            for call, key in ((call, key) for call, key in body.given(name) if call.is_bare):
                method = call.use.chain[-1]
                if method in _MUTATES_ITS_ARGUMENT or (key == "self" and method == "write"):
                    return True
        return False

    @remembered
    def _passed_to(self, slot: Slot) -> list[Slot]:
        function, variable = slot
        if variable == "self":
            return []
        body = self.body_of(function)
        if any(each.name == variable and is_scalar(each.annotation) for each in function.parameters):
            return []
        given = [each for name in body.aliases(variable) for each in body.given(name)]
        found = [
            (callee, name)
            for call, key in given
            for callee in self._sure_callees(call)
            for name in self.slots(call, callee, key)
            if key != "self" or call.is_bare
        ]
        is_free = variable not in (each.name for each in function.parameters)
        shared = self._sharing(body, variable) if is_free else ()
        return found + [
            (callee, variable) for call in shared for callee in self.graph.callees(call.at, call.use).functions
        ]
