"""One prompt as the cache sees it when it is sent again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from promptlint.caching.prices import cost_per_thousand
from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import is_fresh
from promptlint.caching.witness_samples import history_tokens, ttl_of
from promptlint.prompt import Block, Hole, Part, Request, Text, Tokens

State = Literal["reused", "uncached", "changing", "stranded"]
MEANINGS: dict[State, str] = {
    "reused": "read from the cache",
    "uncached": "the same, but not cached",
    "changing": "new in each request",
    "stranded": "the same, but after a change",
}
ASSUMPTION = "Costs are for the input of 1,000 requests, with a warm cache and write premiums included."


@dataclass(frozen=True)
class Segment:
    """A stretch of a prompt that shares one fate."""

    role: str
    state: State
    tokens: int
    text: str  # with each value as `{its description}`
    hole: Hole | None = None  # the value, where the segment is one that changes
    marked: bool = False  # a marker follows it


@dataclass(frozen=True)
class Cost:
    """Dollars for 1,000 requests."""

    now: float
    repaired: float


@dataclass(frozen=True)
class PromptMap:
    request: Request
    provider: str
    minimum: int
    tokens: Tokens
    segments: tuple[Segment, ...]
    cost: Cost | None
    notes: tuple[str, ...]

    @property
    def first_change(self) -> Hole | None:
        return next((segment.hole for segment in self.segments if segment.hole), None)

    @property
    def lost(self) -> int:
        return self.tokens.lost

    @property
    def length(self) -> int:
        """The tokens of all segments, which leave out the framing of messages."""
        return max(sum(segment.tokens for segment in self.segments), 1)


def map_prompts(witnesses: Iterable[Witness]) -> list[PromptMap]:
    """One map for each different prompt of a call. The costliest come first; an unknown price ranks by tokens."""
    distinct = {(each.request.span, each.outline): each for each in reversed(list(witnesses)) if each.request.blocks}
    maps = [_map(witness) for witness in distinct.values()]

    def rank(each: PromptMap) -> tuple[object, ...]:
        wasted = each.cost.now - each.cost.repaired if each.cost else 0
        return -wasted, -each.lost, -each.tokens.total, each.request.span

    return sorted(maps, key=rank)


def _map(witness: Witness) -> PromptMap:
    tokens, contract = witness.loss().tokens, witness.contract
    segments = _merged(_segments(witness, tokens.reusable))
    notes: tuple[str, ...] = (*witness.caveats(tokens), *filter(None, [witness.request.reason]))
    if contract.markers == "required" and not (witness.markers or witness.request.adds_markers):
        is_unsure = witness.hides_markers or contract.disputed
        outcome = "these figures assume that nothing is cached" if is_unsure else "this model needs one"
        notes = (f"no marker can be seen, and {outcome}", *notes)
    return PromptMap(witness.request, contract.name, contract.minimum, tokens, segments, _cost(witness, tokens), notes)


def _segments(witness: Witness, reusable: int) -> Iterator[Segment]:
    layout, offset, broken = witness.layout, 0, False
    blocks = [*layout.head, *filter(None, [layout.history]), *layout.tail]
    for position, block in enumerate(blocks):
        is_new_turn = position > len(layout.head)
        broken = broken or (block.is_history and bool(witness.rewrites))
        marked = bool(block.markers) or (block is blocks[-1] and witness.request.top_marker is not None)
        runs = list(_runs(witness, block))
        for index, (hole, tokens, text) in enumerate(runs, 1):
            state: State = "changing" if hole or is_new_turn else "stranded" if broken else "uncached"
            if state == "uncached" and offset + tokens / 2 < reusable:
                state = "reused"
            yield Segment(_role(block), state, tokens, text, hole, marked and index == len(runs))
            offset, broken = offset + tokens, broken or hole is not None
    for block in witness.uncached_blocks:
        for hole, tokens, text in _runs(witness, block):
            yield Segment("instructions", "changing" if hole else "uncached", tokens, text, hole)


def _merged(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """Neighbours that differ only in their text, as a list of tools does, are one segment."""
    merged: list[Segment] = []
    for each in segments:
        last = merged[-1] if merged else None
        if last and (last.role, last.state) == (each.role, each.state) and not (last.marked or last.hole or each.hole):
            merged[-1] = replace(each, tokens=last.tokens + each.tokens, text=f"{last.text}\n{each.text}")
        else:
            merged.append(each)
    return tuple(merged)


def _runs(witness: Witness, block: Block) -> Iterator[tuple[Hole | None, int, str]]:
    """Each changing value of a block, and each stretch between them, with its length and its text."""
    if block.is_history:
        rewritten = ", which each turn rewrites" if witness.rewrites else ""
        yield None, history_tokens(witness.contract), f"{{the earlier messages{rewritten}}}"
        return
    for hole, run in groupby(block.parts, key=_as_changing):
        parts = list(run)
        yield hole, witness.encoder.count(witness.sampler().text(parts)), "".join(map(_spelling, parts))


def _as_changing(part: Part) -> Hole | None:
    return part if isinstance(part, Hole) and is_fresh(part) else None


def _spelling(part: Part) -> str:
    return part.text if isinstance(part, Text) else f"{{{part.origin.description}}}"


def _role(block: Block) -> str:
    return "tools" if block.section == "tools" else block.role or "prompt"


def _cost(witness: Witness, tokens: Tokens) -> Cost | None:
    contract, sent = witness.contract, witness.sent()
    scale = sum(contract.ratio) / 2

    def price(read: int, written: int) -> float | None:
        plain = (tokens.total - read - written) * scale
        ttl = ttl_of(witness.markers)
        return cost_per_thousand(contract, read=read * scale, written=written * scale, plain=plain, ttl=ttl)

    now = repaired = price(sent.read, sent.written)
    if tokens.achievable > tokens.reusable:
        # Where a marker follows the conversation, or the provider sets one itself, the new turn is written.
        writes_tail = contract.implicit_marker or (witness.layout.history is not None and not contract.automatic)
        repaired = price(tokens.achievable, (tokens.total - tokens.achievable) * writes_tail)
    return None if now is None or repaired is None else Cost(now, repaired)
