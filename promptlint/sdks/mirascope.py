"""Mirascope's models, and the functions that `@llm.call` turns into calls. It marks Claude's requests itself."""

from functools import partial

from promptlint.interpreter.functions import lowered
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._handlers import handle
from promptlint.sdks._models import made_with
from promptlint.source.site import Site

_SENDS = tuple(f"{how}{tail}" for how in ("call", "stream") for tail in ("", "_async"))


def _sending(vm: Interpreter, model: Value | None, messages: Value | None, site: Site) -> Sending:
    made = made_with(vm, model, "Model") or made_with(vm, model, "model") or made_with(vm, model, "use_model")
    model = made.get(0, "model_id") if made else model
    return Sending(site=site, model=model, messages=messages, takes_text=True, library="mirascope", adds_markers=True)


def _on_call(call: Call) -> Value | None:
    vm, owner, given = call.vm, call.callee.owner, call.arguments
    if call.callee.name in _SENDS and owner and owner.path.endswith("()"):
        return call.send(_sending(vm, owner, given.get(0, "content", "messages"), given.site))
    function = vm.frame.function
    node = function and lowered(function)
    for decorator in node.decorators if node and ".messages." in call.callee.path else ():
        if made := made_with(vm, vm.evaluate(decorator), "call"):
            handle(call, partial(_sending, vm, made.get(0, "model"), site=made.site))
    return None


CLIENT = Client(
    packages=("mirascope",),
    sends=(Trigger("mirascope", r"(?<!llm)\.(?:call|stream)(?:_async)?\("),),
    builds=(Trigger("mirascope", r"\buser\("),),
    on_call=_on_call,
)
