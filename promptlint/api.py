"""Running the linter from Python."""

import os
from collections.abc import Iterable, Sequence

from promptlint.fixes import with_fixable
from promptlint.lint import lint
from promptlint.project import open_project
from promptlint.result import Result

StrPath = str | os.PathLike[str]


def check(
    paths: StrPath | Iterable[StrPath] = (),
    *,
    model: str | None = None,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    use_cache: bool = True,
) -> Result:
    """Lint as `promptlint check` does, with the project's config. Raises `SetupError` where the command exits 2.

    `model`, `select` and `ignore` replace the settings of those names.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    given = {"model": model, "select": select, "ignore": ignore}
    files, config = open_project(named, overrides=[{key: value for key, value in given.items() if value is not None}])
    return with_fixable(files, config, lint(files, config, use_cache=use_cache), use_cache=use_cache)
