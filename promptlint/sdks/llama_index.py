"""LlamaIndex's models, templates and agents."""

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Items, Value
from promptlint.requests.client import Call, Client, Sending, Trigger, send
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import cache_point, some_history, turn
from promptlint.sdks._models import is_on, model_behind, request_to, with_options
from promptlint.sdks._templates import Template
from promptlint.sdks.records import record
from promptlint.source.site import Site

_METHODS = ("chat", "complete", "predict", "structured_predict", "chat_with_tools")
_SENDS = {f"{prefix}{name}": name for name in _METHODS for prefix in ("", "a", "stream_", "astream_")}
_SENDS |= {"stream": "predict", "astream": "predict"}
_AGENTS = ("FunctionAgent", "ReActAgent", "CodeActAgent", "from_tools_or_functions")
_TEMPLATES = ("PromptTemplate", "RichPromptTemplate", "ChatPromptTemplate")


def _request(vm: Interpreter, llm: Value | None, site: Site) -> Sending:
    sending = request_to(vm, llm, site)
    sending.takes_text, sending.library = True, f"llama-index-{sending.platform}"
    sending.adds_markers = is_on(vm, sending, "system_prompt_caching", "tool_caching") or "cache_idx" in sending.options
    return sending


def _send(call: Call, llm: Value) -> Value:
    vm, given, site, kind = call.vm, call.arguments, call.arguments.site, _SENDS[call.callee.name]
    sending = _request(vm, llm, site)
    if kind == "chat_with_tools":
        sending.tools = given.get(0, "tools")
        sending.messages = turn(vm, given.get(2, "chat_history"), given.get(1, "user_msg"), site)
    elif kind.endswith("predict"):
        prompt = vm.resolve(given.get(int(kind != "predict"), "prompt") or NONE)
        sending.system = sending.options.get("system_prompt")
        sending.messages = prompt.render(vm, given) if isinstance(prompt, Template) else prompt
    else:
        sending = with_options(vm, sending, given)
        sending.messages = given.get(0, "messages", "prompt")
    return send(vm, sending)


class Workflow(Agent):
    RUNS = ("run",)

    def request(self, vm: Interpreter, model: Value, site: Site) -> Sending:
        return _request(vm, model, site)

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site = run.site
        sending.system, sending.sites["system"] = self.given.get(None, "system_prompt"), self.site_of("system_prompt")
        sending.tools = self.given.get(0, "tools", "tools_or_functions")
        remembered = Items([some_history(site)], vm.context, site) if run.get(None, "ctx", "memory") else None
        sending.messages = turn(vm, run.get(1, "chat_history") or remembered, run.get(0, "user_msg"), site)
        return sending


def _on_call(call: Call) -> Value | None:
    vm, callee, given = call
    name, owner = callee.name, callee.owner
    if owner and name in _SENDS and (".llms." in callee.path or owner.name == "llm"):
        return _send(call, model_behind(call))
    if name in _AGENTS:
        return Workflow(given=given, born=vm.context).announce(vm)
    if name == "CachePoint":
        return cache_point(vm, given.site)
    if call.chain.endswith("ChatMessage.from_str"):
        return record(call, "content", "role", role="user")
    kind = owner.name if owner and name == "from_messages" else name
    if kind in _TEMPLATES and (body := given.get(0, "template", "template_str", "message_templates")):
        is_chat, is_jinja = kind == "ChatPromptTemplate", kind == "RichPromptTemplate"
        partials = {key: value for key, value in given.keywords.items() if value is not body}
        return Template(body, is_chat, None, is_jinja, True, partials, given=given, born=vm.context).announce(vm)
    return None


CLIENT = Client(
    packages=("llama_index",),
    sends=(Trigger("llama_index", rf"\.(?:{'|'.join(_SENDS)}|run)\("),),
    builds=(Trigger("llama_index", rf"(?:{'|'.join(_AGENTS)})\("),),
    on_call=_on_call,
)
