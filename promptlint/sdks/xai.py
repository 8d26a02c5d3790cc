"""xAI's own SDK, whose chat collects messages and is then sampled."""

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Arguments, Value
from promptlint.requests.client import Call, Client, Trigger, send, sending_of
from promptlint.sdks._conversations import continue_stored
from promptlint.sdks._transcript import Transcript, opening

_SAMPLES = ("sample", "sample_batch", "stream", "stream_batch", "parse", "defer", "defer_batch")


class Chat(Transcript):
    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name not in _SAMPLES:
            return super().method(vm, name, arguments)
        self.use(vm)
        sending = sending_of(self.given, "chat", "xai")
        sending.site, sending.model, sending.messages = arguments.site, self.given.get(0, "model"), self.messages
        continue_stored(vm, sending, self.given, "previous_response_id")
        return send(vm, sending)


def _on_call(call: Call) -> Value | None:
    if not call.chain.endswith(".chat.create"):
        return None
    return Chat(opening(call), given=call.arguments, born=call.vm.context).announce(call.vm)


CLIENT = Client(
    packages=("xai_sdk",),
    sends=(Trigger("xai_sdk", rf"\.(?:{'|'.join(_SAMPLES)})\("),),
    builds=(Trigger("xai_sdk", r"chat\.create\("),),
    on_call=_on_call,
)
