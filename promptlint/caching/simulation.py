"""The one model of a provider's cache: minimum, steps, markers, keys and expiry. Nothing is evicted early."""

import math
import re

from msgspec import Struct

from promptlint.caching.breakpoints import ends_message
from promptlint.caching.concrete import Encoded
from promptlint.caching.tree import Node
from promptlint.prompt import Section

_ORDER: dict[Section, int] = {"tools": 0, "instructions": 1, "system": 1, "messages": 2}
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_IN_MEMORY = "10m"  # what OpenAI's shorter retention comes to


class Usage(Struct, frozen=True):
    """What one request does with the cache, in tokens."""

    total: int
    read: int
    written: int  # stored at a marker, which may cost extra; automatic caching stores for free
    shared: int  # the longest prefix in common with an earlier request, whatever the contract makes of it
    expired: int = 0  # what would have been read too, had no entry expired
    nearest: object = None  # the `sender` of the latest request that shares `shared` tokens

    @property
    def plain(self) -> int:
        return self.total - self.read - self.written


class Cache:
    """What a provider remembers of the requests so far. Each model has a cache of its own."""

    def __init__(self) -> None:
        self._trees: dict[tuple[str | None, str], Node] = {}

    def send(self, request: Encoded, at: float | None = None, sender: object = None) -> Usage:
        """Serve a request at a time in seconds. Without times nothing expires."""
        contract = request.contract
        tree = self._trees.setdefault((contract.platform, contract.model), Node("", 0))
        automatic = contract.automatic and not (contract.markers_end_automatic and request.breakpoints)
        stops = () if automatic else [request.ends[point.block] for point in request.breakpoints]
        path, shared, nearest = tree.insert(request.tokens, stops, sender, spans=contract.automatic)
        read, unexpired, stored = (_serve_prefix if automatic else _serve_markers)(request, path, at)
        return Usage(request.total, read, max(stored - read, 0), shared, unexpired - read, nearest)


def reuse(first: Encoded, second: Encoded) -> Usage:
    """What `second` does with a cache that holds only `first`."""
    cache = Cache()
    cache.send(first)
    return cache.send(second)


def usable(request: Encoded, shared: int) -> int:
    """How much of a cached prefix the contract lets a request read."""
    contract = request.contract
    length = min(shared, request.total - contract.recomputes_last) // contract.step * contract.step
    # Where our count is an estimate, the prefix has the benefit of the doubt.
    return length if contract.caches and length * contract.ratio[1] >= contract.minimum else 0


def _serve_prefix(request: Encoded, path: list[Node], at: float | None) -> tuple[int, int, int]:
    keys = keys_of(request)
    expiry = _expiry(request, request.prompt.parameters.get("prompt_cache_retention", ""), at)
    alive = known = 0
    for node in path:
        before = node.expires.get(keys)
        if before is not None:
            known = node.end
            if at is None or before >= at:
                alive = node.end
        if before is None or before < expiry:
            node.expires[keys] = expiry
    return usable(request, alive), usable(request, known), 0


def _serve_markers(request: Encoded, path: list[Node], at: float | None) -> tuple[int, int, int]:
    nodes = {node.end: node for node in path}
    keys = {section: keys_of(request, section) for section in _ORDER}
    blocks = request.prompt.blocks
    alive = known = stored = 0
    for index, ttl in sorted(_lookups(request).items(), reverse=True):
        node, key = nodes.get(request.ends[index]), keys[blocks[index].section]
        if node and key in node.expires:
            known = known or node.end
            if at is None or node.expires[key] >= at:
                alive = node.end
                node.expires[key] = max(node.expires[key], _expiry(request, ttl, at))
                break
    for point in request.breakpoints[-request.contract.max_writes :]:
        end, key = request.ends[point.block], keys[blocks[point.block].section]
        if usable(request, end):
            nodes[end].expires[key] = max(nodes[end].expires.get(key, -math.inf), _expiry(request, point.ttl, at))
            stored = max(stored, usable(request, end))
    return usable(request, alive), usable(request, known), stored


def _lookups(request: Encoded) -> dict[int, str]:
    """The blocks at whose ends the provider looks for an earlier write, each with the TTL that a hit renews."""
    contract, blocks = request.contract, request.prompt.blocks
    found: dict[int, str] = {}
    for point in reversed(request.breakpoints):
        earlier = range(point.block - 1, -1, -1)
        if point.implicit:
            ends = [index for index in earlier if ends_message(blocks, index)]
            opening = next((index for index, block in enumerate(blocks) if block.role in ("user", "assistant")), 0)
            tried = ends[: contract.lookback] + ([opening - 1] if opening else [])
        elif contract.implicit_marker:
            tried = []
        else:  # a run of tool results counts as one block
            tried = [i for i in earlier if not blocks[i].role == blocks[i + 1].role == "tool"][: contract.lookback - 1]
        found |= dict.fromkeys([point.block, *tried], point.ttl)
    return found


def keys_of(request: Encoded, section: Section = "messages") -> frozenset[tuple[str, str]] | None:
    """The parameters that an entry ending in `section` depends on."""
    return frozenset(
        (name, value)
        for name, value in request.prompt.parameters.items()
        if (lost := request.contract.loses(name)) and _ORDER[lost] <= _ORDER[section]
    ) or None  # fmt: skip


def _expiry(request: Encoded, ttl: str, at: float | None) -> float:
    if at is None:
        return math.inf
    contract = request.contract
    if not ttl and request.breakpoints and contract.ttls:
        ttl = contract.ttls[0]
    ttl = _IN_MEMORY if ttl.replace("-", "_") == "in_memory" else ttl
    asked = re.fullmatch(r"(\d{1,9})([smh])", ttl)
    return at + (int(asked[1]) * _SECONDS[asked[2]] if asked else contract.lifetime or math.inf)
