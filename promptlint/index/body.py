"""The statements of one function, arranged by the variables that they read and change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from promptlint.index.facts import Change, Key, Use, is_scalar
from promptlint.index.module import walk
from promptlint.index.outline import Statement
from promptlint.source import ir

_ALIASING_CALLS = frozenset(
    {"get", "setdefault", "pop", "next", "cast", "enumerate", "reversed", "zip", "items", "values"}
)


class Read(Struct, eq=False, gc=False):
    statement: Statement  # one of the body's own: a nested function counts as one statement
    at: Statement  # where the use stands
    use: Use
    around: "Read | None" = None  # the innermost call that it is a part of
    key: Key = "self"  # which argument of that call; "self" for its callee or its receiver

    def calls_round(self) -> Iterator[tuple["Read", Key]]:
        """The calls that a value goes into, innermost first. A call is the first of its own."""
        read = self
        if self.use.arguments is not None:
            yield self, "self"
        while read.around:
            yield read.around, read.key
            read = read.around

    @property
    def is_bare(self) -> bool:
        """Whether a call is made for its effect alone."""
        return self.use in self.at.decorated_by or (self.at.keyword == "" and self.around is None)


class Body:
    def __init__(self, block: Sequence[Statement], function: Statement | None) -> None:
        self._parameters = function.parameters if function else ()
        self.statements = list(walk(block))
        self.reads: dict[Statement, list[Read]] = {}
        self.calls: list[Read] = []
        self.readers: dict[str, list[Read]] = defaultdict(list)
        self.writers: dict[str, list[tuple[Statement, Change]]] = defaultdict(list)
        self.outer: set[str] = set()  # declared global or nonlocal
        for statement in self.statements:
            inside = list(walk([statement], nested=True)) if statement.name and function else [statement]
            reads = self.reads[statement] = [read for at in inside for read in _nested(statement, at)]
            for read in reads:
                self.readers[read.use.variable].append(read)
            self.calls += (read for read in reads if read.use.arguments is not None)
            for change in (*statement.facts.changes, *(_changes_outside(inside) if len(inside) > 1 else ())):
                self.writers[change.variable].append((statement, change))
            if isinstance(statement.lowered, ir.Outer):
                self.outer.update(statement.lowered.names)
        self.fields = [name for name in {**self.readers, **self.writers} if name.startswith("self.")]

    def read_at(self, statement: Statement, at: Statement, offset: int) -> Read:
        """The value that starts at an offset, as if it were a variable that is read there."""
        calls = (
            each
            for each in self.reads[statement]
            if each.use.arguments is not None and each.use.start <= offset < each.use.end
        )
        around = min(calls, key=lambda each: each.use.end - each.use.start, default=None)
        return _inside(around, statement, at, Use(("",), "", offset, offset + 1))

    def given(self, variable: str) -> Iterator[tuple[Read, Key]]:
        """The calls that are given a variable's object, or a part of it."""
        for read in self.readers.get(variable, ()):
            use, call = read.use, read.around
            if use.arguments is not None:
                yield from [(read, "self")] if len(use.chain) > 1 + (use.chain[0] == "self") else []
            elif call and (argument := call.use.argument_at(use.start)) and argument.end == use.end:
                yield from [(call, read.key)] if argument.start == use.start or isinstance(read.key, str) else []

    def aliases(self, variable: str) -> list[str]:
        """A variable, and those that may hold its object or a part of it."""
        found = [variable, *(self.fields if variable == "self" else ())]
        for name in found:
            found += [each for each in self._aliases.get(name, ()) if each not in found]
        return found

    def holds_a_scalar(self, name: str) -> bool:
        is_declared = any(each.name == name and is_scalar(each.annotation) for each in self._parameters)
        return is_declared and not self.nested_calls

    def binds(self, name: str) -> bool:
        return any(change.kind == "bind" for _, change in self.writers.get(name, ()))

    @cached_property
    def own_calls(self) -> list[Read]:
        """Those of the methods of `self`."""
        return [call for call in self.calls if call.use.chain[:-1] in (("self",), ("super", "()"))]

    @cached_property
    def nested_calls(self) -> list[Read]:
        """Those of the functions that it defines."""
        names = {each.name for each in self.statements if each.keyword == "def"}
        return [call for call in self.calls if len(call.use.chain) == 1 and call.use.variable in names]

    @cached_property
    def _aliases(self) -> dict[str, dict[str, None]]:
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for statement in (each for each in self.statements if each.facts.changes and not each.name):
            names = dict.fromkeys(change.chain[0] for change in statement.facts.changes if change.kind == "bind")
            for read in self.reads[statement] if names else ():
                is_text = any(start < read.use.start < end for start, end in statement.facts.strings)
                if not is_text and all(call.use.chain[-1] in _ALIASING_CALLS for call, _ in read.calls_round()):
                    found[read.use.variable] |= names
        return found


def _inside(call: Read | None, statement: Statement, at: Statement, use: Use) -> Read:
    argument = call.use.argument_at(use.start) if call else None
    return Read(statement, at, use, call, argument.key if argument else "self")


def _nested(statement: Statement, at: Statement) -> Iterator[Read]:
    """The uses of a statement, each with the call that it is inside."""
    calls: list[Read] = []
    for use in sorted(at.facts.uses, key=lambda use: (use.start, -use.end)):
        while calls and calls[-1].use.end < use.end:
            calls.pop()
        yield (read := _inside(calls[-1] if calls else None, statement, at, use))
        calls += [read] if use.arguments is not None else []


def _changes_outside(function: Iterable[Statement]) -> Iterator[Change]:
    """What the statements of a nested function change in the function round it."""
    head, *inside = function
    outer = {name for each in inside if isinstance(each.lowered, ir.Outer) for name in each.lowered.names}
    changes = [change for each in inside for change in each.facts.changes]
    own = {change.chain[0] for change in changes if change.kind == "bind"} - outer
    own.update(parameter.name for each in (head, *inside) for parameter in each.parameters)
    return (change for change in changes if change.chain[0] not in own)
