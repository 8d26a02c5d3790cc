"""`promptlint diff`."""

import sys
from pathlib import Path
from typing import Any

import click

from promptlint.cli.options import project_from, project_options
from promptlint.cli.output import color_option, emit, output_file_option, progress
from promptlint.report.text import printable


@click.command(short_help="Show what the work tree does to each prompt's cache.")
@click.argument("revision", metavar="REV")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--output-format", type=click.Choice(["full", "json", "markdown"]), default="full", help="How to write it."
)
@output_file_option
@color_option
@project_options
def diff(
    revision: str,
    paths: tuple[str, ...],
    output_format: str,
    output_file: Path | None,
    color: str,
    no_cache: bool,
    **options: Any,
) -> None:
    """For each prompt that differs from the git revision REV: the tokens that survive, and the lasting effect.

    Exit status: 0, or 1 if a prompt reuses less from now on, or 2 if the run itself failed.
    """
    from promptlint.diff import output
    from promptlint.diff.change import Comparison, compare
    from promptlint.diff.revision import files_at
    from promptlint.driver import find_requests
    from promptlint.lint import selected_rules
    from promptlint.report.view import Report
    from promptlint.result import Result
    from promptlint.rule import spans_of

    files, config = project_from(paths, **options)
    old_files, report = files_at(revision, files, config), Report(Result(), files)
    comparison = Comparison([], [], [])
    if old_files != files:
        with progress("Reading") as on_progress:
            new = find_requests(files, config, use_cache=not no_cache, on_progress=on_progress)
        old = find_requests(old_files, config, use_cache=not no_cache)
        for error in sorted(set(new.errors) - set(old.errors)):
            click.echo(printable(f"warning: {report.path(error.path)}: {error.message}"), err=True)
        comparison = compare(
            old, new, config, selected_rules(config), lambda one: any(files.is_named(s.path) for s in spans_of(one))
        )
    render = {"full": output.text, "json": output.json, "markdown": output.markdown}[output_format]
    emit(render(comparison, report), color, output_file)
    sys.exit(1 if comparison.regressions else 0)
