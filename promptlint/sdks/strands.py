"""Strands Agents."""

from promptlint.interpreter import windows
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Arguments, Items, Value, Window
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import all_of, earlier_turns, some_history, turn
from promptlint.sdks._models import is_on, made_with

_DEFAULT_WINDOW = 40  # messages


class StrandsAgent(Agent):
    RUNS = ("", "invoke_async", "stream_async")

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(0, "model")

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        if sending.platform is None and not sending.gateway:
            sending.api, sending.platform = "converse", "bedrock"
        sending.adds_markers = is_on(vm, sending, "cache_config", "cache_prompt", "cache_tools")
        sending.system, sending.tools = given.get(3, "system_prompt"), given.get(2, "tools")
        sending.sites |= {"system": self.site_of("system_prompt"), "tools": self.site_of("tools")}
        earlier = [some_history(site)] if given.get(None, "session_manager") else earlier_turns(vm, self.born, site)
        earlier = windows.cut(vm, earlier, window) if (window := self._window(vm)) else earlier
        history = all_of(vm, site, given.get(1, "messages"), Items(earlier, vm.context, site))
        sending.messages = turn(vm, history, run.get(0, "prompt"), site)
        sending.library = None if sending.gateway else "strands"
        return sending

    def _window(self, vm: Interpreter) -> Window | None:
        """Left to its default, it may never fill: nobody chose it for the length of these conversations."""
        manager = self.given.get(None, "conversation_manager", "context_manager")
        if manager is None:
            return Window(self.given.site, _DEFAULT_WINDOW, self.born, proven=False)
        if made := made_with(vm, manager, "SlidingWindowConversationManager"):
            size = made.get(0, "window_size")
            return Window(made.site, windows.number(vm, size) if size else _DEFAULT_WINDOW, self.born)
        return None


def _on_call(call: Call) -> Value | None:
    is_agent = call.callee.name == "Agent"
    return StrandsAgent(given=call.arguments, born=call.vm.context).announce(call.vm) if is_agent else None


CLIENT = Client(
    packages=("strands",),
    sends=(
        Trigger(
            "strands",
            r"agent\(|\.(?:invoke|stream)_async\(|\w\((?:input\(|(?:user_\w+|question|query|prompt)\))",
            ("Agent",),
        ),
    ),
    builds=(Trigger("strands", r"Agent(?<!\wAgent)\("),),
    on_call=_on_call,
)
