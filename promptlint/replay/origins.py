"""Which line of the source made the difference that a log shows."""

from collections.abc import Iterable
from typing import get_args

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
    best, most = None, 0
    for request in requests:
        fit, hole, literal = _align(request, text, position)
        if fit > most:
            most, best = fit, _place(cause, request, hole, literal)
    return best


def _align(request: Request, text: str, position: int) -> tuple[int, Hole | None, Span | None]:
    """How well the request fits the text, and the likeliest value, else the literal, at a position in it."""
    cursor = found = missing = 0
    holes: list[Hole] = []
    literal, passed = None, False
    for part in (part for block in request.blocks for part in block.parts):
        if isinstance(part, Hole):
            holes += [] if passed else [part]
        elif isinstance(part, Text) and len(piece := part.text.strip()) >= _SHORTEST_TEXT:
            start = text.find(piece, cursor)
            if start < 0:
                missing += len(piece)
                continue
            cursor, found = start + len(piece), found + len(piece)
            if start <= position and not passed:
                holes, literal = ([] if start < position else holes), part.span
            passed = passed or cursor > position
    hole = max(holes, key=lambda each: (each.lifetime, each.origin.kind.is_generated), default=None)
    return (found if found >= max(_LEAST_EVIDENCE, missing // 2) else 0), hole, literal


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
