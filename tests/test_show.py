"""`promptlint show`."""

import json

import pytest
from support import CLEAN, FAULTY, RULES, SPREAD, app

CLAUDE = f"""\
import anthropic

RULES = "{RULES}"


def answer(question):
    system = [{{"type": "text", "text": RULES, "cache_control": {{"type": "ephemeral"}}}}]
    messages = [{{"role": "user", "content": question}}]
    return anthropic.Anthropic().messages.create(model="claude-sonnet-4-5", system=system, messages=messages)
"""


def shown(project, *arguments):
    done = project.run("show", "--output-format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["prompts"]


def states(prompt):
    return [segment["state"] for segment in prompt["segments"]]


def test_a_map_names_the_first_change_and_the_stranded_text(project):
    [prompt] = shown(project.write({"app.py": FAULTY}))
    assert states(prompt) == ["uncached", "changing", "stranded", "changing"]
    assert (prompt["first_change"]["line"], prompt["first_change"]["lifetime"]) == (9, "request")
    assert prompt["minimum"] == 1024
    assert prompt["tokens"] == project.report()["findings"][0]["tokens"]


def test_a_marked_prefix_is_reused(project):
    [prompt] = shown(project.write({"app.py": CLAUDE}))
    assert [(each["state"], each["marked"]) for each in prompt["segments"]] == [("reused", True), ("changing", False)]
    assert prompt["cost_per_1000"]["now"] == prompt["cost_per_1000"]["repaired"]


def test_costs_follow_the_price_list(project):
    [prompt] = shown(project.write({"app.py": FAULTY}))
    total, achievable = prompt["tokens"]["total"], prompt["tokens"]["achievable"]
    # gpt-4.1 costs $2 for a million input tokens, and $0.50 for cached ones.
    assert prompt["cost_per_1000"]["now"] == pytest.approx(total * 0.002)
    assert prompt["cost_per_1000"]["repaired"] == pytest.approx((total - achievable) * 0.002 + achievable * 0.0005)


def test_a_write_that_is_never_read_costs_more_than_no_marker(project):
    unmarked = CLAUDE.replace(', "cache_control": {"type": "ephemeral"}', "")
    wasted = unmarked.replace("messages=messages", 'messages=messages, cache_control={"type": "ephemeral"}')
    first, second = shown(project.write({"unmarked.py": unmarked, "wasted.py": wasted}))
    assert first["path"] == "wasted.py"
    assert first["cost_per_1000"]["now"] == pytest.approx(1.25 * second["cost_per_1000"]["now"], rel=0.01)


def test_an_unknown_price_is_left_out(project):
    [prompt] = shown(project.write({"app.py": app(model='"our-own-model"')}))
    assert prompt["cost_per_1000"] is None
    assert "$" not in project.run("show").stdout


def test_the_costliest_prompt_comes_first(project):
    project.write({"a.py": CLEAN, "b.py": app(model='"gpt-4.1-mini"'), "c.py": FAULTY})
    assert [prompt["path"] for prompt in shown(project)] == ["c.py", "b.py", "a.py"]


def test_a_path_and_a_line_choose_the_prompts_that_touch_them(project):
    project.write({**SPREAD, "other.py": CLEAN})
    assert [prompt["path"] for prompt in shown(project, "shop/clock.py:5")] == ["shop/bot.py"]
    assert shown(project, "shop/clock.py:1") == []
    assert project.run("show", "missing.py:3").returncode == 2


def test_the_terminal_map_reads_without_colour(project):
    plain = project.write({"app.py": FAULTY, "claude.py": CLAUDE}).run("show").stdout
    assert "\x1b" not in plain
    for words in ("stranded", "reused", "| marker", "^ minimum", "from app.py:9", "once repaired", "warm cache"):
        assert words in plain
    assert "\x1b[32m█" in project.run("show", "--color", "always").stdout


def test_prompt_text_stays_text(project):
    project.write({"app.py": app(r'"<b>\x1b[2J\ud800##[error]" + RULES')})
    terminal = project.run("show", "--color", "always").stdout
    assert "\x1b[2J" not in terminal and "##[" not in terminal
    assert project.run("show", "--html", "out/map.html").returncode == 0
    page = (project / "out/map.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_an_unreadable_file_is_named_and_the_rest_is_shown(project):
    done = project.write({"app.py": CLEAN, "broken.py": FAULTY + "def ("}).run("show")
    assert "broken.py" in done.stderr and "app.py:10" in done.stdout
