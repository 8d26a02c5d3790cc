"""The log that a recording writes. It holds whole prompts, so it is its owner's alone."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from promptlint.config import SetupError

_FOLDER = ".promptlint"


class LogFile:
    def __init__(self, path: Path | None) -> None:
        self.path = path or _new_path()
        self.location = self.path.absolute()  # a test may change the working directory
        self.lines = 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._file = open(self.path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        except FileExistsError:
            raise SetupError(f"{self.path} exists; remove it, or name another file") from None
        if sys.platform == "win32":  # which ignores the mode; S-1-3-4 is whoever owns the file
            subprocess.run(["icacls", self.path, "/inheritance:r", "/grant:r", "*S-1-3-4:F"], capture_output=True)

    def write(self, lines: Iterable[object]) -> None:
        for line in lines:
            self._file.write(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
            self._file.flush()
            self.lines += 1

    def close(self) -> None:
        """An empty log would only stand in the way of the next try."""
        with suppress(OSError):  # a write has already failed
            self._file.close()
        if not self.lines:
            self.location.unlink(missing_ok=True)


def _new_path() -> Path:
    folder = Path(_FOLDER)
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n", "utf-8")
    return folder / f"requests-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.jsonl"
