"""The `ollama` package."""

from promptlint.interpreter.values import Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks import _wire

_METHODS = ("chat", "generate")


def _on_call(call: Call) -> Value | None:
    name, arguments = call.callee.name, call.arguments
    is_likely = not call.package and "model" in arguments.keywords and "ollama" in call.chain.lower()
    if name not in _METHODS or not (call.package == "ollama" or is_likely):
        return None
    sending = call.sending("chat", "ollama") if name == "chat" else _wire.generation(call.vm, arguments)
    sending.model, sending.messages = sending.model or arguments.get(0), sending.messages or arguments.get(1)
    return call.send(sending)


CLIENT = Client(
    packages=("ollama",),
    calls=_METHODS,
    sends=(Trigger("ollama", r"\b(?:chat|generate)\((?<!def chat\()(?<!def generate\()"),),
    on_call=_on_call,
)
