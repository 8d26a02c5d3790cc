"""The cases in tests/cases, and the examples on the rules' pages."""

import pytest
from markdown_cases import read_cases
from support import REPOSITORY

from promptlint.lint import lint
from promptlint.project import open_project
from promptlint.rule import MAX_TRACE_STEPS, all_rules

CASES = [case for page in sorted((REPOSITORY / "tests/cases").glob("*.md")) for case in read_cases(page)]


def verdict(case, project):
    """Lint a case, and check that its warnings and errors are just the expected ones."""
    project.write(case.files)
    result = lint(*open_project([project.root]), use_cache=False)
    left = list(result.findings)
    seen = [(each.severity, each.rule, each.span.path, each.span.line, each.tokens) for each in left]
    for expected in case.expected:
        fitting = [finding for finding in left if expected.fits(finding)]
        assert fitting, f"wanted {expected}, got {seen}"
        left.remove(fitting[0])
    assert all(finding.severity == "info" for finding in left), f"too many findings: {seen}"
    assert all(len(finding.trace) <= MAX_TRACE_STEPS for finding in result.findings)
    assert not result.errors
    return result


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, project):
    result = verdict(case, project)
    saw_a_request = any(prompt.status != "opaque" for prompt in result.prompts)
    assert saw_a_request != case.name.endswith("(no request)")
    if case.name.endswith("(not even info)"):
        assert not result.findings


@pytest.mark.parametrize("name", all_rules())
def test_the_bad_example_of_a_page_is_reported(name, project):
    bad, _good = read_cases(all_rules()[name].page_path)
    assert [expected.rules for expected in bad.expected] == [[name]]
    verdict(bad, project)


@pytest.mark.parametrize("name", all_rules())
def test_the_good_example_of_a_page_is_silent(name, project):
    _bad, good = read_cases(all_rules()[name].page_path)
    result = verdict(good, project)
    assert result.prompts and not result.findings


def test_the_index_lists_every_rule_in_order_with_its_summary():
    index = (REPOSITORY / "docs/rules.md").read_text("utf-8")
    rows = [line for line in index.splitlines() if line.startswith("| [`")]
    for row, rule in zip(rows, all_rules().values(), strict=True):
        assert row.startswith(f"| [`{rule.name}`](../rules/{rule.page_path.name}) | {rule.summary} |")
