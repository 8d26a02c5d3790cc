"""The sentences that the terminal and the page both show."""

from promptlint.prompt import Hole
from promptlint.report.view import Report, describe_tokens
from promptlint.show.prompt_map import PromptMap
from promptlint.show.segments import Segment


def heading(prompt: PromptMap, report: Report) -> tuple[str, str]:
    """Where a prompt is sent, and to what."""
    request = prompt.request
    caller = f", from {report.place(request.callers[0].span, column=False)}" if request.callers else ""
    model = request.model or prompt.provider
    assumed = "; its way to a model was not followed" if request.assumed else ""
    return report.place(request.span, column=False), f"{model}{caller}{assumed}"


def facts(prompt: PromptMap, report: Report) -> list[str]:
    tokens = prompt.seen
    if not tokens.total:
        return [f"what it reuses is unknown; the minimum is {prompt.minimum:,}"]
    about = "" if tokens.exact else "about "
    reuse = f"reusable {tokens.reusable:,} of {about}{tokens.total:,} tokens"
    scope = "of what is seen: " if any(segment.state == "unknown" for segment in prompt.segments) else ""
    lines = [f"{scope}{describe_tokens(tokens) if prompt.lost else reuse}; the minimum is {prompt.minimum:,}"]
    if prompt.first_change:
        lines.append(f"first change: {_origin(prompt.first_change, report)}")
    if prompt.cost:
        repaired = f" now, {dollars(prompt.cost.repaired)} once repaired" if prompt.lost else ""
        lines.append(f"per 1,000 requests: {dollars(prompt.cost.now)}{repaired}")
    return lines


def length(segment: Segment) -> str:
    return "?" if segment.state == "unknown" else f"{segment.tokens:,}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.3f}"


def excerpt(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} … {text[-(limit // 3 - 3) :]}"


def _origin(hole: Hole, report: Report) -> str:
    place = report.place(hole.origin.span, column=False)
    return f"{hole.origin.description}, from {place}, which {'lasts' if hole.proven else 'may last only'} one request"
