"""The part of `record` that runs inside the user's program.

It needs only the standard library of Python 3.7, and imports next to nothing until the program imports an HTTP client.
It leaves each request in a spool, a private folder, where the recording process picks it up.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

CLIENTS = ("httpx", "httpx2", "aiohttp", "requests", "botocore.endpoint", "urllib.request")
spools: list[str] = []


def start(folders: list[str]) -> None:
    spools.extend(folders)
    mark("started")
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        for name in CLIENTS:
            if name in sys.modules:
                _observe(name, sys.modules[name])


def mark(event: str) -> None:
    """Leave a sign of something that may explain a gap in the log."""
    for folder in spools:
        try:  # noqa: SIM105
            os.close(os.open(os.path.join(folder, event + ".mark"), os.O_CREAT | os.O_WRONLY, 0o600))
        except Exception:
            pass


def _observe(name: str, module: ModuleType) -> None:
    try:
        from .clients import OBSERVERS

        OBSERVERS[name](module)
    except Exception:
        mark("fault")


class _Finder:
    """Lets the other finders find a client, and has it observed as soon as it is loaded."""

    def __init__(self) -> None:
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in CLIENTS or name in self._asking:  # another hook of this kind may ask us in turn
            return None
        self._asking.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._asking.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if self._spec.loader is self:  # type: ignore[comparison-overlap]
            self._spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        if module.__name__ == self._spec.name:  # an alias is observed under its real name
            _observe(self._spec.name, module)
