"""Amazon Bedrock's runtime, through boto3 or its asynchronous twins."""

from msgspec.structs import replace

from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks import _wire

_CONVERSE = ("converse", "converse_stream")
_INVOKE = ("invoke_model", "invoke_model_with_response_stream")
_NOT_A_LANGUAGE_MODEL = ("embed", "rerank", "stability.", "canvas", "image")


def _on_call(call: Call) -> Value | None:
    vm, arguments = call.vm, call.arguments
    model = arguments.get(None, "modelId")
    if model is None and not arguments.splats:
        return None
    if call.callee.name in _CONVERSE:
        return call.send(replace(_wire.request(vm, arguments, "converse", "bedrock"), library="converse"))
    given = arguments.get(None, "body")
    body = _wire.body_of(vm, given, arguments.site) if given else arguments
    is_chat = "messages" in body.keywords or (bool(body.splats) and "prompt" not in body.keywords)
    if not (is_chat or "prompt" in body.keywords) or any(
        word in (literal(vm, model) or "") for word in _NOT_A_LANGUAGE_MODEL
    ):
        return None
    sending = _wire.request(vm, body, "invoke" if is_chat else "completion", "bedrock")
    sending.model, sending.library = model, "anthropic"
    return call.send(sending)


CLIENT = Client(
    calls=(*_CONVERSE, *_INVOKE),
    sends=(
        Trigger("*converse", r"\.converse(?:_stream)?(?=[(,])"),
        Trigger("*invoke_model", r"\.invoke_model(?:_with_response_stream)?(?=[(,])"),
    ),
    on_call=_on_call,
)
