"""`promptlint show`."""

import os
import re
from pathlib import Path
from typing import Any

import click

from promptlint.cli.options import project_from, project_options
from promptlint.cli.output import color_option, emit, output_file_option, progress
from promptlint.report.text import counted, printable


@click.command(short_help="Map each prompt: what is reused, and where it breaks.")
@click.argument("target", required=False, metavar="[PATH[:LINE]]")
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", help="How to write the maps.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one self-contained page instead.")
@output_file_option
@color_option
@project_options
def show(
    target: str | None,
    output_format: str,
    html: Path | None,
    output_file: Path | None,
    color: str,
    no_cache: bool,
    **options: Any,
) -> None:
    """Map each prompt as the cache sees it when it is sent again, costliest first.

    PATH keeps the prompts that are built or sent there, and LINE those that touch that line.
    """
    from promptlint.inventory import read_projects
    from promptlint.report.view import Report
    from promptlint.result import Result
    from promptlint.rule import spans_of
    from promptlint.show import document, terminal
    from promptlint.show.prompt_map import map_prompts

    at_line = None if not target or os.path.exists(target) else re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?", target)
    path, line = (at_line[1], int(at_line[2])) if at_line else (target, None)
    files, config = project_from([path] if path else [], **options)
    with progress("Reading") as on_progress:
        readings = read_projects(files, config, use_cache=not no_cache, on_progress=on_progress)
    prompts = map_prompts(
        (witness, reading.config)
        for reading in readings
        for witness in reading.witnesses()
        if any(
            files.is_named(span.path) and (line is None or span.line <= line <= span.end_line)
            for span in spans_of(witness.request)
        )
    )

    report = Report(Result(), files)
    for error in (error for reading in readings for error in reading.inventory.errors):
        if files.is_named(error.path):
            click.echo(printable(f"warning: {report.path(error.path)}: {error.message}"), err=True)
    if html:
        from promptlint.show import page

        emit(page.render(prompts, report), "always", html)
        click.echo(f"Wrote {counted(len(prompts), 'prompt')} to {printable(str(html))}.", err=True)
    if not html or output_format == "json":
        emit((document if output_format == "json" else terminal).render(prompts, report), color, output_file)
