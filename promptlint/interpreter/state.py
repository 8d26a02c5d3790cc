"""The state of one evaluation, which starts at one function and shares nothing with any other."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple, Protocol, TypeVar

from promptlint.hints import suggests
from promptlint.index.graph import Callees
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.index.results import LARGE, Holds, Results
from promptlint.index.sending import within
from promptlint.index.slicing import Aim
from promptlint.interpreter import (
    attributes,
    calls,
    containers,
    entry,
    expressions,
    functions,
    relevance,
    statements,
    windows,
)
from promptlint.interpreter.logic import MAX_ALTERNATIVES, choose, decided
from promptlint.interpreter.scopes import Frame, Namespace
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    Choice,
    ClassValue,
    Closure,
    Concat,
    Cond,
    Context,
    Deferred,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Moment,
    Placed,
    Provenance,
    Repeat,
    Table,
    Unknown,
    Value,
)
from promptlint.prompt import MARKERS, Kind, Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

T = TypeVar("T")
_INDIRECT = frozenset({Deferred, Choice, Unknown})  # these may stand for another value
_TEXT_MAKERS = (ir.Binary, ir.Interpolation, ir.Call)
# The one safety limit: looks at a value, for one function with all that it calls, and again for each request.
# Past it, calls give unknown values that say so. At twice as many, the evaluation stops.
LIMIT = int(os.environ.get("PROMPTLINT_LIMIT") or 300_000)
_TWICE_THE_LIMIT = 2 * LIMIT
OVER_THE_LIMIT = f"following it takes over {LIMIT:,} steps"


class Exhausted(Exception):
    """An evaluation is far past the limit."""


class Watcher(Protocol):
    """What the interpreter tells whoever looks for requests."""

    packages: frozenset[str]  # the top-level imports of the SDKs

    def library_call(self, vm: "Interpreter", callee: Unknown, arguments: Arguments) -> Value | None:
        """The result of a call into code that can't be seen, if a client knows it."""

    def project_call(self, vm: "Interpreter", callee: Closure, arguments: dict[str, Value], site: Site) -> Value | None:
        """The result of a call to the project's own function, if the config declares it."""

    def project_class(self, vm: "Interpreter", cls: ClassValue, arguments: Arguments) -> Value | None:
        """What stands for an instance of the project's own class, if it only wraps a library's."""

    def handed_on(self, vm: "Interpreter", arguments: Arguments, surely: bool = False) -> None:
        """Values leave as arguments of a call that may send them, or `surely` does."""

    def kept(self, vm: "Interpreter", name: str, value: Value, site: Site) -> None:
        """A value is stored in an attribute, or returned or yielded by a function, of that name."""

    def built(self, vm: "Interpreter", value: Value, site: Site) -> None:
        """The function under evaluation puts a prompt together with something else."""


class Store(NamedTuple):
    """A change to a marker, or to a key or attribute of something inside a loop."""

    target: Value
    key: Hashable
    value: Value
    context: Context
    site: Site


class Interpreter:
    def __init__(
        self, results: Results, watcher: Watcher, module: Module, through: Mapping[Statement | None, Aim]
    ) -> None:
        """`through` has the functions whose own requests are wanted, as this one calls them."""
        self.through, slicer = through, results.slicer
        self.slicer, self.sending, self.effects = slicer, slicer.sending, slicer.effects
        self.graph, self.resolver, self.project = slicer.graph, slicer.graph.resolver, slicer.project
        self.results, self.watcher = results, watcher
        self.namespaces: dict[str, Namespace] = {}
        self.root = Context()
        self.context: Context = self.root
        self.steps = 0
        self.approximations = 0  # how often more of a known list was taken than the program may take
        self._epoch: Moment = ()  # of the deferred work that is running
        self._ticks = count(1)
        self.frame: Frame = Frame(self.namespace(module), None, self.root)
        self.frame_is_script = False
        self.quiet = 0  # above 0 while code runs only to look a value up
        self.nesting = 0  # of the functions that are running so
        self.calls_made = Counter[Statement]()  # how often each function was called so
        self.conds: dict[Hashable, Cond] = {}
        self.meanings: dict[Cond, bool | Guard | None] = {}  # of conditions whose work was put off, and since done
        self.memo: dict[Hashable, Value] = {}
        self.written_at: dict[Site, set[Value]] = {}  # the values that each place has put into text
        self.passed: list[tuple[Value, Site]] = []  # the arguments of the calls that were followed
        self.stores: list[Store] = []
        self.growing: list[Items] = []  # lists that are carried from one request to the next
        self.records: list[Table | Instance] = []  # every dict and object made: some are messages
        self.probes: dict[tuple[str, int], Arguments | None] = {}  # calls whose arguments are being looked for
        self.followed: set[ir.Stmt | None] = set()  # the functions whose requests have been looked for
        self.entered: list[Statement | ir.Function] = []

    @property
    def problem(self) -> str:
        """Why no more code is entered; empty until the limit is reached."""
        return OVER_THE_LIMIT if self.steps > LIMIT else ""

    def spend(self, steps: int) -> None:
        self.steps += steps

    @contextmanager
    def own_limit(self) -> Iterator[None]:
        """Count afresh. A part is charged to the work round it, so that many costly requests can't add up for ever."""
        before, self.steps = self.steps, 0
        try:
            yield
        finally:
            self.steps = before + self.steps // 8

    def now(self) -> Moment:
        """The place in the program's own order of events, which deferred work keeps whenever it runs."""
        return (*self._epoch, next(self._ticks))

    def evaluate(self, node: ir.Expr) -> Value:
        value = expressions.EVALUATORS[type(node)](self, node)
        if not self.quiet and type(node) in _TEXT_MAKERS and self.frame.aim.is_root and self.reads_a_prompt(node):
            self.watcher.built(self, value, node)
        return value

    def may_be_a_prompt(self, value: Value) -> bool:
        """False for deferred work, unless its name, its code or what it is given speaks for that."""
        if not isinstance(value := self.peek(value), Deferred) or not (value.inputs or value.is_call):
            return True
        is_named = value.name.isupper() or suggests("prompt", value.alias or value.name)
        is_given = is_named or bool(relevance.given_what(self, value.inputs))
        callees = [each for found in self.callees_at(value.site) for each in found.functions[:1]]
        if not value.is_call or not callees:
            owners = [each for each in map(self.peek, value.inputs) if type(each) is Deferred][:1]
            is_asking = value.is_call and suggests("asking", value.name)
            return not is_asking and (is_given or any(map(self.may_be_a_prompt, owners)))
        function, aim = callees[0], Aim(result=True)
        if function.name == "__init__" or not self.results.is_small(function, aim, LARGE):
            return False
        holds = self.results.holds(function)
        builds = self.sending.builds_itself(function)
        passes_on = self.results.is_small(function, aim) or Holds.FILLING in holds
        return builds or (passes_on and (is_given or bool(holds & Holds.TEXT)))

    def reads_a_prompt(self, code: Site) -> bool:
        return bool(not self.quiet and self.frame.plan and within(self.frame.plan.prompts, code.start, code.end))

    def may_send(self, code: Site) -> bool:
        return bool(not self.quiet and self.frame.plan and within(self.frame.plan.sends, code.start, code.end))

    def callees_at(self, code: Site) -> list[Callees]:
        """What the index makes of a call or a name."""
        statement = code.file.statement_at(code.start) if isinstance(code.file, Module) else None
        uses = statement.facts.uses if statement else ()
        return [
            self.graph.callees(statement, use)
            for use in uses
            if statement and (use.start, use.end) == (code.start, code.end)
        ]

    def names_a_sender(self, name: Site) -> bool:
        """Whether a name in the code is that of an SDK's method, or of a function that sends."""
        functions = (function for each in self.callees_at(name) if not each.by_name for function in each.functions)
        sends = self.sending.sinks.sends_at(name.file) if isinstance(name.file, Module) else ()
        return bool(within(sends, name.start, name.end)) or any(map(self.sending.may_send, functions))

    def execute(self, body: list[ir.Stmt]) -> bool:
        """Run statements. True if every path leaves them early."""
        return statements.execute(self, body)

    def assign(self, target: ir.Expr, value: Value) -> None:
        statements.assign(self, target, value)

    def attribute(self, owner: Value, name: str, site: Site) -> Value:
        return attributes.read(self, owner, name, site)

    def call(self, callee: Value, arguments: Arguments) -> Value:
        return calls.perform(self, callee, arguments)

    def call_method(self, receiver: Value, name: str, arguments: Arguments) -> Value:
        return self.call(self.attribute(receiver, name, arguments.site), arguments)

    def expand(self, arguments: Arguments) -> Arguments:
        return calls.expand(self, arguments)

    def elements(self, value: Value, site: Site) -> list[Item]:
        return containers.elements(self, value, site)

    def invoke(self, function: Closure, arguments: Arguments) -> Value:
        return functions.invoke(self, function, arguments)

    def run_registrations(self, function: Statement) -> bool:
        return entry.run_registrations(self, function)

    def namespace(self, module: Module) -> Namespace:
        if module.path not in self.namespaces:
            self.namespaces[module.path] = Namespace(module, None, None)
        return self.namespaces[module.path]

    def peek(self, value: Value) -> Value:
        """A value as far as it is known here without any more work."""
        self.steps += 1
        if self.steps > _TWICE_THE_LIMIT:
            raise Exhausted
        while True:
            if type(value) is Deferred and value.value is not None:
                value = value.value
            elif type(value) is Choice and (outcome := decided(self.context.known, value.cond)) is not None:
                value = value.yes if outcome else value.no
            elif type(value) is Unknown and value.becomes is not None:
                value = value.becomes
            else:
                return value

    def options(self, value: Value, work_out: bool = False) -> Iterator[Value]:
        """The first few things that a value may be."""
        todo, room = [value], 2 * MAX_ALTERNATIVES
        while todo and (room := room - 1):
            value = self.resolve(todo.pop()) if work_out else self.peek(todo.pop())
            if type(value) is Choice:
                todo += (value.no, value.yes)
            else:
                yield value

    def resolve(self, value: Value) -> Value:
        """A value with the work that was put off done."""
        if type(value) not in _INDIRECT:
            return value
        while type(value := self.peek(value)) is Deferred:
            # Whoever needs the value while it is being worked out gets the stand-in.
            value.value = stand_in = Unknown(value.name, value.site, value.inputs)
            outer, self._epoch = self._epoch, value.moment
            try:
                result = self.peek(self.at(value.context, value.run))
            finally:
                self._epoch = outer
            if isinstance(result, Unknown | Deferred) and not result.alias:
                result.alias = value.alias
            value.value = (
                stand_in if isinstance(result, Deferred | Choice | Concat) and _contains(result, value) else result
            )
            for effect in value.effects:
                self.resolve(effect)
        return value

    def at(self, context: Context, work: Callable[[], T], frame: Frame | None = None) -> T:
        outer = self.context, self.frame
        self.context, self.frame = context, frame or self.frame
        try:
            return work()
        finally:
            self.context, self.frame = outer

    def quietly(self, context: Context, work: Callable[[], T], frame: Frame | None = None) -> T:
        self.quiet += 1
        try:
            return self.at(context, work, frame)
        finally:
            self.quiet -= 1

    def defer(self, name: str, site: Site, work: Callable[[], Value], inputs: Iterable[Value] = ()) -> Deferred:
        return Deferred(work, self.context, name, site, tuple(inputs), self.now())

    def defer_call(self, name: str, arguments: Arguments, call: Callable[[Arguments], Value], *more: Value) -> Deferred:
        """A call that is made, with its arguments as they are now, only if its result is needed."""
        given = calls.frozen(self, arguments)
        inputs = (*more, *arguments.values())
        deferred = self.defer(name, arguments.site, lambda: self.quietly(self.context, lambda: call(given)), inputs)
        deferred.is_call = True
        return deferred

    def each(self, value: Value, work: Callable[[Value], Value]) -> Value:
        """Apply `work` to each thing that a value may be, under the condition that it is."""
        if type(value) not in _INDIRECT or type(value := self.resolve(value)) is not Choice:
            return work(value)
        done, visits = dict[Value, Value](), count()

        def visit(arm: Value) -> Value:
            # Choices share their arms, so the ways to an arm double with each one. Past a few, one way does for all.
            if (arm := self.resolve(arm)) not in done or next(visits) < MAX_ALTERNATIVES // 4:
                done[arm] = both(arm) if type(arm) is Choice else work(arm)
            return done[arm]

        def both(choice: Choice) -> Value:
            guard = Guard(choice.cond, True)
            yes = self.at(self.context.inside(guard), partial(visit, choice.yes))
            if self.problem:
                return choose(guard, yes, Unknown("", self.frame.place, why=self.problem))
            return choose(guard, yes, self.at(self.context.inside(guard.negated), partial(visit, choice.no)))

        return both(value)

    def later(self, value: Value, name: str, site: Site, work: Callable[[Value], Value]) -> Value:
        """Like `each`, but put off for as long as the value itself is."""
        value = self.peek(value)
        if type(value) is Deferred or (type(value) is Choice and self.is_pending(value)):
            return self.defer(name, site, lambda: self.each(value, work), [value])
        return self.each(value, work)

    def change(self, value: Value, site: Site, work: Callable[[Value], object]) -> None:
        """Change a value in place: now, or when it is worked out."""
        value = self.peek(value)
        effect = self.defer("", site, lambda: self.each(value, lambda one: (work(one), NONE)[1]))
        if type(value) is Deferred and (value.is_call or not self.frame.plan):
            # A part of an object, such as `env.filters`, changes when the object is worked out.
            holder = value
            while not holder.is_call and holder.inputs and type(whole := self.peek(holder.inputs[0])) is Deferred:
                holder = whole
            holder.effects.append(effect)
        else:
            effect.run()

    def note_store(self, target: Value, key: Hashable, value: Value, site: Site) -> None:
        if isinstance(target, Unknown) and key == "content" and isinstance(blocks := self.peek(value), Items):
            for block in (each for item in blocks.items if isinstance(each := self.peek(item.value), Table)):
                for marker in (each for each in MARKERS if each in block.entries):
                    self.note_store(
                        Unknown("", site, (target,), owner=target),
                        marker,
                        block.entries[marker],
                        block.sites.get(marker, site),
                    )
        if key in MARKERS or (self.context.loops and windows.counts_from_the_end(self, site)):
            self.stores.append(Store(target, key, value, self.context, site))

    def note_record(self, record: Table | Instance) -> None:
        if not self.quiet:
            self.records.append(record)

    def is_pending(self, value: Value) -> bool:
        kind = type(value := self.peek(value))
        return kind is Deferred or (kind is Choice and Deferred in map(type, self.options(value)))

    def narrowed(self, entries: Iterable[Entry]) -> Context | None:
        """This context inside more conditions and loops; None if they contradict it."""
        context = self.context
        for each in entries:
            if not isinstance(each, Guard):
                context = context if each in context.loops else context.inside(each)
            elif (outcome := decided(context.known, each.cond)) is None:
                context = context.inside(each)
            elif outcome != each.holds:
                return None
        return context

    def reply(self, site: Site) -> Unknown:
        reply = self.made(Kind.DATA, Lifetime.REQUEST, "the model's reply", site)
        reply.path = "reply"
        return reply

    def made(self, kind: Kind, lifetime: Lifetime, description: str, site: Site, name: str = "") -> Unknown:
        """A value that comes into being here, such as a reading of the clock."""
        return Unknown(name, site, provenance=Provenance("made", self.context, kind, lifetime, description))


def _contains(whole: Value, part: Deferred) -> bool:
    """Whether a value is defined by itself, as attributes that methods rewrite can be."""
    todo, seen = [whole], set[Value]()
    while todo:
        value = todo.pop()
        if value is part:
            return True
        if value not in seen:
            seen.add(value)
            if isinstance(value, Deferred | Placed | Repeat) and value.value:
                todo.append(value.value)
            elif type(value) is Choice:
                todo += (value.yes, value.no)
            elif type(value) is Concat:
                todo += value.parts
            elif type(value) is Unknown and value.becomes:
                todo.append(value.becomes)
    return False
