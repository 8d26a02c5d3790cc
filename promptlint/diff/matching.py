"""Which old prompt each new one is, wherever its lines or its file have moved."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

from promptlint.caching.witness import Witness
from promptlint.prompt import Text

SIMILAR = 0.5  # the share of word pairs that a prompt must keep to be known again in another place
Pair = tuple[Witness, Witness]


def match(old: Sequence[Witness], new: Sequence[Witness]) -> tuple[list[Pair], list[Witness], list[Witness]]:
    """The prompts that changed, as (old, new); those that were removed; those that were added."""
    unpaired_old, unpaired_new = dict.fromkeys(old), dict.fromkeys(new)
    gone_paths = {each.request.span.path for each in old} - {each.request.span.path for each in new}
    new_paths = {each.request.span.path for each in new} - {each.request.span.path for each in old}

    def renamed(witness: Witness) -> Hashable:
        path = witness.request.span.path
        return "" if path in gone_paths or path in new_paths else path, tuple(scope for _, scope in _site(witness))

    pairs = []
    # From the surest evidence to the weakest, each with how similar the texts must be besides.
    stages: list[tuple[Callable[[Witness], Hashable], float]] = [
        (lambda witness: (_site(witness), witness.outline), 0),
        (_site, 0),
        (lambda witness: witness.outline, 0),
        (renamed, 0),
        (lambda _: None, SIMILAR),
    ]
    for key, least in stages:
        groups: dict[Hashable, tuple[list[Witness], list[Witness]]] = {}
        for side, unpaired in enumerate((unpaired_old, unpaired_new)):
            for witness in unpaired:
                groups.setdefault(key(witness), ([], []))[side].append(witness)
        for before, after in (pair for group in groups.values() for pair in _closest(*group, least)):
            del unpaired_old[before], unpaired_new[after]
            pairs.append((before, after))
    return [pair for pair in pairs if pair[0].outline != pair[1].outline], list(unpaired_old), list(unpaired_new)


def _site(witness: Witness) -> tuple[tuple[str, str], ...]:
    request = witness.request
    return tuple((span.path, span.scope) for span in (*(step.span for step in request.callers), request.span))


def _closest(old: list[Witness], new: list[Witness], least: float) -> Iterator[Pair]:
    """Pair them off, the most similar first."""
    if not old or not new or len({each.outline for each in (*old, *new)}) == 1:
        yield from zip(old, new, strict=False)
        return
    old_words, new_words = ([_word_pairs(each) for each in side] for side in (old, new))
    scores = [
        (-len(one & two) / max(len(one | two), 1), i, j)
        for i, one in enumerate(old_words)
        for j, two in enumerate(new_words)
    ]
    taken_old, taken_new = set(), set()
    for score, i, j in sorted(scores):
        if -score >= least and i not in taken_old and j not in taken_new:
            taken_old.add(i)
            taken_new.add(j)
            yield old[i], new[j]


def _word_pairs(witness: Witness) -> set[tuple[str, str]]:
    texts = (part.text for block in witness.request.blocks for part in block.parts if isinstance(part, Text))
    return set(pairwise(word for text in texts for word in text.split()))
