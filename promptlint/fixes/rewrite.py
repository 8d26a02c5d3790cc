"""From findings to the edits that are safe to make, and from those to new files."""

from collections.abc import Collection, Iterable, Sequence

import libcst as cst

from promptlint.fixes import mark, sort, split
from promptlint.fixes.readers import Place
from promptlint.fixes.sources import Sources
from promptlint.fixes.tree import Edits
from promptlint.prompt import Finding, Repair
from promptlint.source.files import ProjectFiles

_REWRITES = {"sort": sort.edits, "mark": mark.edits, "split": split.edits}


class Rewrites:
    def __init__(self, files: ProjectFiles, findings: Sequence[Finding], unsaved: Collection[str]) -> None:
        """Where some files are `unsaved`, only those may change."""
        self._sources = Sources(files)
        self.edits: dict[Repair, Edits] = {}
        for repair in dict.fromkeys(finding.repair for finding in findings if finding.repair):
            if repair.span.path in unsaved if unsaved else files.is_writable(repair.span.path):
                self._add(repair, [finding for finding in findings if finding.repair == repair])

    def original(self, path: str) -> bytes:
        tree = self._sources.tree(path)
        assert tree is not None
        return tree.module.bytes

    def apply(self, repairs: Iterable[Repair]) -> dict[str, bytes] | None:
        """None where the edits don't make a valid file, as for `in{...}` with no space."""
        by_path: dict[str, Edits] = {}
        for repair in repairs:
            edits = by_path.setdefault(repair.span.path, {})
            if not edits.keys().isdisjoint(self.edits[repair]):
                return None
            edits.update(self.edits[repair])
        try:
            return {
                path: tree.rewritten(edits) for path, edits in by_path.items() if (tree := self._sources.tree(path))
            }
        except (cst.CSTValidationError, RecursionError):
            return None

    def _add(self, repair: Repair, findings: Sequence[Finding]) -> None:
        try:
            if (tree := self._sources.tree(repair.span.path)) and (node := tree.expression_at(repair.span)):
                sends = {tree.expression_at(step.span) for finding in findings for step in finding.trace[-1:]}
                if edits := _REWRITES[repair.kind](Place(self._sources, tree, node, sends)):
                    self.edits[repair] = edits
        except RecursionError:
            pass  # such as modules that import a name from each other: nothing is proven
