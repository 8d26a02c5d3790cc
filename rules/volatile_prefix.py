"""A clock, a uuid, a random value or a counter comes before text that could be reused."""

from collections.abc import Iterator

from promptlint.caching.witness import RARE_MISS_TOKENS, Witness
from promptlint.prompt import Lifetime
from promptlint.rule import Fault, rule

from ._wording import misplaced

FEW_TOKENS = 128  # not worth a word, where only a part of a request is seen


@rule("volatile-prefix", rank=40)
def check(witness: Witness) -> Iterator[Fault]:
    for row in witness.rows:
        hole = row.worst.hole
        if not hole.origin.kind.is_generated:
            continue
        # What lasts a session or a process harms only a prompt that can be cached at all.
        if hole.lifetime is not Lifetime.REQUEST and not witness.may_be_cached:
            continue
        loss = witness.loss(row.start)
        if witness.request.assumed and not (loss.gain or loss.history) and loss.static < FEW_TOKENS:
            continue
        repeats = hole.lifetime is Lifetime.REQUEST or (
            hole.lifetime is Lifetime.SESSION and loss.static >= RARE_MISS_TOKENS
        )
        yield misplaced(witness, row, loss, witness.severity(loss, proven=hole.proven and repeats))
