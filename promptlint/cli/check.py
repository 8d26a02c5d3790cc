"""`promptlint check`."""

import os
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from promptlint.cli.options import project_from, project_options, rule_options
from promptlint.cli.output import color_option, emit, output_file_option, progress
from promptlint.report import FORMATS
from promptlint.report.text import counted, printable

if TYPE_CHECKING:
    from promptlint.report.view import Report


@click.command(short_help="Report the code that keeps prompts out of the cache.")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--output-format", type=click.Choice(FORMATS), default="full", help="How to write the report.")
@output_file_option
@click.option(
    "--show-info/--no-show-info", default=None, help="Also print small or unproven losses, and what is unseen."
)
@click.option("--statistics", is_flag=True, help="Print a count for each rule instead of the findings.")
@click.option("-q", "--quiet", is_flag=True, help="Print the findings and nothing else.")
@color_option
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with status 0 despite findings.")
@rule_options
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--diff", is_flag=True, help="Print the safe fixes as a patch, and change nothing.")
@click.option("--baseline", metavar="FILE", help="Leave out the findings that this file accepts.")
@click.option("--write-baseline", type=click.Path(dir_okay=False, path_type=Path), help="Accept today's findings.")
@click.option("--stdin-filename", metavar="PATH", help="The file that stdin stands for.")
@project_options
def check(
    paths: tuple[str, ...],
    output_format: str,
    output_file: Path | None,
    statistics: bool,
    quiet: bool,
    color: str,
    exit_zero: bool,
    fix: bool,
    diff: bool,
    write_baseline: Path | None,
    stdin_filename: str | None,
    no_cache: bool,
    **options: Any,
) -> None:
    """Report the code that keeps prompts out of the cache.

    The whole project is read; a finding is reported if its trace touches a PATH (by default the working directory).
    `-` reads a file from stdin. Exit status: 0 clean, 1 findings or an unreadable file, 2 the run itself failed.
    """
    from promptlint.fixes import Fixes, plan_fixes, with_fixable, without_repairs
    from promptlint.lint import accept_findings, lint
    from promptlint.report.view import Report

    reads_stdin = "-" in paths or stdin_filename is not None
    if reads_stdin and set(paths) - {"-"}:
        raise click.UsageError("name files or read stdin, not both")
    if write_baseline and (fix or diff):
        raise click.UsageError("`--write-baseline` can't be used with `--fix` or `--diff`")
    if write_baseline and write_baseline.suffix in (".py", ".ipynb"):
        raise click.UsageError(f"`--write-baseline` takes the name of the baseline, and would replace {write_baseline}")
    if statistics and output_format not in ("full", "concise", "json"):
        raise click.UsageError(f"`--statistics` can't be written as {output_format}")
    unsaved = (stdin_filename or "stdin.py", sys.stdin.buffer.read()) if reads_stdin else None
    files, config = project_from(() if reads_stdin else paths, unsaved=unsaved, **options)

    def tell(message: str) -> None:
        if not quiet:
            click.echo(printable(message), err=True)

    if not files.python:
        tell("warning: no Python files found")
    with progress("Checking", hidden=quiet) as on_progress:
        run = partial(accept_findings, write_baseline) if write_baseline else lint
        result = run(files, config, use_cache=not no_cache, on_progress=on_progress)
    for note in result.notes:
        tell(f"warning: {note}")

    if write_baseline:
        tell(f"Accepted {counted(result.baselined, 'finding')} in {write_baseline}.")
        if not all(each.baseline for each in (config, *config.nested.values())):
            where = "in each project's config" if config.nested else "under [tool.promptlint]"
            tell(f"Name it with `baseline` {where}, or with `--baseline`, to leave them out from now on.")

    if fix or diff:
        fixes = plan_fixes(files, config, result, use_cache=not no_cache)
    else:
        fixes = Fixes(files, with_fixable(files, config, result, use_cache=not no_cache))
    result = fixes.result
    if diff:
        emit(fixes.diff(), color, output_file, for_a_program=True)
        tell(f"Would fix {counted(fixes.count, 'finding')}.")
        sys.exit(1 if fixes.count and not exit_zero else 0)
    if fix and fixes.contents:
        if not unsaved:
            fixes.write()
        files = files.with_overlay(fixes.contents)
        result = replace(without_repairs(lint(files, config, use_cache=not no_cache)), fixed=fixes.count)
    if fix and unsaved:
        click.echo(next(iter(fixes.contents.values()), unsaved[1]), nl=False)
        sys.exit(0 if result.passed or exit_zero else 1)

    report = Report(result, files, config, quiet)
    emit(_render(report, output_format, statistics), color, output_file, for_a_program=output_format == "github")
    if output_format == "github" and (summary_file := os.environ.get("GITHUB_STEP_SUMMARY")):
        from promptlint.report.github import job_summary

        with open(summary_file, "a", encoding="utf-8") as summary:
            summary.write(job_summary(report))
    sys.exit(0 if result.passed or exit_zero else 1)


def _render(report: "Report", output_format: str, statistics: bool) -> str:
    if statistics:
        from promptlint.report.statistics import render

        return render(report, in_json=output_format == "json")
    return str(import_module(f"promptlint.report.{output_format}").render(report))
