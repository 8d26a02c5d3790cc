"""Where two prompts part, and what kind of change it is."""

import re
from typing import Literal

from msgspec import Struct

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.prefix import common_prefix_len
from promptlint.replay.bodies import token_ids

Change = Literal["clock", "id", "number", "order", "spacing", "history", "tools", "text"]

_CONTEXT = 40
_WORD = re.compile(r"\w+")
_VALUES: dict[Change, re.Pattern[str]] = {
    "id": re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}", re.IGNORECASE),
    "clock": re.compile(
        r"(\d{4}-\d\d-\d\d[T ]?)?\d\d?:\d\d[\d:.]*|\d{4}[-/]\d\d[-/]\d\d|\b1[5-9]\d{8}(\d{3}|\.\d+)?\b"
    ),
    "number": re.compile(r"\d[\d.,]*"),
}


class Parting(Struct, frozen=True):
    """The first difference between an earlier prompt and a later one."""

    old: Prompt
    new: Prompt
    index: int  # of the block; one past the end of a prompt that the other only continues
    offset: int  # in the block's text

    @property
    def where(self) -> str:
        blocks = self.new.blocks if self.index < len(self.new.blocks) else self.old.blocks
        block = blocks[self.index]
        if block.section != "messages":
            return {"tools": "the tools", "system": "the system prompt"}.get(block.section, "the instructions")
        number = sum(each.section == "messages" and not each.continues for each in blocks[: self.index + 1])
        return f"message {number} ({block.role})" if block.role else "the prompt"

    def excerpts(self) -> tuple[str, str, str]:
        """A little of what both have before the difference, and of what each has from there on."""
        old, new, offset = self._text(self.old), self._text(self.new), self.offset
        if self.new.tokenized:
            pieces = (new[max(offset - 5, 0) : offset], old[offset : offset + 5], new[offset : offset + 5])
            before, old, new = ("".join(f"{token} " for token in token_ids(piece)) for piece in pieces)
            return before, old.rstrip(), new.rstrip()
        return new[max(offset - _CONTEXT, 0) : offset], old[offset : offset + _CONTEXT], new[offset : offset + _CONTEXT]

    def change(self) -> Change:
        if self.new.tokenized:
            return "text"
        old, new = self.old.blocks[self.index :], self.new.blocks[self.index :]
        if not old or not new:
            return "text"
        old_text, new_text = old[0].text, new[0].text
        if "tools" in (old[0].section, new[0].section):
            old_tools, new_tools = ({each.text for each in side if each.section == "tools"} for side in (old, new))
            if old_tools == new_tools:
                return "order"
        elif _is_history_edit(old, new):
            return "history"
        value = next((kind for kind, pattern in _VALUES.items() if self._is_within(pattern, old_text, new_text)), None)
        if value in ("id", "clock"):
            return value
        if old_text != new_text and _only_spacing_differs(old_text[self.offset :], new_text[self.offset :]):
            return "spacing"
        if _only_order_differs(old_text, new_text):
            return "order"
        if value:
            return value
        return "tools" if "tools" in (old[0].section, new[0].section) else "text"

    def _is_within(self, pattern: re.Pattern[str], *texts: str) -> bool:
        window = max(self.offset - _CONTEXT, 0), self.offset + _CONTEXT
        return all(
            any(value.start() <= self.offset <= value.end() for value in pattern.finditer(text, *window))
            for text in texts
        )

    def _text(self, prompt: Prompt) -> str:
        return prompt.blocks[self.index].text if self.index < len(prompt.blocks) else ""


def parting(old: Prompt, new: Prompt) -> Parting | None:
    """None where both have the same text. Markers may differ."""
    for index, (a, b) in enumerate(zip(old.blocks, new.blocks, strict=False)):
        if a is not b and (a.text != b.text or a.role != b.role):
            return Parting(old, new, index, common_prefix_len(a.text, b.text) if a.role == b.role else 0)
    if len(old.blocks) == len(new.blocks):
        return None
    return Parting(old, new, min(len(old.blocks), len(new.blocks)), 0)


def _only_spacing_differs(old: str, new: str) -> bool:
    def squeezed(text: str) -> str:
        return "".join(text.lower().split())

    return squeezed(old[:200])[:20] == squeezed(new[:200])[:20] and squeezed(old) == squeezed(new)


def _only_order_differs(old: str, new: str) -> bool:
    might = len(old) == len(new) and all(
        old.count(letter) == new.count(letter) for letter in "eta"
    )  # cheap tests first
    return might and sorted(_WORD.findall(old)) == sorted(_WORD.findall(new))


def _is_history_edit(old: tuple[PlainBlock, ...], new: tuple[PlainBlock, ...]) -> bool:
    """Whether the later prompt still has the earlier one's last message, but has lost or changed one before it."""
    has_replies = any(block.role == "assistant" for block in (*old, *new))
    goes_on = any(block.text == old[-1].text for block in new[:-1])
    return has_replies and goes_on and old[0].section == new[0].section == "messages"
