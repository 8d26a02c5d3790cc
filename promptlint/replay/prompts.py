"""The prompts of a whole log, with each block kept once, and made good where the log lacks something."""

import re

from msgspec.structs import replace

from promptlint.caching.concrete import Encoded, PlainBlock, Prompt
from promptlint.replay import media
from promptlint.replay.differences import opening_length
from promptlint.replay.problems import Unjudgeable, cut_short
from promptlint.replay.usage import Reported

_CUT_BY_LITELLM = re.compile(r"\(litellm_truncated |\.\.\.truncated by litellm")
_CUT_BY_LANGFUSE = "<truncated due to size exceeding limit>"
_REDACTED = ("redacted-by-litellm", "__REDACTED__")


class Blocks:
    def __init__(self) -> None:
        self._known: dict[PlainBlock, PlainBlock] = {}
        self.have_media = False

    def intern(self, prompt: Prompt) -> Prompt:
        return replace(prompt, blocks=tuple([self._known.get(block) or self._add(block) for block in prompt.blocks]))

    def _add(self, block: PlainBlock) -> PlainBlock:
        if "truncated" in block.text:
            if _CUT_BY_LITELLM.search(block.text):
                raise cut_short("LiteLLM, which wrote `litellm_truncated`; raise its MAX_STRING_LENGTH_PROMPT_IN_DB")
            if block.text == _CUT_BY_LANGFUSE:
                raise cut_short("Langfuse's limit on the size of an event")
        if block.text in _REDACTED:
            raise Unjudgeable(f"the prompt is redacted: the log has `{block.text}` in its place")
        self.have_media = self.have_media or media.OPENING in block.text
        self._known[block] = block
        return block


def with_likely_markers(request: Encoded, reported: Reported | None) -> Prompt:
    """A marker after the system text, and one where the provider's cached tokens end, or else after a history."""
    blocks = list(request.prompt.blocks)
    marked = {opening_length(request.prompt) - 1}
    if reported and (cached := (reported.read or 0) + reported.written):
        end = request.total * cached / reported.total
        marked.add(min(range(len(blocks)), key=lambda index: abs(request.ends[index] - end)))
    elif any(block.role == "assistant" for block in blocks):
        marked.add(len(blocks) - 1)
    for index in marked - {-1}:
        blocks[index] = replace(blocks[index], marker="")
    return replace(request.prompt, blocks=tuple(blocks))
