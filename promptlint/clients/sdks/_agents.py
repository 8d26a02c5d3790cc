"""What the agents of all frameworks have in common."""

from typing import ClassVar

from msgspec.structs import replace

from promptlint.clients.client import Prepared, Sending, send
from promptlint.clients.sdks._conversations import some_question
from promptlint.clients.sdks._models import request_to
from promptlint.flow.logic import overwrite
from promptlint.flow.machine import Machine
from promptlint.flow.values import NONE, Arguments, Table, Unknown, Value, constant
from promptlint.source.site import Site


class Agent(Prepared):
    """Holds a model and instructions. A subclass says how they, and the arguments of a run, make a request."""

    RUNS: ClassVar[tuple[str, ...]] = ()

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "__setattr__":
            field, value = str(constant(arguments.positional[0])), arguments.positional[1]
            old = self.given.keywords.get(field, NONE)
            changed = {field: overwrite(m, old, value, m.context.since(self.born))}
            self.given = replace(self.given, keywords=self.given.keywords | changed)
        return self.run(m, arguments) if name in self.RUNS else None

    def assume(self, m: Machine) -> None:
        self.run(m, Arguments(self.given.site, [some_question(self.given.site)]), assumed=True)

    def run(self, m: Machine, run: Arguments, assumed: bool = False) -> Value:
        self.use(m)

        def to(model: Value) -> Value:
            sending = self.fill(m, self.request(m, model, run.site), run)
            sending.assumed = assumed
            return send(m, sending)

        return m.each(self.model(run) or NONE, to)

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(None, "model", "llm")

    def request(self, m: Machine, model: Value, site: Site) -> Sending:
        return request_to(m, model, site)

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        raise NotImplementedError

    def site_of(self, *names: str) -> Site:
        return next((self.given.sites[name] for name in names if name in self.given.sites), self.given.site)


def run_context(m: Machine, site: Site, field: str, value: Value | None) -> Value:
    """What a framework passes to a function that makes instructions."""
    return Table({field: value or Unknown(field, site)}, m.context, site, label="RunContext")
