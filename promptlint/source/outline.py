"""Finds where statements start and end, without parsing them.

libcst takes a hundred times as long as this, and most statements have nothing to do with a prompt.
All searching is done in a mask of the text, in which strings are runs of quotes and comments are blank.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from promptlint.source.ir import Unparsed
from promptlint.source.site import Document

_PLAIN = r"""\"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
# From Python 3.12 a replacement field may hold the quote that its f-string opened with.
_FIELD = rf"""\{{(?:[^{{}}"'\n]++|{_PLAIN}|\{{[^{{}}\n]*+\}})*+\}}"""
_QUOTED = [
    pattern.replace("Q", quote)
    for quote in "\"'"
    for pattern in (
        r"QQQ(?:[^Q\\]++|\\.|Q(?!QQ))*+QQQ",
        rf"Q(?:(?<=\b[fFtT]Q)|(?<=[fF][rR]Q)|(?<=[rR][fF]Q))(?!QQ)(?:[^Q{{\\\n]++|\\[^{{]|\\|\{{\{{|{_FIELD})*+Q",
        r"Q(?!QQ)(?:[^Q\\\n]++|\\.)*+Q",
    )
]
_HIDDEN = re.compile(r"(?=[\"'#\\])(" + "|".join([*_QUOTED, r"#[^\n]*+", r"\\\n", r"[\"']"]) + ")", re.S)
_FILLER = {'"': '"', "'": '"', "#": " ", "\\": " "}
_FIRST_LINE = re.compile(r"(?:[ \t\f]*+\n)*+\f*+([ \t]*+)")
_OPENER = re.compile(
    r"(?:async\s+)?(?:(def|class)\s+(\w+)"
    r"|(if|elif|else|for|while|try|except|finally|with|import|from|return|raise|assert|pass|match|case)\b)|(@)"
)
_COLON = re.compile(r":(?!=)|\blambda\b|\n")
_GLOBAL = re.compile(r"global (.*)")
_LINE_END = re.compile(r"[ \t]*\n")
_CONTINUATIONS = frozenset({"elif", "else", "except", "finally"})
COMPOUND = frozenset({"def", "class", "if", "for", "while", "try", "with", "match", "case"})


@cache
def _line_starts(indent: str) -> re.Pattern[str]:
    return re.compile(rf"\n\f*{indent}(?=[^\s)\]}}])")


class Outline(Document):
    """A Python file, cut into statements on demand."""

    unclosed_quote: int | None = None

    @cached_property
    def mask(self) -> str:
        parts = _HIDDEN.split(self.text)
        hidden = parts[1::2]
        for quote in "\"'":
            if quote in hidden:
                self.unclosed_quote = sum(map(len, parts[: 2 * hidden.index(quote) + 1]))
        parts[1::2] = [_FILLER[part[0]] * len(part) for part in hidden]
        return "".join(parts)

    @cached_property
    def _brackets(self) -> str:
        return self.mask.replace("[", "(").replace("{", "(").replace("]", ")").replace("}", ")")

    def depth(self, start: int, end: int) -> int:
        """How many more brackets open than close in a stretch."""
        return self._brackets.count("(", start, end) - self._brackets.count(")", start, end)

    def globals_set_by(self, function: str) -> set[str]:
        """The names that a top-level function declares global."""
        return self._globals.get(function, set())

    @cached_property
    def _globals(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for declaration in _GLOBAL.finditer(self.mask):
            if function := _OPENER.match(
                self.mask,
                max(self.mask.rfind(f"\n{word} ", 0, declaration.start()) for word in ("def", "async def")) + 1,
            ):
                found.setdefault(function[2], set()).update(name.strip() for name in declaration[1].split(","))
        return found

    def closing_bracket(self, inside: int) -> int:
        """Where the bracket closes that opened just before `inside`."""
        at, depth = inside, 1
        while depth > 0 and (close := self._brackets.find(")", at)) >= 0:
            depth += self._brackets.count("(", at, close) - 1
            at = close + 1
        return at

    def statements(self, start: int, end: int, of_match: bool = False) -> list[Unparsed]:
        """The statements of one block, given from after its colon."""
        found: list[Unparsed] = []
        decorated = False
        for at in self._logical_lines(start, end):
            opener = _OPENER.match(self.mask, at)
            keyword = (opener[1] or opener[3] or opener[4]) if opener else ""
            if (keyword == "case" and not of_match) or (keyword == "match" and not self._opens_match(at, end)):
                keyword = ""
            if found and (decorated or keyword in _CONTINUATIONS):
                found[-1].heads.append(at)
            else:
                if found:
                    found[-1].end = at
                found.append(Unparsed(self, at, end, keyword, [at]))
            if opener and opener[1]:
                found[-1].keyword, found[-1].name = keyword, opener[2]
            decorated = keyword == "@"
        return found

    def _logical_lines(self, start: int, end: int) -> Iterator[int]:
        first = _FIRST_LINE.match(self.mask, start, end)
        if not first or first.end() >= end:
            return
        previous, depth = first.end(), 0
        yield previous
        if start and "\n" not in first[0]:
            return  # the block is on its header's line
        for line in _line_starts(first[1]).finditer(self.mask, previous, end):
            depth += self.depth(previous, line.end())
            previous = line.end()
            if depth <= 0:
                yield previous

    def _opens_match(self, start: int, end: int) -> bool:
        colon = self.colon(start, end)
        if colon is None or self.mask[start + len("match") : colon].lstrip()[:1] in ("", "=", "."):
            return False
        return bool(_LINE_END.match(self.mask, colon + 1))

    def colon(self, start: int, end: int) -> int | None:
        """The colon that ends the clause header at `start`."""
        previous, depth, lambdas = start, 0, 0
        for found in _COLON.finditer(self.mask, start, end):
            depth += self.depth(previous, found.start())
            previous = found.start()
            if depth > 0:
                continue
            if found[0] == "\n":
                break
            if found[0] == ":" and not lambdas:
                return previous
            lambdas += -1 if found[0] == ":" else 1
        return None

    def clauses(self, statement: Unparsed) -> Iterator[tuple[int, int | None, int]]:
        """Each decorator and clause as its start, its colon (if it has one) and its end."""
        for start, end in zip(statement.heads, [*statement.heads[1:], statement.end], strict=True):
            yield start, None if self.mask[start] == "@" else self.colon(start, end), end

    def children(self, statement: Unparsed) -> list[Unparsed]:
        """The statements directly inside a compound statement, over all its clauses."""
        blocks = [(colon + 1, end) for _, colon, end in self.clauses(statement) if colon is not None]
        return [child for start, end in blocks for child in self.statements(start, end, statement.keyword == "match")]
