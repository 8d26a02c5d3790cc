"""The typed messages, blocks, tools and options of any library, which are read as the dicts that they become."""

import re

from promptlint.interpreter import containers
from promptlint.interpreter.values import Const, Table, Value, items_of
from promptlint.requests.client import Call, Client, Trigger
from promptlint.requests.messages import role_of_class

_RECORD = re.compile(r"[A-Z]\w*(?:Param|Params(?:NonStreaming)?|Message|MessageContent|Block|TypeDef|Dict)$")
_BY_ROLE = re.compile(r"(?:\.from_|\.(?:chat|messages)\.)(system|developer|user|assistant)$")
_TOOL = re.compile(r"(?:Tool|ToolDefinition|ToolMetadata|FunctionDeclaration)(?:\.from_\w+)?$")


def record(call: Call, *positions: str, role: str | None = None) -> Table:
    """A constructor's arguments as a dict. `positions` names those that are given without a keyword."""
    vm, arguments = call.vm, call.arguments
    table = Table(
        dict(arguments.keywords.items()),
        vm.context,
        arguments.site,
        sites=dict(arguments.sites),
        label=call.callee.name,
    )
    for splat in arguments.splats:
        containers.merge(vm, table, splat, arguments.site)
    table.entries.update(zip(positions, arguments.positional, strict=False))
    if role:
        table.entries.setdefault("role", Const(role))
    vm.note_record(table)
    return table


def _message_by_role(call: Call) -> Table | None:
    """`ChatMessage.from_system(text)`, or `system(text)` from a library's module of messages."""
    found = _BY_ROLE.search(call.callee.path)
    if not found or not (content := call.arguments.get(0, "text", "content")):
        return None
    given, table = call.arguments, record(call, role=found[1])
    has_parts = len(given.positional) > 1 and call.callee.name == found[1]
    table.entries["content"] = items_of(given.positional, call.vm.context, given.site) if has_parts else content
    if meta := given.get(None, "meta"):  # Haystack's place for a marker
        table.entries["additional_kwargs"] = meta
    return table


def _on_call(call: Call) -> Value | None:
    if message := _message_by_role(call):
        return message
    if _RECORD.match(name := call.callee.name):
        role = role_of_class(name)
        return record(call, "content", role=role) if role else record(call, "role", "content")
    if "description" in call.arguments.keywords and _TOOL.search(call.callee.path):
        return record(call, "function")
    return None


CLIENT = Client(
    packages=("*",),
    builds=(
        Trigger("from_system", r"\.from_system\("),
        *(Trigger(package, r"\bsystem\(") for package in ("xai_sdk", "mirascope")),
    ),
    on_call=_on_call,
)
