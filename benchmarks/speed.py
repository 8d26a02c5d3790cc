"""Time promptlint beside cachedrift and pcdlint on the applications in apps.txt. Needs Linux, and an idle machine.

Each run is a whole process that may use every core. Times are wall-clock medians, and a ratio is the peer's time on
the whole project over promptlint's.

cold    `--no-cache`, and peak memory: the proportional set sizes of promptlint and its workers, summed
warm    nothing has changed since the last run
edited  on a copy, a function that sends gets a statement, in the file with most requests, which is named as by the hook
idle    a project that sends no prompt, and `--help`, with the slow libraries that each loads
scale   the smallest of the chosen projects, and ten renamed copies of it in one project
"""

import argparse
import ast
import contextlib
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from linters import PEERS, command, parsed, program
from releases import APPS, CONTROL, unpacked

PARTS = ("cold", "warm", "edited", "idle", "scale")
TARGETS = {"cold": 2, "warm": 8, "edited": 3}  # times as fast as cachedrift
SLOW_LIBRARIES = ("libcst", "tiktoken", "tokenizers", "jinja2")
COPIES = 10


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of the largest single process
    report: Any


def run_once(started: list[str], folder: Path) -> Timing:
    start = time.perf_counter()
    with subprocess.Popen(started, cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    report = parsed(output, started, folder) if "json" in started else None
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, report)


def timed(started: list[str], folder: Path, repeats: int, prepare: Callable[[], object] = lambda: None) -> Timing:
    runs = []
    for _ in range(repeats):
        prepare()
        runs.append(run_once(started, folder))
    seconds, cpu_seconds, megabytes, reports = zip(*runs, strict=True)
    return Timing(median(seconds), median(cpu_seconds), max(megabytes), reports[-1])


def with_workers(timing: Timing, folder: Path) -> Timing:
    """Memory is watched in a run of its own, since watching takes time."""
    peak = timing.megabytes
    with subprocess.Popen(command("promptlint"), cwd=folder, stdout=subprocess.DEVNULL, process_group=0) as process:
        while process.poll() is None:
            peak = max(peak, sum(_kilobytes_in_group(process.pid)) / 1024)
            time.sleep(0.02)
    return timing._replace(megabytes=peak)


def _kilobytes_in_group(group: int) -> Iterator[int]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            if os.getpgid(int(pid)) == group:
                yield from map(int, re.findall(r"^Pss: +(\d+)", Path("/proc", pid, "smaps_rollup").read_text(), re.M))


def show(label: str, timing: Timing, note: str = "") -> None:
    figures = f"{timing.seconds:7.2f} s {timing.cpu_seconds:7.2f} CPU s {timing.megabytes:5.0f} MB"
    print(f"  {label:<14}{figures}  {note}".rstrip(), flush=True)


def ratios(seconds: float, peers: dict[str, float]) -> str:
    return ", ".join(f"{theirs / seconds:.1f} times as fast as {peer}" for peer, theirs in peers.items())


def own_timings(folder: Path, parts: list[str], repeats: int) -> Iterator[tuple[str, Timing]]:
    if "cold" in parts:
        yield "cold", with_workers(timed(command("promptlint"), folder, repeats), folder)
    if "warm" not in parts and "edited" not in parts:
        return
    with TemporaryDirectory() as temporary:
        copy = shutil.copytree(folder, Path(temporary, folder.name))
        cached = command("promptlint", use_cache=True)
        first = run_once(cached, copy)
        if "warm" in parts:
            yield "warm", (warm := timed(cached, copy, repeats))
            if warm.report != first.report:
                raise SystemExit(f"the cache changed the report on {folder.name}")
        if "edited" in parts:
            path, line = _sending_line(first.report["prompts"])
            named = command("promptlint", path, use_cache=True)
            yield "edited", timed(named, copy, repeats, lambda: _add_statement(copy / path, line))


def _sending_line(prompts: list[dict[str, Any]]) -> tuple[str, int]:
    sent = [each for each in prompts if not each["assumed"]] or prompts
    path = Counter(each["path"] for each in sent if each["path"].endswith(".py")).most_common(1)[0][0]
    return path, next(each["line"] for each in sent if each["path"] == path)


def _add_statement(file: Path, line: int) -> None:
    """At the start of the function round a line, after its docstring."""
    lines = file.read_bytes().splitlines(keepends=True)
    tree = ast.parse(b"".join(lines))
    functions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    around = next((each for each in functions if each.lineno <= line <= (each.end_lineno or 0)), tree)
    first = around.body[ast.get_docstring(around) is not None]
    start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
    lines.insert(start - 1, b" " * first.col_offset + b"edited = %d\n" % len(lines))
    file.write_bytes(b"".join(lines))


def compare(pins: list[str], parts: list[str], peers: list[str], repeats: int) -> None:
    totals: dict[str, float] = dict.fromkeys([*peers, *parts], 0.0)
    for pin in pins:
        print(pin)
        folder = unpacked(pin)
        theirs = {peer: timed(command(peer), folder, repeats) for peer in peers}
        for name, timing in [*theirs.items(), *own_timings(folder, parts, repeats)]:
            totals[name] += timing.seconds
            against = {} if name in peers else {peer: theirs[peer].seconds for peer in peers}
            show(name, timing, ratios(timing.seconds, against))
    print(f"Summed over {len(pins)} of the {len(APPS)} applications")
    for name, seconds in totals.items():
        against = {peer: totals[peer] for peer in peers}
        note = "" if name in peers else f"{ratios(seconds, against)} (target: {TARGETS[name]} times cachedrift)"
        print(f"  {name:<14}{seconds:7.2f} s  {note}".rstrip())


def idle(peers: list[str], repeats: int) -> None:
    folder = unpacked(CONTROL)
    print(f"{CONTROL}, which sends no prompt")
    for peer in peers:
        show(peer, timed(command(peer), folder, repeats))
    for label, started in {"cold": command("promptlint"), "--help": [program("promptlint"), "--help"]}.items():
        traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        imports = subprocess.run(started, cwd=folder, env=traced, capture_output=True, text=True).stderr.split()
        loaded = ", ".join(name for name in SLOW_LIBRARIES if name in imports)
        show(label, timed(started, folder, repeats), f"loads {loaded or 'no slow library'}")


def copy_renamed(folder: Path, target: Path, suffix: str) -> None:
    """Copy a release with new names for its packages, so that the copies don't import each other."""
    packages = [each.name for each in folder.iterdir() if each.is_dir() and each.name.isidentifier()]
    mention = re.compile(rf"\b(?:{'|'.join(packages)})\b".encode())
    for package in packages:
        for file in shutil.copytree(folder / package, target / (package + suffix)).rglob("*.py"):
            file.write_bytes(mention.sub(lambda found: found[0] + suffix.encode(), file.read_bytes()))


def scale(pins: list[str], repeats: int) -> None:
    folder = min(map(unpacked, pins), key=lambda each: sum(file.stat().st_size for file in each.rglob("*.py")))
    print(f"Copies of {folder.name}, cold")
    seconds = []
    for count in (1, COPIES):
        with TemporaryDirectory() as temporary:
            project = Path(temporary)
            for number in range(count):
                copy_renamed(folder, project, f"_{number}")
            timing = with_workers(timed(command("promptlint"), project, repeats), project)
        seconds.append(timing.seconds)
        note = f"{len(timing.report['prompts'])} requests, {timing.seconds / seconds[0]:.1f} times the time of one"
        show(str(count), timing, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only", default="", metavar="TEXT", help="only applications whose name holds TEXT")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    options = parser.parse_args()
    pins = [pin for pin in APPS if options.only in pin]
    if not pins:
        parser.error(f"no application in apps.txt has {options.only!r} in its name")
    with TemporaryDirectory() as cache:
        os.environ["PROMPTLINT_CACHE_DIR"] = cache
        if compared := [part for part in TARGETS if part in options.parts]:
            compare(pins, compared, options.peers, options.repeats)
        if "idle" in options.parts:
            idle(options.peers, options.repeats)
        if "scale" in options.parts:
            scale(pins, options.repeats)


if __name__ == "__main__":
    main()
