"""`promptlint record`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from promptlint.config import SetupError
from promptlint.report.text import printable

if TYPE_CHECKING:
    from promptlint.record.recording import Recording


@click.command(
    short_help="Run your program, and log its LLM requests.", context_settings={"allow_interspersed_args": False}
)
@click.option(
    "-o",
    "--output-file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="LOG",
    help="A new file for the log, instead of one under .promptlint/.",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def record(output_file: Path | None, command: tuple[str, ...]) -> None:
    """Run COMMAND, log each LLM request that its Python processes make, and say what the cache loses.

    The log holds whole prompts. The summary goes to stderr.
    Exit status: the command's own, or 2 if it can't be started.
    """
    from promptlint.record import process
    from promptlint.record.recording import Recording

    recording = Recording(output_file, Path.cwd())
    try:
        status = process.run(command, os.environ | recording.spool.variables(os.environ), recording.collect)
    finally:
        outcome = recording.finish()
    with suppress(OSError, KeyboardInterrupt):  # the status is the command's, whatever becomes of the summary
        _summarize(recording, outcome)
    process.exit_like(status)


def _summarize(recording: "Recording", outcome: list[str]) -> None:
    from promptlint.replay.report import as_text

    for line in outcome:
        click.echo(f"promptlint: {printable(line)}", err=True)
    if recording.log.lines:
        try:
            summary = "\n" + as_text(recording.report())
        except Exception as error:
            reason = str(error) if isinstance(error, SetupError) else f"no summary, {type(error).__name__}: {error}"
            summary = f"promptlint: {printable(reason)}\n"
        click.echo(summary, err=True, nl=False, color=sys.stderr.isatty() and not os.environ.get("NO_COLOR"))
