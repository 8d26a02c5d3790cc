"""Hands one piece of text to libcst, unless it would crash on it."""

import re

import libcst as cst

from promptlint.source.site import Document

MAX_NESTING = 50
MAX_CHAIN = 2500  # libcst recurses once for each link, on a stack that Python can't guard
_STRING = "|".join(rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+{q * 3}|{q}(?:[^{q}\\\n]++|\\.)*+{q}" for q in "\"'")
_TOKEN = re.compile(
    rf"{_STRING}|#[^\n]*+|[()\[\]{{}},]|\*\*|[-+*/%|&^~.@<>]|\b(?:and|or|not|if|await|lambda|for)\b", re.S
)


class BadSyntax(Exception):
    """A stretch of a file is not Python that we can read."""

    def __init__(self, file: Document, offset: int, cause: str) -> None:
        super().__init__(f"line {file.position(offset)[0]}: {cause}")


def parse_statement(file: Document, start: int, end: int, before: str = "", after: str = "") -> cst.CSTNode:
    """Parse a stretch of the file, with the words around it that make it a whole statement."""
    check_limits(file, start, end)
    try:
        return cst.parse_statement(f"{before}{file.text[start:end]}{after}\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeError) as error:
        raise BadSyntax(file, start, "invalid syntax") from error


def parses_whole(file: Document) -> bool:
    check_limits(file, 0, len(file.text))
    try:
        cst.parse_module(file.text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, UnicodeError):
        return False
    return True


def check_limits(file: Document, start: int, end: int) -> None:
    if end - start < 200:
        return
    links = [0]
    for found in _TOKEN.finditer(file.text, start, end):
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
        elif token[0] != "#":
            links[-1] += 1
        if links[-1] > MAX_CHAIN:
            raise BadSyntax(file, found.start(), f"an expression chains more than {MAX_CHAIN:,} operators and strings")
