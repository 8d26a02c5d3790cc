"""OpenAI's tokenizers, from the vocabularies that ship with the package."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    import tiktoken

# tiktoken overflows its stack on a million blanks in a row.
_LONG_BLANK = re.compile(r"(\s{50000})")


class VocabularyFile(msgspec.Struct):
    pattern: str
    tokens: list[bytes]  # in the order of their ranks


def read_vocabulary(name: str) -> VocabularyFile:
    return msgspec.msgpack.decode((Path(__file__).parent / f"data/{name}.msgpack").read_bytes(), type=VocabularyFile)


@cache
def _encoding(name: str) -> "tiktoken.Encoding":
    import tiktoken

    file = read_vocabulary(name)
    ranks = dict(zip(file.tokens, range(len(file.tokens)), strict=True))
    return tiktoken.Encoding(name, pat_str=file.pattern, mergeable_ranks=ranks, special_tokens={})


def tokenize(name: str, text: str) -> str:
    return "".join(chr(token) for part in _LONG_BLANK.split(text) for token in _encoding(name).encode_ordinary(part))
