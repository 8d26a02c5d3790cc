"""Which line of the source made the difference that a log shows."""

from collections.abc import Iterable
from operator import itemgetter
from typing import get_args

from promptlint.caching.model_ids import bare_id
from promptlint.prompt import Hole, Request, Span, Text
from promptlint.replay.causes import Cause
from promptlint.replay.parting import Change

_SHORTEST_TEXT = 4
_LEAST_EVIDENCE = 8  # characters of a request's literal text that the logged prompt must hold


def source_of(cause: Cause, requests: Iterable[Request]) -> tuple[Span, Hole | None] | None:
    """The place to repair, in the request whose literal text fits the logged prompt best, and the value there."""
    blocks = cause.new.prompt.blocks
    text = "\0".join(block.text for block in blocks)
    change = cause.parting
    position = sum(len(block.text) + 1 for block in blocks[: change.index]) + change.offset if change else len(text)
    fitting, silent = [], set()
    for request in requests:
        found, missing, hole, literal = _align(request, text, position)
        same_model = request.model is not None and bare_id(request.model) == bare_id(cause.contract.model)
        if found >= max(_LEAST_EVIDENCE, missing // 2):
            fitting.append(((found, same_model), _place(cause, request, hole, literal)))
        elif same_model and not missing:
            silent.add(_place(cause, request, hole, literal))
    if fitting:
        return max(fitting, key=itemgetter(0))[1]
    # A request whose text can't be seen is known by its model, if no other could be meant.
    return silent.pop() if len(silent) == 1 else None


def _align(request: Request, text: str, position: int) -> tuple[int, int, Hole | None, Span | None]:
    """How much of the request's literal text is there and is missing, and its value and literal at a position."""
    cursor = found = missing = 0
    holes: list[Hole] = []
    literal, passed = None, False
    for section, part in ((block.section, part) for block in request.blocks for part in block.parts):
        if isinstance(part, Hole):
            holes += [] if passed else [part]
        elif isinstance(part, Text) and len(piece := part.text.strip()) >= _SHORTEST_TEXT:
            start = text.find(piece, cursor)
            if start < 0:
                missing += 0 if section == "tools" else len(piece)  # SDKs spell a schema their own way
                continue
            cursor, found = start + len(piece), found + len(piece)
            if start <= position and not passed:
                holes, literal = ([] if start < position else holes), part.span
            passed = passed or cursor > position
    hole = max(holes, key=lambda each: (each.lifetime, each.origin.kind.is_generated), default=None)
    return found, missing, hole, literal


def _place(cause: Cause, request: Request, hole: Hole | None, literal: Span | None) -> tuple[Span, Hole | None]:
    rewrites = [rewrite.span for block in request.blocks for rewrite in block.rewrites]
    markers = [marker.span for block in request.blocks for marker in block.markers]
    if cause.kind == "history" and rewrites:
        return rewrites[0], None
    if cause.kind == "parameter" and (parameter := request.parameter(cause.subject)):
        return parameter.span, None
    if cause.kind == "marker" and markers:
        return markers[-1], None
    if cause.kind == "order":
        hole = next((each for each in request.holes() if each.origin.kind.is_order), hole)
    if cause.kind in get_args(Change):
        return (hole.span, hole) if hole else (literal or request.span, None)
    return request.span, None
