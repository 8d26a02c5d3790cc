"""How to repair a fault. That differs by provider, so most of these read the contract."""

from promptlint.caching.contract import Contract
from promptlint.caching.witness import Witness
from promptlint.prompt import Hole, Kind, Lifetime

_MARKERS = {
    "cache_control": '`"cache_control": {"type": "ephemeral"}`',
    "cachePoint": '`{"cachePoint": {"type": "default"}}`',
    "prompt_cache_breakpoint": '`"prompt_cache_breakpoint": {"mode": "explicit"}`',
}


def marker(contract: Contract) -> str:
    return _MARKERS[contract.dialect or "cache_control"]


def target(witness: Witness) -> str:
    return witness.contract.model or ("the model" if witness.contract.nominal else "this provider")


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
