"""`google.genai`, and the older `google.generativeai` and `vertexai`."""

from msgspec.structs import replace

from promptlint.interpreter import containers
from promptlint.interpreter.logic import truth
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import FALSE, Arguments, Items, Table, Value
from promptlint.prompt import Api, Kind, Lifetime
from promptlint.requests.client import Call, Client, Prepared, Sending, Trigger, send, unpacked
from promptlint.sdks import _wire
from promptlint.sdks._conversations import continue_stored, earlier_turns, message, some_question
from promptlint.sdks.records import record

_GENERATES = ("generate_content", "generate_content_stream", "generate_content_async")
_SAYS = ("send_message", "send_message_stream", "send_message_async")
_RECORDS = ("GenerateContentConfig", "CreateCachedContentConfig", "ThinkingConfig", "Content", "Part", "Tool")
_CONTENTS = {"UserContent": "user", "ModelContent": "model"}


def _request(vm: Interpreter, api: Api, platform: str, *layers: Arguments) -> Sending:
    """A request from the arguments of several calls, each with its `config`. Later ones win."""
    whole = Arguments(layers[-1].site)
    for layer in layers:
        for part in (layer, unpacked(vm, layer.site, layer.get(None, "config"))):
            whole.keywords |= part.keywords
            whole.sites |= part.sites
            whole.splats += part.splats
    return _wire.request(vm, whole, api, platform)


class Chat(Prepared):
    """A chat session, or the older SDKs' model object, which holds a system instruction and no history."""

    platform: str
    remembers: bool

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name == "start_chat":
            self.use(vm)
            given = replace(self.given, keywords=self.given.keywords | arguments.keywords)
            return Chat(self.platform, True, given=given, born=vm.context).announce(vm)
        if name not in (*_GENERATES, *_SAYS):
            return None
        self.use(vm)
        return send(vm, self._sending(vm, arguments))

    def assume(self, vm: Interpreter) -> None:
        site = self.given.site
        send(vm, replace(self._sending(vm, Arguments(site, [some_question(site)])), assumed=True))

    def _sending(self, vm: Interpreter, arguments: Arguments) -> Sending:
        site = arguments.site
        sending = _request(vm, "gemini", self.platform, self.given, arguments)
        sending.messages = said = sending.messages or arguments.get(0, "message", "content")
        if self.remembers and said:
            history = sending.options.pop("history", None)
            opening = containers.elements(vm, history, site) if history else []
            items = [*opening, *earlier_turns(vm, self.born, site), message(vm, "user", said, site)]
            sending.messages = Items(items, vm.context, site)
        return sending


def _platform(call: Call) -> str:
    vm = call.vm
    is_vertex = truth(vm, vm.resolve(call.configured("vertexai", "enterprise") or FALSE)) is True
    return "vertex" if is_vertex or call.package == "vertexai" else "gemini"


def _new_cache(call: Call) -> Value:
    vm, arguments = call.vm, call.arguments
    sending = _request(vm, "gemini-cache", _platform(call), arguments)
    sending.model = sending.model or arguments.get(0, "model_name")
    call.send(sending)
    name = vm.made(Kind.NEW_CACHE, Lifetime.REQUEST, "a new explicit cache", arguments.site)
    return Table({"name": name, "model": sending.model or name}, vm.context, arguments.site, label="CachedContent")


def _older_model(call: Call) -> Chat:
    vm, arguments = call.vm, call.arguments
    keywords = dict(arguments.keywords)
    if cache := arguments.get(0, "cached_content") if call.callee.name == "from_cached_content" else None:
        keywords["cached_content"] = vm.attribute(cache, "name", arguments.site)
        keywords["model"] = vm.attribute(cache, "model", arguments.site)
    elif model := arguments.get(0, "model_name"):
        keywords["model"] = model
    return Chat(_platform(call), False, given=replace(arguments, keywords=keywords), born=vm.context)


def _on_call(call: Call) -> Value | None:
    vm, name, arguments, chain = call.vm, call.callee.name, call.arguments, call.chain
    is_theirs = call.package == "vertexai" or call.callee.path.startswith(("google.genai", "google.generativeai"))
    # A client that is passed in shows itself by its keywords.
    is_likely = is_theirs or "model" in arguments.keywords or bool(arguments.splats)
    if name in _GENERATES:
        sending = _request(vm, "gemini", _platform(call), arguments)
        sending.messages = sending.messages or arguments.get(0)
        return call.send(sending)
    if is_likely and chain.endswith(".chats.create"):
        return Chat(_platform(call), True, given=arguments, born=vm.context).announce(vm)
    if is_likely and chain.endswith((".caches.create", ".CachedContent.create")):
        return _new_cache(call)
    if is_likely and chain.endswith(".interactions.create"):
        sending = call.sending("gemini", _platform(call), system="system_instruction", messages="input")
        sending.takes_text = True
        continue_stored(vm, sending, arguments, "previous_interaction_id")
        return call.send(sending)
    if not is_theirs:
        return None
    if name in ("GenerativeModel", "from_cached_content"):
        return _older_model(call).announce(vm) if "system_instruction" in arguments.keywords else _older_model(call)
    if name in _CONTENTS:
        return record(call, "parts", role=_CONTENTS[name])
    return record(call, "text") if name in _RECORDS or name == "from_text" else None


CLIENT = Client(
    packages=("google", "vertexai"),
    calls=(*_GENERATES, "create"),
    sends=(
        Trigger("*generate_content", r"\.generate_content(?:_stream|_async)?(?=[(,])"),
        Trigger("*send_message", r"\.send_message(?:_stream|_async)?\(", ("genai", "generativeai", "vertexai")),
        Trigger("caches", r"caches\.create\("),
        Trigger("CachedContent", r"CachedContent\.create\("),
        Trigger("interactions", r"interactions\.create\("),
    ),
    builds=(
        Trigger("chats", r"chats\.create\("),
        Trigger("GenerativeModel", r"GenerativeModel\(", ("system_instruction",)),
    ),
    on_call=_on_call,
)
