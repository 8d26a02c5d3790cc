"""Where two prompts part."""

from msgspec import Struct

from promptlint.caching.concrete import Prompt
from promptlint.caching.prefix import common_prefix_len
from promptlint.replay.bodies import token_ids

_CONTEXT = 40


class Parting(Struct, frozen=True):
    """A place where a later prompt differs from an earlier one."""

    old: Prompt
    new: Prompt
    index: int  # of the block; one past the end of a prompt that the other only continues
    offset: int  # in the block's text
    old_index: int
    old_offset: int

    @property
    def where(self) -> str:
        in_new = self.index < len(self.new.blocks)
        blocks, index = (self.new.blocks, self.index) if in_new else (self.old.blocks, self.old_index)
        block = blocks[index]
        if block.section != "messages":
            return {"tools": "the tools", "system": "the system prompt"}.get(block.section, "the instructions")
        number = sum(each.section == "messages" and not each.continues for each in blocks[: index + 1])
        return f"message {number} ({block.role})" if block.role else "the prompt"

    @property
    def text(self) -> str:
        """Of the later prompt's block."""
        return _text(self.new, self.index)

    def excerpts(self) -> tuple[str, str, str]:
        """A little of what both have before the difference, and of what each has from there on."""
        size = 5 if self.new.tokenized else _CONTEXT
        before = self.text[max(self.offset - size, 0) : self.offset]
        old_text = _text(self.old, self.old_index)
        old_before = old_text[max(self.old_offset - size, 0) : self.old_offset]
        before = before[len(before) - common_prefix_len(before[::-1], old_before[::-1]) :]
        old = old_text[self.old_offset : self.old_offset + size]
        new = self.text[self.offset : self.offset + size]
        if self.new.tokenized:
            before, old, new = ("".join(f"{token} " for token in token_ids(piece)) for piece in (before, old, new))
            return before, old.rstrip(), new.rstrip()
        return before, old, new


def parting(old: Prompt, new: Prompt) -> Parting | None:
    """The first such place, or None where both have the same text. Markers may differ."""
    for index, (a, b) in enumerate(zip(old.blocks, new.blocks, strict=False)):
        if a is not b and (a.text != b.text or a.role != b.role):
            offset = common_prefix_len(a.text, b.text) if a.role == b.role else 0
            return Parting(old, new, index, offset, index, offset)
    if len(old.blocks) == len(new.blocks):
        return None
    index = min(len(old.blocks), len(new.blocks))
    return Parting(old, new, index, 0, index, 0)


def _text(prompt: Prompt, index: int) -> str:
    return prompt.blocks[index].text if index < len(prompt.blocks) else ""
