"""instructor, which wraps another SDK's client and adds a schema to the request."""

from promptlint.interpreter.values import Unknown, Value
from promptlint.requests.client import Call, Client, Trigger, unpacked
from promptlint.sdks import _wire
from promptlint.sdks._conversations import all_of, schema_tool
from promptlint.sdks._templates import Template

_METHODS = ("create", "create_partial", "create_iterable", "create_with_completion")
_PLATFORMS = {
    "Azure": "azure",
    "Bedrock": "bedrock",
    "Vertex": "vertex",
    "anthropic": "anthropic",
    "genai": "gemini",
    "gemini": "gemini",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
}


def _on_call(call: Call) -> Value | None:
    vm, arguments = call.vm, call.arguments
    schema = arguments.get(None, "response_model")
    if call.callee.name not in _METHODS or not (call.package == "instructor" or schema):
        return None
    if not arguments.splats and not arguments.get(1, "messages", "input"):
        return None
    made = next((link for link in call.links() if link.arguments and link.path.startswith("instructor")), None)
    wrapped = vm.resolve(made.arguments.get(0, "client", "model") or made) if made and made.arguments else None
    inner = Call(vm, wrapped, arguments) if isinstance(wrapped, Unknown) else call
    path = f"{inner.callee.path} {call.callee.path}"
    platform = next((name for word, name in _PLATFORMS.items() if word in path), None)
    if ".responses." in call.chain:
        sending = _wire.responses(inner, platform)
    else:
        is_claude = "anthropic" in path or ".messages." in call.chain
        sending = inner.sending("messages" if is_claude else "chat", platform, system="system")
        sending.messages = sending.messages or arguments.get(1)
    if (context := sending.options.pop("context", None)) and sending.messages:
        site = arguments.site
        template = Template(sending.messages, True, is_jinja=True, fills_objects=True, given=arguments, born=vm.context)
        sending.messages = template.render(vm, unpacked(vm, site, context))
    sending.gateway = "litellm" in path
    sending.model = sending.model or (wrapped if made and made.name == "from_provider" else call.configured("model"))
    sending.tools = all_of(vm, arguments.site, sending.tools, schema_tool(vm, schema, arguments.site))
    return call.send(sending)


CLIENT = Client(
    packages=("instructor",),
    calls=_METHODS,
    sends=(Trigger("response_model", r"\.create(?:_partial|_iterable|_with_completion)?\(", ("messages",)),),
    on_call=_on_call,
)
