"""Keeping users' text as text: it must not drive a terminal, start a CI command or format a page."""

import json
import re

# Controls, line separators, marks that reverse the reading order, and the surrogates of undecodable file names.
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners obey `##[` and `##vso[` anywhere in a line, and `::` at its start.
_COMMAND_BRACKET = re.compile(r"(##(?:vso)?)\[", re.IGNORECASE)
_COMMAND_COLON = re.compile(r"^(\s*+):(?=:)")
_MARKDOWN = re.compile(r"[][\\`*_<>&|~$!#@]|(?<=www)\.|:(?=//)")


def printable(text: str) -> str:
    """One harmless line. Whatever isn't harmless is spelt as Python would escape it."""
    text = _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)
    return _COMMAND_COLON.sub(r"\1\\x3a", _COMMAND_BRACKET.sub(r"\1\\x5b", text))


def as_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def as_json(document: object) -> str:
    """ASCII that decodes to the exact text."""
    return _COMMAND_BRACKET.sub(r"\1\\u005b", json.dumps(document, indent=2)) + "\n"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
