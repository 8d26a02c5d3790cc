"""What the evaluation of one function yields, and which of several views of one request is kept."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from promptlint.flow import Role
from promptlint.prompt import Hole, Lifetime, Request, Span, Text

_HISTORY = Span("\uffff", 0, 0, 0, 0)
_TELLING_TEXT = 12  # characters


class Root(NamedTuple):
    """A function at which evaluation starts."""

    path: str
    start: int  # -1 for the module's top level


class Found(Struct, frozen=True, array_like=True):
    request: Request
    through: tuple[Root, ...]  # the functions between the root and the request


class Outcome(Struct, frozen=True, array_like=True):
    found: tuple[Found, ...] = ()
    name: str = ""  # what callers call it
    role: Role = "builds"
    passes_on: bool = False  # a whole message is one of its parameters
    callers: tuple[Root, ...] = ()  # empty where they could tell us nothing more
    entered: tuple[Root, ...] = ()
    errors: tuple[tuple[str, int, str], ...] = ()  # statements that could not be parsed: path, offset, message


def best_views(outcomes: Mapping[Root, Outcome]) -> tuple[Request, ...]:
    """A request as its callers send it replaces the one with unknown arguments, and a real one an assumed one."""
    views = [(root, found) for root, outcome in sorted(outcomes.items()) for found in outcome.found]
    seen_from: dict[tuple[Root, Span], set[Root]] = {}
    marks: dict[tuple[Root, Span, bool], set[Span]] = {}
    for root, found in views:
        request = found.request
        marks.setdefault((root, request.span, request.assumed), set()).update(_landmarks(request))
        for inner in found.through if not request.sends_once and request.status != "opaque" else ():
            seen_from.setdefault((inner, request.span), set()).add(root)
    holders: dict[Span, list[tuple[Root, Span, bool]]] = {}
    for key, spans in marks.items():
        for span in spans:
            holders.setdefault(span, []).append(key)

    def is_replaced(root: Root, request: Request) -> bool:
        if any(
            root not in seen_from.get((outer, request.span), ()) for outer in seen_from.get((root, request.span), ())
        ):
            return True
        if not request.assumed:
            return False
        own = set(_landmarks(request))
        if own <= {_HISTORY}:
            return not any(hole.lifetime is Lifetime.REQUEST for hole in request.holes()) or not any(
                block.is_history for block in request.blocks
            )
        for other, span, assumed in holders[min(own)]:
            theirs = marks[other, span, assumed]
            is_outer = root in outcomes[other].entered and other not in outcomes[root].entered and other.start >= 0
            is_fuller = other == root and (len(theirs), span) > (len(marks[root, request.span, True]), request.span)
            if own <= theirs and (not assumed or is_outer or is_fuller):
                return True
        return False

    return tuple(dict.fromkeys(found.request for root, found in views if not is_replaced(root, found.request)))


def _landmarks(request: Request) -> Iterator[Span]:
    """What shows a prompt to be the same one in another view."""
    for block in request.blocks:
        yield from (rewrite.span for rewrite in block.rewrites)
        if block.is_history and block.span != request.span:  # seen, rather than taken to follow
            yield _HISTORY
        for part in block.parts:
            if isinstance(part, Text) and part.span and len(part.text) >= _TELLING_TEXT:
                yield Span(part.span.path, part.span.end_line, 0, 0, 0, cell=part.span.cell)
            elif isinstance(part, Hole) and (part.origin.kind.is_generated or part.origin.kind.is_order):
                yield part.origin.span
    keys = (part for parameter in request.parameters if "cache_key" in parameter.name for part in parameter.parts)
    yield from (part.origin.span for part in keys if isinstance(part, Hole))
