"""The questions that an evaluation may ask about a project.

Each question is noted, so that a stored result can be checked by asking them again.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from typing import Any

from promptlint.source.files import ProjectFiles, Unreadable
from promptlint.source.layout import Layout
from promptlint.source.module import Module
from promptlint.source.site import Document

Question = tuple[str, ...]


class Project:
    def __init__(self, files: ProjectFiles, texts: Mapping[str, str], vocabularies: Mapping[str, bytes]) -> None:
        """`vocabularies` has the files that are searched for callers and subclasses: no test code."""
        self.files = files
        self.asked: set[Question] = set()
        self._texts = texts
        self._vocabularies = vocabularies
        self._layout = Layout(files.root.name, files.python)
        self._documents: dict[str, Document | None] = {}
        self._answers: dict[Question, Any] = {}

    def answer(self, question: Question) -> Any:
        self.asked.add(question)
        if question not in self._answers:
            self._answers[question] = getattr(self, f"_{question[0]}")(*question[1:])
        return self._answers[question]

    def document(self, path: str) -> Document | None:
        """Any text file of the project, by its path from the root."""
        text = self.answer(("text", path))
        if path not in self._documents:
            self._documents[path] = None if text is None else Document(path, text)
            if path in self._texts:
                self._documents[path] = module = Module(path, text, self.files.locate)
                if path in self._vocabularies:
                    module.vocabulary = self._vocabularies[path]
        return self._documents[path]

    def module(self, path: str) -> Module | None:
        document = self.document(path)
        return document if isinstance(document, Module) else None

    def paths_with(self, word: str) -> tuple[str, ...]:
        return tuple(self.answer(("word", f" {word} ")))

    def search(self, word: str, pattern: str) -> Iterator[tuple[Module, re.Match[str]]]:
        """Matches in the code of every file that holds `word`."""
        for path in self.answer(("matching", word, pattern)):
            if module := self.module(path):
                yield from ((module, found) for found in module.search(re.compile(pattern)))

    def resolve_import(self, name: str, importer: str, well_known: bool) -> str | None:
        stem: str | None = self.answer(("import", name, importer, "known" if well_known else ""))
        return stem

    def file_of(self, stem: str) -> str | None:
        path: str | None = self.answer(("stem", stem))
        return path

    def paths_like(self, pattern: str) -> tuple[str, ...]:
        """The files whose path matches a shell pattern, in which `*` crosses folders."""
        return tuple(self.answer(("like", pattern)))

    def syntax_errors(self) -> Iterator[tuple[str, int, str]]:
        for path, document in self._documents.items():
            if isinstance(document, Module):
                yield from ((path, offset, message) for offset, message in document.errors.items())

    @cached_property
    def _index(self) -> tuple[bytes, list[int], list[str]]:
        words = self._vocabularies.values()
        return b"".join(words), list(accumulate(map(len, words))), list(self._vocabularies)

    def _word(self, needle: str) -> list[str]:
        everything, ends, paths = self._index
        found, at, wanted = [], 0, needle.encode(errors="replace")
        while (at := everything.find(wanted, at)) >= 0 and at < len(everything):
            number = bisect_right(ends, at)
            found.append(paths[number])
            at = ends[number]
        return found

    def _matching(self, word: str, pattern: str) -> list[str]:
        search = re.compile(pattern).search
        return [path for path in self._word(f" {word} ") if search(self._texts[path])]

    def _text(self, path: str) -> str | None:
        if path in self._texts or path.endswith((".py", ".ipynb")):
            return self._texts.get(path)
        try:
            return self.files.read(path)
        except Unreadable:
            return None

    def _import(self, name: str, importer: str, well_known: str) -> str | None:
        return self._layout.resolve(name, importer, bool(well_known))

    def _stem(self, stem: str) -> str | None:
        return self._layout.file_of(stem)

    def _like(self, pattern: str) -> list[str]:
        return [path for path in self.files.others if fnmatchcase(path, pattern)]
