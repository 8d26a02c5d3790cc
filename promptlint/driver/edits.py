"""Carries stored results over an edit that leaves a file's outline alone: one inside functions, or of comments."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from promptlint.driver.outcome import Lead, Outcome, Root, Task
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.prompt import Span
from promptlint.requests.triggers import Triggers


class Stale(Exception):
    """A result names a place that the edit has changed."""


class _Stretch(NamedTuple):
    """Code that is the same before and after."""

    start: int
    end: int
    shift: int


class Edit:
    def __init__(self, old: Module, new: Module, triggers: Triggers) -> None:
        """Raises `Stale` if more has changed than the bodies of functions."""
        self._old, self._new = old, new
        self._stretches = [_Stretch(-1, -1, 0)]
        self.functions: set[str] = set()  # the names of those whose bodies differ
        self._pair(old.body, new.body)
        ends = [*self._stretches, _Stretch(len(old.text), 0, len(new.text) - len(old.text))]
        gaps = (
            (old.text[max(a.end, 0) : b.start], new.text[max(a.end, 0) + a.shift : b.start + b.shift])
            for a, b in pairwise(ends)
        )
        self._changed = "\n".join(text for gap in gaps if gap[0] != gap[1] for text in gap)
        # Whether a function builds or sends a prompt is asked without a look at its body.
        moved = [_Stretch(start + shift, end + shift, 0) for start, end, shift in self._stretches]
        for offsets in (triggers.seeds, triggers.sends_at, triggers.instructions_at):
            if [*_located(offsets(old), self._stretches)] != [*_located(offsets(new), moved)]:
                raise Stale

    def touches(self, text: str, followed_by: str = "") -> bool:
        """Whether a search of the file may have another result now."""
        return (
            text in self._changed and re.search(f"{re.escape(text)}(?:{followed_by})", self._changed, re.M) is not None
        )

    def offset(self, old: int) -> int:
        stretch = self._stretches[_latest(self._stretches, old)]
        if old > stretch.end:
            raise Stale
        return old + stretch.shift

    def span(self, old: Span) -> Span:
        starts = self._old.line_starts
        start = self._new.position(self.offset(starts[old.line - 1] + old.column - 1))
        end = self._new.position(self.offset(starts[old.end_line - 1] + old.end_column - 1))
        return Span(old.path, *start, *end, old.scope)

    def _pair(self, olds: Sequence[Statement], news: Sequence[Statement]) -> None:
        if len(olds) != len(news):
            raise Stale
        for old, new in zip(olds, news, strict=True):
            is_whole = not old.arms or (old.keyword == "def" and old.source == new.source)
            ranges = [[(each.start, each.end)] if is_whole else _headers(each) for each in (old, new)]
            if [self._old.text[slice(*at)] for at in ranges[0]] != [self._new.text[slice(*at)] for at in ranges[1]]:
                raise Stale
            for position, ((start, end), (new_start, _)) in enumerate(zip(*ranges, strict=True)):
                self._stretches.append(_Stretch(start, end, new_start - start))
                if old.keyword == "def":
                    self.functions.update([] if is_whole else [old.name])
                elif not is_whole:
                    self._pair(*(_arm(each, position) for each in (old, new)))


def _headers(statement: Statement) -> list[tuple[int, int]]:
    """The first has the decorators too."""
    return [(arm.start if n else statement.start, arm.colon + 1) for n, arm in enumerate(statement.arms)]


def _arm(statement: Statement, position: int) -> list[Statement]:
    return cast(list[Statement], statement.arms[position].body)


def _latest(stretches: Sequence[_Stretch], offset: int) -> int:
    """The number of the last stretch that starts at an offset or before it."""
    return bisect_right(stretches, offset, key=attrgetter("start")) - 1


def _located(offsets: Sequence[int], stretches: Sequence[_Stretch]) -> Iterator[tuple[int, int | None]]:
    """Each offset as its stretch, and its place in that. One in an edited body has no place."""
    for at in offsets:
        stretch = stretches[number := _latest(stretches, at)]
        yield number, at - stretch.start if at < stretch.end else None


def carried_over(task: Task, outcome: Outcome, edits: Mapping[str, Edit]) -> tuple[Task, Outcome]:
    """A result with the places that it has after the edits. Raises `Stale`."""
    spans: dict[Span, Span] = {}

    def offset(path: str, old: int) -> int:
        return edits[path].offset(old) if path in edits and old >= 0 else old

    def moved(value: Any) -> Any:
        match value:
            case Span() if value.path in edits:
                return spans.get(value) or spans.setdefault(value, edits[value.path].span(value))
            case Span() | str() | int() | None:
                return value
            case Root(path, start, size):
                offset(path, start + size)  # raises if its body was edited
                return value._replace(start=offset(path, start))
            case Lead(root, end):
                return value._replace(root=moved(root), end=end and offset(root.path, end))
            case Struct():
                return type(value)(*map(moved, astuple(value)))
        return tuple(map(moved, value))

    if any(path in edits for path, *_ in outcome.errors):
        raise Stale  # their messages have line numbers
    followed = tuple(offset(task.root.path, end) for end in outcome.followed)
    return moved(task), replace(moved(outcome), followed=followed)
