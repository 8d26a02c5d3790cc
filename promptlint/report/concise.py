"""One line for each finding."""

from click import style

from promptlint.prompt import Finding
from promptlint.report.closing import closing_lines
from promptlint.report.text import printable
from promptlint.report.view import Report

COLORS = {"error": "red", "warning": "yellow", "info": "cyan"}


def render(report: Report) -> str:
    lines = [f"{report.place(each.span)}: {title(each)} {printable(each.message)}" for each in report.findings]
    return "".join(f"{line}\n" for line in lines + closing_lines(report))


def title(finding: Finding) -> str:
    return style(f"{finding.severity}[{finding.rule}]", COLORS[finding.severity], bold=True)
