"""The program's own lines that led to a request, innermost first."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from types import FrameType
from typing import Any

_MOST_FRAMES = 20
_MOST_TASKS = 100
_OTHERS_FOLDERS = tuple(
    os.path.normcase(folder) + os.sep
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(sys.executable),  # launchers, such as pytest's
        os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))),
    )
)
_LOOP = os.path.join("asyncio", "events.py")


def project_frames() -> list[tuple[str, int, str]]:
    """Frameworks send from a task or a thread of their own. Then the line is that of whoever waits for it."""
    stack = list(_outwards(sys._getframe()))
    loop = next((index for index, frame in enumerate(stack) if frame.f_code.co_filename.endswith(_LOOP)), len(stack))
    inner = _own(stack[:loop])
    if loop < len(stack):
        inner = inner + _of_waiting_tasks() or _agreed(map(_suspended, _tasks()))
    found = inner + _own(stack[loop:]) or _agreed(_own(_outwards(top)) for top in sys._current_frames().values())
    return found[:_MOST_FRAMES]


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _own(frames: Iterable[FrameType]) -> list[tuple[str, int, str]]:
    paths = ((_own_path(frame.f_code.co_filename), frame) for frame in frames)
    return [(path, frame.f_lineno, frame.f_code.co_name) for path, frame in paths if path]


@lru_cache(maxsize=4096)
def _own_path(name: str) -> str | None:
    if name.startswith("<") or "site-packages" in name or "dist-packages" in name:
        return None
    path = os.path.abspath(name)
    return None if os.path.normcase(path).startswith(_OTHERS_FOLDERS) else path


def _agreed(stacks: Iterable[list[tuple[str, int, str]]]) -> list[tuple[str, int, str]]:
    """The stack of those that are in the program's code, if all of them are at one line."""
    found = [stack for stack in stacks if stack]
    return found[0] if len({stack[0] for stack in found}) == 1 else []


def _tasks() -> Iterable[Any]:
    tasks = sys.modules["asyncio"].all_tasks()
    return tasks if len(tasks) <= _MOST_TASKS else ()


def _of_waiting_tasks() -> list[tuple[str, int, str]]:
    found: list[tuple[str, int, str]] = []
    for task in islice(_waiters(sys.modules["asyncio"].current_task()), _MOST_FRAMES):
        found += _suspended(task)
    return found


def _waiters(future: Any) -> Iterator[Any]:
    """The future that waits for this one, and so on. Each is known only to a callback of the one before."""
    is_future = sys.modules["asyncio"].isfuture
    seen = set()
    while future is not None:
        seen.add(id(future))
        held = (each for callback, _ in getattr(future, "_callbacks", None) or () for each in _held_by(callback))
        future = next((each for each in held if id(each) not in seen and is_future(each)), None)
        yield future


def _held_by(callback: Any) -> Iterator[Any]:
    owner = getattr(callback, "__self__", None)
    yield getattr(owner, "_parent_task", owner)  # a task group, or a task
    yield from getattr(callback, "args", ())
    for cell in getattr(callback, "__closure__", None) or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not set yet
            continue


def _suspended(task: Any) -> list[tuple[str, int, str]]:
    frames = []
    awaited: Any = getattr(task, "_coro", None)
    while getattr(awaited, "cr_frame", None) is not None:
        frames.append(awaited.cr_frame)
        awaited = awaited.cr_await
    return _own(reversed(frames))
