"""What makes a finding the same one after the code has been edited, and which baseline entry stands for it."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from promptlint.baseline import Entry
from promptlint.prompt import Finding, Request, Span, Text
from promptlint.source.files import PYTHON_SUFFIXES, ProjectFiles, Unreadable
from promptlint.suppressions import places

CODE_LENGTH = 80  # enough to tell findings apart, while the rest of a long prompt may be edited
SKETCH_SIZE = 8
# What a refactor may rename. The attributes of anything but `self` are mostly a library's.
_NAME = re.compile(r"(?<![\w.])(?:self\.)?[^\W\d]\w*")
_PLACEHOLDER = re.compile(r"[{$%(]*+[\w.]*+(?:\(\))?[})]*+s?")


@dataclass(frozen=True, eq=False)
class Occurrence:
    """A finding in one of the prompts that it stands for."""

    of: Finding
    finding: Finding  # with the trace to this prompt
    entry: Entry
    calls: frozenset[str]  # every function on some way to this prompt


def identify(finding: Finding, files: ProjectFiles) -> tuple[str, str, str, str]:
    """The path, the rule, the scope and the code, which outlast moved lines and a formatter."""
    return finding.span.path, finding.rule, finding.span.scope, _code(finding.span, files)


def occurrences(
    finding: Finding, shown: Sequence[tuple[Finding, Request]], files: ProjectFiles
) -> Iterator[Occurrence]:
    """One for each prompt among the requests that show a finding. A prompt's branches and callers are all one."""
    if not shown:
        yield Occurrence(finding, finding, Entry(*identify(finding, files)), frozenset())
    texts: dict[tuple[Span, ...], set[Span | None]] = {}
    for _, request in shown:
        texts.setdefault(_calls(request), set()).update(text.span for text in _fixed_texts(request))
    prompts: dict[object, list[tuple[Finding, Request]]] = {}
    for own, request in shown:
        prompts.setdefault((request.span, frozenset(texts[_calls(request)])), []).append((own, request))
    for (own, first), *others in prompts.values():
        requests = [first, *(request for _, request in others)]
        parts = [text for request in requests for text in _fixed_texts(request)]
        path, rule, scope, code = identify(own, files)
        entry = Entry(
            *(path, rule, scope, _safe_to_store(path, code)),
            origin=_shape(_safe_to_store(origin.path, _code(origin, files))) if (origin := _origin(own)) else "",
            prompt=tuple(dict.fromkeys(map(_function, _calls(first)))),
            words=_sketch({text.text for text in parts}),
            files=tuple(sorted({span.path for span in (*places(own), *(text.span for text in parts)) if span})),
        )
        calls = frozenset(_function(span) for request in requests for span in _calls(request))
        yield Occurrence(finding, own, entry, calls)


def match(found: Sequence[Occurrence], accepted: Counter[Entry], files: ProjectFiles) -> dict[Occurrence, Entry]:
    """The entry that accepts each occurrence. The surest evidence goes first, and no entry counts twice."""
    matcher = _Matcher(files)
    left, matched = accepted.copy(), dict[Occurrence, Entry]()
    by_rule: dict[str, list[Occurrence]] = {}
    for each in found:
        by_rule.setdefault(each.entry.rule, []).append(each)
    for with_prompt, fits in matcher.stages():
        for entry in [entry for entry in left.elements() if bool(entry.prompt) == with_prompt]:
            fitting = [each for each in by_rule.get(entry.rule, ()) if each not in matched and fits(entry, each)]
            if fitting:
                left[entry] -= 1
                taken = fitting[:1] if with_prompt else matcher.as_one(entry, fitting)
                matched.update(dict.fromkeys(taken, entry))
    return matched


class _Matcher:
    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._gone: dict[str, bool] = {}

    def stages(self) -> list[tuple[bool, Callable[[Entry, Occurrence], bool]]]:
        """Each test, and whether it is for entries that name their prompt."""
        return [
            (True, lambda entry, each: entry == each.entry),
            (True, self._has_the_same_call_and_text),
            (True, lambda entry, each: _is_same_fault(entry, each) and each.calls.issuperset(entry.prompt)),
            (True, self._is_renamed),
            (False, self._is_in_place),
            (False, lambda entry, each: self._line_on_trace(entry, each) is not None),
            (False, self._is_renamed_in_place),
        ]

    def as_one(self, entry: Entry, fitting: list[Occurrence]) -> list[Occurrence]:
        """An entry without a prompt accepts one place in the code, with all prompts that it reaches."""
        first = fitting[0]
        line = None if self._is_in_place(entry, first) else self._line_on_trace(entry, first)
        return [each for each in fitting if each.of is first.of or (line and self._line_on_trace(entry, each) == line)]

    def _has_the_same_call_and_text(self, entry: Entry, each: Occurrence) -> bool:
        return _is_same_fault(entry, each) and entry.prompt[-1] in each.calls and entry.words == each.entry.words

    def _is_renamed(self, entry: Entry, each: Occurrence) -> bool:
        old, new = set(entry.words.split()), set(each.entry.words.split())
        if not _is_same_fault(entry, each) or 2 * len(old & new) < min(len(old), len(new)):
            return False
        names = set(map(_without_class, each.calls))
        return all(_without_class(call) in names or self._is_gone(call) for call in entry.prompt)

    def _is_in_place(self, entry: Entry, each: Occurrence) -> bool:
        is_there = (entry.path, entry.scope) == (each.finding.span.path, each.finding.span.scope)
        return is_there and entry.code == _code(each.finding.span, self._files)

    def _line_on_trace(self, entry: Entry, each: Occurrence) -> tuple[int, int] | None:
        """Another release may have flagged another step of the same trace."""
        for span in places(each.finding):
            is_there = (span.path, span.scope) == (entry.path, entry.scope)
            if is_there and entry.code in _squeezed("".join(self._files.lines_at(span))):
                return span.cell, span.line
        return None

    def _is_renamed_in_place(self, entry: Entry, each: Occurrence) -> bool:
        return any(
            span.path == entry.path
            and (span.scope == entry.scope or self._is_gone(f"{entry.path}::{entry.scope}"))
            and _shape(_code(span, self._files)) == _shape(entry.code)
            for span in places(each.finding)
        )

    def _is_gone(self, call: str) -> bool:
        """While a function is still there, another with the same fault is no new name for it."""
        if call not in self._gone:
            path, _, name = _without_class(call).rpartition("::")
            try:
                definition = re.search(rf"\b(?:def|class)\s+{re.escape(name)}\b", self._files.read(path))
                self._gone[call] = not (name and definition)
            except Unreadable:
                self._gone[call] = not (path.startswith("../") or os.path.lexists(self._files.root / path))
        return self._gone[call]


def _is_same_fault(entry: Entry, each: Occurrence) -> bool:
    return entry.origin == each.entry.origin or entry.code == each.entry.code


def _origin(finding: Finding) -> Span | None:
    """Where the value at fault is born. A fault of the call itself has no value."""
    return finding.trace[0].span if finding.trace and finding.trace[-1].span != finding.span else None


def _calls(request: Request) -> tuple[Span, ...]:
    return (*(step.span for step in request.callers), request.span)


def _function(span: Span) -> str:
    return f"{span.path}::{span.scope}"


def _without_class(call: str) -> str:
    path, _, scope = call.rpartition("::")
    return f"{path}::{scope.rpartition('.')[2]}"


def _fixed_texts(request: Request) -> list[Text]:
    """The last message is left out where it is only the question, which a caller may spell out."""
    blocks = request.blocks
    has_question = len(blocks) > 1 and blocks[-1].role == "user"
    parts = (part for block in (blocks[:-1] if has_question else blocks) for part in block.parts)
    return [part for part in parts if isinstance(part, Text) and part.sure]


def _sketch(texts: Iterable[str]) -> str:
    """The least few hashes of the pairs of words. Most of them outlast an edit, and none gives a word away."""
    pairs = {" ".join(pair) for text in texts for pair in pairwise(text.split())}
    least = sorted({zlib.crc32(pair.encode(errors="replace")) for pair in pairs})[:SKETCH_SIZE]
    return " ".join(f"{number & 0xFFF:03x}" for number in least)


def _code(span: Span, files: ProjectFiles) -> str:
    *whole, last = files.lines_at(span) or [""]
    return _squeezed("".join([*whole, last[: span.end_column - 1]])[span.column - 1 :])[:CODE_LENGTH]


def _squeezed(code: str) -> str:
    """Without what a formatter changes: whitespace, trailing commas and the kind of quote."""
    return re.sub(r",(?=[])}])", "", "".join(code.split())).replace('"', "'")


def _safe_to_store(path: str, code: str) -> str:
    """A place in a data file may take in more than a placeholder, and the rest may be a secret."""
    return code if path.endswith(PYTHON_SUFFIXES) or _PLACEHOLDER.fullmatch(code) else ""


def _shape(code: str) -> str:
    return _NAME.sub("_", code)
