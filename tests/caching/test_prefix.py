import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptlint import best_match, common_prefix_len, reusable_aligned, reusable_tokens

tokens = st.lists(st.integers(0, 2), max_size=30)


def test_common_prefix():
    assert common_prefix_len([1, 2, 3, 4, 9], [1, 2, 3, 7, 9]) == 3
    assert common_prefix_len([1, 2, 3, 4, 9], [5, 2, 3, 4, 9]) == 0
    assert common_prefix_len([], [1]) == 0


@given(tokens, tokens, st.sampled_from([list, tuple, bytes]))
def test_any_two_kinds_of_sequence_give_the_plain_answer(a, b, kind):
    assert common_prefix_len(a, kind(b)) == max(n for n in range(min(len(a), len(b)) + 1) if a[:n] == b[:n])


def test_reusable_tokens_takes_the_best_sequence():
    assert reusable_tokens([[1, 9], [1, 2, 3], [2]], [1, 2, 4]) == 2
    assert reusable_tokens([], [1]) == 0


def test_aligned_reuse_is_whole_blocks():
    assert reusable_aligned([range(40)], range(50), 16) == 32
    with pytest.raises(ValueError, match="at least 1"):
        reusable_aligned([], [1], 0)


def test_best_match_is_the_first_of_a_tie_and_none_without_a_match():
    assert best_match([[1, 9], [1, 2, 8], [1, 2, 7]], [1, 2, 3]) == 1
    assert best_match([[2]], [1]) is None
    assert best_match([], [1]) is None
