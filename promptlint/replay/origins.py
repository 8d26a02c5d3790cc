"""Which line of the source made the difference that a log shows.

The analysis knows best, since it follows a value to where it enters the prompt. Where it sees nothing, the words before
the value are looked for in the source. Failing that, it is the recorded line that sent the request.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from promptlint.caching.model_ids import bare_id
from promptlint.caching.prefix import common_prefix_len
from promptlint.prompt import Hole, Kind, Request, Span, Text
from promptlint.replay.causes import Cause
from promptlint.replay.records import Frame
from promptlint.source.files import ProjectFiles, Unreadable

_SHORTEST_TEXT = 4
_SHORTEST_LABEL = 3
_LEAST_EVIDENCE = 8  # characters of a request's literal text that the logged prompt must hold
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".txt", ".md", ".prompt", ".prompty", ".tmpl", ".yaml", ".yml", ".toml")
_FIELD = r"""(?=\{|%[s(d]|\$[{\w]|["']+\s*(?:[+,]|$))"""  # where a value is filled in, or joined on
_LIKELY = {
    "clock": (Kind.CLOCK,),
    "id": (Kind.UUID, Kind.RANDOM),
    "number": (Kind.COUNTER, Kind.RANDOM),
    "order": tuple(kind for kind in Kind if kind.is_order),
}

Source = tuple[Span, Hole | None]


def source_of(cause: Cause, files: ProjectFiles, requests: Sequence[Request]) -> Source | None:
    """The place to repair, and the value there."""
    frames = cause.new.frames
    on_the_stack = [request for request in requests if any(_covers(request.span, frame) for frame in frames)]
    named = [request for request in requests if files.is_named(request.span.path)]
    fit = _best_fit(cause, on_the_stack) or _best_fit(cause, named) or _best_fit(cause, requests)
    sender = next((frame for frame in frames if frame.path in files), frames[0] if frames else None)
    sent = (Span(sender.path, sender.line, 1, sender.line, 1), None) if sender else None
    if fit is None:
        return _by_wording(cause, files) or sent
    request, hole, literal = fit
    if span := _setting(cause, request):
        return span, None
    if cause.difference is None or cause.kind == "history":
        return sent or (request.span, None)
    if hole:
        return hole.span, hole if cause.kind != "order" or hole.origin.kind.is_order else None
    return _by_wording(cause, files) or (sent if literal is None else None) or (literal or request.span, None)


def _covers(span: Span, frame: Frame) -> bool:
    return span.path == frame.path and span.line <= frame.line <= span.end_line


def _best_fit(cause: Cause, requests: Iterable[Request]) -> tuple[Request, Hole | None, Span | None] | None:
    """The request whose literal text fits the logged prompt best, with its value and its literal at the difference."""
    blocks, frames = cause.new.prompt.blocks, cause.new.frames
    text = "\0".join(block.text for block in blocks)
    change = cause.parting
    position = sum(len(block.text) + 1 for block in blocks[: change.index]) + change.offset if change else len(text)
    fitting, silent = [], {}
    for request in requests:
        found, missing, holes, literal = _align(request, text, position)
        same_model = request.model is not None and bare_id(request.model) == bare_id(cause.contract.model)
        places = (request.span, *(step.span for step in request.callers))
        shared_calls = sum(any(_covers(span, frame) for span in places) for frame in frames)
        hole = _likeliest(cause, holes, request)
        if found >= max(_LEAST_EVIDENCE, missing // 2):
            fitting.append(((shared_calls, found, same_model), (request, hole, literal)))
        elif not missing and (shared_calls if frames else same_model):
            is_plain = hole is not None and hole.origin.kind in _LIKELY.get(cause.kind, ())
            hole = hole if is_plain or not frames else None
            silent[request.span, hole] = request, hole, literal
    if fitting:
        return max(fitting, key=itemgetter(0))[1]
    # A request whose text can't be seen is known by its line or its model, if no other could be meant.
    return silent.popitem()[1] if len(silent) == 1 else None


def _align(request: Request, text: str, position: int) -> tuple[int, int, list[Hole], Span | None]:
    """How much of the request's literal text is there and is missing, and its values and literal at a position."""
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
    return found, missing, holes, literal


def _likeliest(cause: Cause, holes: list[Hole], request: Request) -> Hole | None:
    likely = _LIKELY.get(cause.kind, ())
    if cause.kind == "order":  # an order's hole stands before the items, which may be literal text
        holes = [*holes, *(hole for hole in request.holes() if hole.origin.kind in likely)]
    return max(
        holes, key=lambda hole: (hole.origin.kind in likely, hole.lifetime, hole.origin.kind.is_generated), default=None
    )


def _setting(cause: Cause, request: Request) -> Span | None:
    """The window, parameter or marker that a cause is about."""
    if cause.kind == "history":
        return next((rewrite.span for block in request.blocks for rewrite in block.rewrites), None)
    if cause.kind == "parameter" and (parameter := request.parameter(cause.subject)):
        return parameter.span
    markers = [marker.span for block in request.blocks for marker in block.markers]
    return markers[-1] if cause.kind == "marker" and markers else None


def _by_wording(cause: Cause, files: ProjectFiles) -> Source | None:
    """The one place in the source where the words before the value are followed by a field."""
    if cause.difference is None or cause.kind in ("history", "tools"):
        return None
    start = cause.difference.start
    lead = cause.difference.parting.text[max(start - 60, 0) : start]
    words = lead.rstrip().rpartition("\n")[2]
    if len(words) < _SHORTEST_LABEL:
        return None
    pattern = re.compile(re.escape(words[-_SHORTEST_LABEL:]) + r"(?=(?:\s|\\n)*+" + _FIELD + ")", re.MULTILINE)
    on_the_stack = {frame.path for frame in cause.new.frames}
    places = []
    for path, text in _texts(files, on_the_stack):
        for match in pattern.finditer(text):
            before = text[max(match.end() - len(words), 0) : match.end()]
            length = common_prefix_len(before[::-1], words[::-1])
            # The words may begin with another value, so it is enough that the literal's own part is there.
            if length == len(words) or (length >= _LEAST_EVIDENCE and before[-length - 1 : -length] in "}\"'"):
                places.append(((length, path in on_the_stack), path, text.count("\n", 0, match.end()) + 1))
    places.sort(reverse=True)
    if not places or (len(places) > 1 and places[0][0] == places[1][0]):
        return None
    _, path, number = places[0]
    cell, line = files.locate(path, number)
    return Span(path, line, 1, line, 1, cell=cell), None


def _texts(files: ProjectFiles, on_the_stack: set[str]) -> Iterator[tuple[str, str]]:
    for path in (*files.python, *(path for path in files.others if path.endswith(_TEMPLATES))):
        if path in on_the_stack or not files.skips(path):
            try:
                yield path, files.read(path)
            except Unreadable:
                continue
