"""Fill a request's holes with samples, once for a first request and once for the one that follows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from promptlint.caching.concrete import PlainBlock
from promptlint.caching.contract import Contract
from promptlint.caching.witness_layout import is_fresh
from promptlint.prompt import Block, Hole, Kind, Lifetime, Marker, Part, Text

HISTORY_TOKENS = 4000
INSTRUCTION_TOKENS = 1024
_UNKNOWN_TOKENS = 8

# The two of a pair differ in their first character, so that no part of a changing value counts as shared.
_SAMPLES = {
    Kind.CLOCK: ("2027-01-15 09:41:07", "15 January, 09:42:31"),
    Kind.UUID: ("3f2b8c1e-7a4d-4e09-b6c5-91d0e2f7a834", "c81d4e2e-bcf2-41e6-869b-7df92533d2db"),
    Kind.RANDOM: ("417", "862"),
    Kind.COUNTER: ("3", "4"),
    Kind.DATA: ("How do I return an order that arrived damaged?", "Which plan suits a team of twelve people?"),
}
_SHORT = ("one", "another")
_ORDERS = ("", "~")


def horizon_of(hole: Hole) -> Lifetime:
    """Which two requests differ in this value: the next turn's, another worker's, or another session's."""
    if is_fresh(hole):
        return Lifetime.REQUEST
    if hole.lifetime is Lifetime.SESSION and hole.origin.kind is not Kind.SET_ORDER:
        return Lifetime.SESSION
    return Lifetime.PROCESS


def history_tokens(contract: Contract) -> int:
    return max(HISTORY_TOKENS, 2 * contract.minimum)


def instruction_tokens(contract: Contract) -> int:
    """Long enough to be cached on their own."""
    return max(INSTRUCTION_TOKENS, contract.minimum, contract.step) + 256


def ttl_of(markers: Sequence[Marker]) -> str | None:
    """A block's marker as the simulation takes it."""
    return (markers[-1].ttl or "").strip("?") if markers else None


@dataclass(frozen=True)
class Sampler:
    """Renders the first or the second of two requests that are a `horizon` apart."""

    contract: Contract
    horizon: Lifetime
    second: bool

    def changes(self, part: Part) -> bool:
        if not isinstance(part, Hole) or is_fresh(part):
            return is_fresh(part)
        varies = part.origin.kind.is_order or part.lifetime in (Lifetime.PROCESS, Lifetime.SESSION)
        return varies and horizon_of(part) is self.horizon

    def text(self, parts: Iterable[Part]) -> str:
        return "".join(part.text if isinstance(part, Text) else self._fill(part) for part in parts)

    def block(self, block: Block) -> PlainBlock:
        role = "user" if block.is_history else block.role
        return PlainBlock(block.section, role, self.text(block.parts), block.continues, ttl_of(block.markers))

    def question(self) -> str:
        return _SAMPLES[Kind.DATA][self.second]

    def history(self, *, rewritten: bool = False, marker: str | None = None) -> PlainBlock:
        """All turns up to the first request's, in words of one token each."""
        differs = self.second and (rewritten or self.horizon is Lifetime.SESSION)
        text = ("text" if differs else "word") + " word" * (history_tokens(self.contract) - 1)
        return PlainBlock("messages", "user", text, marker=marker)

    def _fill(self, hole: Hole) -> str:
        kind = hole.origin.kind
        if kind.is_order:
            return _ORDERS[self.second and self.changes(hole)]
        other, usual = _SAMPLES.get(kind, _SHORT)[::-1]
        if hole.sample is not None:
            other, usual = (usual if other[0] == hole.sample[:1] else other), hole.sample
        elif kind is Kind.UNKNOWN and not self.changes(hole):
            usual += " word" * (_UNKNOWN_TOKENS - 1)
        elif kind is Kind.INSTRUCTIONS and not self.changes(hole):
            usual = " rule" * instruction_tokens(self.contract)
        return other if self.changes(hole) and not self.second else usual
