"""Which fixes to make: those that are safe, and that a second lint shows to work."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.atomic import write_atomically
from promptlint.config import Config, SetupError
from promptlint.driver.store import CacheFile, digest
from promptlint.fixes.patch import patch
from promptlint.fixes.sdk_version import TOP_LEVEL_MARKER, has_release
from promptlint.inventory import every_span
from promptlint.lint import judging_key, lint
from promptlint.prompt import Finding, Repair
from promptlint.result import Result
from promptlint.source.discovery import relative
from promptlint.source.files import ProjectFiles, Unreadable
from promptlint.source.git import repository_of

if TYPE_CHECKING:
    from promptlint.fixes.rewrite import Rewrites

Key = tuple[str, str, str, str]  # a finding without its line, which a fix moves


@dataclass
class Fixes:
    """The files as they will be. Nothing is on disk until `write`."""

    files: ProjectFiles
    result: Result  # before the fixes; a finding has a `repair` only if they remove it
    originals: dict[str, bytes] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return sum(finding.repair is not None for finding in self.result.findings)

    def diff(self) -> str:
        """Paths start where `git apply` looks for them: at the repository's top, else in the working directory."""
        here, root = Path.cwd(), self.files.root
        holding = (each for each in (repository_of(here), here) if each)
        base = next(
            (each for each in holding if all((root / path).is_relative_to(each) for path in self.contents)), None
        )
        base = base or repository_of(root) or root
        return "".join(
            patch(relative(root / path, base), self.originals[path], self.contents[path])
            for path in sorted(self.contents)
        )

    def write(self) -> None:
        for path, original in self.originals.items():
            if (location := self.files.root / path).read_bytes() != original:
                raise SetupError(f"{location} changed while it was being checked, so nothing was fixed")
        for path, content in self.contents.items():
            write_atomically(self.files.root / path, content)


def plan_fixes(files: ProjectFiles, config: Config, result: Result, *, use_cache: bool = True) -> Fixes:
    """Fix until nothing more can be fixed, so that a second run changes nothing."""
    fixes, gone = Fixes(files, result), Counter[Key]()
    wanted = [finding for finding in result.findings if finding.repair]
    rewrites = _rewrites(files, wanted, files.overlay)
    first_round = list(rewrites.edits) if rewrites else []
    if rewrites and all(each.kind == "sort" for each in first_round) and (contents := rewrites.apply(first_round)):
        # Sorting can't fail to settle an order, or raise a bill, so it needs no trial.
        fixes.originals, fixes.contents = {path: rewrites.original(path) for path in contents}, contents
        gone = _tally(finding for finding in wanted if finding.repair in first_round)
    elif rewrites and first_round:
        strict = _with_every_rule(config)
        keys = set(map(_key, wanted))
        for trial in _trials(files, result, first_round):

            def relint(overlay: dict[str, bytes], trial: ProjectFiles = trial) -> Result:
                return lint(trial.with_overlay(overlay), strict, use_cache=use_cache)

            before = now = relint({path: rewrites.original(path) for path in _paths(first_round)})
            if all(finding in before.findings for finding in wanted if finding.repair in first_round):
                break
        while rewrites and (after := _fix_some(fixes, rewrites, now, relint)):
            now, left = after, [finding for finding in after.findings if _key(finding) in keys]
            rewrites = _rewrites(files.with_overlay(fixes.contents), left, files.overlay)
        gone = _tally(before.findings) - _tally(now.findings)
    fixes.result = _with_repairs(result, gone, first_round)
    return fixes


def with_fixable(files: ProjectFiles, config: Config, result: Result, *, use_cache: bool = True) -> Result:
    """The result of `plan_fixes`, for a run that only says what is fixable."""

    def findings() -> list[Finding]:
        return list(plan_fixes(files, config, result, use_cache=use_cache).result.findings)

    paths = sorted(_paths(finding.repair for finding in result.findings if finding.repair))
    if not paths or not use_cache or files.overlay:
        return replace(result, findings=tuple(findings()))
    allowed = [(files.is_writable(path), has_release(files.root / path, TOP_LEVEL_MARKER)) for path in paths]
    key = (result.findings, result.requests, judging_key(config), allowed, [*_digests(files)])
    return replace(result, findings=tuple(CacheFile(files.root, "fixable", list[Finding], key).recall(findings)))


def _digests(files: ProjectFiles) -> Iterator[tuple[str, bytes]]:
    """Any module, a test too, may hold a reader of what a fix changes."""
    for path in files.python:
        with suppress(Unreadable):
            yield path, digest(files.read_bytes(path))


def without_repairs(result: Result) -> Result:
    return _with_repairs(result, Counter(), [])


def _rewrites(files: ProjectFiles, findings: list[Finding], unsaved: Collection[str]) -> "Rewrites | None":
    if not any(finding.repair for finding in findings):
        return None
    from promptlint.fixes.rewrite import Rewrites  # libcst's metadata is slow to import

    return Rewrites(files, findings, unsaved)


def _with_every_rule(config: Config) -> Config:
    """A fix must not bring a fault that the user's choice of rules would hide."""
    nested = {folder: _with_every_rule(each) for folder, each in config.nested.items()}
    return replace(config, select=("ALL",), ignore=(), per_file_ignores={}, nested=nested)


def _trials(files: ProjectFiles, result: Result, repairs: list[Repair]) -> Iterator[ProjectFiles]:
    """Every run counts what is fixable, so fixes are tried on just the prompts that they touch, if that will do."""
    edited = {(repair.span.path, repair.span.scope) for repair in repairs}
    places = ({(span.path, span.scope) for span in every_span(request)} for request in result.requests)
    near = edited.union(*(each for each in places if not each.isdisjoint(edited)))
    everything = dataclasses.replace(files, named=files.named | {"."})
    yield dataclasses.replace(
        everything, functions=frozenset((path, name) for path, scope in near for name in scope.split("."))
    )
    yield everything


def _fix_some(
    fixes: Fixes, rewrites: "Rewrites", before: Result, relint: Callable[[dict[str, bytes]], Result]
) -> Result | None:
    """Try all repairs at once. If they don't all work, take the first group that does."""
    rules = {finding.repair: finding.rule for finding in before.findings}
    groups = [[repair for repair in rewrites.edits if repair in rules]]
    while groups and (group := groups.pop()):
        if contents := rewrites.apply(group):
            after = relint({**fixes.contents, **contents})
            old, new = _tally(before.findings), _tally(after.findings)
            each_worked = Counter(map(rules.get, group)) <= Counter(rule for rule, *_ in (old - new).elements())
            is_still_seen = after.errors == before.errors and _statuses(after) == _statuses(before)
            if each_worked and is_still_seen and all(severity == "info" for _, severity, *_ in new - old):
                fixes.originals = {path: rewrites.original(path) for path in contents} | fixes.originals
                fixes.contents |= contents
                return after
        if len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return None


def _with_repairs(result: Result, gone: Counter[Key], made: list[Repair]) -> Result:
    """A finding that goes with another's fix is fixable too."""
    findings = list(result.findings)
    for index, finding in sorted(enumerate(findings), key=lambda pair: pair[1].repair not in made):
        findings[index] = replace(finding, repair=(finding.repair or made[0]) if gone[_key(finding)] > 0 else None)
        gone[_key(finding)] -= 1
    return replace(result, findings=tuple(findings))


def _paths(repairs: Iterable[Repair]) -> set[str]:
    return {repair.span.path for repair in repairs}


def _statuses(result: Result) -> list[str]:
    return [prompt.status for prompt in result.prompts]


def _key(finding: Finding) -> Key:
    return finding.rule, finding.severity, finding.span.path, finding.span.scope


def _tally(findings: Iterable[Finding]) -> Counter[Key]:
    return Counter(map(_key, findings))
