"""A comparison as text, as Markdown for a job summary, and as JSON."""

from click import style
from msgspec.structs import asdict

from promptlint.diff.change import Change, Comparison
from promptlint.prompt import Span
from promptlint.report.text import as_json, as_markdown, counted, printable
from promptlint.report.view import Report

SUMMARY_ROWS = 200
_COLORS = {"worse": "red", "better": "green", "same": None}


def text(comparison: Comparison, report: Report) -> str:
    lines = []
    for change in comparison.changes:
        verdict = style(change.verdict, _COLORS[change.verdict], bold=True)
        lines.append(f"{verdict}: {style(_place(change, report), bold=True)}  {printable(change.request.model or '')}")
        lines.append(f"  once:    keeps the first {counted(change.shared, 'token')}, recomputes {change.recomputed:,}")
        lines.append(f"  lasting: reuses {_steady(change)}")
        for fault in change.new_faults:
            lines.append(f"  new:     {report.place(fault.span)}: {fault.rule}: {printable(fault.message)}")
        lines.append("")
    for word, spans in (("added", comparison.added), ("removed", comparison.removed)):
        lines += (f"{word}: {report.place(span, column=False)}" for span in spans)
    return "".join(f"{line.rstrip()}\n" for line in (*lines, _summary(comparison)))


def markdown(comparison: Comparison, report: Report) -> str:
    lines = ["## Effect on the prompt cache", "", _summary(comparison), ""]
    if comparison.changes:
        lines.append("| lasting effect | prompt | tokens kept | recomputed once | reuses | new faults |")
        lines.append("| --- | --- | ---: | ---: | --- | --- |")
    for change in comparison.changes[:SUMMARY_ROWS]:
        faults = "; ".join(f"{each.rule} at {report.place(each.span, column=False)}" for each in change.new_faults)
        cells = (_place(change, report), f"{change.shared:,}", f"{change.recomputed:,}", _steady(change), faults)
        lines.append(f"| {change.verdict} | {' | '.join(map(as_markdown, cells))} |")
    if len(comparison.changes) > SUMMARY_ROWS:
        lines += ["", f"{len(comparison.changes) - SUMMARY_ROWS:,} smaller changes are left out."]
    return "\n".join(lines) + "\n\n"


def json(comparison: Comparison, report: Report) -> str:
    changes = [
        {
            **report.location(change.request.span),
            "callers": [report.location(step.span) for step in change.request.callers],
            "model": change.request.model,
            "shared_tokens": change.shared,
            "recomputed_tokens": change.recomputed,
            "before": asdict(change.before),
            "after": asdict(change.after),
            "verdict": change.verdict,
            "new_faults": [{"rule": fault.rule, **report.location(fault.span)} for fault in change.new_faults],
        }
        for change in comparison.changes
    ]
    added, removed = (list(map(report.location, spans)) for spans in (comparison.added, comparison.removed))
    return as_json({"schema": 1, "changes": changes, "added": added, "removed": removed})


def _place(change: Change, report: Report) -> str:
    request = change.request
    spans: list[Span] = [request.span, *(step.span for step in request.callers[:1])]
    return ", from ".join(report.place(span, column=False) for span in spans)


def _steady(change: Change) -> str:
    before, after = change.before, change.after
    return f"{after.reusable:,} of {after.total:,} tokens (was {before.reusable:,} of {before.total:,})"


def _summary(comparison: Comparison) -> str:
    if not comparison.changes:
        return "No prompt changed."
    regressions = comparison.regressions
    return f"{counted(len(comparison.changes), 'prompt')} changed, {regressions or 'none'} for the worse."
