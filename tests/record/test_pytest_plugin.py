import os
import subprocess
import sys

import pytest
from record.recorded import SENDER, line_marked, lines_of

TESTS = """\
import time
import pytest
from sender import RULES, send


@pytest.mark.parametrize("turn", range(4))
def test_faulty(turn):
    send(f"Unix time {time.time()}. {RULES}")  # here


@pytest.mark.parametrize("turn", range(4))
def test_clean(turn):
    send(RULES)


def test_quiet():
    import sys

    print(sorted(name for name in sys.modules if name.startswith("promptlint")))
"""


@pytest.fixture
def run_pytest(project, server):
    def run(*options):
        project.write({"test_app.py": TESTS, "sender.py": SENDER})
        env = os.environ | {"SERVER": server.url, "NO_PROXY": "*"}
        command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *options]
        return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize("workers", ["0", "2"])
def test_it_prints_the_report(run_pytest, project, workers):
    done = run_pytest("--promptlint", "--promptlint-log", "log", "-k", "faulty", "-n", workers)

    assert (done.returncode, len(lines_of(project / "log"))) == (0, 4)
    assert f"--> test_app.py:{line_marked(TESTS)}\n" in done.stdout
    assert project.run("replay", "log").stdout in done.stdout


@pytest.mark.parametrize(
    ("tests", "least", "failure"),
    [
        ("clean", "100", None),
        ("clean or faulty", "0.3", None),
        ("clean or faulty", "80%", "of the achievable reuse is achieved"),
        ("quiet", "80", "FAIL: nothing was recorded"),
    ],
)
def test_it_fails_under_a_share_of_the_achievable_reuse(run_pytest, tests, least, failure):
    done = run_pytest("--promptlint-fail-under", least, "-k", tests)

    assert done.returncode == bool(failure)
    assert failure in done.stdout if failure else "FAIL" not in done.stdout


def test_it_loads_nothing_when_it_is_off(run_pytest):
    done = run_pytest("-s", "-k", "quiet")
    assert "['promptlint', 'promptlint.pytest_plugin']" in done.stdout


@pytest.mark.parametrize(
    ("option", "message"), [("--promptlint-log=sender.py", "exists"), ("--promptlint-fail-under=150", "invalid share")]
)
def test_a_bad_option_is_a_usage_error(run_pytest, option, message):
    done = run_pytest(option)
    assert (done.returncode, message in done.stderr) == (4, True)
