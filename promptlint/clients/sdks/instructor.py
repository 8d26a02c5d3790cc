"""instructor, which wraps another SDK's client and adds a schema to the request."""

from promptlint.clients.client import Call, Client, Trigger
from promptlint.flow import containers
from promptlint.flow.values import Const, Item, Items, Unknown, Value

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
    m, arguments = call.m, call.arguments
    schema = arguments.get(None, "response_model")
    if call.callee.name not in _METHODS or not (call.package == "instructor" or schema):
        return None
    if not arguments.splats and not arguments.get(1, "messages", "input"):
        return None
    made = next((link for link in call.links() if link.arguments and link.path.startswith("instructor")), None)
    wrapped = m.resolve(made.arguments.get(0, "client", "model") or made) if made and made.arguments else None
    inner = Call(m, wrapped, arguments) if isinstance(wrapped, Unknown) else call
    path = f"{inner.callee.path} {call.callee.path}"
    platform = next((name for word, name in _PLATFORMS.items() if word in path), None)
    if ".responses." in call.chain:
        sending = inner.sending("responses", platform, messages="input", instructions="instructions")
        sending.takes_text = True
    else:
        is_claude = "anthropic" in path or ".messages." in call.chain
        sending = inner.sending("messages" if is_claude else "chat", platform, system="system")
        sending.messages = sending.messages or arguments.get(1)
    sending.gateway = "litellm" in path
    sending.model = sending.model or (wrapped if made and made.name == "from_provider" else call.configured("model"))
    if schema and not isinstance(m.peek(schema), Const):
        tools = containers.elements(m, sending.tools, arguments.site) if sending.tools else []
        sending.tools = Items([*tools, Item(Unknown("response_model", arguments.site))], m.context, arguments.site)
    return call.send(sending)


CLIENT = Client(
    packages=("instructor",),
    calls=_METHODS,
    sends=(Trigger("response_model", r"\.create(?:_partial|_iterable|_with_completion)?\(", ("messages",)),),
    on_call=_on_call,
)
