"""The questions that an evaluation may ask about a project.

Each question is noted with its answer, so that a stored result can be checked by asking them again.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from msgspec import Struct

from promptlint.index.layout import Layout
from promptlint.index.module import Module
from promptlint.source.files import ProjectFiles, Unreadable
from promptlint.source.site import Document

Question = tuple[str, ...]  # the name of the method that answers it, then its arguments
Answer = tuple[str, ...]
ABOUT_PATHS = ("import", "stem", "like")  # the answers to these rest on the list of files alone
_WITHIN_A_MODULE = ("body", "search")  # these have no answer, and hold unless an edit touches their subject
A = TypeVar("A", bound="Asker")
P = ParamSpec("P")
T = TypeVar("T")


class Recollection(Struct, eq=False, gc=False):
    """A result that later evaluations use again, and so rest on all that was asked for it."""

    result: Any
    asked: "tuple[Question | Recollection, ...]"


class Edit(Protocol):
    """A change to a module that leaves its outline alone."""

    functions: set[str]

    def touches(self, text: str, followed_by: str = "") -> bool: ...


class Asker(Protocol):
    project: "Project"


def remembered(method: Callable[Concatenate[A, P], T]) -> "cached_property[Callable[P, T]]":
    """Work a method's result out once. It takes positional arguments, and must not recur on them."""

    def bind(self: A) -> Any:
        asked, known = self.project.asked, dict[Hashable, Recollection]()
        work: Callable[..., T] = method

        def recall(*arguments: Hashable) -> Any:
            if (found := known.get(arguments)) is None:
                start = len(asked)
                result = work(self, *arguments)
                found = known[arguments] = Recollection(result, tuple(set(asked[start:])))
                del asked[start:]
            asked.append(found)
            return found.result

        return recall

    return cached_property(bind)


class Project:
    def __init__(self, files: ProjectFiles, texts: Mapping[str, str], vocabularies: Mapping[str, bytes]) -> None:
        """`texts` and `vocabularies` have the Python files under check. Only these are searched for names."""
        self.files = files
        self.syntax_errors: set[tuple[str, int, str]] = set()
        self.asked: list[Question | Recollection] = []
        self._texts = texts
        self._vocabularies = vocabularies
        self._layout = Layout(files.root.name, files.python)
        self._documents: dict[str, Document | None] = {}
        self._answers: dict[Question, tuple[Question, Answer]] = {}

    def document(self, path: str) -> Document | None:
        """Any text file of the project, by its path from the root."""
        self.asked.append(("digest", path))
        return self._opened(path)

    def module(self, path: str) -> Module | None:
        """What is read of a module beyond its outline is noted by the module itself."""
        self.asked.append(("outline", path))
        return document if isinstance(document := self._opened(path), Module) else None

    def paths_with(self, word: str, pattern: str = "") -> Answer:
        """The Python files that hold a word, and in whose text a pattern matches."""
        return self._answer("matching", word, pattern)

    def modules_with(self, word: str, pattern: str = "") -> list[Module]:
        """The files to look at for a name. A pattern spares the parser those that can't have what is looked for."""
        return [module for path in self.paths_with(word, pattern) if (module := self.module(path))]

    def resolve_import(self, name: str, importer: str, well_known: bool) -> str | None:
        return next(iter(self._answer("import", name, importer, "known" if well_known else "")), None)

    def file_of(self, stem: str) -> str | None:
        return next(iter(self._answer("stem", stem)), None)

    def paths_like(self, pattern: str) -> Answer:
        """The files, other than Python ones, whose path matches a shell pattern in which `*` crosses folders."""
        return self._answer("like", pattern)

    def forget_questions(self) -> None:
        self.asked.clear()
        self.syntax_errors.clear()

    def answers_given(self) -> list[tuple[Question, Answer]]:
        seen = set(self.asked)
        todo = list(seen)
        for each in todo:
            if isinstance(each, Recollection) and not seen.issuperset(each.asked):
                todo += (inner for inner in each.asked if inner not in seen)
                seen.update(each.asked)
        questions = [each for each in seen if not isinstance(each, Recollection)]
        return [(each, () if each[0] in _WITHIN_A_MODULE else self._answer(*each)) for each in questions]

    def still_answers(self, question: Question, answer: Answer, changed: Mapping[str, Edit | None]) -> bool:
        """Whether an answer holds, given that only these Python files under check have changed, come or gone."""
        kind, subject = question[:2]
        if kind == "matching":
            holders = (path for path in changed if _spaced(subject) in self._vocabularies.get(path, b""))
            return {path for path in holders if re.search(question[2], self._texts[path])} == changed.keys() & answer
        if kind in ("digest", "outline", *_WITHIN_A_MODULE) and subject in changed:
            if kind == "digest" or (edit := changed[subject]) is None:
                return False
            return kind == "outline" or not (
                question[2] in edit.functions if kind == "body" else edit.touches(*question[2:])
            )
        if kind in _WITHIN_A_MODULE or (kind in ("digest", "outline") and subject in self._texts):
            return True
        return self._answer(*question) == answer

    def _answer(self, *question: str) -> Answer:
        if question not in self._answers:
            self._answers[question] = question, tuple(getattr(self, f"_{question[0]}")(*question[1:]))
        question, answer = self._answers[question]  # one copy, which many results keep
        self.asked.append(question)
        return answer

    def _opened(self, path: str) -> Document | None:
        if path not in self._documents:
            self._documents[path] = self._open(path)
        return self._documents[path]

    def _open(self, path: str) -> Document | None:
        is_python = path.endswith((".py", ".ipynb"))
        if is_python and path not in self._texts and not self.files.skips(path):
            return None
        try:
            text = self._texts[path] if path in self._texts else self.files.read(path)
        except Unreadable:
            return None
        if not is_python:
            return Document(path, text)
        module = Module(path, text, self.files.locate, self.syntax_errors, self.asked)
        if path in self._vocabularies:
            module.vocabulary = self._vocabularies[path]
        return module

    @cached_property
    def _holders(self) -> dict[bytes, list[str]]:
        found = defaultdict[bytes, list[str]](list)
        for path, words in self._vocabularies.items():
            for word in words.split():
                found[word].append(path)
        return found

    def _matching(self, word: str, pattern: str) -> Iterable[str]:
        paths, search = self._holders.get(word.encode(errors="replace"), ()), re.compile(pattern).search
        return (path for path in paths if search(self._texts[path])) if pattern else paths

    def _digest(self, path: str) -> Iterator[str]:
        if document := self._opened(path):
            yield hashlib.sha256(document.text.encode(errors="replace")).hexdigest()

    _outline = _digest  # of a file that is only imported, no earlier text is kept to compare with

    def _import(self, name: str, importer: str, well_known: str) -> Iterator[str]:
        if (stem := self._layout.resolve(name, importer, bool(well_known))) is not None:
            yield stem

    def _stem(self, stem: str) -> Iterator[str]:
        if (path := self._layout.file_of(stem)) is not None:
            yield path

    def _like(self, pattern: str) -> Iterator[str]:
        return (path for path in self.files.others if fnmatchcase(path, pattern))


def _spaced(word: str) -> bytes:
    return f" {word} ".encode(errors="replace")
