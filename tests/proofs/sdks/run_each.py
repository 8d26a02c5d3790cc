"""Asks each `app.py` under the working directory the given questions, and prints what each raised, as JSON."""

import asyncio
import inspect
import json
import os
import runpy
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

RECORDER = urlsplit(os.environ["RECORDER"])


def only_the_recorder(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments[:2] if event == "socket.getaddrinfo" else None
    if address and str(address[0]) not in (RECORDER.hostname, repr(RECORDER.hostname.encode())):
        # A library would swallow an exception.
        print(f"stopped before a connection to {address}", file=sys.stderr, flush=True)
        os._exit(3)


async def ask_all(answer):
    for question in sys.argv[1:]:
        await answer(question)


def run(program):
    answer = runpy.run_path(str(program), run_name="app")["answer"]
    if inspect.iscoroutinefunction(answer):
        asyncio.run(ask_all(answer))
    else:
        for question in sys.argv[1:]:
            answer(question)


sys.addaudithook(only_the_recorder)
raised, home = {}, Path.cwd()
for program in sorted(home.glob("*/app.py")):
    urlopen(f"{RECORDER.geturl()}/{program.parent.name}").close()  # tells the recorder whose requests follow
    os.chdir(program.parent)
    sys.path.insert(0, str(program.parent))
    try:
        run(program)
    except Exception as error:
        raised[program.parent.name] = repr(error)
    sys.path.remove(str(program.parent))
    for name in (each.stem for each in program.parent.glob("*.py")):
        sys.modules.pop(name, None)
print(f"\n{json.dumps(raised)}")
