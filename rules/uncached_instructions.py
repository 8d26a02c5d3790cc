"""Long stable text sits in a field that the provider never caches."""

from collections.abc import Iterator

from promptlint.caching.witness import FEWEST_BYTES_PER_TOKEN, WORTHWHILE_TOKENS, Loss, Witness
from promptlint.caching.witness_layout import is_fresh, size
from promptlint.prompt import Step
from promptlint.rule import Fault, rule

from ._advice import marker, target


@rule("uncached-instructions", rank=20)
def check(witness: Witness) -> Iterator[Fault]:
    stable = [part for block in witness.uncached_blocks for part in block.parts if not is_fresh(part)]
    length = sum(map(size, stable))
    if length < WORTHWHILE_TOKENS * FEWEST_BYTES_PER_TOKEN:
        return
    if not (witness.layout.history or witness.may_reach_minimum(length + witness.layout.size)):
        return
    tokens = witness.loss().tokens
    gain = min(witness.encoder.count(witness.sampler().text(stable)), tokens.lost)
    if gain <= 0:
        return
    written = max(stable, key=size).span
    yield Fault(
        witness,
        witness.severity(Loss(tokens, gain)),
        witness.uncached_blocks[0].span or witness.request.span,
        f"{target(witness)} never caches `instructions`, so this fixed text is paid in full on every request",
        f"send it as a first `developer` message in `input`, in a block with {marker(witness)}",
        "never cached",
        [Step(written, "the text is written here")] if written else [],
        tokens=tokens,
    )
