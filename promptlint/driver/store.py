"""The on-disk cache: what was learnt about each file and each function, with the answers that it rests on.

It lives in the user's cache folder, never in the project, so a repository can't bring one along.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

import promptlint
from promptlint.atomic import write_atomically
from promptlint.driver.outcome import Task
from promptlint.index.project import Answer, Question
from promptlint.prompt import Dialect

T = TypeVar("T")
_DIGEST_SIZE = 20


class Scan(Struct, frozen=True, array_like=True):
    """What one look at a Python file's text shows."""

    text: bytes  # to tell what an edit has changed
    vocabulary: bytes = b""
    problem: str | None = None
    has_requests: bool = False
    has_instructions: bool = False
    dialects: tuple[Dialect, ...] = ()  # the markers that its code spells


class Result(Struct, frozen=True, array_like=True):
    task: Task
    outcome: bytes  # decoded only if it is still needed
    questions: tuple[int, ...]


class Stored(Struct):
    listing: bytes = b""  # stands for the paths of all files
    scans: dict[str, Scan] = {}
    questions: list[tuple[Question, Answer]] = []
    results: list[Result] = []


def digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


class CacheFile(Generic[T]):
    """One kind of result for one project. It is believed only under the key that it was saved with."""

    def __init__(self, root: Path, name: str, kind: type[T], *key: object) -> None:
        folder = Path(os.environ.get("PROMPTLINT_CACHE_DIR") or _user_folder()).resolve()
        self._file = None if folder.is_relative_to(root) else folder / f"{digest(os.fsencode(root)).hex()}.{name}"
        self._kind, self._key = kind, b""
        try:
            self._key = digest(msgspec.msgpack.encode((_own_code(), *key), order="deterministic"))
        except ValueError:  # a name that is not UTF-8
            self._file = None

    def load(self) -> T | None:
        with contextlib.suppress(OSError, ValueError):
            content = memoryview(self._file.read_bytes() if self._file else b"")
            if content[:_DIGEST_SIZE] == self._checksum(payload := content[_DIGEST_SIZE:]):
                return msgspec.msgpack.decode(payload, type=self._kind)
        return None

    def save(self, value: T) -> None:
        if self._file:
            with contextlib.suppress(OSError, ValueError):
                payload = msgspec.msgpack.encode(value)
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds the source
                write_atomically(self._file, self._checksum(payload) + payload)

    def recall(self, work: Callable[[], T]) -> T:
        if (value := self.load()) is None:
            self.save(value := work())
        return value

    def _checksum(self, payload: bytes | memoryview) -> bytes:
        return digest(self._key + digest(payload))


def _user_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("promptlint") / "projects"


def stamps(paths: Sequence[str | Path]) -> bytes:
    """Stands for the contents of files and folders that are not the project's."""
    files = [
        file
        for path in paths
        for folder, _, names in os.walk(path)
        if not folder.endswith("__pycache__")
        for file in (os.path.join(folder, name) for name in names)
    ]
    found = (file for file in sorted([*files, *map(str, paths)]) if os.path.isfile(file))
    return digest(ascii([(file, (status := os.stat(file)).st_size, status.st_mtime_ns) for file in found]).encode())


@cache
def _own_code() -> bytes:
    """Stands for promptlint's version, also where it is installed from a checkout that changes."""
    return stamps(promptlint.__path__)
