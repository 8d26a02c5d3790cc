"""Prefix arithmetic on token sequences."""

from collections.abc import Iterable, Sequence


def common_prefix_len(a: Sequence[object], b: Sequence[object]) -> int:
    """How many tokens at the start of `a` and `b` are equal."""
    if type(a) is not type(b) or not isinstance(a, str | bytes | list | tuple):
        a, b = list(a), list(b)
    # Halving compares slices in C, which beats a loop over tokens many times over.
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def reusable_tokens(cached: Iterable[Sequence[object]], new: Sequence[object]) -> int:
    """The longest prefix that `new` shares with any cached sequence."""
    return max((common_prefix_len(sequence, new) for sequence in cached), default=0)


def reusable_aligned(cached: Iterable[Sequence[object]], new: Sequence[object], block: int) -> int:
    """`reusable_tokens`, rounded down to whole blocks."""
    if block < 1:
        raise ValueError(f"a block holds at least 1 token, not {block}")
    return reusable_tokens(cached, new) // block * block


def best_match(cached: Iterable[Sequence[object]], new: Sequence[object]) -> int | None:
    """The index of the cached sequence that shares most with `new`: the first on a tie, None if none shares a token."""
    lengths = [common_prefix_len(sequence, new) for sequence in cached]
    return lengths.index(max(lengths)) if any(lengths) else None
