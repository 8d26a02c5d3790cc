"""Does the work of one run, and takes from the cache whatever still holds."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import msgspec

from promptlint.config import Config
from promptlint.driver import workers
from promptlint.driver.jobs import Evaluated, Evaluator, Scanner
from promptlint.driver.outcome import TEMPLATE_SUFFIXES, WHOLE_FILE, Outcome, Root, Task
from promptlint.driver.store import Result, Scan, Store, Stored, digest
from promptlint.index.project import Answer, Project, Question
from promptlint.source.files import ProjectFiles, Unreadable

_PROMPT_FILE = re.compile(r"(?:prompt|instruction).*\.(?:md|txt|tmpl)$|\.prompt$", re.I)
# From how much work on it pays to start workers.
_CHARACTERS = 3_000_000
_TASKS = 12


class Run:
    def __init__(self, files: ProjectFiles, config: Config, store: Store | None, worker_count: int | None) -> None:
        self._files, self._config, self._store = files, config, store
        self._insists_on_workers = worker_count is not None
        self._workers = worker_count or workers.available()
        self._old = store.load() if store else Stored()
        self._texts: dict[str, str] = {}
        self.scans = self._scan_all()
        changed = {
            path
            for path in self.scans.keys() | self._old.scans.keys()
            if self.scans.get(path) is not self._old.scans.get(path)
        }
        self._has_news = bool(changed)
        readable = {path: scan.vocabulary for path, scan in self.scans.items() if not scan.problem}
        self._evaluator, project = (
            Evaluator(files, config, self._texts, readable, store is not None),
            Project(files, self._texts, readable),
        )
        self._holds = [project.still_answers(question, answer, changed) for question, answer in self._old.questions]
        self._reusable = {
            result.task: result for result in self._old.results if all(self._holds[n] for n in result.questions)
        }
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
            self._store.save(Stored(self.scans, list(numbers), results))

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

    def _scan_all(self) -> dict[str, Scan]:
        scans: dict[str, Scan] = {}
        for path in self._files.python:
            if not self._files.skips(path):
                try:
                    self._texts[path] = text = self._files.read(path)
                    scans[path] = Scan(digest(text.encode(errors="replace")) if self._store else b"")
                except Unreadable as error:
                    scans[path] = Scan(digest(str(error).encode(errors="replace")), problem=str(error))
                if (old := self._old.scans.get(path)) and old.digest == scans[path].digest:
                    scans[path] = old
        fresh = [path for path in self._texts if scans[path] is not self._old.scans.get(path)]
        is_much = sum(len(self._texts[path]) for path in fresh) > _CHARACTERS
        jobs = [(path, self._texts[path], scans[path].digest) for path in fresh]
        with workers.pool(Scanner(self._files, self._config), self._workers if is_much else 1) as each_of:
            scans.update(zip(fresh, each_of(jobs), strict=True))
        self._texts = {path: text for path, text in self._texts.items() if not scans[path].problem}
        return scans
