"""The `yes` and `no` examples in hints.toml."""

import pytest

from promptlint import hints
from promptlint.hints import HINTS, Meaning, meaning

# These hints depend on a word's place in the name. For the others, any of its words will do.
READERS = {
    **{each.value: lambda name, each=each: meaning(name) is each for each in Meaning},
    "filler": lambda name: meaning(name) is meaning("_".join(hints.split(name)[:-1])) is not Meaning.NOTHING,
    "observer": hints.observes,
    "wording": hints.reads_as_instructions,
}
EXAMPLES = [(name, key, example) for name, hint in HINTS.items() for key in ("yes", "no") for example in hint[key]]


@pytest.mark.parametrize(("hint", "answer", "example"), EXAMPLES)
def test_example(hint, answer, example):
    fits = READERS[hint](example) if hint in READERS else hints.suggests(hint, example)
    assert fits == (answer == "yes")


@pytest.mark.parametrize("name", HINTS)
def test_a_hint_has_a_reason_and_both_kinds_of_example(name):
    assert all(HINTS[name][key] for key in ("why", "yes", "no"))


@pytest.mark.parametrize("name", HINTS)
def test_each_word_can_match_a_name(name):
    words = HINTS[name].get("words", "").split()
    assert [word for word in words if hints.split(word) != (word,)] == []
    assert set(HINTS[name].get("kept", ())) <= set(words)


def test_no_word_has_two_meanings():
    words = [word for each in Meaning if each is not Meaning.NOTHING for word in HINTS[each.value]["words"].split()]
    assert sorted(words) == sorted(set(words))
