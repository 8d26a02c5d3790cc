"""Database queries that take only the newest rows, and so slide a window over a stored conversation."""

import re
from typing import TYPE_CHECKING

from promptlint.interpreter import windows
from promptlint.interpreter.models import models
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Arguments, Unknown, Value, Window

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_NEWEST_ROWS = re.compile(r"\border\s+by\s+[\w.\"]+\s+desc\s+limit\s+(\d+)?", re.I)


def _is_descending(vm: "Interpreter", query: Unknown | None) -> bool:
    """`order_by(column.desc())`, `order_by(desc(column))` or `order_by("-column")`, anywhere in a chain."""
    while query and not (query.name == "order_by" and query.arguments):
        query = query.owner
    key = query.arguments.get(0) if query and query.arguments else None
    known = key and vm.resolve(key)
    return getattr(known, "name", "") == "desc" or (literal(vm, known) or "").startswith("-")


def _rows(vm: "Interpreter", arguments: Arguments, callee: Unknown, window: Window) -> Unknown:
    inputs = (*filter(None, [callee.owner]), *arguments.values())
    return Unknown(callee.name, arguments.site, inputs, owner=callee.owner, arguments=arguments, window=window)


@models("*.limit")
def _limit(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    size = arguments.get(0)
    if size is None or not _is_descending(vm, callee.owner):
        return None
    return _rows(vm, arguments, callee, Window(arguments.site, windows.number(vm, size), vm.context))


@models("*.execute", "*.fetch", "*.fetch_all", "*.execute_fetchall")
def _sql(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    if not (found := _NEWEST_ROWS.search(literal(vm, arguments.get(0)) or "")):
        return None
    return _rows(vm, arguments, callee, Window(arguments.site, int(found[1][:9]) if found[1] else None, vm.context))
