"""Data that differs in each request comes before text that could be reused."""

from collections.abc import Iterator

from promptlint.caching.witness import FEWEST_BYTES_PER_TOKEN, WORTHWHILE_TOKENS, Witness
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, LABEL_SIZE, Slot
from promptlint.prompt import Kind, Lifetime
from promptlint.rule import Fault, rule

from ._wording import misplaced

SMALLEST_LOSS = 64  # tokens
USUAL_BYTES_PER_TOKEN = 4


@rule("dynamic-before-static", rank=60)
def check(witness: Witness) -> Iterator[Fault]:
    for row in witness.rows:
        hole, stranded = row.worst.hole, row.start.size_after
        # A reply or a tool's result is a turn of the conversation, which can't be moved.
        if hole.origin.kind is not Kind.DATA or row.worst.block.role in ("assistant", "tool"):
            continue
        if witness.request.assumed and not witness.layout.size:
            continue  # with no text of its own, this only converts somebody else's messages
        each_request = hole.lifetime is Lifetime.REQUEST
        # Data that lasts a session only splits the cache, so a small loss is not worth a word.
        enough = LABEL_SIZE if each_request else WORTHWHILE_TOKENS * FEWEST_BYTES_PER_TOKEN
        strands_text = stranded > enough and witness.may_reach_minimum(witness.layout.size)
        if not (strands_text or (each_request and witness.layout.history)):
            continue
        loss = witness.loss(row.start)
        least = SMALLEST_LOSS if each_request else WORTHWHILE_TOKENS
        if loss.gain >= least:
            proven = hole.proven and each_request and not _rests_on_a_guess(witness, row.start)
            yield misplaced(witness, row, loss, witness.severity(loss, proven=proven))


def _rests_on_a_guess(witness: Witness, slot: Slot) -> bool:
    """Whether a loss needs two guesses: that unseen instructions are long, and that an earlier value is stable."""
    layout = witness.layout
    if layout.history or slot.size_before < INSTRUCTIONS_SIZE or slot.size_after >= INSTRUCTIONS_SIZE:
        return False
    earlier = (each.hole for each in layout.slots if each.block is slot.block and each.position < slot.position)
    is_short = layout.size % INSTRUCTIONS_SIZE / USUAL_BYTES_PER_TOKEN < witness.contract.lowest_minimum
    return is_short and any((hole.origin.kind, hole.lifetime) == (Kind.UNKNOWN, Lifetime.UNKNOWN) for hole in earlier)
