"""Data that differs in each request comes before text that could be reused."""

from collections.abc import Iterator

from promptlint.caching.witness import FEWEST_BYTES_PER_TOKEN, WORTHWHILE_TOKENS, Witness
from promptlint.caching.witness_layout import LABEL_SIZE
from promptlint.prompt import Kind, Lifetime
from promptlint.rule import Fault, rule

from ._wording import misplaced

SMALLEST_LOSS = 64  # tokens
SEPARATOR_SIZE = 8  # bytes


@rule("dynamic-before-static", rank=60)
def check(witness: Witness) -> Iterator[Fault]:
    for row in witness.rows:
        hole, stranded = row.worst.hole, row.start.size_after
        # A reply or a tool's result is a turn of the conversation, which can't be moved.
        if hole.origin.kind is not Kind.DATA or row.worst.block.role in ("assistant", "tool"):
            continue
        is_passed_on = len(row.worst.block.parts) == 1 and row.worst.block.section == "system" and len(hole.trace) < 2
        if (witness.request.assumed or is_passed_on) and witness.layout.size < SEPARATOR_SIZE:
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
            proven = hole.proven and each_request
            yield misplaced(witness, row, loss, witness.severity(loss, proven=proven))
