"""GitLab's Code Quality report."""

from promptlint.report.text import as_json, printable
from promptlint.report.view import Report, digest

_SEVERITIES = {"error": "critical", "warning": "major", "info": "info"}


def render(report: Report) -> str:
    def issue(rule: str, message: str, fingerprint: str, severity: str, path: str, line: int) -> dict[str, object]:
        return {
            "description": printable(f"{rule}: {message}"),
            "check_name": rule,
            "fingerprint": fingerprint,
            "severity": _SEVERITIES[severity],
            "location": {"path": report.repository_path(path, "CI_PROJECT_DIR"), "lines": {"begin": line}},
        }

    issues = [
        issue(each.rule, each.message, name, each.severity, each.span.path, 1 if each.span.cell else each.span.line)
        for each, name in report.fingerprinted()
    ]
    for error in report.result.errors:
        issues.append(issue("unreadable-file", error.message, digest(error.path), "error", error.path, 1))
    return as_json(issues)
