"""Where a prompt goes: forward through one function, and as a summary of whether a parameter reaches a request."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from promptlint import hints
from promptlint.index.body import Body, Read
from promptlint.index.effects import Effects, Slot, reachable
from promptlint.index.facts import Key, is_scalar
from promptlint.index.graph import parameters_for
from promptlint.index.module import Module, module_of
from promptlint.index.outline import Statement
from promptlint.index.project import remembered

# A function with more statements than this about the prompt that it is given is an adapter. It is judged on its own,
# and its callers' prompts are taken as they are handed to it.
ADAPTER_STATEMENTS = 30
MEASURES = frozenset({"len", "isinstance", "bool", "type", "hasattr", "any", "all", "sum", "int", "float", "hash"})


class Sinks(Protocol):
    calls: frozenset[str]  # the methods that send a prompt for some callers only, such as `post`
    renders: frozenset[str]  # those whose result is the prompt, and no reply

    def sends_at(self, module: Module) -> list[int]:
        """The offsets at which a module may send a prompt."""

    def seeds(self, module: Module) -> list[int]:
        """The offsets at which a module may send or build a prompt."""


def within(offsets: Sequence[int], start: int, end: int) -> Sequence[int]:
    return offsets[bisect_left(offsets, start) : bisect_left(offsets, end)]


def own_range(statement: Statement) -> Iterator[tuple[int, int]]:
    """The text of a statement without that of the statements in it. A function is all its own."""
    if statement.name or not statement.arms:
        yield statement.start, statement.end
    else:
        yield from ((arm.start, arm.colon) for arm in statement.arms)


class Flow(NamedTuple):
    """The part of a function that a prompt runs through."""

    reads: dict[Read, None]
    variables: set[str]
    handovers: dict[Read, set[Key]]  # the calls that are given it, with the keys of those arguments

    @property
    def statements(self) -> list[Statement]:
        return list(dict.fromkeys(read.statement for read in self.reads))


class Sending:
    def __init__(self, effects: Effects, sinks: Sinks) -> None:
        self.effects, self.graph, self.project, self.sinks = effects, effects.graph, effects.project, sinks
        self._settled: set[Slot] = set()  # those for which `reaches` has its answer

    @remembered
    def reaches(self, function: Statement, variable: str) -> str:
        """ "request" if a variable's value may be sent, "message" if it may be put in one, else empty."""
        found, settled = "", self._settled
        for slot in reachable((function, variable), lambda slot: () if slot in settled else self._step(slot)[1]):
            if (found := max(found, self.reaches(*slot) if slot in settled else self._step(slot)[0])) == "request":
                break
        settled.add((function, variable))
        return found

    @remembered
    def is_adapter(self, function: Statement, variables: frozenset[str], to_the_end: bool) -> bool:
        """Whether much code deals with these variables: in the function and its helpers, or in all that it calls."""
        flow = self.flow(self.effects.body_of(function), (), variables)
        seen = {read.at for read in flow.reads}
        for helper in (slot for slot in self._slots(flow) if to_the_end or self.reaches(*slot) != "request"):
            for slot in reachable(helper, lambda slot: self._onward(slot)[1]):
                seen.update(self._onward(slot)[0])
                if len(seen) > ADAPTER_STATEMENTS:
                    return True
        return len(seen) > ADAPTER_STATEMENTS

    @remembered
    def _onward(self, slot: Slot) -> tuple[list[Statement], list[Slot]]:
        flow = self.flow(self.effects.body_of(slot[0]), (), [slot[1]])
        return [read.at for read in flow.reads], self._slots(flow)

    @remembered
    def returns_prompt(self, function: Statement, variables: frozenset[str]) -> bool:
        """Whether what it is given comes back, rather than only a model's reply to it."""
        body = self.effects.body_of(function)
        reads = self.flow(body, (), variables).reads
        return any(
            (read.at.keyword == "return" or read.at.facts.yields) and self._survives(body, read, True) for read in reads
        )

    def may_send(self, function: Statement) -> bool:
        reached = (self.reaches(function, each.name) for each in function.parameters)
        return self.sends_itself(function) or "request" in reached

    def sends_itself(self, function: Statement) -> bool:
        return bool(within(self.sinks.sends_at(module_of(function)), function.start, function.end))

    def builds_itself(self, function: Statement) -> bool:
        """Whether a function's own code builds or sends a prompt."""
        return bool(within(self.sinks.seeds(module_of(function)), function.start, function.end))

    def sends(self, call: Read, keys: Iterable[Key]) -> bool:
        """Whether a call is an SDK's, or its callee is seen to send these arguments."""
        return self._is_sdk_call(call) or any(
            self.reaches(*slot) == "request" for slot in self._callee_slots(call, keys)
        )

    def flow(self, body: Body, sources: Iterable[Read], variables: Iterable[str], ends_at_senders: bool = True) -> Flow:
        flow, todo = Flow({}, set(), {}), list(sources)

        def carry(variable: str) -> None:
            if variable not in flow.variables:
                flow.variables.add(variable)
                for name in body.aliases("self") if variable == "self" else [variable]:
                    todo.extend(body.readers.get(name, ()))
                for call in self._methods_reading(body, variable):
                    flow.handovers.setdefault(call, set()).add(variable)
                    todo.append(call)

        for variable in sorted(variables):
            carry(variable)
        for read in todo:
            innermost = next((call for call, _ in read.calls_round()), None)
            if read in flow.reads or (innermost and innermost.is_bare and hints.observes(innermost.use.chain[-1])):
                continue
            flow.reads[read] = None
            for call, key in read.calls_round():
                is_own_method = key == "self" and call is read and call.use.chain[:-1] == ("self",)
                takes_it = self._takes_it(call) or (key != "self" and call.use.chain[-1] in self.sinks.calls)
                if takes_it and (not is_own_method or "self" in flow.variables):
                    flow.handovers.setdefault(call, set()).add(key)
                in_a_lambda = any(start <= call.use.start < end for start, end in call.at.facts.lambdas)
                if not in_a_lambda and not self._passes(call, flow.handovers.get(call, {key}), ends_at_senders):
                    todo += body.readers.get(read.statement.name, ())  # a function that sends is worth following
                    break
                if call.is_bare and key != "self" and ends_at_senders:
                    for variable in self._filled_by(body, call):
                        carry(variable)
            else:
                for change in read.statement.facts.changes:
                    carry(change.variable)
        return flow

    def _survives(self, body: Body, read: Read, ends_at_senders: bool) -> bool:
        return all(self._passes(call, [key], ends_at_senders) for call, key in read.calls_round())

    def _passes(self, call: Read, keys: Iterable[Key], ends_at_senders: bool) -> bool:
        """Whether the result of a call may hold the prompt that it is given."""
        name = call.use.chain[-1]
        if name in self.sinks.renders:
            return True
        if name in MEASURES or hints.observes(name) or self._is_sdk_call(call):
            return False
        callees = self.graph.callees(call.at, call.use)
        if not callees.functions:
            return callees.is_standard or name[:1].isupper() or not hints.suggests("asking", name)
        return not (ends_at_senders and self.sends(call, keys))

    def _takes_it(self, call: Read) -> bool:
        """Whether a call may do more with a prompt than the standard library or a log does."""
        name_ends = call.use.arguments[0].start if call.use.arguments else call.use.end
        if self._is_sdk_call(call) or within(self.sinks.seeds(module_of(call.at)), call.use.start, name_ends):
            return True
        is_plain = (
            self.graph.callees(call.at, call.use).is_standard
            and not self._callbacks(call)
            and not call.at.facts.lambdas
        )
        return not is_plain and not hints.observes(call.use.chain[-1])

    def _is_sdk_call(self, call: Read) -> bool:
        """A method that is handed to another call, as in `to_thread(client.create, ...)`, makes that one count."""
        use = call.use
        for at in within(self.sinks.sends_at(module_of(call.at)), use.start, use.end):
            inner = (
                each for each in call.at.facts.calls() if each is not use and each.start <= at < each.end <= use.end
            )
            if not any(each.start > use.start or each.argument_at(at) is None for each in inner):
                return True
        return False

    def _callbacks(self, call: Read) -> list[Statement]:
        """The functions that a library's call is given to run."""
        firsts = {(each.start, each.end) for each in (call.use.arguments or ())[:2]}
        given = (use for use in call.at.facts.uses if use.arguments is None and (use.start, use.end) in firsts)
        callees = (self.graph.callees(call.at, use) for use in given if self.project.paths_with(f"def:{use.chain[-1]}"))
        return [each for found in callees if not found.by_name for each in found.functions if each.name[:2] != "__"]

    def _filled_by(self, body: Body, call: Read) -> Iterator[str]:
        """The variables into which a call may put its argument."""
        chain = call.use.chain
        if chain[:-1] in (("self",), ("super", "()")):
            for callee in self.graph.callees(call.at, call.use).functions:
                yield from sorted(field for field in self.effects.fields_changed(callee) if field.count(".") == 1)
        elif len(chain) > 1 and not self.graph.callees(call.at, call.use).is_standard:
            yield call.use.variable
        for read in (each for each in body.reads[call.statement] if each.around is call):
            if any(each is call for each, _ in self.effects.mutations(body, read.use.variable)):
                yield read.use.variable

    def _methods_reading(self, body: Body, variable: str) -> Iterator[Read]:
        for call in body.own_calls if variable.startswith("self.") else ():
            if any(
                variable in self.effects.fields_read(each) for each in self.graph.own_methods(call.at, call.use.chain)
            ):
                yield call

    def _callee_slots(self, call: Read, keys: Iterable[Key]) -> Iterator[Slot]:
        for key in sorted(keys, key=str):
            for callee in self.graph.callees(call.at, call.use).functions:
                is_field = str(key).startswith("self.")
                names = [str(key)] if is_field else self.effects.slots(call, callee, key)
                yield from ((callee, name) for name in names if _may_hold_a_prompt(callee, name))
        for callback in self._callbacks(call):
            yield from ((callback, name) for name in parameters_for(callback, "*", True))

    def _slots(self, flow: Flow) -> list[Slot]:
        return [slot for call, keys in flow.handovers.items() for slot in self._callee_slots(call, keys)]

    @remembered
    def _step(self, slot: Slot) -> tuple[str, list[Slot]]:
        """What one function does with a variable: where it ends there, and where it goes next."""
        function, variable = slot
        module, flow = module_of(function), self.flow(self.effects.body_of(function), (), [variable], False)
        ranges = [each for statement in flow.statements for each in own_range(statement)]
        if any(within(self.sinks.sends_at(module), *each) for each in ranges):
            return "request", []
        builds = any(within(self.sinks.seeds(module), *each) for each in ranges)
        builds = builds or any(call.use.chain[-1] in self.sinks.calls for call in flow.handovers)
        return "message" * builds, self._slots(flow)


def _may_hold_a_prompt(function: Statement, name: str) -> bool:
    annotation = next((each.annotation for each in function.parameters if each.name == name), ())
    return not (is_scalar(annotation) and ("str",) not in annotation) and hints.split(name)[-1:] != ("id",)


def source_at(body: Body, module: Module, offset: int) -> Read | None:
    around = list(module.statements_at(offset))
    statement = next((each for each in reversed(around) if each in body.reads), None)
    return body.read_at(statement, around[-1], offset) if statement else None
