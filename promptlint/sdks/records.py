"""The typed messages, blocks, tools and options of any library, which are read as the dicts that they become."""

import re

from promptlint.interpreter import containers
from promptlint.interpreter.values import Const, Table, Value
from promptlint.requests.client import Call, Client
from promptlint.requests.messages import role_of_class

_RECORD = re.compile(r"[A-Z]\w*(?:Param|Params(?:NonStreaming)?|Message|Block|TypeDef|Dict)$")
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


def _on_call(call: Call) -> Value | None:
    if _RECORD.match(name := call.callee.name):
        role = role_of_class(name)
        return record(call, "content", role=role) if role else record(call, "role", "content")
    if "description" in call.arguments.keywords and _TOOL.search(call.callee.path):
        return record(call, "function")
    return None


CLIENT = Client(packages=("*",), on_call=_on_call)
