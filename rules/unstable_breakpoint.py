"""Every marker sits in or after text that varies, so each request pays for a write and none reads."""

from collections.abc import Iterator

from promptlint.caching.libraries import library
from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import LABEL_SIZE, Slot, size_of
from promptlint.prompt import Hole, Marker, Repair, Step
from promptlint.rule import Fault, rule, story

from ._advice import mark_history, marker, passing_block


@rule("unstable-breakpoint", rank=90)
def check(witness: Witness) -> Iterator[Fault]:
    if witness.contract.markers in ("optional", "required"):
        yield from _after_the_history(witness) if witness.layout.history else _after_the_fixed_text(witness)


def _after_the_history(witness: Witness) -> Iterator[Fault]:
    """The conversation's markers all come after something that the next turn doesn't send again."""
    block, request = passing_block(witness), witness.request
    first = next((marker for each in witness.layout.tail for marker in each.markers), request.top_marker)
    if not (block and block.passing and first) or witness.marks_history or request.adds_markers:
        return
    part, loss = block.passing, witness.loss()
    hole = part if isinstance(part, Hole) else None
    what = f"a message with {hole.origin.description}" if hole else "a fixed last message"
    steps = story(hole) if hole else [Step(block.span or request.span, "the message is added here")]
    yield Fault(
        witness,
        witness.severity(loss, proven=hole is None or hole.proven),
        first.span,
        f"the marker ends {what}, which the history doesn't keep, so every turn writes to the cache and none reads",
        f"instead, {mark_history(witness)}; or keep every message in the history as it was sent",
        "marks what is not sent again",
        [*steps, *first.trace, Step(first.span, "the marker is set here")],
        tokens=loss.tokens,
    )


def _after_the_fixed_text(witness: Witness) -> Iterator[Fault]:
    layout, slot, request = witness.layout, witness.layout.first_fresh, witness.request
    if slot is None or any(block.markers for block in layout.shared_blocks):
        return
    client = library(request.library)
    is_added = request.adds_markers and client.marks_system_end and slot.block.section == "system"
    if not (is_added and not witness.markers) and (request.adds_markers or not witness.markers):
        return
    if not witness.may_reach_minimum(layout.shared_size) or _is_out_of_order(witness, slot):
        return
    loss = witness.loss()
    if loss.gain <= 0 or loss.tokens.reusable:
        return
    hole, first = slot.hole, next(iter(witness.markers), Marker("cache_control", slot.hole.span))
    inside = slot.block.parts[0] is not hole and not _marking_earlier_block_is_enough(witness, slot)
    if is_added or (slot.block.section == "system" and (not client.by_hand or witness.contract.repair == "message")):
        advice = f"keep only fixed text in the system prompt, and put {hole.origin.description} in the user's message"
    elif inside:
        advice = f"split the block before {hole.origin.description}, and mark only the first half"
    else:
        advice = f"put {marker(witness)} at the end of the text that never changes"
    has_system = any(block.section == "system" for block in layout.head)
    unseen = (witness.request.hidden_arguments and not has_system) or (witness.request.assumed and first.general)
    yield Fault(
        witness,
        witness.severity(loss, proven=hole.proven and not unseen),
        first.span,
        f"the first marker comes after {hole.origin.description}, so every request writes to the cache and none reads",
        advice,
        "marks text that varies",
        [
            *story(hole),
            *first.trace,
            Step(first.span, "the library marks the end of this text" if is_added else "the marker is set here"),
        ],
        [Step(hole.span, "it enters the request here")],
        loss.tokens,
        repair=None if is_added or not client.by_hand else _repair(witness, slot, inside),
    )


def _is_out_of_order(witness: Witness, slot: Slot) -> bool:
    """Whether a value strands so much that moving it is the repair, which another rule advises."""
    if slot.hole.origin.kind.is_order:
        return True
    return slot.size_after > LABEL_SIZE and witness.severity(witness.loss(slot)) == "warning"


def _marking_earlier_block_is_enough(witness: Witness, slot: Slot) -> bool:
    return size_of(witness.layout.shared_blocks) >= 0.9 * slot.size_before


def _repair(witness: Witness, slot: Slot, inside: bool) -> Repair | None:
    if witness.contract.dialect != "cache_control" or witness.contract.guess or witness.contract.repair == "message":
        return None
    if inside:
        return Repair("split", slot.hole.span) if slot.block.markers else None
    span = witness.layout.shared_blocks[-1].span if witness.layout.shared_blocks else None
    return Repair("mark", span) if span and len(witness.markers) < (witness.contract.max_markers or 4) else None
