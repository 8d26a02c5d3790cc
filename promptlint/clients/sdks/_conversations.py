"""What a library keeps, wraps or works out for its user: messages, tools and instructions."""

from promptlint.clients.client import Sending
from promptlint.flow import containers
from promptlint.flow.library import model_for
from promptlint.flow.library.core import Partial
from promptlint.flow.machine import Machine
from promptlint.flow.values import Arguments, Birth, Closure, Const, Context, Item, Items, Method, Table, Unknown, Value
from promptlint.flow.worlds import World
from promptlint.source.site import Site


def message(m: Machine, role: str, content: Value, site: Site) -> Item:
    return Item(Table({"role": Const(role), "content": content}, m.context, site))


def some_question(site: Site) -> Unknown:
    """What a caller that can't be seen asks."""
    return Unknown("question", site)


def some_history(site: Site) -> Item:
    return Item(Unknown("history", site), spread=True)


def earlier_turns(m: Machine, born: Context, site: Site) -> list[Item]:
    """What an object that was made at `born`, and remembers its conversation, has been sent before."""
    loop = next((each for each in m.context.loops if each not in born.loops and not each.retries), None)
    if loop is None and born.cap >= m.context.cap:
        return []
    return [Item(Unknown("history", site, birth=Birth("earlier", m.context, loop=loop)), spread=True)]


def turn(m: Machine, history: Value | None, question: Value | None, site: Site) -> Items:
    """Earlier messages, then the user's."""
    earlier = containers.elements(m, history, site) if history else []
    return Items([*earlier, *([message(m, "user", question, site)] if question else [])], m.context, site)


def all_of(m: Machine, site: Site, *groups: Value | None) -> Items:
    """Several lists as one."""
    return Items([item for group in groups if group for item in containers.elements(m, group, site)], m.context, site)


def schema_tool(m: Machine, schema: Value | None, site: Site) -> Items | None:
    """The tool that a library makes of an output class."""
    is_given = schema is not None and not isinstance(m.peek(schema), Const)
    return Items([Item(Unknown("schema", site))], m.context, site) if is_given else None


def is_function(value: Value) -> bool:
    return isinstance(value, Closure | Method | Partial) or (
        isinstance(value, Unknown) and not value.arguments and model_for(value) is not None
    )


def computed(m: Machine, value: Value, site: Site, *arguments: Value) -> Value:
    """Text that may be given as a function, which is then called for each request."""

    def call(one: Value) -> Value:
        if not is_function(one):
            return one
        return m.quietly(m.context, lambda: m.resolve(m.call(one, Arguments(site, [*arguments]))))

    return m.each(value, call)


def cache_point(m: Machine, site: Site) -> Table:
    """A library's marker that stands after the block which it marks."""
    return Table({"cachePoint": Table({"type": Const("default")}, m.context, site)}, m.context, site)


def known_length(m: Machine, text: Value, site: Site) -> int:
    """The characters of a text that the source spells out."""
    return sum(len(str(piece.value)) for piece in World(m).pieces(text, site) if isinstance(piece, Const))


def as_list(m: Machine, new: Value, site: Site) -> Value:
    """One message or text, or a list of messages, as a list."""
    known = m.resolve(new)
    return known if isinstance(known, Items) and known.kind != "tuple" else Items([Item(new)], m.context, site)


def continue_stored(m: Machine, sending: Sending, given: Arguments, *names: str) -> bool:
    """Put a history before the new messages, where an argument of one of these names refers to a stored one."""
    is_stored = any(name in given.keywords and given.sites.get(name, given.site).source != "None" for name in names)
    if is_stored and sending.messages:
        history = Items([some_history(sending.site)], m.context, sending.site)
        sending.messages = all_of(m, sending.site, history, as_list(m, sending.messages, sending.site))
    return is_stored
