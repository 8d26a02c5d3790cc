"""`promptlint replay`."""

import os
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptlint.cli.options import project_from
from promptlint.cli.output import color_option, emit, output_file_option, progress
from promptlint.config import SetupError, load_config
from promptlint.report.text import as_json, counted, printable

if TYPE_CHECKING:
    from promptlint.project import Project
    from promptlint.replay.causes import Cause

_PRINTED_BAD_LINES = 10


@click.command(short_help="Run recorded requests through the cache model.")
@click.argument("log", type=click.File("rb"))
@click.option("--provider", metavar="NAME", help="Whose cache to simulate, whatever the lines say.")
@click.option("--model", metavar="ID", help="The model of every request, whatever the lines say.")
@click.option("--block-size", type=click.IntRange(min=1), metavar="N", help="Reuse tokens in whole blocks of N.")
@click.option("--source", metavar="PATH", help="The project that sent the requests: name the line behind each cause.")
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", help="How to write the report.")
@output_file_option
@color_option
@click.option("-n", "--no-cache", is_flag=True, help="With --source, neither read nor write promptlint's own cache.")
def replay(
    log: BufferedReader,
    provider: str | None,
    model: str | None,
    block_size: int | None,
    source: str | None,
    output_format: str,
    output_file: Path | None,
    color: str,
    no_cache: bool,
) -> None:
    """Run recorded requests through the cache model, and say why they miss.

    LOG has one JSON request on each line, and may be gzipped; `-` reads stdin.
    Exit status: 0, or 2 if no line is usable.
    """
    from promptlint.replay import report
    from promptlint.replay.run import Replay
    from promptlint.replay.targets import Targets
    from promptlint.source.discovery import find_root

    project = project_from([source]) if source else None
    config = project.config if project else load_config(find_root([Path.cwd()]))
    try:
        run = Replay(Targets(provider, model, block_size, config.model, config.contracts, config.tokenizers))
    except ValueError as error:
        raise SetupError(str(error)) from error
    run.read(_lines_with_progress(log))

    for number, reason in run.bad_lines[:_PRINTED_BAD_LINES]:
        click.echo(f"warning: line {number}: {printable(reason)}", err=True)
    if run.bad_line_count:
        click.echo(f"warning: {counted(run.bad_line_count, 'line')} could not be used", err=True)
    if not run.totals.requests:
        raise SetupError("the log has no usable request; it takes one JSON object on each line, in UTF-8")
    document = report.document(run, _locator(project, use_cache=not no_cache) if project else lambda _: {})
    emit(as_json(document) if output_format == "json" else report.as_text(document), color, output_file)


def _lines_with_progress(log: BufferedReader) -> Iterator[tuple[int, object]]:
    from promptlint.replay.log import read_lines

    size = os.fstat(log.fileno()).st_size if log.seekable() else 0
    with progress("Replaying", hidden=not size) as advance:
        for number, line in read_lines(log):
            if advance and number % 100 == 0:
                advance(log.tell(), size)
            yield number, line
        if advance:
            advance(size, size)


def _locator(project: "Project", *, use_cache: bool) -> Callable[["Cause"], dict[str, Any]]:
    from promptlint.driver import find_requests
    from promptlint.prompt import Span
    from promptlint.replay.origins import source_of
    from promptlint.report.view import relative

    with progress("Reading the source") as on_progress:
        requests = find_requests(project.files, project.config, use_cache=use_cache, on_progress=on_progress).requests
    named = [request for request in requests if project.files.is_named(request.span.path)]

    def place(span: Span) -> dict[str, Any]:
        path = relative(project.files.root / span.path, Path.cwd())
        return {"path": path, "line": span.line} | ({"cell": span.cell} if span.cell else {})

    def locate(cause: "Cause") -> dict[str, Any]:
        match source_of(cause, named) or source_of(cause, requests):
            case (span, None):
                return place(span)
            case (span, hole) if hole:
                return place(span) | {"origin": place(hole.origin.span) | {"message": hole.origin.description}}
        return {}

    return locate
