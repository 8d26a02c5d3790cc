"""The `promptlint` command. Each subcommand is the click command of the same name in its own module."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module

import click

from promptlint.config import SetupError
from promptlint.report.text import printable

COMMANDS = ("check", "show", "diff", "record", "replay", "rule", "fetch")


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            from promptlint.config import unknown

            if os.path.exists(cmd_name):
                ctx.fail(f"unknown command `{cmd_name}`; did you mean `promptlint check {cmd_name}`?")
            ctx.fail(unknown("command", cmd_name, COMMANDS))
        command: click.Command = getattr(import_module(f"promptlint.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(None, "-V", "--version", package_name="promptlint-cache", message="promptlint %(version)s")
def promptlint() -> None:
    """Find the Python code that defeats LLM prompt caching."""


def main() -> None:
    """Exit status 1 means findings, so whatever else goes wrong ends in one line and status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    gc.set_threshold(200_000)  # a run makes millions of objects, and few that only a sweep can free
    atexit.register(gc.freeze)
    try:
        sys.exit(promptlint.main(prog_name="promptlint", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        _complain(error.format_message())
        click.echo(f"Try `{error.ctx.command_path if error.ctx else 'promptlint'} --help`.", err=True)
    except click.ClickException as error:
        _complain(error.format_message())
    except SetupError as error:
        _complain(str(error))
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("PROMPTLINT_DEBUG"):
            raise
        _complain(f"a fault in promptlint itself, {type(error).__name__}: {error} (PROMPTLINT_DEBUG=1 shows where)")
    sys.exit(2)


def _complain(message: str) -> None:
    click.echo(f"error: {printable(message)}", err=True)
