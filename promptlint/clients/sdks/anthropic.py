"""The `anthropic` package, with its clients for Bedrock, Vertex and Foundry."""

from promptlint.clients.client import Call, Client, Trigger
from promptlint.flow.values import Value

_METHODS = ("create", "parse", "stream", "tool_runner")
_PLATFORMS = {"Bedrock": "bedrock", "Vertex": "vertex", "GoogleCloud": "vertex", "Foundry": "foundry"}


def _on_call(call: Call) -> Value | None:
    names = [name for name in call.chain.split(".") if not name.startswith("with_")]
    if names[-2:-1] != ["messages"] or names[-1] not in _METHODS or "threads" in names:
        return None
    if "response_model" in call.arguments.keywords:
        return None  # instructor's
    if call.package != "anthropic":
        # Twilio and others have a `messages.create` too.
        is_open = bool(call.arguments.splats) and "anthropic" in call.arguments.site.file.text.lower()
        if not is_open and "messages" not in call.arguments.keywords:
            return None
    platform = next((name for word, name in _PLATFORMS.items() if word in call.callee.path), "anthropic")
    return call.send(call.sending("messages", platform, system="system"))


CLIENT = Client(
    packages=("anthropic",),
    calls=_METHODS,
    sends=(Trigger("messages", r"messages\.(?:with_\w+\.)?(?:create|parse|stream|tool_runner)\b", _METHODS),),
    on_call=_on_call,
)
