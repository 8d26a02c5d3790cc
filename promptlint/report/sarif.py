"""SARIF 2.1.0, as GitHub's code scanning reads it."""

import os
from importlib.metadata import version
from urllib.parse import quote

from promptlint.prompt import Finding, Span
from promptlint.report.github import WORKSPACE
from promptlint.report.text import as_json, printable
from promptlint.report.view import Report, explanation
from promptlint.rule import all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def render(report: Report) -> str:
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": rule.page, "markdown": rule.page},
        }
        for rule in all_rules().values()
    ]
    unread = [
        {
            "level": "error",
            "message": _message(error.message),
            "locations": [{"physicalLocation": _file(error.path, report)}],
        }
        for error in report.result.errors
    ]
    run = {
        "tool": {"driver": {"name": "promptlint", "version": version("promptlint-cache"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": unread}],
        "results": [_result(finding, fingerprint, report) for finding, fingerprint in report.fingerprinted()],
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _result(finding: Finding, fingerprint: str, report: Report) -> dict[str, object]:
    steps = [{"location": _location(step.span, report) | {"message": _message(step.message)}} for step in finding.trace]
    in_cell = [f"in cell {finding.span.cell}, line {finding.span.line}"] if finding.span.cell else []
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": _message(finding.message, *in_cell, *explanation(finding)),
        "locations": [_location(finding.span, report)],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}] if steps else [],
        "partialFingerprints": {"promptlint/v1": fingerprint},
    }


def _message(*lines: str) -> dict[str, str]:
    # `[text](target)` is a link in a SARIF message.
    return {"text": "\n".join(printable(line).replace("](", "\\](") for line in lines)}


def _file(path: str, report: Report) -> dict[str, object]:
    target = report.files.link_target(path) or path
    return {"artifactLocation": {"uri": quote(os.fsencode(report.repository_path(target, WORKSPACE)))}}


def _location(span: Span, report: Report) -> dict[str, object]:
    place = Span(span.path, 1, 1, 1, 1) if span.cell else span
    region = {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }
    return {"physicalLocation": _file(span.path, report) | {"region": region}}
