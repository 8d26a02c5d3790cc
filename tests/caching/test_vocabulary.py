import base64
import hashlib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from promptlint import caching
from promptlint.caching.vocabulary import Vocabulary, vocabulary

NAMES = ["o200k_base", "cl100k_base"]
PIECES = [
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
    "\x1c",
    "\xa0",
    "\x85",
    "the",
    "The",
    "URL",
    "'s",
    "'",
    "/",
    ".",
    "123",
    "é",
    "語",
]
texts = st.lists(st.sampled_from([*PIECES, "\ud83d", "\ude42", "<|endoftext|>"]) | st.text(max_size=6)).map("".join)


def ids(text, name="o200k_base"):
    return list(map(ord, vocabulary(name).tokenize(text)))


@pytest.mark.parametrize("name", NAMES)
def test_the_shipped_vocabulary_is_the_one_that_tiktoken_would_download(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _url, expected_hash: expected_hash)
    expected = getattr(openai_public, name)()
    file = msgspec.msgpack.decode((Path(caching.__file__).parent / f"data/{name}.msgpack").read_bytes())
    lines = (
        b"%s %d\n" % (base64.b64encode(token), rank)
        for rank, token in sorted(zip(file["ranks"], file["tokens"], strict=True))
    )

    assert hashlib.sha256(b"".join(lines)).hexdigest() == expected["mergeable_ranks"]
    assert file["pattern"] == expected["pat_str"]
    assert file["tokens"] == sorted(file["tokens"])


def test_known_ids():
    assert ids("hello world") == [24912, 2375]
    assert ids("hello world", "cl100k_base") == [15339, 1917]
    assert len(ids("<|endoftext|>")) == 7


@pytest.mark.parametrize("name", NAMES)
def test_a_part_of_the_vocabulary_and_remembered_words_change_no_token(name, monkeypatch):
    monkeypatch.setattr("promptlint.caching.vocabulary._BUDGET", 10**9)
    partial = Vocabulary(name)

    @given(texts)
    def check(text):
        assert list(map(ord, partial.tokenize(text))) == vocabulary(name).whole.encode_ordinary(text)

    check()
    assert "whole" not in vars(partial)


def test_much_new_text_is_tokenized_alike():
    text = " ".join(f"item{number * 7919:x}" for number in range(20_000))
    assert ids(text) == vocabulary("o200k_base").whole.encode_ordinary(text)


def test_a_million_blanks_do_not_crash_the_tokenizer():
    text = " " * 1_000_000 + "a"
    assert vocabulary("o200k_base").whole.decode(ids(text)) == text
