"""Prompt text or tools come in an order that is not the same each time."""

from collections.abc import Iterator

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import LABEL_SIZE, Layout, Slot, is_fresh
from promptlint.prompt import Kind, Lifetime, Repair
from promptlint.rule import Fault, rule, story

# For each kind of order: what is wrong with it, and the repair.
_ORDERS = {
    Kind.SET_ORDER: ("a set, whose order differs from one process to the next", "wrap the set in `sorted()`"),
    Kind.LISTING_ORDER: ("a directory listing, whose order differs between machines", "wrap it in `sorted()`"),
    Kind.COMPLETION_ORDER: (
        "which task finishes first",
        "collect the results in the order of their inputs, as `gather` and `map` do",
    ),
    Kind.SHUFFLE: ("chance", "draw once at start-up, or from a generator with a fixed seed"),
}


@rule("unstable-order", rank=30)
def check(witness: Witness) -> Iterator[Fault]:
    layout = witness.layout
    for slot in layout.slots if witness.request.api != "gemini-cache" else ():
        hole, kind = slot.hole, slot.hole.origin.kind
        if not kind.is_order or not witness.contract.caches or not witness.may_be_cached or _is_moot(layout, slot):
            continue
        if kind in (Kind.SHUFFLE, Kind.COMPLETION_ORDER) and hole.lifetime < Lifetime.SESSION:
            continue  # settled once, at start-up
        loss = witness.loss(slot)
        repeats = kind is Kind.SET_ORDER or (kind is not Kind.LISTING_ORDER and is_fresh(hole))
        if layout.first_data and layout.first_data.position < slot.position and not layout.history:
            repeats = False  # two requests have seldom come this far together
        cause, advice = _ORDERS[kind]
        yield Fault(
            witness,
            witness.severity(loss, proven=hole.proven and repeats),
            hole.span,
            f"{'the tools are' if slot.block.section == 'tools' else 'prompt text is'} ordered by {cause}",
            advice,
            "the order is taken here",
            story(hole),
            tokens=loss.tokens,
            doubts=loss.doubts,
            repair=Repair("sort", hole.span) if kind in (Kind.SET_ORDER, Kind.LISTING_ORDER) else None,
        )


def _is_moot(layout: Layout, order: Slot) -> bool:
    """Whether sorting wins nothing, because the items, or all that matters before them, are new each time."""
    values = [slot for slot in layout.slots if not slot.hole.origin.kind.is_order]
    item = next((slot for slot in values if slot.position > order.position), None)
    if item and item.block is order.block and is_fresh(item.hole) and item.hole.proven:
        return item.size_before - order.size_before < LABEL_SIZE
    follows_fresh = any(is_fresh(slot.hole) and slot.position < order.position for slot in values)
    return follows_fresh and not layout.history and order.size_after <= LABEL_SIZE
