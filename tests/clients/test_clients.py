"""The cases in tests/clients/cases, each with its repaired twin.

Besides what `markdown_cases` reads, a case has a line ``Sent to `model` `` (or ``Assumed for `model` ``, or
`No request`), where `?` is no model, and may have lines ``Repair: `old` -> `new` ``, after which it must be clean.
"""

import ast
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_cases import expand, read_cases
from test_acceptance import verdict

from promptlint.lint import lint
from promptlint.project import open_project

PAGES = sorted((Path(__file__).parent / "cases").glob("*.md"))
CASES = [
    pytest.param(case, section, id=case.name)
    for page in PAGES
    for case, section in zip(read_cases(page), page.read_text("utf-8").split("\n## ")[1:], strict=True)
]


@pytest.mark.parametrize(("case", "section"), CASES)
def test_the_fault_is_found_and_the_repair_is_clean(case, section, project):
    prompts = verdict(case, project).prompts
    wanted = {(model, how != "Sent to") for how, model in re.findall(r"(Sent to|Assumed for) `(.*?)`", section)}
    assert wanted or "No request" in section
    found = {(prompt.model or "?", prompt.assumed) for prompt in prompts}
    # Where no call is found, a function that builds the prompt may be listed on its own as well.
    assert found - wanted <= ({("?", True)} if "Assumed for" in section else set()) and found >= wanted

    files = case.files
    for old, new in re.findall(r"^Repair: `(.*)` -> `(.*)`$", expand(section), re.MULTILINE):
        assert any(old in text for text in files.values())
        files = {path: text.replace(old, new) for path, text in files.items()}
    assert (files != case.files) == bool(case.expected)
    if case.expected:
        assert verdict(replace(case, files=files, expected=[]), project).prompts


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_calls_with_missing_or_odd_arguments_break_nothing(page, seed, project, monkeypatch):
    monkeypatch.setenv("PROMPTLINT_DEBUG", "1")  # or else a fault of ours would only make a request opaque
    chance = random.Random(seed)

    def spoiled(source):
        tree = ast.parse(source)
        for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call) and chance.random() < 0.3]:
            odd = ast.parse(chance.choice(["None", "7", "[]", "{}", "'{'", "other", "other()"]), mode="eval").body
            if call.keywords and chance.random() < 0.6:
                chance.choice(call.keywords).value = odd
            else:
                call.args, call.keywords = chance.choice([[], [odd], [ast.Starred(odd)]]), call.keywords[1:]
        return ast.unparse(tree)

    for number, case in enumerate(read_cases(page)):
        project.write(
            {f"p{number}/{p}": spoiled(text) if p.endswith(".py") else text for p, text in case.files.items()}
        )
    result = lint(*open_project([project.root]), use_cache=False)
    assert result.prompts and not result.errors
