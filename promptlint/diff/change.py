"""What a change does to one prompt: once, when it ships, and from then on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from promptlint.caching.simulation import reuse
from promptlint.caching.witness import WORTHWHILE_SHARE, WORTHWHILE_TOKENS, Witness
from promptlint.config import Config
from promptlint.diff.matching import match
from promptlint.prompt import Finding, Inventory, Request, Span, Tokens
from promptlint.rule import run_rules, witnesses_of

Verdict = Literal["worse", "better", "same"]
_WORST_FIRST: tuple[Verdict, ...] = ("worse", "better", "same")


@dataclass(frozen=True)
class Change:
    request: Request
    shared: int  # the leading tokens that the old and the new prompt have in common
    before: Tokens
    after: Tokens
    verdict: Verdict  # on reuse once the cache is warm again
    new_faults: tuple[Finding, ...]

    @property
    def recomputed(self) -> int:
        return max(self.after.total - self.shared, 0)


@dataclass(frozen=True)
class Comparison:
    """The changes are worst first."""

    changes: list[Change]
    added: list[Span]
    removed: list[Span]

    @property
    def regressions(self) -> int:
        return sum(change.verdict == "worse" for change in self.changes)


def compare(
    old: Inventory, new: Inventory, config: Config, selected: Collection[str], is_wanted: Callable[[Request], bool]
) -> Comparison:
    before, after = ([each for each in witnesses_of(side, config) if each.request.blocks] for side in (old, new))
    pairs, removed, added = match(before, after)

    def faults(witness: Witness) -> dict[str, Finding]:
        found = run_rules(Inventory((witness.request,), (), witness.project_sets_markers), config, selected)
        return {finding.rule: finding for finding in found if finding.severity != "info"}

    distinct = {
        (two.request.span, one.outline, two.outline): (one, two) for one, two in pairs if is_wanted(two.request)
    }
    changes = [_change(one, two, faults(one), faults(two)) for one, two in distinct.values()]
    changes.sort(key=lambda each: (_WORST_FIRST.index(each.verdict), -each.recomputed, each.request.span))
    worst: dict[object, Change] = {}  # the branches of one prompt are one change
    for change in changes:
        worst.setdefault((change.request.span, change.request.callers), change)

    def places(witnesses: list[Witness]) -> list[Span]:
        requests = (each.request for each in witnesses if is_wanted(each.request))
        return sorted({request.callers[0].span if request.callers else request.span for request in requests})

    return Comparison(list(worst.values()), places(added), places(removed))


def _change(old: Witness, new: Witness, old_faults: dict[str, Finding], new_faults: dict[str, Finding]) -> Change:
    first, second = old.render(old.sampler(second=False)), new.render(new.sampler())
    shared = reuse(old.encoder.encode(first), new.encoder.encode(second)).shared
    before, after = old.loss().tokens, new.loss().tokens
    brought = tuple(finding for name, finding in new_faults.items() if name not in old_faults)
    first_fresh = new.layout.first_fresh
    repeats = not new.request.sends_once and (first_fresh is None or first_fresh.hole.proven)
    verdict: Verdict = "same"
    if (repeats and _reuses_less(before, after)) or (brought and not _reuses_less(after, before)):
        verdict = "worse"
    elif _reuses_less(after, before) or old_faults.keys() - new_faults.keys():
        verdict = "better"
    return Change(new.request, shared, before, after, verdict, brought)


def _reuses_less(before: Tokens, after: Tokens) -> bool:
    """Whether much more is computed on each request, and not just because the prompt grew or shrank."""
    extra = (after.total - after.reusable) - (before.total - before.reusable)
    is_large = extra >= max(WORTHWHILE_TOKENS, after.total * WORTHWHILE_SHARE)
    return is_large and (after.reusable < before.reusable or after.lost > before.lost)
