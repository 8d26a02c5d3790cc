"""The provider caches only what is marked, and a long stable prefix or a growing history has no marker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptlint.caching.libraries import library
from promptlint.caching.witness import Doubt, Witness
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, size
from promptlint.prompt import Grade, Lifetime, Repair, Span, Step
from promptlint.prompt.request import UNSEEN_MODEL
from promptlint.rule import Fault, project_rule

from ._advice import mark_fixed_text, mark_history, passing_block, target

_UNSEEN = Doubt(Grade.ASSUMED, "what can't be seen of this request is taken to be sent again unchanged")


@project_rule("missing-breakpoint", rank=110)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    """The calls of one function that send the same prompt, such as a plain and a streaming one, are one fault."""
    first_calls: dict[tuple[object, ...], Span] = {}
    swept = [fault for witness in witnesses for fault in _swept(witness)]
    yield from swept
    sweepers = {(fault.span.path, fault.span.scope) for fault in swept}
    for witness in (each for each in witnesses if (each.request.span.path, each.request.span.scope) not in sweepers):
        for fault in (*_if_it_is_claude(witness), *_faults(witness)):
            key = (fault.span.path, fault.span.scope, fault.severity, *fault.steps, *witness.request.callers[:1])
            if fault.repair or first_calls.setdefault(key, fault.span) == fault.span:
                yield fault


def _swept(witness: Witness) -> Iterator[Fault]:
    for marker in (lost.marker for lost in witness.request.lost_markers if lost.fate == "swept"):
        message = "this marker is removed again by the loop that clears the old ones, so the history has none"
        advice = "clear the old markers first, and set the new one after that"
        steps = [Step(marker.span, "the marker is set here")]
        yield Fault(witness, "warning", marker.span, message, advice, "never sent", steps, tokens=witness.loss().tokens)


def _if_it_is_claude(witness: Witness) -> Iterator[Fault]:
    request = witness.request
    is_marked = witness.project_sets_markers or witness.markers or request.adds_markers or request.lost_markers
    if request.may_be_claude and witness.contract.automatic and witness.layout.history and not is_marked:
        marker = '`{"cachePoint": {"type": "default"}}`' if request.api == "converse" else "`cache_control`"
        yield Fault(
            witness,
            "info",
            request.span,
            "the growing history has no marker, which Claude needs for a sure hit",
            f"for Claude, end the latest message with {marker}, on a copy, so that markers don't pile up",
            "sent without a marker",
            doubts=[Doubt(Grade.SUGGESTED, "its model is taken to be Claude, which the project names")],
        )


def _faults(witness: Witness) -> Iterator[Fault]:
    request, contract, layout = witness.request, witness.contract, witness.layout
    if contract.automatic or request.adds_markers or (witness.hides_markers and witness.project_sets_markers):
        return
    if witness.marks_history or (contract.implicit_marker and witness.constant("prompt_cache_options.mode")):
        return  # `explicit` without a marker is the documented way to opt out
    passing = passing_block(witness)
    is_reported = request.lost_markers and contract.markers == "required"
    if is_reported or (passing and (request.top_marker or any(block.markers for block in layout.tail))):
        return  # there is a marker, and another rule says what is wrong with it
    of_history = layout.history is not None and (not contract.implicit_marker or passing is not None)
    if not of_history and (witness.markers or layout.history or not _has_long_prefix(witness)):
        return
    loss = witness.loss()
    if loss.gain <= 0:
        return
    # A history, or a prompt, that comes from elsewhere may bring its own markers.
    is_partly_seen = request.status != "resolved" and request.reason != UNSEEN_MODEL
    is_partly_seen &= not (layout.history and layout.history.is_made_here)
    slots = (slot for slot in layout.slots if of_history or slot.block.section != "tools")
    unknown = next((slot for slot in slots if slot.hole.lifetime is Lifetime.UNKNOWN), None)
    if is_partly_seen and unknown and (of_history or not witness.may_reach_minimum(unknown.size_before)):
        loss = replace(loss, doubts=(*loss.doubts, _UNSEEN))
    comes_from_elsewhere = is_partly_seen if of_history else layout.size >= INSTRUCTIONS_SIZE
    may_be_marked = witness.hides_markers or (comes_from_elsewhere and witness.project_sets_markers)
    data = layout.first_data
    may_not_repeat = not of_history and data is not None and not witness.may_reach_minimum(data.size_before)
    what = "the growing history" if of_history else "the fixed start of this prompt"
    if contract.disputed:
        message = f"{what} has no marker, and without one {target(witness)} does not reliably reuse it"
    else:
        message = f"{what} has no marker, and {target(witness)} caches only what is marked"
    written = max(layout.shared_parts, key=size).span if layout.shared_parts and not of_history else None
    yield Fault(
        witness,
        witness.severity(loss, proven=not (contract.disputed or may_be_marked or may_not_repeat)),
        request.span,
        message,
        _advice(witness, of_history),
        "sent without a marker" if not witness.markers else "no marker on the history",
        [Step(written, "the fixed text is written here")] if written else [],
        tokens=loss.tokens,
        doubts=loss.doubts,
        repair=None if may_be_marked else _repair(witness, of_history),
    )


def _has_long_prefix(witness: Witness) -> bool:
    """Whether the text before the first changing value is over the minimum."""
    layout = witness.layout
    if not witness.may_reach_minimum(layout.shared_size):
        return False
    return witness.repaired(until=len(layout.shared_parts)).read > 0


def _advice(witness: Witness, of_history: bool) -> str:
    if not of_history:
        return mark_fixed_text(witness)
    obstacle = _obstacle(witness)
    return f"first {obstacle}, or a marker is only written; then " * bool(obstacle) + mark_history(witness)


def _obstacle(witness: Witness) -> str | None:
    """What must be done before one turn can read what the last one wrote."""
    if slot := witness.layout.first_fresh:
        return f"move {slot.hole.origin.description} into the last user message, and keep that in the history"
    return "stop the history's start from changing" if any(each.proven for each in witness.rewrites) else None


def _repair(witness: Witness, of_history: bool) -> Repair | None:
    contract, request, blocks = witness.contract, witness.request, witness.layout.shared_blocks
    if not library(request.library).by_hand:
        return None
    if request.api != "messages" or contract.dialect != "cache_control" or len(witness.markers) >= 4:
        return None
    if of_history:
        is_read = not (passing_block(witness) or _obstacle(witness))
        return Repair("mark", request.span) if contract.top_marker and is_read else None
    return Repair("mark", blocks[-1].span) if blocks and blocks[-1].span else None
