"""Pydantic AI."""

import re

from msgspec import field

from promptlint.interpreter import containers
from promptlint.interpreter.functions import lowered
from promptlint.interpreter.logic import truth
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Closure, Item, Items, Value
from promptlint.prompt import Lifetime
from promptlint.requests.client import Call, Client, Sending, Trigger, unpacked
from promptlint.requests.scenarios import Scenario
from promptlint.sdks._agents import Agent, run_context
from promptlint.sdks._conversations import (
    all_of,
    cache_point,
    computed,
    earlier_turns,
    is_function,
    schema_tool,
    turn,
)
from promptlint.sdks._models import contract_of, is_on, made_with, with_options
from promptlint.sdks.records import record
from promptlint.source.site import Site

_RESPONSES = ("openai:", "openai-responses:", "responses:")
_DECORATORS = ("instructions", "system_prompt")
_MARKS = re.compile(r"cache$|(?:anthropic|bedrock|openrouter|openai)_cache(?!_diagnostics)")
_ON_THE_WIRE = re.compile(r"(?:openai|google)_(?=prompt_cache|cached_content)")


def _listed(vm: Interpreter, value: Value | None, site: Site) -> list[Item]:
    value = vm.resolve(value or NONE)
    return containers.elements(vm, value, site) if isinstance(value, Items) or value is NONE else [Item(value)]


def _history(vm: Interpreter, run: Arguments) -> Value | None:
    history = run.get(None, "message_history")
    if history and vm.context.loops and truth(vm, vm.resolve(history)) is False:
        # Empty in the first round only: each result brings the next round's list.
        return Items(earlier_turns(vm, vm.root.capped(vm.context.cap), run.site), vm.context, run.site)
    return history


class PydanticAgent(Agent):
    RUNS = ("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter")

    added: list[tuple[str, Value]] = field(default_factory=list)  # by decorator

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name not in _DECORATORS or not arguments.positional:
            return super().method(vm, name, arguments)
        is_renewed = any(
            name == "dynamic" and getattr(value, "value", False)
            for name, value in getattr(arguments.site, "keywords", ())
        )
        self.added.append(("dynamic" if is_renewed else name, arguments.positional[0]))
        return arguments.positional[0]

    def model(self, run: Arguments) -> Value | None:
        return run.get(None, "model") or self.given.get(0, "model")

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        sending = self._with_settings(vm, sending, run)
        context = run_context(vm, site, "deps", run.get(None, "deps"))
        history = self._processed(vm, run, context)
        # A system prompt is made for the first turn, and stays in the history from then on.
        once = vm.context.capped(Lifetime.SESSION) if history else vm.context
        prompts = _listed(vm, given.get(None, "system_prompt"), site) + [
            Item(vm.at(vm.context if kind == "dynamic" else once, lambda f=function: computed(vm, f, site, context)))  # type: ignore[misc]
            for kind, function in self.added
            if kind != "instructions"
        ]
        written = _listed(vm, given.get(None, "instructions"), site)
        written += [Item(function) for kind, function in self.added if kind == "instructions"]
        written += _listed(vm, run.get(None, "instructions"), site)
        static = [item for item in written if not is_function(vm.resolve(item.value))]
        dynamic = [
            item._replace(value=computed(vm, item.value, site, context)) for item in written if item not in static
        ]
        if sending.api != "responses":
            system = [*prompts, *static, *dynamic]
        elif contract_of(vm, sending).uncached_instructions:
            system, sending.instructions = [*prompts, *static], Items(dynamic, vm.context, site)
        else:
            system, sending.instructions = prompts, Items([*static, *dynamic], vm.context, site)
        sending.system = Items(system, vm.context, site)
        sending.sites |= dict.fromkeys(("system", "instructions"), self.site_of(*_DECORATORS))
        output = schema_tool(vm, run.get(None, "output_type") or given.get(None, "output_type"), site)
        sets = (each.get(None, name) for each in (given, run) for name in ("tools", "toolsets"))
        sending.tools = all_of(vm, site, *sets, output)
        sending.messages = turn(vm, history, run.get(0, "user_prompt"), site)
        return sending

    def _with_settings(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        settings = unpacked(vm, run.site, self.given.get(None, "model_settings"), run.get(None, "model_settings"))
        sending = with_options(vm, sending, settings)
        sending.adds_markers = is_on(vm, sending, *filter(_MARKS.match, sending.options))
        sending.library = "pydantic-ai"
        for item in self._capabilities(vm, run):
            sending.adds_markers |= item.spread or getattr(vm.resolve(item.value), "name", "") == "Caching"
        sending.options = {_ON_THE_WIRE.sub("", name): value for name, value in sending.options.items()}
        sending.sites = {_ON_THE_WIRE.sub("", name): site for name, site in sending.sites.items()}
        if (Scenario(vm).setting(sending.model) or "").removeprefix("gateway/").startswith(_RESPONSES):
            sending.api = "responses"
        return sending

    def _capabilities(self, vm: Interpreter, run: Arguments) -> list[Item]:
        return all_of(vm, run.site, self.given.get(None, "capabilities"), run.get(None, "capabilities")).items

    def _processed(self, vm: Interpreter, run: Arguments, context: Value) -> Value | None:
        history, site = _history(vm, run), run.site
        older = containers.elements(vm, self.given.get(None, "history_processors") or NONE, site)
        newer = (made_with(vm, item.value, "ProcessHistory") for item in self._capabilities(vm, run))
        for processor in (*(item.value for item in older), *(made.get(0, "processor") for made in newer if made)):
            function = vm.resolve(processor or NONE)
            if history and isinstance(function, Closure) and (node := lowered(function)):
                history = computed(vm, function, site, *[context, history][-len(node.parameters) :])
        return history


def _on_call(call: Call) -> Value | None:
    vm, path = call.vm, call.callee.path
    if path.endswith((".Agent", ".Agent[]")):
        return PydanticAgent(given=call.arguments, born=vm.context).announce(vm)
    if path.endswith("ModelSettings"):
        return record(call)
    return cache_point(vm, call.arguments.site) if path.endswith(".CachePoint") else None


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
