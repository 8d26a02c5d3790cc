"""Haystack's chat generators, prompt builders and agents."""

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import Arguments, Table, Value
from promptlint.requests.client import Call, Client, Trigger, unpacked
from promptlint.sdks._agents import PlainAgent
from promptlint.sdks._models import model_behind, request_to
from promptlint.sdks._templates import Template

_RUNS = ("run", "run_async")


class HaystackAgent(PlainAgent):
    RUNS = _RUNS


class Builder(Template):
    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name not in _RUNS:
            return None
        variables = unpacked(vm, arguments.site, arguments.get(None, "template_variables"))
        variables.keywords |= arguments.keywords
        variables.sites |= arguments.sites
        return Table({"prompt": self.render(vm, variables)}, vm.context, arguments.site)


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name in _RUNS and "Generator" in call.callee.path:
        sending = request_to(vm, model_behind(call), given.site)
        sending.system, sending.tools = (
            sending.options.get("system_prompt"),
            given.get(None, "tools") or sending.options.get("tools"),
        )
        sending.messages, sending.takes_text = given.get(0, "messages", "prompt"), "Chat" not in call.callee.path
        sending.library = "haystack"
        return call.send(sending)
    if name in ("PromptBuilder", "ChatPromptBuilder") and (body := given.get(0, "template")):
        is_chat = name == "ChatPromptBuilder" and not is_text(vm.resolve(body))
        return Builder(body, is_chat, is_jinja=True, fills_objects=True, given=given, born=vm.context).announce(vm)
    return HaystackAgent(given=given, born=vm.context).announce(vm) if name == "Agent" else None


CLIENT = Client(
    packages=("haystack", "haystack_integrations"),
    sends=(
        Trigger("*haystack", r"\.run(?:_async)?\((?<!asyncio\.run\()", ("ChatMessage", "PromptBuilder", "generators")),
    ),
    builds=(Trigger("haystack", r"(?:PromptBuilder|\bAgent)\("),),
    on_call=_on_call,
)
