"""What a report may quote of a data file. Such a file may hold secrets beside a prompt, so only what is sent."""

import re
from collections.abc import Iterable, Sequence

from promptlint.caching.prefix import common_prefix_len
from promptlint.prompt import Finding, Request, Span, Text
from promptlint.result import Quote
from promptlint.source.files import PYTHON_SUFFIXES, ProjectFiles

# Code rather than data: a field of `format`, `%`, `string.Template` or Jinja, and a suppression.
_CODE = re.compile(r"\{[^\"'\n]*\}|\$\{?\w+\}?|%(?:\(\w+\))?[sdr]|#-?\s*promptlint:\s*ignore\b[\w\s,\[\]-]*")
_OPENING, _CLOSING = re.compile(r"\{[{%]-?[^{}\"']*$"), re.compile(r"[^{}\"']*[%}]\}")
_CUT = "..."


def quotes(findings: Iterable[Finding], requests: Sequence[Request], files: ProjectFiles) -> dict[Span, Quote]:
    """For each finding in a data file: its placeholder, with the text on either side that is surely sent."""
    spans = {finding.span for finding in findings if not finding.span.path.endswith(PYTHON_SUFFIXES)}
    parts = (part for request in requests if spans for block in request.blocks for part in block.parts)
    sent = {part.text for part in parts if isinstance(part, Text) and part.sure}
    found = ((span, _quote(line, span, sent)) for span in spans for line in files.lines_at(span)[:1])
    return {span: quote for span, quote in found if quote}


def whole_line(line: str, span: Span) -> Quote:
    start, end = span.column - 1, span.end_column - 1 if span.end_line == span.line else len(line)
    return Quote(line[:start], line[start:end], line[end:])


def _quote(line: str, span: Span, sent: set[str]) -> Quote | None:
    before, marked, after = whole_line(line, span)
    opening, closing = _OPENING.search(before), _CLOSING.match(after)
    left, right = (opening[0], closing[0]) if opening and closing else ("", "")
    if not (_CODE.fullmatch(left + marked + right) or any(marked in text for text in sent)):
        return None
    before, after = before.removesuffix(left), after.removeprefix(right)
    head = _sent_start(before[::-1], (text[: -len(before) - 1 : -1] for text in sent))[::-1]
    return Quote(head + left, marked, right + _sent_start(after, sent))


def _sent_start(text: str, sent: Iterable[str]) -> str:
    start = text[: max((common_prefix_len(text, each) for each in sent), default=0)]
    return start if start == text else start + _CUT
