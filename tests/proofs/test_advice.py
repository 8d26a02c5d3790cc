"""Following a rule's page raises the reuse that `replay` measures on the requests that the real SDKs send."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
from markdown_cases import prose, read_cases
from sdks import recorder

from promptlint.rule import all_rules

PAGES = {
    name: {case.name.split(": ")[1]: case for case in read_cases(rule.page_path)} for name, rule in all_rules().items()
}
ABOUT_REQUESTS = [name for name, rule in all_rules().items() if rule.check]
STAND_INS = {file.name: file.read_text("utf-8") for file in (Path(__file__).parent / "advice").glob("*.py")}
# Two workers, each with its own order of sets, serve a few requests each. A window needs a long chat to fill up.
WORKERS = ("1", "2")
TURNS = {"history-rewrite": 32, "invalid-breakpoint": 8, "cache-busting-parameter": 4, "kept": 5}
MAX_MARKERS = 4

CHAT = f"""\
from datetime import datetime
from anthropic import Anthropic
history = []
while True:
    history.append({{"role": "user", "content": input()}})
    clock = {{"role": "user", "content": f"It is {{datetime.now()}}"}}
    %s
    reply = Anthropic().messages.create(model="claude-sonnet-4-5", max_tokens=500, system="{prose(2000)}", %s)
    history.append({{"role": "assistant", "content": reply.content[0].text}})
"""
MARKED = 'block = {"type": "text", "text": history[-1]["content"], "cache_control": {"type": "ephemeral"}}'
CHATS = {
    "unmarked": CHAT % ("", "messages=[*history, clock]"),
    "top_level": CHAT % ("", 'messages=[*history, clock], cache_control={"type": "ephemeral"}'),
    "kept": CHAT % (MARKED, 'messages=[*history[:-1], {"role": "user", "content": [block]}, clock]'),
}


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    examples = {f"{name} {side}": case.files["app.py"] for name in ABOUT_REQUESTS for side, case in PAGES[name].items()}
    programs = {
        name: {"example.py": source, "turns.txt": str(TURNS.get(name.split()[0], 2)), **STAND_INS}
        for name, source in (examples | CHATS).items()
    }
    runs, environment = [], recorder.environment
    for seed in WORKERS:
        with patch.object(
            recorder, "environment", lambda *given, seed=seed: environment(*given) | {"PYTHONHASHSEED": seed}
        ):
            runs.append(recorder.run_all(programs, tmp_path_factory.mktemp("worker")))
    return runs


def sent(workers, name):
    assert [each[name].raised for each in workers] == [None] * len(workers)
    return [body for each in workers for _, _, body in each[name].requests]


def reuse(project, bodies, *options):
    """The share of tokens that are read from the cache. A request that the API rejects reads none."""
    accepted = [body for body in bodies if json.dumps(body).count('"cache_control"') <= MAX_MARKERS]
    log = "".join(f"{json.dumps(body)}\n" for body in accepted)
    done = project.run("replay", "-", "--output-format", "json", *options, stdin=log)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["summary"]["token_savings"] * len(accepted) / len(bodies)


@pytest.mark.parametrize("name", ABOUT_REQUESTS)
def test_the_good_example_reuses_more_than_the_bad(workers, project, name):
    bad, good = (sent(workers, f"{name} {side}") for side in ("Bad", "Good"))
    options = []
    if name == "template-marker-drift":  # what it loses is what other callers sent through the template
        bad, good, options = [good[0], bad[1]], good[:2], ["--provider", "vllm"]
    assert reuse(project, good, *options) > reuse(project, bad, *options) + 0.05


def test_a_chat_that_sends_the_time_last_reads_only_a_marker_on_what_it_keeps(workers, project):
    wasted, kept = (reuse(project, sent(workers, name)) for name in ("top_level", "kept"))
    assert wasted == 0 and kept > 0.5
    project.write({f"{name}.py": source for name, source in CHATS.items()})
    rules = {path: rule for rule, path, _ in project.found()}
    assert rules == {"top_level.py": "unstable-breakpoint", "unmarked.py": "missing-breakpoint"}
    [shown] = json.loads(project.run("show", "--output-format", "json", "top_level.py").stdout)["prompts"]
    assert shown["seen"]["reusable"] == 0
    project.run("check", "--fix", "unmarked.py")
    assert "cache_control=" not in (project / "unmarked.py").read_text()
