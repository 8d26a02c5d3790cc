"""Pydantic AI."""

import re

from msgspec import field

from promptlint.clients.client import Call, Client, Sending, Trigger, unpacked
from promptlint.clients.sdks._agents import Agent, run_context
from promptlint.clients.sdks._conversations import (
    all_of,
    cache_point,
    computed,
    earlier_turns,
    is_function,
    schema_tool,
    turn,
)
from promptlint.clients.sdks._models import contract_of, is_on, with_options
from promptlint.clients.sdks.records import record
from promptlint.flow import containers
from promptlint.flow.functions import lowered
from promptlint.flow.logic import truth
from promptlint.flow.machine import Machine
from promptlint.flow.values import NONE, Arguments, Closure, Item, Items, Value
from promptlint.flow.worlds import World
from promptlint.prompt import Lifetime
from promptlint.source.site import Site

_DECORATORS = ("instructions", "system_prompt")
_MARKS = re.compile(r"cache$|(?:anthropic|bedrock|openrouter|openai)_cache(?!_diagnostics)")
_ON_THE_WIRE = re.compile(r"(?:openai|google)_(?=prompt_cache|cached_content)")


def _listed(m: Machine, value: Value | None, site: Site) -> list[Item]:
    value = m.resolve(value or NONE)
    return containers.elements(m, value, site) if isinstance(value, Items) or value is NONE else [Item(value)]


def _history(m: Machine, run: Arguments) -> Value | None:
    history = run.get(None, "message_history")
    if history and m.context.loops and truth(m, m.resolve(history)) is False:
        # Empty in the first round only: each result brings the next round's list.
        return Items(earlier_turns(m, m.root.capped(m.context.cap), run.site), m.context, run.site)
    return history


class PydanticAgent(Agent):
    RUNS = ("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter")

    added: list[tuple[str, Value]] = field(default_factory=list)  # by decorator

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name not in _DECORATORS or not arguments.positional:
            return super().method(m, name, arguments)
        is_renewed = "dynamic=True" in arguments.site.source
        self.added.append(("dynamic" if is_renewed else name, arguments.positional[0]))
        return arguments.positional[0]

    def model(self, run: Arguments) -> Value | None:
        return run.get(None, "model") or self.given.get(0, "model")

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        sending = self._with_settings(m, sending, run)
        context = run_context(m, site, "deps", run.get(None, "deps"))
        history = self._processed(m, _history(m, run), context, site)
        # A system prompt is made for the first turn, and stays in the history from then on.
        once = m.context.capped(Lifetime.SESSION) if history else m.context
        prompts = _listed(m, given.get(None, "system_prompt"), site) + [
            Item(m.at(m.context if kind == "dynamic" else once, lambda f=function: computed(m, f, site, context)))  # type: ignore[misc]
            for kind, function in self.added
            if kind != "instructions"
        ]
        written = _listed(m, given.get(None, "instructions"), site)
        written += [Item(function) for kind, function in self.added if kind == "instructions"]
        written += _listed(m, run.get(None, "instructions"), site)
        static = [item for item in written if not is_function(m.resolve(item.value))]
        dynamic = [
            item._replace(value=computed(m, item.value, site, context)) for item in written if item not in static
        ]
        if sending.api != "responses":
            system = [*prompts, *static, *dynamic]
        elif contract_of(m, sending).uncached_instructions:
            system, sending.instructions = [*prompts, *static], Items(dynamic, m.context, site)
        else:
            system, sending.instructions = prompts, Items([*static, *dynamic], m.context, site)
        sending.system = Items(system, m.context, site)
        sending.sites |= dict.fromkeys(("system", "instructions"), self.site_of(*_DECORATORS))
        output = schema_tool(m, run.get(None, "output_type") or given.get(None, "output_type"), site)
        sets = (each.get(None, name) for each in (given, run) for name in ("tools", "toolsets"))
        sending.tools = all_of(m, site, *sets, output)
        sending.messages = turn(m, history, run.get(0, "user_prompt"), site)
        return sending

    def _with_settings(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        settings = unpacked(m, run.site, self.given.get(None, "model_settings"), run.get(None, "model_settings"))
        sending = with_options(m, sending, settings)
        sending.adds_markers = is_on(m, sending, *filter(_MARKS.match, sending.options))
        for item in containers.elements(m, self.given.get(None, "capabilities") or NONE, run.site):
            sending.adds_markers |= item.spread or getattr(m.resolve(item.value), "name", "") == "Caching"
        sending.options = {_ON_THE_WIRE.sub("", name): value for name, value in sending.options.items()}
        sending.sites = {_ON_THE_WIRE.sub("", name): site for name, site in sending.sites.items()}
        if (World(m).setting(sending.model) or "").startswith(("openai:", "openai-responses:")):
            sending.api = "responses"
        return sending

    def _processed(self, m: Machine, history: Value | None, context: Value, site: Site) -> Value | None:
        for item in containers.elements(m, self.given.get(None, "history_processors") or NONE, site):
            function = m.resolve(item.value)
            if history and isinstance(function, Closure) and (node := lowered(function)):
                history = computed(m, function, site, *[context, history][-len(node.parameters) :])
        return history


def _on_call(call: Call) -> Value | None:
    m, path = call.m, call.callee.path
    if path.endswith((".Agent", ".Agent[]")):
        return PydanticAgent(given=call.arguments, born=m.context).announce(m)
    if path.endswith("ModelSettings"):
        return record(call)
    return cache_point(m, call.arguments.site) if path.endswith(".CachePoint") else None


CLIENT = Client(
    packages=("pydantic_ai",),
    calls=_DECORATORS,
    sends=(
        Trigger("pydantic_ai", r"\.(?:run(?:_sync|_stream\w*)?|iter)\((?<!asyncio\.run\()"),
        *(Trigger(word, r"agent\.(?:run(?:_sync|_stream)?|iter)\(") for word in ("run_sync", "run_stream")),
        Trigger("run", r"agent\.run\(", ("message_history", "deps")),
    ),
    builds=(Trigger("pydantic_ai", r"Agent(?:\[[^\n]*\])?\("),),
    on_call=_on_call,
)
