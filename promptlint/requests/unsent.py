"""Prompts that are judged where they are built, since their way to an SDK is broken or leads through an adapter."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from promptlint.hints import (
    Meaning,
    adds_to_the_system_prompt,
    is_a_system_template,
    is_surely_a_question,
    meaning,
    names_a_system_prompt,
    reads_as_instructions,
    split,
    suggests,
)
from promptlint.index.module import Module, walk
from promptlint.index.outline import Statement
from promptlint.index.sending import within
from promptlint.interpreter import classes, containers
from promptlint.interpreter.models import catalogues
from promptlint.interpreter.text import concat, is_text, leaves
from promptlint.interpreter.values import (
    Arguments,
    Const,
    Instance,
    Item,
    Items,
    Loop,
    Placed,
    Table,
    Unknown,
    Value,
    items_of,
)
from promptlint.prompt import Grade
from promptlint.requests.client import Sending
from promptlint.requests.messages import role_of
from promptlint.requests.triggers import SCHEMA_LISTS, Triggers
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MIDDLEWARE = ("wrap_model_call", "awrap_model_call", "modify_model_request")  # LangChain's


def _is_conversational(vm: "Interpreter", site: Site) -> bool:
    """Whether the code of a file, its comments aside, speaks of conversations."""
    if not isinstance(module := site.file, Module):
        return False
    if ("conversational", module) not in vm.memo:
        words = (word for word in sorted(module.vocabulary.decode().split()) if suggests("conversation", word))
        uses = (word in use.chain for word in words for each in module.mentions(word) for use in each.facts.uses)
        vm.memo["conversational", module] = Const(is_spoken := any(uses))
        if not is_spoken:
            vm.project.document(module.path)  # that rests on all of its text
    return bool(getattr(vm.memo["conversational", module], "value", False))


def _roles_in(vm: "Interpreter", value: Value) -> set[str]:
    """The roles that show a list to be a prompt."""
    lists = (each for each in vm.options(value, work_out=vm.may_be_a_prompt(value)) if isinstance(each, Items))
    firsts = (item.value for items in lists for item in items.items[:6] if not item.spread)
    roles = (role_of(vm, message) for first in firsts for message in vm.options(first, work_out=True))
    return {"system", "developer", "user"}.intersection(roles)


def _is_empty(vm: "Interpreter", value: Value) -> bool:
    return isinstance(known := vm.peek(value), Const) and not known.value


def _carried(arguments: Arguments) -> Iterator[Value]:
    """The arguments that a prompt is seen to flow into."""
    keys = arguments.focus.carried if arguments.focus else {"*"}
    for key, value in (*enumerate(arguments.positional), *arguments.keywords.items()):
        if key in keys or "*" in keys or "**" in keys:
            yield value


def from_arguments(vm: "Interpreter", arguments: Arguments, surely_sent: bool) -> Sending | None:
    """The prompt among the arguments of a call."""
    given = {name: value for name, value in arguments.keywords.items() if not _is_empty(vm, value)}
    carried = [value for value in _carried(arguments) if not _is_empty(vm, value)]
    for value in list(carried):
        body = vm.peek(value)
        fields = body.entries if isinstance(body, Table) else body.attributes if isinstance(body, Instance) else {}
        if not {"messages", "input"}.isdisjoint(fields):
            given = {str(key): entry for key, entry in fields.items()} | given
            carried += (fields[key] for key in ("messages", "input") if key in fields)
    system = next((value for name, value in given.items() if names_a_system_prompt(name)), None)
    callee = getattr(getattr(arguments.site, "callee", None), "name", "")
    if callee == "post" and "model" not in given:
        return None  # another service's, such as a filter's or a log's
    if system is None and adds_to_the_system_prompt(callee):
        added = next((each for each in arguments.values() if any(map(is_text, vm.options(each)))), None)
        system = added and items_of([Unknown("system_prompt", arguments.site), added], vm.context, arguments.site)
        if system:
            return Sending(
                site=arguments.site, system=system, assumed=True, history_follows=_is_conversational(vm, arguments.site)
            )
    others = {name: value for name, value in given.items() if value is not system}
    messages = next((value for value in carried if value is not system and _roles_in(vm, value)), None)
    if messages is None and system is None and not surely_sent:
        return None
    is_kept_elsewhere = bool(system and not messages) and _has_a_thread(arguments.site, others)
    if not (messages or is_kept_elsewhere):
        messages = _conversation(vm, others, [each for each in carried if each is not system], arguments)
    return Sending(
        site=arguments.site,
        system=system,
        messages=messages,
        history_follows=is_kept_elsewhere,
        tools=given.get("tools") or (_tools_of_a_loop(vm, arguments.site) if surely_sent else None),
        model=given.get("model"),
        options={name: value for name, value in given.items() if name == "prompt_cache_key"},
        sites={name: site for name, site in arguments.sites.items() if isinstance(name, str)},
        assumed=True,
    )


def _tools_of_a_loop(vm: "Interpreter", call: Site) -> Value | None:
    """The tools that a callee adds, if it is a loop that sends with some."""
    functions = (each for callees in vm.callees_at(call) if not callees.by_name for each in callees.functions[:1])
    methods = (each for function in functions for each in (function, *vm.effects.own_methods(function)))
    loops = (each for method in methods for each in vm.effects.body_of(method).statements if each.keyword == "while")
    uses = (use for loop in loops for each in walk([loop]) for use in each.facts.calls())
    has_tools = any(argument.key == "tools" for use in uses for argument in use.arguments or ())
    return Unknown("tool_descriptions", call) if has_tools else None


def _has_a_thread(call: Site, given: Mapping[str, Value]) -> bool:
    """Whether a library holds the conversation: the call is made on a thread with tools, or in a middleware."""
    if any(meaning(name) is Meaning.HISTORY for name in given) or not isinstance(call.file, Module):
        return False
    function = call.file.outermost_function(call.start)
    if function and (function.name in _MIDDLEWARE or function.is_decorated(*_MIDDLEWARE)):
        return True
    receiver = ir.dotted(call.callee).split(".")[:-1] if isinstance(call, ir.Call) else []
    return "tools" in given and any(suggests("conversation", name) for name in receiver)


def _conversation(vm: "Interpreter", given: Mapping[str, Value], carried: list[Value], arguments: Arguments) -> Items:
    """The history and the question that are passed beside a system prompt."""
    history = next((value for name, value in given.items() if meaning(name) is Meaning.HISTORY), None)
    questions = [
        *(value for name, value in given.items() if meaning(name) is Meaning.QUESTION or name in ("prompt", "user")),
        *(value for value in carried if value is not history and any(map(is_text, vm.options(value, work_out=True)))),
        *(value for value in arguments.positional if value is not history and isinstance(vm.peek(value), Unknown)),
    ]
    items = containers.elements(vm, history, arguments.site) if history else []
    return Items([*items, *map(Item, questions[:1])], vm.context, arguments.site)


def _is_a_body(value: Value) -> bool:
    return isinstance(value, Table) and "messages" in value.entries


def _in_a_table(vm: "Interpreter", table: Table, site: Site) -> Sending | None:
    body = next((each for each in map(vm.peek, table.entries.values()) if _is_a_body(each)), table)  # of a batch
    return from_arguments(vm, Arguments(site, [body]), False) if _is_a_body(body) else None


class Holder(NamedTuple):
    """An object that a function is given, and that has the system prompt in a field."""

    question: Value | None = None  # what another of its fields asks
    home: Site | None = None  # its class


def holder_of(vm: "Interpreter", field: Site) -> Holder:
    function = vm.frame.function.definition if vm.frame.function else None
    if not (isinstance(field, ir.Attribute) and isinstance(field.owner, ir.Name) and isinstance(function, Statement)):
        return Holder()
    name = field.owner.name
    if name == "self" or not names_a_system_prompt(field.name) or not (owner := vm.frame.variables.get(name)):
        return Holder()
    chains = (read.use.chain for read in vm.effects.body_of(function).readers.get(name, ()))
    asked = next(
        (each[1] for each in chains if each[1:] and (each[1] == "prompt" or is_surely_a_question(each[1]))), None
    )
    typed = classes.typed(vm, owner) if isinstance(owner, Unknown) else owner
    return Holder(
        vm.attribute(owner, asked, field) if asked else None,
        typed.cls.definition if isinstance(typed, Instance) else None,
    )


def from_kept(vm: "Interpreter", name: str, value: Value, site: Site, holder: Holder) -> Sending | None:
    """The prompt in a value that is returned, yielded or stored under this name."""
    known = vm.peek(value)
    function = name.removesuffix("()")
    if isinstance(known, Table) and function != name and names_a_system_prompt(name) and "role" not in known.entries:
        value = known = concat([Placed(each, site) for each in known.entries.values()], site)  # its named sections
    if isinstance(known, Table) and function != name and suggests("prompt", name) and not _is_a_body(known):
        shipped = catalogues.printing_the_time(vm, known, site, function)  # it gives a template's variables
        return Sending(site=site, system=shipped, assumed=True) if shipped else _in_a_table(vm, known, site)
    if isinstance(known, Table):
        return _in_a_table(vm, known, site)
    if any(isinstance(each, Items) for each in vm.options(known)) and (roles := _roles_in(vm, known)):
        opens = opens_a_conversation(site) or meaning(name) is Meaning.HISTORY
        is_yielded = isinstance(site, ir.Unparsed)
        if not opens and (
            is_yielded or suggests("summary", name) or not (roles != {"user"} or suggests("prompt", name))
        ):
            return None  # tool results, a shortened history, or a message for the end of a conversation
        return Sending(site=site, messages=value, assumed=True, history_follows=opens and _is_conversational(vm, site))
    if _is_empty(vm, known) or not names_a_system_prompt(name) or name[0] == "[" or split(name) == ("instructions",):
        return None
    is_notice = name.endswith("message") and not (isinstance(site, ir.Attribute) and ir.dotted(site.owner) == "self")
    follows = not is_notice and any(_is_conversational(vm, each) for each in (site, holder.home) if each)
    asked = Items([Item(holder.question)], vm.context, site) if holder.question else None
    return Sending(site=site, system=value, messages=asked, assumed=True, history_follows=follows, keeps_turn=True)


def from_schema(vm: "Interpreter", record: Value, site: Site) -> Sending | None:
    """A tool's schema with a list in an unstable order. Whoever sends it puts it ahead of the instructions."""
    if not isinstance(record, Table) or "type" not in record.entries:
        return None
    lists = (record.entries[key] for key in SCHEMA_LISTS if key in record.entries)
    if not any(isinstance(leaf, Loop) for each in lists for leaf, _ in leaves(vm, each)):
        return None
    tools, question = (items_of([each], vm.context, site) for each in (record, Unknown("question", site)))
    return Sending(
        site=site, tools=tools, system=Unknown("instructions", site), messages=question, assumed=True, adds_markers=True
    )


def from_lone_message(vm: "Interpreter", message: Value, site: Site) -> Sending | None:
    """A system message that never met the rest of its conversation."""
    if role_of(vm, message) not in ("system", "developer"):
        return None
    messages, opens = Items([Item(message)], vm.context, site), opens_a_conversation(site)
    return Sending(site=site, messages=messages, assumed=True, history_follows=opens and _is_conversational(vm, site))


def from_text(vm: "Interpreter", triggers: Triggers, value: Value, site: Site) -> Sending | None:
    """Text that reads as instructions, where it meets something else."""

    def instructs(piece: Const) -> bool:
        at = piece.site
        is_named = (
            at and isinstance(at.file, Module) and within(triggers.instructions_at(at.file), at.start - 3, at.end)
        )
        is_rendered = not any(sign in str(piece.value) for sign in ("{{", "{%"))
        return bool(is_named or (at and is_rendered and is_a_system_template(at.file.path))) or reads_as_instructions(
            str(piece.value)
        )

    texts = (each for each in vm.options(value, work_out=vm.may_be_a_prompt(value)) if is_text(each))
    if any(
        isinstance(leaf, Const) and instructs(leaf)
        for text in texts
        for leaf, _ in leaves(vm, text, vm.may_be_a_prompt)
    ):
        return Sending(site=site, system=value, assumed=True, grade=Grade.SUGGESTED)
    return None


def opens_a_conversation(site: Site) -> bool:
    """Tool results and notices get the role `system` too, but they come at the end of a conversation."""
    statement = site.file.statement_at(site.start) if isinstance(site.file, Module) else None
    if statement is None:
        return False
    changes = statement.facts.changes
    comes_first = any(change.kind == "store" or "system" in split(change.chain[-1]) for change in changes)
    inserts = any(use.chain[-1] == "insert" for use in statement.facts.calls())
    return comes_first or inserts or suggests("opening", statement.scope.name if statement.scope else "")
