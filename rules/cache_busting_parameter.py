"""The tools, or a parameter that the provider keys its cache on, change within a conversation."""

from collections.abc import Iterator, Sequence

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import is_fresh
from promptlint.prompt import Hole, Kind, Step
from promptlint.prompt.request import SCHEMAS
from promptlint.rule import Fault, project_rule, story

from ._advice import target
from ._wording import differs

_ONE_SCHEMA = "use one schema for all requests, list the allowed values in the last message, and check the reply"


@project_rule("cache-busting-parameter", rank=50)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    for witness in witnesses:
        yield from _chosen_tools(witness)
        yield from _parameters(witness)
    yield from _dropped_tools(witnesses)


def _chosen_tools(witness: Witness) -> Iterator[Fault]:
    for row in witness.rows if witness.layout.history else ():
        hole = row.worst.hole
        if row.worst.block.section == "tools" and hole.origin.kind is Kind.DATA and is_fresh(hole):
            loss = witness.loss(row.start)
            severity = witness.severity(loss, proven=hole.proven and not witness.request.assumed)
            message = "the tools change from turn to turn, and the whole conversation comes after them"
            advice = _advice(witness, "tools")
            yield Fault(witness, severity, hole.span, message, advice, differs(hole), story(hole), tokens=loss.tokens)


def _parameters(witness: Witness) -> Iterator[Fault]:
    for parameter in witness.request.parameters:
        name = parameter.name
        hole = next((part for part in parameter.parts if isinstance(part, Hole) and is_fresh(part)), None)
        # A schema goes before the messages, so one that is made from each request's own data leaves nothing to share.
        is_own_schema = (
            name in SCHEMAS
            and hole is not None
            and hole.origin.kind is Kind.DATA
            and not (witness.layout.history or hole.grade)
        )
        if parameter.switches == "never" and not (hole and (witness.layout.history or is_own_schema)):
            continue
        if name != "tools" and (witness.contract.is_key(name) or not witness.contract.loses(name)):
            continue
        # A value picked by the request may well be the same on most turns: only a switch shows that it is not.
        often = parameter.switches == "often" or bool(hole and hole.proven and name == "tools")
        is_unsent = witness.request.assumed and not witness.request.library
        loss, when = witness.loss(switched=name), "with each request" if is_own_schema else "within a conversation"
        yield Fault(
            witness,
            witness.severity(loss, proven=is_own_schema or (often and bool(witness.layout.history) and not is_unsent)),
            hole.span if hole and is_own_schema else parameter.span,
            f"`{name}` changes {when}, and the cache of {target(witness)} depends on it",
            _ONE_SCHEMA if is_own_schema else _advice(witness, name),
            "differs between turns",
            parameter.trace or (story(hole) if hole else ()),
            tokens=loss.tokens,
        )


def _dropped_tools(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    """A call that sends a conversation once more, without the tools that its other turns have."""
    with_tools: dict[tuple[object, ...], Witness] = {}
    without: list[tuple[tuple[object, ...], Witness]] = []
    for witness in witnesses:
        request, layout = witness.request, witness.layout
        if layout.history and not request.assumed:
            opening = [part.span for block in layout.head if block.section != "tools" for part in block.parts]
            conversation: tuple[object, ...] = (request.model, *(opening or [layout.history.span]))
            if any(block.section == "tools" for block in layout.head):
                with_tools.setdefault(conversation, witness)
            elif not request.hidden_arguments:
                without.append((conversation, witness))
    for conversation, witness in without:
        other = with_tools.get(conversation)
        if other and other.request.span != witness.request.span:
            yield Fault(
                witness,
                "info",
                witness.request.span,
                "this call sends the conversation without the tools of its other turns, so it reuses nothing",
                _advice(witness, "tools"),
                "no tools here",
                [Step(other.request.span, "the same conversation is sent with tools here")],
                tokens=witness.loss(switched="tools").tokens,
            )


def _advice(witness: Witness, name: str) -> str:
    if name != "tools":
        return f"keep `{name}` the same for the whole conversation"
    if witness.contract.platform in ("openai", "azure"):
        return 'send the same tools on every turn, and narrow the choice with `allowed_tools` or `tool_choice="none"`'
    return "send the same tools on every turn, and say in the last message which of them apply"
