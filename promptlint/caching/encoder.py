"""Turn a prompt into the tokens that one model's cache sees."""

import json
import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from promptlint.caching import open_model
from promptlint.caching.breakpoints import breakpoints
from promptlint.caching.concrete import Encoded, PlainBlock, Prompt
from promptlint.caching.contract import Contract
from promptlint.caching.families import families_in, family_of
from promptlint.caching.vocabulary import vocabulary

# Hosted providers don't publish how they frame a message. These stand for it, from beyond every vocabulary.
_START, _SEPARATOR, _END = "\U0010fffd", "\U0010fffe", "\U0010ffff"
# A template that prints the date must not make results depend on the day of the run.
_SOME_DAY = datetime(2027, 1, 15)


class Encoder:
    """For a hosted model: one of OpenAI's vocabularies, block by block."""

    exact = False
    problem: str | None = None  # why the model's own files could not be used

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self._tokens = lru_cache(maxsize=250_000)(self._tokenize)

    @property
    def injects_date(self) -> bool:
        return False

    def encode(self, prompt: Prompt, now: datetime = _SOME_DAY) -> Encoded:
        if prompt.tokenized:
            tokens = prompt.blocks[0].text
            return Encoded(self.contract, prompt, tokens, len(tokens), (len(tokens),))
        return self._encode(prompt, now)

    def render(self, prompt: Prompt, now: datetime = _SOME_DAY) -> str:
        return "".join(block.text for block in prompt.blocks)

    def is_exact(self, prompt: Prompt) -> bool:
        """Tool calls reach a chat template as text here, so a prompt that has them is only estimated."""
        return prompt.tokenized or (self.exact and all(block.role != "tool" for block in prompt.blocks))

    def count(self, text: str) -> int:
        return len(self._tokens(text))

    def range(self, count: int, text: str = "") -> tuple[int, int]:
        """The fewest and the most tokens that the model may see where we count `count` in `text`."""
        low, high = self.contract.ratio
        # The ratios were measured on English and code. Other scripts and capitals take up to 1.55 times as many.
        if low != high and sum(letter.isupper() or not letter.isascii() for letter in text) > len(text) / 5:
            low, high = min(low, 1.0), high * 1.55
        return math.floor(count * low), math.ceil(count * high)

    def _tokenize(self, text: str) -> str:
        return vocabulary("cl100k_base" if self.contract.tokenizer == "cl100k_base" else "o200k_base").tokenize(text)

    def _encode(self, prompt: Prompt, now: datetime) -> Encoded:
        pieces, uncached, closing = [], 0, ""
        for block in prompt.blocks:
            tokens = self._tokens(block.text)
            if block.section == "instructions" and self.contract.uncached_instructions:
                uncached += len(tokens)
                tokens = ""
            elif block.role and not block.continues:
                tokens = f"{closing}{_START}{self._tokens(block.role)}{_SEPARATOR}{tokens}"
                closing = _END
            pieces.append(tokens)
        ends = tuple(accumulate(map(len, pieces)))
        if closing:
            pieces.append(f"{closing}{_START}{self._tokens('assistant')}{_SEPARATOR}")
        tokens = "".join(pieces)
        return Encoded(self.contract, prompt, tokens, len(tokens) + uncached, ends, breakpoints(prompt, self.contract))


class OpenEncoder(Encoder):
    """For an open model: its own template and tokenizer, else its family's markers and a stand-in vocabulary."""

    def __init__(self, contract: Contract, folder: Path | None) -> None:
        super().__init__(contract)
        self._folder = folder
        self._family = family_of(contract.model) or families_in("<|im_start|>")[0]

    @cached_property
    def _model(self) -> open_model.OpenModel | None:
        try:
            return open_model.load(self._folder) if self._folder else None
        except Exception as error:  # tokenizers raises the base class
            self.problem = f"the tokenizer or chat template of {self.contract.model} can't be read: {error}"
            return None

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self._model is not None and self.problem is None

    @property
    def injects_date(self) -> bool:
        if self._model is None or self._model.template is None:
            family = family_of(self.contract.model)
            return family is not None and family.injects_date
        prompt = Prompt((PlainBlock("system", "system", "Be brief."), PlainBlock("messages", "user", "Hello")))
        return self.render(prompt) != self.render(prompt, _SOME_DAY + timedelta(days=1))

    def render(self, prompt: Prompt, now: datetime = _SOME_DAY) -> str:
        if _is_raw(prompt):
            return super().render(prompt)
        tools = [block.text for block in prompt.blocks if block.section == "tools"]
        messages = _messages(prompt)
        if self._model and self._model.template:
            try:
                return self._model.template.render(messages, [_tool(text) for text in tools], now)
            except Exception as error:  # a template can raise anything
                self.problem = f"the chat template of {self.contract.model} failed: {error}"
        elif self._model:
            self.problem = f"{self.contract.model} has no chat template"
        return self._family.render([{"role": "system", "content": text} for text in tools] + messages)

    def _tokenize(self, text: str) -> str:
        return self._model.tokenize(text) if self._model else super()._tokenize(text)

    def _encode(self, prompt: Prompt, now: datetime) -> Encoded:
        text = self.render(prompt, now)
        # Engines add a BOS to a raw prompt, and leave that to the template in a chat.
        tokens = self._model.tokenize(text, add_special_tokens=_is_raw(prompt)) if self._model else self._tokenize(text)
        lengths = list(accumulate(len(block.text) for block in prompt.blocks))
        ends = tuple(len(tokens) * length // (lengths[-1] or 1) for length in lengths)
        return Encoded(self.contract, prompt, tokens, len(tokens), ends, breakpoints(prompt, self.contract))


_encoders: dict[tuple[str, Path | None], Encoder] = {}


def encoder_for(contract: Contract, folders: Mapping[str, str | Path] | None = None) -> Encoder:
    """`folders` maps a model to a folder with its tokenizer, ahead of what `promptlint fetch` downloaded."""
    named = (folders or {}).get(contract.model)
    is_open = contract.tokenizer == "open"
    folder = Path(named) if named else open_model.downloaded(contract.model) if is_open else None
    key = (repr(contract), folder)
    if key not in _encoders:
        _encoders[key] = OpenEncoder(contract, folder) if is_open or folder else Encoder(contract)
    return _encoders[key]


def _is_raw(prompt: Prompt) -> bool:
    return not any(block.role for block in prompt.blocks)


def _messages(prompt: Prompt) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for block in prompt.blocks:
        if block.continues and messages:
            messages[-1]["content"] += "\n" + block.text  # as vLLM and llama.cpp join the parts of a message
        elif block.section != "tools":
            messages.append({"role": block.role or "user", "content": block.text})
    return messages


def _tool(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:  # a tool that the source only partly spells out
        return {"type": "function", "function": {"name": "tool", "description": text, "parameters": {}}}
