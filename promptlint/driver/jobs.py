"""The two kinds of work that workers do. Each can be sent to a new process, as long as it has not been called."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import msgspec

from promptlint.config import Config
from promptlint.driver.outcome import Outcome, Task
from promptlint.driver.store import Scan
from promptlint.index.module import Module
from promptlint.index.project import Answer, Project, Question
from promptlint.prompt import MARKERS
from promptlint.source.files import ProjectFiles

if TYPE_CHECKING:
    from promptlint.index.results import Results
    from promptlint.requests.triggers import Triggers

Evaluated = tuple[bytes, list[tuple[Question, Answer]]]


def _on_a_roomy_stack(work: Callable[[], Outcome]) -> Outcome:
    """CPython maps a new 16 kB of stack for a call that crosses the end of the last, and unmaps it on return.

    Evaluation goes up and down across those ends all the time. A frame that asks for just over 512 kB gets a
    megabyte, and leaves the rest to the calls below it.
    """
    return work()


_on_a_roomy_stack.__code__ = _on_a_roomy_stack.__code__.replace(co_stacksize=66_000)


@dataclass
class _Job:
    files: ProjectFiles
    config: Config

    @cached_property
    def triggers(self) -> "Triggers":
        from promptlint.requests.triggers import Triggers

        return Triggers(self.config)


class Scanner(_Job):
    def __call__(self, file: tuple[str, str]) -> Scan:
        """Takes a file's path and text, and doesn't send the text back."""
        path, text = file
        module = Module(path, text, self.files.locate)
        if problem := module.screen():
            return Scan(b"", problem=problem)
        dialects = tuple(each for each in MARKERS if module.spells(each))
        has_requests = bool(dialects) or self.triggers.may_have_requests(module)
        return Scan(b"", module.vocabulary, None, has_requests, self.triggers.may_have_instructions(module), dialects)


@dataclass
class Evaluator(_Job):
    texts: Mapping[str, str]
    vocabularies: Mapping[str, bytes]
    notes_questions: bool

    def __call__(self, task: Task) -> Evaluated:
        from promptlint.driver import roots

        project = self._index.project
        project.forget_questions()
        outcome = _on_a_roomy_stack(partial(roots.evaluate, self._index, self.config, self.triggers, task))
        gc.collect(0)
        return msgspec.msgpack.encode(outcome), project.answers_given() if self.notes_questions else []

    @cached_property
    def _index(self) -> "Results":
        from promptlint.driver.roots import index_of

        return index_of(Project(self.files, self.texts, self.vocabularies), self.triggers)
