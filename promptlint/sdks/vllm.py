"""vLLM's and SGLang's offline engines."""

from promptlint.interpreter import containers
from promptlint.interpreter.values import Item, Items, Table, Value
from promptlint.requests.client import Call, Client, Trigger


def _on_call(call: Call) -> Value | None:
    vm, name, arguments = call.vm, call.callee.name, call.arguments
    given = arguments.get(0, "prompts", "prompt", "messages")
    if call.package not in CLIENT.packages or name not in CLIENT.calls or given is None:
        return None
    engine = next((link.arguments for link in call.links() if link.arguments), None)
    sending = call.sending("chat" if name == "chat" else "completion", call.package)
    sending.model = engine.get(0, "model", "model_path") if engine else None
    batch = vm.resolve(given)
    items = containers.elements(vm, batch, arguments.site) if isinstance(batch, Items) else []
    if not items or (name == "chat" and not isinstance(vm.resolve(items[0].value), Items)):
        items = [Item(given)]
    replies = []
    for item in items:  # a list of prompts is many requests
        sending.messages = (
            prompt.entries.get("prompt", prompt) if isinstance(prompt := vm.resolve(item.value), Table) else prompt
        )
        replies.append(vm.at(vm.narrowed(item.entries) or vm.context, lambda: call.send(sending)))
    return replies[0]


CLIENT = Client(
    packages=("vllm", "sglang"),
    calls=("generate", "chat"),
    sends=tuple(Trigger(package, r"\.(?:generate|chat)\(") for package in ("vllm", "sglang")),
    on_call=_on_call,
)
