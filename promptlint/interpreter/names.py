"""What a name says about its value: the weakest evidence, used where the code gives none."""

import re
from enum import Enum, auto
from functools import cache


class Meaning(Enum):
    NOTHING = auto()
    QUESTION = auto()  # what one request is about
    MATERIAL = auto()  # varies, but may be asked about many times
    HISTORY = auto()
    INSTRUCTIONS = auto()
    IDENTITY = auto()  # one of few, or one for each user: it splits the cache, and no more
    SETTING = auto()


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLERS = word_set(
    "str string text json block section md markdown formatted list content lines raw part parts value dict obj "
    "info data prompt template header note line"
)
_BY_LAST_WORD = {
    Meaning.QUESTION: word_set(
        "question query utterance chunk text input message msg sentence passage row record ticket essay review "
        "article email comment snippet tweet claim transcript paragraph passages chunks"
    ),
    Meaning.MATERIAL: word_set(
        "document documents doc docs context content data page pages result results summary facts "
        "code diff patch answer response output task topic item items sources body prompt texts report memories"
    ),
    Meaning.HISTORY: word_set("history messages msgs conversation turns dialog dialogue contents"),
    Meaning.INSTRUCTIONS: word_set(
        "instructions instruction rules guidelines guide policy rubric backstory system sys examples preamble manual "
        "skills playbook"
    ),
    Meaning.IDENTITY: word_set(
        "id ids uid key language languages lang locale tenant profile persona tone style mode role name names username "
        "category type types kind intent timezone tz model provider format schema level tier channel platform "
        "workspace path dir directory folder cwd root preferences prefs user customer account org organization company "
        "session agent region country currency version plan label audience domain project team product url client "
        "attempt attempts retry retries tries limit flag enabled"
    ),
    Meaning.SETTING: word_set("config configs configuration settings setting cfg conf options opts env environ args"),
}
_MEANINGS = {word: meaning for meaning, words in _BY_LAST_WORD.items() for word in words}
_PREPOSITIONS = word_set("with without for from by of in")
_TIDYING = word_set("sanitize sanitise sanitized clean escape strip normalize normalise truncate redact scrub tidy")
_ABILITIES = word_set("tool tools action actions functions skill skills")
_ADDENDA = word_set("format output custom extra additional user special language tone style")  # mostly a sentence
_LOOKING_UP = word_set(
    "search retrieve recall query lookup find fetch select rank rerank match relevant similar classify"
)
_SUMMARISING = ("summari", "consolidat", "compress", "archiv", "condens", "compact")
_SPLIT = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PROMPT_WORDS = word_set("messages msgs prompt prompts history instructions conversation system payload contents")
_BYSTANDERS = word_set(
    "log logger debug info warning warn error exception print count token tokens estimate save store dump emit record "
    "trace len isinstance validate display show write publish track notify persist hasattr span metrics"
)


@cache
def split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _SPLIT.findall(name))


@cache
def meaning(name: str) -> Meaning:
    words = list(split(name))
    words = words[: next((n for n, word in enumerate(words) if n and word in _PREPOSITIONS), None)]
    if not words:
        return Meaning.NOTHING
    if words[0] in ("system", "sys", "developer") and words[-1] in ("message", "msg", "messages", "prompts"):
        return Meaning.INSTRUCTIONS
    if words[-2:] in (["user", "prompt"], ["user", "text"], ["user", "content"], ["user", "request"]):
        return Meaning.QUESTION
    if words[-1] in ("description", "descriptions") and not _ABILITIES.isdisjoint(words):
        return Meaning.INSTRUCTIONS
    last = words[-1]
    while len(words) > 1 and words[-1] in _FILLERS:
        words.pop()
    if words[-1] not in _MEANINGS and last in ("prompt", "template") and len(split(name)) > 1:
        return Meaning.NOTHING
    found = _MEANINGS.get(words[-1], Meaning.NOTHING)
    if found is Meaning.INSTRUCTIONS and "system" not in words and not _ADDENDA.isdisjoint(words):
        return Meaning.IDENTITY
    # `error_message` and `help_text` are not the user's.
    if found is Meaning.QUESTION and words[-1] in ("message", "msg", "input", "text") and len(words) > 1:
        return (
            found if words[-2] in ("user", "human", "current", "last", "latest", "new", "incoming") else Meaning.NOTHING
        )
    return found


def instructions_name(expression: str) -> str:
    """The last name of `rules` or `self.rules`, if it means instructions; else empty."""
    name = expression.rpartition(".")[2]
    return name if name.isidentifier() and meaning(name) is Meaning.INSTRUCTIONS else ""


@cache
def is_surely_a_question(name: str) -> bool:
    """Unlike `text`, these names are not given to any string that passes through a helper."""
    words = split(name)
    return meaning(name) is Meaning.QUESTION and (words[-1] in ("question", "query") or "user" in words)


@cache
def names_a_prompt(name: str) -> bool:
    return not _PROMPT_WORDS.isdisjoint(split(name))


@cache
def names_a_system_prompt(name: str) -> bool:
    words = split(name)
    while len(words) > 2 and words[-1] in ("text", "str", "content", "suffix", "async", "sync"):
        words = words[:-1]
    return words in (("system",), ("instructions",)) or (
        words[-2:-1] in (("system",), ("sys",))
        and words[-1] in ("prompt", "message", "msg", "instruction", "instructions")
    )


@cache
def only_tidies(name: str) -> bool:
    """A function that gives back its text with no more than a few characters changed."""
    return not _TIDYING.isdisjoint(split(name)[:2])


@cache
def looks_up(name: str) -> bool:
    return not _LOOKING_UP.isdisjoint(split(name)) and not names_a_prompt(name)


@cache
def is_latest_question(name: str) -> bool:
    return is_surely_a_question(name) and split(name)[0] in ("last", "current", "latest")


@cache
def summarises(name: str) -> bool:
    """Summarising a conversation takes a model call of its own, so nobody does it on every turn."""
    return any(word.startswith(_SUMMARISING) for word in split(name))


@cache
def is_bystander(name: str) -> bool:
    """A function that looks at a prompt, and neither sends nor changes it."""
    return not _BYSTANDERS.isdisjoint(split(name)[:2])
