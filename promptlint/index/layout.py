"""Which file an import means, in flat and `src/` layouts and with several packages in one repository."""

import posixpath
import sys
from collections.abc import Iterable
from functools import cached_property


def stem_of(path: str) -> str:
    """A module's place without the ending: `app/llm` for `app/llm.py` and for `app/llm/__init__.py`."""
    return posixpath.dirname(path) if posixpath.basename(path) == "__init__.py" else posixpath.splitext(path)[0]


def relative_stem(importer: str, level: int, name: str) -> str:
    """The stem that `from ..name import` means."""
    folder = posixpath.normpath(posixpath.join(importer, *[".."] * level, *name.split(".")))
    return "" if folder == "." else folder


class Layout:
    def __init__(self, root_name: str, paths: Iterable[str]) -> None:
        self._root_name = root_name
        self._paths = frozenset(path for path in paths if path.endswith(".py"))

    @cached_property
    def _stems_by_name(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path in self._paths:
            stem = stem_of(path)
            while stem and stem not in (stems := found.setdefault(posixpath.basename(stem), set())):
                stems.add(stem)
                stem = posixpath.dirname(stem)
        return found

    def file_of(self, stem: str) -> str | None:
        """A module's file; "" for a folder without `__init__.py`; None where there is no such module."""
        for path in (posixpath.join(stem, "__init__.py"), f"{stem}.py"):
            if path in self._paths:
                return path
        return "" if stem in self._stems_by_name.get(posixpath.basename(stem), ()) else None

    def resolve(self, name: str, importer: str, well_known: bool) -> str | None:
        """The stem of an absolute import. A `well_known` name is a library's, unless the project really shadows it."""
        top, *rest = name.split(".")
        well_known = well_known or top in sys.stdlib_module_names
        stems = set(self._stems_by_name.get(top, ()))
        if top == self._root_name and "__init__.py" in self._paths:
            stems.add("")
        ranked = []
        for stem in stems:
            whole = posixpath.join(stem, *rest)
            if self.file_of(whole) is None or (self.file_of(stem) == importer and not rest and well_known):
                continue
            folder = posixpath.dirname(stem)
            on_path = not stem or not self._inside_package(folder)
            beside = importer.startswith(f"{folder}/") or not folder
            is_package = posixpath.join(stem, "__init__.py") in self._paths
            if well_known and not (on_path and beside and self.file_of(whole)):
                continue
            if beside or (on_path and (is_package or bool(rest) or posixpath.basename(folder) in ("src", "lib"))):
                ranked.append(
                    (on_path, bool(self.file_of(whole)), beside, len(posixpath.commonprefix([stem, importer])), whole)
                )
        return max(ranked)[-1] if ranked else None

    def _inside_package(self, folder: str) -> bool:
        while folder:
            if f"{folder}/__init__.py" in self._paths:
                return True
            folder = posixpath.dirname(folder)
        return False
