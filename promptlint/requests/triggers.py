"""Chooses the places at which evaluation starts. A search of the text proposes them, and the index has to agree."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from promptlint import hints
from promptlint.config import Config
from promptlint.index.module import Module
from promptlint.requests.client import Trigger, all_clients

SCHEMA_LISTS = ("required", "enum")
_SYSTEM = r"(?:prompt|message|instructions?)(?:_text|_str|_content|_suffix|_parts|_sections)?"
# Messages and system prompts, whoever sends them.
_MESSAGES = (
    Trigger("role", r'"role": *"(?:system|developer|user)"'),
    Trigger("role", r"'role': *'(?:system|developer|user)'"),
    Trigger("role", r"""role=(?:["'](?:system|developer|user)["']|[\w.]*\.(?:SYSTEM|USER|system)\b)"""),
    Trigger(
        "system",
        r"""\(\s*["']system["'],\s*(?=[\w"'])(?!["'](?:user|assistant|developer|tool)["'])""",
        within="prompt|messages|msgs|PROMPT|history|invoke",
    ),
    Trigger("system", r"system=(?!None|True|False)"),
    Trigger("*System", r"System(?:Message|Content|Entry)\w*\("),
    Trigger("HumanMessage", r"HumanMessage\("),
    Trigger("*system_", rf"system_{_SYSTEM}(?:=(?!None|=)|\((?=[^\n]*:\n))"),
    Trigger("*system_", rf"system_{_SYSTEM}\(\n", within=rf"\A[^(]*system_{_SYSTEM}\(\n"),
    Trigger("*system_", rf"\.\w*system_{_SYSTEM}(?:: *[\w |\[\]]+)? \+?= (?!None)"),
    Trigger("*system", r"\.system(?:_prompts?)?\.append\("),
    Trigger("*_system_", r"_system_(?:prompt|message)\((?!\))", within=r"\b(?:add|append|inject|prepend)\w*_system_"),
    *(Trigger(key, rf"""["']{key}["']: (?:list\(|\[\w+ for )""", ("tool", "tools", "Tool")) for key in SCHEMA_LISTS),
    Trigger(
        "*prompt_", r"_prompt_\w*(?:context|variables|vars)\((?=[^\n]*:\n|\n)", within=r"^\s*(?:async )?def \w+_prompt_"
    ),
    Trigger("instructions", r"instructions=(?!None)"),
    Trigger("prompt_cache_key", r"""["']?prompt_cache_key["']?[:=\]]"""),
)
_NAMED_AS_A_PROMPT = tuple(
    re.compile(rf"""{word}\w*(?:: *str)? = (?:[\w.]*\(\s*)?[fFrR]*["'](?=.{{{hints.SHORTEST_INSTRUCTIONS}}})""", re.S)
    for word in ("PROMPT", "prompt")
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A line may be broken before any dot of a call."""
    return re.compile(
        re.sub(
            r"\(\?<[=!](?:\\.|[^)])*\)|(?<=[\w)])(\\\.)", lambda found: r"[\s\\]*\." if found[1] else found[0], pattern
        )
    )


class Triggers:
    def __init__(self, config: Config) -> None:
        clients = all_clients()
        self.calls = frozenset(name for client in clients for name in client.calls)
        self.renders = frozenset(name for client in clients for name in client.renders)
        self.senders = {name.rpartition(".")[2] for name in config.senders}
        own = [Trigger(name, rf"\b{re.escape(name)}\(") for name in sorted(self.senders)]
        self._sends = [*(trigger for client in clients for trigger in client.sends), *own]
        self._builds = [*(trigger for client in clients for trigger in client.builds), *_MESSAGES]
        self._found: dict[tuple[Module, str], list[int]] = {}

    def may_have_requests(self, module: Module) -> bool:
        return any(True for _ in self._proposed(module, (*self._sends, *self._builds)))

    def may_have_instructions(self, module: Module) -> bool:
        return any(True for _ in self._proposed_texts(module))

    def sends_at(self, module: Module) -> list[int]:
        if (module, "sends") not in self._found:
            self._found[module, "sends"] = self._confirmed(module, self._sends)
        return self._found[module, "sends"]

    def instructions_at(self, module: Module) -> list[int]:
        """The starts of the long literals that read as instructions, or are named as a prompt."""
        if (module, "texts") not in self._found:
            found = set[int]()
            for at in self._proposed_texts(module):
                with module.unnoted():
                    statement = module.statement_at(at)
                strings = statement.facts.strings if statement and statement.keyword != "raise" else ()
                long = (
                    start for start, end in strings if start <= at < end and end - start >= hints.SHORTEST_INSTRUCTIONS
                )
                found.update(start for start in long if at - start < hints.OPENING)
            self._found[module, "texts"] = sorted(found)
        return self._found[module, "texts"]

    def seeds(self, module: Module) -> list[int]:
        if (module, "seeds") not in self._found:
            builds = self._confirmed(module, self._builds)
            self._found[module, "seeds"] = sorted([*self.sends_at(module), *builds, *self.instructions_at(module)])
        return self._found[module, "seeds"]

    def _proposed_texts(self, module: Module) -> Iterator[int]:
        text = module.text
        for phrase in hints.PHRASES:
            at = -1
            while (at := text.find(phrase, at + 1)) >= 0:
                yield at
        yield from (found.end() - 1 for pattern in _NAMED_AS_A_PROMPT for found in pattern.finditer(text))

    def _proposed(self, module: Module, triggers: Iterable[Trigger]) -> Iterator[tuple[int, str]]:
        words = _Words(module.vocabulary)
        patterns = {each.pattern: each.within for each in triggers if words[each.word] and words.has_any(each.beside)}
        for pattern, within in patterns.items():
            for found in _compiled(pattern).finditer(module.text):
                # In `a.b().c(`, only the last bracket says which call is meant.
                yield found.end() - 1 if found[0].endswith("(") and ")" in found[0] else found.start(), within

    def _confirmed(self, module: Module, triggers: Iterable[Trigger]) -> list[int]:
        found = self._proposed(module, triggers)
        with module.unnoted():
            return sorted({at for at, within in found if module.is_code(at) and _function_has(module, at, within)})


def _function_has(module: Module, offset: int, pattern: str) -> bool:
    around = module.outermost_function(offset) if pattern else None
    return around is None or bool(re.search(pattern, around.source))


class _Words(dict[str, bool]):
    """Whether a file holds a trigger's word."""

    def __init__(self, vocabulary: bytes) -> None:
        self._vocabulary = vocabulary

    def __missing__(self, word: str) -> bool:
        self[word] = found = (word[1:] if word[0] == "*" else f" {word} ").encode() in self._vocabulary
        return found

    def has_any(self, words: tuple[str, ...]) -> bool:
        return not words or any(map(self.__getitem__, words))
