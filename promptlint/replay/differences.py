"""Every place where a prompt differs from an earlier one, not only the first."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.prefix import common_prefix_len
from promptlint.replay.edits import Change, edits
from promptlint.replay.parting import Parting, parting


class Difference(Struct, frozen=True):
    kind: Change
    parting: Parting
    start: int  # of the changing value in its block
    end: int
    value: int  # a hash of it


def opening_length(prompt: Prompt) -> int:
    """How many blocks come before the messages."""
    return next((index for index, block in enumerate(prompt.blocks) if block.section == "messages"), len(prompt.blocks))


def in_opening(old: Prompt, new: Prompt) -> Iterator[Difference]:
    """In the tools, and in the system text."""
    old_tools, new_tools = (sum(block.section == "tools" for block in prompt.blocks) for prompt in (old, new))
    yield from _in_list(old, new, range(old_tools), range(new_tools), "tools")
    yield from _in_list(old, new, range(old_tools, opening_length(old)), range(new_tools, opening_length(new)), "text")


def in_messages(old: Prompt, new: Prompt, stop: int) -> Iterator[Difference]:
    """In the messages before the block `stop`."""
    if new.tokenized:
        if place := parting(old, new):
            yield Difference("text", place, place.offset, place.offset, 0)
        return
    for i, j in zip(range(opening_length(old), len(old.blocks)), range(opening_length(new), stop), strict=False):
        a, b = old.blocks[i], new.blocks[j]
        if (a.text, a.role) == (b.text, b.role):
            continue
        if _is_history_edit(old.blocks[i:], new.blocks[j:]):
            yield _whole("history", old, new, i, j, new.blocks[j:])
            return
        if a.role != b.role:
            yield _whole("text", old, new, i, j, [b])
            return
        yield from _in_block(old, new, i, j)


def _in_list(old: Prompt, new: Prompt, old_range: range, new_range: range, kind: Change) -> list[Difference]:
    """`kind` is what it means that a block comes or goes."""
    old_texts, new_texts = {old.blocks[i].text for i in old_range}, {new.blocks[j].text for j in new_range}
    gone = [i for i in old_range if old.blocks[i].text not in new_texts]
    come = [j for j in new_range if new.blocks[j].text not in old_texts]
    kept = zip(sorted({*old_range} - {*gone}), sorted({*new_range} - {*come}), strict=False)
    listed = new.blocks[new_range.start : new_range.stop]
    moved = next(((i, j) for i, j in kept if old.blocks[i].text != new.blocks[j].text), None)
    found = [_whole("order", old, new, *moved, listed)] if moved else []
    edited = [each for i, j in zip(gone, come, strict=False) for each in _in_block(old, new, i, j)]
    if kind == "tools" and (len(gone) != len(come) or any(each.kind == "text" for each in edited)):
        edited, gone, come = [], gone[:1], come[:1]
    elif len(gone) == len(come):
        gone = come = []
    else:
        gone, come = gone[len(come) :], come[len(gone) :]
    if gone or come:
        at = min([i - old_range.start for i in gone] + [j - new_range.start for j in come])
        found.append(_whole(kind, old, new, old_range.start + at, new_range.start + min(at, len(new_range)), listed))
    return sorted(found + edited, key=lambda each: (each.parting.index, each.parting.offset))


def _in_block(old: Prompt, new: Prompt, i: int, j: int) -> Iterator[Difference]:
    text = new.blocks[j].text
    for edit in edits(old.blocks[i].text, text):
        place = Parting(old, new, j, edit.offset, i, edit.old_offset)
        yield Difference(edit.kind, place, edit.start, edit.end, hash(text[edit.start : edit.end]))


def _whole(kind: Change, old: Prompt, new: Prompt, i: int, j: int, value: Sequence[PlainBlock]) -> Difference:
    texts = ["".join(block.text for block in blocks) for blocks in (old.blocks[i : i + 1], new.blocks[j : j + 1])]
    offset = common_prefix_len(*texts)
    return Difference(kind, Parting(old, new, j, offset, i, offset), offset, offset, hash(tuple(value)))


def _is_history_edit(old: tuple[PlainBlock, ...], new: tuple[PlainBlock, ...]) -> bool:
    """Whether the later prompt still has the earlier one's last message, but has lost or changed one before it."""
    has_replies = any(block.role == "assistant" for block in (*old, *new))
    return has_replies and any(block.text == old[-1].text for block in new[:-1])
