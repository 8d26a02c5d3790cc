"""Time `promptlint replay` on generated logs, beside `promptcachelint report` if that is on the PATH.

python benchmarks/replay.py [REQUESTS ...]
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

WORDS = sorted({word for word in (Path(__file__).parents[1] / "LICENSE").read_text().split() if word.islower()})
PEER_LIMIT = 10_000  # requests; its memory grows with the log


def traffic(requests: int) -> Iterator[dict[str, object]]:
    """Forty ten-turn conversations at a time, under eight system prompts of which one starts with a clock."""
    chance = random.Random(0)

    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words))

    systems = [text(1200) for _ in range(8)]
    talks: list[list[dict[str, str]]] = [[] for _ in range(40)]
    for number in range(requests):
        history, now = talks[number % 40], 1_800_000_000 + number // 4
        if len(history) == 20:
            history.clear()
        history.append({"role": "user", "content": text(20)})
        system = ("" if number % 8 else f"The time is {now}. ") + systems[number % 8]
        body = {"model": "gpt-4.1", "messages": [{"role": "system", "content": system}, *history]}
        yield {"provider": "openai", "at": now, "body": body}
        history.append({"role": "assistant", "content": text(40)})


def measure(*command: str) -> str:
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command[0]} failed")
    return f"{command[0]:<16} {usage.ru_utime + usage.ru_stime:6.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB"


def main() -> None:
    with TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        for requests in map(int, sys.argv[1:] or ["10000", "100000"]):
            with log.open("w") as file:
                file.writelines(json.dumps(line) + "\n" for line in traffic(requests))
            print(f"{requests:,} requests, {log.stat().st_size / 1e6:.0f} MB")
            print(measure("promptlint", "replay", str(log)))
            if shutil.which("promptcachelint") and requests <= PEER_LIMIT:
                print(measure("promptcachelint", "report", str(log)))


if __name__ == "__main__":
    main()
