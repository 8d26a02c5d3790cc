"""Request bodies as they go over the wire, for the clients that are handed one whole."""

from msgspec.structs import replace

from promptlint.hints import split
from promptlint.interpreter import classes
from promptlint.interpreter.logic import truth
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Arguments, Instance, Value
from promptlint.prompt import Api
from promptlint.requests.client import Call, Sending, sending_of, unpacked
from promptlint.requests.messages import field_of
from promptlint.sdks._conversations import continue_stored, without_deferred
from promptlint.source.site import Site

_GEMINI = {"system": "system_instruction", "messages": "contents"}
_FIELDS: dict[Api, dict[str, str]] = {
    "chat": {},
    "responses": {"messages": "input", "instructions": "instructions"},
    "messages": {"system": "system"},
    "invoke": {"system": "system"},
    "converse": {"system": "system", "model": "model_id"},
    "gemini": _GEMINI,
    "gemini-cache": _GEMINI,
    "completion": {"messages": "prompt"},
}


def body_of(vm: Interpreter, body: Value, site: Site) -> Arguments:
    """The keys of a dict, or of the JSON text that was made from one."""

    def loaded(value: Value) -> Value:
        value = vm.resolve(vm.memo.get(("dumped", value), value))
        return classes.as_table(vm, value, site) if isinstance(value, Instance) and not value.unknown else value

    return unpacked(vm, site, vm.each(body, loaded))


def request(vm: Interpreter, body: Arguments, api: Api, platform: str | None = None) -> Sending:
    """A request from a body's keys, whether they are spelled `systemInstruction` or `system_instruction`."""
    names = {name: name if name.islower() else "_".join(split(name)) for name in body.keywords}
    keywords = {names[name]: value for name, value in body.keywords.items()}
    sites = {names.get(str(name), name): site for name, site in body.sites.items()}
    sending = sending_of(replace(body, keywords=keywords, sites=sites), api, platform, **_FIELDS[api])
    sending.takes_text = api in ("responses", "gemini", "gemini-cache")
    if api == "responses":
        continue_stored(vm, sending, body, "previous_response_id", "conversation")
    if api in ("messages", "invoke"):
        continue_stored(vm, sending, body, "thread")
    if api in ("responses", "messages", "invoke"):
        sending.tools = without_deferred(vm, sending.tools, sending.sites.get("tools", body.site))
    if api.startswith("gemini") and sending.system:
        sending.system = vm.each(sending.system, lambda content: field_of(vm, content, "parts") or content)
    if tools := keywords.get("tool_config") if api == "converse" else None:
        sending.tools = unpacked(vm, body.site, tools).keywords.get("tools", tools)
    return sending


def responses(call: Call, platform: str | None = None) -> Sending:
    """A call in the shape of OpenAI's Responses API."""
    return call.from_client(request(call.vm, call.arguments, "responses", platform))


def generation(vm: Interpreter, body: Arguments) -> Sending:
    """Ollama's `generate`, whose prompt is a user message unless it is `raw`."""
    raw = body.get(None, "raw")
    api: Api = "completion" if raw and truth(vm, vm.resolve(raw)) is True else "chat"
    return replace(sending_of(body, api, "ollama", system="system", messages="prompt"), takes_text=True)
