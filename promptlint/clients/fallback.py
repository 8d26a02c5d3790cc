"""Prompts whose way to an SDK can't be followed: a list of messages, or text handed on as a system prompt."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from promptlint.clients.client import Sending, Trigger
from promptlint.clients.messages import role_of
from promptlint.flow import calls, containers
from promptlint.flow.names import Meaning, meaning, names_a_system_prompt, split
from promptlint.flow.values import Choice, Const, Item, Items, Table, Value
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_SYSTEM = r"(?:prompt|message|instructions?)(?:_text|_str|_content)?"
TRIGGERS = (
    Trigger("role", r'"role": *"(?:system|developer|user)"'),
    Trigger("role", r"'role': *'(?:system|developer|user)'"),
    Trigger("role", r"""role=(?:["'](?:system|developer|user)["']|[\w.]*\.(?:SYSTEM|USER|system)\b)"""),
    Trigger(
        "system",
        r"""\(\s*["']system["'],\s*(?=[\w"'])(?!["'](?:user|assistant|developer|tool)["'])""",
        within="prompt|messages|msgs|PROMPT|history|invoke",
    ),
    Trigger("system", r"system=(?!None|True|False)"),
    Trigger("*SystemMessage", r"SystemMessage\w*\("),
    Trigger("HumanMessage", r"HumanMessage\("),
    Trigger(
        "*system_", rf"system_{_SYSTEM}(?:=(?!None|=)|\((?=\s*(?:self|cls)?\b[^)]*\)[^\n]*:\n)|\(\) *(?:->[^\n]*)?:\n)"
    ),
    Trigger("*system_", rf"\.\w*system_{_SYSTEM}(?:: *[\w |\[\]]+)? \+?= (?!None)"),
    Trigger("instructions", r"instructions=(?!None)"),
    Trigger("prompt_cache_key", r"""["']?prompt_cache_key["']?[:=\]]"""),
)
_OPENING_WORDS = frozenset({"prompt", "prompts", "system", "instructions", "init", "initial", "reset", "start"})
_CONVERSATIONAL = (b"istory", b"onversation", b"ession", b"chat_log", b" turn ")


def _is_conversational(site: Site) -> bool:
    return isinstance(site.file, Module) and any(word in site.file.vocabulary for word in _CONVERSATIONAL)


def _messages_in(m: "Machine", value: Value) -> bool:
    lists = (each for each in m.options(value, work_out=True) if isinstance(each, Items))
    firsts = (item.value for items in lists for item in items.items[:6] if not item.spread)
    messages = (message for first in firsts for message in m.options(first, work_out=_may_be_message(m, first)))
    roles = (role_of(m, message) for message in messages)
    return any(role in ("system", "developer", "user") for role in roles)


def _may_be_message(m: "Machine", value: Value) -> bool:
    return calls.is_prompt(m, value) or not {"message", "msg"}.isdisjoint(split(getattr(m.peek(value), "name", "")))


def from_arguments(
    m: "Machine", keywords: Mapping[str, Value], positional: list[Value], site: Site, surely_sent: bool = False
) -> Sending | None:
    """The prompt among the arguments of a call."""
    given = {
        name: value
        for name, value in keywords.items()
        if not (isinstance(known := m.peek(value), Const) and not known.value)
    }
    for value in [*positional, *given.values()]:
        if isinstance(body := m.peek(value), Table) and not {"messages", "input"}.isdisjoint(body.entries):
            given = {str(key): entry for key, entry in body.entries.items()} | given
    system = next((value for name, value in given.items() if names_a_system_prompt(name)), None)
    messages = next(
        (
            value
            for value in [*given.values(), *positional]
            if value is not system and calls.is_prompt(m, value) and _messages_in(m, value)
        ),
        None,
    )
    if messages is None and system is None and not surely_sent:
        return None
    if messages is None:
        history = [
            Item(value, spread=True)
            for name, value in given.items()
            if meaning(name) is Meaning.HISTORY or name == "contexts"
        ][:1]
        if history and isinstance(m.resolve(history[0].value), Items | Choice):
            history = containers.elements(m, history[0].value, site)
        asked = [
            value
            for name, value in given.items()
            if value is not system and (meaning(name) is Meaning.QUESTION or split(name) in (("prompt",), ("user",)))
        ]
        messages = Items(
            [
                *history,
                *(
                    Item(value)
                    for value in (
                        asked
                        or [
                            each
                            for each in positional
                            if calls.is_prompt(m, each)
                            or meaning(getattr(m.peek(each), "name", "")) is Meaning.QUESTION
                        ]
                    )[:1]
                ),
            ],
            m.context,
            site,
        )
    options = {name: value for name, value in given.items() if name == "prompt_cache_key"}
    return Sending(site=site, system=system, messages=messages, model=given.get("model"), options=options, assumed=True)


def from_kept(m: "Machine", name: str, value: Value, site: Site) -> Sending | None:
    """The prompt in a value that is returned, or stored, under this name."""
    follows = _is_conversational(site)
    known = m.peek(value)
    if (calls.is_prompt(m, known) or isinstance(known, Items)) and not isinstance(known, Table):
        if isinstance(known, Items | Choice) and _messages_in(m, known):
            follows = follows and (_is_about_prompts(site) or meaning(name) is Meaning.HISTORY)
            is_yielded = isinstance(site, ir.Unparsed) and not _is_about_prompts(site)
            return None if is_yielded else Sending(site=site, messages=value, assumed=True, history_follows=follows)
    if isinstance(known, Table) and "messages" in known.entries:
        return from_arguments(m, {}, [known], site)
    if (
        names_a_system_prompt(name)
        and not name.startswith("[")
        and split(name) != ("instructions",)
        and not (isinstance(known, Const) and not known.value)
    ):
        return Sending(site=site, system=value, assumed=True, history_follows=follows)
    return None


def from_lone_message(m: "Machine", message: Value, site: Site) -> Sending | None:
    """A system message that never met the rest of its conversation."""
    if not _is_about_prompts(site) or role_of(m, message) not in ("system", "developer"):
        return None
    messages = Items([Item(message)], m.context, site)
    return Sending(site=site, messages=messages, assumed=True, history_follows=_is_conversational(site))


def _is_about_prompts(site: Site) -> bool:
    """Tool results and notices get the role `system` too, but they come at the end of a conversation."""
    words = split(site.span.scope.rpartition(".")[2])
    line = site.file.text[site.file.text.rfind("\n", 0, site.start) + 1 : site.start]
    return not _OPENING_WORDS.isdisjoint(words) or ".insert(0" in line or "system" in line.partition("=")[0]
