"""Finds every request of a project.

Evaluation starts at each function that holds a prompt, or sends one. Where a verdict rests on what a function is
given, or it returns a prompt, the call graph leads on to its callers.
"""

from bisect import bisect
from collections.abc import Callable, Iterator

from promptlint.config import Config
from promptlint.driver.outcome import Outcome, Root, Task, adds_something, best_views
from promptlint.driver.run import Run
from promptlint.prompt import FileError, Inventory, Request
from promptlint.source.files import ProjectFiles

_LENGTHS = (4_000, 12_000)  # characters


def find_requests(
    files: ProjectFiles,
    config: Config,
    *,
    use_cache: bool = True,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Inventory:
    with Run(files, config, use_cache, workers) as run:
        is_wanted = _among(files.functions)
        tasks = {root: Task(root) for root in run.starts() if is_wanted(root)}
        outcomes: dict[Root, Outcome] = {}
        todo, senders = set(tasks), set[Root]()

        def turn(root: Root) -> tuple[int, bool, bool]:
            """A function is evaluated again for each new lead, so callees go first. Long ones are mostly callers."""
            return bisect(_LENGTHS, root.size), root in outcomes, root not in senders

        while todo:
            first = min(map(turn, todo))
            now = sorted(root for root in todo if turn(root) == first)
            for task, outcome in run.evaluate([tasks[root] for root in now]):
                outcomes[task.root] = outcome
                senders.update(outcome.senders)
                if on_progress:
                    on_progress(len(outcomes), len(tasks))
            todo = todo.difference(now).union(filter(is_wanted, _follow_leads(now, tasks, outcomes)))
        errors = {path: scan.problem for path, scan in run.scans.items() if scan.problem}
        for path, _, message in sorted(error for outcome in outcomes.values() for error in outcome.errors):
            errors.setdefault(path, message)
        dialects = frozenset(dialect for scan in run.scans.values() for dialect in scan.dialects)
        requests, failed = best_views(outcomes), tuple(FileError(*each) for each in sorted(errors.items()))
        return Inventory(requests, failed, dialects, tuple(_unmatched(config, run, requests)))


def _among(functions: frozenset[tuple[str, str]] | None) -> Callable[[Root], bool]:
    paths = {path for path, _ in functions or ()}
    return lambda root: (
        functions is None or (root.path in paths if root.start < 0 else (root.path, root.name) in functions)
    )


def _unmatched(config: Config, run: Run, requests: tuple[Request, ...]) -> Iterator[str]:
    """The entries of `senders` and `lifetimes` that name nothing in the project."""

    def is_spelled(word: str) -> bool:
        return any(f" {word} ".encode(errors="replace") in scan.vocabulary for scan in run.scans.values())

    for name in config.senders:
        if not is_spelled(f"def:{name.rpartition('.')[2]}"):
            yield f"`senders` has `{name}`, but the project has no such function"
    for name in config.lifetimes:
        if not is_spelled(name) and all(hole.name != name for request in requests for hole in request.holes()):
            yield f"`lifetimes` has `{name}`, but the project has no such name"


def _follow_leads(done: list[Root], tasks: dict[Root, Task], outcomes: dict[Root, Outcome]) -> set[Root]:
    """Add to the tasks what these outcomes lead to. A call that its function already follows is nothing new."""
    todo, before = set(), dict(tasks)
    for source in done:
        for lead, *inner in outcomes[source].routes:
            task, seen = tasks.get(lead.root, Task(lead.root)), outcomes.get(lead.root)
            is_new = seen is None or (lead.end not in seen.followed if lead.keys else source not in seen.entered)
            if seen is None or (is_new and lead.end and lead not in task.leads):
                leads, through = {*task.leads, lead, *inner}, set(task.through)
                if source.start >= 0 and (not lead.keys or before[source].through or adds_something(outcomes[source])):
                    leads.update(before[source].leads)
                    through.update([source, *before[source].through, *(each.root for each in inner)])
                tasks[lead.root] = Task(lead.root, tuple(sorted(leads)), tuple(sorted(through)))
                todo.add(lead.root)
    return todo
