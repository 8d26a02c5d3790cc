"""Recall on real bugs and precision on real applications, for promptlint and its two peers.

Recall. bugs.jsonl lists faults that a project's own maintainers confirmed; `report` links to their issue or commit,
and the credit for finding each is theirs. The rules, the sites (path, first line, last line) and `minor` are
model-labelled. A bug is caught if a warning, or a step of its trace before the request, stands on one of its sites in
the faulty release, and none does in the repaired one. For a minor bug `info` will do. promptlint must also name a
fitting rule; any rule of a peer counts.

Precision. verdicts.jsonl holds model-labelled verdicts on warnings and errors: release, path, line, rule, verdict
(true or false), reason, grade ("suggested" if the finding assumes something, else "shown") and set. "first-sight" has
releases that nobody had run promptlint on, and "first-sight-info" a sample of their `info` findings. "developed-on" has
the warnings that stand today on all releases that were read. `table` counts these. `precision` runs the linters on the
corpus and the first-sight releases, and lists the warnings that have no verdict. Of a peer's it takes a seeded sample.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any

from linters import LINTERS, PEERS, Finding, findings
from releases import CORPUS, unpacked

PEER_SAMPLE = 25
# Each of these is a fair name for something that changes early in a prompt.
CHANGES_EARLY = {"volatile-prefix", "dynamic-before-static", "history-rewrite", "cache-busting-parameter"}
Row = dict[str, Any]


def read_rows(name: str) -> list[Row]:
    file = Path(__file__).with_name(name)
    return [json.loads(line) for line in file.read_text("utf-8").splitlines() if line.strip()] if file.exists() else []


def at_sites(linter: str, bug: Row, side: str) -> list[Finding]:
    rules = CHANGES_EARLY if bug["rule"] in CHANGES_EARLY else {bug["rule"]}
    return [
        finding
        for finding in findings(linter, unpacked(bug[side]["release"]), bug["folder"])
        if (linter in PEERS or finding.rule in rules)
        and any(
            path == site and first <= line <= last
            for path, line in [(finding.path, finding.line), *(finding.trace[:-1] or finding.trace)]
            for site, first, last in bug[side]["sites"]
        )
    ]


def outcome(linter: str, bug: Row) -> str:
    if not any(finding.is_warning or bug["minor"] for finding in at_sites(linter, bug, "faulty")):
        return "missed"
    stays = bug["repaired"] and any(finding.is_warning for finding in at_sites(linter, bug, "repaired"))
    return "also repair" if stays else "caught"


def recall(linters: list[str], only: str) -> None:
    bugs = [bug for bug in read_rows("bugs.jsonl") if only in f"{bug['id']} {bug['faulty']['release']}"]
    caught = Counter[str]()

    def show(label: str, cells: list[str]) -> None:
        print(f"{label:<40}{''.join(f'{cell:<14}' for cell in cells)}".rstrip(), flush=True)

    show("Recall", linters)
    for bug in bugs:
        outcomes = {linter: outcome(linter, bug) for linter in linters}
        caught.update(linter for linter in linters if outcomes[linter] == "caught")
        show(bug["id"], list(outcomes.values()))
    show("caught", [f"{caught[linter]} of {len(bugs)}" for linter in linters])


def precision(linters: list[str], only: str) -> None:
    rows = read_rows("verdicts.jsonl")
    verdicts = {(row["release"], row["path"], row["line"], row["rule"]): row["verdict"] for row in rows}
    sets = {"corpus": CORPUS, "first-sight": sorted({row["release"] for row in rows if row["set"] == "first-sight"})}
    for name, pins in sets.items():
        if chosen := [pin for pin in pins if only in pin]:
            print(f"\nPrecision, {name}: {len(chosen)} of {len(pins)} releases", flush=True)
            for linter in linters:
                judge(linter, chosen, verdicts)


def judge(linter: str, pins: list[str], verdicts: dict[tuple[str, str, int, str], bool]) -> None:
    warnings = {
        (pin, finding.path, finding.line, finding.rule): finding.message
        for pin in pins
        for finding in findings(linter, unpacked(pin))
        if finding.is_warning
    }
    due = sorted(warnings)
    if linter in PEERS:
        due = sorted(random.Random(0).sample(due, min(len(due), PEER_SAMPLE)))
    judged = [verdicts[key] for key in due if key in verdicts]
    share = (
        f"{sum(judged)} of {len(judged)} judged are true ({sum(judged) / len(judged):.0%})" if judged else "none judged"
    )
    print(f"{linter}: {len(warnings)} warnings and errors, {share}", flush=True)
    for key in due:
        if key not in verdicts:
            print("  no verdict: {} {}:{} {}:".format(*key), warnings[key])


def table(linters: list[str], only: str) -> None:
    rows = [row for row in read_rows("verdicts.jsonl") if only in row["release"]]
    sets = ("first-sight", "developed-on")

    def cells(chosen: list[Row]) -> str:
        verdicts = ([row["verdict"] for row in chosen if row["set"] == name] for name in sets)
        return " | ".join(f"{sum(each)} of {len(each)}" if each else "" for each in verdicts)

    print(f"| rule | grade | {' | '.join(sets)} |")
    graded = [row for row in rows if "grade" in row]
    for rule, grade in sorted({(row["rule"], row["grade"]) for row in graded}):
        print(
            f"| `{rule}` | {grade} | {cells([row for row in graded if (row['rule'], row['grade']) == (rule, grade)])} |"
        )
    print(f"| all | | {cells(graded)} |")
    nonsense = [row["nonsense"] for row in rows if "nonsense" in row]
    print(f"{sum(nonsense)} of {len(nonsense)} sampled `info` findings are nonsense")


def main() -> None:
    parts = {"recall": recall, "precision": precision, "table": table}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--linters", nargs="+", choices=LINTERS, default=list(LINTERS))
    parser.add_argument("--only", default="", metavar="TEXT", help="only bugs and releases whose name holds TEXT")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options.linters, options.only)


if __name__ == "__main__":
    main()
