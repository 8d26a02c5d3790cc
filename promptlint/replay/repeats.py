"""Text that a request repeats from earlier ones, after the point where its prefix ends."""

import re
from heapq import nsmallest
from zlib import crc32

from msgspec import Struct

from promptlint.caching.concrete import Encoded, Prompt
from promptlint.caching.prefix import common_prefix_len
from promptlint.replay.parting import Parting
from promptlint.replay.records import Frame

_PROBE = 40  # characters that must match before text counts as repeated
_MOST_PROBES = 50
_ANCHORS = 8
_BREAK = re.compile(r"\n|\. |\\n")


class Sent(Struct, gc=False):
    """What is kept of a request."""

    line: int
    prompt: Prompt
    at: float | None = None
    frames: tuple[Frame, ...] = ()
    keys: frozenset[tuple[str, str]] | None = None
    causes: tuple[tuple[object, ...], ...] = ()  # the groups that its own miss went to


class Repeat(Struct, gc=False):
    """A block, or a part of it, that an earlier request holds too."""

    index: int
    tokens: int
    whole: int  # all the block's tokens
    holder: Sent


class _Use(Struct, gc=False):
    text: str
    sent: Sent | None  # the latest request with this text


class Repeats:
    """Every text sent to one model."""

    def __init__(self) -> None:
        self._uses: dict[str, _Use] = {}
        self._anchored: dict[int, _Use] = {}

    def add(self, sent: Sent, request: Encoded, start: Parting | None) -> list[Repeat]:
        """What was sent before, from `start` on."""
        found = []
        known = self._uses
        uses = [
            known.get(each.text) or known.setdefault(each.text, _Use(each.text, None)) for each in sent.prompt.blocks
        ]
        for index, use in enumerate(uses):
            earlier = use if use.sent else self._relative(use)
            if start is None or index < start.index or earlier is None or earlier.sent is None or not use.text:
                continue
            offset = start.offset if index == start.index else 0
            length = len(use.text) - offset if earlier is use else matched(use.text, offset, earlier.text)
            whole = request.ends[index] - (request.ends[index - 1] if index else 0)
            if tokens := whole * length // len(use.text):
                found.append(Repeat(index, tokens, whole, earlier.sent))
        for use in uses:
            use.sent = sent
        return found

    def _relative(self, use: _Use) -> _Use | None:
        """An earlier text that shares lines or an ending with this new one."""
        if len(use.text) < 4 * _PROBE:
            return None
        lines = _BREAK.split(use.text)
        anchors = [
            *nsmallest(_ANCHORS, {_anchor(line) for line in lines if len(line) >= _PROBE // 2}),
            _anchor(use.text),
        ]
        found = [self._anchored[anchor] for anchor in anchors if anchor in self._anchored]
        self._anchored.update(dict.fromkeys(anchors, use))
        return max(found, key=lambda one: sum(other is one for other in found), default=None)


def _anchor(text: str) -> int:
    return crc32(text[-_PROBE:].encode(errors="surrogatepass"))


def matched(new: str, start: int, old: str) -> int:
    """How many characters of `new[start:]` stand in `old` too, in any order."""
    stride = max(_PROBE, (len(new) - start) // _MOST_PROBES)
    # What both begin with is not lost, and a text that grows must not be matched against its own earlier part.
    floor = min(start, common_prefix_len(new, old))
    total, done, position = 0, start, start
    while position + _PROBE <= len(new):
        found = old.find(new[position : position + _PROBE], floor)
        if found < 0:
            position += stride
            continue
        behind = common_prefix_len(new[done:position][::-1], old[max(found - stride, floor) : found][::-1])
        ahead = common_prefix_len(new[position:], old[found:])
        total += behind + ahead
        done = position + ahead
        position += max(ahead, stride)
    return total
