"""Every place where one text differs from an earlier one, and what kind of value changes there.

Texts are compared clause by clause, in one pass: a general diff is quadratic, and finds likeness in unrelated prose.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Literal

from msgspec import Struct

from promptlint.caching.prefix import common_prefix_len

Change = Literal["clock", "id", "number", "order", "spacing", "history", "tools", "text"]

_MOST_EDITS = 12
_MOST_SHUFFLED = 200  # clauses
_LONGEST_VALUE = 48
_ANCHOR = 16  # characters of a clause that show the texts to be in step again
_WORD = re.compile(r"\w+")
_BREAKS = ("\n", "\\n", ". ", ", ", "; ", "| ")
_LABEL = re.compile(r"[^\W\d][^:=]{1,40}[:=]|\s*<\w+>")
_HEADING = re.compile(r"([:=>]|^#.*)(\s|\\n)*\Z", re.MULTILINE)
_VALUE = re.compile(
    r"(?P<id>(?i:[0-9a-f]{8}-[0-9a-f-]{27}|(?<![0-9a-f])(?=\d*+[a-f])(?=[a-f]*+\d)[0-9a-f]{8,}))"
    r"|(?P<clock>(?:\d{4}-\d\d-\d\d[T ]?)?\d\d?:\d\d[\d:.]*(?: ?[AP]M)?|\d{4}[-/]\d\d[-/]\d\d|\b\d\d?/\d\d?/\d{4}"
    r"|\b1[5-9]\d{8}(?:\d{3}|\d{9}|\.\d+)?\b|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
    r"|(?:\b\d\d? )?\b(?:January|February|March|April|May|June|July|August|September|October|November|December)\b"
    r"(?: \d\d?\b)?)"
    r"|(?P<number>\d+(?:[.,]\d+)*)"
)


class Edit(Struct, frozen=True, gc=False):
    """What fills `start:end` of the later text. `offset` is its first character that differs."""

    kind: Change
    start: int
    end: int
    offset: int
    old_offset: int


def edits(old: str, new: str) -> list[Edit]:
    if old == new:
        return []
    shared = common_prefix_len(old, new)
    ending = common_prefix_len(old[shared:][::-1], new[shared:][::-1])
    start, ending = max(shared - _LONGEST_VALUE, 0), max(ending - _LONGEST_VALUE, 0)
    old_middle, new_middle = old[start : len(old) - ending], new[start : len(new) - ending]
    if _only_spacing_differs(old_middle, new_middle):
        return [Edit("spacing", shared, shared + 1, shared, shared)]
    found: list[Edit] = []
    for edit in islice(_Walk(old_middle, new_middle, start).edits(), 4 * _MOST_EDITS):
        last = found[-1] if found else None
        if last and edit.kind == last.kind and not _WORD.search(new, last.end, edit.start):  # a date and its time
            found[-1] = Edit(last.kind, last.start, edit.end, last.offset, last.old_offset)
        elif not _continues_passages(new, edit, found):
            found.append(edit)
    return found[:_MOST_EDITS]


def _continues_passages(text: str, edit: Edit, earlier: list[Edit]) -> bool:
    """Retrieved passages differ in many places, for one reason. A further value has a label or a heading."""
    texts = [each for each in earlier if each.kind == "text"]
    follows_passage = bool(texts) and any(
        each.kind == "text" and each.end - each.start > _LONGEST_VALUE for each in (*texts, edit)
    )
    is_introduced = _HEADING.search(text, max(edit.start - 80, 0), edit.start)
    return edit.kind in ("text", "order") and follows_passage and not is_introduced


class _Walk:
    def __init__(self, old: str, new: str, start: int) -> None:
        self._old, self._new = _clauses(old), _clauses(new)
        self._old_at, self._new_at = ([*accumulate(map(len, each), initial=start)] for each in (self._old, self._new))

    def edits(self) -> Iterator[Edit]:
        old, new = self._old, self._new
        i = j = 0
        while i < len(old) or j < len(new):
            if old[i : i + 1] == new[j : j + 1]:
                i, j = i + 1, j + 1
            elif length := self._shuffled(i, j):
                yield self._whole("order", i, j, j + length)
                i, j = i + length, j + length
            elif i < len(old) and j < len(new) and (found := self._in_clause(i, j)):
                yield from found
                i, j = i + 1, j + 1
            else:
                old_end, new_end = self._in_step_again(i, j)
                behind: list[Edit] = []
                a, b = old_end, new_end
                while a > i and b > j and (found := self._in_clause(a - 1, b - 1)) is not None:
                    behind, a, b = found + behind, a - 1, b - 1
                yield self._other(i, a, j, b)
                yield from behind
                i, j = old_end, new_end

    def _shuffled(self, i: int, j: int) -> int:
        """How many clauses from here on hold the same words in another order."""
        old, new = self._old[i : i + _MOST_SHUFFLED], self._new[j : j + _MOST_SHUFFLED]
        if not (old and new and _might_move(old[0], new) and _might_move(new[0], old)):
            return 0
        balance = 0
        for length, (a, b) in enumerate(zip(old, new, strict=False), 1):
            balance += sum(map(hash, _WORD.findall(a))) - sum(map(hash, _WORD.findall(b)))
            if not balance:
                before, after = (_WORD.findall("".join(each[:length])) for each in (old, new))
                return length if before != after and Counter(before) == Counter(after) else 0
        return 0

    def _in_step_again(self, i: int, j: int) -> tuple[int, int]:
        """The nearest clause that both have."""
        seen_old: dict[str, int] = {}
        seen_new: dict[str, int] = {}
        for step in range(max(len(self._old) - i, len(self._new) - j)):
            if i + step < len(self._old) and len(clause := self._old[i + step]) >= _ANCHOR:
                seen_old.setdefault(clause, i + step)
                if clause in seen_new:
                    return i + step, seen_new[clause]
            if j + step < len(self._new) and len(clause := self._new[j + step]) >= _ANCHOR:
                seen_new.setdefault(clause, j + step)
                if clause in seen_old:
                    return seen_old[clause], j + step
        return len(self._old), len(self._new)

    def _in_clause(self, i: int, j: int) -> list[Edit] | None:
        """The edits between two fillings of one template, or None if the clauses aren't that."""
        old, new = self._old[i], self._new[j]
        if old == new:
            return []
        if _VALUE.sub("\0", old) == _VALUE.sub("\0", new):
            pairs = zip(_VALUE.finditer(old), _VALUE.finditer(new), strict=False)
            return [self._value(i, j, a, b) for a, b in pairs if a[0] != b[0]]
        if (label := _LABEL.match(new)) and old.startswith(label[0]):
            return [self._other(i, i + 1, j, j + 1, skip=label.end())]
        return None

    def _value(self, i: int, j: int, old: re.Match[str], new: re.Match[str]) -> Edit:
        kinds: tuple[Change, ...] = ("id", "clock", "number")
        kind = next(kind for kind in kinds if kind in (old.lastgroup, new.lastgroup))
        start, same = self._new_at[j] + new.start(), common_prefix_len(old[0], new[0])
        return Edit(kind, start, start + len(new[0]), start + same, self._old_at[i] + old.start() + same)

    def _other(self, i: int, old_end: int, j: int, new_end: int, skip: int = 0) -> Edit:
        """Clauses that differ in more than their values are named after what differs first."""
        if i < old_end and j < new_end:
            old, new = self._old[i], self._new[j]
            if _only_spacing_differs("".join(self._old[i:old_end]), "".join(self._new[j:new_end])):
                return self._whole("spacing", i, j, new_end)
            at = common_prefix_len(old, new)
            window = max(at - _LONGEST_VALUE, 0), at + _LONGEST_VALUE
            a, b = (
                next((value for value in _VALUE.finditer(text, *window) if value.start() <= at < value.end()), None)
                for text in (old, new)
            )
            if a and b and a[0] != b[0]:
                return self._value(i, j, a, b)
            skip = skip or new.rfind(" ", 0, at) + 1
        return self._whole("text", i, j, new_end, skip)

    def _whole(self, kind: Change, i: int, j: int, new_end: int, skip: int = 0) -> Edit:
        same = common_prefix_len("".join(self._old[i : i + 1]), "".join(self._new[j : j + 1]))
        start = self._new_at[j]
        unchanged = 0
        if new_end == j + 1 and i < len(self._old):
            unchanged = common_prefix_len(self._old[i][same:][::-1], self._new[j][same:][::-1])
        return Edit(
            kind,
            start + skip,
            max(self._new_at[new_end] - unchanged, start + same),
            start + same,
            self._old_at[i] + same,
        )


def _clauses(text: str) -> list[str]:
    text = text.replace("\0", "\1")
    for separator in _BREAKS:  # several times as fast as one pattern
        text = text.replace(separator, separator + "\0")
    return text.split("\0")


def _might_move(clause: str, others: list[str]) -> bool:
    text = "".join(others)
    return all(word in text for word in _WORD.findall(clause)[:_MOST_SHUFFLED])


def _only_spacing_differs(old: str, new: str) -> bool:
    def squeezed(text: str) -> str:
        return "".join(text.lower().split())

    return squeezed(old[:200])[:20] == squeezed(new[:200])[:20] and squeezed(old) == squeezed(new)
