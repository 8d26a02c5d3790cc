"""The `anthropic` package, with its clients for Bedrock, Vertex and Foundry."""

from functools import partial

from msgspec.structs import replace

from promptlint.interpreter import containers
from promptlint.interpreter.values import NONE, Unknown, Value
from promptlint.requests.client import Call, Client, Sending, Trigger, unpacked
from promptlint.sdks import _wire

_METHODS = ("create", "parse", "stream", "tool_runner")
_PLATFORMS = {"Bedrock": "bedrock", "Vertex": "vertex", "GoogleCloud": "vertex", "Foundry": "foundry"}


def _sending(call: Call, platform: str) -> Sending:
    return replace(call.from_client(_wire.request(call.vm, call.arguments, "messages", platform)), library="anthropic")


def _batch(call: Call, platform: str) -> Value:
    vm, site = call.vm, call.arguments.site
    for item in containers.elements(vm, call.arguments.get(None, "requests") or NONE, site):
        entry = vm.resolve(item.value)
        fields = entry.arguments if isinstance(entry, Unknown) and entry.arguments else unpacked(vm, site, entry)
        one = call._replace(arguments=unpacked(vm, site, fields.get(None, "params") or entry))
        vm.at(
            vm.narrowed(item.entries) or vm.context,
            partial(one.send, _sending(one, platform)),
        )
    return Unknown("batch", site)


def _on_call(call: Call) -> Value | None:
    names = [name for name in call.chain.split(".") if not name.startswith("with_")]
    platform = next((name for word, name in _PLATFORMS.items() if word in call.callee.path), "anthropic")
    if names[-3:] == ["messages", "batches", "create"]:
        return _batch(call, platform)
    if names[-2:-1] != ["messages"] or names[-1] not in _METHODS or "threads" in names:
        return None
    if "response_model" in call.arguments.keywords:
        return None  # instructor's
    if call.package != "anthropic":
        # Twilio and others have a `messages.create` too.
        is_open = bool(call.arguments.splats) and any(map(call.arguments.site.file.has, ("anthropic", "Anthropic")))
        if not is_open and "messages" not in call.arguments.keywords:
            return None
    return call.send(_sending(call, platform))


CLIENT = Client(
    packages=("anthropic",),
    calls=_METHODS,
    sends=(
        Trigger("messages", r"messages\.(?:with_\w+\.)?(?:create|parse|stream|tool_runner)\b", _METHODS),
        Trigger("batches", r"messages\.batches\.create\("),
    ),
    on_call=_on_call,
)
