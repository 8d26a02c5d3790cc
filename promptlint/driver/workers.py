"""Spreads independent jobs over the machine's cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")
_MAX_WORKERS = 8
_work: Callable[[Any], Any]


def available() -> int:
    """Workers are forked, so that they share what has been read. That is safe only on Linux, without threads."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_WORKERS)


def _die_with_parent() -> None:
    """A worker would wait for its next job for ever if the command were killed."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _do(job: Any) -> Any:
    return _work(job)


@contextmanager
def pool(work: Callable[[Job], Done], count: int) -> Iterator[Callable[[Sequence[Job]], Iterator[Done]]]:
    """A function that maps `work` over jobs, in order. Neighbours go to one worker, as they read the same files."""
    if count < 2:
        yield lambda jobs: map(work, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    global _work
    _work = work
    executor = ProcessPoolExecutor(count, get_context("fork"), _die_with_parent)
    try:
        yield lambda jobs: executor.map(_do, jobs, chunksize=max(1, len(jobs) // (count * 12)))
    finally:
        executor.shutdown(cancel_futures=True)
