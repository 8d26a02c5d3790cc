"""A file's fixes as a patch that `git apply` takes, and that is safe to print."""

import base64
import difflib
import hashlib
import io
import os
import re
import string
import zlib
from collections.abc import Iterator

from promptlint.report.text import printable

_BYTES_PER_LINE = 52


def patch(path: str, old: bytes, new: bytes) -> str:
    names = [_quoted(f"{side}/{path}") for side in "ab"]
    head = f"diff --git {' '.join(names)}\n"
    lines = list(_hunks(old, new))
    texts = [line.removesuffix("\n").removesuffix("\r") for line in lines]
    if all(printable(text) == text for text in texts):
        return f"{head}--- {names[0]}\n+++ {names[1]}\n{''.join(lines)}"
    # Escaped lines would not apply, so they are only a comment on the exact bytes.
    comment = "".join(f"# {printable(text)}\n" for text in texts)
    return f"{comment}{head}index {_blob_id(old)}..{_blob_id(new)}\nGIT binary patch\n{_literal(new)}\n"


def _hunks(old: bytes, new: bytes) -> Iterator[str]:
    before, after = ([line.decode(errors="surrogateescape") for line in io.BytesIO(each)] for each in (old, new))
    for line in list(difflib.unified_diff(before, after))[2:]:
        yield from [line] if line.endswith("\n") else [f"{line}\n", "\\ No newline at end of file\n"]


def _quoted(name: str) -> str:
    """As git spells a name with unusual characters."""
    escaped = re.sub(rb"[^\w./+@=,~ -]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(name)).decode()
    return name if escaped == name and " " not in name else f'"{escaped}"'


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _literal(content: bytes) -> str:
    """Each line starts with a letter for its number of bytes."""
    packed = zlib.compress(content)
    chunks = (packed[at : at + _BYTES_PER_LINE] for at in range(0, len(packed), _BYTES_PER_LINE))
    lines = (
        f"{string.ascii_letters.swapcase()[len(each) - 1]}{base64.b85encode(each, pad=True).decode()}\n"
        for each in chunks
    )
    return f"literal {len(content)}\n{''.join(lines)}"
