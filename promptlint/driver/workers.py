"""Spreads independent jobs over the machine's cores, and gives each a stack that is deep enough."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")
_MAX_WORKERS = 8
_BATCHES = 12  # for each worker
_STACK = 128 * 2**20  # bytes. Evaluation and libcst recurse with the code that they read.
_RECURSION = 6000
_work: Callable[[Any], Any]
_may_spawn = False


def allow_spawning() -> None:
    """A spawned worker imports the main module again. That is harmless only where it is promptlint's own."""
    global _may_spawn
    _may_spawn = True


def start_method() -> str | None:
    """Forked workers share what has been read, but that is safe only on Linux, without threads."""
    if sys.platform == "linux" and threading.active_count() == 1 and not os.environ.get("PROMPTLINT_SPAWN"):
        return "fork"
    return "spawn" if _may_spawn else None


def available() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_WORKERS) if start_method() else 1


def _start(work: Callable[[Any], Any]) -> None:
    """A worker would wait for its next job for ever if the command were killed."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _work
    _work = work
    threading.Thread(target=watch, daemon=True).start()


def _do(jobs: Sequence[Any]) -> list[Any]:
    return _on_a_deep_stack(_work, jobs)


def _on_a_deep_stack(work: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
    done, failures = list[Done](), list[BaseException]()

    def run() -> None:
        try:
            done.extend(map(work, jobs))
        except BaseException as error:
            failures.append(error)

    size, limit, was_sweeping = threading.stack_size(_STACK), sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION))
    gc.disable()  # a job sweeps its own garbage, once
    try:
        (thread := threading.Thread(target=run, daemon=True)).start()
        thread.join()
    finally:
        threading.stack_size(size)
        sys.setrecursionlimit(limit)
        if was_sweeping:
            gc.enable()
    if failures:
        raise failures[0]
    return done


@contextmanager
def _without_the_working_directory() -> Iterator[None]:
    """A new Python would import a `signal.py` or a `pickle.py` of the project under check."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]


def _batches(jobs: Sequence[Job], workers: int) -> list[Sequence[Job]]:
    size = max(1, len(jobs) // (workers * _BATCHES))
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def here(work: Callable[[Job], Done]) -> Callable[[Sequence[Job]], Iterator[Done]]:
    """Like a pool, but in this process."""
    return lambda jobs: chain.from_iterable(_on_a_deep_stack(work, each) for each in _batches(jobs, 1))


@contextmanager
def pool(work: Callable[[Job], Done], count: int) -> Iterator[Callable[[Sequence[Job]], Iterator[Done]]]:
    """A function that maps `work` over jobs, in order. Neighbours go to one worker, as they read the same files."""

    if count < 2 or not (method := start_method()):
        yield here(work)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with _without_the_working_directory():
        executor = ProcessPoolExecutor(count, get_context(method), _start, (work,))
        try:
            yield lambda jobs: chain.from_iterable(executor.map(_do, _batches(jobs, count)))
        finally:
            executor.shutdown(cancel_futures=True)
