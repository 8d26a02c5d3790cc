"""From paths and options to a project's files and settings."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from promptlint.config import Config, SetupError, load_config, override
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
    """The project that holds `paths`, by default the working directory. Raises `SetupError`.

    `overrides` are tables of settings that beat the config's. `unsaved` names one more file, and gives its content.
    """
    for path in paths:
        if not os.path.lexists(path):
            raise SetupError(f"{os.fspath(path)}: no such file or folder")
    named = [absolute(path) for path in (*paths, *(unsaved or ())[:1])] or [Path.cwd()]
    root = find_root(named)
    config = load_config(root, config_file, isolated=isolated)
    for table in overrides:
        config = override(config, table)
    files = discover(root, named, config)
    if unsaved and (name := named[-1].relative_to(root).as_posix()) in files.named:
        files = files.with_overlay({name: unsaved[1]})
    return Project(files, config)
