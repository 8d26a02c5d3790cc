"""A result as one reader sees it: from their working directory, with or without `info`."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from promptlint.config import Config
from promptlint.identity import identify
from promptlint.prompt import Finding, Span, Tokens
from promptlint.report.text import printable
from promptlint.result import Result
from promptlint.source.discovery import relative as relative
from promptlint.source.files import ProjectFiles
from promptlint.source.git import repository_of


@dataclass(frozen=True)
class Report:
    result: Result
    files: ProjectFiles
    config: Config = field(default_factory=Config)
    quiet: bool = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.result.findings if each.severity != "info" or self.shows_info(each.span))

    def shows_info(self, span: Span) -> bool:
        return self.config.governing(span.path).show_info

    def path(self, path: str) -> str:
        return relative(self.files.root / path, Path.cwd())

    def repository_path(self, path: str, variable: str) -> str:
        """A path as a code host wants it: from the checkout that a CI `variable` names, else from the repository."""
        root = self.files.root
        checkout = Path(os.path.realpath(os.environ[variable])) if os.environ.get(variable) else None
        repository = repository_of(root) or Path.cwd()
        return relative(root / path, checkout if checkout and root.is_relative_to(checkout) else repository)

    def place(self, span: Span, *, column: bool = True) -> str:
        """`path:line:column`, safe to print."""
        cell = f":cell {span.cell}" if span.cell else ""
        return printable(f"{self.path(span.path)}{cell}:{span.line}{f':{span.column}' if column else ''}")

    def location(self, span: Span) -> dict[str, object]:
        """A place's keys in JSON."""
        return {"path": self.path(span.path), "cell": span.cell or None, "line": span.line, "column": span.column}

    def fingerprinted(self) -> Iterator[tuple[Finding, str]]:
        """Each finding with a name that is its alone, and that outlasts moved lines."""
        repeats: Counter[object] = Counter()
        for finding in self.findings:
            identity = identify(finding, self.files)
            repeats[identity] += 1
            yield finding, digest(*identity, str(repeats[identity]))


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def lost_tokens(finding: Finding) -> int:
    return finding.tokens.lost if finding.tokens else 0


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (each.severity != "error", each.severity == "info", -lost_tokens(each)))


def describe_tokens(tokens: Tokens) -> str:
    about = "" if tokens.exact else "about "
    return f"reusable {tokens.reusable:,} of {about}{tokens.total:,} tokens; {tokens.achievable:,} once repaired"


def explanation(finding: Finding) -> list[str]:
    """What there is to say after the message, for formats that have only one text."""
    tokens = [describe_tokens(finding.tokens)] if finding.tokens else []
    return [*tokens, *finding.notes, *finding.assumes, f"help: {finding.help}"]
