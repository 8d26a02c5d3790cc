"""A cache marker never reaches the cache: the library drops it or raises, or the API rejects the request."""

from collections.abc import Iterator
from itertools import pairwise

from promptlint.caching.guesses import guesses
from promptlint.caching.libraries import library
from promptlint.caching.witness import Witness
from promptlint.prompt import Block, Hole, Lifetime, Marker, Part, Severity, Span, Step, Text
from promptlint.rule import Fault, rule

from ._advice import mark_fixed_text, mark_history, target

# The markers at fault, the last of them being the one to repair; what is wrong; the repair.
Breach = tuple[list[Marker], str, str]
_SEND_ANY_POINT = ("converse", "http", "ChatBedrockConverse")  # the frameworks leave it out for such a model
_PLACES = {
    "block": " in a block",
    "message": " beside a message's role",
    "message of blocks": " beside a message's role",
    "kwargs": " in `additional_kwargs`",
    "call": " as an argument",
}


@rule("invalid-breakpoint", rank=10)
def check(witness: Witness) -> Iterator[Fault]:
    yield from _parameters(witness)
    yield from _lost(witness)
    if not witness.markers or witness.contract.markers == "ignored":
        return
    breaches = _refused(witness) if witness.contract.markers == "refused" else (*_count(witness), *_each(witness))
    for markers, message, advice in breaches:
        last = markers[-1]
        steps = [Step(marker.span, "an earlier marker is set here") for marker in markers[:-1]]
        steps += [*last.trace, Step(last.span, "the marker is set here")]
        severity = _severity(witness, certain=all(marker.certain for marker in markers))
        yield Fault(
            witness, severity, last.span, message, advice, "the request is rejected", steps, notes=_notes(witness)
        )


def _notes(witness: Witness) -> list[str]:
    return guesses(witness.request, witness.contract)


def _lost(witness: Witness) -> Iterator[Fault]:
    """A marker that is only dropped does no harm where the provider caches without it."""
    contract, client = witness.contract, library(witness.request.library).name
    is_needed = contract.markers == "required" or witness.constant("prompt_cache_options.mode") == "explicit"
    for lost in witness.request.lost_markers:
        written = f"`{lost.marker.dialect}`{_PLACES.get(lost.marker.place, '')}"
        if lost.fate == "swept" or (lost.fate in ("dropped", "ignored") and not is_needed):
            continue
        message, label = {
            "raises": (f"{client} raises an error on {written}", "the request is never sent"),
            "rejected": (f"the API of {target(witness)} has no {written}", "the request is rejected"),
            "dropped": (f"{client} drops {written}, so it marks nothing", "never sent"),
            "ignored": (f"{target(witness)} doesn't read {written}, so it marks nothing", "has no effect"),
        }[lost.fate]
        if not contract.caches and is_needed:
            message = f"{contract.name} has no cache, so this marker does nothing"
            advice = "send the request with the Anthropic SDK"
        elif contract.dialect is None and not contract.nominal:
            advice = "remove it: this model takes no markers"
        else:
            advice = f"instead, {mark_history(witness) if witness.layout.history else mark_fixed_text(witness)}"
        severity: Severity = "warning" if lost.proven else "info"
        if lost.marker.certain and lost.fate in ("raises", "rejected"):
            severity = "error" if lost.fate == "raises" else _severity(witness, certain=True)
        steps = [*lost.marker.trace, Step(lost.marker.span, "the marker is set here")]
        yield Fault(witness, severity, lost.marker.span, message, advice, label, steps, notes=_notes(witness))


def _severity(witness: Witness, *, certain: bool) -> Severity:
    request, contract = witness.request, witness.contract
    # What LiteLLM sends is known. An unknown server may do anything.
    server_known = not request.assumed and not (contract.gateway and (request.base_url or not request.model))
    return "error" if certain and server_known and not (contract.guess and request.model) else "warning"


def _refused(witness: Witness) -> Iterator[Breach]:
    for marker in witness.markers:
        if marker.dialect == "cachePoint" and marker.certain and witness.request.library in _SEND_ANY_POINT:
            yield [marker], f"{target(witness)} has no cache, and rejects a `cachePoint`", "remove the marker"
        elif marker.dialect == "prompt_cache_breakpoint" and marker.certain and not witness.contract.gateway:
            message = f"{target(witness)} rejects `prompt_cache_breakpoint`, which needs GPT-5.6 or later"
            yield [marker], message, "remove the marker: this model caches without one"


def _count(witness: Witness) -> Iterator[Breach]:
    limit, markers = witness.contract.max_markers, witness.markers
    if limit is None:
        return
    takes = f"{target(witness)} takes at most {limit}"
    if piling := [marker for marker in markers if marker.repeats]:
        advice = "mark only the last block, on a copy of the messages or after clearing the old markers"
        yield from (([marker], f"markers pile up without a limit, and {takes}", advice) for marker in piling)
    elif sum(marker.certain for marker in markers) + len({each.span for each in markers if not each.certain}) > limit:
        # One line that sets a marker under several conditions mostly does so under one at a time.
        advice = "keep the markers that end the longest stable stretches: one covers everything before it"
        yield markers[: limit + 1], f"this request has {len(markers)} markers, and {takes}", advice


def _each(witness: Witness) -> Iterator[Breach]:
    contract, request = witness.contract, witness.request
    for marker in witness.markers:
        if marker.malformed:
            yield [marker], f"this marker is malformed: {marker.malformed}", "write it as the provider documents it"
        elif marker.ttl not in (None, "?") and not contract.takes_ttl:
            yield [marker], f"{target(witness)} takes no `ttl` in a marker", "leave the `ttl` out"
        elif marker.ttl not in (None, "?", *contract.ttls) and contract.ttls and not contract.guess:
            yield [marker], f"{target(witness)} has no TTL of `{marker.ttl}` here", f"use {' or '.join(contract.ttls)}"
    for block in request.blocks:
        is_empty = all(isinstance(part, Text) and not part.text for part in block.parts)
        if block.markers and is_empty and block.section != "tools" and contract.markers == "required":
            yield [block.markers[0]], "an empty block can't carry a marker", "leave the block out when it is empty"
        elif block.markers and block.section == "tools" and not contract.marked_tools:
            yield [block.markers[0]], f"{target(witness)} takes no marker among the tools", "mark the system text"
    if contract.ttl_order and len(contract.ttls) > 1:
        short, long = contract.ttls[:2]
        known = [marker for marker in witness.markers if marker.ttl != "?"]
        for first, second in pairwise(known):
            # Two markers that each have their own switch are mostly kept in step by code that checks them.
            if (first.ttl or short, second.ttl) == (short, long) and (first.certain or second.certain):
                yield [first, second], f"a {long} marker comes after a {short} one", f"give the earlier one {long} too"
    if top := request.top_marker:
        own = [marker for block in request.blocks[-1:] for marker in block.markers if marker.ttl != "?"]
        if not contract.top_marker and contract.markers == "required" and not (contract.gateway or contract.guess):
            yield [top], f"{target(witness)} takes no top-level marker on this platform", "mark the last block instead"
        elif own and top.ttl != "?" and (own[-1].ttl or "5m") != (top.ttl or "5m"):
            yield [own[-1], top], "the top-level marker's TTL differs from the last block's", "give both the same TTL"


def _is_passed_on(part: Part) -> bool:
    return isinstance(part, Hole) and part.lifetime <= Lifetime.UNKNOWN


def _is_converted(block: Block) -> bool:
    return block.section == "tools" and any(map(_is_passed_on, block.parts))


def _parameters(witness: Witness) -> Iterator[Fault]:
    request = witness.request

    def rejected(span: Span, message: str, advice: str, *, certain: bool = True) -> Fault:
        severity = _severity(witness, certain=certain)
        return Fault(witness, severity, span, message, advice, "the request is rejected", notes=_notes(witness))

    options = [parameter for parameter in request.parameters if parameter.name.startswith("prompt_cache_options")]
    if options and witness.contract.markers == "refused" and not witness.contract.gateway:
        message = f"{target(witness)} rejects `prompt_cache_options`, which needs GPT-5.6 or later"
        yield rejected(options[0].span, message, "remove it: this model caches without it")
    elif options and witness.contract.implicit_marker:
        ttl = witness.constant("prompt_cache_options.ttl")
        if ttl and ttl not in witness.contract.ttls:
            message = f"{target(witness)} has no TTL of `{ttl}` here"
            yield rejected(options[0].span, message, f"use {' or '.join(witness.contract.ttls)}")
    cache = request.parameter("cached_content")
    blocks = [block for block in request.blocks if block.section in ("tools", "system")]
    rivals = [part for block in blocks if not _is_converted(block) for part in block.parts]
    # An adapter that passes on whichever of them it is given is not at fault.
    if cache and cache.parts and rivals and not all(map(_is_passed_on, (*cache.parts, *rivals))):
        message = "Gemini rejects `cached_content` together with tools or a system instruction"
        yield rejected(cache.span, message, "put them into the cache when it is created, and leave them out here")
