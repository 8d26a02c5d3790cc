"""Decides from the summaries whether a call is worth following. One that is not gives an unknown value."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from promptlint.hints import is_surely_a_question, suggests
from promptlint.index.graph import is_abstract, is_constructor
from promptlint.index.module import module_of
from promptlint.index.outline import Statement
from promptlint.index.results import LARGE, NOTABLE, Holds
from promptlint.index.slicing import Aim, Focus
from promptlint.interpreter import conversations
from promptlint.interpreter.logic import size
from promptlint.interpreter.scopes import Variables
from promptlint.interpreter.text import leaves
from promptlint.interpreter.values import (
    Arguments,
    Const,
    Deferred,
    Loop,
    Unknown,
    Value,
)
from promptlint.prompt import MARKERS
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

FEW_STATEMENTS = 8
_NEAR = 3  # calls
_FEW_TIMES = 6
_ROLES = ("system", "developer", "user", "assistant")
_LABEL = 100  # characters


def is_one_of_many(vm: "Interpreter", definition: Statement, call: Site) -> bool:
    """Whether a call leads to any of several providers, of which this one sets no marker."""
    callees = [each for found in vm.callees_at(call) for each in found.functions if not is_abstract(each)]
    return len(callees) > 2 and definition in callees and not any(map(module_of(definition).spells, MARKERS))


def is_a_search(vm: "Interpreter", definition: Statement, variables: Variables, arguments: Arguments) -> bool:
    """What is found for a question changes with it, though only tests and scores inside the search show that."""
    asked = [
        name
        for name, value in variables.items()
        if is_surely_a_question(name) and not isinstance(vm.peek(value), Const)
    ]
    if not asked or is_constructor(definition) or vm.results.is_small(definition, Aim(result=True), 2 * FEW_STATEMENTS):
        return False
    builds = vm.sending.builds_itself(definition)
    holds_more = vm.results.holds(definition) & (Holds.TEXT | Holds.MARKER)
    return not (builds or holds_more or given_what(vm, arguments.values()))


def is_remote(vm: "Interpreter", definition: Statement, arguments: Arguments) -> bool:
    """Whether a call is deep in a look-up, or made over and over, and has nothing that a verdict could rest on."""
    vm.calls_made[definition] += 1
    if vm.nesting <= _NEAR and vm.calls_made[definition] <= _FEW_TIMES:
        return False
    builds = vm.sending.builds_itself(definition)
    if builds or given_what(vm, arguments.values()):
        return False
    is_plain = vm.results.is_small(definition, Aim(result=True), FEW_STATEMENTS)
    listed = Holds.ORDER if vm.results.is_small(definition, Aim(result=True)) else Holds.NOTHING
    return not vm.results.holds(definition) & (NOTABLE if is_plain else Holds.PROSE | Holds.MARKER | listed)


def only_asks(vm: "Interpreter", definition: Statement, variables: Variables, focus: Focus | None) -> bool:
    """Whether a function sends what it is given to a model, and gives none of it back."""
    if is_constructor(definition) or definition in vm.through:
        return False
    passed = (name for name, value in variables.items() if name != "self" and not isinstance(vm.peek(value), Const))
    sent = [name for name in passed if vm.sending.reaches(definition, name) == "request"]
    if not sent or not vm.results.is_small(definition, Aim(result=True), LARGE):
        return bool(sent)
    kept = [name for name in sent if vm.sending.returns_prompt(definition, frozenset([name]))]
    changed = [name for name in sent if focus and focus.changed and vm.effects.mutates(definition, name)]
    return kept != sent and not any(conversations.is_history(vm, variables[name]) for name in kept + changed)


def may_show_something(vm: "Interpreter", definition: Statement, aim: Aim, arguments: Arguments) -> bool:
    """False for much code that is judged on its own, or that only turns unknown data into other unknown data."""
    if vm.results.is_small(definition, aim) or definition in vm.through:
        return True
    if not vm.results.is_small(definition, aim, LARGE) and vm.sending.builds_itself(definition):
        return False
    given, body = given_what(vm, arguments.values()), vm.effects.body_of(definition)
    if given and any(name in body.writers for variable in aim.changed for name in body.aliases(variable)):
        return True
    wanted = (
        NOTABLE
        | (Holds.CUT if "history" in given else Holds.NOTHING)
        | (Holds.FILLING if "text" in given else Holds.NOTHING)
    )
    return bool(vm.results.holds(definition) & wanted) or (
        suggests("prompt", definition.name) and vm.results.is_small(definition, aim, LARGE)
    )


def may_set_something(vm: "Interpreter", method: Statement, fields: list[str], arguments: Arguments) -> bool:
    aim = Aim(changed=frozenset(".".join(field.split(".")[:2]) for field in fields))
    if vm.results.is_small(method, aim):
        return True
    stores_argument = any(field in vm.effects.body_of(method).writers for field in fields) and given_what(
        vm, arguments.values()
    )
    is_telling = stores_argument or any(vm.results.sets_notably(method, field) for field in fields)
    return bool(is_telling) and vm.results.is_small(method, aim, LARGE)


def given_what(vm: "Interpreter", values: Iterable[Value]) -> set[str]:
    """Whether some values hold a "history", known "text" or a changing "value", as far as is known without work."""
    found = set()
    for leaf, _ in (each for given in values for each in leaves(vm, given, lambda _: False)):
        if isinstance(leaf, Const) and (size(leaf) >= _LABEL or leaf.value in _ROLES):
            found.add("history" if leaf.value in _ROLES else "text")
        elif isinstance(leaf, Deferred | Unknown) and conversations.is_history(vm, leaf):
            found.add("history")
        elif isinstance(leaf, Deferred):
            functions = (each for callees in vm.callees_at(leaf.site) for each in callees.functions[:1])
            is_constant = leaf.name.isupper() and isinstance(leaf.site, ir.Name)
            found.update(
                ["text"]
                if is_constant
                or suggests("prompt", leaf.alias or leaf.name)
                or any(map(vm.results.is_notable, functions))
                else []
            )
        elif isinstance(leaf, Loop) or (isinstance(leaf, Unknown) and leaf.path.startswith(("datetime", "uuid"))):
            found.add("value")
    return found
