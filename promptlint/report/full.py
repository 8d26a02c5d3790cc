"""Each finding with its source line, its trace and its repair."""

from collections.abc import Iterator
from unicodedata import combining, east_asian_width

from click import style

from promptlint.prompt import Finding, Span
from promptlint.quoting import whole_line
from promptlint.report.closing import closing_lines
from promptlint.report.concise import COLORS, title
from promptlint.report.text import printable
from promptlint.report.view import Report, describe_tokens
from promptlint.result import Quote
from promptlint.source.files import PYTHON_SUFFIXES

# Prompts are often one very long line: show this many characters before, of and after the span.
BEFORE, MARKED, AFTER = 70, 60, 40


def render(report: Report) -> str:
    lines = [line for finding in report.findings for line in _finding(finding, report)]
    if lines and not report.quiet:
        lines.append(
            "`promptlint rule NAME` explains a rule. `# promptlint: ignore[NAME] -- reason` silences a finding."
        )
    return "".join(f"{line}\n" for line in lines + closing_lines(report))


def _finding(finding: Finding, report: Report) -> Iterator[str]:
    span = finding.span
    margin = " " * len(str(span.line))
    yield f"{title(finding)}: {style(printable(finding.message), bold=True)}"
    yield f"{margin}{_frame('-->')} {report.place(span)}"
    if quote := _quote(span, report):
        before, marked, after = _shortened(quote)
        underline = f"{'^' * max(_width(marked), 1)} {printable(finding.label)}".rstrip()
        yield _frame(f"{margin} |")
        yield f"{_frame(f'{span.line} |')} {printable(before + marked + after)}".rstrip()
        yield f"{_frame(f'{margin} |')} {' ' * _width(before)}{style(underline, COLORS[finding.severity], bold=True)}"
        yield _frame(f"{margin} |")
    notes = [f"{report.place(step.span, column=False)}: {step.message}" for step in finding.trace]
    notes += [describe_tokens(finding.tokens)] if finding.tokens else []
    for note in (*notes, *finding.notes, *finding.assumes):
        yield f"{margin} {_frame('=')} {printable(note)}"
    yield f"{style('help', 'green', bold=True)}: {printable(finding.help)}"
    yield ""


def _frame(text: str) -> str:
    return style(text, "blue", bold=True)


def _quote(span: Span, report: Report) -> Quote | None:
    if not span.path.endswith(PYTHON_SUFFIXES):
        return report.result.quotes.get(span)
    return next((whole_line(line, span) for line in report.files.lines_at(span)), None)


def _shortened(quote: Quote) -> list[str]:
    before, marked, after = quote.before, quote.marked[:MARKED], quote.marked[MARKED:] + quote.after
    before = before if len(before) <= BEFORE else f"...{before[-BEFORE:]}"
    after = after if len(after) <= AFTER else f"{after[:AFTER]}..."
    return [piece.replace("\t", "    ") for piece in (before, marked, after)]


def _width(text: str) -> int:
    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in printable(text))
