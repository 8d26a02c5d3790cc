"""What expressions evaluate to, and the circumstances under which they do.

Paths are never enumerated. A branch stays inside a value as a `Choice`, a loop as a `Repeat`, and each item of a
list carries the conditions and loops under which it was added.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct

from promptlint.index.outline import Statement
from promptlint.index.slicing import Focus
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.scopes import Frame, Namespace
    from promptlint.interpreter.state import Interpreter


class Value(Struct, eq=False):
    """Values compare by identity."""


class Cond(Struct, eq=False):
    """A condition that the source does not decide."""

    subject: Value
    default: bool | None = None  # what it comes to when every option has its default
    both: "tuple[Guard, Guard] | None" = None  # set where it is a conjunction
    size: int = 1  # how many conditions it is made of
    is_flag: bool = False  # its default is a setting's, rather than the lack of an optional value
    is_truth: bool = False  # it asks only whether its subject is true
    is_guess: bool = False  # it stands for an unknown key or index
    stands_for: str = ""  # the call that can't be followed, and is taken to make this choice
    equals: "Const | None" = None  # set where it compares its subject with a constant


class Guard(Struct, frozen=True):
    cond: Cond
    holds: bool

    @property
    def negated(self) -> "Guard":
        return Guard(self.cond, not self.holds)


class Loop(Struct, eq=False):
    """An unknown number of rounds over something, or known items in an unstable order."""

    site: Site
    over: Value | None = None
    order: Kind | None = None
    order_context: "Context | None" = None  # where the order was drawn
    sort_at: Site | None = None  # the expression to wrap in `sorted()`
    many: bool = True  # False where it only stands for an order
    sends: bool = False  # a request may be sent in each round
    retries: bool = False
    backwards: bool = False
    breaks: bool = False
    element: "Unknown | None" = None
    follows_system: bool = False  # a system message came earlier in the same list
    adds_notices: bool = False  # each round adds a system message to a list


Entry = Guard | Loop
Moment = tuple[int, ...]  # sorts in the order in which the program does things


class Invocation(NamedTuple):
    site: Site
    function: Statement | ir.Function


class Context(Struct, eq=False):
    """The conditions, loops and calls that evaluation is inside."""

    parent: "Context | None" = None
    entry: Entry | None = None
    depth: int = 0
    known: dict[Cond, bool] = {}
    loops: tuple[Loop, ...] = ()
    calls: tuple[Invocation, ...] = ()
    cap: Lifetime = Lifetime.REQUEST  # what is made here lives at least this long

    def inside(self, entry: Entry) -> "Context":
        if isinstance(entry, Loop):
            return Context(self, entry, self.depth + 1, self.known, (*self.loops, entry), self.calls, self.cap)
        known = {**self.known, entry.cond: entry.holds}
        if entry.holds and entry.cond.both:
            assume(known, entry)
        return Context(self, entry, self.depth + 1, known, self.loops, self.calls, self.cap)

    def calling(self, call: Invocation) -> "Context":
        return Context(self, None, self.depth + 1, self.known, self.loops, (*self.calls, call), self.cap)

    def capped(self, cap: Lifetime) -> "Context":
        return Context(self, None, self.depth + 1, self.known, self.loops, self.calls, min(cap, self.cap))

    def since(self, other: "Context") -> tuple[Entry, ...]:
        """The conditions and loops that hold here and did not hold there, outermost first."""
        if self is other:
            return ()
        entries: list[Entry] = []
        here: Context | None = self
        there: Context | None = other
        while here and here is not there:
            if there and there.depth > here.depth:
                there = there.parent
                continue
            if here.entry is not None:
                entries.append(here.entry)
            here = here.parent
        return tuple(reversed(entries))


def assume(known: dict[Cond, bool], guard: Guard) -> None:
    known[guard.cond] = guard.holds
    if guard.cond.both and guard.holds:
        for part in guard.cond.both:
            assume(known, part)


class Const(Value):
    value: ir.Scalar
    site: Site | None = None


NONE, TRUE, FALSE, EMPTY = Const(None), Const(True), Const(False), Const("")
MISSING = Const(None)  # no such key, attribute or argument


class Concat(Value):
    """Text in pieces."""

    parts: tuple[Value, ...]
    size: int


class Placed(Value):
    """A value written into text: a stop on its trace."""

    value: Value
    site: Site
    passed_at: Site | None = None  # where a template was given it


class Repeat(Value):
    loop: Loop
    value: Value


class Choice(Value):
    cond: Cond
    yes: Value
    no: Value
    leaves: int
    size: int
    truth: Guard | bool | None = None  # of `a and b` or `a or b`, in a simpler form than the arms would give


class Test(Value):
    """A bool."""

    guard: Guard


class Window(Struct, eq=False):
    """A cut that keeps only the newest items of a list."""

    site: Site
    keeps: int | None
    context: Context
    proven: bool = True
    size: Value | None = None  # what `keeps` is the default of


class Provenance(Struct, eq=False):
    """Why a value is unknown, for those that don't derive from others."""

    cause: Literal["made", "parameter", "element", "index", "earlier"]
    context: Context
    kind: Kind = Kind.UNKNOWN
    lifetime: Lifetime = Lifetime.UNKNOWN
    description: str = ""
    loop: Loop | None = None
    proven: bool = True


RENDERED = "rendered"  # as a path: a conversation that a chat template has turned into text


class Unknown(Value):
    """A value that the source does not spell out, with what is known about it."""

    name: str
    site: Site
    inputs: tuple[Value, ...] = ()
    provenance: Provenance | None = None
    owner: "Unknown | None" = None  # what it is an attribute, an item or the result of
    path: str = ""  # for a library's objects: `openai.OpenAI().chat`
    arguments: "Arguments | None" = None  # where it is the result of a call
    operator: str = ""  # where it is the result of one
    cap: Lifetime = Lifetime.REQUEST
    default: Value | None = None
    annotation: "tuple[ir.Expr, Frame] | None" = None
    alias: str = ""  # the variable that it was put in
    why: str = ""  # what kept the evaluator from following it
    window: Window | None = None
    made_of: "tuple[Item, ...]" = ()  # for a converted history, what each of its messages may be
    members: dict[Hashable, Value] = {}
    becomes: Value | None = None  # the list or dict that it turned out to be, once changed in place


class Deferred(Value):
    """Work that is put off until a prompt turns out to need it."""

    run: Callable[[], Value]
    context: Context
    name: str
    site: Site
    inputs: tuple[Value, ...] = ()  # what it stands for until it is worked out
    moment: Moment = (0,)
    value: Value | None = None
    alias: str = ""
    is_call: bool = False
    effects: "list[Deferred]" = []  # changes made to it in the meantime


class Item(NamedTuple):
    value: Value
    entries: tuple[Entry, ...] = ()
    spread: bool = False  # the value is itself an unknown list of items

    @property
    def repetitions(self) -> list[Loop]:
        """The loops that add it any number of times, outermost first."""
        return [entry for entry in self.entries if isinstance(entry, Loop) and entry.many]


class Items(Value):
    """A list, tuple, set, deque or generator."""

    items: list[Item]
    born: Context
    site: Site
    kind: str = "list"
    lasting: bool = False  # outlives the call under evaluation
    window: Window | None = None


class Table(Value):
    """A dict, or a library's plain record. An entry that may be absent is a `Choice` with `MISSING`."""

    entries: dict[Any, Value]  # by constant keys
    born: Context
    site: Site
    rest: list[Item] = []  # pairs with unknown keys, and unknown dicts spread into it
    sites: dict[Hashable, Site] = {}
    label: str = ""  # the class of a record, whose entries are attributes too
    factory: Value | None = None  # of a `defaultdict`


class ModuleValue(Value):
    stem: str


class ClassValue(Value):
    definition: Statement
    members: "Namespace"
    ancestors: "list[ClassValue | Unknown] | None" = None


class Instance(Value):
    cls: ClassValue
    born: Context
    site: Site
    unknown: Unknown | None = None  # set where it stands for any instance, whose construction was not seen
    attributes: dict[str, Value] = {}
    moment: Moment = ()
    overwritten: dict[str, list[tuple[Moment, Value]]] = {}  # each attribute's earlier values, and until when
    # By the field that they change ("" for any), each with the field that it changes in turn in that one's object.
    deferred_calls: "dict[str, dict[tuple[Deferred, str], None]]" = {}
    written: dict[str, Moment] = {}  # when a field was set after such calls
    settled: set[str] = set()
    behind: "Instance | None" = None  # for a scratch copy, the instance that has its other attributes


class Closure(Value):
    definition: Statement | ir.Function
    frame: "Frame"
    owner: ClassValue | None = None
    receiver: Value | None = None
    decorated: bool = False  # its decorators have been dealt with


class Arguments(Struct, eq=False):
    site: Site  # the whole call
    positional: list[Value] = []
    keywords: dict[str, Value] = {}
    sites: dict[Any, Site] = {}  # by position or keyword
    splats: list[Value] = []  # `**` values; once expanded, only those that can't be seen into
    more: Value | None = None  # a `*` value that can't be seen into
    focus: Focus | None = None  # what the caller makes the call for; None for everything

    def get(self, position: int | None, *names: str) -> Value | None:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def values(self) -> tuple[Value, ...]:
        given = (*self.positional, *self.keywords.values(), *self.splats)
        return (*given, self.more) if self.more else given


class Native(Value):
    """An object of a library that we model. Subclasses answer what they can; None means "unknown"."""

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        return None

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        """The call `self.name(...)`, or `self(...)` where the name is empty."""
        return None

    def operate(self, vm: "Interpreter", operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        """A binary operator, or "[]" for a subscript."""
        return None

    def plain(self, vm: "Interpreter") -> Value | None:
        """The text or the list that it stands for."""
        return None


class Method(Value):
    """A method of a string, a container or a native object, not yet called."""

    receiver: Value
    name: str


def items_of(values: Iterable[Value], born: Context, site: Site, kind: str = "list") -> Items:
    return Items([Item(value) for value in values], born, site, kind)


def constant(value: Value | None, kind: type[Any] | tuple[type[Any], ...] = object) -> Any:
    """The Python value of a constant of that type, else None."""
    return value.value if isinstance(value, Const) and isinstance(value.value, kind) else None
