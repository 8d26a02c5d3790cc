"""OpenAI's tokenizers, from the vocabularies that ship with the package.

Handing tiktoken all 200,000 tokens takes a quarter of a second, and most runs count a few pages. Only tokens that
occur in a text can affect how it is split, so tiktoken gets just those, until loading everything is the cheaper way.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tiktoken import Encoding

# No token runs from a visible character into a space, so the stretches between such gaps can be remembered.
_WORD = re.compile(r"\s*+\S*+(?:[^\S ]\s*+\S*+)*+")
_LONG_BLANK = re.compile(r"((?<!\s)\s{100000,})")  # tiktoken overflows its stack on a million in a row
_PLAIN_WORD = re.compile(rb" ?[A-Za-z][a-z]*")
_MOST_WORDS = 500_000
# In bytes searched for tokens: what is worth spending to avoid the whole vocabulary, and what any encoder costs.
_BUDGET = 50_000
_SET_UP = 1_000


class VocabularyFile(msgspec.Struct):
    pattern: str
    tokens: list[bytes]  # sorted
    ranks: list[int]


class Vocabulary:
    def __init__(self, name: str) -> None:
        data = (Path(__file__).parent / f"data/{name}.msgpack").read_bytes()
        self._name = name
        self._file = msgspec.msgpack.decode(data, type=VocabularyFile)
        self._words: dict[str, str] = {}
        self._spent = 0

    def tokenize(self, text: str) -> str:
        """The text's tokens, one character for each."""
        if len(self._words) > _MOST_WORDS:
            self._words.clear()
        words = _WORD.findall(text) if len(text) < 500_000 else list(_words_of_long(text))
        if new := set(words).difference(self._words):
            encode = self._encoding_for(new).encode_ordinary
            self._words.update((word, "".join(map(chr, encode(word)))) for word in new)
        return "".join(map(self._words.__getitem__, words))

    @cached_property
    def whole(self) -> "Encoding":
        return self._encoding(zip(self._file.tokens, self._file.ranks, strict=True))

    def _encoding_for(self, words: set[str]) -> "Encoding":
        if self._spent > _BUDGET or sum(map(len, words)) > 4 * _BUDGET:
            return self.whole
        found, rest = {0}, []
        for word in words:
            # As in tiktoken, a pair of surrogates is one character and a lone one is replaced.
            spelling = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
            index = bisect_left(self._file.tokens, spelling)
            if _PLAIN_WORD.fullmatch(spelling) and self._file.tokens[index] == spelling:
                found.add(index)
            else:
                rest.append(spelling)
        self._spent += _SET_UP + sum(map(len, rest))
        if self._spent > _BUDGET:
            return self.whole
        found.update(*map(self._tokens_in, rest))
        return self._encoding((self._file.tokens[index], self._file.ranks[index]) for index in found)

    def _tokens_in(self, word: bytes) -> Iterator[int]:
        tokens = self._file.tokens
        for start in range(len(word)):
            index = 0
            for end in range(start + 1, len(word) + 1):
                index = bisect_left(tokens, part := word[start:end], index)
                if not tokens[index].startswith(part):
                    break
                yield index

    def _encoding(self, ranks: Iterable[tuple[bytes, int]]) -> "Encoding":
        from tiktoken import Encoding

        return Encoding(self._name, pat_str=self._file.pattern, mergeable_ranks=dict(ranks), special_tokens={})


def _words_of_long(text: str) -> Iterator[str]:
    for index, part in enumerate(_LONG_BLANK.split(text)):
        if index % 2:
            yield from (part[start : start + 100_000] for start in range(0, len(part), 100_000))
        else:
            yield from _WORD.findall(part)


@cache
def vocabulary(name: str) -> Vocabulary:
    return Vocabulary(name)
