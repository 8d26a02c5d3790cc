"""The messages that a library keeps, or wraps, for its user."""

from promptlint.flow import containers
from promptlint.flow.machine import Machine
from promptlint.flow.values import Birth, Const, Context, Item, Items, Table, Unknown, Value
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
