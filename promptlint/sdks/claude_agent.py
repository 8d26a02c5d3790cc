"""The Claude Agent SDK. Its options hold the prompt, and it sets its own markers."""

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Native, Table, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._agents import PlainAgent


class Options(PlainAgent):
    INPUT = ("prompt",)

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        sending = super().fill(vm, sending, run)
        sending.api, sending.platform, sending.adds_markers, sending.tools = "messages", "anthropic", True, None

        def own_text(system: Value) -> Value:
            return system.entries.get("append", NONE) if isinstance(system, Table) else system

        sending.system = vm.each(sending.system or self.given.get(None, "append_system_prompt") or NONE, own_text)
        return sending


class Session(Native):
    options: Value

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        def ask(options: Value) -> Value:
            return options.run(vm, arguments) if isinstance(options, Options) else vm.reply(arguments.site)

        return vm.each(self.options, ask) if name == "query" else None


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name in ("ClaudeAgentOptions", "ClaudeCodeOptions"):
        return Options(given=given, born=vm.context).announce(vm)
    if name == "ClaudeSDKClient":
        return Session(given.get(0, "options") or NONE)
    return Session(given.get(None, "options") or NONE).method(vm, name, given)


_PACKAGES = ("claude_agent_sdk", "claude_code_sdk")
CLIENT = Client(
    packages=_PACKAGES,
    sends=tuple(Trigger(package, r"\bquery\(") for package in _PACKAGES),
    builds=tuple(Trigger(package, r"Claude(?:Agent|Code)Options\(") for package in _PACKAGES),
    on_call=_on_call,
)
