"""Google's Agent Development Kit."""

import re

from promptlint.interpreter import strings
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import place
from promptlint.interpreter.values import NONE, Arguments, Item, Items, Native, Unknown, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.requests.messages import field_of
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import computed, earlier_turns, is_function, message
from promptlint.source.site import Site

_STATE = re.compile(r"\{+ *((?:\w+[:.])?[^\W\d]\w*)\?? *\}+")
_RUNS = ("run", "run_async", "run_debug")


def _instruction(vm: Interpreter, value: Value, site: Site) -> Value:
    """A function is called, and a text gets the session's state in its `{fields}`."""

    def made(one: Value) -> Value:
        if is_function(one):
            return computed(vm, one, site, Unknown("", site))
        return strings.fill(vm, one, _STATE, lambda found, here: place(vm, Unknown(found[1], here), here), site)

    return vm.each(value, made)


class AdkAgent(Agent):
    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        if sending.platform is None and not sending.gateway:
            sending.api = "gemini"
        sending.adds_markers = given.site.file.has("cache_config")
        static = vm.resolve(given.get(None, "static_instruction") or NONE)
        opening, own = (
            _instruction(vm, given.get(None, name) or NONE, site) for name in ("global_instruction", "instruction")
        )
        # Beside a static instruction, the other is sent after the history.
        system = own if static is NONE else field_of(vm, static, "parts") or static
        late = [] if static is NONE or own is NONE else [message(vm, "user", own, self.site_of("instruction"))]
        parts = system.items if isinstance(system, Items) else [Item(system)]
        sending.system = Items([Item(opening), *parts], vm.context, site)
        sending.tools = given.get(None, "tools")
        sending.sites |= {"system": self.site_of("static_instruction", "instruction"), "tools": self.site_of("tools")}
        question = Item(run.get(0, "new_message", "user_messages") or Unknown("question", site))
        sending.messages = Items([*earlier_turns(vm, self.born, site), *late, question], vm.context, site)
        return sending


class Runner(Native):
    agent: Value

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        def run(agent: Value) -> Value:
            return agent.run(vm, arguments) if isinstance(agent, AdkAgent) else Unknown(name, arguments.site)

        return vm.each(self.agent, run) if name in _RUNS else None


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if not call.callee.path.startswith("google.adk"):
        return None
    if name in ("Agent", "LlmAgent"):
        return AdkAgent(given=given, born=vm.context).announce(vm)
    if name == "App":
        return given.get(None, "root_agent")
    return Runner(agent) if name.endswith("Runner") and (agent := given.get(0, "agent", "app")) else None


CLIENT = Client(
    packages=("google",),
    sends=(Trigger("adk", r"runner\.run(?:_async|_debug)?\("),),
    builds=(Trigger("adk", r"\b(?:Llm)?Agent\("),),
    on_call=_on_call,
)
