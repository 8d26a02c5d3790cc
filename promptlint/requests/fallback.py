"""Prompts whose way to an SDK can't be followed: a list of messages, or text handed on as a system prompt."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from promptlint.interpreter import containers, following
from promptlint.interpreter.names import Meaning, meaning, names_a_prompt, names_a_system_prompt, split, summarises
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import Arguments, Choice, Const, Item, Items, Table, Value
from promptlint.requests.client import Sending, Trigger
from promptlint.requests.messages import role_of
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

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


def _roles_in(vm: "Interpreter", value: Value) -> set[str]:
    """The roles that show a list to be a prompt."""
    lists = (each for each in vm.options(value, work_out=True) if isinstance(each, Items))
    firsts = (item.value for items in lists for item in items.items[:6] if not item.spread)
    messages = (message for first in firsts for message in vm.options(first, work_out=_may_be_message(vm, first)))
    roles = (role_of(vm, message) for message in messages)
    return {"system", "developer", "user"}.intersection(roles)


def _may_be_message(vm: "Interpreter", value: Value) -> bool:
    return following.is_prompt(vm, value) or not {"message", "msg"}.isdisjoint(
        split(getattr(vm.peek(value), "name", ""))
    )


def from_arguments(vm: "Interpreter", arguments: Arguments, surely_sent: bool) -> Sending | None:
    """The prompt among the arguments of a call."""
    given = {name: value for name, value in arguments.keywords.items() if not _is_empty(vm, value)}
    for value in (*arguments.positional, *given.values()):
        if isinstance(body := vm.peek(value), Table) and not {"messages", "input"}.isdisjoint(body.entries):
            given = {str(key): entry for key, entry in body.entries.items()} | given
    system = next((value for name, value in given.items() if names_a_system_prompt(name)), None)
    others = [value for value in (*given.values(), *arguments.positional) if value is not system]
    messages = next((value for value in others if following.is_prompt(vm, value) and _roles_in(vm, value)), None)
    if messages is None and system is None and not surely_sent:
        return None
    return Sending(
        site=arguments.site,
        system=system,
        messages=messages
        or _conversation(vm, {name: value for name, value in given.items() if value is not system}, arguments),
        model=given.get("model"),
        options={name: value for name, value in given.items() if name == "prompt_cache_key"},
        assumed=True,
    )


def _is_empty(vm: "Interpreter", value: Value) -> bool:
    return isinstance(known := vm.peek(value), Const) and not known.value


def _conversation(vm: "Interpreter", given: Mapping[str, Value], arguments: Arguments) -> Items:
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
        if following.is_prompt(vm, value)
        or is_text(vm.peek(value))
        or meaning(getattr(vm.peek(value), "name", "")) is Meaning.QUESTION
    ]
    items = containers.elements(vm, history, arguments.site) if history else []
    return Items([*items, *map(Item, questions[:1])], vm.context, arguments.site)


def from_kept(vm: "Interpreter", name: str, value: Value, site: Site) -> Sending | None:
    """The prompt in a value that is returned, yielded or stored under this name."""
    known, follows = vm.peek(value), _is_conversational(site)
    if isinstance(known, Table):
        return from_arguments(vm, Arguments(site, [known]), False) if "messages" in known.entries else None
    if isinstance(known, Items) or (isinstance(known, Choice) and following.is_prompt(vm, known)):
        return (
            _from_kept_list(vm, name, value, site)
            if _roles_in(vm, known)
            else _from_kept_text(name, value, site, follows)
        )
    return None if _is_empty(vm, known) else _from_kept_text(name, value, site, follows)


def _from_kept_list(vm: "Interpreter", name: str, value: Value, site: Site) -> Sending | None:
    opens = is_about_prompts(site) or meaning(name) is Meaning.HISTORY
    is_yielded, has_system = isinstance(site, ir.Unparsed), _roles_in(vm, value) != {"user"}
    if not opens and (is_yielded or summarises(name) or not (has_system or names_a_prompt(name))):
        return None  # tool results, a shortened history, or a message for the end of a conversation
    return Sending(site=site, messages=value, assumed=True, history_follows=opens and _is_conversational(site))


def _from_kept_text(name: str, value: Value, site: Site, follows: bool) -> Sending | None:
    if not names_a_system_prompt(name) or name[0] == "[" or split(name) == ("instructions",):
        return None
    is_notice = name.endswith("message") and not site.source.startswith("self.")
    return Sending(site=site, system=value, assumed=True, history_follows=follows and not is_notice)


def from_lone_message(vm: "Interpreter", message: Value, site: Site) -> Sending | None:
    """A system message that never met the rest of its conversation."""
    if role_of(vm, message) not in ("system", "developer"):
        return None
    messages = Items([Item(message)], vm.context, site)
    return Sending(site=site, messages=messages, assumed=True, history_follows=_is_conversational(site))


def is_about_prompts(site: Site) -> bool:
    """Tool results and notices get the role `system` too, but they come at the end of a conversation."""
    line = site.file.text[site.file.text.rfind("\n", 0, site.start) + 1 : site.start]
    return bool(_OPENS_A_CONVERSATION.search(site.span.scope.rpartition(".")[2]) or _COMES_FIRST.search(line))
