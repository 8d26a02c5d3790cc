"""The `openai` package, and the many others that copy its Chat Completions call."""

from msgspec.structs import replace

from promptlint.interpreter.values import Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks import _wire

_METHODS = ("create", "parse", "stream")
_PLATFORMS = {
    "openai": "openai",
    "groq": "groq",
    "mistralai": "mistral",
    "openrouter": "openrouter",
    "together": "together",
    "fireworks": "fireworks",
}


def _on_call(call: Call) -> Value | None:
    names = [name for name in call.chain.split(".") if not name.startswith("with_")]
    resource, method = [*names[-2:]] if len(names) > 1 else ["", ""]
    keywords = call.arguments.keywords
    platform = "azure" if "Azure" in call.callee.path else _PLATFORMS.get(call.package)
    library = "openai" if call.package == "openai" else None
    is_open = bool(call.arguments.splats)
    if (resource in ("completions", "ChatCompletion") and method in (*_METHODS, "acreate")) or (
        call.package == "mistralai" and resource == "chat"
    ):
        if "prompt" in keywords and "messages" not in keywords:
            return call.send(call.sending("completion", platform, messages="prompt"))
        return call.send(replace(call.sending("chat", platform), library=library))
    if resource == "responses" and method in _METHODS and (platform or is_open or "input" in keywords):
        return call.send(replace(_wire.responses(call, platform), library=library))
    return None


CLIENT = Client(
    packages=tuple(_PLATFORMS),
    calls=(*_METHODS, "acreate", "complete", "complete_async", "stream_async"),
    sends=(
        Trigger("completions", r"completions\.(?:with_\w+\.)?(?:create|parse|stream)\b"),
        Trigger("responses", r"responses\.(?:with_\w+\.)?(?:create|parse|stream)\b"),
        Trigger("ChatCompletion", r"ChatCompletion\.a?create\b"),
        Trigger("mistralai", r"chat\.(?:complete|stream|parse)(?:_async)?\("),
    ),
    on_call=_on_call,
)
