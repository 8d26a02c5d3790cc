"""What the agents of all frameworks have in common."""

from typing import ClassVar

from msgspec.structs import replace

from promptlint.interpreter.logic import overwrite
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Table, Unknown, Value, constant
from promptlint.requests.client import Prepared, Sending, send
from promptlint.sdks._conversations import continue_stored, some_question
from promptlint.sdks._models import request_to
from promptlint.source.site import Site


class Agent(Prepared):
    """Holds a model and instructions. A subclass says how they, and the arguments of a run, make a request."""

    RUNS: ClassVar[tuple[str, ...]] = ()

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name == "__setattr__":
            field, value = str(constant(arguments.positional[0])), arguments.positional[1]
            old = self.given.keywords.get(field, NONE)
            changed = {field: overwrite(vm, old, value, vm.context.since(self.born))}
            self.given = replace(self.given, keywords=self.given.keywords | changed)
        return self.run(vm, arguments) if name in self.RUNS else None

    def assume(self, vm: Interpreter) -> None:
        self.run(vm, Arguments(self.given.site, [some_question(self.given.site)]), assumed=True)

    def run(self, vm: Interpreter, run: Arguments, assumed: bool = False) -> Value:
        self.use(vm)

        def to(model: Value) -> Value:
            sending = self.fill(vm, self.request(vm, model, run.site), run)
            sending.assumed, sending.keeps_turn = assumed, True
            return send(vm, sending)

        return vm.each(self.model(run) or NONE, to)

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(None, "model", "llm", "service", "chat_generator")

    def request(self, vm: Interpreter, model: Value, site: Site) -> Sending:
        return request_to(vm, model, site)

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        raise NotImplementedError

    def site_of(self, *names: str) -> Site:
        return next((self.given.sites[name] for name in names if name in self.given.sites), self.given.site)


class PlainAgent(Agent):
    """One that sends its instructions as the system text, then the messages of a run."""

    SYSTEM: ClassVar[tuple[str, ...]] = ("instructions", "system_prompt")
    INPUT: ClassVar[tuple[str, ...]] = ("messages",)
    STORED: ClassVar[tuple[str, ...]] = ()  # arguments of a run that refer to a stored conversation

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        sending.system, sending.tools = self.given.get(None, *self.SYSTEM), self.given.get(None, "tools")
        sending.sites |= {"system": self.site_of(*self.SYSTEM), "tools": self.site_of("tools")}
        sending.messages, sending.takes_text = run.get(0, *self.INPUT) or some_question(run.site), True
        continue_stored(vm, sending, run, *self.STORED)
        return sending


def run_context(vm: Interpreter, site: Site, field: str, value: Value | None) -> Value:
    """What a framework passes to a function that makes instructions."""
    return Table({field: value or Unknown(field, site)}, vm.context, site, label="RunContext")
