"""Lines that are written to a file for a Batch API: OpenAI's, which others copy, and Gemini's."""

from functools import partial

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Table, Value
from promptlint.prompt import Api
from promptlint.requests.client import Call, Client, Sending, Trigger, send
from promptlint.requests.scenarios import Scenario
from promptlint.sdks import _wire

_WRITES = ("write", "writelines", "write_text", "write_all", "dump")
_APIS: dict[str, Api] = {"messages": "chat", "input": "responses", "contents": "gemini"}


def _sending(vm: Interpreter, line: Table) -> Sending | None:
    given = line.entries.get("body" if "custom_id" in line.entries else "request")
    if given is None or (literal(vm, line.entries.get("url")) or "").endswith(("/embeddings", "/moderations")):
        return None
    body = _wire.body_of(vm, given, line.site)
    return next((_wire.request(vm, body, api) for key, api in _APIS.items() if key in body.keywords), None)


def _on_call(call: Call) -> Value | None:
    vm, site, written = call.vm, call.arguments.site, call.arguments.get(0)
    if call.callee.name not in _WRITES or vm.quiet or written is None:
        return None
    Scenario(vm).pieces(written, site)  # this dumps the lines that it is made of
    dumped = [value for key, value in vm.memo.items() if isinstance(key, tuple) and key[0] == "dumped"]
    for line in (*dumped, vm.resolve(written), *vm.records):
        if isinstance(line, Table) and ("batch", line.site) not in vm.memo and (sending := _sending(vm, line)):
            vm.memo["batch", line.site] = line
            vm.at(line.born, partial(send, vm, sending))
    return None


_WRITE = rf"\.(?:{'|'.join(_WRITES)})\("
CLIENT = Client(
    packages=("*",),
    builds=(
        Trigger("custom_id", _WRITE, ("body",)),
        Trigger("batches", _WRITE, ("contents",)),
        Trigger("custom_id", r"""["']custom_id["']:""", ("body",)),
    ),
    on_call=_on_call,
)
