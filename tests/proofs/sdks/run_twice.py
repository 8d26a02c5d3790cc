"""Asks the `app` in the working directory two questions. It may reach nothing but the recorder."""

import asyncio
import inspect
import os
import sys
from urllib.parse import urlsplit

RECORDER = urlsplit(os.environ["RECORDER"])


def only_the_recorder(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments[:2] if event == "socket.getaddrinfo" else None
    if address and str(address[0]) not in (RECORDER.hostname, repr(RECORDER.hostname.encode())):
        # A library would swallow an exception.
        print(f"stopped before a connection to {address}", file=sys.stderr, flush=True)
        os._exit(3)


async def both(answer):
    for question in sys.argv[1:]:
        await answer(question)


sys.addaudithook(only_the_recorder)
sys.path.insert(0, os.getcwd())
from app import answer  # noqa: E402

if inspect.iscoroutinefunction(answer):
    asyncio.run(both(answer))
else:
    for question in sys.argv[1:]:
        answer(question)
