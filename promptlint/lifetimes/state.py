"""Stored data that the conversation itself keeps changing: a graph's state, and a store that takes each reply."""

from typing import TYPE_CHECKING, cast

from promptlint.hints import Meaning, is_token_usage, meaning, split, suggests
from promptlint.index.body import Body, Read
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.interpreter.values import Const, Unknown, Value, constant
from promptlint.prompt import MARKERS
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

USAGE = "the token usage"
_ROLES = ("user", "assistant", "role")


def is_a_graphs_state(value: Unknown) -> bool:
    """Whether a value is a key of a LangGraph state."""
    module, state = value.site.file, value.owner
    if value.operator != "[]" or not value.name.isidentifier() or not state:
        return False
    declared = state.site.annotation if isinstance(state.site, ir.Parameter) else None
    if "state" not in (state.name, state.alias) and not (declared and ir.dotted(declared).endswith("State")):
        return False
    return isinstance(module, Module) and (module.spells("langgraph") or module.spells("langchain"))


def is_written_by_a_step(vm: "Interpreter", value: Value) -> bool:
    """Whether a key of a graph's state is one that the node which reads it returns, or that a tool updates."""
    if not isinstance(value, Unknown) or not is_a_graphs_state(value) or meaning(value.name) is Meaning.HISTORY:
        return False
    module = cast(Module, value.site.file)
    reader = module.outermost_function(value.site.start) if meaning(value.name) is Meaning.NOTHING else None
    others = vm.project.modules_with(value.name, r"Command\(")
    return any(
        _has_key(each, value.name)
        and (
            (each.keyword == "return" and each.scope is reader)
            or any(use.chain[-1] == "Command" for use in each.facts.calls())
        )
        for file in dict.fromkeys((module, *others))
        for each in file.mentions(value.name)
    )


def is_usage(value: Unknown) -> bool:
    """Whether a field holds the tokens that earlier calls used."""
    is_field = value.owner is not None and value.arguments is None and "usage" in split(value.name)
    return is_field and is_token_usage(value.name, value.site.span.scope.rpartition(".")[2])


def _has_key(statement: Statement, key: str) -> bool:
    text = statement.file.text
    return any(
        text[start + 1 : end - 1] == key and text[end : end + 1] == ":" for start, end in statement.facts.strings
    )


def store_behind(vm: "Interpreter", place: Site) -> str:
    """The store that the value at a place is read from, if the same function writes each reply to it."""
    function = place.file.outermost_function(place.start) if isinstance(place.file, Module) else None
    if function is None:
        return ""
    body = vm.effects.body_of(function)
    if (key := ("stores", function)) not in vm.memo:
        vm.memo[key] = Const(" ".join(sorted(_stores_of_replies(vm, body))))
    stores = set[str](constant(vm.memo[key]).split())
    reads = [read for each in body.reads.values() for read in each if place.start <= read.use.start < place.end]
    for call, _ in vm.results.flowing_into(body, reads) if stores else ():
        if call.use.arguments is not None and meaning(call.use.chain[-1]) is Meaning.NOTHING:
            methods = vm.graph.own_methods(call.at, call.use.chain) if call in body.own_calls else ()
            if found := stores & {call.use.variable}.union(*map(vm.effects.fields_read, methods)):
                return min(found)
    return ""


def _stores_of_replies(vm: "Interpreter", body: Body) -> frozenset[str]:
    """The variables whose object is given a part of each reply, but no message."""
    asking = (call for call in body.calls if call.statement.keyword == "=")
    replies = _made_from(body, [call.statement for call in asking if _sends(vm, call)])
    stores, logs = set[str](), set[str]()
    for call in (each for each in body.calls if each.is_bare and len(each.use.chain) > 1):
        is_given = any(read.use.variable in replies for read in body.reads[call.statement] if read is not call)
        if is_given and call.use.variable not in ("self", *replies) and not suggests("observer", call.use.chain[-1]):
            texts = set(call.at.literals)
            is_log = not texts.isdisjoint((*_ROLES, *MARKERS)) or any(map(_speaks_of_messages, call.use.chain))
            (logs if is_log else stores).add(call.use.variable)
    return frozenset(stores - logs)


def _speaks_of_messages(name: str) -> bool:
    return meaning(name) in (Meaning.HISTORY, Meaning.QUESTION) or suggests("conversation", name)


def _sends(vm: "Interpreter", call: Read) -> bool:
    """Whether a call is an SDK's, or is given messages and passes them on to one."""
    keys = [each.key for each in call.use.arguments or () if meaning(str(each.key)) is Meaning.HISTORY]
    return vm.sending.sends(call, keys)


def _made_from(body: Body, statements: list[Statement]) -> set[str]:
    found: set[str] = set()
    for statement in statements:
        for change in statement.facts.changes:
            if change.kind == "bind" and change.variable not in found:
                found.add(change.variable)
                statements += (read.statement for read in body.readers.get(change.variable, ()))
    return found
