"""The provider caches only what is marked, and a long stable prefix or a growing history has no marker."""

from collections.abc import Iterator, Sequence

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, size
from promptlint.prompt import Repair, Span, Step
from promptlint.rule import Fault, project_rule

from ._advice import marker, target


@project_rule("missing-breakpoint", rank=110)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    """The calls of one function that send the same prompt, such as a plain and a streaming one, are one fault."""
    first_calls: dict[tuple[object, ...], Span] = {}
    for witness in witnesses:
        for fault in _faults(witness):
            key = (fault.span.path, fault.span.scope, fault.severity, *fault.steps, *witness.request.callers[:1])
            if fault.repair or first_calls.setdefault(key, fault.span) == fault.span:
                yield fault


def _faults(witness: Witness) -> Iterator[Fault]:
    request, contract, layout = witness.request, witness.contract, witness.layout
    if contract.automatic or request.adds_markers or (witness.hides_markers and witness.project_sets_markers):
        return
    if witness.marks_history or (contract.implicit_marker and witness.constant("prompt_cache_options.mode")):
        return  # `explicit` without a marker is the documented way to opt out
    of_history = layout.history is not None and not contract.implicit_marker
    if not of_history and (witness.markers or layout.history or not _has_long_prefix(witness)):
        return
    loss = witness.loss()
    if loss.gain <= 0:
        return
    # A history, or a prompt, that comes from elsewhere may bring its own markers.
    comes_from_elsewhere = request.status != "resolved" if of_history else layout.size >= INSTRUCTIONS_SIZE
    may_be_marked = witness.hides_markers or (comes_from_elsewhere and witness.project_sets_markers)
    what = "the growing history" if of_history else "the fixed start of this prompt"
    if contract.disputed:
        message = f"{what} has no marker, and without one {target(witness)} does not reliably reuse it"
    else:
        message = f"{what} has no marker, and {target(witness)} caches only what is marked"
    written = max(layout.shared_parts, key=size).span if layout.shared_parts and not of_history else None
    yield Fault(
        witness,
        witness.severity(loss, proven=not (contract.disputed or may_be_marked)),
        request.span,
        message,
        _advice(witness, of_history),
        "sent without a marker" if not witness.markers else "no marker on the history",
        [Step(written, "the fixed text is written here")] if written else [],
        tokens=loss.tokens,
        repair=None if may_be_marked else _repair(witness, of_history),
    )


def _has_long_prefix(witness: Witness) -> bool:
    """Whether the text before the first changing value is over the minimum."""
    layout = witness.layout
    if not witness.may_reach_minimum(layout.shared_size):
        return False
    return witness.repaired(until=len(layout.shared_parts)).read > 0


def _advice(witness: Witness, of_history: bool) -> str:
    contract = witness.contract
    if not of_history:
        return f"end the text that never changes with {marker(contract)}, in a block of its own"
    if contract.top_marker and witness.request.api == "messages":
        return 'pass `cache_control={"type": "ephemeral"}` to the call, which marks the latest message on each turn'
    return f"end the latest message with {marker(contract)}, on a copy, so that markers don't pile up"


def _repair(witness: Witness, of_history: bool) -> Repair | None:
    contract, request, blocks = witness.contract, witness.request, witness.layout.shared_blocks
    if request.api != "messages" or contract.dialect != "cache_control" or len(witness.markers) >= 4:
        return None
    if of_history:
        return Repair("mark", request.span) if contract.top_marker else None
    return Repair("mark", blocks[-1].span) if blocks and blocks[-1].span else None
