"""Which fixes to make: those that a second lint shows to work."""

import difflib
import io
import tokenize
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from promptlint.atomic import write_atomically
from promptlint.fixes import mark, sort, split
from promptlint.fixes.tree import Edits, Tree, parse
from promptlint.prompt import Finding, Repair
from promptlint.source.files import ProjectFiles

Relint = Callable[[dict[str, bytes]], Sequence[Finding]]
_REWRITES = {"sort": sort.edits, "mark": mark.edits, "split": split.edits}


@dataclass
class Fixes:
    """The files as they will be. Nothing is on disk until `write`."""

    files: ProjectFiles
    remaining: Sequence[Finding]
    count: int = 0
    contents: dict[str, bytes] = field(default_factory=dict)

    def diff(self) -> str:
        return "".join(line for path in sorted(self.contents) for line in self._patch(path))

    def write(self) -> None:
        for path, content in self.contents.items():
            write_atomically(self.files.root / path, content)

    def _patch(self, path: str) -> Iterator[str]:
        encoding = tokenize.detect_encoding(io.BytesIO(self.contents[path]).readline)[0].removesuffix("-sig")
        old, new = (
            [line.decode(encoding) for line in io.BytesIO(content)]
            for content in (self.files.read_bytes(path), self.contents[path])
        )
        for line in difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def plan_fixes(files: ProjectFiles, findings: Sequence[Finding], relint: Relint) -> Fixes:
    """Fix until nothing more can be fixed, so that a second run changes nothing."""
    fixes = Fixes(files, findings)
    while _fix_some(fixes, relint):
        pass
    return fixes


def _fix_some(fixes: Fixes, relint: Relint) -> bool:
    """Try all repairs at once. If they don't all work, take the first group that does."""
    current = fixes.files.with_overlay(fixes.contents)
    repairs = {finding.repair: finding.rule for finding in fixes.remaining if finding.repair}
    trees = {path: parse(current, path) for path in {repair.span.path for repair in repairs}}
    edits = {
        repair: found
        for repair in repairs
        if (tree := trees[repair.span.path]) and (found := _REWRITES[repair.kind](tree, repair.span))
    }
    groups = [list(edits)] if edits else []
    while groups:
        group = groups.pop()
        contents = {**fixes.contents, **_rewritten(trees, {repair: edits[repair] for repair in group})}
        after = relint(contents)
        gone, new = _tally(fixes.remaining) - _tally(after), _tally(after) - _tally(fixes.remaining)
        each_worked = Counter(repairs[repair] for repair in group) <= Counter(rule for rule, *_ in gone.elements())
        if each_worked and all(severity == "info" for _, severity, *_ in new):
            fixes.contents, fixes.remaining, fixes.count = contents, after, fixes.count + gone.total()
            return True
        if len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return False


def _rewritten(trees: Mapping[str, Tree | None], edits: Mapping[Repair, Edits]) -> dict[str, bytes]:
    by_path: dict[str, Edits] = {}
    for repair, found in edits.items():
        by_path.setdefault(repair.span.path, {}).update(found)
    return {path: tree.rewritten(found) for path, found in by_path.items() if (tree := trees[path])}


def _tally(findings: Sequence[Finding]) -> Counter[tuple[str, ...]]:
    """The findings without their lines, which a fix moves."""
    return Counter((each.rule, each.severity, each.span.path, each.span.scope) for each in findings)
