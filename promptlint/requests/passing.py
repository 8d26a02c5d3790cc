"""Finds what is sent after a history for one turn only, so that the next turn's history won't have it.

What is stored after the call has not been evaluated when a request is recorded. So this follows, by their names, the
variables that hold the text, and in any doubt takes it to be stored.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import astuple, replace

from promptlint.caching.witness_layout import is_fresh
from promptlint.index.module import children, walk
from promptlint.index.outline import Statement
from promptlint.prompt import Block, Hole, Part, Request, Span
from promptlint.requests.statements import simple_statements
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_COPIES = ("list", "dict", "copy", "deepcopy")


def with_passing_blocks(vm: "Interpreter", request: Request, call: Site) -> Request:
    blocks = list(request.blocks)
    start = max((index + 1 for index, block in enumerate(blocks) if block.is_history), default=len(blocks))
    flow = _Flow(vm, [call, *(each.site for each in vm.context.calls)])
    for index in range(start, len(blocks)):
        if part := _passing_part(flow, blocks[index], blocks[start:index], blocks[start:]):
            blocks[index] = replace(blocks[index], passing=part)
            return replace(request, blocks=tuple(blocks))
    return request


def _passing_part(flow: "_Flow", block: Block, before: Sequence[Block], tail: Sequence[Block]) -> Part | None:
    """A caller may store the question, but not a clock that is read here, or what is looked up for that question."""
    fresh = [hole for each in tail for hole in _fresh(each)]
    for hole in _fresh(block):
        stops = [hole.span, *(step.span for step in hole.trace)]
        if hole.origin.kind.is_generated:
            if not flow.stores([hole.origin.span, *stops]):
                return hole
        elif len(fresh) > 1 and (lookup := flow.lookup_of(hole)) and not flow.stores([lookup, *stops]):
            return hole
    # A fixed reminder, after a question that is seen to be stored without it.
    if block.parts and block.span and before and not _fresh(block) and not flow.stores([block.span]):
        asked = before[-1]
        return block.parts[0] if _fresh(asked) and asked.span and flow.stores([asked.span]) else None
    return None


def _fresh(block: Block) -> list[Hole]:
    return [part for part in block.parts if isinstance(part, Hole) and is_fresh(part)]


class _Flow:
    def __init__(self, vm: "Interpreter", calls: list[Site]) -> None:
        self._modules = {each.module.path: each.module for each in vm.namespaces.values()}
        self._calls = [call.span for call in calls]  # the one that sends, and those that lead to it

    def lookup_of(self, hole: Hole) -> Span | None:
        """The call with arguments that a value is the result of, in the function that writes it into the text."""
        for statement in self._function_round(hole.span):
            if isinstance(statement, ir.Assign) and _names(statement.targets) == {hole.name}:
                return statement.span if _is_lookup(statement.value) else None
            for node in _nodes(statement) if _holds(statement, hole.span) else ():
                if isinstance(node, Site) and node.span == hole.span and _is_lookup(getattr(node, "value", node)):
                    return hole.span
        return None

    def stores(self, places: list[Span]) -> bool:
        """Whether the text that passes through these places may outlive the request."""
        scopes = {(span.path, span.scope): span for span in (*places, *self._calls)}
        return any(self._stores_in(self._function_round(span), places) for span in scopes.values())

    def _function_round(self, span: Span) -> list[ir.Stmt]:
        if (module := self._modules.get(span.path)) is None:
            return []
        body: Sequence[Statement] = module.body
        while around := next((each for each in walk(body) if each.name and _holds(each, span)), None):
            body = children(around)
        return list(simple_statements(module, walk(body)))

    def _stores_in(self, statements: list[ir.Stmt], places: list[Span]) -> bool:
        holders: set[str] = set()  # the variables that hold the text
        own: set[str] = set()  # those whose list or dict was made here
        builders = {place.scope.rpartition(".")[2] for place in places}
        making = [
            statement
            for statement in statements
            if any(_holds(statement, place) for place in places)
            or any(getattr(call.callee, "name", None) in builders for call in _calls_in(statement))
        ]
        for statement in statements:
            has_it = statement in making or bool(_names(statement) & holders)
            if any(_holds(statement, call) for call in self._calls):
                holders |= set() if making else _sent_names(statement)
            elif has_it and any(_follows(statement, call) for call in self._calls):
                return True
            elif isinstance(statement, ir.Assign) and all(map(_is_variable, statement.targets)):
                own |= _names(statement.targets) if _is_new(statement.value) else set()
                holders |= _names(statement.targets) if has_it else set()
            elif has_it and not isinstance(statement, ir.Return):
                if (changed := _changed_variable(statement)) not in own:
                    return True
                holders.add(changed)
        return False


def _holds(node: Site, span: Span) -> bool:
    whole = node.span
    return (whole.path, whole.cell) == (span.path, span.cell) and whole.line <= span.line <= whole.end_line


def _follows(node: Site, call: Span) -> bool:
    here = node.span
    return (here.path, here.scope) == (call.path, call.scope) and (here.cell, here.line) > (call.cell, call.line)


def _nodes(node: object) -> Iterator[object]:
    yield node
    for child in astuple(node) if isinstance(node, Struct) else node if isinstance(node, list | tuple) else ():
        yield from _nodes(child)


def _names(node: object) -> set[str]:
    return {each.name for each in _nodes(node) if isinstance(each, ir.Name)}


def _calls_in(statement: ir.Stmt) -> list[ir.Call]:
    return [node for node in _nodes(statement) if isinstance(node, ir.Call)]


def _sent_names(statement: ir.Stmt) -> set[str]:
    calls = _calls_in(statement)
    named = [value for call in calls for name, value in call.keywords if name in (None, "messages")]
    return _names([named, *(call.positional for call in calls)])


def _is_variable(target: ir.Expr) -> bool:
    return isinstance(target, ir.Name) or (isinstance(target, ir.Display) and all(map(_is_variable, target.elements)))


def _is_lookup(node: object) -> bool:
    return isinstance(node, ir.Call) and bool(_names([node.positional, node.keywords]))


def _is_new(value: ir.Expr | None) -> bool:
    if isinstance(value, ir.Call):
        return getattr(value.callee, "name", "") in _COPIES
    if isinstance(value, ir.Subscript):
        return isinstance(value.index, ir.Slice)
    return isinstance(value, ir.Display | ir.DictDisplay | ir.Comprehension | ir.Binary | ir.Interpolation | ir.Literal)


def _changed_variable(statement: ir.Stmt) -> str:
    """The `x` of `x.append(...)`, `x[key] = ...` or `x += ...`."""
    match statement:
        case (
            ir.Evaluate(value=ir.Call(callee=ir.Attribute(owner=ir.Name(name=name))))
            | ir.Assign(targets=[ir.Subscript(owner=ir.Name(name=name))])
            | ir.Update(target=ir.Name(name=name))
        ):
            return name
    return ""
