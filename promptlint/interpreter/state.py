"""The state of one evaluation, which starts at one function and shares nothing with any other."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol, TypeVar

from promptlint.interpreter import Role, attributes, calls, containers, expressions, functions, statements, windows
from promptlint.interpreter.logic import MAX_ALTERNATIVES, choose, decided
from promptlint.interpreter.names import names_a_prompt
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
    Placed,
    Provenance,
    Repeat,
    Table,
    Unknown,
    Value,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.project import Project
from promptlint.source.site import Site

T = TypeVar("T")
STEPS = 10_000  # for one function and all that it calls; each request gets as many again
FUEL = 300_000  # looks at a value, which all work needs: out of steps we cut corners, out of fuel we stop
_CALL_STEPS, _SMALL_CALL_STEPS = 1200, 300
OUT_OF_STEPS = "the step budget ran out"


class Exhausted(Exception):
    """An evaluation has used up its fuel."""


class Watcher(Protocol):
    """What the evaluator needs to know about SDKs, and what it tells them."""

    packages: frozenset[str]  # their top-level imports

    def wants(self, name: str) -> bool:
        """Whether a call of this name must be looked at even if nobody uses its result."""

    def sends_at(self, module: Module) -> list[int]:
        """The offsets at which a module may send a prompt."""

    def seeds(self, module: Module) -> list[int]:
        """The offsets at which a module may send or build a prompt."""

    def library_call(self, vm: "Interpreter", callee: Unknown, arguments: Arguments) -> Value | None:
        """The result of a call into code that can't be seen, if a client knows it."""

    def project_call(self, vm: "Interpreter", callee: Closure, arguments: dict[str, Value], site: Site) -> Value | None:
        """The result of a call to the project's own function, if the config declares it."""

    def project_class(self, vm: "Interpreter", cls: ClassValue, arguments: Arguments) -> Value | None:
        """What stands for an instance of the project's own class, if it only wraps a library's."""

    def handed_on(self, vm: "Interpreter", name: str, arguments: Arguments, surely: bool = False) -> bool | None:
        """Values leave as arguments of a call to `name`, which may send them, or `surely` does.

        Returns whether the prompt among them has much to cache, or None if there is no prompt.
        """

    def relayed(self, vm: "Interpreter", arguments: Arguments) -> None:
        """Values that show nothing new are given to a function that sends them as they are."""

    def kept(self, vm: "Interpreter", name: str, value: Value, site: Site) -> None:
        """A value is stored in an attribute, or returned or yielded by a function, of that name."""


class Store(NamedTuple):
    """A change to a key or attribute of something inside a loop, or of something unknown."""

    target: Value
    key: Hashable
    value: Value
    context: Context
    site: Site


class Interpreter:
    def __init__(self, project: Project, watcher: Watcher, module: Module, wrappers: Mapping[str, Role]) -> None:
        self.project = project
        self.watcher = watcher
        self.wrappers = frozenset(wrappers)  # the names of the project's functions that are known to deal with a prompt
        self.senders = frozenset(name for name, role in wrappers.items() if role != "builds")
        self.relays = frozenset(name for name, role in wrappers.items() if role == "relays")
        self.namespaces: dict[str, Namespace] = {}
        self.root = self.context = Context()
        self.steps = STEPS
        self.fuel = FUEL
        self.frame: Frame = Frame(self.namespace(module), None, self.root)
        self.frame_is_script = False
        self.quiet = 0  # above 0 while code runs only to look a value up
        self.conds: dict[Hashable, Cond] = {}
        self.meanings: dict[Cond, bool | Guard | None] = {}  # of conditions whose work was put off, and since done
        self.memo: dict[Hashable, Value] = {}
        self.stores: list[Store] = []
        self.growing: list[Items] = []  # lists that are carried from one request to the next
        self.records: list[Table | Instance] = []  # every dict and object made: some are messages
        self.probes: dict[tuple[str, int], Arguments | None] = {}  # calls whose arguments are being looked for
        self.constructions: dict[ir.Unparsed, list[Arguments]] = {}
        self.follows = Counter[str]()  # how often the root has called each name with a prompt
        self.followed: set[ir.Stmt | None] = set()  # the functions whose requests have been looked for
        self.entered: list[ir.Stmt] = []

    def evaluate(self, node: ir.Expr) -> Value:
        self.steps -= 1
        return expressions.EVALUATORS[type(node)](self, node)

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

    def namespace(self, module: Module) -> Namespace:
        if module.path not in self.namespaces:
            self.namespaces[module.path] = Namespace(module, None, None)
        return self.namespaces[module.path]

    def peek(self, value: Value) -> Value:
        """A value as far as it is known here without any more work."""
        self.fuel -= 1
        if self.fuel < 0:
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
        while type(value := self.peek(value)) is Deferred:
            # Whoever needs the value while it is being worked out gets the stand-in.
            value.value = stand_in = Unknown(value.name, value.site, value.inputs)
            # One costly call must not starve those that come after it in the prompt.
            spare = max(self.steps - max(min(self.steps // 2, _CALL_STEPS), _SMALL_CALL_STEPS), 0) * value.is_call
            self.steps -= spare
            result = self.peek(self.at(value.context, value.run))
            self.steps += spare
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

    @contextmanager
    def allowing(self, steps: int) -> Iterator[None]:
        """Spend no more than these steps on something of lesser importance."""
        spare = max(self.steps - steps, 0)
        self.steps -= spare
        try:
            yield
        finally:
            self.steps += spare

    def defer(self, name: str, site: Site, work: Callable[[], Value], inputs: Iterable[Value] = ()) -> Deferred:
        return Deferred(work, self.context, name, site, tuple(inputs))

    def each(self, value: Value, work: Callable[[Value], Value]) -> Value:
        """Apply `work` to each thing that a value may be, under the condition that it is."""
        value = self.resolve(value)
        return self._fan_out(value, work, [MAX_ALTERNATIVES]) if type(value) is Choice else work(value)

    def _fan_out(self, value: Value, work: Callable[[Value], Value], room: list[int]) -> Value:
        choice = self.resolve(value)
        if type(choice) is not Choice:
            return work(choice)
        self.steps -= 2
        room[0] -= 1
        guard = Guard(choice.cond, True)
        yes = self.at(self.context.inside(guard), lambda: self._fan_out(choice.yes, work, room))
        if room[0] <= 0 or (self.steps <= 0 and not any(type(each) is Closure for each in self.options(choice.no))):
            return yes
        no = self.at(self.context.inside(guard.negated), lambda: self._fan_out(choice.no, work, room))
        return choose(guard, yes, no)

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
        if type(value) is Deferred and not names_a_prompt(value.name) and not value.name.endswith("cache"):
            value.effects.append(effect)
            # A change to `a.b` must be seen by whoever reads it from `a` anew.
            part = value
            while not part.is_call and part.inputs and type(whole := self.peek(part.inputs[0])) is Deferred:
                whole.effects.append(part)
                part = whole
        else:
            effect.run()

    def note_store(self, target: Value, key: Hashable, value: Value, site: Site) -> None:
        is_marker = isinstance(key, str) and "cache" in key and isinstance(target, Unknown)
        if is_marker or (self.context.loops and windows.counts_from_the_end(site)):
            self.stores.append(Store(target, key, value, self.context, site))

    def note_record(self, record: Table | Instance) -> None:
        if not self.quiet:
            self.records.append(record)

    def is_pending(self, value: Value) -> bool:
        kind = type(value := self.peek(value))
        return kind is Deferred or (kind is Choice and any(type(each) is Deferred for each in self.options(value)))

    def narrowed(self, entries: Iterable[Entry]) -> Context | None:
        """This context inside more conditions and loops; None if they contradict it."""
        context = self.context
        for entry in entries:
            if not isinstance(entry, Guard):
                context = context if entry in context.loops else context.inside(entry)
            elif (outcome := decided(context.known, entry.cond)) is None:
                context = context.inside(entry)
            elif outcome != entry.holds:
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
    while todo and len(seen) < 300:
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
    return False
