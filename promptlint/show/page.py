"""Prompt maps as one HTML page, with no script and no outside resource."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from promptlint.report.text import counted, printable
from promptlint.report.view import Report
from promptlint.show.prompt_map import ASSUMPTION, PromptMap
from promptlint.show.segments import MEANINGS
from promptlint.show.words import dollars, excerpt, facts, heading, length

EXCERPT = 600


def render(prompts: Sequence[PromptMap], report: Report) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "dollars": dollars,
        "counted": counted,
        "printable": printable,
        "size": length,
        "passage": lambda text: "\n".join(map(printable, excerpt(text.strip(), EXCERPT).split("\n"))),
        "heading": lambda prompt: heading(prompt, report),
        "facts": lambda prompt: facts(prompt, report),
    }
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(prompts=prompts, project=report.files.root.name, meanings=MEANINGS, assumption=ASSUMPTION)
