"""A run of pytest that is recorded."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click import unstyle

from promptlint.config import SetupError
from promptlint.record import recorder
from promptlint.record.recording import Recording
from promptlint.replay.report import as_text
from promptlint.report.text import printable


class RecordedTests:
    def __init__(self, config: pytest.Config) -> None:
        self._least: float | None = config.option.promptlint_fail_under
        self._is_kept = bool(config.option.promptlint_log)
        self._lines: list[str] = []
        self._failure: str | None = None
        scratch = TemporaryDirectory(prefix="promptlint-")
        config.add_cleanup(scratch.cleanup)
        try:
            self._recording = Recording(Path(config.option.promptlint_log or f"{scratch.name}/log"), Path.cwd())
        except (SetupError, OSError) as error:
            raise pytest.UsageError(f"promptlint: {error}") from error
        self._environment = pytest.MonkeyPatch()
        for name, value in self._recording.spool.variables(os.environ).items():
            self._environment.setenv(name, value)
        recorder.start([str(self._recording.spool.folder)])
        config.add_cleanup(self._clean_up)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        outcome = self._stop()
        is_empty = not self._recording.log.lines
        self._lines = [printable(line) for line in outcome[0 if self._is_kept or is_empty else 1 :]]
        achieved: float | None = None
        failure = "nothing was recorded"
        try:
            if not is_empty:
                report = self._recording.report()
                self._lines.append(unstyle(as_text(report)).rstrip())
                achieved, failure = report["summary"]["achieved"], ""
        except SetupError as error:
            self._lines.append(printable(str(error)))
            failure = "the requests can't be judged"
        if self._least and achieved is not None and achieved < self._least:
            failure = f"{achieved:.1%} of the achievable reuse is achieved"
        if self._least and failure:
            self._failure = f"FAIL: {failure}, and --promptlint-fail-under asks for {self._least:.1%}"
            if session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("promptlint")
        for line in self._lines:
            terminalreporter.write_line(line)
        if self._failure:
            terminalreporter.write_line(self._failure, red=True, bold=True)

    def _clean_up(self) -> None:
        self._stop()

    def _stop(self) -> list[str]:
        """Once, at the end of the session or, if none starts, of pytest."""
        folder = str(self._recording.spool.folder)
        if folder not in recorder.spools:
            return []
        recorder.spools.remove(folder)
        self._environment.undo()
        return self._recording.finish()
