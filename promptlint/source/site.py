"""Places as offsets. Lines and columns are worked out only for what is reported."""

from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property
from itertools import accumulate
from typing import Any

from msgspec import Struct

from promptlint.prompt import Span


class Document:
    """The text of one file of the project."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.parsed: dict[Hashable, Any] = {}  # the templates and the data that its strings were read as

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def has(self, part: str) -> bool:
        return part in self.text

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, min(offset, len(self.text)))
        return line, offset - self.line_starts[line - 1] + 1

    def span(self, start: int, end: int) -> Span:
        return Span(self.path, *self.position(start), *self.position(end))


class Site(Struct, eq=False, gc=False):
    """A stretch of a document."""

    file: Document
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.file.span(self.start, self.end)

    @property
    def source(self) -> str:
        return self.file.text[self.start : self.end]

    def find(self, needle: str) -> "Site | None":
        at = self.file.text.find(needle, self.start, self.end)
        return Site(self.file, at, at + len(needle)) if at >= 0 else None
