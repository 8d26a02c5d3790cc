"""Agno, which writes one system message from an agent's or a team's fields."""

from promptlint.interpreter import windows
from promptlint.interpreter.logic import truth
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import concat, join, literal, place
from promptlint.interpreter.times import formatted_lifetime
from promptlint.interpreter.values import FALSE, Arguments, Const, Item, Items, Table, Value, Window
from promptlint.prompt import Kind
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import as_list, computed, some_history, turn
from promptlint.sdks._models import is_on
from promptlint.source.site import Site

_CLOCK = "add_datetime_to_context"
_FIELDS = ("description", "role", "instructions", _CLOCK, "expected_output", "additional_context")  # as they are sent
_DEFAULT_RUNS = 3  # that the history keeps


class AgnoAgent(Agent):
    RUNS = ("run", "arun", "print_response", "aprint_response")

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, written = run.site, self.site_of("system_message", "instructions")
        sending.system, sending.tools = self._system(vm, site), self.given.get(None, "tools")
        sending.sites |= {"system": written, "tools": self.site_of("tools")}
        sending.messages = turn(vm, self._history(vm, site), run.get(0, "input", "message"), site)
        sending.library = "agno"
        if is_on(vm, sending, "cache_system_prompt"):
            marker = Table({"type": Const("ephemeral")}, vm.context, written)
            sending.system = block = Table({"text": sending.system, "cache_control": marker}, vm.context, written)
            block.sites["cache_control"] = sending.sites.get("cache_system_prompt", written)
        if blocks := sending.options.get("system_prompt_blocks"):
            sending.hidden.append(blocks)
        return sending

    def _is_on(self, vm: Interpreter, *names: str) -> bool:
        return truth(vm, vm.resolve(self.given.get(None, *names) or FALSE)) is True

    def _system(self, vm: Interpreter, site: Site) -> Value:
        if whole := self.given.get(None, "system_message"):
            return computed(vm, whole, site)
        parts: list[Item] = []
        for name in _FIELDS:
            if name == _CLOCK and self._is_on(vm, name, "add_datetime_to_instructions"):
                lifetime = formatted_lifetime(literal(vm, self.given.get(None, "datetime_format")) or "%S")
                here = self.site_of(name, "add_datetime_to_instructions")
                now = vm.made(Kind.CLOCK, lifetime, f"the time that `{name}` adds", here)
                parts.append(Item(concat([Const("The current time is "), place(vm, now, here)], here)))
            elif name != _CLOCK and (field := self.given.get(None, name)):
                parts += vm.elements(as_list(vm, computed(vm, field, site), site), site)
        return join(vm, Const("\n"), parts, site)

    def _history(self, vm: Interpreter, site: Site) -> Value | None:
        if not self._is_on(vm, "add_history_to_context", "add_history_to_messages"):
            return None
        runs, messages = (self.given.get(None, f"num_history_{unit}") for unit in ("runs", "messages"))
        count = windows.number(vm, runs or messages or Const(_DEFAULT_RUNS))
        keeps = count and count * (1 if messages and not runs else 2)
        window = Window(self.site_of("num_history_runs", "num_history_messages"), keeps, self.born, keeps is not None)
        return Items(windows.cut(vm, [some_history(site)], window), vm.context, site)


def _on_call(call: Call) -> Value | None:
    is_agent = call.callee.name in ("Agent", "Team")
    return AgnoAgent(given=call.arguments, born=call.vm.context).announce(call.vm) if is_agent else None


CLIENT = Client(
    packages=("agno",),
    sends=(Trigger("agno", r"\.a?(?:run|print_response)\((?<!asyncio\.run\()", ("Agent", "Team")),),
    builds=(Trigger("agno", r"\b(?:Agent|Team)\("),),
    on_call=_on_call,
)
