"""`pytest --promptlint` records the tests' LLM requests, and reports what the cache loses.

pytest loads this in every run, so all the rest is imported only once the option is given.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("promptlint", "prompt caching")
    group.addoption("--promptlint", action="store_true", help="Record LLM requests, and report what the cache loses.")
    group.addoption(
        "--promptlint-fail-under",
        type=share,
        metavar="PERCENT",
        help="Also fail if less than this share of the achievable reuse is achieved.",
    )
    group.addoption("--promptlint-log", metavar="LOG", help="Also keep the requests, in this new file.")


def share(text: str) -> float:
    """`80`, `80%` and `0.8` are the same."""
    number = float(text.removesuffix("%"))
    if not 0 <= number <= 100:
        raise ValueError(text)
    return number / 100 if number > 1 or text.endswith("%") else number


def pytest_configure(config: pytest.Config) -> None:
    options = config.option
    is_on = options.promptlint or options.promptlint_log or options.promptlint_fail_under is not None
    # An xdist worker is a child process, and is recorded as any other.
    if is_on and not hasattr(config, "workerinput") and not (options.help or options.collectonly):
        from promptlint.record.pytest_run import RecordedTests

        config.pluginmanager.register(RecordedTests(config), "promptlint-recording")
