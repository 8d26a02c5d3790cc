"""Hands one piece of text to libcst, unless it would crash on it."""

import re

import libcst as cst

from promptlint.source.outline import Outline

MAX_NESTING = 50
MAX_CHAIN = 2500  # libcst recurses once for each link, on a stack that Python can't guard
_TOKEN = re.compile(r'[()\[\]{},]|"+|\*\*|[-+*/%|&^~.@<>]|\b(?:and|or|not|if|await|lambda|for)\b')


class BadSyntax(Exception):
    """A stretch of a file is not Python that we can read."""

    def __init__(self, file: Outline, offset: int, cause: str) -> None:
        super().__init__(f"line {file.position(offset)[0]}: {cause}")


def parse_statement(file: Outline, start: int, end: int, before: str = "", after: str = "") -> cst.CSTNode:
    """Parse a stretch of the file, with the words around it that make it a whole statement."""
    check_limits(file, start, end)
    try:
        return cst.parse_statement(f"{before}{file.text[start:end]}{after}\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeError) as error:
        raise BadSyntax(file, start, "invalid syntax") from error


def parses_whole(file: Outline) -> bool:
    check_limits(file, 0, len(file.text))
    try:
        cst.parse_module(file.text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeError):
        return False
    return True


def check_limits(file: Outline, start: int, end: int) -> None:
    if end - start < 200:
        return
    links = [0]
    for found in _TOKEN.finditer(file.mask, start, end):
        token = found[0]
        if token in "([{":
            links[-1] += 1
            links.append(links[-1])
            if len(links) > MAX_NESTING:
                raise BadSyntax(file, found.start(), f"brackets nest more than {MAX_NESTING} deep")
        elif token in ")]}":
            del links[max(1, len(links) - 1) :]
        elif token == ",":
            links[-1] = links[-2] if len(links) > 1 else 0
        else:
            links[-1] += 1
        if links[-1] > MAX_CHAIN:
            raise BadSyntax(file, found.start(), f"an expression chains more than {MAX_CHAIN:,} operators and strings")
