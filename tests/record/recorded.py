"""A program to record, and the log that comes of it."""

import json

from support import RULES

# `send(system)` posts one request, with the standard library alone.
SENDER = f"""\
import json, os, urllib.request

RULES = {RULES!r}
URL = os.environ["SERVER"] + "/v1/chat/completions"


def body(system=RULES, **fields):
    messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": "Why?"}}]
    return dict(model="gpt-4.1", messages=messages, **fields)


def send(system=RULES, url=URL, headers={{}}, **fields):
    request = urllib.request.Request(url, json.dumps(body(system, **fields)).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return reply.read()
"""


def lines_of(log):
    return [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []


def line_marked(program, mark="# here"):
    return next(number for number, line in enumerate(program.splitlines(), 1) if line.endswith(mark))
