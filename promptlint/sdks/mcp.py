"""MCP servers. A host lists their tools once for each session, and puts them ahead of its own prompt."""

from functools import partial

from promptlint.interpreter import calls, containers
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Closure, Const, Item, Items, Table, Unknown, Value
from promptlint.prompt import Lifetime
from promptlint.requests.client import Call, Client, Prepared, Sending, Trigger, send
from promptlint.requests.messages import field_of
from promptlint.sdks._conversations import as_list, some_question, turn
from promptlint.sdks._handlers import handle
from promptlint.sdks.records import record
from promptlint.source import ir
from promptlint.source.site import Site

_SERVERS = ("FastMCP", "MCPServer")
_IN_A_SCHEMA = ("name", "description")


def _as_a_host_sends(vm: Interpreter, site: Site, tools: Value, instructions: Value = NONE) -> Sending:
    system = Items([Item(Unknown("instructions", site)), Item(instructions)], vm.context, site)
    messages = turn(vm, None, some_question(site), site)
    return Sending(site=site, tools=tools, system=system, messages=messages, assumed=True, adds_markers=True)


def _listing(vm: Interpreter, site: Site, result: Value) -> Sending | None:
    tools = as_list(vm, field_of(vm, vm.resolve(result), "tools") or result, site)
    first = next((vm.resolve(item.value) for item in vm.elements(tools, site) if not item.spread), None)
    return _as_a_host_sends(vm, site, tools) if isinstance(first, Table) and first.label == "Tool" else None


class Server(Prepared):
    tools: Items

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name not in ("tool", "add_tool"):
            return None
        function, site = vm.peek(arguments.get(0, "fn") or NONE), arguments.site
        if isinstance(function, Closure) and not arguments.sites and isinstance(site, ir.Call):
            arguments = calls.collect(vm, site)  # as a decorator it is given only the function
        entries = {"name": Const(function.definition.name) if isinstance(function, Closure) else function}
        entries |= {key: value for key, value in arguments.keywords.items() if key in _IN_A_SCHEMA}
        containers.add(vm, self.tools, [Item(Table(dict(entries.items()), vm.context, site))])
        return Unknown(name, site)

    def assume(self, vm: Interpreter) -> None:
        if self.tools.items:
            send(vm, _as_a_host_sends(vm, self.given.site, self.tools, self.given.get(None, "instructions") or NONE))


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name in _SERVERS:
        return Server(Items([], vm.context, given.site), given=given, born=vm.context).announce(vm)
    if name == "Tool":
        handle(call, partial(_listing, vm, given.site), Lifetime.SESSION)
    return record(call) if name in ("Tool", "ListToolsResult") else None


CLIENT = Client(
    packages=("mcp", "mcp_types", "fastmcp"),
    calls=("tool",),
    sends=(Trigger("*list_tools", r"\bTool\(", ("mcp", "mcp_types"), within="list_tools|ListToolsResult"),),
    builds=tuple(Trigger(name, rf"{name}\(|\.add_tool\(|\.tool\((?=[^\n]*\)\()") for name in _SERVERS),
    on_call=_on_call,
)
