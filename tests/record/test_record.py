import ast
import json
import os
import signal
import subprocess
import sys
import time

import pytest
from record.provider import CACHED_TOKENS, PROMPT_TOKENS
from record.recorded import SENDER, line_marked, lines_of
from support import COMMAND, REPOSITORY, RULES

posix = pytest.mark.skipif(os.name != "posix", reason="signals and modes")

CLOCK = """\
import time
from sender import RULES, send


def ask():
    system = f"Unix time {time.time()}. {RULES}"  # here
    send(system)  # sent


for _ in range(3):
    ask()
"""


def test_a_run_is_logged_and_its_fault_is_priced_and_traced(record, project, server):
    done = record(CLOCK)

    assert (done.returncode, done.stdout) == (0, "")
    assert [line["body"] for line in done.lines] == [json.loads(body) for _, _, body in server.seen]
    for line in done.lines:
        assert abs(line["at"] - time.time()) < 120
        assert line["usage"]["prompt_tokens_details"]["cached_tokens"] == CACHED_TOKENS
        assert [(frame["path"], frame["function"]) for frame in line["frames"]] == [
            ("sender.py", "send"),
            ("app.py", "ask"),
            ("app.py", "<module>"),
        ]
        assert line["frames"][1]["line"] == line_marked(CLOCK, "# sent")
    assert "recorded 3 requests in log" in done.stderr
    assert "a clock changes in the system prompt\n   $0.004" in done.stderr
    assert f"--> app.py:{line_marked(CLOCK)}\n" in done.stderr
    assert project.run("replay", "log").stdout in done.stderr


def test_a_value_that_no_analysis_can_follow_is_found_by_its_wording(record):
    prompts = 'def build(values):\n    return "Ticket number: %s\\n%s" % values  # here\n'
    program = f"""{prompts}
from sender import RULES, send
for ticket in range(3):
    eval("send(build((ticket, RULES)))")
"""
    assert f"--> app.py:{line_marked(program)}\n" in record(program).stderr


def test_a_value_with_no_wording_gets_the_line_that_sent_it(record):
    done = record("from sender import RULES, send\nfor n in range(3):\n    eval('send(str(n) + RULES)')\n")
    sender = done.lines[0]["frames"][0]
    assert f"--> sender.py:{sender['line']}\n" in done.stderr


CLIENTS = {
    "urllib": "print(send(stream=STREAMS))",
    "urllib by line": "print(list(urllib.request.urlopen(URL, json.dumps(BODY).encode())))",
    "requests": "import requests; print(list(requests.post(URL, json=BODY, stream=STREAMS).iter_lines()))",
    "httpx2": "import httpx2; print(httpx2.post(URL, json=BODY).text)",
    "httpx2 stream": "import httpx2\nwith httpx2.stream('POST', URL, json=BODY) as r: print(list(r.iter_lines()))",
    "httpx2 async": """\
import asyncio, httpx2
async def main():
    async with httpx2.AsyncClient().stream("POST", URL, json=BODY) as reply:
        print([line async for line in reply.aiter_lines()])
asyncio.run(main())""",
}


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_requests_and_replies_stay_as_they_are(record, project, server, client, streams):
    done = record(f"from sender import *\nSTREAMS = {streams}\nBODY = body(stream=STREAMS)\n{CLIENTS[client]}\n")
    alone = run_alone(project, server)

    assert (done.returncode, done.stdout) == (0, alone.stdout)
    assert server.seen[0] == server.seen[1]
    assert [line["usage"]["prompt_tokens"] for line in done.lines] == [PROMPT_TOKENS]


def run_alone(project, server, **env):
    env = os.environ | {"SERVER": server.url, "NO_PROXY": "*", **env}
    return subprocess.run([sys.executable, "app.py"], cwd=project.root, env=env, capture_output=True, text=True)


def test_a_traceback_and_the_import_system_show_nothing_of_it(record, project, server):
    server.statuses += [500, 500]
    done = subprocess_of(
        project, server, "import sys, sender\nprint(sys.path, sender.urllib.request.__loader__.name)\nsender.send()"
    )
    stdout, stderr = done.communicate()
    alone = run_alone(project, server)

    assert (done.returncode, stdout) == (1, alone.stdout)
    assert stderr.startswith(alone.stderr)
    assert "1 line with a request that failed (HTTP 500)" in stderr


def subprocess_of(project, server, program, **options):
    project.write({"app.py": program, "sender.py": SENDER})
    command = [COMMAND, "record", "-o", "log", "--", sys.executable, "app.py"]
    env = os.environ | {"SERVER": server.url, "NO_PROXY": "*"}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=project.root, env=env, stdout=pipe, stderr=pipe, text=True, **options)


def test_stdin_arguments_and_the_exit_status_pass_through(record):
    program = "import sys\nprint(input(), sys.argv[1:])\nsys.exit(7)\n"
    done = record(program, command=[sys.executable, "app.py", "--help", "-o", "--"], stdin="hello\n")
    assert (done.returncode, done.stdout.strip()) == (7, "hello ['--help', '-o', '--']")


WAITS = """\
import signal, sys, time
from sender import send
send()
received = []
if {handles}:
    signal.signal({number}, lambda *_: received.append(1))
print("ready", flush=True)
while not received:
    time.sleep(0.01)
time.sleep(0.6)
sys.exit(40 + len(received))
"""


@posix
@pytest.mark.parametrize("to_group", [False, True])
@pytest.mark.parametrize(("name", "handles"), [("SIGINT", True), ("SIGTERM", True), ("SIGTERM", False)])
def test_a_signal_reaches_the_program_once(project, server, name, handles, to_group):
    number = getattr(signal, name)
    program = WAITS.format(number=int(number), handles=handles)
    running = subprocess_of(project, server, program, start_new_session=True)
    assert running.stdout.readline() == "ready\n"
    (os.killpg if to_group else os.kill)(running.pid, number)

    assert "recorded 1 request" in running.communicate(timeout=60)[1]
    assert running.returncode == (41 if handles else -number)


def test_the_log_grows_while_the_program_runs(record):
    program = (
        "import os, time\nfrom sender import send\nsend()\nwhile not os.path.getsize('log'):\n    time.sleep(0.01)"
    )
    assert len(record(program).lines) == 1


def test_a_request_outlasts_a_crash_before_its_reply_is_read(record):
    program = "from sender import *\nreply = urllib.request.urlopen(URL, json.dumps(body()).encode())\nos._exit(3)"
    done = record(program)
    assert (done.returncode, [line["usage"] for line in done.lines]) == (3, [None])


def test_threads_and_child_processes_are_all_recorded_whole(record):
    program = """\
import multiprocessing, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from sender import RULES, send

def many(name):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, [f"{name} {number} {RULES * 10}" for number in range(5)]))

if __name__ == "__main__":
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(many, [method + " a", method + " b"])
    subprocess.run([sys.executable, "-c", "import app; app.many('child')"], check=True)
    print(10 * len(multiprocessing.get_all_start_methods()) + 5)
"""
    done = record(program)
    assert len({line["body"]["messages"][0]["content"] for line in done.lines}) == len(done.lines) == int(done.stdout)


@pytest.mark.parametrize(
    "waiting",
    ["asyncio.create_task(CALL)", "asyncio.gather(CALL)", "asyncio.wait_for(CALL, 60)", "asyncio.shield(CALL)"],
)
def test_a_request_from_a_librarys_own_task_gets_the_line_that_waits_for_it(record, waiting):
    program = f"""\
import asyncio, httpx2
from sender import URL, body

async def ask():
    await {waiting.replace("CALL", "httpx2.AsyncClient().post(URL, json=body())")}  # here

async def main():
    idle = asyncio.create_task(elsewhere())
    await ask()

async def elsewhere():
    await asyncio.sleep(60)

asyncio.run(main())
"""
    assert record(program).lines[0]["frames"][0] == {"path": "app.py", "line": line_marked(program), "function": "ask"}


def test_no_credential_and_no_other_traffic_is_stored(record, project):
    program = """\
import requests
from sender import *
server = {"type": "mcp", "server_url": "https://u:SECRET@mcp.example/a?k=SECRET", "headers": {"X": "SECRET"}}
tool = {"type": "function", "name": "f", "parameters": {"type": "object", "properties": {"api_key": {}}}}
fields = dict(api_key="SECRET", tools=[server | {"authorization": "SECRET"}, tool], prompt_cache_key="a", max_tokens=5)
fields["mcp_servers"] = [{"authorization_token": "SECRET"}]
headers = {"Authorization": "Bearer SECRET", "X-Api-Key": "SECRET", "Cookie": "SECRET", "X-Grok-Conv-Id": "7"}
requests.post(URL.replace("//", "//user:SECRET@") + "?key=SECRET", json=body(**fields), headers=headers)
requests.post(os.environ["SERVER"] + "/login", json={"password": "SECRET", "messages": [{"role": "a"}]})
requests.post(os.environ["SERVER"] + "/channels/1/chat", json={"messages": [{"role": "a", "content": "SECRET"}]})
requests.post(os.environ["SERVER"] + "/v1/embeddings", json={"model": "m", "input": "SECRET"})
"""
    done = record(program)
    (line,) = done.lines

    assert "SECRET" not in (project / "log").read_text() + done.stderr
    assert line["headers"] == {"x-grok-conv-id": "7"}
    assert list(line["body"]) == ["model", "messages", "tools", "prompt_cache_key", "max_tokens", "mcp_servers"]
    assert line["body"]["tools"][1]["parameters"]["properties"] == {"api_key": {}}


@posix
def test_the_log_is_its_owners_alone_and_nothing_else_is_left(record, project, tmp_path):
    (tmp_path / "temp").mkdir()
    record(CLOCK, env={"TMPDIR": str(tmp_path / "temp")})

    assert (project / "log").stat().st_mode & 0o777 == 0o600
    assert not list((tmp_path / "temp").iterdir())


def test_an_existing_file_stops_the_run_before_it_starts(project):
    done = project.write({"log": "mine"}).run("record", "-o", "log", "--", sys.executable, "-c", "print('ran')")

    assert (done.returncode, done.stdout, (project / "log").read_text()) == (2, "", "mine")
    assert "log exists" in done.stderr


def test_each_run_has_a_log_of_its_own_that_git_ignores(project, server):
    project.write({"app.py": CLOCK, "sender.py": SENDER, ".gitignore": "__pycache__"}).commit()
    for _ in range(2):
        project.run("record", "--", sys.executable, "app.py", env={"SERVER": server.url, "NO_PROXY": "*"})

    assert [len(lines_of(log)) for log in (project / ".promptlint").glob("*.jsonl")] == [3, 3]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ([sys.executable, "-c", "pass"], 0, "sent no prompt"),
        ([sys.executable, "-I", "-c", "pass"], 0, "did not start in any Python"),
        (["no-such-program"], 2, "can't run `no-such-program`"),
    ],
)
def test_an_empty_recording_says_why(record, project, command, status, message):
    done = record(command=command)

    assert (done.returncode, (project / "log").exists()) == (status, False)
    assert message in done.stderr


def test_a_fault_in_the_recorder_never_reaches_the_program(record):
    program = """\
import sys
from sender import send
send()
sys.modules["_promptlint_recorder.exchange"]._real.write = None
print(len(send()) > 0)
"""
    done = record(program)

    assert (done.returncode, done.stdout.strip(), len(done.lines)) == (0, "True", 1)
    assert "the recorder met a fault" in done.stderr


def test_the_environments_own_sitecustomize_still_runs(record, project):
    project.write({"site/sitecustomize.py": "MINE = 1\n"})
    program = "import sitecustomize, sender\nsender.send()\nprint(sitecustomize.MINE)"
    done = record(program, env={"PYTHONPATH": str(project / "site")})
    assert (done.stdout.strip(), len(done.lines)) == ("1", 1)


def test_retries_of_a_failed_request_are_no_hits(record, server):
    server.statuses += [429, 429]
    done = record("import requests\nfrom sender import *\nfor _ in range(3): requests.post(URL, json=body())")

    assert [line["status"] for line in done.lines] == [429, 429, 200]
    assert "0 of 1 request" in done.stderr and "2 lines with a request that failed (HTTP 429)" in done.stderr


def test_the_recorder_is_written_for_python_3_7():
    for file in REPOSITORY.glob("promptlint/record/recorder/*.py"):
        tree = ast.parse(file.read_text("utf-8"), feature_version=(3, 7))
        imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level]
        imported += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
        assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


def test_any_text_is_logged_as_it_was_sent(record):
    text = "naïve 日本語 \ud800 \u2028 \\ud800 \x1b\r\n" + RULES
    assert record(f"from sender import send\nsend({text!a})").lines[0]["body"]["messages"][0]["content"] == text
