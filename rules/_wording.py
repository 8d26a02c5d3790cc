"""The sentences that the rules about order share."""

from promptlint.caching.witness import Loss, Witness
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, LABEL_SIZE, Row, Slot
from promptlint.prompt import Hole, Lifetime, Severity, Step
from promptlint.rule import Fault, story

from ._advice import move, subject

_PERIODS = {Lifetime.REQUEST: "request", Lifetime.SESSION: "session", Lifetime.PROCESS: "process"}


def differs(hole: Hole) -> str:
    return f"{'differs' if hole.proven else 'may differ'} in every {_PERIODS.get(hole.lifetime, 'process')}"


def stranded(witness: Witness, slot: Slot, loss: Loss) -> str:
    """What comes after a changing value."""
    things = []
    if slot.size_after >= INSTRUCTIONS_SIZE:
        things.append("instructions that never change")
    elif slot.size_after > LABEL_SIZE:
        things.append(f"{loss.static:,} tokens that never change")
    if loss.history or (witness.layout.history and not things):
        things.append("the conversation's history")
    return " and ".join(things) or "the rest of the prompt"


def misplaced(witness: Witness, row: Row, loss: Loss, severity: Severity) -> Fault:
    """The fault of a row of values that come too early."""
    hole = row.worst.hole
    others = [slot.hole for slot in row.slots if slot is not row.worst and slot.hole.lifetime >= hole.lifetime]
    return Fault(
        witness,
        severity,
        hole.span,
        f"{subject(hole)} comes before {stranded(witness, row.start, loss)}",
        move(witness, hole, bool(others)),
        differs(hole),
        story(hole),
        [Step(other.span, f"{subject(other)} changes too") for other in others],
        loss.tokens,
        origin=hole.origin,
        doubts=loss.doubts,
    )
