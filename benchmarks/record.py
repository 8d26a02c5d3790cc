"""What recording adds to one request of 100 kB, in the program's own process.

python benchmarks/record.py

The client is httpx2 with a transport that answers at once, so no network hides the cost.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PROGRAM = """
import json, statistics, time, httpx2

body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": "word " * 194}] * 100}).encode()
reply = {"usage": {"prompt_tokens": 20_000}}
client = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))

def send(depth):
    return send(depth - 1) if depth else client.post("http://model.test/v1/chat/completions", content=body)

times = []
for _ in range(500):
    start = time.perf_counter()
    send(30)
    times.append(time.perf_counter() - start)
print(len(body), statistics.median(times))
"""


def measure(folder: str, *prefix: str) -> tuple[int, float]:
    command = [*prefix, sys.executable, "app.py"]
    size, seconds = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split()
    return int(size), 1000 * float(seconds)


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(PROGRAM)
        size, alone = measure(folder)
        _, recorded = measure(folder, sys.executable, "-m", "promptlint", "record", "-o", "log", "--")
        lines = Path(folder, "log").read_bytes().count(b"\n")
    print(f"{lines} requests of {size / 1000:.0f} kB, median: {alone:.2f} ms alone, {recorded:.2f} ms recorded")
    print(f"recording adds {recorded - alone:.2f} ms")


if __name__ == "__main__":
    main()
