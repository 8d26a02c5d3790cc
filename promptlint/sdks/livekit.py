"""LiveKit Agents. The instructions are written once for each session, so a session counts as one request."""

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Arguments, Instance, Native, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._agents import PlainAgent
from promptlint.sdks._models import is_on


class VoiceAgent(PlainAgent):
    def model(self, run: Arguments) -> Value | None:
        return super().model(run) or run.get(None, "llm")

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        sending.library, sending.adds_markers = "livekit", is_on(vm, sending, "caching")
        return super().fill(vm, sending, run)


class Session(Native):
    given: Arguments

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        site, agent = arguments.site, arguments.get(0, "agent")

        def start(one: Value) -> Value:
            if isinstance(one, Instance):  # of a subclass, which has handed its keywords to `super().__init__`
                one = VoiceAgent(given=Arguments(one.site, [], dict(one.attributes)), born=vm.context)
            return one.run(vm, Arguments(site, [], self.given.keywords)) if isinstance(one, VoiceAgent) else one

        return vm.each(agent, start) if agent and name in ("start", "update_agent") else None


def _on_call(call: Call) -> Value | None:
    path, vm = call.callee.path.removesuffix("[]"), call.vm
    if path.endswith(".AgentSession"):
        return Session(call.arguments)
    return VoiceAgent(given=call.arguments, born=vm.context).announce(vm) if path.endswith(".Agent") else None


CLIENT = Client(
    packages=("livekit",),
    sends=(Trigger("AgentSession", r"\.(?:start|update_agent)\((?!\))", ("livekit",)),),
    builds=(Trigger("livekit", r"\bAgent\(", ("instructions",)),),
    on_call=_on_call,
)
