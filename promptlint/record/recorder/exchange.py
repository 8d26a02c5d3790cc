"""One request and its reply, on their way into the spool.

A spooled file holds a line of JSON, the request's body, and once it is renamed to `.done`, a status line and the reply.
The request is written before it is sent, so that it outlasts a crash.
"""

from __future__ import annotations

import os
import re
import time
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import lru_cache, wraps
from itertools import count
from json import dumps, loads
from types import SimpleNamespace, TracebackType
from typing import Any
from urllib.parse import urlsplit

from . import mark, spools
from .frames import project_frames

_ENDPOINT = re.compile(
    r"(/(completions?|responses|messages|interactions|converse(-stream)?|invoke(-with-response-stream)?|invocations"
    r"|chat|generate)|(:|%3A)(stream)?(generateContent|rawPredict))/?$",
    re.IGNORECASE,
)
_KEPT_BYTES = 1 << 18  # of each end of a reply: that is where the usage is
_BINARY = getattr(os, "O_BINARY", 0)
NO_REPLY, RELAYED = 0, -1

# Tests freeze the clock and fake the file system. We must neither see their fakes nor use them up.
_real = SimpleNamespace(
    now=time.time_ns, open=os.open, write=os.write, close=os.close, rename=os.rename, pid=os.getpid, read=open
)
_numbers = count()
_sending: ContextVar[Exchange | None] = ContextVar("sending", default=None)


def harmless(function: Callable[..., Any]) -> Callable[..., Any]:
    """A fault in it gives None, and never reaches the program."""

    @wraps(function)
    def guarded(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception:
            mark("fault")
            return None

    return guarded


def begin(method: object, url: object, headers: Mapping[str, Any], body: Callable[[], object]) -> Exchange | None:
    """Spool a request, if it may be one to a model."""
    if not spools or str(method).upper() != "POST":
        return None
    parts = urlsplit(str(url))
    if not _ENDPOINT.search(parts.path):
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    outer = _sending.get()
    if outer is not None and outer.is_sending:
        if outer.path == parts.path and outer.host == parts.hostname and outer.port == parts.port:
            return None  # one client is the transport of another
        outer.status = RELAYED  # a redirect, or a call of the program's own web application
    content = body()
    content = content.encode() if isinstance(content, str) else content
    if not isinstance(content, (bytes, bytearray)):
        mark("unreadable")
        return None
    now, wanted = _real.now(), _routing_headers(spools[0])
    about = {
        "at": now / 1e9,
        "url": address,
        "headers": {name.lower(): _text(headers[name]) for name in headers if name.lower() in wanted},
        "frames": project_frames(),
        "length": len(content),
    }
    files = [f"{folder}{os.sep}{now}-{_real.pid()}-{next(_numbers):09}" for folder in spools]
    for file in files:
        _append(file + ".sent", dumps(about).encode() + b"\n" + content, os.O_CREAT)
    return Exchange(parts.hostname, parts.port, parts.path, files)


class Exchange:
    """As a context, it spans the client's own sending."""

    def __init__(self, host: str | None, port: int | None, path: str, files: list[str]) -> None:
        self.host, self.port, self.path = host, port, path
        self.is_sending = False
        self._reply = _Reply(files)
        # Also when the program drops a stream half read, or exits.
        self.finish = weakref.finalize(self, self._reply.write)
        self.feed = self._reply.add

    @property
    def status(self) -> int | None:
        return self._reply.status

    @status.setter
    def status(self, status: int) -> None:
        if self._reply.status != RELAYED:
            self._reply.status = status

    def __enter__(self) -> None:
        self.is_sending = True
        _sending.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.is_sending = False
        _sending.set(None)
        if isinstance(error, Exception):
            code = vars(error).get("code")  # urllib raises a status
            self.status = code if isinstance(code, int) else NO_REPLY
            self.finish()


class _Reply:
    def __init__(self, files: list[str]) -> None:
        self.status: int | None = None
        self._files, self._pid, self._kept = files, _real.pid(), bytearray()

    @harmless
    def add(self, chunk: object) -> None:
        if isinstance(chunk, (bytes, bytearray)):
            self._kept += chunk
            if len(self._kept) > 4 * _KEPT_BYTES:
                del self._kept[_KEPT_BYTES:-_KEPT_BYTES]

    @harmless
    def write(self) -> None:
        for file in self._files if self._pid == _real.pid() else ():  # a fork inherits replies that aren't its own
            _append(file + ".sent", dumps(self.status).encode() + b"\n" + self._kept)
            _real.rename(file + ".sent", file + ".done")
        self._kept = bytearray()


def _append(path: str, content: bytes, flags: int = 0) -> None:
    """No descriptor is kept: a program may close them all, and give the number to a file of its own."""
    descriptor = _real.open(path, os.O_WRONLY | os.O_APPEND | _BINARY | flags, 0o600)
    try:
        while content:
            content = content[_real.write(descriptor, content) :]
    finally:
        _real.close(descriptor)


@lru_cache(maxsize=None)
def _routing_headers(spool: str) -> frozenset[str]:
    with _real.read(f"{spool}{os.sep}headers.json", "rb") as file:
        return frozenset(loads(file.read()))


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
