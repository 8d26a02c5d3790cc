"""The real comments of a file, each with the lines that it speaks of."""

import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT}
_LATER_CLAUSES = {"elif", "else", "except", "finally"}
_JINJA_COMMENT = re.compile(r"\{(#(?:(?!#\}|\{#).)*+)#\}")


class Comment(NamedTuple):
    text: str  # from its `#` on
    line: int
    column: int
    covers: range


def python_comments(source: str, containing: str) -> Iterator[Comment]:
    """After code, a comment covers that line, or all of a string that ends there. Alone, it covers what follows."""
    tokens: list[tokenize.TokenInfo] = []
    with suppress(tokenize.TokenError, SyntaxError):  # a broken file keeps the comments before the break
        tokens.extend(tokenize.generate_tokens(io.StringIO(source).readline))
    first_line = depth = 0  # `first_line` is where the present line's first token starts
    open_strings = []
    for index, token in enumerate(tokens):
        line, column = token.start
        name = tokenize.tok_name[token.type]
        if token.type == tokenize.COMMENT and containing in token.string:
            if first_line:
                covers = range(first_line, line + 1)
            else:
                covers = range(line, _end_of_next(tokens, index, in_brackets=depth > 0) + 1)
            yield Comment(token.string, line, column + 1, covers)
        elif name.endswith("STRING_START"):  # from Python 3.12, an f-string is several tokens
            open_strings.append(token)
        elif name.endswith("STRING_END"):
            open_strings.pop()
        if token.type in (tokenize.NL, tokenize.NEWLINE) and not open_strings:
            first_line = 0
        elif token.type not in _LAYOUT:
            first_line = first_line or line
        depth += _opens(token)


def template_comments(source: str, containing: str) -> Iterator[Comment]:
    """A Jinja comment covers its own line, and the next if it stands alone."""
    for number, line in enumerate(source.split("\n"), 1):
        for comment in _JINJA_COMMENT.finditer(line):
            if containing in comment[1]:
                covers = range(number, number + (2 if line.strip() == comment[0] else 1))
                yield Comment(comment[1], number, comment.start(1) + 1, covers)


def _opens(token: tokenize.TokenInfo) -> int:
    return (token.string in "([{") - (token.string in ")]}") if token.type == tokenize.OP else 0


def _end_of_next(tokens: list[tokenize.TokenInfo], start: int, *, in_brackets: bool) -> int:
    """The last line of the statement after a token, with its body; between brackets, of the next item."""
    last_line = tokens[start].start[0]
    head = previous = None
    depth = 0
    for token in (tokens[index] for index in range(start, len(tokens))):
        if token.type in _LAYOUT:
            continue
        if head and previous and previous.type == tokenize.NEWLINE and token.start[1] <= head.start[1]:
            goes_on = token.start[1] == head.start[1] and (head.string == "@" or token.string in _LATER_CLAUSES)
            if not goes_on:
                break
            head = token
        depth += _opens(token)
        if depth < 0 or (in_brackets and depth == 0 and token.exact_type == tokenize.COMMA):
            break
        head, previous, last_line = head or token, token, token.end[0]
    return last_line
