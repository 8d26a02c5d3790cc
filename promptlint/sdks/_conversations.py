"""What a library keeps, wraps or works out for its user: messages, tools and instructions."""

from functools import partial

from promptlint.interpreter import containers
from promptlint.interpreter.logic import truth
from promptlint.interpreter.models import model_for
from promptlint.interpreter.models.core import Partial
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import (
    Arguments,
    Closure,
    Const,
    Context,
    Item,
    Items,
    Method,
    Provenance,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.requests.client import Sending
from promptlint.requests.messages import field_of
from promptlint.requests.scenarios import Scenario
from promptlint.source import ir
from promptlint.source.site import Site


def message(vm: Interpreter, role: str, content: Value, site: Site) -> Item:
    return Item(Table({"role": Const(role), "content": content}, vm.context, site))


def some_question(site: Site) -> Unknown:
    """What a caller that can't be seen asks."""
    return Unknown("question", site)


def some_history(site: Site) -> Item:
    return Item(Unknown("history", site), spread=True)


def earlier_turns(vm: Interpreter, born: Context, site: Site) -> list[Item]:
    """What an object that was made at `born`, and remembers its conversation, has been sent before."""
    loop = next((each for each in vm.context.loops if each not in born.loops and not each.retries), None)
    if loop is None and born.cap >= vm.context.cap:
        return []
    return [Item(Unknown("history", site, provenance=Provenance("earlier", vm.context, loop=loop)), spread=True)]


def turn(vm: Interpreter, history: Value | None, question: Value | None, site: Site) -> Items:
    """Earlier messages, then the user's."""
    earlier = containers.elements(vm, history, site) if history else []
    return Items([*earlier, *([message(vm, "user", question, site)] if question else [])], vm.context, site)


def all_of(vm: Interpreter, site: Site, *groups: Value | None) -> Items:
    """Several lists as one."""
    return Items([item for group in groups if group for item in containers.elements(vm, group, site)], vm.context, site)


def schema_tool(vm: Interpreter, schema: Value | None, site: Site) -> Items | None:
    """The tool that a library makes of an output class."""
    is_given = schema is not None and not isinstance(vm.peek(schema), Const)
    return Items([Item(Unknown("schema", site))], vm.context, site) if is_given else None


def without_deferred(vm: Interpreter, tools: Value | None, site: Site) -> Value | None:
    """A tool with `defer_loading` is not in the prompt until the model has searched for it."""

    def is_loaded(item: Item) -> bool:
        defers = field_of(vm, vm.resolve(item.value), "defer_loading")
        return defers is None or truth(vm, vm.resolve(defers)) is not True

    def loaded(given: Value) -> Value:
        items = containers.elements(vm, given, site)
        return given if all(map(is_loaded, items)) else Items(list(filter(is_loaded, items)), vm.context, site)

    return tools and vm.defer("tools", site, partial(loaded, tools), [tools])


def is_function(value: Value) -> bool:
    return isinstance(value, Closure | Method | Partial) or (
        isinstance(value, Unknown) and not value.arguments and model_for(value) is not None
    )


def computed(vm: Interpreter, value: Value, site: Site, *arguments: Value) -> Value:
    """Text that may be given as a function, which is then called for each request."""

    def call(one: Value) -> Value:
        if not is_function(one):
            return one
        return vm.quietly(vm.context, lambda: vm.resolve(vm.call(one, Arguments(site, [*arguments]))))

    return vm.each(value, call)


def cache_point(vm: Interpreter, site: Site) -> Table:
    """A library's marker that stands after the block which it marks."""
    return Table({"cachePoint": Table({"type": Const("default")}, vm.context, site)}, vm.context, site)


def known_length(vm: Interpreter, text: Value, site: Site) -> int:
    """The characters of a text that the source spells out."""
    return sum(len(str(piece.value)) for piece in Scenario(vm).pieces(text, site) if isinstance(piece, Const))


def as_list(vm: Interpreter, new: Value, site: Site) -> Value:
    """One message or text, or a list of messages, as a list."""
    known = vm.resolve(new)
    return known if isinstance(known, Items) and known.kind != "tuple" else Items([Item(new)], vm.context, site)


def continue_stored(vm: Interpreter, sending: Sending, given: Arguments, *names: str) -> bool:
    """Put a history before the new messages, where an argument of one of these names refers to a stored one."""
    # A variable that starts as None is mostly set after the call, for the next one.
    is_stored = any(name in given.keywords and not isinstance(given.sites.get(name), ir.Literal) for name in names)
    is_stored = is_stored or any(constant(given.keywords.get(name), str) for name in names)
    sending.keeps_turn |= is_stored
    if is_stored and sending.messages:
        history = Items([some_history(sending.site)], vm.context, sending.site)
        sending.messages = all_of(vm, sending.site, history, as_list(vm, sending.messages, sending.site))
    return is_stored
