"""The JSON values in a log, one at a time, whichever way they are laid out in its file."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec

from promptlint.config import SetupError
from promptlint.replay.problems import BadRequest

MAX_LINE_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
_MAX_YAML_DEPTH = 100
_HEAD_BYTES = 2**16
_BOM = b"\xef\xbb\xbf"
_ARRAY = re.compile(rb"\s*\[\s*(\{|\]\s*$)")
_SPREAD_OBJECT = re.compile(rb'^[\[{]\s*?\n\s*["{]|\A\s*\{.*[\[{,]\s*?\n[ \t]+["{]', re.MULTILINE)
_ENVELOPE = re.compile(rb'\s*\{\s*"(log|data|runs|interactions|version|meta)"\s*:')
_BATCH = re.compile(rb'\s*\{\s*"resource_?(spans|logs)"', re.IGNORECASE)  # OTLP has many requests on a line
_CASSETTE = re.compile(rb"^interactions:", re.MULTILINE)
_COLUMNS = re.compile(rb'\s*(?!\{)[^\n]*?(?:^|(?<=[,;\t])) *"?inputs?"? *([,;\t]|\r?\n)', re.IGNORECASE)
# What may stand between two objects: an array's punctuation and its other items, or a line of something else.
_BETWEEN = re.compile(
    r'(?:[\s,\ufeff\]]+|\[(?=\s*[\[\]{])|(?:"(?:[^"\\\n]|\\.)*+"|[\w.+-]++)(?=[,\]])|(?!\{)[^\n]*+\n(?!\Z))*+'
)
_REFUSED = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16, as PowerShell's `>` writes it; save it as UTF-8",
    (b"PAR1",): "is Parquet; convert it to JSON Lines, as pandas' `to_json(orient='records', lines=True)` does",
    (b"PK\x03\x04",): "is a zip archive; unpack it",
}
_TOO_DEEP = "not JSON that can be read: too deep, or a number is too long"
_UNREADABLE_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)


class Log:
    """Iterating gives each value, or a `BadRequest` in its place, with its line's number where it has a line."""

    def __init__(self, file: IO[bytes]) -> None:
        self._stream = _Rewound(file)
        if self._stream.head.startswith(b"\x1f\x8b"):
            self._stream = _Rewound(gzip.GzipFile(fileobj=io.BufferedReader(self._stream)))  # type: ignore[arg-type]
        head = self._stream.head.removeprefix(_BOM)
        for starts, problem in _REFUSED.items():
            if head.startswith(starts):
                raise SetupError(f"the log {problem}")
        self._read = _lines
        is_one_list = _ARRAY.match(head) or (_ENVELOPE.match(head) and b"\n{" not in head)
        if is_one_list or _SPREAD_OBJECT.search(head) or _BATCH.match(head):
            self._read = _documents
        elif _CASSETTE.search(head):
            self._read = _cassette
        elif _COLUMNS.match(head.lstrip()):
            self._read = _rows

    @property
    def has_lines(self) -> bool:
        return self._read is _lines

    def __iter__(self) -> Iterator[tuple[int, object]]:
        number = 0
        for number, value in self._read(io.BufferedReader(self._stream, 2**18)):
            if not (self._stream.error and isinstance(value, BadRequest)):  # the half of a line where it breaks
                yield number, value
        if self._stream.error:
            yield number + 1, BadRequest(f"the gzip data breaks off: {self._stream.error}")


class _Rewound(io.RawIOBase):
    """A stream whose head can be looked at first, though it may be a pipe. Broken gzip data ends it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: Exception | None = None
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := self._more(_HEAD_BYTES)):
            self.head += more
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._unread or self._more(len(buffer))
        data, self._unread = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def _more(self, size: int) -> bytes:
        try:
            return b"" if self.error else self._file.read1(size)  # type: ignore[attr-defined]
        except _UNREADABLE_GZIP as error:
            self.error = error
            return b""


def _lines(stream: IO[bytes]) -> Iterator[tuple[int, object]]:
    number = 1
    while line := stream.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            yield number, BadRequest(f"longer than {MAX_LINE_BYTES >> 20} MB")
            while line and not line.endswith(b"\n"):
                line = stream.readline(MAX_LINE_BYTES)
        elif (line := line.removeprefix(_BOM)) and not line.isspace():
            yield number, _decoded(line)
        number += 1


def _decoded(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        pass  # the standard decoder is slower, takes lone surrogates and NaN, and says where it stops
    try:
        return json.loads(line.decode())
    except UnicodeError:
        return BadRequest("not UTF-8")
    except json.JSONDecodeError as error:
        return BadRequest(f"not JSON: {_reason(error)} at column {error.colno}")
    except (ValueError, RecursionError):
        return BadRequest(_TOO_DEEP)


def _reason(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").lower()


def _text(stream: IO[bytes], newline: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape", newline=newline)


def _documents(stream: IO[bytes]) -> Iterator[tuple[int, object]]:
    """Objects one after another, in arrays or not. Other lines, such as a program's own output, are passed over."""
    file, decoder = _text(stream), json.JSONDecoder()
    text, position, line, ended = "", 0, 1, False
    while True:
        position = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
        if ended and not text.startswith("{", position):
            return
        try:
            if not text.startswith("{", position):
                raise json.JSONDecodeError("expecting an object", text, position)
            value, position = decoder.raw_decode(text, position)
            yield 0, value
            continue
        except json.JSONDecodeError as error:
            # A value that goes on in the next piece of the file fails in its last line.
            if ended or (text.find("\n", error.pos) >= 0 and text.startswith("{", position)):
                where = line + error.lineno - 1
                is_cut = ended and not text[error.pos :].strip().count("\n")
                yield (
                    0,
                    BadRequest(
                        f"{'the file is cut short' if is_cut else 'not JSON'}: {_reason(error)} in line {where}"
                    ),
                )
                if (position := text.find("\n{", error.pos)) < 0:
                    return
                continue
        except (ValueError, RecursionError):
            yield 0, BadRequest(_TOO_DEEP)
            return
        if len(text) - position >= MAX_DOCUMENT_BYTES:
            raise SetupError(f"the log has one JSON object of over {MAX_DOCUMENT_BYTES >> 20} MB; split it")
        line += text.count("\n", 0, position)
        more = file.read(max(2**20, min(3 * (len(text) - position), MAX_DOCUMENT_BYTES - len(text) + position)))
        text, position, ended = text[position:] + more, 0, not more


def _rows(stream: IO[bytes]) -> Iterator[tuple[int, object]]:
    file = _text(stream, newline="")
    header = next(line for line in file if line.strip())
    delimiter = max(",;\t", key=header.count)
    names = [_column(name) for name in next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))]
    csv.field_size_limit(MAX_LINE_BYTES)
    try:
        for row in csv.reader(file, delimiter=delimiter, skipinitialspace=True):
            if cells := {name: cell.strip() for name, cell in zip(names, row, strict=False) if cell.strip()}:
                yield 0, cells
    except csv.Error as error:
        yield 0, BadRequest(f"not CSV: {error}")


def _column(name: str) -> str:
    """`startTime` and `Start Time` are `start_time`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])| +", "_", name.strip()).lower()


def _cassette(stream: IO[bytes]) -> Iterator[tuple[int, object]]:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Old cassettes hold Python objects, which are neither needed nor built."""

    Loader.add_multi_constructor("", lambda *_: None)
    content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise SetupError(f"the cassette is larger than {MAX_DOCUMENT_BYTES >> 20} MB; split it")
    try:
        depth = 0
        for event in yaml.parse(content, Loader):  # the loader recurses in C, where depth is a crash
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                raise ValueError(f"nested more than {_MAX_YAML_DEPTH} deep")
        yield from ((0, document) for document in yaml.load_all(content, Loader) if document)
    except (yaml.YAMLError, ValueError) as error:
        yield 0, BadRequest(f"the cassette is cut short, or not YAML: {' '.join(str(error).split())}")
