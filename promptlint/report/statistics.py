"""`--statistics`: a count for each rule, in place of the findings."""

from collections import Counter

from promptlint.report.closing import closing_lines
from promptlint.report.text import as_json
from promptlint.report.view import Report


def render(report: Report, *, in_json: bool) -> str:
    counts = Counter(sorted(finding.rule for finding in report.findings)).most_common()
    if in_json:
        return as_json([{"rule": rule, "count": count} for rule, count in counts])
    width = len(str(len(report.findings)))
    lines = [f"{count:>{width}}\t{rule}" for rule, count in counts]
    return "".join(f"{line}\n" for line in lines + closing_lines(report))
