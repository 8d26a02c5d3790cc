"""Finds, by their text alone, the places at which evaluation starts."""

import re
from collections.abc import Iterable

from promptlint.config import Config
from promptlint.requests import fallback
from promptlint.requests.client import Trigger, all_clients
from promptlint.source.module import Module


class Triggers:
    def __init__(self, config: Config) -> None:
        clients = all_clients()
        self.senders = {name.rpartition(".")[2] for name in config.senders}
        own = [Trigger(name, rf"\b{re.escape(name)}\(") for name in sorted(self.senders)]
        self.sends = [*(trigger for client in clients for trigger in client.sends), *own]
        self.builds = [*(trigger for client in clients for trigger in client.builds), *fallback.TRIGGERS]
        self._found: dict[tuple[Module, bool], list[int]] = {}

    def sends_at(self, module: Module) -> list[int]:
        if (module, True) not in self._found:
            self._found[module, True] = sorted(self._search(module, self.sends))
        return self._found[module, True]

    def seeds(self, module: Module) -> list[int]:
        if (module, False) not in self._found:
            self._found[module, False] = sorted([*self.sends_at(module), *self._search(module, self.builds)])
        return self._found[module, False]

    def _search(self, module: Module, triggers: Iterable[Trigger]) -> set[int]:
        patterns = {each.pattern: each.within for each in triggers if self._applies(each, module.vocabulary)}
        found = (
            (each.start(), within)
            for pattern, within in patterns.items()
            for each in module.search(re.compile(pattern))
        )
        return {at for at, within in found if not within or self._function_has(module, at, within)}

    @staticmethod
    def _function_has(module: Module, offset: int, pattern: str) -> bool:
        around = module.outermost_function(offset)
        return around is None or bool(re.compile(pattern).search(module.mask, around.start, around.end))

    @staticmethod
    def _applies(trigger: Trigger, vocabulary: bytes) -> bool:
        word = trigger.word[1:] if trigger.word[0] == "*" else f" {trigger.word} "
        return word.encode() in vocabulary and (
            not trigger.beside or any(f" {each} ".encode() in vocabulary for each in trigger.beside)
        )
