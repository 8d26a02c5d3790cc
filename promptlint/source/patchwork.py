"""A text that is put together from strings of several places, and from pieces that are not known."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from promptlint.source.site import Site

PLACEHOLDER = re.compile(r"__piece(\d+)__")
_VERBATIM = re.compile(r"[!#-&(-\[\]-~]{1,40}")  # what no quoting, escaping or folding of lines changes
Patch = tuple[str | None, Site]


class Patchwork:
    def __init__(self, patches: Sequence[Patch]) -> None:
        """An unknown patch has no text. It is spelled as a name that holds its number."""
        self._patches = patches
        self._texts = [
            f"__piece{number}__" if text is None else text.replace("\r\n", "\n").replace("\r", "\n")
            for number, (text, _) in enumerate(patches)
        ]
        self._starts = list(accumulate(map(len, self._texts), initial=0))
        self._exact = [site.find(text) if text else None for text, site in patches]
        self._searched = [site.start for _, site in patches]
        self.text = "".join(self._texts)
        self.site = max(patches, key=lambda patch: len(patch[0] or ""))[1]

    def split(self, start: int, end: int) -> Iterator[tuple[str, Site, bool]]:
        """A stretch of the text, patch by patch: each part, its site, and whether it is known."""
        while start < end:
            number = bisect_right(self._starts, start) - 1
            stop = min(end, self._starts[number + 1])
            yield self.text[start:stop], self.locate(start, stop), self._patches[number][0] is not None
            start = stop

    def locate(self, start: int, end: int) -> Site:
        """Where a stretch of the text is written. Ask for stretches from first to last."""
        number = min(bisect_right(self._starts, start), len(self._patches)) - 1
        text, site = self.text[start : min(end, self._starts[number + 1])], self._patches[number][1]
        if exact := self._exact[number]:
            at = exact.start + start - self._starts[number]
            return Site(site.file, at, at + len(text))
        words = list(_VERBATIM.finditer(text))
        first = words and Site(site.file, self._searched[number], site.end).find(words[0][0])
        if not first:
            return site
        # Escapes and indentation only make the source longer than the text.
        last = Site(site.file, first.start + words[-1].start() - words[0].start(), site.end).find(words[-1][0])
        self._searched[number] = (last or first).end
        return Site(site.file, first.start, self._searched[number])
