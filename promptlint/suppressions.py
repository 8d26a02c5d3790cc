"""`# promptlint: ignore[rule] -- reason`: the findings that such comments silence, and the comments that do nothing."""

import re
from collections.abc import Collection, Iterator

from promptlint.config import unknown
from promptlint.prompt import Finding, Span
from promptlint.source.files import PYTHON_SUFFIXES, ProjectFiles, Unreadable

UNUSED = "unused-suppression"
_MARK = "promptlint:"
_DIRECTIVE = re.compile(r"#-?[ \t]*+promptlint:[ \t]*+ignore\b(?:[ \t]*+\[(?P<rules>[^][]*+)\])?")


class _Suppression:
    def __init__(self, span: Span, rules: list[str], covers: range) -> None:
        self.span = span
        self.rules = rules
        self.covers = covers  # lines of the whole file's text, also in a notebook
        self.used: set[str] = set()


class Suppressions:
    """Reads each file's comments when they are first asked for, and remembers which of them were of use."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._by_path: dict[str, list[_Suppression]] = {}

    def silence(self, finding: Finding) -> bool:
        """Whether a comment on any line of the finding's trace names its rule."""
        matches = [
            suppression
            for span in places(finding)
            for suppression in self._in(span.path)
            if finding.rule in suppression.rules and self._touches(span, suppression.covers)
        ]
        for suppression in matches:
            suppression.used.add(finding.rule)
        return bool(matches)

    def unused(self, path: str, known: Collection[str], ran: Collection[str]) -> Iterator[Finding]:
        """Call this after `silence` has seen every finding. A rule that didn't run proves nothing."""
        for suppression in self._in(path):
            if UNUSED in suppression.rules:
                continue
            if not suppression.rules:
                yield _unused(
                    suppression, "this suppression names no rule", "write `promptlint: ignore[rule] -- reason`"
                )
            for rule in suppression.rules:
                if rule not in known:
                    yield _unused(suppression, unknown("rule", rule, known), "`promptlint rule` lists the rules")
                elif rule in ran and rule not in suppression.used:
                    advice = f"remove `{rule}` from it" if len(suppression.rules) > 1 else "remove the comment"
                    yield _unused(suppression, f"this comment silences no `{rule}` finding", advice)

    def _touches(self, span: Span, lines: range) -> bool:
        before = self._files.lines_before(span.path, span.cell)
        return before + span.line < lines.stop and before + span.end_line >= lines.start

    def _in(self, path: str) -> list[_Suppression]:
        if path not in self._by_path:
            try:
                self._by_path[path] = list(self._read(path)) if _MARK.encode() in self._files.read_bytes(path) else []
            except Unreadable:
                self._by_path[path] = []
        return self._by_path[path]

    def _read(self, path: str) -> Iterator[_Suppression]:
        from promptlint.source.comments import python_comments, template_comments

        find = python_comments if path.endswith(PYTHON_SUFFIXES) else template_comments
        for comment in find(self._files.read(path), _MARK):
            cell, line = self._files.locate(path, comment.line)
            for directive in _DIRECTIVE.finditer(comment.text):
                start, end = (comment.column + offset for offset in directive.span())
                rules = list(dict.fromkeys((directive["rules"] or "").replace(",", " ").split()))
                yield _Suppression(Span(path, line, start, line, end, cell=cell), rules, comment.covers)


def places(finding: Finding) -> list[Span]:
    return [finding.span, *(step.span for step in finding.trace)]


def _unused(suppression: _Suppression, message: str, advice: str) -> Finding:
    return Finding(UNUSED, "warning", message, advice, suppression.span)
