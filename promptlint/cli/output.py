"""Where a command's output goes: the report, its colours, and the progress bar."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

PATIENCE_SECONDS = 1.0

color_option = click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="`auto` colours a terminal, and obeys NO_COLOR and FORCE_COLOR.",
)
output_file_option = click.option(
    "-o",
    "--output-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report here instead of to stdout.",
)


def emit(text: str, color: str = "auto", file: Path | None = None, *, for_a_program: bool = False) -> None:
    """Write a report that `click.style` has coloured, with or without its colours."""
    if color == "auto" and file is None and not os.environ.get("NO_COLOR"):
        color = "always" if os.environ.get("FORCE_COLOR") or sys.stdout.isatty() else "never"
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text if color == "always" else click.unstyle(text), "utf-8", "backslashreplace", newline="")
        return
    try:
        if for_a_program and isinstance(sys.stdout, io.TextIOWrapper):
            # Whatever the locale, CI runners and `git apply` read UTF-8, and a patch needs its own line ends.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        click.echo(text, nl=False, color=color == "always")
    except BrokenPipeError:
        # The reader has had enough, as with `| head`. Python must not try to flush again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress(label: str, *, hidden: bool = False) -> Iterator[Callable[[int, int], None] | None]:
    """An `on_progress(done, total)` that draws a bar on a terminal once the work has proved slow."""
    if hidden or not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    bar = None
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started >= PATIENCE_SECONDS:
                bar = stack.enter_context(click.progressbar(length=total, label=label, file=sys.stderr, show_eta=False))
            if bar is not None:
                bar.length = total
                bar.update(done - bar.pos)

        yield advance
