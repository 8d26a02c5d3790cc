"""The lines of a log, plain or gzipped, one at a time."""

import gzip
import json
import zlib
from collections.abc import Iterator
from io import BufferedReader

from promptlint.replay.bodies import BadRequest

MAX_LINE_BYTES = 64 * 2**20


def read_lines(file: BufferedReader) -> Iterator[tuple[int, object]]:
    """Each line's number and its JSON value, or a `BadRequest` in its place. Blank lines are passed over."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    number = 1
    try:
        while line := stream.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                yield number, BadRequest(f"longer than {MAX_LINE_BYTES >> 20} MB")
                while line and not line.endswith(b"\n"):
                    line = stream.readline(MAX_LINE_BYTES)
            elif not line.isspace():
                yield number, _decoded(line)
            number += 1
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        yield number, BadRequest(f"the gzip data breaks off: {error}")


def _decoded(line: bytes) -> object:
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeError:
        return BadRequest("not UTF-8")
    except json.JSONDecodeError as error:
        return BadRequest(f"not JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}")
    except (ValueError, RecursionError):
        return BadRequest("not JSON that can be read: too deep, or a number is too long")
