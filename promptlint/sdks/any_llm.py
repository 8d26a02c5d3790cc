"""any-llm, which hands a request to its provider's own SDK."""

from promptlint.interpreter.values import Value
from promptlint.prompt import Api
from promptlint.requests.client import Call, Client, Trigger
from promptlint.requests.scenarios import Scenario
from promptlint.sdks import _wire

_APIS: dict[str, Api] = {"completion": "chat", "responses": "responses", "messages": "messages"}


def _on_call(call: Call) -> Value | None:
    vm, given = call.vm, call.arguments
    if (api := _APIS.get(call.callee.name.removeprefix("a"))) is None:
        return None
    made = next((link.arguments for link in call.links() if link.arguments), None)
    provider = given.get(None, "provider") or (made.get(0, "provider") if made else None)
    sending = call.from_client(_wire.request(vm, given, api, Scenario(vm).setting(provider)))
    sending.model, sending.messages = given.get(0, "model"), sending.messages or given.get(1, "input_data")
    sending.base_url = given.get(None, "api_base") or sending.base_url
    sending.library = "any-llm" if api == "chat" else None
    return call.send(sending)


CLIENT = Client(
    packages=("any_llm",),
    sends=(Trigger("any_llm", r"\ba?(?:completion|responses|messages)\("),),
    on_call=_on_call,
)
