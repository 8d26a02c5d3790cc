"""The options that every command which reads a project shares."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from promptlint.config import parse_toml

if TYPE_CHECKING:
    from promptlint.project import Project

_Command = TypeVar("_Command", bound=Callable[..., Any])


def comma_list(name: str, metavar: str, help: str) -> Callable[[_Command], _Command]:
    """An option that may be repeated, each time with a list. Its value is None where it is not given."""

    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
        return [item.strip() for value in values for item in value.split(",") if item.strip()] if values else None

    return click.option(name, multiple=True, metavar=metavar, callback=split, help=help)


_PROJECT_OPTIONS = (
    click.option("--model", metavar="ID", help="The model of requests whose own can't be seen."),
    comma_list("--exclude", "PATTERNS", "Paths to leave out, in place of the config's."),
    comma_list("--extend-exclude", "PATTERNS", "More paths to leave out."),
    click.option("--force-exclude/--no-force-exclude", default=None, help="Leave them out even where they are named."),
    click.option("--respect-gitignore/--no-respect-gitignore", default=None, help="Skip what git ignores (default)."),
    click.option(
        "--config", multiple=True, metavar="FILE|SETTING", help="A config file, or one `key = value` of TOML."
    ),
    click.option("--isolated", is_flag=True, help="Ignore all config files."),
    click.option("-n", "--no-cache", is_flag=True, help="Neither read nor write promptlint's own cache."),
)
_RULE_OPTIONS = (
    comma_list("--select", "RULES", "The rules to run, in place of the config's. The default is ALL."),
    comma_list("--extend-select", "RULES", "More rules to run."),
    comma_list("--ignore", "RULES", "Rules to leave out."),
)


def project_options(command: _Command) -> _Command:
    """Give a command `no_cache`, and keyword arguments to hand on to `project_from`."""
    return _with_options(command, _PROJECT_OPTIONS)


def rule_options(command: _Command) -> _Command:
    return _with_options(command, _RULE_OPTIONS)


def _with_options(command: _Command, options: Sequence[Callable[[Any], Any]]) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command


def project_from(
    paths: Sequence[str],
    *,
    config: Sequence[str] = (),
    isolated: bool = False,
    unsaved: tuple[str, bytes] | None = None,
    **flags: object,
) -> "Project":
    """Open the project. Each of the `flags` that is not None beats the setting of its name."""
    from promptlint.driver.workers import allow_spawning
    from promptlint.project import open_project

    allow_spawning()
    settings = [each for each in config if "=" in each and not os.path.isfile(each)]
    files = [Path(each) for each in config if each not in settings]
    if len(files) + isolated > 1:
        raise click.UsageError("give one `--config FILE` or `--isolated`, not more")
    overrides = [parse_toml(setting, f"--config {setting}") for setting in settings]
    overrides.append({name.replace("_", "-"): value for name, value in flags.items() if value is not None})
    file = files[0] if files else None
    return open_project(paths, config_file=file, isolated=isolated, overrides=overrides, unsaved=unsaved)
