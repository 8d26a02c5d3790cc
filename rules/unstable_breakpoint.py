"""Every marker sits in or after text that varies, so each request pays for a write and none reads."""

from collections.abc import Iterator

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import LABEL_SIZE, Slot, size_of
from promptlint.prompt import Repair, Step
from promptlint.rule import Fault, rule, story

from ._advice import marker


@rule("unstable-breakpoint", rank=90)
def check(witness: Witness) -> Iterator[Fault]:
    layout, slot = witness.layout, witness.layout.first_fresh
    if not witness.markers or slot is None or witness.contract.markers not in ("optional", "required"):
        return
    if layout.history or any(block.markers for block in layout.shared_blocks) or witness.request.adds_markers:
        return
    if not witness.may_reach_minimum(layout.shared_size) or _is_out_of_order(witness, slot):
        return
    loss = witness.loss()
    if loss.gain <= 0 or loss.tokens.reusable:
        return
    hole, first = slot.hole, witness.markers[0]
    inside = slot.block.parts[0] is not hole and not _marking_earlier_block_is_enough(witness, slot)
    if inside:
        advice = f"split the block before {hole.origin.description}, and mark only the first half"
    else:
        advice = f"put {marker(witness.contract)} at the end of the text that never changes"
    has_system = any(block.section == "system" for block in layout.head)
    unseen = (witness.request.hidden_arguments and not has_system) or (witness.request.assumed and first.general)
    yield Fault(
        witness,
        witness.severity(loss, proven=hole.proven and not unseen),
        first.span,
        f"the first marker comes after {hole.origin.description}, so every request writes to the cache and none reads",
        advice,
        "marks text that varies",
        [*story(hole), *first.trace, Step(first.span, "the marker is set here")],
        [Step(hole.span, "it enters the request here")],
        loss.tokens,
        repair=_repair(witness, slot, inside),
    )


def _is_out_of_order(witness: Witness, slot: Slot) -> bool:
    """Whether a value strands so much that moving it is the repair, which another rule advises."""
    if slot.hole.origin.kind.is_order:
        return True
    return slot.size_after > LABEL_SIZE and witness.severity(witness.loss(slot)) == "warning"


def _marking_earlier_block_is_enough(witness: Witness, slot: Slot) -> bool:
    return size_of(witness.layout.shared_blocks) >= 0.9 * slot.size_before


def _repair(witness: Witness, slot: Slot, inside: bool) -> Repair | None:
    if witness.contract.dialect != "cache_control" or witness.contract.guess:
        return None
    if inside:
        return Repair("split", slot.hole.span) if slot.block.markers else None
    span = witness.layout.shared_blocks[-1].span if witness.layout.shared_blocks else None
    return Repair("mark", span) if span and len(witness.markers) < (witness.contract.max_markers or 4) else None
