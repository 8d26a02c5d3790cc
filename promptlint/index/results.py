"""Summaries of what reaches a function's result, or an argument."""

from collections.abc import Iterable, Iterator
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

from promptlint import hints
from promptlint.index.body import Body, Read
from promptlint.index.effects import reachable
from promptlint.index.graph import Reference
from promptlint.index.module import module_of
from promptlint.index.outline import Statement
from promptlint.index.project import remembered
from promptlint.index.sending import MEASURES
from promptlint.index.slicing import Aim, Slicer
from promptlint.prompt import MARKERS

SMALL = 60  # statements
LARGE = 250
_NEAR = 2  # calls
_LONG_TEXT = 100  # characters
_CHANGING = (
    "datetime.datetime.now",
    "datetime.datetime.utcnow",
    "datetime.datetime.today",
    "time.",
    "uuid.uuid",
    "random.",
    "secrets.",
    "arrow.",
    "pendulum.",
    "django.utils.timezone.",
    "builtins.input",
)


class Holds(Flag):
    """What a verdict could rest on."""

    NOTHING = 0
    PROSE = auto()  # a long literal
    FILE = auto()  # a file's or a template's text
    TEXT = PROSE | FILE
    STAMP = auto()  # one of the next, in a field of a record
    CHANGING = auto()  # a clock, an id, a draw or the user's input
    ORDER = auto()
    MARKER = auto()
    CUT = auto()  # a slice of a list, or a part taken out of it
    FILLING = auto()  # values are put in a template


class Makeup(NamedTuple):
    """What some values of one function are made of."""

    holds: Holds
    sources: list[Statement]  # the functions, constants and assignments to fields that have a part in them
    parameters: frozenset[str] = frozenset()
    is_plain: bool = False  # nothing but parameters and fields, passed on as they are
    is_element: bool = False  # a loop's variable has a part in them


_CALLS = {
    **dict.fromkeys(("read", "read_text", "get_template"), Holds.FILE),
    **dict.fromkeys(
        ("set", "frozenset", "glob", "rglob", "iterdir", "listdir", "scandir", "walk", "as_completed"), Holds.ORDER
    ),
    **dict.fromkeys(
        ("format", "format_map", "render", "substitute", "safe_substitute", "replace", "sub"), Holds.FILLING
    ),
    **dict.fromkeys(("reversed", "deque", "limit"), Holds.CUT),
}
NOTABLE = Holds.TEXT | Holds.CHANGING | Holds.ORDER | Holds.MARKER


class Results:
    def __init__(self, slicer: Slicer) -> None:
        self.slicer, self.effects, self.graph, self.project = slicer, slicer.effects, slicer.graph, slicer.project

    def is_notable(self, definition: Statement) -> bool:
        return bool(self.holds(definition) & NOTABLE)

    @remembered
    def holds(self, definition: Statement) -> Holds:
        """What may reach the result of a function, or the value of a constant or a field.

        In a large program nearly everything leads to a clock or a set in the end, and hardly any of that gets into
        text. So only short code is read to the end. Of the rest, what is two calls away counts only as text.
        """
        found, near = self._of(definition).holds, {definition: 0}
        is_small = definition.keyword == "def" and self.is_small(definition, Aim(result=True))

        def step(each: Statement) -> list[Statement]:
            sources = self._of(each).sources if is_small or near[each] < _NEAR else []
            for source in sources:
                near.setdefault(source, near[each] + 1)
            return sources

        for each in reachable(definition, step):
            is_short = (
                each.keyword != "def" or is_small or (near[each] < _NEAR and self.is_small(each, Aim(result=True)))
            )
            found |= self._of(each).holds & (~Holds.NOTHING if is_short else Holds.TEXT | Holds.MARKER)
        return found

    @remembered
    def is_small(self, function: Statement, aim: Aim, at_most: int = SMALL) -> bool:
        """Whether an aim needs few statements, in a function and in all that these call."""
        size = 0
        for each in reachable((function, aim), lambda each: self._needs(*each)):
            if (size := size + len(self.slicer.plan(module_of(each[0]), *each).kept)) > at_most:
                return False
        return True

    @remembered
    def _needs(self, function: Statement, aim: Aim) -> list[tuple[Statement, Aim]]:
        plan, body = self.slicer.plan(module_of(function), function, aim), self.effects.body_of(function)
        calls = (call for call in body.calls if call.statement in plan.kept)
        found = ((call, self.graph.callees(call.at, call.use)) for call in calls)
        fields = Aim(changed=frozenset(name for name in aim.changed if name.startswith("self")) or frozenset(["self"]))
        return [
            (callee, fields if call.use.end in plan.calls else Aim(result=True))
            for call, callees in found
            for callee in callees.functions[:1]
            if not callees.by_name and callee.name != "__init__"
        ]

    @remembered
    def sets_notably(self, method: Statement, field: str) -> bool:
        """Whether a method, or one that it calls itself, puts anything notable in a field, or cuts it."""
        bodies = map(self.effects.body_of, (method, *self.effects.own_methods(method)))
        writes = (write for body in bodies for write in body.writers.get(field, ()))
        return any(
            change.kind == "trim" or (change.kind in ("assign", "count") and self.is_notable(each))
            for each, change in writes
        )

    @remembered
    def party_behind(self, function: Statement) -> str:
        """The keyword, such as `user_id`, by which a function looks up what it returns."""
        body = self.effects.body_of(function)
        reads = [read for each in body.statements if each.keyword == "return" for read in body.reads[each]]
        keys = (str(each.key) for read, _ in self.flowing_into(body, reads) for each in read.use.arguments or ())
        return next(filter(hints.is_a_partys_id, keys), "")

    def of_arguments(self, call: Reference, ranges: Iterable[tuple[int, int]]) -> Makeup:
        module, ranges = module_of(call.statement), list(ranges)
        body = self.effects.body(module, call.statement.scope)

        def is_inside(start: int) -> bool:
            return any(low <= start < high for low, high in ranges)

        reads = [read for read in body.reads.get(call.statement, ()) if is_inside(read.use.start)]
        strings = [each for each in call.statement.facts.strings if is_inside(each[0])]
        found = self._makeup(body, call.statement.scope, reads, strings)
        in_comprehension = any(read.use.variable in call.statement.facts.elements for read in reads)
        holds = reduce(or_, map(self.holds, found.sources), found.holds)
        return found._replace(holds=holds, is_element=found.is_element or in_comprehension)

    @remembered
    def _of(self, definition: Statement) -> Makeup:
        is_function = definition.keyword == "def"
        scope = definition if is_function else definition.scope
        if definition.facts.annotation in ((("bool",),), (("None",),)):
            return Makeup(Holds.NOTHING, [])
        body = self.effects.body(module_of(definition), scope)
        ends = (
            [each for each in body.statements if each.keyword == "return" or each.facts.yields]
            if is_function
            else [definition]
        )
        reads = [read for each in ends for read in body.reads.get(each, ())]
        found = self._makeup(body, scope, reads, [string for each in ends for string in each.facts.strings], ends)
        # What a field is given can't be seen from here, and its name is all there is to go by.
        is_named = not is_function and any(hints.names_a_system_prompt(name) for name in found.parameters)
        return found._replace(holds=found.holds | Holds.PROSE) if is_named else found

    def _makeup(
        self,
        body: Body,
        scope: Statement | None,
        reads: list[Read],
        strings: list[tuple[int, int]],
        ends: Iterable[Statement] = (),
    ) -> Makeup:
        flow, holds, sources = list(self.flowing_into(body, reads)), Holds.NOTHING, list[Statement]()
        writes = [
            (each, change, keeps_order)
            for read, keeps_order in flow
            for each, change in body.writers.get(read.use.variable, ())
            if not each.name
        ]
        text = (scope or body.statements[0]).file.text
        for start, end in {*strings, *(string for each, *_ in writes for string in each.facts.strings)}:
            holds |= Holds.MARKER if text[start + 1 : end - 1] in MARKERS else Holds.NOTHING
            holds |= (
                Holds.PROSE
                if end - start >= _LONG_TEXT
                and text.count(". ", start, end)
                + text.count(".\n", start, end)
                + text.count("\\n", start, end)
                + text.count("\u3002", start, end)
                else Holds.NOTHING
            )
        if any(each.facts.has_set for each in ends) or any(each.facts.has_set and keeps for each, _, keeps in writes):
            holds |= Holds.ORDER
        if any(change.kind == "trim" for _, change, _ in writes) or any("[:]" in read.use.chain for read, _ in flow):
            holds |= Holds.CUT
        for read, keeps_order in flow:
            if read.use.arguments is not None:
                callees, known = self.graph.callees(read.at, read.use), _CALLS.get(read.use.chain[-1], Holds.NOTHING)
                holds |= known if keeps_order or known is not Holds.ORDER else Holds.NOTHING
                if callees.library.startswith(_CHANGING):
                    holds |= Holds.STAMP if _is_a_field(read) else Holds.CHANGING
                sources += (
                    () if callees.by_name else (each for each in callees.functions[:1] if each.name != "__init__")
                )
            sources += self._declarations(read)
        names = {each.name for each in scope.parameters} if scope else set()
        parameters = frozenset(names.intersection(read.use.variable for read, _ in flow))
        is_plain = not (
            strings
            or holds
            or any(each.facts.strings for each, *_ in writes)
            or any(read.use.arguments is not None for read, _ in flow)
        )
        return Makeup(
            holds, list(dict.fromkeys(sources)), parameters, is_plain, any(each.keyword == "for" for each, *_ in writes)
        )

    def _declarations(self, read: Read) -> Iterator[Statement]:
        """The constant, the property or the assignments to a field that a name means."""
        chain, resolver, scope = read.use.chain, self.graph.resolver, read.at.scope
        if chain[0] == "self" and len(chain) > 1 and scope and scope.scope:
            for cls in resolver.ancestry(scope.scope):
                yield from (
                    each for each in resolver.binders(module_of(cls), cls).get(chain[1], ()) if each.keyword != "class"
                )
                yield from (
                    each
                    for each, change in resolver.writes(cls, chain[1])
                    if change.kind in ("assign", "grow", "store")
                )
        elif constant := next((chain[: n + 1] for n, name in enumerate(chain) if name.isupper()), None):
            yield from (
                each
                for each in resolver.resolve(read.at, constant)
                if isinstance(each, Statement) and each.keyword == "="
            )

    def flowing_into(self, body: Body, reads: list[Read]) -> Iterator[tuple[Read, bool]]:
        """The values whose data goes into these, each with whether its order is kept on the way."""
        todo, seen = [(read, True) for read in reads], set[tuple[str, bool]]()
        floor = dict.fromkeys(reads, min((read.use.start for read in reads), default=0))  # calls round them don't count
        for read, keeps_order in todo:
            names = [
                call.use.chain[-1]
                for call, _ in read.calls_round()
                if call is not read and call.use.start >= floor.get(read, 0)
            ]
            is_tested = any(start <= read.use.start < end for start, end in read.at.facts.tests)
            if is_tested or any(name in MEASURES or hints.observes(name) for name in names):
                continue
            keeps_order, variable = keeps_order and "sorted" not in names, read.use.variable
            yield read, keeps_order
            if (variable, keeps_order) not in seen and variable != "self":
                seen.add((variable, keeps_order))
                writers = [each for each, _ in body.writers.get(variable, ())]
                if body.binds(variable):  # `builder.add(text)`
                    writers += (
                        call.statement for call in body.readers[variable] if call.use.arguments and call.is_bare
                    )
                todo += ((each, keeps_order) for statement in dict.fromkeys(writers) for each in body.reads[statement])


def _is_a_field(read: Read) -> bool:
    """Whether a value only fills a field of a record, as the time of an event does."""
    return any(
        call.use.chain[-1][:1].isupper() and key not in ("content", "text", 0, "self")
        for call, key in read.calls_round()
    )
