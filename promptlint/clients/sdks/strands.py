"""Strands Agents."""

from promptlint.clients.client import Call, Client, Sending, Trigger
from promptlint.clients.sdks._agents import Agent
from promptlint.clients.sdks._conversations import all_of, earlier_turns, some_history, turn
from promptlint.clients.sdks._models import is_on
from promptlint.flow.machine import Machine
from promptlint.flow.values import Arguments, Items, Value


class StrandsAgent(Agent):
    RUNS = ("", "invoke_async", "stream_async")

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(0, "model")

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        if sending.platform is None and not sending.gateway:
            sending.api, sending.platform = "converse", "bedrock"
        sending.adds_markers = is_on(m, sending, "cache_config", "cache_prompt", "cache_tools")
        sending.system, sending.tools = given.get(3, "system_prompt"), given.get(2, "tools")
        sending.sites |= {"system": self.site_of("system_prompt"), "tools": self.site_of("tools")}
        earlier = [some_history(site)] if given.get(None, "session_manager") else earlier_turns(m, self.born, site)
        history = all_of(m, site, given.get(1, "messages"), Items(earlier, m.context, site))
        sending.messages = turn(m, history, run.get(0, "prompt"), site)
        return sending


def _on_call(call: Call) -> Value | None:
    is_agent = call.callee.name == "Agent"
    return StrandsAgent(given=call.arguments, born=call.m.context).announce(call.m) if is_agent else None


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
