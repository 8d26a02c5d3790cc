"""Which project a command line means, and which files belong to it."""

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

import rignore

from promptlint.config import Config, SetupError, config_file_in
from promptlint.source.files import ProjectFiles
from promptlint.source.git import git_lines, repository_of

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


def relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def find_root(paths: Sequence[Path]) -> Path:
    """The folder of the one project that holds these absolute paths."""
    here = Path.cwd()
    home = nearest_project(here)
    roots = set()
    for folder in {path if os.path.isdir(path) else path.parent for path in paths}:
        if home and folder.is_relative_to(home):
            # A package's own pyproject.toml doesn't cut it off from the rest of the project that the user is in.
            inner = (above for above in (folder, *folder.parents) if above == home or _stands_alone(above))
            roots.add(next(inner))
        else:
            roots.add(nearest_project(folder) or (here if folder.is_relative_to(here) else folder))
    for candidate in (*sorted(roots), home or here):
        if all(root.is_relative_to(candidate) for root in roots):
            return candidate
    raise SetupError(f"{min(roots)} and {max(roots)} are different projects: check one at a time")


def discover(root: Path, paths: Sequence[Path], config: Config) -> ProjectFiles:
    """List the whole project, and whatever else is named: ignore files and exclusions don't apply to that.

    The projects within it are only noted, since their own settings say which files they have.
    """
    walk = _Walk(root, config)
    walk.run(root)
    named = set()
    for path in paths:
        name = path.relative_to(root).as_posix()
        folders = (folder for folder in reversed((Path(name), *Path(name).parents)) if folder.name)
        if project := next((folder for folder in folders if _stands_alone(root / folder)), None):
            walk.projects.add(project.as_posix())
        elif not (config.force_exclude and _is_excluded(root, name, config)):
            named.add(name)
    for name in filter(is_utf_8, named - walk.files - {"."}):  # the walk leaves other names out too
        if not os.path.isdir(root / name):
            walk.files.add(name)
        elif not any(other.startswith(f"{name}/") for other in walk.files | walk.projects):
            walk.run(root / name)
    return ProjectFiles(root, named=frozenset(named), projects=tuple(sorted(walk.projects))).including(walk.files)


def is_utf_8(name: str) -> bool:
    """Python spells the bytes of any other file name as lone surrogates, which no report or cache can hold."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "pyproject.toml") or _stands_alone(folder)


def nearest_project(start: Path) -> Path | None:
    return next(filter(is_package, (start, *start.parents)), None)


def _stands_alone(folder: Path) -> bool:
    try:
        return os.path.exists(folder / ".git") or config_file_in(folder) is not None
    except SetupError:
        return True  # what is wrong with its config is told if that project is checked


def _is_excluded(root: Path, path: str, config: Config) -> bool:
    as_matched = f"{path}/" if os.path.isdir(root / path) else path
    # Test code too: a hook names every staged file, and must not report more than a run on the whole project.
    is_skipped = not SKIPPED_NAMES.isdisjoint(path.split("/")) or ProjectFiles(root).skips(as_matched)
    return is_skipped or config.excludes(as_matched)


class _Walk:
    """Collects the plain files, the links to plain files inside the project, and the projects within it."""

    def __init__(self, root: Path, config: Config) -> None:
        self._root, self._config, self._empty = root, config, ProjectFiles(root)
        self._prefix = len(os.path.join(root, ""))
        self._applies_exclusions = True
        self.files: set[str] = set()
        self.projects: set[str] = set()

    def run(self, start: Path) -> None:
        is_root, respect = start == self._root, self._config.respect_gitignore
        # Exclusions that cover a named folder don't apply inside it.
        self._applies_exclusions = is_root or not self._config.excludes(f"{relative(start, self._root)}/")
        in_repository = repository_of(start) is not None
        for _folder in rignore.walk(
            start,
            ignore_hidden=False,
            read_ignore_files=respect,
            read_parents_ignores=respect and is_root,
            read_git_ignore=respect,
            read_global_git_ignore=respect and in_repository,
            read_git_exclude=respect,
            require_git=in_repository,  # an unpacked archive has its `.gitignore` too, and may have a `.env`
            should_exclude_entry=self._visit,
        ):
            pass
        if respect and in_repository:
            self._add_tracked(start)

    def _add_tracked(self, start: Path) -> None:
        """Git never ignores a file that it tracks."""
        with contextlib.suppress(SetupError):
            for path in filter(is_utf_8, git_lines(start, "ls-files", "--cached", "--ignored", "--exclude-standard")):
                entry = start
                for name in path.split("/"):
                    entry /= name
                    if self._visit(entry):
                        break

    def _visit(self, entry: Path) -> bool:
        """Note a file, and tell the walk whether to skip a folder."""
        location = str(entry)
        path = location[self._prefix :].replace(os.sep, "/")
        try:
            mode = os.lstat(location).st_mode
        except OSError:
            return True
        is_folder = stat.S_ISDIR(mode)
        if entry.name in SKIPPED_NAMES or (self._applies_exclusions and self._config.excludes(path + "/" * is_folder)):
            return True
        if is_folder:
            if os.path.exists(os.path.join(location, "pyvenv.cfg")) or not os.access(location, os.R_OK):
                return True
            if _stands_alone(entry) and not self._empty.skips(f"{path}/"):
                self.projects.add(path)
            return path in self.projects
        if stat.S_ISREG(mode) or (stat.S_ISLNK(mode) and os.path.isfile(location) and self._empty.link_target(path)):
            self.files.add(path)
        return True
