"""The file of accepted findings."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import asdict, replace

from promptlint.atomic import write_atomically
from promptlint.config import SetupError
from promptlint.source.discovery import absolute, nearest_project, relative
from promptlint.source.git import repository_of

VERSION = 2


class Entry(msgspec.Struct, frozen=True, order=True):
    """One fault in one prompt. In memory, its paths are relative to the run's root."""

    path: str
    rule: str
    scope: str
    code: str
    # Version 1 has none of these.
    origin: str = ""  # the code that the value comes from, without its names
    prompt: tuple[str, ...] = ()  # `path::function` of each call down to the one that sends
    words: str = ""  # a sketch of the prompt's fixed text
    files: tuple[str, ...] = ()  # where the prompt is built

    count: Annotated[int, msgspec.Meta(ge=1)] = 1


class _Header(msgspec.Struct):
    version: int


class _Document(_Header):
    findings: list[Entry]


def read_baseline(file: Path, root: Path) -> Counter[Entry]:
    if not os.path.isfile(file):
        raise SetupError(f"{file}: no such baseline; `promptlint check --write-baseline FILE` makes one")
    try:
        content = json.loads(file.read_bytes())
        if not 1 <= (version := msgspec.convert(content, _Header).version) <= VERSION:
            raise SetupError(f"{file}: a baseline of version {version}; this promptlint reads up to version {VERSION}")
        entries = msgspec.convert(content, _Document).findings
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"{file}: not a readable baseline: {error}") from error
    base = _base(file, root)
    if version == 1:  # its paths start at the root of whichever run wrote it
        bases = (base, root, *base.parents)
        base = max(bases, key=lambda each: sum(os.path.isfile(each / entry.path) for entry in entries))
    accepted: Counter[Entry] = Counter()
    for entry in entries:
        accepted[replace(_rebased(entry, lambda path: relative(base / path, root)), count=1)] += entry.count
    return accepted


def write_baseline(file: Path, root: Path, accepted: Iterable[Entry]) -> None:
    base = _base(file, root)
    counted = Counter(_rebased(entry, lambda path: relative(root / path, base)) for entry in accepted)
    entries = [
        {key: value for key, value in asdict(replace(entry, count=count)).items() if value or key in ("scope", "code")}
        for entry, count in sorted(counted.items())
    ]
    write_atomically(file, json.dumps({"version": VERSION, "findings": entries}, indent=2).encode() + b"\n")


def _base(file: Path, root: Path) -> Path:
    """Where a baseline's paths start: at the project that holds the file, so that every package reads them alike."""
    folder = absolute(file).parent
    home, repository = nearest_project(folder), repository_of(root)
    if home and (root.is_relative_to(home) or home.is_relative_to(repository or root)):
        return home
    return repository or (folder if root.is_relative_to(folder) else root)


def _rebased(entry: Entry, move: Callable[[str], str]) -> Entry:
    calls = (call.rpartition("::") for call in entry.prompt)
    return replace(
        entry,
        path=move(entry.path),
        prompt=tuple(f"{move(path)}::{scope}" for path, _, scope in calls),
        files=tuple(sorted(map(move, entry.files))),
    )
