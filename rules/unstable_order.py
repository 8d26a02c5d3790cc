"""Prompt text or tools come in an order that is not the same each time."""

from collections.abc import Iterator

from promptlint.caching.witness import RARE_MISS_TOKENS, Loss, Witness
from promptlint.caching.witness_layout import LABEL_SIZE, Layout, Slot, is_fresh, may_be_data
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
        cause, advice = _ORDERS[kind]
        yield Fault(
            witness,
            witness.severity(loss, proven=hole.proven and _repeats(witness, slot, loss)),
            hole.span,
            f"{'the tools are' if slot.block.section == 'tools' else 'prompt text is'} ordered by {cause}",
            advice,
            "the order is taken here",
            story(hole),
            tokens=loss.tokens,
            doubts=loss.doubts,
            repair=Repair("sort", hole.span) if kind in (Kind.SET_ORDER, Kind.LISTING_ORDER) else None,
        )


def _repeats(witness: Witness, order: Slot, loss: Loss) -> bool:
    """Whether the order costs much, again and again."""
    layout, kind = witness.layout, order.hole.origin.kind
    if kind is not Kind.SET_ORDER and (kind is Kind.LISTING_ORDER or not is_fresh(order.hole)):
        return False
    if layout.history or order.block.section == "tools":
        return True
    # Text that only reads as a prompt may well be a user's message.
    data = next(filter(may_be_data, layout.slots), None) if witness.request.grade else layout.first_data
    if data and data.position < order.position:
        return False  # two requests have seldom come this far together
    return is_fresh(order.hole) or not witness.request.assumed or loss.static >= RARE_MISS_TOKENS


def _is_moot(layout: Layout, order: Slot) -> bool:
    """Whether sorting wins nothing, because the items, or all that matters before them, are new each time."""
    values = [slot for slot in layout.slots if not slot.hole.origin.kind.is_order]
    item = next((slot for slot in values if slot.position > order.position), None)
    if item and item.block is order.block and is_fresh(item.hole) and item.hole.proven:
        return item.size_before - order.size_before < LABEL_SIZE
    follows_fresh = any(is_fresh(slot.hole) and slot.position < order.position for slot in values)
    return follows_fresh and not layout.history and order.size_after <= LABEL_SIZE
