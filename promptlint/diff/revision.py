"""A project's files as a git revision has them. Only git's plumbing is run, which writes nothing."""

import io
import os
import subprocess
from dataclasses import replace
from pathlib import Path

from promptlint.config import Config, SetupError
from promptlint.source.discovery import SKIPPED_NAMES
from promptlint.source.files import ProjectFiles, megabytes_allowed

_LINK, _SUBMODULE = "120000", "160000"


def files_at(revision: str, files: ProjectFiles, config: Config) -> ProjectFiles:
    """The work tree, less what is new, and with the old content of whatever differs laid over it."""
    root = files.root
    _git(root, "rev-parse", "--git-dir")
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except SetupError as error:
        raise SetupError(f"`{revision}` is not a revision here; a shallow clone may have to fetch it") from error
    differing = set(_lines(_git(root, "diff-index", "-z", "--name-only", "--relative", "--ignore-submodules", commit)))
    kept: list[str] = []
    blobs = {}
    for entry in _lines(_git(root, "ls-tree", "-r", "-z", "--long", commit)):
        details, _, path = entry.partition("\t")
        mode, _, blob, size = details.split()
        if mode == _SUBMODULE:
            kept += (inner for inner in (*files.python, *files.others) if inner.startswith(f"{path}/"))
        elif path in files and (path not in differing or mode == _LINK):
            kept.append(path)
        elif path in differing and mode != _LINK and _is_wanted(path, int(size), files, config):
            blobs[path] = blob
    old = replace(files, python=(), others=()).including(kept)
    return old.with_overlay(dict(zip(blobs, _contents(root, list(blobs.values())), strict=True)))


def _is_wanted(path: str, size: int, files: ProjectFiles, config: Config) -> bool:
    if size > megabytes_allowed(path) * 10**6:
        return False
    was_deleted = not os.path.lexists(files.root / path)
    return path in files or (was_deleted and SKIPPED_NAMES.isdisjoint(path.split("/")) and not config.excludes(path))


def _contents(root: Path, blobs: list[str]) -> list[bytes]:
    stream = io.BytesIO(_git(root, "cat-file", "--batch=%(objectsize)", stdin="".join(f"{blob}\n" for blob in blobs)))
    return [stream.read(int(stream.readline()) + 1)[:-1] for _ in blobs]


def _lines(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _git(root: Path, *arguments: str, stdin: str = "") -> bytes:
    done = subprocess.run(["git", *arguments], cwd=root, input=stdin.encode(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise SetupError(f"git: {cause.removeprefix('fatal: ')}")
    return done.stdout
