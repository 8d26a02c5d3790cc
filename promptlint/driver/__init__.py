"""Finds every request of a project.

Evaluation starts at each function whose text may send or build a prompt. Where what is sent depends on the
function's arguments, the next wave evaluates its callers.
"""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from promptlint.config import Config
from promptlint.driver.outcome import Outcome, Root, best_views
from promptlint.driver.run import Run
from promptlint.driver.store import Store, Task
from promptlint.interpreter import Role
from promptlint.prompt import FileError, Inventory
from promptlint.source.files import ProjectFiles

Wrappers = dict[str, Role]
MAX_WAVES = 5
_WAVES_FOR_EVIDENCE = 2  # how far out we go for a prompt that is already seen, to learn more about its values
_MARKERS = (b"cache_control", b"cachePoint", b"prompt_cache_breakpoint")


def find_requests(
    files: ProjectFiles,
    config: Config,
    *,
    use_cache: bool = True,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Inventory:
    with _deep_and_unswept():
        run = Run(files, config, Store(files.root, config) if use_cache else None, workers)
        wrappers = {Root(path, start): Wrappers() for path, scan in run.scans.items() for start in scan.roots}
        outcomes: dict[Root, Outcome] = {}
        todo = set(wrappers)
        with run:
            for wave in range(MAX_WAVES):
                tasks = [Task(root, tuple(sorted(wrappers[root].items()))) for root in sorted(todo)]
                for task, outcome in run.evaluate(tasks):
                    outcomes[task.root] = outcome
                    if on_progress:
                        on_progress(len(outcomes), len(wrappers))
                todo = _next_wave(tasks, outcomes, wrappers, wave < _WAVES_FOR_EVIDENCE)
        errors = {path: scan.problem for path, scan in run.scans.items() if scan.problem}
        for path, _, message in sorted(error for outcome in outcomes.values() for error in outcome.errors):
            errors.setdefault(path, message)
        sets_markers = any(marker in scan.vocabulary for scan in run.scans.values() for marker in _MARKERS)
        return Inventory(best_views(outcomes), tuple(FileError(*each) for each in sorted(errors.items())), sets_markers)


def _next_wave(
    tasks: list[Task], outcomes: dict[Root, Outcome], wrappers: dict[Root, Wrappers], for_evidence: bool
) -> set[Root]:
    """The callers that have not yet been evaluated through the function they call."""
    todo, before = set(), dict(wrappers)
    for task in tasks:
        outcome = outcomes[task.root]
        for caller in outcome.callers if outcome.passes_on or for_evidence else ():
            seen = outcomes.get(caller, Outcome())
            is_followed = task.root in (seen.followed if outcome.role != "builds" else seen.entered)
            if not is_followed and outcome.name not in before.get(caller, ()):
                wrappers[caller] = {
                    **wrappers.get(caller, {}),
                    **dict(task.wrappers),
                    outcome.name: outcome.role if for_evidence else "relays",
                }
                todo.add(caller)
    return todo


@contextmanager
def _deep_and_unswept() -> Iterator[None]:
    """Evaluation recurses with the code that it reads. Its garbage is swept once, after each function."""
    limit, was_sweeping = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, 6000))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_sweeping:
            gc.enable()
