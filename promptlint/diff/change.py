"""What a change does to one prompt: once, when it ships, and from then on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from promptlint.caching.simulation import reuse
from promptlint.caching.witness import WORTHWHILE_SHARE, WORTHWHILE_TOKENS, Witness
from promptlint.diff.matching import match
from promptlint.inventory import Reading, paths_of, tokens_of
from promptlint.lint import Judge
from promptlint.prompt import Finding, Request, Span, Tokens

Verdict = Literal["worse", "better", "same"]
_WORST_FIRST: tuple[Verdict, ...] = ("worse", "better", "same")


@dataclass(frozen=True)
class Change:
    request: Request
    minimum: int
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
    unread: Sequence[str] = ()  # the submodules that could not be compared

    @property
    def regressions(self) -> int:
        return sum(change.verdict == "worse" for change in self.changes)


def compare(old: Sequence[Reading], new: Sequence[Reading], old_judge: Judge, new_judge: Judge) -> Comparison:
    before, after = ({each: one.config for one in side for each in one.witnesses()} for side in (old, new))
    pairs, removed, added = match(list(before), list(after))

    def is_wanted(request: Request) -> bool:
        return any(map(new_judge.files.is_named, paths_of(request)))

    distinct = {
        (two.request.span, one.outline, two.outline): (one, two) for one, two in pairs if is_wanted(two.request)
    }
    changes = [
        _change(one, two, old_judge.faults(one, before[one]), new_judge.faults(two, after[two]))
        for one, two in distinct.values()
    ]
    changes.sort(key=lambda each: (_WORST_FIRST.index(each.verdict), -each.recomputed, each.request.span))
    worst: dict[object, Change] = {}  # the branches of one prompt are one change
    for change in changes:
        worst.setdefault((change.request.span, change.request.callers, change.request.model), change)

    def places(witnesses: list[Witness]) -> list[Span]:
        requests = (each.request for each in witnesses if is_wanted(each.request))
        return sorted({request.callers[0].span if request.callers else request.span for request in requests})

    return Comparison(list(worst.values()), places(added), places(removed))


def _change(old: Witness, new: Witness, old_faults: list[Finding], new_faults: list[Finding]) -> Change:
    old_rules, new_rules = ({fault.rule: fault for fault in faults} for faults in (old_faults, new_faults))
    brought = tuple(fault for name, fault in new_rules.items() if name not in old_rules)
    before, after = tokens_of(old), tokens_of(new)
    if not (before.total and after.total):  # what can't be seen is neither better nor worse
        return Change(new.request, new.contract.minimum, 0, before, after, "worse" if brought else "same", brought)
    first, second = old.render(old.sampler(second=False)), new.render(new.sampler())
    shared = reuse(old.encoder.encode(first), new.encoder.encode(second)).shared
    first_fresh = new.layout.first_fresh
    repeats = not new.request.sends_once and (first_fresh is None or first_fresh.hole.proven)
    verdict: Verdict = "same"
    if (repeats and _reuses_less(before, after)) or (brought and not _reuses_less(after, before)):
        verdict = "worse"
    elif _reuses_less(after, before) or old_rules.keys() - new_rules.keys():
        verdict = "better"
    return Change(new.request, new.contract.minimum, shared, before, after, verdict, brought)


def _reuses_less(before: Tokens, after: Tokens) -> bool:
    """Whether much more is computed on each request, and not just because the prompt grew or shrank."""
    extra = (after.total - after.reusable) - (before.total - before.reusable)
    is_large = extra >= max(WORTHWHILE_TOKENS, after.total * WORTHWHILE_SHARE)
    return is_large and (after.reusable < before.reusable or after.lost > before.lost)
