"""A project's files, and the only way to read them."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from promptlint.prompt import Span
from promptlint.source.notebook import Notebook

PYTHON_SUFFIXES = (".py", ".ipynb")
MAX_MEGABYTES = 5
MAX_NOTEBOOK_MEGABYTES = 100  # mostly pictures among the outputs, which are skipped
_A_TEST = re.compile(rb"def test|unittest|pytest|__main__")
_TEST_CODE = re.compile(r"(?:^|/)(?:(?:tests?|testing|__tests__)(?=/)|(?:test_[^/]*|[^/]*_test|conftest|tests)\.py$)")


def megabytes_allowed(path: str) -> int:
    return MAX_NOTEBOOK_MEGABYTES if path.endswith(".ipynb") else MAX_MEGABYTES


class Unreadable(Exception):
    """A file can't be read. The message gives the cause, without the path."""


@dataclass(frozen=True)
class ProjectFiles:
    """Paths are relative to `root`, with forward slashes. Only the listed files can be read."""

    root: Path  # absolute, with links resolved
    python: tuple[str, ...] = ()  # modules and notebooks, sorted
    others: tuple[str, ...] = ()
    named: frozenset[str] = frozenset({"."})  # the files and folders on the command line; "." is the root
    overlay: dict[str, bytes] = field(default_factory=dict)  # stands in for what is on disk
    projects: tuple[str, ...] = ()  # the outermost folders that are projects of their own
    functions: frozenset[tuple[str, str]] | None = None  # if set, evaluation starts only at these paths and names

    def __contains__(self, path: str) -> bool:
        return path in self._listed

    def including(self, paths: Iterable[str]) -> "ProjectFiles":
        everything = sorted(self._listed.union(paths))
        return replace(
            self,
            python=tuple(path for path in everything if path.endswith(PYTHON_SUFFIXES)),
            others=tuple(path for path in everything if not path.endswith(PYTHON_SUFFIXES)),
        )

    def with_overlay(self, contents: Mapping[str, bytes]) -> "ProjectFiles":
        """The project as it would be if these files had been written."""
        return replace(self.including(contents), overlay={**self.overlay, **contents})

    def only(self, paths: Iterable[str]) -> "ProjectFiles":
        return replace(self, python=(), others=()).including(paths)

    def within(self, folder: str) -> "ProjectFiles":
        """A folder's files, as they are when that folder is the root."""
        if not folder:
            return self

        def inside(paths: Iterable[str]) -> list[str]:
            return [path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")]

        named = frozenset(inside(self.named) + ["."] * self.is_named(folder))
        overlay = {path: self.overlay[f"{folder}/{path}"] for path in inside(self.overlay)}
        functions = self.functions and frozenset(
            (path, name) for whole, name in self.functions for path in inside([whole])
        )
        return ProjectFiles(self.root / folder, named=named, overlay=overlay, functions=functions).including(
            inside(self._listed)
        )

    def is_named(self, path: str) -> bool:
        """Whether the command line names this file, or a folder that holds it."""
        while path and path not in self.named:
            path = path.rpartition("/")[0]
        return bool(path) or "." in self.named

    def skips(self, path: str) -> bool:
        """Whether this is test code that the command line doesn't name. Naming a folder above the tests won't do."""
        test_code = _TEST_CODE.search(path)
        if test_code and test_code[0].endswith("_test.py") and not self._has_tests(path):
            return False  # such as `ab_test.py`
        return test_code is not None and not any(
            len(named) >= test_code.end() and f"{path}/".startswith(f"{named}/") for named in self.named
        )

    def _has_tests(self, path: str) -> bool:
        try:
            return _A_TEST.search(self.read_bytes(path)) is not None
        except Unreadable:
            return True

    def read_bytes(self, path: str) -> bytes:
        if path in self.overlay:
            return self.overlay[path]
        # The list leaves out `.git/config` and an ignored `.env` too, which a pull request must not get into a log.
        if path not in self:
            raise Unreadable("not a file of the project")
        location = os.path.join(self.root, path)
        if os.path.islink(location) and self.link_target(path) not in self:
            raise Unreadable("a link to something that is not a file of the project")
        megabytes = megabytes_allowed(path)
        try:
            if not os.path.isfile(location):
                raise Unreadable("not a plain file")
            if os.path.getsize(location) > megabytes * 10**6:
                raise Unreadable(f"larger than the limit of {megabytes} MB")
            with open(location, "rb") as file:
                return file.read()
        except OSError as error:
            raise Unreadable(error.strerror) from error

    def read(self, path: str) -> str:
        """A file's text with LF line ends. A notebook's is its code cells, one after the other."""
        text = self._notebook(path).python if path.endswith(".ipynb") else self._decode(path)
        if "\0" in text and path.endswith(PYTHON_SUFFIXES):
            raise Unreadable("contains NUL bytes")
        return text

    def locate(self, path: str, line: int) -> tuple[int, int]:
        """The cell of a line of `read(path)`, and the line within it. The cell is 0 outside notebooks."""
        return self._notebook(path).locate(line) if path.endswith(".ipynb") else (0, line)

    def lines_before(self, path: str, cell: int) -> int:
        """What to add to a line within a cell to get the line of `read(path)`."""
        return self._notebook(path).lines_before(cell) if cell else 0

    def lines_at(self, span: Span) -> list[str]:
        """The whole lines that a span touches; none if its file can't be read."""
        if span.path not in self._lines:
            try:
                self._lines[span.path] = self.read(span.path).split("\n")
            except Unreadable:
                return []
        before = self.lines_before(span.path, span.cell)
        return self._lines[span.path][before + span.line - 1 : before + span.end_line]

    def is_writable(self, path: str) -> bool:
        return os.access(self.root / path, os.W_OK) and not os.path.islink(self.root / path)

    def link_target(self, path: str) -> str:
        """Where a path leads in the end, or "" if that is outside the project."""
        target = Path(os.path.realpath(self.root / path))
        return target.relative_to(self.root).as_posix() if target.is_relative_to(self.root) else ""

    @cached_property
    def _listed(self) -> frozenset[str]:
        return frozenset(self.python + self.others)

    @cached_property
    def _lines(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def _notebooks(self) -> dict[str, Notebook]:
        return {}

    def _notebook(self, path: str) -> Notebook:
        if path not in self._notebooks:
            try:
                self._notebooks[path] = Notebook(self._decode(path))
            except (ValueError, RecursionError) as error:
                raise Unreadable(f"not a notebook of format 4: {error}") from error
        return self._notebooks[path]

    def _decode(self, path: str) -> str:
        content = self.read_bytes(path)
        try:
            if path.endswith(".py"):
                return decode_source(content)
            return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        except (UnicodeError, SyntaxError, LookupError) as error:
            raise Unreadable(f"can't be decoded: {error}") from error
