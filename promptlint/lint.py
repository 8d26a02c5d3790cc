"""One run of the linter: find the requests, apply the rules, and keep what the user asked to hear of."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import get_args

from promptlint.baseline import Entry, read_baseline, write_baseline
from promptlint.caching.open_model import downloads
from promptlint.caching.witness import Witness
from promptlint.config import Config, SetupError, unknown
from promptlint.driver.store import CacheFile, stamps
from promptlint.identity import Occurrence, match, occurrences
from promptlint.inventory import Progress, Reading, every_span, paths_of, read_projects
from promptlint.prompt import FileError, Finding, Request, Span, Status
from promptlint.quoting import quotes
from promptlint.result import Prompt, Result
from promptlint.rule import WORST_FIRST, all_rules, run_rules
from promptlint.source.discovery import absolute, is_package, is_utf_8
from promptlint.source.files import ProjectFiles
from promptlint.suppressions import UNUSED, Suppressions, places


def lint(files: ProjectFiles, config: Config, *, use_cache: bool = True, on_progress: Progress = None) -> Result:
    """The whole project is read. The named paths only choose what is reported."""
    judge = Judge(files, config)
    if config.baseline and not config.nested:
        judge.baseline(config.baseline)  # a wrong one stops the run before the slow part
    if not files.named:  # everything that was named is excluded
        return Result()
    run = _Run(judge, use_cache, on_progress)
    for reading in run.readings:
        if reading.config.baseline:
            judge.baseline(reading.config.baseline)
    return run.result(run.without_accepted())


def accept_findings(
    file: Path, files: ProjectFiles, config: Config, *, use_cache: bool = True, on_progress: Progress = None
) -> Result:
    """Lint, and move the warnings and errors into a baseline. Old entries stay where this run didn't look."""
    run = _Run(Judge(files, config), use_cache, on_progress)
    found = run.occurrences(run.kept)
    result = run.result([finding for finding in run.kept if finding.severity == "info"])
    content = file.read_bytes() if os.path.isfile(file) else b""
    # Writing it again resolves a merge conflict, if this run saw all that it is about.
    saw_all = "." in files.named and not result.errors and absolute(file).is_relative_to(files.root)
    is_lost = not content or (saw_all and b"\n=======" in content)
    old = Counter[Entry]() if is_lost else read_baseline(file, files.root)
    matched = match(found, old, files)
    taken = [each for each in found if each in matched or run.is_named(each.finding)]
    unread = {error.path for error in result.errors}
    unseen = (entry for entry in (old - Counter(matched.values())).elements() if not run.looked_for(entry, unread))
    write_baseline(file, files.root, [*(each.entry for each in taken), *unseen])
    return result


def selected_rules(config: Config) -> frozenset[str]:
    """A rule's own name counts for more than `ALL`, and ignoring for more than selecting."""
    known = all_rules()
    selected = {*config.select, *config.extend_select}
    for name in sorted(selected.union(config.ignore, *config.per_file_ignores.values())):
        if name != "ALL" and name not in known:
            raise SetupError(unknown("rule", name, [*known, "ALL"]))
    if "ALL" in selected and "ALL" not in config.ignore:
        selected.update(known)
    return frozenset(selected - {"ALL", *config.ignore})


def judging_key(config: Config) -> object:
    """All that a verdict on a request rests on, but for promptlint's own code."""
    configs = (config, *config.nested.values())
    tokenizers = [str(downloads()), *(folder for each in configs for folder in each.tokenizers.values())]
    packages = {import_module(rule.module.partition(".")[0]) for rule in all_rules().values()}
    code = [str(path) for each in packages for path in getattr(each, "__path__", [each.__file__])]
    return ascii(config), stamps([*tokenizers, *code])


class Judge:
    """Which findings the user wants to hear of. Each is judged by the project of the file that it stands in."""

    def __init__(self, files: ProjectFiles, config: Config) -> None:
        self.files, self.config = files, config
        self.suppressions = Suppressions(files)
        self._selected = {"": selected_rules(config)}
        self._baselines: dict[str, Counter[Entry]] = {}

    def selected(self, path: str) -> frozenset[str]:
        if (folder := self.config.project_of(path)) not in self._selected:
            self._selected[folder] = selected_rules(self.config.nested[folder])
        return self._selected[folder]

    def is_ignored(self, finding: Finding) -> bool:
        path = finding.span.path
        return not self.config.governing(path).ignored_in(path).isdisjoint({finding.rule, "ALL"})

    def faults(self, witness: Witness, config: Config) -> list[Finding]:
        """The warnings and errors that one request has on its own."""
        alone = Reading.of(witness, config)
        return [
            finding
            for finding in run_rules(*alone)
            if finding.severity != "info" and finding.rule in self.selected(finding.span.path)
            if not (self.is_ignored(finding) or self.suppressions.silence(finding))
        ]

    def baseline(self, file: str) -> Counter[Entry]:
        if file not in self._baselines:
            self._baselines[file] = read_baseline(Path(file), self.files.root)
        return self._baselines[file]


class _Run:
    def __init__(self, judge: Judge, use_cache: bool, on_progress: Progress) -> None:
        self._judge, self._files, self._config = judge, judge.files, judge.config
        self.readings = read_projects(judge.files, judge.config, use_cache=use_cache, on_progress=on_progress)
        self._witnesses = [(each, reading.config) for reading in self.readings for each in reading.witnesses()]
        self._errors = sorted(error for reading in self.readings for error in reading.inventory.errors)
        self._checked = [path for path in judge.files.python if judge.files.is_named(path)]
        self._checked = [path for path in self._checked if not judge.files.skips(path)]
        self._faults: dict[Witness, list[Finding]] = {}

        found = _each_once([self._findings(reading, use_cache) for reading in self.readings])
        found = [finding for finding in found if finding.rule in judge.selected(finding.span.path)]
        spoken = [finding for finding in found if not judge.suppressions.silence(finding)]
        self._suppressed = self._count(found) - self._count(spoken)
        kept = (finding for finding in (*spoken, *self._unused_suppressions()) if not judge.is_ignored(finding))
        self.kept = sorted(kept, key=lambda finding: _position(finding.span))

    def result(self, fresh: Sequence[Finding]) -> Result:
        files = self._files
        named = [each for each, _ in self._witnesses if any(map(files.is_named, paths_of(each.request)))]
        misnamed = [FileError(path, "its name is not UTF-8") for path in sorted(files.named) if not is_utf_8(path)]
        findings = tuple(filter(self.is_named, fresh))
        requests = [witness.request for witness, _ in self._witnesses]
        still_there = {(finding.span, finding.rule) for finding in fresh}
        return Result(
            findings=findings,
            prompts=_prompts(named),
            errors=(*(error for error in self._errors if files.is_named(error.path)), *misnamed),
            files=len(self._checked),
            notes=tuple(note for reading in self.readings for note in reading.inventory.notes),
            suppressed=self._suppressed,
            baselined=self._count(each for each in self.kept if (each.span, each.rule) not in still_there),
            quotes=quotes(findings, requests, files),
            requests=tuple(requests),
        )

    def without_accepted(self) -> list[Finding]:
        """A finding that has reached a new prompt is reported with its trace to that prompt."""
        by_baseline: dict[str, list[Finding]] = {}
        for finding in self.kept:
            if file := self._config.governing(finding.span.path).baseline:
                by_baseline.setdefault(file, []).append(finding)
        left: dict[int, list[Finding]] = {}
        for file, findings in by_baseline.items():
            found = self.occurrences(findings)
            matched = match(found, self._judge.baseline(file), self._files)
            left |= {id(each.of): [] for each in matched}
            for each in found:
                if each not in matched and id(each.of) in left:
                    left[id(each.of)].append(each.finding)
        choices = (left.get(id(finding), [finding]) for finding in self.kept)
        return [max(findings, key=self.is_named) for findings in choices if findings]

    def occurrences(self, findings: Iterable[Finding]) -> list[Occurrence]:
        failures = (finding for finding in findings if finding.severity != "info")
        return [each for finding in failures for each in occurrences(finding, [*self._showing(finding)], self._files)]

    def looked_for(self, entry: Entry, unread: set[str]) -> bool:
        """Whether this run would have found what an entry stands for: it took in that whole project or package."""
        files = self._files
        wholes = [f"{name}/" for name in files.named if is_package(files.root / name)]
        for path in (entry.path, *entry.files):
            is_covered = not path.startswith("../") and ("." in files.named or path.startswith(tuple(wholes)))
            is_left_out = path not in files or files.skips(path)
            if not is_covered or path in unread or (is_left_out and os.path.lexists(files.root / path)):
                return False
        return entry.rule in self._judge.selected(entry.path) or entry.rule not in all_rules()

    def is_named(self, finding: Finding) -> bool:
        return any(self._files.is_named(span.path) for span in places(finding))

    def _findings(self, reading: Reading, use_cache: bool) -> list[Finding]:
        if not use_cache or self._files.overlay:
            return run_rules(*reading)
        root, key = Path(reading.config.root or self._files.root), judging_key(reading.config)
        return CacheFile(root, "findings", list[Finding], reading.inventory, key).recall(lambda: run_rules(*reading))

    def _count(self, findings: Iterable[Finding]) -> int:
        return sum(map(self.is_named, findings))

    def _showing(self, finding: Finding) -> Iterator[tuple[Finding, Request]]:
        """Each request that has a fault at this place, with the finding that it would get on its own."""
        for witness, config in self._passing_through.get(_position(finding.span)[:3], ()):
            if witness not in self._faults:
                self._faults[witness] = self._judge.faults(witness, config)
            if here := [each for each in self._faults[witness] if each.span == finding.span]:
                yield max(here, key=lambda each: each.trace[:1] == finding.trace[:1]), witness.request

    @cached_property
    def _passing_through(self) -> dict[tuple[str, int, int], list[tuple[Witness, Config]]]:
        by_line: dict[tuple[str, int, int], list[tuple[Witness, Config]]] = {}
        for witness, config in self._witnesses:
            for line in {_position(span)[:3] for span in every_span(witness.request)}:
                by_line.setdefault(line, []).append((witness, config))
        return by_line

    def _unused_suppressions(self) -> Iterator[Finding]:
        templates = {path for each, _ in self._witnesses for path in paths_of(each.request)} - set(self._files.python)
        readable = {*self._checked, *filter(self._files.is_named, templates)} - {error.path for error in self._errors}
        for path in sorted(readable):
            if UNUSED in (selected := self._judge.selected(path)):
                yield from self._judge.suppressions.unused(path, all_rules(), selected)


def _each_once(by_project: list[list[Finding]]) -> list[Finding]:
    """Where two projects see a fault at one place, the graver finding stands, and else the inner project's."""
    owners: dict[Span, int] = {}
    numbered = [(number, finding) for number, findings in enumerate(by_project) for finding in findings]
    for number, finding in sorted(numbered, key=lambda pair: (WORST_FIRST.index(pair[1].severity), -pair[0])):
        owners.setdefault(finding.span, number)
    return [finding for number, finding in numbered if owners[finding.span] == number]


def _position(span: Span) -> tuple[str, int, int, int]:
    return span.path, span.cell, span.line, span.column


def _prompts(witnesses: Iterable[Witness]) -> tuple[Prompt, ...]:
    """A call is listed once for each provider and model, with the best status that any way to it has."""
    best: dict[tuple[object, ...], Prompt] = {}
    seen: set[Span] = set()
    for witness in sorted(witnesses, key=lambda each: get_args(Status).index(each.request.status)):
        request, contract = witness.request, witness.contract
        if request.status == "opaque" and request.span in seen:
            continue  # the sender on its own, whose callers' prompts are listed
        seen |= {request.span} if request.status != "opaque" else set()
        prompt = Prompt(request.span, contract.platform, request.model, request.status, request.reason, request.assumed)
        best.setdefault((*_position(prompt.span), prompt.provider or "", prompt.model or ""), prompt)
    return tuple(best[key] for key in sorted(best))
