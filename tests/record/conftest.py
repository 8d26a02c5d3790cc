import sys

import pytest
from record.provider import serving
from record.recorded import SENDER, lines_of


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def record(project, server):
    """Records `app.py`, or a command. The result has the log's `lines`."""

    def run(program=None, *, command=(sys.executable, "-W", "error", "app.py"), env=None, **options):
        project.write({"sender.py": SENDER} | ({"app.py": program} if program else {}))
        env = {"SERVER": server.url, "NO_PROXY": "*", **(env or {})}
        done = project.run("record", "--output-file", "log", "--", *command, env=env, **options)
        done.lines = lines_of(project / "log")
        return done

    return run
