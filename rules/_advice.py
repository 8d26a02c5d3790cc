"""How to repair a fault. That differs by provider and by library, so most of these read the contract."""

from promptlint.caching.libraries import library
from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import size_of
from promptlint.prompt import Block, Hole, Kind, Lifetime

_MARKERS = {
    "cache_control": '`"cache_control": {"type": "ephemeral"}`',
    "cachePoint": '`{"cachePoint": {"type": "default"}}`',
    "prompt_cache_breakpoint": '`"prompt_cache_breakpoint": {"mode": "explicit"}`',
}


def marker(witness: Witness) -> str:
    return library(witness.request.library).marker or _MARKERS[witness.contract.dialect or "cache_control"]


def target(witness: Witness) -> str:
    return witness.contract.model or ("the model" if witness.contract.nominal else "this provider")


def passing_block(witness: Witness) -> Block | None:
    """The first block after the history that the next turn's history won't have."""
    return next((block for block in witness.layout.tail if block.passing), None)


def mark_fixed_text(witness: Witness) -> str:
    """A library's switch marks the system text as a whole, so nothing in that may change."""
    client, layout = library(witness.request.library), witness.layout
    slot = layout.first_fresh
    if slot and slot.block.section == "system" and not client.by_hand:
        return _out_of_the_system_text(witness, slot.hole.origin.description)
    is_all_system = all(block.section != "messages" for block in layout.shared_blocks) and (
        slot is None or (slot.block.section == "messages" and slot.size_before < 1.1 * size_of(layout.shared_blocks))
    )
    if client.switch and is_all_system:
        return client.switch
    return f"end the text that never changes with {marker(witness)}, in a block of its own"


def mark_history(witness: Witness) -> str:
    """A switch marks the last message, which is of use only if the history keeps that message."""
    if passing_block(witness):
        return f"end the last message that the history keeps with {marker(witness)}, on a copy of that message"
    switch = library(witness.request.library).history_switch
    if not switch and witness.contract.top_marker and witness.request.library == "anthropic":
        switch = 'pass `cache_control={"type": "ephemeral"}` to the call (anthropic 0.83 or later)'
    if switch:
        return f"{switch}, which marks the latest message on each turn"
    return f"end the latest message with {marker(witness)}, on a copy, so that markers don't pile up"


def subject(hole: Hole) -> str:
    """Data goes by the name that it has on the line which is reported."""
    is_a_name = hole.origin.description.endswith("`") or hole.origin.description in ("each item", "the model's reply")
    return (
        f"`{hole.expression}`"
        if hole.expression and hole.origin.kind is Kind.DATA and is_a_name
        else hole.origin.description
    )


def move(witness: Witness, hole: Hole, with_others: bool = False) -> str:
    """How to get a changing value out of the way, on this provider."""
    contract, what = witness.contract, subject(hole)
    what += ", with the values beside it that change too," * with_others
    if witness.layout.history and hole.lifetime is Lifetime.REQUEST:
        advice = f"put {what} in the last user message"
        if not contract.automatic:  # a marker on a message that is not sent again is only ever written
            advice += ", and keep that message in the history as it was sent"
        if contract.markers == "required" and not (witness.marks_history or witness.request.adds_markers):
            advice += f"; then {mark_history(witness)}"
    elif contract.repair == "split" and (witness.request.adds_markers or not library(witness.request.library).by_hand):
        advice = _out_of_the_system_text(witness, what)
    elif contract.repair == "split":
        advice = f"end the fixed text with {marker(witness)}, and put {what} in a block of its own after that"
    elif contract.repair == "message":
        advice = f"keep the fixed text in the system message, and put {what} in a user message"
    else:
        advice = f"put {what} after the fixed text"
    if hole.origin.kind is not Kind.CLOCK:
        return advice
    return advice + ("; or" if ";" in advice else ", or") + " send only the date"


def _out_of_the_system_text(witness: Witness, what: str) -> str:
    advice = f"keep only fixed text in the system prompt, and put {what} in the user's message"
    if witness.markers or witness.request.adds_markers:
        return advice
    return f"{advice}; then {library(witness.request.library).switch or f'end the fixed text with {marker(witness)}'}"
