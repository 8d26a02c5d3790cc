"""From paths and options to a project's files and settings."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from promptlint.config import Config, SetupError, load_config, nest, override
from promptlint.source.discovery import absolute, discover, find_root
from promptlint.source.files import ProjectFiles


class Project(NamedTuple):
    files: ProjectFiles
    config: Config


def open_project(
    paths: Sequence[str | os.PathLike[str]] = (),
    *,
    config_file: Path | None = None,
    isolated: bool = False,
    overrides: Iterable[dict[str, Any]] = (),
    unsaved: tuple[str, bytes] | None = None,
) -> Project:
    """The project that holds `paths`, by default the working directory, with those within it. Raises `SetupError`.

    `overrides` are tables of settings that beat every config's. `unsaved` names one more file, and gives its content.
    """
    for path in paths:
        if not os.path.lexists(path):
            raise SetupError(f"{os.fspath(path)}: no such file or folder")
    named = [absolute(path) for path in (*paths, *(unsaved or ())[:1])] or [Path.cwd()]
    tables = list(overrides)

    def settings_at(folder: Path) -> Config:
        config = load_config(folder, config_file, isolated=isolated)
        for table in tables:
            config = override(config, table)
        return config

    root = find_root(named)
    files, config = _open(root, named, settings_at)
    if unsaved and (name := named[-1].relative_to(root).as_posix()) in files.named:
        files = files.with_overlay({name: unsaved[1]})
    return Project(files, config)


def _open(root: Path, named: Sequence[Path], settings_at: Callable[[Path], Config]) -> Project:
    config = settings_at(root)
    files = discover(root, [path for path in named if path.is_relative_to(root)], config)
    paths, names = [], set(files.named)
    for folder in files.projects:
        try:
            inner = _open(root / folder, named, settings_at)
        except SetupError:
            if any(path.is_relative_to(root / folder) or (root / folder).is_relative_to(path) for path in named):
                raise
            continue  # another project's broken config is no reason to stop
        paths += [f"{folder}/{path}" for path in (*inner.files.python, *inner.files.others)]
        names.update(f"{folder}/{path}".removesuffix("/.") for path in inner.files.named)
        config = nest(config, folder, inner.config)
    return Project(replace(files.including(paths), named=frozenset(names)), config)
