"""Prompts whose way to an SDK can't be followed: a list of messages, or text handed on as a system prompt."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from promptlint.clients.client import Sending, Trigger
from promptlint.clients.messages import role_of
from promptlint.flow import containers, following
from promptlint.flow.names import Meaning, meaning, names_a_system_prompt, split, summarises
from promptlint.flow.text import is_text
from promptlint.flow.values import Arguments, Choice, Const, Item, Items, Table, Value
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_SYSTEM = r"(?:prompt|message|instructions?)(?:_text|_str|_content|_suffix)?"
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
    Trigger("SystemContent", r"SystemContent\("),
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
    return following.is_prompt(m, value) or not {"message", "msg"}.isdisjoint(split(getattr(m.peek(value), "name", "")))


def from_arguments(m: "Machine", arguments: Arguments, surely_sent: bool) -> Sending | None:
    """The prompt among the arguments of a call."""
    given = {name: value for name, value in arguments.keywords.items() if not _is_empty(m, value)}
    for value in (*arguments.positional, *given.values()):
        if isinstance(body := m.peek(value), Table) and not {"messages", "input"}.isdisjoint(body.entries):
            given = {str(key): entry for key, entry in body.entries.items()} | given
    system = next((value for name, value in given.items() if names_a_system_prompt(name)), None)
    others = [value for value in (*given.values(), *arguments.positional) if value is not system]
    messages = next((value for value in others if following.is_prompt(m, value) and _messages_in(m, value)), None)
    if messages is None and system is None and not surely_sent:
        return None
    return Sending(
        site=arguments.site,
        system=system,
        messages=messages
        or _conversation(m, {name: value for name, value in given.items() if value is not system}, arguments),
        model=given.get("model"),
        options={name: value for name, value in given.items() if name == "prompt_cache_key"},
        assumed=True,
    )


def _is_empty(m: "Machine", value: Value) -> bool:
    return isinstance(known := m.peek(value), Const) and not known.value


def _conversation(m: "Machine", given: Mapping[str, Value], arguments: Arguments) -> Items:
    """The history and the question that are passed beside a system prompt."""
    history = next(
        (value for name, value in given.items() if meaning(name) is Meaning.HISTORY or name == "contexts"), None
    )
    questions = [
        value for name, value in given.items() if meaning(name) is Meaning.QUESTION or name in ("prompt", "user")
    ]
    questions += [
        value
        for value in arguments.positional
        if following.is_prompt(m, value)
        or is_text(m.peek(value))
        or meaning(getattr(m.peek(value), "name", "")) is Meaning.QUESTION
    ]
    items = containers.elements(m, history, arguments.site) if history else []
    return Items([*items, *map(Item, questions[:1])], m.context, arguments.site)


def from_kept(m: "Machine", name: str, value: Value, site: Site) -> Sending | None:
    """The prompt in a value that is returned, yielded or stored under this name."""
    known, follows = m.peek(value), _is_conversational(site)
    if summarises(name) and isinstance(known, Items | Choice) and not is_about_prompts(site):
        return None  # a shortened history, which is kept for many turns
    if isinstance(known, Table):
        return from_arguments(m, Arguments(site, [known]), False) if "messages" in known.entries else None
    if (
        isinstance(known, Items | Choice)
        and (isinstance(known, Items) or following.is_prompt(m, known))
        and _messages_in(m, known)
    ):
        opens = is_about_prompts(site) or meaning(name) is Meaning.HISTORY
        is_yielded = isinstance(site, ir.Unparsed)
        return (
            Sending(site=site, messages=value, assumed=True, history_follows=follows and opens)
            if opens or not is_yielded
            else None
        )
    if names_a_system_prompt(name) and name[0] != "[" and split(name) != ("instructions",) and not _is_empty(m, known):
        return Sending(site=site, system=value, assumed=True, history_follows=follows)
    return None


def from_lone_message(m: "Machine", message: Value, site: Site) -> Sending | None:
    """A system message that never met the rest of its conversation."""
    if role_of(m, message) not in ("system", "developer"):
        return None
    messages = Items([Item(message)], m.context, site)
    return Sending(site=site, messages=messages, assumed=True, history_follows=_is_conversational(site))


def is_about_prompts(site: Site) -> bool:
    """Tool results and notices get the role `system` too, but they come at the end of a conversation."""
    words = split(site.span.scope.rpartition(".")[2])
    line = site.file.text[site.file.text.rfind("\n", 0, site.start) + 1 : site.start]
    return (
        not _OPENING_WORDS.isdisjoint(words)
        or bool(re.search(r"\.insert\(0|\[0\] =", line))
        or "system" in line.partition("=")[0]
    )
