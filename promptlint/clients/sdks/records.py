"""The typed messages, blocks and options of any library, which are read as the dicts that they become."""

import re

from promptlint.clients.client import Call, Client
from promptlint.clients.messages import role_of_class
from promptlint.flow import containers
from promptlint.flow.values import Const, Table, Value

_RECORD = re.compile(r"[A-Z]\w*(?:Param|Params|Message|Block|TypeDef|Dict)$")


def _on_call(call: Call) -> Value | None:
    m, name, arguments = call.m, call.callee.name, call.arguments
    if not _RECORD.match(name):
        return None
    record = Table({**arguments.keywords}, m.context, arguments.site, sites=dict(arguments.sites), label=name)
    for splat in arguments.splats:
        containers.merge(m, record, splat, arguments.site)
    if role := role_of_class(name):
        record.entries.setdefault("role", Const(role))
    for key, value in zip(("content",) if role else ("role", "content"), arguments.positional, strict=False):
        record.entries[key] = value
    m.note_record(record)
    return record


CLIENT = Client(packages=("*",), on_call=_on_call)
