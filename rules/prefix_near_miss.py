"""Two requests to one model share long text, but differ early by whitespace, case or a few words."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from zlib import crc32

from promptlint.caching.prefix import common_prefix_len
from promptlint.caching.witness import Witness
from promptlint.hints import suggests
from promptlint.prompt import Hole, Step, Text, Tokens
from promptlint.rule import Fault, project_rule

FEW_WORDS = 12
LONG_RUN = 200  # words
FINGERPRINTED = 3000  # characters
_SENTENCE = re.compile(r"[^.\n\u3002]{40,}")


@project_rule("prefix-near-miss", rank=130)
def check(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    yield from _flattened(witnesses)
    texts: dict[tuple[tuple[str | None, ...], str], Witness] = {}
    for witness in witnesses:
        if witness.layout.history or witness.may_reach_minimum(witness.layout.shared_size):
            target: tuple[str | None, ...] = (witness.contract.platform, witness.request.model or witness.request.api)
            texts.setdefault((target, _opening(witness)), witness)
    # Each text is compared only with the first that has its fingerprint, so the work grows with their number.
    firsts: dict[tuple[object, ...], tuple[str, Witness]] = {}
    for (target, text), witness in texts.items():
        has_tools = any(block.section == "tools" for block in witness.layout.head)
        other_text, other = firsts.setdefault((target, has_tools, _fingerprint(witness, text)), (text, witness))
        same_call = (other.request.span, other.request.callers) == (witness.request.span, witness.request.callers)
        if not same_call and _nearly_equal(other_text, text, to_the_end=_shares_history(witness, other)):
            yield from _fault(witness, other, common_prefix_len(text, other_text))


def _flattened(witnesses: Sequence[Witness]) -> Iterator[Fault]:
    """A call that writes out, as one text, a conversation that the model has just cached as messages."""
    talks = {each.layout.history.span: each for each in witnesses if each.layout.history and each.contract.caches}
    for witness in (each for each in witnesses if talks and not each.layout.history):
        slot = next((each for each in witness.layout.slots if each.hole.transcript_of), None)
        if slot is None or slot.block.role != "user":
            continue
        other = talks.get(slot.hole.transcript_of)
        is_same = other is not None and other.request.model == witness.request.model
        if is_same or suggests("summary", witness.request.span.scope):
            yield Fault(
                witness,
                "info",
                slot.block.span or witness.request.span,
                "the conversation is written out as one new message, so none of its cached prefix is reused",
                "if the model is the same, send the conversation as it is, with the request as one more message",
                "shares nothing with the conversation",
                [Step(slot.hole.span, "the messages are written out here")],
                [Step(other.request.span, "the conversation is sent here")] if other else [],
            )


def _opening(witness: Witness) -> str:
    """The text up to the first value that is new in each request."""
    return "".join(map(_spelling, witness.layout.shared_parts))


def _spelling(part: Text | Hole) -> str:
    return part.text if isinstance(part, Text) else "{}"


def _fingerprint(witness: Witness, text: str) -> object:
    """The least hash of a sentence, which nearly equal texts are likely to share. A short text has its history's."""
    if witness.layout.history and not witness.may_reach_minimum(len(text)):
        return tuple(part.origin for part in witness.layout.history.parts if isinstance(part, Hole))
    sentences = _SENTENCE.findall(text[:FINGERPRINTED].lower())
    return min((crc32("".join(each.split()).encode("utf-8", "replace")) for each in sentences[1:]), default=None)


def _shares_history(first: Witness, second: Witness) -> bool:
    origins = [
        {part.origin for part in history.parts if isinstance(part, Hole)}
        for history in (first.layout.history, second.layout.history)
        if history
    ]
    return len(origins) == 2 and bool(origins[0] & origins[1])


def _nearly_equal(first: str, second: str, *, to_the_end: bool) -> bool:
    """Whether the texts, a few words after they part, agree for a long run, or up to a history that they share."""
    start = common_prefix_len(first, second)
    one, two = (text[start:].lower().split(maxsplit=LONG_RUN + FEW_WORDS + 1) for text in (first, second))
    equal_words = first.count(" ", 0, start)
    for skip_one, skip_two in product(range(FEW_WORDS + 1), repeat=2):
        run = one[skip_one : skip_one + LONG_RUN]
        mostly_equal = equal_words + len(run) > 2 * max(skip_one, skip_two)
        if (len(run) == LONG_RUN or (to_the_end and mostly_equal)) and run == two[skip_two : skip_two + LONG_RUN]:
            return True
    return False


def _fault(witness: Witness, other: Witness, offset: int) -> Iterator[Fault]:
    here, there = _part_at(witness, offset), _part_at(other, offset)
    # A value may well equal the other's text.
    if not (isinstance(here, Text) and isinstance(there, Text)):
        return
    across = witness.compare(other.render(other.sampler(second=False)), witness.render(witness.sampler()))
    achievable = witness.repaired().read
    if achievable > across.read:
        yield Fault(
            witness,
            "info",
            here.span or witness.request.span,
            "this prompt nearly equals another one to the same model, but differs too early to share its cache",
            "build the start of both from one constant, and put what differs after it",
            "differs here",
            [Step(there.span or other.request.span, "the other prompt is written here")],
            tokens=Tokens(across.read, achievable, max(across.total, achievable), exact=False),
        )


def _part_at(witness: Witness, offset: int) -> Text | Hole | None:
    """The part that holds a character of the opening."""
    for part in witness.layout.shared_parts:
        offset -= len(_spelling(part))
        if offset < 0:
            return part
    return None
