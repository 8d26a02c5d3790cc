"""GitHub Actions: workflow commands that annotate a pull request, and the job summary."""

from promptlint.prompt import Finding
from promptlint.report.closing import what_was_found, what_was_seen
from promptlint.report.text import as_markdown, printable
from promptlint.report.view import Report, explanation, lost_tokens, worst_first

WORKSPACE = "GITHUB_WORKSPACE"
SUMMARY_BYTES = 900_000  # GitHub drops a step's summary of more than 1 MiB
_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}


def render(report: Report) -> str:
    # GitHub shows only the first ten annotations of each level.
    lines = [_annotation(finding, report) for finding in worst_first(report.findings)]
    for error in report.result.errors:
        properties = {"file": report.repository_path(error.path, WORKSPACE), "title": "promptlint"}
        lines.append(_command("error", properties, [f"{report.path(error.path)}: {error.message}"]))
    if not report.quiet:
        lines += [what_was_found(report), what_was_seen(report.result)]
    return "".join(f"{line}\n" for line in lines)


def job_summary(report: Report) -> str:
    rows = [
        _row(
            f"{lost_tokens(finding):,}" if finding.tokens else "",
            f"{finding.severity}: {finding.rule}",
            report.place(finding.span, column=False),
            finding.message,
            finding.help,
        )
        for finding in worst_first(report.findings)
    ]
    rows += (_row("", "error", report.path(error.path), error.message, "") for error in report.result.errors)
    lines = ["## promptlint", "", f"{what_was_found(report)} {what_was_seen(report.result)}.", ""]
    if rows:
        lines += ["| tokens lost per request | rule | where | what | repair |", "| ---: | --- | --- | --- | --- |"]
    room = SUMMARY_BYTES
    for index, row in enumerate(rows):
        room -= len(row.encode()) + 1
        if room < 0:
            lines += ["", f"{len(rows) - index:,} more are in the job's log."]
            break
        lines.append(row)
    return "\n".join(lines) + "\n\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(as_markdown, cells))} |"


def _annotation(finding: Finding, report: Report) -> str:
    span = finding.span
    properties: dict[str, object] = {"file": report.repository_path(span.path, WORKSPACE)}
    if span.cell:  # a cell's lines are not the lines of the notebook's JSON
        properties |= {"line": 1}
    elif span.line == span.end_line:
        properties |= {"line": span.line, "endLine": span.line, "col": span.column, "endColumn": span.end_column}
    else:
        properties |= {"line": span.line, "endLine": span.end_line}
    trace = [f"{report.place(step.span, column=False)}: {step.message}" for step in finding.trace]
    lines = [f"{report.place(span)}: {finding.message}", *trace, *explanation(finding)]
    return _command(_LEVELS[finding.severity], {**properties, "title": finding.rule}, lines)


def _command(level: str, properties: dict[str, object] | dict[str, str], lines: list[str]) -> str:
    pairs = (f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items())
    return f"::{level} {','.join(pairs)}::{'%0A'.join(map(_data, lines))}"


def _data(text: str) -> str:
    return "%0A".join(map(printable, text.replace("%", "%25").replace("\r", "%0D").split("\n")))
