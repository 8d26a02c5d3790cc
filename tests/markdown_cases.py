"""Small projects with their right verdicts, written in Markdown.

A case is a `## heading` and the fenced blocks under it, each with the info string `language path`.
`<<TEXT 1500>>` stands for about 1,500 tokens of prose, and `<<TEXT 1500 b>>` for another such text.
`# expect: rule[|rule] [error|info] [reusable=A..B] [achievable=A..B]` marks a line that one finding (by default a
warning) or its trace must touch, give or take a line. No other warning or error may be reported.
"""

import random
import re
from dataclasses import dataclass

_FILE = re.compile(r"^```\w+ (?P<path>\S+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)
_MARK = re.compile(r"[ ]*# expect: (?P<rules>\S+)(?: (?P<severity>error|info))?(?P<ranges>.*)")
# Each is one token in OpenAI's vocabularies, with a space before it.
_WORDS = "the order must ship with care when each item has a clear label and every reply should state one plain fact"


@dataclass
class Expected:
    path: str
    line: int
    rules: list[str]
    severity: str
    ranges: list[tuple[str, str, str]]

    def fits(self, finding):
        spans = [finding.span, *(step.span for step in finding.trace[:-1] or finding.trace)]
        return (
            finding.rule in self.rules
            and finding.severity == self.severity
            and any(span.path == self.path and abs(span.line - self.line) <= 1 for span in spans)
            and all(int(low) <= getattr(finding.tokens, key, -1) <= int(high) for key, low, high in self.ranges)
        )


@dataclass
class Case:
    name: str
    files: dict[str, str]
    expected: list[Expected]


def prose(tokens, seed=""):
    """Sentences of twelve tokens."""
    chance = random.Random(seed)
    sentences = (" ".join(chance.choices(_WORDS.split(), k=11)) for _ in range(round(tokens / 12)))
    return " ".join(f"{sentence.capitalize()}." for sentence in sentences)


def expand(text):
    return re.sub(r"<<TEXT (\d+)( \w+)?>>", lambda mark: prose(int(mark[1]), mark[2] or ""), text)


def read_cases(page):
    for section in re.split(r"^## ", page.read_text("utf-8"), flags=re.MULTILINE)[1:]:
        files = {block["path"]: expand(block["text"]) for block in _FILE.finditer(section)}
        expected = [
            Expected(
                path,
                text.count("\n", 0, mark.start()) + 1,
                mark["rules"].split("|"),
                mark["severity"] or "warning",
                re.findall(r"(\w+)=(\d+)\.\.(\d+)", mark["ranges"]),
            )
            for path, text in files.items()
            for mark in _MARK.finditer(text)
        ]
        if files:
            name = f"{page.stem}: {section.splitlines()[0]}"
            yield Case(name, {path: _MARK.sub("", text) for path, text in files.items()}, expected)
