"""promptlint and its two peers: how each is started, and how its report is read."""

import json
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from releases import STORE, pip

PEERS = {"cachedrift": "0.1.0", "pcdlint": "0.3.0"}
LINTERS = ("promptlint", *PEERS)


class Finding(NamedTuple):
    path: str
    line: int
    rule: str
    message: str
    is_warning: bool  # or an error
    trace: tuple[tuple[str, int], ...] = ()


@cache
def program(linter: str) -> str:
    """promptlint is this Python's. The peers are installed on first use, in an environment of their own."""
    if linter not in PEERS:
        return str(Path(sysconfig.get_path("scripts"), linter))
    home = STORE / "-".join(["peers", *PEERS.values()])
    if not all((home / "bin" / peer).exists() for peer in PEERS):
        print(f"installing {' and '.join(PEERS)} in {home}", file=sys.stderr)
        venv.create(home, with_pip=True, clear=True)
        pip("install", *map("==".join, PEERS.items()), python=home / "bin/python")
    return str(home / "bin" / linter)


def command(linter: str, path: str = ".", *, use_cache: bool = False) -> list[str]:
    if linter in PEERS:
        return [program(linter), "--format", "json", path]
    return [program(linter), "check", "--output-format", "json", *([] if use_cache else ["--no-cache"]), path]


def parsed(output: bytes, started: list[str], folder: Path) -> Any:
    """A linter that crashes may exit as if it had found something, so only its report shows that it ran."""
    try:
        return json.loads(output)
    except ValueError:
        sys.exit(f"{' '.join(started)} gave no report in {folder}")


@cache
def findings(linter: str, folder: Path, path: str = ".") -> list[Finding]:
    started = command(linter, path)
    report = parsed(subprocess.run(started, cwd=folder, stdout=subprocess.PIPE).stdout, started, folder)
    rows, path_key, line_key, rule_key = (
        (report, "file_path", "lineno", "rule_id")
        if linter == "pcdlint"
        else (report["findings"], "file" if linter == "cachedrift" else "path", "line", "rule")
    )
    return [
        Finding(
            Path(row[path_key]).as_posix(),
            row[line_key],
            row[rule_key],
            row["message"],
            row["severity"].lower() != "info",
            tuple((step["path"], step["line"]) for step in row.get("trace", ())),
        )
        for row in rows
    ]
