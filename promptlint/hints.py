"""What a name or a wording suggests. The words, and the reasons for them, are in hints.toml."""

import re
import tomllib
from enum import Enum
from functools import cache
from pathlib import Path

HINTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PHRASES: list[str] = HINTS["wording"]["phrases"]
SHORTEST_INSTRUCTIONS = 150  # characters
OPENING = 300  # characters
_WORDS = {name: frozenset(hint.get("words", "").split()) for name, hint in HINTS.items()}
_PREPOSITIONS = frozenset({"with", "without", "for", "from", "by", "of", "in"})
_SPLIT = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Meaning(Enum):
    NOTHING = "nothing"
    QUESTION = "question"
    MATERIAL = "material"
    HISTORY = "history"
    INSTRUCTIONS = "instructions"
    IDENTITY = "identity"
    SETTING = "setting"


_MEANINGS = {word: each for each in Meaning for word in _WORDS.get(each.value, ())}


@cache
def split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _SPLIT.findall(name))


@cache
def suggests(hint: str, name: str) -> bool:
    """Whether a name has one of a hint's words."""
    return not _WORDS[hint].isdisjoint(split(name))


@cache
def observes(name: str) -> bool:
    return not _WORDS["observer"].isdisjoint(split(name)[:1])


@cache
def meaning(name: str) -> Meaning:
    words = list(split(name))
    words = words[: next((n for n, word in enumerate(words) if n and word in _PREPOSITIONS), None)]
    if not words:
        return Meaning.NOTHING
    last = words[-1]
    if words[0] in ("system", "sys", "developer") and last in ("message", "msg", "messages", "prompts"):
        return Meaning.INSTRUCTIONS
    if words[-2:-1] == ["user"] and last in ("prompt", "text", "content", "request"):
        return Meaning.QUESTION
    if last in ("description", "descriptions") and suggests("ability", name):
        return Meaning.INSTRUCTIONS
    while len(words) > 1 and words[-1] in _WORDS["filler"]:
        words.pop()
    found = _MEANINGS.get(words[-1], Meaning.NOTHING)
    if found is Meaning.INSTRUCTIONS and "system" not in words and suggests("addendum", name):
        return Meaning.IDENTITY
    if found is Meaning.QUESTION and words[-1] in ("message", "msg", "input", "text") and len(words) > 1:
        return found if words[-2] in _WORDS["latest"] else Meaning.NOTHING
    return found


def is_surely_a_question(name: str) -> bool:
    """Unlike `text`, these names are not given to any string that passes through a helper."""
    words = split(name)
    return meaning(name) is Meaning.QUESTION and (words[-1] in ("question", "query") or "user" in words)


def is_latest_question(name: str) -> bool:
    return is_surely_a_question(name) and split(name)[0] in ("last", "current", "latest")


@cache
def names_a_system_prompt(name: str) -> bool:
    words = split(name)
    while len(words) > 2 and words[-1] in ("text", "str", "content", "suffix", "parts", "sections", "async", "sync"):
        words = words[:-1]
    return words in (("system",), ("instructions",)) or (
        words[-2:-1] in (("system",), ("sys",))
        and words[-1] in ("prompt", "message", "msg", "instruction", "instructions")
    )


def adds_to_the_system_prompt(name: str) -> bool:
    return names_a_system_prompt(name) and not _WORDS["adding"].isdisjoint(split(name)[:1])


def is_a_partys_id(name: str) -> bool:
    return split(name)[-1:] == ("id",) and not _WORDS["party"].isdisjoint(split(name)[-2:-1])


def is_token_usage(*names: str) -> bool:
    words = {word.removesuffix("s") for name in names for word in split(name)}
    return {"token", "usage"} <= words


def is_a_system_template(path: str) -> bool:
    """Such as `system.j2` or `chat_system_prompt.jinja`."""
    stem, *suffixes = path.rpartition("/")[2].split(".")
    return not {"j2", "jinja", "jinja2"}.isdisjoint(suffixes) and names_a_system_prompt(stem)


def reads_as_instructions(text: str) -> bool:
    opening = text[:OPENING]
    return any(phrase in opening for phrase in PHRASES) and not re.search(r"</(?:h\d|p|div|a|title)>", opening)
