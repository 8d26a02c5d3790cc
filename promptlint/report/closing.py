"""The lines that end a report for people: what couldn't be read, what was found, and what was seen."""

from collections import Counter
from typing import get_args

from click import style

from promptlint.prompt import Status
from promptlint.report.text import counted, printable
from promptlint.report.view import Report
from promptlint.result import Prompt, Result


def closing_lines(report: Report) -> list[str]:
    result = report.result
    lines = [
        f"{printable(report.path(error.path))}: {style('error', 'red', bold=True)}: {printable(error.message)}"
        for error in result.errors
    ]
    if report.quiet:
        return lines
    unseen = (prompt for prompt in result.prompts if prompt.status != "resolved" and report.shows_info(prompt.span))
    lines += (_why_unseen(prompt, report) for prompt in unseen)
    return [*lines, what_was_found(report), what_was_seen(result)]


def _why_unseen(prompt: Prompt, report: Report) -> str:
    to_model = f" to {prompt.model}" if prompt.model else ""
    return f"{report.place(prompt.span)}: {printable(f'{prompt.status} request{to_model}: {prompt.reason}')}"


def what_was_found(report: Report) -> str:
    result = report.result
    severities = Counter(finding.severity for finding in report.findings)
    found = [counted(severities[severity], severity) for severity in ("error", "warning") if severities[severity]]
    found += [f"{severities['info']:,} info"] if severities["info"] else []
    fixable = sum(finding.repair is not None for finding in report.findings)
    hidden_fixable = sum(finding.repair is not None for finding in result.findings) - fixable
    of_hidden = f", {hidden_fixable:,} fixable" if hidden_fixable else ""
    asides = {
        "fixed": result.fixed,
        "fixable with --fix": fixable,
        "in the baseline": result.baselined,
        "suppressed": result.suppressed,
        f"info hidden{of_hidden}, see --show-info": len(result.findings) - len(report.findings),
    }
    aside = "; ".join(f"{count:,} {what}" for what, count in asides.items() if count)
    unread = f" {counted(len(result.errors), 'file')} could not be read." if result.errors else ""
    head = f"Found {', '.join(found)}" if found else "No findings"
    return f"{head} in {counted(result.files, 'file')}{aside and f' ({aside})'}.{unread}"


def what_was_seen(result: Result) -> str:
    statuses = Counter(prompt.status for prompt in result.prompts)
    detail = ", ".join(f"{statuses[status]:,} {status}" for status in get_args(Status))
    return f"{counted(len(result.prompts), 'request')}: {detail}"
