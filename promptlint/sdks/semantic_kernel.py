"""Semantic Kernel's chat services, histories and agents."""

from promptlint.interpreter.values import Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks._agents import PlainAgent
from promptlint.sdks._models import model_behind, request_to
from promptlint.sdks._transcript import Transcript, opening

_SENDS = tuple(f"get_{how}chat_message_content{many}" for how in ("", "streaming_") for many in ("", "s"))


class KernelAgent(PlainAgent):
    RUNS = ("get_response", "invoke", "invoke_stream")
    STORED = ("thread",)


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name in _SENDS and (history := given.get(0, "chat_history")):
        if isinstance(known := vm.resolve(history), Transcript):
            known.use(vm)
        sending = request_to(vm, model_behind(call) if call.package else None, given.site)
        sending.messages = history
        return call.send(sending)
    if name == "ChatHistory":
        return Transcript(opening(call), given=given, born=vm.context).announce(vm)
    return KernelAgent(given=given, born=vm.context).announce(vm) if name == "ChatCompletionAgent" else None


CLIENT = Client(
    packages=("semantic_kernel",),
    calls=_SENDS,
    sends=(
        Trigger("*chat_message_content", r"\.get_(?:streaming_)?chat_message_contents?\("),
        Trigger("semantic_kernel", r"\.(?:get_response|invoke(?:_stream)?)\(", ("ChatCompletionAgent",)),
    ),
    builds=(Trigger("semantic_kernel", r"(?:ChatHistory|ChatCompletionAgent|\.add_system_message)\("),),
    on_call=_on_call,
)
