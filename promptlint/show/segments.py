"""A prompt cut into the stretches that share one fate."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import has_unknown_length, is_fresh
from promptlint.caching.witness_samples import history_tokens
from promptlint.prompt import Block, Hole, Lifetime, Part, Text

State = Literal["reused", "uncached", "changing", "stranded", "unknown"]
MEANINGS: dict[State, str] = {
    "reused": "read from the cache",
    "uncached": "the same, but not cached",
    "changing": "new in each request",
    "stranded": "the same, but after a change",
    "unknown": "unknown",
}


@dataclass(frozen=True)
class Segment:
    """A stretch of a prompt that shares one fate."""

    role: str
    state: State
    tokens: int
    text: str  # with each value as `{its description}`
    hole: Hole | None = None  # the value, where the segment is one that changes
    marked: bool = False  # a marker follows it


def segments_of(witness: Witness, reusable: int, *, may_be_marked: bool) -> tuple[Segment, ...]:
    return _merged(_segments(witness, reusable, may_be_marked))


def _segments(witness: Witness, reusable: int, may_be_marked: bool) -> Iterator[Segment]:
    layout, offset, broken, in_doubt = witness.layout, 0, False, may_be_marked
    blocks = [*layout.head, *filter(None, [layout.history]), *layout.tail]
    for position, block in enumerate(blocks):
        is_new_turn = position > len(layout.head)
        marked = bool(block.markers) or (block is blocks[-1] and witness.request.top_marker is not None)
        runs = list(_runs(witness, block))
        for index, (run, may_change) in enumerate(runs, 1):
            state = run.state
            if state == "uncached":
                is_read = offset + run.tokens / 2 < reusable
                # Where a prompt's way to a model was not followed, anything may come before it.
                is_unsure = in_doubt or (is_read and witness.request.assumed)
                state = "stranded" if broken else "unknown" if is_unsure else "reused" if is_read else state
                state = "changing" if is_new_turn else state
            yield replace(run, state=state, marked=marked and index == len(runs))
            offset, broken, in_doubt = offset + run.tokens, broken or run.hole is not None, in_doubt or may_change
    for block in witness.uncached_blocks:
        yield from (replace(run, role="instructions") for run, _ in _runs(witness, block))


def _merged(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """Neighbours that differ only in their text, as a list of tools does, are one segment."""
    merged: list[Segment] = []
    for each in segments:
        last = merged[-1] if merged else None
        if last and (last.role, last.state) == (each.role, each.state) and not (last.marked or last.hole or each.hole):
            merged[-1] = replace(each, tokens=last.tokens + each.tokens, text=f"{last.text}\n{each.text}")
        else:
            merged.append(each)
    return tuple(merged)


def _runs(witness: Witness, block: Block) -> Iterator[tuple[Segment, bool]]:
    """Each changing or unknown part of a block, and each stretch between them; and whether it may end the reuse."""
    role = "tools" if block.section == "tools" else block.role or "prompt"
    if block.is_history:
        text = f"{{the earlier messages{', which each turn rewrites' if witness.rewrites else ''}}}"
        yield Segment(role, "unknown", history_tokens(witness.contract), text), False
        return
    for alone, run in groupby(block.parts, key=lambda part: part if is_fresh(part) or is_unknown(part) else None):
        parts = list(run)
        tokens, text = witness.encoder.count(witness.sampler().text(parts)), "".join(map(_spelling, parts))
        if isinstance(alone, Hole) and is_fresh(alone):
            yield Segment(role, "changing", tokens, text, alone), False
        else:
            may_change = isinstance(alone, Hole) and alone.lifetime is Lifetime.UNKNOWN
            yield Segment(role, "unknown" if alone else "uncached", tokens, text), may_change


def is_unknown(part: Part) -> bool:
    if isinstance(part, Text):
        return not part.sure
    if is_fresh(part):
        return False
    return part.lifetime is Lifetime.UNKNOWN or (has_unknown_length(part) and part.sample is None)


def _spelling(part: Part) -> str:
    if isinstance(part, Hole):
        return f"{{{part.origin.description}}}"
    # A data file may hold secrets beside its prompts.
    return part.text if part.sure else f"{{text from {part.span.path if part.span else 'a file'}}}"
