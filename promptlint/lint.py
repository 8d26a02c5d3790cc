"""One run of the linter: survey the project, apply the rules, and keep what the user asked to hear of."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from promptlint.baseline import Identity, identify, read_baseline, without_accepted, write_baseline
from promptlint.caching.table import contract_of
from promptlint.config import Config, SetupError, unknown
from promptlint.driver import find_requests
from promptlint.prompt import FileError, Finding, Request, Span, Status
from promptlint.result import Prompt, Result
from promptlint.rule import all_rules, run_rules, spans_of
from promptlint.source.discovery import is_utf_8
from promptlint.source.files import ProjectFiles
from promptlint.suppressions import UNUSED, Suppressions, places


def lint(
    files: ProjectFiles,
    config: Config,
    *,
    use_cache: bool = True,
    on_progress: Callable[[int, int], None] | None = None,
) -> Result:
    """The whole project is read. The named paths only choose what is reported."""
    selected = selected_rules(config)
    accepted: Counter[Identity] = read_baseline(Path(config.baseline)) if config.baseline else Counter()
    if not files.named:  # everything that was named is excluded
        return Result()
    seen = find_requests(files, config, use_cache=use_cache, on_progress=on_progress)
    found = run_rules(seen, config, selected)

    suppressions = Suppressions(files)
    kept = [finding for finding in found if not suppressions.silence(finding)]
    suppressed = _named(found, files) - _named(kept, files)
    checked = [path for path in files.python if files.is_named(path) and not files.skips(path)]
    if UNUSED in selected:
        templates = {path for request in seen.requests for path in _paths(request)}.difference(files.python)
        readable = {*checked, *filter(files.is_named, templates)} - {error.path for error in seen.errors}
        kept += suppressions.unused(sorted(readable), all_rules(), selected)
    kept = [finding for finding in kept if config.ignored_in(finding.span.path).isdisjoint({finding.rule, "ALL"})]
    fresh = without_accepted(sorted(kept, key=lambda finding: _position(finding.span)), accepted, files)
    misnamed = [FileError(path, "its name is not UTF-8") for path in sorted(files.named) if not is_utf_8(path)]

    return Result(
        findings=tuple(finding for finding in fresh if _is_named(finding, files)),
        prompts=_prompts([each for each in seen.requests if any(map(files.is_named, _paths(each)))], config),
        errors=(*(error for error in seen.errors if files.is_named(error.path)), *misnamed),
        files=len(checked),
        suppressed=suppressed,
        baselined=_named(kept, files) - _named(fresh, files),
    )


def accept_findings(file: Path, result: Result, files: ProjectFiles, config: Config) -> Result:
    """Move the result's warnings and errors into a baseline. Old entries stay where this run didn't look."""
    accepted = Counter(identify(finding, files) for finding in result.failures)
    partial = "." not in files.named
    unread = {error.path for error in result.errors}
    idle = all_rules().keys() - selected_rules(config)
    if (partial or unread or idle) and os.path.isfile(file) and os.path.getsize(file):
        for identity, count in read_baseline(file).items():
            if partial or identity.path in unread or identity.rule in idle:
                accepted[identity] = max(accepted[identity], count)
    write_baseline(file, accepted)
    left = tuple(finding for finding in result.findings if finding.severity == "info")
    return replace(result, findings=left, baselined=len(result.failures))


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


def _is_named(finding: Finding, files: ProjectFiles) -> bool:
    return any(files.is_named(span.path) for span in places(finding))


def _named(findings: Iterable[Finding], files: ProjectFiles) -> int:
    return sum(_is_named(finding, files) for finding in findings)


def _position(span: Span) -> tuple[str, int, int, int]:
    return span.path, span.cell, span.line, span.column


def _paths(request: Request) -> set[str]:
    """The files that a request is built in."""
    return {span.path for span in spans_of(request)}


def _prompts(requests: Iterable[Request], config: Config) -> tuple[Prompt, ...]:
    """A call is listed once for each provider and model, with the best status that any way to it has."""
    best: dict[tuple[object, ...], Prompt] = {}
    for request in sorted(requests, key=lambda request: get_args(Status).index(request.status)):
        provider = contract_of(request, config.contracts).platform
        prompt = Prompt(request.span, provider, request.model, request.status, request.reason, request.assumed)
        best.setdefault((*_position(prompt.span), prompt.provider or "", prompt.model or ""), prompt)
    return tuple(best[key] for key in sorted(best))
