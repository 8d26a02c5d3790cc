"""Each turn drops or edits early messages of the history, so the next turn can't reuse it."""

from collections.abc import Iterator

from promptlint.caching.witness import LARGE_WINDOW, Witness
from promptlint.prompt import Grade, Step
from promptlint.rule import Fault, rule

# For each kind of rewrite: what it does, and the repair.
_REWRITES = {
    "window": (
        "a sliding window drops the oldest message on every turn",
        "trim in steps: let the history grow to a limit, then cut it to about half of that",
    ),
    "edit": (
        "old messages are edited as the conversation grows",
        "edit in steps: wait until the history is over a budget, then edit many messages at once and keep those edits",
    ),
    "hoist": (
        "system messages from anywhere in the conversation are gathered at the front",
        "move only the leading ones, and send a later one where it stands, as a user message if need be",
    ),
}


@rule("history-rewrite", rank=70)
def check(witness: Witness) -> Iterator[Fault]:
    for rewrite in witness.rewrites:
        what, advice = _REWRITES[rewrite.kind]
        loss = witness.loss(switched="history")
        is_backed = sum(doubt.grade for doubt in loss.doubts) <= Grade.SUGGESTED
        is_backed &= (rewrite.keeps or 0) < LARGE_WINDOW
        own = [] if any(step.span == rewrite.span for step in rewrite.trace) else [Step(rewrite.span, what)]
        yield Fault(
            witness,
            "warning" if rewrite.proven and is_backed and not witness.request.sends_once else "info",
            rewrite.span,
            f"{what}, so the history can't be reused from there on",
            advice,
            "changes what was already sent",
            [*own, *rewrite.trace],
            tokens=loss.tokens,
            doubts=loss.doubts,
        )
