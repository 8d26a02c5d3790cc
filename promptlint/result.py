"""What a run of the linter reports. Every output format renders this."""

from typing import NamedTuple

from msgspec import Struct

from promptlint.prompt import FileError, Finding, Request, Span, Status


class Prompt(Struct, frozen=True):
    """A place that sends a prompt, and how far it could be seen into."""

    span: Span
    provider: str | None
    model: str | None
    status: Status
    reason: str | None = None
    assumed: bool = False


class Quote(NamedTuple):
    """A line of a file, or as much of it as may be shown, cut where a span starts and ends."""

    before: str
    marked: str
    after: str


class Result(Struct, frozen=True):
    """Paths are relative to the project's root. Findings and prompts are in the order of their places."""

    findings: tuple[Finding, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    errors: tuple[FileError, ...] = ()
    files: int = 0  # Python files and notebooks that were checked
    suppressed: int = 0
    baselined: int = 0
    fixed: int = 0
    quotes: dict[Span, Quote] = {}  # all that may be shown of the data files in which findings stand
    requests: tuple[Request, ...] = ()  # of the whole project
    notes: tuple[str, ...] = ()  # about entries of the config that match nothing

    @property
    def failures(self) -> tuple[Finding, ...]:
        """The findings that fail a run: warnings and errors."""
        return tuple(finding for finding in self.findings if finding.severity != "info")

    @property
    def passed(self) -> bool:
        return not self.failures and not self.errors
