"""A request as its provider gets it: without the markers that are lost on the way, and in the order that is sent."""

from collections.abc import Iterator

from msgspec.structs import replace

from promptlint.caching.contract import Contract
from promptlint.caching.libraries import Library, form_of, library
from promptlint.prompt import Block, Marker, Request
from promptlint.prompt.request import Fate, LostMarker


def as_received(request: Request, provider: Contract, *, capped: bool = False) -> Request:
    """`provider` is the contract at the request's address. `capped` is whether the library's cap is switched on."""
    client = library(request.library)
    if client.converts_for:
        converts = provider.platform in client.converts_for
        client = replace(client, verbatim=False) if converts else Library(client.name, verbatim=not provider.nominal)
    blocks = _in_sent_order(request.blocks, client)
    lost: list[LostMarker] = []

    def arrives(marker: Marker, block: Block | None) -> bool:
        if fate := _fate(marker, block, client, provider):
            is_misplaced = marker.dialect == provider.dialect and not (block and block.is_history)
            lost.append(LostMarker(marker, fate, marker.certain or is_misplaced))
        return fate is None

    def arriving(block: Block) -> Iterator[Marker]:
        for marker in block.markers:
            if arrives(marker, block):
                lacks_ttl = provider.platform in client.strips_ttl_on and marker.ttl not in provider.ttls
                yield replace(marker, ttl=None) if lacks_ttl else marker

    received = []
    for block in blocks:
        received.append(replace(block, markers=tuple(arriving(block))) if block.markers else block)
        if received[-1].markers:  # it covers all that the markers lost so far were for
            lost[:] = filter(_breaks_the_request, lost)
    top = request.top_marker if request.top_marker and arrives(request.top_marker, None) else None
    if top or request.adds_markers:
        lost[:] = filter(_breaks_the_request, lost)
    if capped and provider.max_markers:
        received = _with_latest_markers(received, provider.max_markers - bool(top))
    return replace(request, blocks=tuple(received), top_marker=top, lost_markers=tuple(lost))


def _in_sent_order(blocks: tuple[Block, ...], client: Library) -> list[Block]:
    found = [block for block in blocks if block.parts or block.section != "system" or not client.skips_empty_system]
    if client.hoists_system:
        found = [replace(block, section="system") if block.role == "system" else block for block in found]
        found.sort(key=lambda block: block.section == "messages")
    return found


def _fate(marker: Marker, block: Block | None, client: Library, provider: Contract) -> Fate | None:
    form = form_of(marker)
    if block and block.section == "tools" and form != "cachePoint":
        form = "block"
    if form in client.drops or (block and f"{form} in {block.role}" in client.drops):
        return "dropped"
    if form in client.raises:
        return "raises"
    if provider.gateway or provider.nominal:
        return None  # an unknown server may understand it
    if form in client.rejects and provider.markers == "required":
        return "rejected"
    if not provider.caches and (provider.markers != "refused" or client.converts_for):
        return "ignored"
    is_foreign = client.verbatim and provider.dialect not in (None, marker.dialect) and not provider.any_dialect
    return "ignored" if is_foreign else None


def _breaks_the_request(lost: LostMarker) -> bool:
    return lost.fate in ("raises", "rejected")


def _with_latest_markers(blocks: list[Block], room: int) -> list[Block]:
    kept = []
    for block in reversed(blocks):
        markers = tuple(replace(marker, repeats=False) for marker in block.markers[-1:] if room > 0)
        room -= len(markers)
        kept.append(replace(block, markers=markers))
    return kept[::-1]
