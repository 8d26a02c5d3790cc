"""The file of accepted findings, matched without line numbers, wording or token counts."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from promptlint.atomic import write_atomically
from promptlint.config import SetupError
from promptlint.prompt import Finding
from promptlint.source.files import ProjectFiles

VERSION = 1
CODE_LENGTH = 80  # enough to tell findings apart, while the rest of a long prompt may be edited


class Identity(NamedTuple):
    """What makes a finding the same one after its file has been edited."""

    path: str
    rule: str
    scope: str
    code: str


class _Entry(msgspec.Struct):
    path: str
    rule: str
    scope: str
    code: str
    count: Annotated[int, msgspec.Meta(ge=1)] = 1


class _Header(msgspec.Struct):
    version: int


class _Document(_Header):
    findings: list[_Entry]


def identify(finding: Finding, files: ProjectFiles) -> Identity:
    span = finding.span
    *whole, last = files.lines_at(span) or [""]
    code = "".join([*whole, last[: span.end_column - 1]])[span.column - 1 :]
    # Leave out what a formatter changes: whitespace, trailing commas and the kind of quote.
    code = re.sub(r",(?=[])}])", "", "".join(code.split())).replace('"', "'")
    return Identity(span.path, finding.rule, span.scope, code[:CODE_LENGTH])


def read_baseline(file: Path) -> Counter[Identity]:
    if not os.path.isfile(file):
        raise SetupError(f"{file}: no such baseline; `promptlint check --write-baseline FILE` makes one")
    try:
        content = json.loads(file.read_bytes())
        if (version := msgspec.convert(content, _Header).version) != VERSION:
            raise SetupError(f"{file}: a baseline of version {version}; this promptlint reads version {VERSION}")
        entries = msgspec.convert(content, _Document).findings
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"{file}: not a readable baseline: {error}") from error
    accepted: Counter[Identity] = Counter()
    for entry in entries:
        accepted[Identity(entry.path, entry.rule, entry.scope, entry.code)] += entry.count
    return accepted


def write_baseline(file: Path, accepted: Counter[Identity]) -> None:
    entries = [{**identity._asdict(), "count": count} for identity, count in sorted(accepted.items())]
    write_atomically(file, json.dumps({"version": VERSION, "findings": entries}, indent=2).encode() + b"\n")


def without_accepted(findings: Iterable[Finding], accepted: Counter[Identity], files: ProjectFiles) -> list[Finding]:
    """Each entry accepts as many warnings and errors as it counts, the first in the file."""
    left = accepted.copy()
    fresh = []
    for finding in findings:
        if finding.severity != "info" and left[identity := identify(finding, files)]:
            left[identity] -= 1
        else:
            fresh.append(finding)
    return fresh
