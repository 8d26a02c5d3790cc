"""One recording, from its start to its report."""

from contextlib import ExitStack
from pathlib import Path

from promptlint.config import load_config
from promptlint.record.log_file import LogFile
from promptlint.record.spool import Spool
from promptlint.replay.fields import Body
from promptlint.report.text import counted
from promptlint.source.discovery import find_root


class Recording:
    def __init__(self, log: Path | None, start: Path) -> None:
        """`start` is a folder of the project. Raises `SetupError` before anything is run."""
        self._root = find_root([start])
        self._config = load_config(self._root)
        with ExitStack() as undo:
            self.spool = Spool(self._root, self._config)
            undo.callback(self.spool.remove)
            self.log = LogFile(log)
            undo.pop_all()
        self._failure: Exception | None = None

    def collect(self, *, unfinished: bool = False) -> None:
        """Whatever goes wrong, such as a full disk, must not end the program."""
        try:
            self.log.write(self.spool.take(unfinished=unfinished))
        except Exception as error:
            self._failure = error

    def finish(self) -> list[str]:
        """Close the log, and say what it holds."""
        try:
            self.collect(unfinished=True)
            gaps = self.spool.gaps() + ([f"the log is incomplete: {self._failure}"] if self._failure else [])
            if self.log.lines:
                outcome = f"recorded {counted(self.log.lines, 'request')} in {self.log.path}"
            else:
                outcome = f"nothing was recorded: {self.spool.why_empty()}"
            return [outcome, *gaps]
        finally:
            self.spool.remove()
            self.log.close()

    def report(self) -> Body:
        """Raises `SetupError` if the log can't be judged."""
        from promptlint.replay.report import document
        from promptlint.replay.run import replay_log
        from promptlint.replay.targets import Targets

        config = self._config
        targets = Targets(default_model=config.model, contracts=config.contracts, tokenizers=config.tokenizers)
        with self.log.location.open("rb") as file:
            return document(replay_log(file, targets), self._root)
