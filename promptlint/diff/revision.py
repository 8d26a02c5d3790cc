"""A project's files as a git revision has them."""

import contextlib
import io
import os
from pathlib import Path

from promptlint.config import Config, SetupError
from promptlint.source.discovery import SKIPPED_NAMES, relative
from promptlint.source.files import ProjectFiles, megabytes_allowed
from promptlint.source.git import git, git_lines, repository_of

_LINK, _SUBMODULE = "120000", "160000"


class Revision:
    """The work tree, less what is new, and with the old content of whatever differs laid over it."""

    def __init__(self, name: str, files: ProjectFiles, config: Config) -> None:
        self._now, self._config = files, config
        self._unchanged: list[str] = []
        self._old: dict[str, bytes] = {}
        self.unread: list[str] = []  # submodules whose old commit is not here: they are taken as they are now
        self._read("", _commit(name, files.root))
        self.files = files.only(self._unchanged).with_overlay(self._old)

    def _read(self, prefix: str, commit: str) -> None:
        folder = self._now.root / prefix
        differing = set(git_lines(folder, "diff-index", "--name-only", "--relative", "--ignore-submodules", commit))
        blobs = {}
        for entry in git_lines(folder, "ls-tree", "-r", "--long", commit):
            details, _, name = entry.partition("\t")
            mode, _, blob, size = details.split()
            path = prefix + name
            if mode == _SUBMODULE:
                self._read_submodule(path, blob)
            elif path in self._now and (name not in differing or mode == _LINK):
                self._unchanged.append(path)
            elif name in differing and mode != _LINK and self._is_wanted(path, int(size)):
                blobs[path] = blob
        self._old.update(zip(blobs, _contents(folder, list(blobs.values())), strict=True))

    def _read_submodule(self, path: str, commit: str) -> None:
        inside = [each for each in (*self._now.python, *self._now.others) if each.startswith(f"{path}/")]
        if os.path.exists(self._now.root / path / ".git"):
            with contextlib.suppress(SetupError):
                return self._read(f"{path}/", commit) if inside else None
        self._unchanged += inside
        if inside or not self._is_excluded(f"{path}/"):
            self.unread.append(path)
        return None

    def _is_wanted(self, path: str, size: int) -> bool:
        if size > megabytes_allowed(path) * 10**6:
            return False
        return path in self._now or not (os.path.lexists(self._now.root / path) or self._is_excluded(path))

    def _is_excluded(self, path: str) -> bool:
        return not SKIPPED_NAMES.isdisjoint(path.split("/")) or self._config.governing(path).excludes(path)


def _commit(name: str, root: Path) -> str:
    git(root, "rev-parse", "--git-dir")
    here, own = repository_of(Path.cwd()), repository_of(root)
    if here and own and own != here and own.is_relative_to(here):
        # The user means a revision of the repository that they are in, and that names the submodule's.
        with contextlib.suppress(SetupError):
            name = _parsed(f"{name}:{relative(own, here)}", here)
    try:
        return _parsed(f"{name}^{{commit}}", root)
    except SetupError as error:
        raise SetupError(f"`{name}` is not a revision here; a shallow clone may have to fetch it") from error


def _parsed(name: str, folder: Path) -> str:
    return git(folder, "rev-parse", "--verify", "--end-of-options", name).decode().strip()


def _contents(root: Path, blobs: list[str]) -> list[bytes]:
    stream = io.BytesIO(git(root, "cat-file", "--batch=%(objectsize)", stdin="".join(f"{blob}\n" for blob in blobs)))
    return [stream.read(int(stream.readline()) + 1)[:-1] for _ in blobs]
