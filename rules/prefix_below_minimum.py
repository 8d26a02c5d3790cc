"""Caching is asked for, but the prefix is shorter than the least that the model caches."""

from collections.abc import Iterator, Sequence

from promptlint.caching.guesses import guesses
from promptlint.caching.witness import FEWEST_BYTES_PER_TOKEN, MOST_BYTES_PER_TOKEN, Witness
from promptlint.caching.witness_layout import has_unknown_length, size_of
from promptlint.prompt import Block, Severity, Span, Step
from promptlint.rule import Fault, project_rule

from ._advice import target

NEAR = 0.85  # of the minimum
TOOL_PREAMBLE_TOKENS = 700  # providers add text of their own to a request with tools


@project_rule("prefix-below-minimum", rank=100)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    """A shared sender's marker that serves one caller's prompt does no harm on another's shorter one."""
    faults = [(witness, list(_faults(witness))) for witness in witnesses]
    served: dict[Span, set[tuple[Step, ...]]] = {}
    for witness, found in faults:
        if not found and witness.may_reach_minimum(witness.layout.size):
            for marker in witness.markers:
                served.setdefault(marker.span, set()).add(witness.request.callers)
    for witness, found in faults:
        for fault in found:
            if fault.span not in served or witness.request.callers in served[fault.span]:
                yield fault


def _faults(witness: Witness) -> Iterator[Fault]:
    if not witness.contract.caches:
        return
    if witness.request.api == "gemini-cache":
        yield from _too_short(witness, witness.request.blocks)
    elif witness.markers and witness.contract.markers in ("optional", "required"):
        # A gateway's markers are often there for another of its providers.
        is_general = witness.request.adds_markers or (witness.request.gateway and witness.contract.automatic)
        if not is_general and not any(marker.general for marker in witness.markers):
            blocks = witness.request.blocks
            last = max(index for index, block in enumerate(blocks) if block.markers or witness.request.top_marker)
            yield from _too_short(witness, blocks[: last + 1])
    elif not witness.layout.history:
        yield from _near_miss(witness)


def _too_short(witness: Witness, prefix: Sequence[Block]) -> Iterator[Fault]:
    request, contract, minimum = witness.request, witness.contract, witness.contract.lowest_minimum
    if not prefix or any(has_unknown_length(part) for block in prefix for part in block.parts):
        return
    if size_of(prefix) > minimum * MOST_BYTES_PER_TOKEN:
        return
    low, high = witness.length(prefix)
    if high + TOOL_PREAMBLE_TOKENS * (prefix[0].section == "tools") >= minimum:
        return
    is_refused = request.api == "gemini-cache"
    marker = None if is_refused else witness.markers[-1]
    is_shown = not (request.assumed or (contract.guess and contract.model))
    severity: Severity = "info" if not is_shown else "error" if is_refused and not contract.guess else "warning"
    length = f"{low:,} tokens" if low == high else f"{low:,} to {high:,} tokens"
    outcome = "refuses a cache" if is_refused else "caches nothing"
    written = next((part.span for part in reversed(prefix[-1].parts) if part.span), None)
    steps = [Step(written, "the text is written here")] if written else []
    yield Fault(
        witness,
        severity,
        marker.span if marker else request.span,
        f"the prefix to cache is {length}, and {target(witness)} {outcome} under {minimum:,}",
        "move more fixed text, such as examples, into the prefix, or pick a model with a lower minimum",
        "too short to be cached",
        [*steps, *marker.trace, Step(marker.span, "the marker is set here")] if marker else steps,
        notes=guesses(request, contract),
    )


def _near_miss(witness: Witness) -> Iterator[Fault]:
    layout, contract = witness.layout, witness.contract
    minimum = contract.minimum
    if not NEAR * minimum * FEWEST_BYTES_PER_TOKEN <= layout.size <= minimum * MOST_BYTES_PER_TOKEN:
        return
    if not contract.automatic or contract.nominal or minimum < 1000 or witness.request.hidden_arguments:
        return
    if layout.rows or any(map(has_unknown_length, layout.shared_parts)):
        return
    low, high = witness.encoder.range(witness.sent().shared)
    if low >= NEAR * minimum and high < minimum:
        yield Fault(
            witness,
            "info",
            witness.request.span,
            f"the fixed start of this prompt is about {high:,} tokens, and {target(witness)} caches from {minimum:,}",
            f"{minimum - low:,} more tokens of fixed text, such as an example, would let all of it be cached",
            "just too short to be cached",
        )
