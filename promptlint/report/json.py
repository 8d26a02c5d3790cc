"""One JSON document with everything, `info` included."""

from collections import Counter
from typing import get_args

from msgspec.structs import asdict

from promptlint.prompt import Finding, Status
from promptlint.report.text import as_json
from promptlint.report.view import Report

SCHEMA = 1


def render(report: Report) -> str:
    result = report.result
    severities = Counter(finding.severity for finding in result.findings)
    statuses = Counter(prompt.status for prompt in result.prompts)
    return as_json(
        {
            "schema": SCHEMA,
            "findings": [_finding(finding, report) for finding in result.findings],
            "prompts": [
                report.location(prompt.span) | {key: value for key, value in asdict(prompt).items() if key != "span"}
                for prompt in result.prompts
            ],
            "errors": [{"path": report.path(error.path), "message": error.message} for error in result.errors],
            "summary": {
                "files": result.files,
                "findings": {severity: severities[severity] for severity in ("error", "warning", "info")},
                "requests": {status: statuses[status] for status in get_args(Status)},
                "suppressed": result.suppressed,
                "baselined": result.baselined,
                "fixed": result.fixed,
            },
        }
    )


def _finding(finding: Finding, report: Report) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        **report.location(finding.span),
        "end_line": finding.span.end_line,
        "end_column": finding.span.end_column,
        "trace": [report.location(step.span) | {"message": step.message} for step in finding.trace],
        "tokens": asdict(finding.tokens) if finding.tokens else None,
        "notes": finding.notes,
        "assumes": finding.assumes,
        "fixable": finding.repair is not None,
    }
