"""Running the user's command as if nothing stood between it and the shell."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from promptlint.config import SetupError

_POLL_SECONDS = 0.1
_RELAYED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGBREAK")


def run(command: Sequence[str], environment: Mapping[str, str], meanwhile: Callable[[], None]) -> int:
    """The exit status, or the negative of the signal that ended it."""
    numbers = [getattr(signal, name) for name in _RELAYED if hasattr(signal, name)]
    received: list[int] = []
    # A signal that is ignored, as under nohup, must stay so for the command.
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    witness = _Witness()
    try:
        program = _start(command, environment)
        while True:
            with suppress(subprocess.TimeoutExpired):
                return program.wait(_POLL_SECONDS)
            while received:
                if not witness.also_got(number := received.pop(0)):
                    program.send_signal(number)
            meanwhile()
    finally:
        witness.dismiss()
        for number, handler in handlers.items():
            signal.signal(number, handler)


def exit_like(status: int) -> NoReturn:
    """A shell tells a command that a signal ended from one that exited, and stops a loop only for the first."""
    if status < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL takes no handler
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status - 2**32 if status >= 2**31 else status)  # Windows' statuses are unsigned


def _start(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    # Windows finds `pytest.cmd` only through a shell, and would look beside our own Python before the PATH.
    name = (shutil.which(command[0]) if sys.platform == "win32" else None) or command[0]
    try:
        return subprocess.Popen([name, *command[1:]], env=environment, close_fds=False)
    except OSError as error:
        hint = "; put `python` before it" if name.endswith(".py") else ""
        raise SetupError(f"can't run `{command[0]}`: {error.strerror}{hint}") from error


class _Witness:
    """Tells a signal to the whole process group, such as Ctrl-C, from one to us alone. Only the second is passed on.

    It is an idle process in the group, which the first kind ends. On Windows every signal is of the first kind.
    """

    def __init__(self) -> None:
        self._process = self._spawn()

    def also_got(self, number: int) -> bool:
        if self._process is None:
            return True
        try:
            ended_by = -self._process.wait(_POLL_SECONDS / 2)
        except subprocess.TimeoutExpired:
            return False
        self.dismiss()
        self._process = self._spawn()
        return ended_by == number

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()

    @staticmethod
    def _spawn() -> subprocess.Popen[bytes] | None:
        if sys.platform == "win32":
            return None
        quiet = subprocess.DEVNULL
        idle = ["/bin/sh", "-c", "ulimit -c 0; exec cat"]
        path = os.pathsep.join((os.defpath, os.environ.get("PATH", "")))
        return subprocess.Popen(idle, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={"PATH": path})
