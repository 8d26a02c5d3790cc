"""`promptlint show`."""

import json

import pytest
from markdown_cases import read_cases
from support import CLEAN, FAULTY, REPOSITORY, RULES, SPREAD, app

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


def to_claude(arguments, above=""):
    call = f'anthropic.Anthropic().messages.create(model="claude-sonnet-4-5", max_tokens=5, {arguments})'
    return (
        f'import anthropic, vendor\nRULES = "{RULES}"\ndef answer(question, state):\n    {above}\n    return {call}\n'
    )


ASKING = 'messages=[{"role": "user", "content": question}]'
UNFOLLOWED = {
    "messages": to_claude("messages=vendor.build(state)"),
    "arguments": to_claude("**vendor.build(state)"),
    "system": to_claude(f"system=vendor.system_prompt(), {ASKING}"),
    "markers": to_claude(f"system=RULES, {ASKING}, **vendor.options()"),
}


@pytest.mark.parametrize("source", UNFOLLOWED.values(), ids=UNFOLLOWED)
def test_what_could_not_be_followed_is_unknown_and_has_no_price(project, source):
    project.write({"a.py": source, "caches.py": CLAUDE, "faulty.py": app(model='"gpt-4.1-mini"')})
    first, *_, last = shown(project)
    assert (first["path"], last["path"], last["cost_per_1000"]) == ("faulty.py", "a.py", None)
    assert "unknown" in states(last) and set(states(last)) <= {"unknown", "changing"}
    project.run("show", "a.py", "--html", "map.html")
    for text in (project.run("show", "a.py").stdout, (project / "map.html").read_text("utf-8")):
        assert "$" not in text and "unknown" in text


def test_text_after_a_value_that_may_change_is_not_drawn_as_reused(project):
    [prompt] = shown(project.write({"app.py": "import vendor\n" + app('f"{RULES} {vendor.thing()} {RULES}"')}))
    assert states(prompt) == ["reused", "unknown", "changing"]
    assert prompt["seen"]["reusable"] == prompt["segments"][0]["tokens"]


def test_a_prompt_whose_way_to_a_model_was_not_followed_is_not_drawn_as_reused(project):
    turns = f'[{{"role": "system", "content": "{RULES}"}}, {{"role": "user", "content": question}}]'
    source = f"import vendor\ndef answer(question):\n    return vendor.run({turns})\n"
    [prompt] = shown(project.write({"app.py": source, "promptlint.toml": "model = 'gpt-5'"}))
    assert (states(prompt), prompt["cost_per_1000"]) == (["unknown", "changing"], None)


def test_a_history_is_not_priced(project):
    turns = '[{"role": "system", "content": system}, *history, {"role": "user", "content": question}]'
    chat = FAULTY.replace("answer(question)", "answer(question, history)")
    chat = chat.replace("responses.create", "chat.completions.create")
    [alone] = shown(project.write({"app.py": FAULTY}))
    [prompt] = shown(
        project.write({"app.py": chat.replace("instructions=system, input=question", f"messages={turns}")})
    )
    assert states(prompt) == ["uncached", "changing", "stranded", "unknown", "changing"]
    assert prompt["cost_per_1000"] == pytest.approx(alone["cost_per_1000"], rel=0.15)


@pytest.mark.parametrize("page", ["core", "markers", "reach"])
def test_check_show_and_diff_agree_on_the_requests(project, page):
    def listed(prompts, *keys):
        return {tuple(each[key] for key in ("path", "line", "model", *keys)) for each in prompts}

    cases = list(read_cases(REPOSITORY / f"tests/cases/{page}.md"))
    files = {f"case{number}/{path}": text for number, case in enumerate(cases) for path, text in case.files.items()}
    files |= {f"{name}.py": source for name, source in UNFOLLOWED.items()}
    project.write({path: text.replace("order must", "parcel must") for path, text in files.items()}).commit()
    maps = shown(project.write(files))
    assert listed(maps) == listed(project.report()["prompts"])
    changes = json.loads(project.run("diff", "HEAD", "--output-format", "json").stdout)["changes"]
    assert changes and listed(changes, "minimum") <= listed(maps, "minimum")
