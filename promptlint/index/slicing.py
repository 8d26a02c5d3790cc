"""Plans the run of one function: which statements matter, and which calls can't wait. The rest is never parsed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from promptlint.index.body import Body, Read
from promptlint.index.facts import Key
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.index.project import remembered
from promptlint.index.sending import Sending, source_at, within

Lead = tuple[int, tuple[Key, ...]]  # the end of a call, and the arguments that are sent; none if it gives a prompt


class Aim(NamedTuple):
    """What a function is run for."""

    is_root: bool = False  # the prompts that it builds and sends itself
    leads: tuple[Lead, ...] = ()
    carried: frozenset[str] = frozenset()  # what becomes of the prompt in these variables
    changed: frozenset[str] = frozenset()  # what it does to these variables
    offsets: frozenset[int] = frozenset()  # the statements at these places
    result: bool = False


class Focus(NamedTuple):
    """What one call is made for, by the keys of its arguments."""

    carried: frozenset[Key] = frozenset()
    changed: frozenset[Key] = frozenset()
    is_due: bool = False  # it was deferred, and what it changes is needed now


class Plan(NamedTuple):
    kept: frozenset[Statement]
    calls: Mapping[int, Focus]  # by their ends: those that may send a prompt, or change what is needed
    sends: Sequence[int] = ()  # where a request may be sent
    prompts: Sequence[int] = ()  # where a prompt is read
    carriers: frozenset[str] = frozenset()  # the variables that may hold one


class Slicer:
    def __init__(self, sending: Sending) -> None:
        self.sending, self.effects, self.graph, self.project = sending, sending.effects, sending.graph, sending.project

    @remembered
    def plan(self, module: Module, function: Statement | None, aim: Aim) -> Plan:
        body = self.effects.body(module, function)
        flow = self.sending.flow(body, self._sources(module, function, aim), aim.carried)
        handovers = {call: frozenset(keys) for call, keys in flow.handovers.items()}
        sinks = {end: keys for end, keys in aim.leads if keys}
        for call in body.calls if sinks else ():
            if call.use.end in sinks:
                handovers[call] = handovers.get(call, frozenset()).union(sinks[call.use.end])
        goals = [call.statement for call in handovers] + (flow.statements if aim.is_root else [])
        goals += [read.statement for offset in aim.offsets if (read := source_at(body, module, offset))]
        if aim.result:
            goals += [each for each in body.statements if each.keyword == "return" or each.facts.yields]
        kept, changes = self._slice(body, goals, aim.changed)
        calls = {call.use.end: Focus(keys) for call, keys in handovers.items()}
        for end, keys in changes.items():
            calls[end] = calls.get(end, Focus())._replace(changed=frozenset(keys))
        sends = [call.use.start for call, keys in handovers.items() if self._may_send(call, keys)]
        prompts = [read.use.start for read in flow.reads]
        return Plan(frozenset(kept), calls, sorted(sends), sorted(prompts), frozenset(flow.variables))

    def _sources(self, module: Module, function: Statement | None, aim: Aim) -> Iterator[Read]:
        if aim.is_root:
            body, seeds = self.effects.body(module, function), self.sending.sinks.seeds(module)
            own = within(seeds, function.start, function.end) if function else seeds
            if function and own and own[0] < function.arms[0].colon:  # its name says that it makes a prompt
                own = [*own, *(each.end - 1 for each in body.statements if each.keyword == "return")]
            offsets = [*own, *(end - 1 for end, keys in aim.leads if not keys)]
            yield from filter(
                None, (source_at(body, module, at) for at in offsets if function or not module.outermost_function(at))
            )

    def _may_send(self, call: Read, keys: Iterable[Key]) -> bool:
        callees, name = self.graph.callees(call.at, call.use), call.use.chain[-1]
        return self.sending.sends(call, keys) or (not callees.functions and not name[:1].isupper() and keys != {"self"})

    def _slice(
        self, body: Body, goals: list[Statement], changed: Iterable[str]
    ) -> tuple[set[Statement], dict[int, set[Key]]]:
        """The statements that the goals rest on, and the calls among them that are needed for what they change."""
        kept, needed, changes = set[Statement](), set[str](), dict[int, set[Key]]()
        todo = list(goals)

        def need(variable: str, until: int, in_place: bool = False) -> None:
            for name in body.aliases(variable):
                writes = body.writers.get(name, ())
                rebinds = name == variable and (not in_place or name in body.outer)
                todo.extend(
                    each for each, change in writes if each.start < until and (rebinds or change.kind != "bind")
                )
            for call, key in self.effects.mutations(body, variable):
                if call.statement.start < until:
                    changes.setdefault(call.use.end, set()).add(key)
                    todo.append(call.statement)

        for variable in changed:
            need(variable, len(body.statements[0].file.text) if body.statements else 0, in_place=True)
        last, horizon = max((each.start for each in todo), default=0), max(map(_horizon, todo), default=0)
        jumps = (each for each in body.statements if each.keyword in ("return", "break", "continue"))
        todo += [each.parent for each in jumps if each.start < last and each.parent in body.reads]
        for statement in todo:
            if statement not in kept:
                kept.add(statement)
                todo += [statement.parent] if statement.parent and statement.parent in body.reads else []
                for variable in self._variables_read(body, statement):
                    if variable not in needed:
                        needed.add(variable)
                        need(variable, horizon)
        return kept, changes

    def _variables_read(self, body: Body, statement: Statement) -> Iterator[str]:
        for read in body.reads[statement]:
            chain = read.use.chain
            yield from body.writers if chain == ("locals",) else [read.use.variable]
            if chain[0] == "self" and len(chain) > 1:
                for method in self.graph.own_methods(read.at, chain[:2]):
                    yield from self.effects.fields_read(method)


def _horizon(statement: Statement) -> int:
    """Up to where statements can matter to this one: later ones do so only in a loop, or for a nested function."""
    horizon, around = len(statement.file.text) if statement.name else statement.end, statement.parent
    while around and not around.name:
        horizon, around = max(horizon, around.end * (around.keyword in ("for", "while"))), around.parent
    return horizon
