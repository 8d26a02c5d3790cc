"""Whether promptlint's warnings survive refactors that change no request.

refactor.py                              the cases in tests/cases, under each refactor of rewrites.py
refactor.py PAGE.md FOLDER               other pages of cases, or whole projects
refactor.py --only try --keep COPIES     one refactor, and keep each rewritten project whose warnings differ

Warnings are compared by rule, since lines move. One that is not kept is `demoted` to info, `admitted` if more requests
are now reported as not fully seen, or else `silent`. A `new` one was not there before.
"""

import argparse
import ast
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from rewrites import REWRITES, parsed_files

import promptlint

TESTS = Path(__file__).resolve().parents[1] / "tests"
OUTCOMES = ("kept", "demoted", "admitted", "silent", "new")


def projects(sources):
    """Names and folders. A case's folder lasts until the next is asked for."""
    sys.path.append(str(TESTS))
    from markdown_cases import read_cases

    for source in sources:
        if source.is_dir():
            yield source.resolve().name, source
            continue
        for case in read_cases(source):
            with TemporaryDirectory() as scratch:
                for path, text in case.files.items():
                    Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, path).write_text(text, "utf-8")
                yield case.name, Path(scratch)


def rewritten(project, rewrite=None):
    """The text of each Python file. Even with no rewrite it loses its comments, so both sides lose suppressions."""
    trees = dict(parsed_files(project))
    if rewrite:
        rewrite(trees)
    return {path: ast.unparse(tree) + "\n" for path, tree in trees.items()}


def copied(project, texts, folder):
    shutil.copytree(project, folder, dirs_exist_ok=True)
    (folder / "pyproject.toml").touch()  # marks the root
    for path, text in texts.items():
        (folder / path).write_text(text, "utf-8")
    return folder


def linted(project, texts):
    with TemporaryDirectory() as scratch:
        return promptlint.check(copied(project, texts, Path(scratch)), use_cache=False)


def outcomes(before, after):
    """The rules that have each outcome."""
    old, new = (Counter(each.rule for each in result.failures) for result in (before, after))
    old_info, new_info = (
        Counter(each.rule for each in result.findings if each.severity == "info") for result in (before, after)
    )
    old_gaps, new_gaps = (
        len(result.errors) + sum(each.status != "resolved" for each in result.prompts) for result in (before, after)
    )
    demoted = (old - new) & (new_info - old_info)
    lost = "admitted" if new_gaps > old_gaps else "silent"
    return {"kept": old & new, "demoted": demoted, lost: old - new - demoted, "new": new - old}


def row(name, counts):
    earlier = counts.total() - counts["new"]
    share = f"{counts['kept'] / earlier:7.1%}" if earlier else " " * 7
    return f"{name:<25}{share}  " + "  ".join(f"{counts[outcome]:4} {outcome}" for outcome in OUTCOMES)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="*", type=Path, default=sorted(TESTS.glob("cases/*.md")))
    parser.add_argument("--only", nargs="+", choices=REWRITES, default=REWRITES, metavar="REFACTOR", help="%(choices)s")
    parser.add_argument("--keep", type=Path, metavar="COPIES")
    options = parser.parse_args()
    if missing := [source for source in options.sources if not source.exists()]:
        parser.error(f"{missing[0]} does not exist")
    totals = {refactor: Counter() for refactor in options.only}
    for name, project in projects(options.sources):
        original = rewritten(project)
        before = linted(project, original)
        for refactor, counts in totals.items():
            texts = rewritten(project, REWRITES[refactor])
            if texts == original:
                continue
            for outcome, rules in outcomes(before, linted(project, texts)).items():
                counts[outcome] += rules.total()
                if rules and outcome != "kept":
                    print(f"{refactor}: {name}: {outcome} {', '.join(rules.elements())}", flush=True)
                    if options.keep:
                        copied(project, texts, options.keep / refactor / re.sub(r"\W+", "-", name))
    print(*map(row, totals, totals.values()), row("all", sum(totals.values(), Counter())), sep="\n")


if __name__ == "__main__":
    main()
