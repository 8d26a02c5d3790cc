"""Decides what varies between two requests, and turns each gap into a hole with its lifetime and its trace."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import cast

from msgspec.structs import replace

from promptlint.hints import Meaning, meaning, split, suggests
from promptlint.index.effects import reachable
from promptlint.index.module import Module
from promptlint.interpreter import windows
from promptlint.interpreter.conversations import is_history
from promptlint.interpreter.logic import size
from promptlint.interpreter.text import leaves, literal
from promptlint.interpreter.values import Const, Items, Loop, Placed, Unknown, Value
from promptlint.lifetimes import state
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.lifetimes.evidence import Evidence
from promptlint.prompt import Grade, Hole, Kind, Lifetime, Origin, Part, Span, Step, Text
from promptlint.requests.messages import Draft
from promptlint.requests.scenarios import Gap, Piece, Possible
from promptlint.source import ir
from promptlint.source.site import Site

_MUCH_TEXT = 1500  # characters
_SHORT_EXPRESSION = 40
_PLACEHOLDER = re.compile(r"\{+ *([\w.]+) *\}+")
_ORDERS = {
    Kind.SET_ORDER: ("the order of a set", Lifetime.PROCESS),
    Kind.LISTING_ORDER: ("the order of a directory listing", Lifetime.PROCESS),
    Kind.COMPLETION_ORDER: ("the order in which tasks finish", Lifetime.REQUEST),
    Kind.SHUFFLE: ("a random order", Lifetime.REQUEST),
}


def analysis_for(first: LifetimeAnalysis, drafts: Sequence[Draft]) -> LifetimeAnalysis:
    """A judge that knows what the shape of the request says about its values."""
    gaps = [(draft, cast(Unknown, gap.value), _evidence(first, gap)) for draft in drafts for gap in draft.gaps]
    history = next((draft for draft in drafts if draft.role == "history"), None)
    question = [(value, found) for draft, value, found in gaps if draft is drafts[-1] and draft.role in ("user", "")]
    varying: set[Unknown] = set()
    if len(question) == 1 and drafts[-1].is_bare:
        varying = _suspects(*question[0], surely=True)
    elif (
        not history
        and drafts
        and drafts[-1].section == "messages"
        and all(each.lifetime < Lifetime.REQUEST for *_, each in gaps)
    ):
        # Something must vary, or the request would be pointless: at the latest, the last value that can.
        able = [
            (value, found) for draft, value, found in gaps if found.candidates or _is_unexplained(draft, value, found)
        ]
        if (
            able and _text_after(drafts, able[-1][0]) >= _MUCH_TEXT
        ):  # then any of them is too early: blame the likeliest
            able = [each for each in able if meaning(each[0].name) in (Meaning.QUESTION, Meaning.MATERIAL)] or able
        varying = _suspects(*able[-1]) if able else set()
        varying = varying or {value for _, value, found in gaps if _is_a_transcript(found)}
    sending = _sending_loop(first, [found for *_, found in gaps], history)
    keys = frozenset(key for value in varying for key in first.of(value).candidates) - varying
    return first.knowing(frozenset(varying), sending, keys) if varying or sending else first


def _is_a_transcript(found: Evidence) -> bool:
    """Whether a value is a line of a conversation that the caller gives."""
    return bool(found.loops) and not found.parameters.isdisjoint(found.histories)


def _text_after(drafts: Sequence[Draft], value: Unknown) -> int:
    pieces = reversed([piece for draft in drafts for piece in draft.pieces])
    after = takewhile(lambda piece: not isinstance(piece, Gap) or piece.value is not value, pieces)
    return sum(size(piece) for piece in after if isinstance(piece, Const))


def _is_unexplained(draft: Draft, value: Unknown, found: Evidence) -> bool:
    has_no_evidence = found.lifetime is Lifetime.UNKNOWN and found.kind is Kind.UNKNOWN and not found.parameters
    return draft.role == "user" and has_no_evidence and meaning(value.name) is not Meaning.IDENTITY


def _suspects(value: Unknown, found: Evidence, surely: bool = False) -> set[Unknown]:
    """What must vary for this value to vary."""
    if (found.lifetime is not Lifetime.UNKNOWN and found.grade is Grade.SHOWN) or found.kind is Kind.INSTRUCTIONS:
        return set()
    is_member = value.owner is not None and value.arguments is None
    if len(found.candidates) == 1 and not is_member:
        return {value, *found.candidates}
    return {value} if found.candidates or surely else set()


def _sending_loop(analysis: LifetimeAnalysis, gaps: list[Evidence], history: Draft | None) -> Loop | None:
    """The innermost loop whose rounds send different requests, unless the conversation is older than it."""
    carried: list[Loop | None] = []
    for item in history.history[:1] if history else ():
        lists = (
            [item.value]
            if item.spread
            else [each.over for each in item.entries if isinstance(each, Loop) and each.over][:1]
        )
        for found in map(analysis.of, lists):
            provenances = [source.provenance for source in found.histories if not source.made_of] or [None]
            carried += [
                provenance.loop if provenance and provenance.cause == "earlier" else None for provenance in provenances
            ]
    if None in carried and not any(carried):
        return None
    fresh = [found.source.provenance for found in gaps if found.lifetime is Lifetime.REQUEST and found.source]
    for loop in reversed(analysis.context.loops):
        varies = any(loop in found.loops for found in gaps) or any(
            provenance and loop in provenance.context.loops for provenance in fresh
        )
        if not loop.retries and (loop in carried or varies):
            return loop
    return None


def parts_of(
    analysis: LifetimeAnalysis, pieces: Sequence[Piece], site: Site, samples: Mapping[str, str], role: str = "user"
) -> tuple[Part, ...]:
    parts: list[Part] = []
    for piece in pieces:
        if not isinstance(piece, Const):
            parts += filter(None, [_hole(analysis, piece, site, samples, role, is_whole=len(pieces) == 1)])
        elif text := str(piece.value).encode(errors="replace").decode():
            span, last = piece.site.span if piece.site else None, parts[-1] if parts else None
            # Separators and the pieces of one line have no place of their own.
            is_sure, branches = not isinstance(piece, Possible), getattr(piece, "branches", 0)
            if (
                isinstance(last, Text)
                and last.sure == is_sure
                and (not span or not last.span or len(text) < 4 or _line(span) == _line(last.span))
            ):
                parts[-1] = Text(
                    last.text + text,
                    last.span or span,
                    is_sure,
                    last.branches if len(last.text) > len(text) else branches,
                )
            else:
                parts.append(Text(text, span, is_sure, branches))
    return tuple(parts)


def _line(span: Span) -> tuple[str, int]:
    return span.path, span.line


def _stops(gap: Gap) -> list[Step]:
    steps = []
    for stop in reversed(gap.stops):
        steps += [Step(stop.passed_at.span, "it is passed to the template here")] if stop.passed_at else []
        steps.append(Step(stop.site.span, "it is written into the text here"))
    return list(dict.fromkeys(steps))


def _is_a_conversation(analysis: LifetimeAnalysis, values: tuple[Value, ...]) -> bool:
    known = (analysis.vm.peek(each) for each in values)
    return any(isinstance(each, Items) or is_history(analysis.vm, each) for each in known)


def _comes_with_a_request(value: Unknown, found: Evidence) -> bool:
    """The fields of a request's object, other than its question, are mostly those of the last one."""
    provenance = found.source and found.source is not value and found.source.provenance
    return bool(found.kind is Kind.DATA and provenance and provenance.cause == "parameter")


def _from_a_store(analysis: LifetimeAnalysis, value: Unknown, place: Site) -> Evidence | None:
    store = state.store_behind(analysis.vm, place)
    description = f"what is read from `{store}`, which each turn writes to,"
    return Evidence(Lifetime.REQUEST, Kind.DATA, value, description, grade=Grade.SUGGESTED) if store else None


def _is_read_from_a_file(analysis: LifetimeAnalysis, value: Unknown) -> bool:
    def inputs(whole: Unknown) -> list[Unknown]:
        parts = (each for given in whole.inputs[:1] for each, _ in leaves(analysis.vm, given, lambda _: False))
        return [each for each in parts if isinstance(each, Unknown)]

    return any(each.name == "read_text" for each in reachable(value, inputs))


def _by_default(analysis: LifetimeAnalysis, value: Unknown, found: Evidence) -> Evidence:
    """With no evidence, a thing's state may last one request, and what a system prompt is made for one session."""
    if _is_read_from_a_file(analysis, value):
        return replace(found, kind=Kind.INSTRUCTIONS, grade=Grade.ASSUMED)
    if found.loops and not found.histories and value.owner and suggests("live", "".join(split(value.name)[-1:])):
        return Evidence(Lifetime.REQUEST, Kind.DATA, value, f"`{value.name}`", grade=Grade.ASSUMED)
    if value in found.parameters and (
        value.default is None or (type(value.default) is Const and value.default.value is None)
    ):
        return replace(found, lifetime=Lifetime.SESSION, kind=Kind.DATA, grade=Grade.ASSUMED)
    return found


def _place(analysis: LifetimeAnalysis, gap: Gap, site: Site) -> Site:
    """Where a value enters the text; if every section goes through that place, where this one is added."""
    vm, stop = analysis.vm, gap.stops[-1] if gap.stops else None
    is_in_code = stop and isinstance(stop.site, ir.Expr) and isinstance(stop.site.file, Module)
    if (
        stop
        and is_in_code
        and isinstance(gap.value, Unknown)
        and analysis.of(gap.value).loops - set(analysis.context.loops)
    ):
        # An element is one of a list that a helper lays out. What the user can move is the whole.
        outer = [each for each in gap.stops if each.site.span.scope != stop.site.span.scope]
        if outer and _expression(outer[-1].site) and size(vm.peek(outer[-1].value)) < _MUCH_TEXT:
            return outer[-1].site
    if stop and len(vm.written_at.get(stop.site, ())) > 2:
        builder = stop.site.span.scope.partition(".")[0]
        passed = (at for value, at in reversed(vm.passed) if vm.peek(value) is gap.value)
        return next((at for at in passed if at.span.scope.partition(".")[0] != builder), stop.site)
    return stop.site if stop else site


def _expression(place: Site) -> str:
    """The short expression, or the name of the placeholder, that is written into a text at a place."""
    node = getattr(place, "value", place)
    if not isinstance(place.file, Module) or not isinstance(node, ir.Expr):
        return found[1] if (found := _PLACEHOLDER.fullmatch(place.source)) else ""
    is_field = node is not place and len(node.source) <= _SHORT_EXPRESSION and "\n" not in node.source
    name = ir.dotted(node)
    return name if name and "<" not in name else node.source if is_field else ""


def _dumps(stop: Placed) -> bool:
    calls = (getattr(each, "value", each) for each in (stop.site, stop.passed_at))
    return any(isinstance(each, ir.Call) and ir.dotted(each.callee).endswith("dumps") for each in calls)


def _evidence(analysis: LifetimeAnalysis, gap: Gap) -> Evidence:
    assert isinstance(gap.value, Unknown)
    found = analysis.of(gap.value)
    if found.kind in (Kind.CLOCK, Kind.UUID) and gap.path and any(map(_dumps, gap.stops)):
        return Evidence(Lifetime.UNKNOWN, source=gap.value)  # the stamp of a record that stands in for a stored one
    return found


def _is_rare(analysis: LifetimeAnalysis, gap: Gap) -> bool:
    """Whether a value is there only once a budget is used up."""
    context = analysis.vm.narrowed(gap.path)
    return context is not None and windows.waits_for_budget(analysis.vm, context, analysis.context)


def _hole(
    analysis: LifetimeAnalysis, gap: Gap, site: Site, samples: Mapping[str, str], role: str, *, is_whole: bool
) -> Hole | None:
    value = gap.value
    if isinstance(value, Loop):
        assert value.order and value.order_context
        description, lifetime = _ORDERS[value.order]
        span = (value.sort_at or value.site).span
        trace = (Step(span, "it is iterated here"), *_stops(gap))
        return Hole(
            Origin(value.order, description, value.site.span),
            analysis.lasting(lifetime, value.order_context),
            span,
            trace=trace,
            proven=gap.proven,
            through=gap.through,
            branches=len(gap.path),
        )
    assert isinstance(value, Unknown)
    found = _evidence(analysis, gap)
    if gap.selects and (found.lifetime is not Lifetime.REQUEST or found.kind is Kind.UUID):
        return None
    if (
        windows.is_length(value)
        and _is_a_conversation(analysis, value.inputs)
        and found.histories
        and not found.windows
        and not found.loops
    ):
        found = Evidence(Lifetime.REQUEST, Kind.COUNTER, value, "the length of the conversation", grade=Grade.SUGGESTED)
    if found.lifetime is Lifetime.REQUEST and found.kind is Kind.COUNTER and _is_rare(analysis, gap):
        found = found.at_most(Lifetime.SESSION)
    if role in ("system", "developer") and not found.from_question and _comes_with_a_request(value, found):
        found = found.at_most(Lifetime.SESSION)
    if (found.lifetime, found.kind) == (Lifetime.UNKNOWN, Kind.UNKNOWN) and gap.stops and not found.histories:
        found = _from_a_store(analysis, value, gap.stops[0].site) or found
    if (
        found.kind.is_generated
        and not gap.stops
        and role != "tools"
        and value.site.file is not (found.source or value).site.file
    ):
        found = replace(found, proven=False)  # a whole message that unseen code made, with a time or an id to hand
    if (found.lifetime, found.kind, role) == (Lifetime.UNKNOWN, Kind.UNKNOWN, "system") and gap.stops:
        found = _by_default(analysis, value, found)
    if role in ("system", "developer") and found.source and found.source.path == "reply" and not analysis.context.loops:
        found = replace(found, grade=Grade.SUGGESTED)  # it may be written in once, or on a way of failure
    source, kind = found.source or value, found.kind
    if kind is Kind.UNKNOWN and found.lifetime >= Lifetime.SESSION:
        kind = Kind.DATA
    elif is_whole and role in ("system", "developer") and found.lifetime <= Lifetime.UNKNOWN:
        kind = Kind.INSTRUCTIONS
    if role == "tools" and kind is Kind.DATA and not found.is_picked_by_the_question:
        found = found.at_most(Lifetime.SESSION)  # tools that come with a request are mostly those of the last one
    name = value.alias or value.name or source.name
    sample = next((samples[each] for each in (name, value.name, source.name) if each in samples), None)
    if sample is None and value.default and found.lifetime is Lifetime.REQUEST:
        sample = literal(analysis.vm, value.default) or None
    calls = (
        source.provenance.context.calls[len(analysis.context.calls) :][-2:]
        if source.provenance and kind.is_generated
        else ()
    )
    steps = _stops(gap) or [Step(site.span, "it goes into the prompt here")]
    derived = (
        [Step(value.site.span, f"`{name}` is made from it here")]
        if name and value is not source and value.site.span.line != source.site.span.line
        else []
    )
    trace = (*derived, *steps, *(Step(call.site.span, "that is called here") for call in reversed(calls)))
    place = _place(analysis, gap, site) if kind is Kind.DATA else gap.stops[-1].site if gap.stops else site
    if all(step.span != place.span for step in trace):
        trace = (Step(place.span, "it is added here"), *trace)
    origin = Origin(kind, found.description if found.description.strip("`") else "a value", source.site.span)
    return Hole(
        origin,
        found.lifetime,
        place.span,
        name,
        trace,
        sample,
        gap.proven and found.proven and not (source.path == "reply" and suggests("summary", steps[0].span.scope)),
        found.grade,
        expression=_expression(place),
        through=gap.through or found.through,
        branches=len(gap.path),
        transcript_of=min((each.site.span for each in found.histories), default=None) if found.loops else None,
    )
