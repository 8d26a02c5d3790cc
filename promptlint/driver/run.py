"""Does the work of one run, and takes from the cache whatever still holds."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import msgspec

from promptlint.config import Config, SetupError
from promptlint.driver import workers
from promptlint.driver.jobs import Evaluated, Evaluator, Scanner
from promptlint.driver.outcome import TEMPLATE_SUFFIXES, WHOLE_FILE, Outcome, Root, Task
from promptlint.driver.store import CacheFile, Result, Scan, Stored, digest
from promptlint.index.module import Module
from promptlint.index.project import ABOUT_PATHS, Answer, Project, Question
from promptlint.source.files import ProjectFiles, Unreadable

if TYPE_CHECKING:
    from promptlint.driver.edits import Edit

_PROMPT_FILE = re.compile(r"(?:prompt|instruction).*\.(?:md|txt|tmpl)$|\.prompt$", re.I)
# From how much work on it pays to start workers.
_CHARACTERS = 3_000_000
_TASKS = 12


class Run:
    def __init__(self, files: ProjectFiles, config: Config, use_cache: bool, worker_count: int | None) -> None:
        self._files, self._config = files, config
        self._insists_on_workers = worker_count is not None
        self._workers = worker_count or workers.available()
        settings = (config.model, [*config.per_file_models.items()], config.senders, config.lifetimes, config.samples)
        if (limit := os.environ.get("PROMPTLINT_LIMIT")) and not limit.isdecimal():
            raise SetupError(f"PROMPTLINT_LIMIT is `{limit}`, but must be a number of steps")
        self._store = CacheFile(files.root, "cache", Stored, settings, limit) if use_cache else None
        self._old = (self._store and self._store.load()) or Stored()
        self._texts: dict[str, str] = {}
        self.scans = self._scan_all()
        readable = {path: scan.vocabulary for path, scan in self.scans.items() if not scan.problem}
        self._evaluator = Evaluator(files, config, self._texts, readable, use_cache)
        outlined = {question[1] for question, _ in self._old.questions if question[0] == "outline"}
        changed = {
            path: self._edit_of(path) if path in outlined else None
            for path in self.scans.keys() | self._old.scans.keys()
            if self.scans.get(path) is not self._old.scans.get(path)
        }
        self._listing = digest(ascii((files.python, files.others)).encode())
        self._has_news = bool(changed) or self._listing != self._old.listing
        project = Project(files, self._texts, readable)
        settled = ABOUT_PATHS if self._listing == self._old.listing else ()
        asked = (each for each in enumerate(self._old.questions) if each[1][0][0] not in settled)
        lost = {n for n, (question, answer) in asked if not project.still_answers(question, answer, changed)}
        holding = (result for result in self._old.results if lost.isdisjoint(result.questions))
        edits = {path: edit for path, edit in changed.items() if edit}
        self._reusable = {each.task: each for result in holding if (each := _carried_over(result, edits))}
        self._done: dict[Task, Evaluated] = {}
        self._exits = ExitStack()
        self._map: Callable[[Sequence[Task]], Iterator[Evaluated]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._exits.close()
        if self._store and self._has_news and not error and not self._files.overlay:
            numbers: dict[tuple[Question, Answer], int] = {}
            results = [
                Result(task, outcome, tuple(numbers.setdefault(each, len(numbers)) for each in asked))
                for task, (outcome, asked) in self._done.items()
            ]
            self._store.save(Stored(self._listing, self.scans, list(numbers), results))

    def starts(self) -> list[Root]:
        """The files to search for roots. Wording alone counts only in a project that has requests."""
        if not any(scan.has_requests for scan in self.scans.values()):
            return []
        modules = [path for path, scan in self.scans.items() if scan.has_requests or scan.has_instructions]
        others = (path for path in self._files.others if not self._files.skips(path))
        texts = [path for path in others if path.endswith(TEMPLATE_SUFFIXES) or _PROMPT_FILE.search(path)]
        return [Root(path, WHOLE_FILE) for path in (*modules, *texts)]

    def evaluate(self, tasks: list[Task]) -> Iterator[tuple[Task, Outcome]]:
        fresh = [task for task in tasks if task not in self._reusable]
        self._has_news = self._has_news or bool(fresh)
        is_much = self._insists_on_workers or len(fresh) >= _TASKS
        if fresh and is_much and self._workers > 1 and not self._map:
            evaluator = self._evaluator if workers.start_method() == "fork" else replace(self._evaluator)
            self._map = self._exits.enter_context(workers.pool(evaluator, self._workers))
        results = (self._map or workers.here(self._evaluator))(fresh)
        for task in tasks:
            old = self._reusable.get(task)
            self._done[task] = (old.outcome, [self._old.questions[n] for n in old.questions]) if old else next(results)
            yield task, msgspec.msgpack.decode(self._done[task][0], type=Outcome)

    def _edit_of(self, path: str) -> "Edit | None":
        """None unless only functions' bodies and comments have changed."""
        old = self._old.scans.get(path)
        if not old or old.problem or path not in self._texts or not path.endswith(".py"):
            return None
        from promptlint.driver.edits import Edit, Stale

        modules = (Module(path, text, self._files.locate) for text in (old.text.decode(), self._texts[path]))
        try:
            return Edit(next(modules), next(modules), self._evaluator.triggers)
        except (Stale, RecursionError):
            return None

    def _scan_all(self) -> dict[str, Scan]:
        scans: dict[str, Scan] = {}
        for path in self._files.python:
            if not self._files.skips(path):
                try:
                    self._texts[path] = text = self._files.read(path)
                    scans[path] = Scan(text.encode(errors="replace") if self._store else b"")
                except Unreadable as error:
                    scans[path] = Scan(str(error).encode(errors="replace"), problem=str(error))
                if (old := self._old.scans.get(path)) and old.text == scans[path].text:
                    scans[path] = old
        fresh = [path for path in self._texts if scans[path] is not self._old.scans.get(path)]
        is_much = sum(len(self._texts[path]) for path in fresh) > _CHARACTERS
        with workers.pool(Scanner(self._files, self._config), self._workers if is_much else 1) as each_of:
            for path, scan in zip(fresh, each_of([(path, self._texts[path]) for path in fresh]), strict=True):
                scans[path] = msgspec.structs.replace(scan, text=scans[path].text)
        self._texts = {path: text for path, text in self._texts.items() if not scans[path].problem}
        return scans


def _carried_over(result: Result, edits: Mapping[str, "Edit"]) -> Result | None:
    paths = {root.path for root in (result.task.root, *result.task.through, *(lead.root for lead in result.task.leads))}
    if not any(path in paths or path.encode(errors="replace") in result.outcome for path in edits):
        return result
    from promptlint.driver.edits import Stale, carried_over

    try:
        task, outcome = carried_over(result.task, msgspec.msgpack.decode(result.outcome, type=Outcome), edits)
    except Stale:
        return None
    return Result(task, msgspec.msgpack.encode(outcome), result.questions)
