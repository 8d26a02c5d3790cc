"""`promptlint diff`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from promptlint.cli.options import project_from, project_options, rule_options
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
@rule_options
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
    from promptlint.diff.revision import Revision
    from promptlint.inventory import read_projects
    from promptlint.lint import Judge
    from promptlint.report.view import Report
    from promptlint.result import Result

    files, config = project_from(paths, **options)
    judge, then, report = Judge(files, config), Revision(revision, files, config), Report(Result(), files)
    comparison = Comparison([], [], [])
    if then.files != files:
        with progress("Reading") as on_progress:
            new = read_projects(files, config, use_cache=not no_cache, on_progress=on_progress)
        old = read_projects(then.files, config, use_cache=not no_cache)
        new_errors, old_errors = ({error for each in side for error in each.inventory.errors} for side in (new, old))
        for error in sorted(new_errors - old_errors):
            click.echo(printable(f"warning: {report.path(error.path)}: {error.message}"), err=True)
        comparison = compare(old, new, Judge(then.files, config), judge)
    comparison = replace(comparison, unread=then.unread)
    render = {"full": output.text, "json": output.json, "markdown": output.markdown}[output_format]
    emit(render(comparison, report), color, output_file, for_a_program=output_format == "markdown")
    sys.exit(1 if comparison.regressions else 0)
