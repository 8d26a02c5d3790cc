"""What a client module declares, and what it hands over when it sees a request."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, NamedTuple, Self, cast

from msgspec import Struct

from promptlint import sdks
from promptlint.interpreter import calls
from promptlint.interpreter.values import Arguments, Context, Native, Unknown, Value
from promptlint.prompt import Api, Grade
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter
    from promptlint.requests.recorder import Recorder


class Trigger(NamedTuple):
    """Text that is worth evaluating the code round it for."""

    word: str  # a file must hold this whole word; with a leading `*`, any word that contains the rest
    pattern: str  # then this is searched for; it is quickest if it starts with a literal
    beside: tuple[str, ...] = ()  # if given, the file must also hold one of these words
    within: str = ""  # if given, this pattern must match the code of the function round it


class Sending(Struct, kw_only=True):
    """A request, still as values. `system`, `messages` and `tools` may be text, lists, dicts or objects."""

    site: Site
    api: Api = "chat"
    platform: str | None = None
    base_url: Value | None = None
    model: Value | None = None
    tools: Value | None = None
    instructions: Value | None = None
    system: Value | None = None
    messages: Value | None = None
    takes_text: bool = False  # `messages` may be one plain text, so an unknown value is not taken for a history
    options: dict[str, Value] = {}  # every other argument, by its name on the wire
    sites: dict[str, Site] = {}  # of the fields above and the options, where known
    hidden: list[Value] = []  # `**` arguments that can't be seen into
    switched: dict[str, Site] = {}  # parameters that the library picks anew for each turn, and what makes it do so
    library: str | None = None  # its row in caching/data/libraries.toml
    keeps_turn: bool = False  # the library or the server adds the new messages to the history itself
    gateway: bool = False
    adds_markers: bool = False
    assumed: bool = False
    grade: Grade = Grade.SHOWN  # of the claim that it is a prompt
    history_follows: bool = False
    retokenized: Site | None = None


class Call(NamedTuple):
    """A call into code that is not the project's."""

    vm: "Interpreter"
    callee: Unknown
    arguments: Arguments

    @property
    def package(self) -> str:
        """The library that the callee comes from; empty where it is a method of an unknown object."""
        return self.callee.path.partition(".")[0]

    @property
    def chain(self) -> str:
        """The names that lead to the callee, such as `.client.chat.completions.create`."""
        return "".join(f".{link.name}" for link in reversed(list(self.links())))

    @property
    def is_only_measured(self) -> bool:
        """Whether the call is written inside `len()`, or in a function that only says yes or no."""
        statement, site = self.vm.frame.statement, self.arguments.site
        if statement and statement.scope and statement.scope.facts.annotation == (("bool",),):
            return True
        calls = statement.facts.calls() if statement else ()
        return any(each.chain == ("len",) and each.start < site.start and site.end < each.end for each in calls)

    def links(self) -> Iterator[Unknown]:
        link: Unknown | None = self.callee
        while link:
            yield link
            link = link.owner

    def configured(self, *names: str) -> Value | None:
        """A keyword argument of the constructor, or of another call, that made the client."""
        return next(
            (found for link in self.links() if link.arguments and (found := link.arguments.get(None, *names))), None
        )

    def sending(self, api: Api, platform: str | None = None, **fields: str) -> Sending:
        """A request from the call's keyword arguments."""
        return self.from_client(sending_of(self.arguments, api, platform, **fields))

    def from_client(self, sending: Sending) -> Sending:
        """A request with what its client was set up to add."""
        sending.base_url = self.configured("base_url", "api_base")
        if headers := self.configured("default_headers"):
            sending.options["default_headers"] = headers
        return sending

    def send(self, sending: Sending) -> Value:
        """Record a request, and return the model's reply."""
        return send(self.vm, sending)


def sending_of(arguments: Arguments, api: Api, platform: str | None = None, **fields: str) -> Sending:
    """A request from keyword arguments. `fields` maps each of our fields to the name that the SDK gives it."""
    options = dict(arguments.keywords)
    sites = {str(name): site for name, site in arguments.sites.items()}
    sending = Sending(
        site=arguments.site, api=api, platform=platform, options=options, sites=sites, hidden=arguments.splats
    )
    for ours, theirs in {"model": "model", "tools": "tools", "messages": "messages", **fields}.items():
        if theirs in options:
            setattr(sending, ours, options.pop(theirs))
            sites[ours] = sites.get(theirs, sending.site)
    return sending


def unpacked(vm: "Interpreter", site: Site, *records: Value | None) -> Arguments:
    """The keys of dicts, or the fields of a library's records, as if each were passed with `**`."""
    return calls.expand(vm, Arguments(site, splats=[record for record in records if record]))


def send(vm: "Interpreter", sending: Sending) -> Value:
    cast("Recorder", vm.watcher).record(vm, sending)
    return vm.reply(sending.site)


class Prepared(Native, kw_only=True):
    """An agent, a chat or a template: it holds a prompt, which counts even if the call that sends it is not found."""

    given: Arguments  # those of its constructor
    born: Context
    used: bool = False

    def assume(self, vm: "Interpreter") -> None:
        """Send it as its unknown user would."""
        raise NotImplementedError

    def use(self, vm: "Interpreter") -> None:
        self.used = self.used or not vm.quiet

    def announce(self, vm: "Interpreter") -> Self:
        cast("Recorder", vm.watcher).prepared(vm, self)
        return self


class Client(Struct, kw_only=True):
    packages: tuple[str, ...] = ()  # the top-level imports whose calls `on_call` sees
    calls: tuple[str, ...] = ()  # names that it sees on any object, and that run even if their result is unused
    renders: tuple[str, ...] = ()  # of those, the ones whose result is the prompt
    sends: tuple[Trigger, ...] = ()  # where a request may be sent
    builds: tuple[Trigger, ...] = ()  # where a prompt may be built. A call that any trigger matches is run at once.
    on_call: Callable[[Call], Value | None]  # the call's result, or None if it is not this client's


@cache
def all_clients() -> tuple[Client, ...]:
    modules = (import_module(f"{sdks.__name__}.{each.name}") for each in iter_modules(sdks.__path__))
    return tuple(module.CLIENT for module in modules if hasattr(module, "CLIENT"))
