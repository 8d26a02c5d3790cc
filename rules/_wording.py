"""The sentences that several rules share. Repairs differ by provider, so most of them read the contract."""

from promptlint.caching.contract import Contract
from promptlint.caching.witness import Loss, Witness
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, LABEL_SIZE, Row, Slot
from promptlint.prompt import Hole, Kind, Lifetime, Severity, Step
from promptlint.rule import Fault, story

_MARKERS = {
    "cache_control": '`"cache_control": {"type": "ephemeral"}`',
    "cachePoint": '`{"cachePoint": {"type": "default"}}`',
    "prompt_cache_breakpoint": '`"prompt_cache_breakpoint": {"mode": "explicit"}`',
}
_PERIODS = {Lifetime.REQUEST: "request", Lifetime.SESSION: "session", Lifetime.PROCESS: "process"}


def marker(contract: Contract) -> str:
    return _MARKERS[contract.dialect or "cache_control"]


def target(witness: Witness) -> str:
    return witness.contract.model or ("the model" if witness.contract.nominal else "this provider")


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


def move(witness: Witness, hole: Hole, with_others: bool = False) -> str:
    """How to get a changing value out of the way, on this provider."""
    contract, what = witness.contract, hole.origin.description
    what += ", with the values beside it that change too," * with_others
    after_history = witness.layout.history and hole.lifetime is Lifetime.REQUEST
    if after_history:
        advice = f"put {what} in the last user message"
        if contract.markers == "required" and not witness.marks_history:
            advice += f", and mark the end of the history with {marker(contract)}"
    elif contract.repair == "split":
        advice = f"end the fixed text with {marker(contract)}, and put {what} in a block of its own after that"
    elif contract.repair == "message":
        advice = f"keep the fixed text in the system message, and put {what} in a user message"
    else:
        advice = f"put {what} after the fixed text"
    return advice + (", or send only the date" if hole.origin.kind is Kind.CLOCK else "")


def misplaced(witness: Witness, row: Row, loss: Loss, severity: Severity) -> Fault:
    """The fault of a row of values that come too early."""
    hole = row.worst.hole
    others = [slot.hole for slot in row.slots if slot is not row.worst and slot.hole.lifetime >= hole.lifetime]
    return Fault(
        witness,
        severity,
        hole.span,
        f"{hole.origin.description} comes before {stranded(witness, row.start, loss)}",
        move(witness, hole, bool(others)),
        differs(hole),
        story(hole),
        [Step(other.span, f"{other.origin.description} changes too") for other in others],
        loss.tokens,
        origin=hole.origin,
    )
