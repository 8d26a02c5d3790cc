"""Does the work of one survey, and takes from the cache whatever still holds."""

import gc
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import msgspec

from promptlint.config import Config
from promptlint.driver import workers
from promptlint.driver.outcome import TEMPLATE_SUFFIXES, WHOLE_FILE, Outcome, Root, Task
from promptlint.driver.store import Result, Scan, Store, Stored, digest
from promptlint.index.module import Module
from promptlint.index.project import Answer, Project, Question
from promptlint.prompt import MARKERS
from promptlint.source.files import ProjectFiles, Unreadable

if TYPE_CHECKING:
    from promptlint.index.results import Results
    from promptlint.requests.triggers import Triggers

Evaluated = tuple[bytes, list[tuple[Question, Answer]]]
_PROMPT_FILE = re.compile(r"(?:prompt|instruction).*\.(?:md|txt|tmpl)$|\.prompt$", re.I)
_CHARACTERS_FOR_WORKERS = 3_000_000
_TASKS_FOR_WORKERS = 12


def _on_a_roomy_stack(work: Callable[[], Outcome]) -> Outcome:
    """CPython maps a new 16 kB of stack for a call that crosses the end of the last, and unmaps it on return.

    Evaluation goes up and down across those ends all the time. A frame that asks for just over 512 kB gets a
    megabyte, and leaves the rest to the calls below it.
    """
    return work()


_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=66_000)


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
        self._project = Project(files, self._texts, readable)
        self._holds = [
            self._project.still_answers(question, answer, changed) for question, answer in self._old.questions
        ]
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
        if fresh and not self._map and (self._insists_on_workers or len(fresh) >= _TASKS_FOR_WORKERS):
            self._map = self._exits.enter_context(workers.pool(self._evaluate, self._workers))
        results = self._map(fresh) if self._map else map(self._evaluate, fresh)
        for task in tasks:
            old = self._reusable.get(task)
            self._done[task] = (old.outcome, [self._old.questions[n] for n in old.questions]) if old else next(results)
            yield task, msgspec.msgpack.decode(self._done[task][0], type=Outcome)

    @cached_property
    def _triggers(self) -> "Triggers":
        from promptlint.requests.triggers import Triggers

        return Triggers(self._config)

    @cached_property
    def _index(self) -> "Results":
        from promptlint.driver.roots import index_of

        return index_of(self._project, self._triggers)

    def _evaluate(self, task: Task) -> Evaluated:
        from promptlint.driver import roots

        self._project.forget_questions()
        outcome = _on_a_roomy_stack(partial(roots.evaluate, self._index, self._config, self._triggers, task))
        gc.collect(0)
        return msgspec.msgpack.encode(outcome), self._project.answers_given() if self._store else []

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
        is_much = sum(len(self._texts[path]) for path in fresh) > _CHARACTERS_FOR_WORKERS
        triggers = self._triggers if fresh else None

        def scan(path: str) -> Scan:
            assert triggers is not None
            module = Module(path, self._texts[path], self._files.locate)
            if problem := module.screen():
                return Scan(scans[path].digest, problem=problem)
            has_requests = triggers.may_have_requests(module) or any(each in module.text for each in MARKERS)
            return Scan(
                scans[path].digest, module.vocabulary, None, has_requests, triggers.may_have_instructions(module)
            )

        with workers.pool(scan, self._workers if is_much else 1) as each_of:
            scans.update(zip(fresh, each_of(fresh), strict=True))
        self._texts = {path: text for path, text in self._texts.items() if not scans[path].problem}
        return scans
