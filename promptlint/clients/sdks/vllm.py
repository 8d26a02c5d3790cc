"""vLLM's and SGLang's offline engines."""

from promptlint.clients.client import MAX_OF_A_BATCH, Call, Client, Trigger
from promptlint.flow import containers
from promptlint.flow.values import Item, Items, Table, Value


def _on_call(call: Call) -> Value | None:
    m, name, arguments = call.m, call.callee.name, call.arguments
    given = arguments.get(0, "prompts", "prompt", "messages")
    if call.package not in CLIENT.packages or name not in CLIENT.calls or given is None:
        return None
    engine = next((link.arguments for link in call.links() if link.arguments), None)
    sending = call.sending("chat" if name == "chat" else "completion", call.package)
    sending.model = engine.get(0, "model", "model_path") if engine else None
    batch = m.resolve(given)
    items = containers.elements(m, batch, arguments.site) if isinstance(batch, Items) else []
    if not items or (name == "chat" and not isinstance(m.resolve(items[0].value), Items)):
        items = [Item(given)]
    replies = []
    for item in items[:MAX_OF_A_BATCH]:  # a list of prompts is many requests
        sending.messages = (
            prompt.entries.get("prompt", prompt) if isinstance(prompt := m.resolve(item.value), Table) else prompt
        )
        replies.append(m.at(m.narrowed(item.entries) or m.context, lambda: call.send(sending)))
    return replies[0]


CLIENT = Client(
    packages=("vllm", "sglang"),
    calls=("generate", "chat"),
    sends=tuple(Trigger(package, r"\.(?:generate|chat)\(") for package in ("vllm", "sglang")),
    on_call=_on_call,
)
