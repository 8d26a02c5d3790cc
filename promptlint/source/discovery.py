"""Which project a command line means, and which files belong to it."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

import rignore

from promptlint.config import Config, SetupError, config_file_in
from promptlint.source.files import ProjectFiles

# Other people's code and tools' own state. Any other folder with a `pyvenv.cfg` is skipped too.
SKIPPED_NAMES = frozenset(
    {".git", ".hg", ".svn", ".direnv", ".eggs", ".nox", ".tox", ".venv", "venv", "node_modules", "site-packages"}
    | {".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "__pypackages__"}
)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Resolve links among a path's folders. A linked file keeps its own name, so that it can't move the project."""
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    folder, name = os.path.split(path)
    return Path(os.path.realpath(folder), name)


def find_root(paths: Sequence[Path]) -> Path:
    """The folder of the one project that holds these absolute paths."""
    here = Path.cwd()
    home = _nearest_project(here)
    roots = set()
    for folder in {path if os.path.isdir(path) else path.parent for path in paths}:
        if home and folder.is_relative_to(home):
            # A package's own pyproject.toml doesn't cut it off from the rest of the project that the user is in.
            inner = (above for above in (folder, *folder.parents) if above == home or _stands_alone(above))
            roots.add(next(inner))
        else:
            roots.add(_nearest_project(folder) or (here if folder.is_relative_to(here) else folder))
    for candidate in (*sorted(roots), home or here):
        if all(root.is_relative_to(candidate) for root in roots):
            return candidate
    raise SetupError(f"{min(roots)} and {max(roots)} are different projects: check one at a time")


def discover(root: Path, paths: Sequence[Path], config: Config) -> ProjectFiles:
    """List the whole project, and whatever else is named: ignore files and exclusions don't apply to that."""
    named = {path.relative_to(root).as_posix() for path in paths}
    if config.force_exclude:
        named = {path for path in named if not _is_excluded(root, path, config)}
    found = set(_walk(root, root, config))
    for path in named - found - {"."}:
        if not is_utf_8(path):  # the walk leaves these out too
            continue
        if not os.path.isdir(root / path):
            found.add(path)
        elif not any(other.startswith(f"{path}/") for other in found):
            found.update(_walk(root, root / path, config))
    return ProjectFiles(root, named=frozenset(named)).including(found)


def is_utf_8(name: str) -> bool:
    """Python spells the bytes of any other file name as lone surrogates, which no report or cache can hold."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def _stands_alone(folder: Path) -> bool:
    return os.path.exists(folder / ".git") or config_file_in(folder) is not None


def _nearest_project(start: Path) -> Path | None:
    folders = (start, *start.parents)
    return next((each for each in folders if os.path.isfile(each / "pyproject.toml") or _stands_alone(each)), None)


def _is_excluded(root: Path, path: str, config: Config) -> bool:
    as_matched = f"{path}/" if os.path.isdir(root / path) else path
    # Test code too: a hook names every staged file, and must not report more than a run on the whole project.
    is_skipped = not SKIPPED_NAMES.isdisjoint(path.split("/")) or ProjectFiles(root).skips(as_matched)
    return is_skipped or config.excludes(as_matched)


def _walk(root: Path, start: Path, config: Config) -> list[str]:
    """The plain files under `start`, and the links to plain files inside the project."""
    prefix = len(os.path.join(root, ""))
    empty = ProjectFiles(root)
    found = []
    # Exclusions that cover a named folder don't apply inside it.
    applies = start == root or not config.excludes(f"{start.relative_to(root).as_posix()}/")

    def visit(entry: Path) -> bool:
        """Note a file, and tell the walk whether to skip a folder."""
        location = str(entry)
        path = location[prefix:].replace(os.sep, "/")
        try:
            mode = os.lstat(location).st_mode
        except OSError:
            return True
        if entry.name in SKIPPED_NAMES:
            return True
        if stat.S_ISDIR(mode):
            is_environment = os.path.exists(os.path.join(location, "pyvenv.cfg"))
            return is_environment or not os.access(location, os.R_OK) or (applies and config.excludes(f"{path}/"))
        is_file = stat.S_ISREG(mode) or (stat.S_ISLNK(mode) and os.path.isfile(location) and empty.link_target(path))
        if is_file and not (applies and config.excludes(path)):
            found.append(path)
        return True

    respect = config.respect_gitignore
    for _folder in rignore.walk(
        start,
        ignore_hidden=False,
        read_ignore_files=respect,
        read_parents_ignores=respect and start == root,
        read_git_ignore=respect,
        read_global_git_ignore=respect,
        read_git_exclude=respect,
        should_exclude_entry=visit,
    ):
        pass
    return found
