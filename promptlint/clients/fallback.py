"""Prompts whose way to an SDK can't be followed: a list of messages, or text handed on as a system prompt."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from promptlint.clients.client import Sending, Trigger
from promptlint.clients.messages import role_of
from promptlint.flow import containers, following
from promptlint.flow.names import Meaning, meaning, names_a_prompt, names_a_system_prompt, split, summarises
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
_OPENS_A_CONVERSATION = re.compile(r"prompt|instructions|init|reset|start|(?:get|build|make|create|render)_\w*system")
_COMES_FIRST = re.compile(r"\.insert\(0|\[0\] =|^\s*[\w.]*system\w* *=")
_CONVERSATIONAL = (b"istory", b"onversation", b"ession", b"chat_log", b" turn ")


def _is_conversational(site: Site) -> bool:
    return isinstance(site.file, Module) and any(word in site.file.vocabulary for word in _CONVERSATIONAL)


def _roles_in(m: "Machine", value: Value) -> set[str]:
    """The roles that show a list to be a prompt."""
    lists = (each for each in m.options(value, work_out=True) if isinstance(each, Items))
    firsts = (item.value for items in lists for item in items.items[:6] if not item.spread)
    messages = (message for first in firsts for message in m.options(first, work_out=_may_be_message(m, first)))
    roles = (role_of(m, message) for message in messages)
    return {"system", "developer", "user"}.intersection(roles)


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
    messages = next((value for value in others if following.is_prompt(m, value) and _roles_in(m, value)), None)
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
    if isinstance(known, Table):
        return from_arguments(m, Arguments(site, [known]), False) if "messages" in known.entries else None
    if isinstance(known, Items) or (isinstance(known, Choice) and following.is_prompt(m, known)):
        return (
            _from_kept_list(m, name, value, site)
            if _roles_in(m, known)
            else _from_kept_text(name, value, site, follows)
        )
    return None if _is_empty(m, known) else _from_kept_text(name, value, site, follows)


def _from_kept_list(m: "Machine", name: str, value: Value, site: Site) -> Sending | None:
    opens = is_about_prompts(site) or meaning(name) is Meaning.HISTORY
    is_yielded, has_system = isinstance(site, ir.Unparsed), _roles_in(m, value) != {"user"}
    if not opens and (is_yielded or summarises(name) or not (has_system or names_a_prompt(name))):
        return None  # tool results, a shortened history, or a message for the end of a conversation
    return Sending(site=site, messages=value, assumed=True, history_follows=opens and _is_conversational(site))


def _from_kept_text(name: str, value: Value, site: Site, follows: bool) -> Sending | None:
    if not names_a_system_prompt(name) or name[0] == "[" or split(name) == ("instructions",):
        return None
    is_notice = name.endswith("message") and not site.source.startswith("self.")
    return Sending(site=site, system=value, assumed=True, history_follows=follows and not is_notice)


def from_lone_message(m: "Machine", message: Value, site: Site) -> Sending | None:
    """A system message that never met the rest of its conversation."""
    if role_of(m, message) not in ("system", "developer"):
        return None
    messages = Items([Item(message)], m.context, site)
    return Sending(site=site, messages=messages, assumed=True, history_follows=_is_conversational(site))


def is_about_prompts(site: Site) -> bool:
    """Tool results and notices get the role `system` too, but they come at the end of a conversation."""
    line = site.file.text[site.file.text.rfind("\n", 0, site.start) + 1 : site.start]
    return bool(_OPENS_A_CONVERSATION.search(site.span.scope.rpartition(".")[2]) or _COMES_FIRST.search(line))
