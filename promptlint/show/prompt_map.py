"""One prompt as the cache sees it when it is sent again."""

from collections.abc import Iterable
from dataclasses import dataclass

from promptlint.caching.prices import cost_per_thousand
from promptlint.caching.witness import Witness
from promptlint.caching.witness_samples import ttl_of
from promptlint.config import Config
from promptlint.inventory import Reading, tokens_of
from promptlint.prompt import Hole, Request, Tokens
from promptlint.rule import run_rules
from promptlint.show.segments import Segment, is_unknown, segments_of

ASSUMPTION = "Costs are for the input that is seen, in 1,000 requests, with a warm cache and write premiums included."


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
    tokens: Tokens  # as in a finding, with assumed lengths
    seen: Tokens  # without the unknown segments
    segments: tuple[Segment, ...]
    cost: Cost | None
    notes: tuple[str, ...]

    @property
    def first_change(self) -> Hole | None:
        return next((segment.hole for segment in self.segments if segment.hole), None)

    @property
    def lost(self) -> int:
        return self.seen.lost

    @property
    def length(self) -> int:
        """The tokens of all segments, which leave out the framing of messages."""
        return max(sum(segment.tokens for segment in self.segments), 1)


def map_prompts(witnesses: Iterable[tuple[Witness, Config]]) -> list[PromptMap]:
    """One map for each different prompt of a call. The costliest come first; an unknown price ranks by tokens."""
    distinct = {(each.request.span, each.outline): (each, config) for each, config in reversed(list(witnesses))}
    maps = [_map(*pair) for pair in distinct.values()]

    def rank(each: PromptMap) -> tuple[object, ...]:
        wasted = each.cost.now - each.cost.repaired if each.cost else 0
        return -wasted, -each.lost, -each.seen.total, each.request.span

    return sorted(maps, key=rank)


def _map(witness: Witness, config: Config) -> PromptMap:
    request, contract = witness.request, witness.contract
    reason = tuple(filter(None, [request.reason]))
    tokens = tokens_of(witness)
    if not tokens.total:
        whole = (Segment("prompt", "unknown", 0, "{what could not be followed}"),)
        return PromptMap(request, contract.name, contract.minimum, tokens, tokens, whole, None, reason)

    # Where something can't be seen, `check` knows best whether a loss is real.
    is_unproven = tokens.lost > 0 and _leaves_doubt(witness) and not _has_a_warning(witness, config)
    needs_marker = not (contract.automatic or request.adds_markers or tokens.reusable)
    may_be_marked = is_unproven and needs_marker and (witness.hides_markers or witness.project_sets_markers)
    segments = segments_of(witness, tokens.reusable, may_be_marked=may_be_marked)
    seen = _seen(tokens, segments, 0 if is_unproven else tokens.lost)

    notes = [*witness.caveats(tokens), *reason]
    if may_be_marked:
        notes.insert(0, "it may get markers that can't be seen, so what it reuses is unknown")
    elif contract.markers == "required" and not (witness.markers or request.adds_markers):
        outcome = "these figures assume that nothing is cached" if contract.disputed else "this model needs one"
        notes.insert(0, f"no marker can be seen, and {outcome}")
    has_fixed_text = any(segment.state not in ("unknown", "changing") for segment in segments)
    is_priced = seen.total and (has_fixed_text or seen.total == tokens.total) and not request.assumed
    cost = _cost(witness, tokens, seen) if is_priced else None
    return PromptMap(request, contract.name, contract.minimum, tokens, seen, segments, cost, tuple(notes))


def _leaves_doubt(witness: Witness) -> bool:
    first = witness.layout.first_fresh
    is_partial = witness.request.status != "resolved" or witness.hides_markers or bool(witness.contract.disputed)
    is_unmeasured = witness.layout.history is not None or any(map(is_unknown, witness.layout.parts))
    return is_partial or is_unmeasured or bool(first and not first.hole.proven)


def _has_a_warning(witness: Witness, config: Config) -> bool:
    return any(finding.severity != "info" for finding in run_rules(*Reading.of(witness, config)))


def _seen(tokens: Tokens, segments: tuple[Segment, ...], lost: int) -> Tokens:
    def length(*states: str) -> int:
        return sum(segment.tokens for segment in segments if segment.state in states)

    if not any(segment.state == "unknown" for segment in segments):
        return Tokens(tokens.reusable, tokens.reusable + lost, tokens.total, tokens.exact)
    reusable = min(tokens.reusable, length("reused"))
    achievable = reusable + min(lost, length("uncached", "stranded"))
    return Tokens(reusable, achievable, length("reused", "uncached", "stranded", "changing"), False)


def _cost(witness: Witness, tokens: Tokens, seen: Tokens) -> Cost | None:
    contract = witness.contract
    scale = sum(contract.ratio) / 2

    def price(read: int, written: int) -> float | None:
        plain = (seen.total - read - written) * scale
        ttl = ttl_of(witness.markers)
        return cost_per_thousand(contract, read=read * scale, written=written * scale, plain=plain, ttl=ttl)

    unseen_and_unread = (tokens.total - tokens.reusable) - (seen.total - seen.reusable)
    now = repaired = price(seen.reusable, max(witness.sent().written - unseen_and_unread, 0))
    if seen.lost:
        # Where a marker follows the conversation, or the provider sets one itself, the new turn is written.
        writes_tail = contract.implicit_marker or (witness.layout.history is not None and not contract.automatic)
        repaired = price(seen.achievable, (seen.total - seen.achievable) * writes_tail)
    return None if now is None or repaired is None else Cost(now, min(now, repaired))
