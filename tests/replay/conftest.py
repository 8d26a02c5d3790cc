import json

import pytest
from click.testing import CliRunner
from replay.logs import lines

from promptlint.cli import promptlint


@pytest.fixture
def replay(project, monkeypatch):
    """The command's JSON. It runs in this process, which loads the vocabulary and the prices only once."""
    monkeypatch.chdir(project.root)

    def run(log, *options):
        project.write({"log": log if isinstance(log, str | bytes) else lines(log)})
        arguments = ["replay", "log", "--output-format", "json", *map(str, options)]
        done = CliRunner().invoke(promptlint, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return run
