"""LiteLLM, which reads the provider from the model's id and can be set up to add markers."""

from promptlint.interpreter import containers
from promptlint.interpreter.values import Const, Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks import _wire

_CHAT = ("completion", "acompletion", "batch_completion", "completion_with_retries")
_RESPONSES = ("responses", "aresponses")


def _on_call(call: Call) -> Value | None:
    name, arguments = call.callee.name, call.arguments
    # It is slow to import, so projects often reach it through a lazy stand-in.
    is_likely = not call.package and arguments.site.file.has("litellm")
    is_litellm = call.package == "litellm" or (is_likely and bool(arguments.splats or "model" in arguments.keywords))
    if not is_litellm or name not in (*_CHAT, *_RESPONSES):
        return None
    if name in _CHAT:
        sending = call.sending("chat")
        sending.model, sending.messages = sending.model or arguments.get(0), sending.messages or arguments.get(1)
    else:
        sending = _wire.responses(call)
    if name == "batch_completion" and sending.messages:
        sending.messages = containers.subscript(call.vm, sending.messages, Const(0), arguments.site)
    sending.base_url = arguments.get(None, "base_url", "api_base")
    sending.gateway, sending.library = True, "litellm" if name in _CHAT else None
    sending.adds_markers = bool(arguments.get(None, "cache_control_injection_points", "enable_prompt_caching"))
    return call.send(sending)


CLIENT = Client(
    packages=("litellm",),
    calls=(*_CHAT, *_RESPONSES),
    sends=(
        Trigger(
            "litellm",
            r"\b(?:a?completion|batch_completion|completion_with_retries|a?responses)(?=\(|,\s*(?:\w+=|\*\*))",
        ),
    ),
    on_call=_on_call,
)
