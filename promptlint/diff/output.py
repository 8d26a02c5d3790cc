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
        once = f"keeps the first {counted(change.shared, 'token')}, recomputes {change.recomputed:,}"
        lines.append(f"  once:    {once if change.before.total and change.after.total else 'unknown'}")
        lines.append(f"  lasting: reuses {_steady(change)}")
        for fault in change.new_faults:
            lines.append(f"  new:     {report.place(fault.span)}: {fault.rule}: {printable(fault.message)}")
        lines.append("")
    for word, spans in (("added", comparison.added), ("removed", comparison.removed)):
        lines += (f"{word}: {report.place(span, column=False)}" for span in spans)
    return "".join(
        f"{line.rstrip()}\n" for line in (*lines, *map(printable, _left_out(comparison, report)), _summary(comparison))
    )


def markdown(comparison: Comparison, report: Report) -> str:
    lines = ["## Effect on the prompt cache", "", _summary(comparison), ""]
    lines += (f"{as_markdown(line)}\n" for line in _left_out(comparison, report))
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
            "minimum": change.minimum,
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
    unread = {"unread_submodules": list(map(report.path, comparison.unread))} if comparison.unread else {}
    return as_json({"schema": 1, "changes": changes, "added": added, "removed": removed, **unread})


def _left_out(comparison: Comparison, report: Report) -> list[str]:
    cause = "it is not checked out, or lacks its old commit"
    return [f"The submodule {report.path(path)} was not compared: {cause}." for path in comparison.unread]


def _place(change: Change, report: Report) -> str:
    request = change.request
    spans: list[Span] = [request.span, *(step.span for step in request.callers[:1])]
    return ", from ".join(report.place(span, column=False) for span in spans)


def _steady(change: Change) -> str:
    before, after = (
        f"{each.reusable:,} of {each.total:,}" if each.total else "an unknown number of"
        for each in (change.before, change.after)
    )
    return f"{after} tokens (was {before.removesuffix(' of')})"


def _summary(comparison: Comparison) -> str:
    if not comparison.changes:
        return "No prompt changed."
    regressions = comparison.regressions
    return f"{counted(len(comparison.changes), 'prompt')} changed, {regressions or 'none'} for the worse."
