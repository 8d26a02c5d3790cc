"""Asking git about a work tree. Only its plumbing is run, which writes nothing."""

import os
import subprocess
from pathlib import Path

from promptlint.config import SetupError

# A hook sets these for its own repository, and they would mislead git in a package or a submodule.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def git(folder: Path, *arguments: str, stdin: str = "") -> bytes:
    """Raises `SetupError` if git fails, or is not installed."""
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    command = ["git", "-c", "core.fsmonitor=false", *arguments]  # that setting names a program to run
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin.encode(), capture_output=True)
    except OSError as error:
        raise SetupError(f"git: {error.strerror}") from error
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise SetupError(f"git: {cause.removeprefix('fatal: ')}")
    return done.stdout


def git_lines(folder: Path, command: str, *arguments: str) -> list[str]:
    return os.fsdecode(git(folder, command, "-z", *arguments)).split("\0")[:-1]
