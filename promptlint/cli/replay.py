"""`promptlint replay`."""

from io import BufferedReader
from pathlib import Path

import click

from promptlint.cli.options import project_from
from promptlint.cli.output import color_option, emit, output_file_option, progress
from promptlint.config import SetupError, load_config
from promptlint.report.text import as_json, counted, printable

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
    """Run recorded requests through the cache model, and say why they miss and what that costs.

    LOG is what `promptlint record` wrote, JSON Lines or a JSON array of requests, OpenTelemetry's JSON, a Langfuse or
    LangSmith export, a VCR cassette or a HAR file. It may be gzipped; `-` reads stdin.
    Exit status: 0, or 2 if the log can't be judged.
    """
    from promptlint.replay import report
    from promptlint.replay.run import replay_log
    from promptlint.replay.targets import Targets
    from promptlint.source.discovery import find_root

    project = project_from([source]) if source else None
    root = project.files.root if project else find_root([Path.cwd()])
    config = project.config if project else load_config(root)
    try:
        targets = Targets(provider, model, block_size, config.model, config.contracts, config.tokenizers)
    except ValueError as error:
        raise SetupError(str(error)) from error
    with progress("Replaying") as on_progress:
        run = replay_log(log, targets, on_progress)

    for number, reason in run.bad_lines[:_PRINTED_BAD_LINES]:
        click.echo(f"warning: {run.unit} {number}: {printable(reason)}", err=True)
    if run.bad_line_count:
        click.echo(f"warning: {counted(run.bad_line_count, run.unit)} could not be used", err=True)
    with progress("Reading the source") as on_progress:
        document = report.document(run, root, project, use_cache=not no_cache, on_progress=on_progress)
    emit(as_json(document) if output_format == "json" else report.as_text(document), color, output_file)
