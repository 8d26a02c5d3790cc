"""LlamaIndex's models, templates and agents."""

from msgspec.structs import replace

from promptlint.clients.client import Call, Client, Sending, Trigger, send
from promptlint.clients.messages import field_of, role_of
from promptlint.clients.sdks._agents import Agent
from promptlint.clients.sdks._conversations import cache_point, some_history, turn
from promptlint.clients.sdks._models import is_on, request_to, with_options
from promptlint.clients.sdks._templates import Template
from promptlint.clients.sdks.records import record
from promptlint.flow import containers
from promptlint.flow.machine import Machine
from promptlint.flow.values import NONE, Arguments, Items, Table, Value
from promptlint.source.site import Site

_METHODS = ("chat", "complete", "predict", "structured_predict", "chat_with_tools")
_SENDS = {f"{prefix}{name}": name for name in _METHODS for prefix in ("", "a", "stream_", "astream_")}
_SENDS |= {"stream": "predict", "astream": "predict"}
_AGENTS = ("FunctionAgent", "ReActAgent", "CodeActAgent", "from_tools_or_functions")
_TEMPLATES = ("PromptTemplate", "RichPromptTemplate", "ChatPromptTemplate")


def _request(m: Machine, llm: Value | None, site: Site) -> Sending:
    sending = request_to(m, llm, site)
    sending.takes_text = True
    sending.adds_markers = is_on(m, sending, "system_prompt_caching", "tool_caching") or "cache_idx" in sending.options
    return sending


def _as_claude_gets_it(m: Machine, message: Value) -> Value:
    """System messages are joined into one string, which loses their markers."""
    if not isinstance(message, Table) or role_of(m, message) != "system":
        return message
    entries = {key: value for key, value in message.entries.items() if key != "additional_kwargs"}
    if isinstance(blocks := m.resolve(entries.get("blocks", NONE)), Items):
        texts = [item for item in blocks.items if not field_of(m, m.resolve(item.value), "cachePoint")]
        entries["blocks"] = replace(blocks, items=texts)
    return replace(message, entries=entries)


def _send(call: Call, llm: Value) -> Value:
    m, given, site, kind = call.m, call.arguments, call.arguments.site, _SENDS[call.callee.name]
    sending = _request(m, llm, site)
    if kind == "chat_with_tools":
        sending.tools = given.get(0, "tools")
        sending.messages = turn(m, given.get(2, "chat_history"), given.get(1, "user_msg"), site)
    elif kind.endswith("predict"):
        prompt = m.resolve(given.get(int(kind != "predict"), "prompt") or NONE)
        sending.system = sending.options.get("system_prompt")
        sending.messages = prompt.render(m, given) if isinstance(prompt, Template) else prompt
    else:
        sending = with_options(m, sending, given)
        sending.messages = given.get(0, "messages", "prompt")
    if sending.platform == "anthropic" and isinstance(messages := m.resolve(sending.messages or NONE), Items):
        items = containers.elements(m, messages, site)
        joined = [item._replace(value=_as_claude_gets_it(m, m.resolve(item.value))) for item in items]
        sending.messages = Items(joined, m.context, messages.site)
    return send(m, sending)


class Workflow(Agent):
    RUNS = ("run",)

    def request(self, m: Machine, model: Value, site: Site) -> Sending:
        return _request(m, model, site)

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        site = run.site
        sending.system, sending.sites["system"] = self.given.get(None, "system_prompt"), self.site_of("system_prompt")
        sending.tools = self.given.get(0, "tools", "tools_or_functions")
        remembered = Items([some_history(site)], m.context, site) if run.get(None, "ctx", "memory") else None
        sending.messages = turn(m, run.get(1, "chat_history") or remembered, run.get(0, "user_msg"), site)
        return sending


def _on_call(call: Call) -> Value | None:
    m, callee, given = call
    name, owner = callee.name, callee.owner
    if owner and name in _SENDS and (".llms." in callee.path or owner.name == "llm"):
        llm = next((link for link in call.links() if link.name[:1].isupper() and link.arguments), owner)
        return _send(call, llm)
    if name in _AGENTS:
        return Workflow(given=given, born=m.context).announce(m)
    if name == "CachePoint":
        return cache_point(m, given.site)
    if call.chain.endswith("ChatMessage.from_str"):
        return record(call, "content", "role", role="user")
    kind = owner.name if owner and name == "from_messages" else name
    if kind in _TEMPLATES and (body := given.get(0, "template", "template_str", "message_templates")):
        is_chat, is_jinja = kind == "ChatPromptTemplate", kind == "RichPromptTemplate"
        partials = {key: value for key, value in given.keywords.items() if value is not body}
        return Template(body, is_chat, None, is_jinja, True, partials, given=given, born=m.context).announce(m)
    return None


CLIENT = Client(
    packages=("llama_index",),
    sends=(Trigger("llama_index", rf"\.(?:{'|'.join(_SENDS)}|run)\("),),
    builds=(Trigger("llama_index", rf"(?:{'|'.join(_AGENTS)})\("),),
    on_call=_on_call,
)
