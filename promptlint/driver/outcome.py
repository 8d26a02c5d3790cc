"""What the evaluation of one function yields, and which of several views of one request is kept."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from promptlint.prompt import Grade, Hole, Kind, Lifetime, Request, Span, Text

TOP_LEVEL, WHOLE_FILE = -1, -2  # as a root's start: a file's own statements, and the search for its roots
TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2")
_HISTORY = Span("\uffff", 0, 0, 0, 0)
_OWN_TEXT = 400  # characters
_TELLING_TEXT = 12  # characters


class Root(NamedTuple):
    """A function at which evaluation starts."""

    path: str
    start: int
    size: int = 0  # characters
    name: str = ""


class Lead(NamedTuple):
    """A reason to evaluate a function: a place in it that gives a prompt, or a call whose arguments are sent."""

    root: Root
    end: int = 0  # of that expression; 0 where the function shows its prompt by itself
    keys: tuple[str, ...] = ()  # the positions and keywords of those arguments


Route = tuple[Lead, ...]  # from the function to evaluate, through those that only pass an argument on


class Task(Struct, frozen=True, array_like=True):
    root: Root
    leads: tuple[Lead, ...] = ()
    through: tuple[Root, ...] = ()  # the functions whose requests it is evaluated for


class Found(Struct, frozen=True, array_like=True):
    request: Request
    through: tuple[Root, ...]  # the functions between the root and the request


class Outcome(Struct, frozen=True, array_like=True):
    found: tuple[Found, ...] = ()
    routes: tuple[Route, ...] = ()
    entered: tuple[Root, ...] = ()
    followed: tuple[int, ...] = ()  # the ends of the calls that are given a prompt
    errors: tuple[tuple[str, int, str], ...] = ()  # statements that could not be parsed: path, offset, message
    senders: tuple[Root, ...] = ()  # of a file: the functions that call an SDK


def adds_something(outcome: Outcome) -> bool:
    """Whether a function puts more in its requests than it is given."""
    blocks = [block for each in outcome.found for block in each.request.blocks]
    parts = [part for block in blocks if block.section != "tools" for part in block.parts]
    size = sum(len(part.text) for part in parts if isinstance(part, Text))
    has_own_value = any(isinstance(part, Hole) and (part.origin.kind.is_generated or not part.proven) for part in parts)
    return size >= _OWN_TEXT or has_own_value or any(block.rewrites for block in blocks)


def best_views(outcomes: Mapping[Root, Outcome]) -> tuple[Request, ...]:
    """A request as its callers send it replaces the one with unknown arguments, and a real one an assumed one."""
    views = _Views(outcomes)
    found = ((root, each.request) for root, outcome in sorted(outcomes.items()) for each in outcome.found)
    return tuple(dict.fromkeys(request for root, request in found if not views.is_replaced(root, request)))


class _View(NamedTuple):
    """All ways through one call, from one root."""

    root: Root
    span: Span
    assumed: bool


class _Views:
    def __init__(self, outcomes: Mapping[Root, Outcome]) -> None:
        self._outcomes = outcomes
        self._landmarks: dict[_View, set[Span]] = defaultdict(set)
        self._unexplained: dict[_View, set[Span]] = defaultdict(set)
        self._with_landmark: dict[Span, set[_View]] = defaultdict(set)
        self._outer: dict[tuple[Root, Span], set[_View]] = defaultdict(set)
        for root, outcome in outcomes.items():
            for found in outcome.found:
                request = found.request
                view = _View(root, request.span, request.assumed)
                vague = (Lifetime.UNKNOWN, Lifetime.SESSION) if request.assumed else (Lifetime.UNKNOWN,)
                self._unexplained[view].update(
                    hole.span
                    for hole in request.holes()
                    if (hole.lifetime in vague or hole.grade is Grade.ASSUMED) and hole.origin.kind is not Kind.HISTORY
                )
                for span in _landmarks(request):
                    self._landmarks[view].add(span)
                    self._with_landmark[span].add(view)
                for inner in found.through if not request.sends_once and request.status != "opaque" else ():
                    self._outer[inner, request.span].add(view)

    def is_replaced(self, root: Root, request: Request) -> bool:
        fresh = {hole.span for hole in request.holes() if hole.lifetime is Lifetime.REQUEST}
        own = set(_landmarks(request))
        if request.assumed and own <= {_HISTORY} and not (fresh and any(block.is_history for block in request.blocks)):
            return True  # nothing of it is known
        better = [
            view for view in self._outer[root, request.span] if not self._is_called_from(view.root, root, request.span)
        ]
        if request.assumed and own - {_HISTORY}:
            same = (view for view in self._with_landmark[min(own)] if own <= self._landmarks[view])
            better += [view for view in same if self._knows_more(view, _View(root, request.span, True))]
        if request.hidden_arguments and _HISTORY in own and not request.assumed:  # some caller may pass a conversation
            better = [view for view in better if _HISTORY in self._landmarks[view]]
        made = {hole.origin.span for hole in request.holes() if hole.origin.kind.is_generated and hole.proven}
        longest = max(_texts(request), key=lambda text: len(text.text), default=None)
        if (
            made and longest and longest.span and not request.assumed
        ):  # another caller may send the same fault with more text
            marks = (self._landmarks[view] for view in better)
            better = [
                view
                for view, own in zip(better, marks, strict=True)
                if own.isdisjoint(made) or _end_of(longest.span) in own
            ]
        # A view that has lost track of what changes is not a better one.
        return any(fresh.isdisjoint(self._unexplained[view]) for view in better)

    def _is_called_from(self, root: Root, other: Root, span: Span) -> bool:
        return any(view.root == other for view in self._outer[root, span])

    def _knows_more(self, view: _View, assumed: _View) -> bool:
        if not view.assumed:
            return True
        if view.root == assumed.root:
            return (len(self._landmarks[view]), view.span) > (len(self._landmarks[assumed]), assumed.span)
        is_caller = assumed.root in self._outcomes[view.root].entered and view.root.start >= 0
        return is_caller and view.root not in self._outcomes[assumed.root].entered


def _texts(request: Request) -> Iterator[Text]:
    return (part for block in request.blocks for part in block.parts if isinstance(part, Text))


def _end_of(text: Span) -> Span:
    return Span(text.path, text.end_line, 0, 0, 0, cell=text.cell)


def _landmarks(request: Request) -> Iterator[Span]:
    """What shows a prompt to be the same one in another view."""
    histories = [position for position, block in enumerate(request.blocks) if block.is_history]
    for position, block in enumerate(request.blocks):
        if not block.is_history and histories and histories[0] < position < histories[-1]:
            continue  # its place was lost among several versions of one conversation
        yield from (rewrite.span for rewrite in block.rewrites)
        if block.is_history and block.span != request.span:  # seen, rather than taken to follow
            yield _HISTORY
        for part in block.parts:
            if isinstance(part, Text) and part.span and len(part.text) >= _TELLING_TEXT:
                yield _end_of(part.span)
            elif isinstance(part, Hole) and (part.origin.kind.is_generated or part.origin.kind.is_order):
                yield part.origin.span
    keys = (part for parameter in request.parameters if "cache_key" in parameter.name for part in parameter.parts)
    yield from (part.origin.span for part in keys if isinstance(part, Hole))
