"""Data that differs in each request comes before text that could be reused."""

from collections.abc import Iterator

from promptlint.caching.witness import FEWEST_BYTES_PER_TOKEN, WORTHWHILE_TOKENS, Witness
from promptlint.caching.witness_layout import LABEL_SIZE
from promptlint.prompt import Kind, Lifetime
from promptlint.rule import Fault, rule

from ._wording import misplaced


@rule("dynamic-before-static", rank=60)
def check(witness: Witness) -> Iterator[Fault]:
    for row in witness.rows:
        hole, stranded = row.worst.hole, row.start.size_after
        if hole.origin.kind is not Kind.DATA:
            continue
        each_request = hole.lifetime is Lifetime.REQUEST
        # Data that lasts a session only splits the cache, so a small loss is not worth a word.
        enough = LABEL_SIZE if each_request else WORTHWHILE_TOKENS * FEWEST_BYTES_PER_TOKEN
        strands_text = stranded > enough and witness.may_reach_minimum(witness.layout.size)
        if not (strands_text or (each_request and witness.layout.history)):
            continue
        loss = witness.loss(row.start)
        if loss.gain > 0 and (each_request or loss.static >= WORTHWHILE_TOKENS):
            yield misplaced(witness, row, loss, witness.severity(loss, proven=hole.proven and each_request))
