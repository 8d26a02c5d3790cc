"""`--fix` never changes what a program does: generated programs are run before and after it, with the real SDKs."""

import itertools
import random

from sdks.recorder import run_all
from support import RULES, Project

MARKER = '"cache_control": {"type": "ephemeral"}'
QUESTION = '{"role": "user", "content": "Q: " + question}'
# Each binds TEXT. Some are the fixed text only for one of the two questions.
TEXTS = [
    "TEXT = RULES",
    'TEXT = f"{RULES}\\nBe brief."',
    "TEXT = RULES if question else None",
    'TEXT = RULES if question else ""',
    'TEXT = RULES\nif not question:\n    TEXT = [{"type": "text", "text": "Greet."}]',
]
# Each binds `held` to a list of dicts, and gives the arguments that send it.
SHAPES = [
    ('held = [{"role": "user", "content": question or "Hi"}]', "system=TEXT or '', messages=held"),
    (f"held = [{QUESTION}]", "system=TEXT, messages=held"),
    ('held = [{"type": "text", "text": f"{TEXT}"}]', f"system=held, messages=[{QUESTION}]"),
    (
        'held = [{"role": "user", "content": TEXT}, {"role": "assistant", "content": "Ok."}]',
        f"messages=held + [{QUESTION}]",
    ),
    (f'held = []\nheld.append({{"role": "user", "content": TEXT}})\nheld.append({QUESTION})', "messages=held"),
    *(
        (f'held = [{{"type": "text", "text": {text}, {MARKER}}}]', 'messages=[{"role": "user", "content": held}]')
        for text in (
            'f"{TEXT}\\nQ: {question}"',
            'f"{TEXT}\\n{question}"',
            'str(TEXT) + " Q: " + question',
            'RULES + " Q: " + question',
        )
    ),
]
OTHER_USES = [
    "pass",
    "show(held)",
    "show(len(held))",
    "alias = held\nshow(alias[0])",
    'held[0]["text" if "text" in held[0] else "role"] += " In French." * ("text" in held[0])',
    "held.append(dict(held[-1]))",
    "held.reverse()",
    'OPENAI.chat.completions.create(model="gpt-4o", messages=held)',
]


HEAD = f"""\
from anthropic import Anthropic
from openai import OpenAI
CLAUDE, OPENAI = Anthropic(), OpenAI()
RULES = "{RULES}"
def show(value):
    with open("shown.txt", "a") as file:
        print(value, file=file)
"""
ASKING = "import case\ndef answer(question):\n    case.answer(question)\n    case.answer('')\n"


def program(text, shape, use):
    send = f'CLAUDE.messages.create(model="claude-sonnet-4-5", max_tokens=5, {shape[1]})'
    body = "\n".join([text, shape[0], use, send]).replace("\n", "\n    ")
    return f"{HEAD}def answer(question):\n    {body}\n"


def without_markers(value, key=""):
    """A request as the model reads it: a message's blocks are one text."""
    if (
        isinstance(value, list)
        and key in ("system", "content")
        and all(isinstance(each["text"], str) for each in value)
    ):
        return "".join(block["text"] for block in value)
    if isinstance(value, dict):
        return {key: without_markers(each, key) for key, each in value.items() if key != "cache_control"}
    return list(map(without_markers, value)) if isinstance(value, list) else value


def blank_blocks(value):
    """The API rejects these."""
    if isinstance(value, dict) and value.get("type") == "text":
        return int(not (isinstance(value["text"], str) and value["text"].strip()))
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(map(blank_blocks, items))


def behaviour(run):
    shown = [file.read_text() for file in run.root.glob("shown.txt")]
    to_others = [body for api, _, body in run.requests if api != "messages"]
    to_claude = [(without_markers(body), blank_blocks(body)) for api, _, body in run.requests if api == "messages"]
    return run.raised, shown, to_others, to_claude


def test_the_same_words_are_sent_in_the_same_order(tmp_path):
    plain = list(itertools.product(TEXTS, SHAPES, OTHER_USES[:1]))
    choices = plain + random.Random(0).sample(list(itertools.product(TEXTS[:2], SHAPES, OTHER_USES[1:])), 25)
    sources = [program(*choice) for choice in choices]
    project = Project(tmp_path / "project").write({f"case{number}.py": each for number, each in enumerate(sources)})

    fixable = [finding["path"] for finding in project.report()["findings"] if finding["fixable"]]
    assert project.report("--fix")["summary"]["fixed"] == len(fixable) >= 10
    fixed = {
        f"case{number}.py": (each, (project / f"case{number}.py").read_text()) for number, each in enumerate(sources)
    }
    fixed = {name: pair for name, pair in fixed.items() if pair[0] != pair[1]}
    assert set(fixed) == set(fixable)

    programs = {
        f"{name} {side}": {"case.py": pair[side], "app.py": ASKING} for name, pair in fixed.items() for side in (0, 1)
    }
    runs = run_all(programs, tmp_path / "runs")
    for name, (_, source) in fixed.items():
        before, after = runs[f"{name} 0"], runs[f"{name} 1"]
        assert not before.raised and after.requests != before.requests, source
        assert behaviour(after) == behaviour(before), source
