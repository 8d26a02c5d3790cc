"""The on-disk cache: what was learnt about each file and each function, with the answers that it rests on.

It lives in the user's cache folder, never in the project, so a repository can't bring one along.
"""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

import promptlint
from promptlint.atomic import write_atomically
from promptlint.config import Config
from promptlint.driver.outcome import Task
from promptlint.index.project import Answer, Question
from promptlint.prompt import Dialect

_DIGEST_SIZE = 20


class Scan(Struct, frozen=True, array_like=True):
    """What one look at a Python file's text shows."""

    digest: bytes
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
    scans: dict[str, Scan] = {}
    questions: list[tuple[Question, Answer]] = []
    results: list[Result] = []


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_DIGEST_SIZE]


class Store:
    def __init__(self, root: Path, config: Config) -> None:
        folder = Path(os.environ.get("PROMPTLINT_CACHE_DIR") or _user_folder()).resolve()
        self._file = None if folder.is_relative_to(root) else folder / f"{digest(os.fsencode(root)).hex()}.cache"
        settings = (config.model, config.per_file_models, config.senders, config.lifetimes, config.samples)
        self._key = digest(repr((settings, os.environ.get("PROMPTLINT_LIMIT"), _own_code())).encode(errors="replace"))

    def load(self) -> Stored:
        with contextlib.suppress(OSError, ValueError):
            content = self._file.read_bytes() if self._file else b""
            payload = content[_DIGEST_SIZE:]
            if content[:_DIGEST_SIZE] == digest(self._key + payload):
                return msgspec.msgpack.decode(payload, type=Stored)
        return Stored()

    def save(self, stored: Stored) -> None:
        if self._file:
            with contextlib.suppress(OSError, ValueError):
                payload = msgspec.msgpack.encode(stored)
                self._file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._file, digest(self._key + payload) + payload)


def _user_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("promptlint") / "projects"


def _own_code() -> list[tuple[str, int, int]]:
    """Stands for promptlint's version, also where it is installed from a checkout that changes."""
    folders = os.walk(promptlint.__path__[0])
    paths = sorted(
        os.path.join(folder, name)
        for folder, _, names in folders
        for name in names
        if name.endswith((".py", "hints.toml"))
    )
    return [(path, (status := os.stat(path)).st_size, status.st_mtime_ns) for path in paths]
