"""Turns what a call sends into requests: one for each main way through its open branches."""

import posixpath
from collections.abc import Hashable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from promptlint.config import Config
from promptlint.hints import suggests
from promptlint.interpreter.values import Const
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.lifetimes.state import USAGE
from promptlint.prompt import Block, Grade, Hole, Kind, Lifetime, Origin, Request, Step
from promptlint.requests import history, markers, parameters
from promptlint.requests.client import Sending
from promptlint.requests.delivery import as_delivered
from promptlint.requests.holes import analysis_for, parts_of
from promptlint.requests.messages import Draft, Reader, with_transcript
from promptlint.requests.scenarios import Gap, Piece, Scenario, scenarios
from promptlint.requests.visibility import Visibility
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_NOTICE = 200  # characters; a system text under this is not taken to open a conversation
_TELLING_TEXT = 12  # characters


class Assembled(NamedTuple):
    request: Request
    open_parameters: frozenset[str] = frozenset()  # callers pass a whole message, a key or a flag for these
    early_parameters: frozenset[str] = frozenset()  # and for these, a value that comes before much else


class Covered(NamedTuple):
    """What the requests of one function have shown so far."""

    parts: set[Hashable]
    notable: set[Hashable]


def assemble(vm: "Interpreter", sending: Sending, config: Config, covered: Covered) -> list[Assembled]:
    """An assumed request needs a part that is new."""
    analysis = LifetimeAnalysis(vm, {name: Lifetime[lifetime.upper()] for name, lifetime in config.lifetimes.items()})
    found, before = list[Assembled](), frozenset(covered.parts)

    def read(scenario: Scenario) -> list[Piece]:
        drafts = _drafts(scenario, analysis, sending)
        parts, in_the_prompt = set(_parts_of(drafts, sending)), list(scenario.passed)
        if not (sending.assumed and parts <= before):
            found.append(_request(scenario, analysis_for(analysis, drafts), sending, drafts, config))
        covered.parts.update(parts)
        scenario.passed = in_the_prompt  # a branch in the options makes no other prompt
        histories = [Gap(item.value, (), True) for draft in drafts for item in draft.history]
        return [*(piece for draft in drafts for piece in draft.pieces), *histories]

    seen = covered.notable if sending.assumed else set()
    scenarios(analysis, read, seen)
    covered.notable.update(seen)
    return found


def _parts_of(drafts: list[Draft], sending: Sending) -> Iterator[Hashable]:
    for draft in drafts:
        yield from ["history"] if draft.role == "history" and draft.history else []
        for piece in draft.pieces:
            if isinstance(piece, Gap):
                yield getattr(piece.value, "site", None)
            elif piece.site and len(str(piece.value)) >= _TELLING_TEXT:
                yield piece.site.file, piece.site.start
    yield from (sending.sites.get(name) for name in sending.options if "cache_key" in name)


def _drafts(scenario: Scenario, analysis: LifetimeAnalysis, sending: Sending) -> list[Draft]:
    def at(field: str) -> Site:
        return sending.sites.get(field, sending.site)

    reader, tools = Reader(scenario, analysis), Reader(scenario, analysis)
    if sending.instructions:
        reader.content("instructions", "developer", sending.instructions, at("instructions"))
    if sending.system:
        reader.content("system", "system", sending.system, at("system"))
    if sending.messages and sending.api == "completion":
        reader.content("messages", "", sending.messages, at("messages"))
    elif sending.messages:
        reader.messages(sending.messages, at("messages"), sending.takes_text)
    if sending.tools:
        tools.tools(sending.tools, at("tools"))
    drafts = [
        draft
        for draft in (*tools.drafts, *with_transcript(analysis, reader.drafts))
        if draft.pieces or draft.history or draft.marks
    ]
    if sending.hidden and not sending.messages:
        drafts.append(Draft("messages", "history", sending.site, grade=Grade.ASSUMED))  # among the hidden arguments
    elif all(draft.role != "history" for draft in drafts) and (
        at_least := _history_may_follow(analysis, sending, drafts)
    ):
        drafts.insert(at_least, Draft("messages", "history", sending.site, grade=Grade.SUGGESTED))
    if (
        suggests("summary", f"{posixpath.basename(sending.site.file.path)} {sending.site.span.scope}")
        and sending.assumed
    ):
        for draft in drafts:
            draft.grade = Grade.ASSUMED if draft.role == "history" else draft.grade  # it is summarised once
    return drafts


def _history_may_follow(analysis: LifetimeAnalysis, sending: Sending, drafts: list[Draft]) -> int:
    """After how many drafts an unseen history is taken to come; 0 if none is."""
    head = list(takewhile(lambda draft: draft.section != "messages", drafts))
    found = [analysis.of(value) for draft in head for value in draft.unknowns]
    if sending.assumed and any(each.description == USAGE for each in found):
        return len(head)  # earlier calls were earlier turns
    instructs = any(each.kind is Kind.INSTRUCTIONS for each in found) or sum(draft.size for draft in head) >= _NOTICE
    openings = (piece for draft in head for piece in draft.pieces[:1] if isinstance(piece, Const))
    if sending.assumed and any(str(each.value).startswith("{") for each in openings):
        return 0  # a record of an event
    is_open = len(head) == len(drafts) or sending.keeps_turn
    return len(head) if sending.history_follows and instructs and is_open else 0


def _request(
    scenario: Scenario, analysis: LifetimeAnalysis, sending: Sending, drafts: list[Draft], config: Config
) -> Assembled:
    vm, retokenized = scenario.vm, sending.retokenized
    blocks = tuple(_block(scenario, analysis, draft, config) for draft in drafts)
    blocks = history.with_hoisting(
        analysis, drafts, history.with_opening_settled(analysis, drafts, blocks), sending.system is None
    )
    options = parameters.read(scenario, analysis, sending, any(block.is_history for block in blocks))
    seen = Visibility(analysis, sending, drafts, blocks)
    request = Request(
        sending.site.span,
        blocks,
        parameters=options,
        top_marker=markers.top_level(scenario, analysis, sending),
        callers=tuple(Step(call.site.span, "through this call") for call in vm.context.calls),
        status=seen.status,
        reason=seen.reason,
        assumed=sending.assumed,
        grade=sending.grade,
        sends_once=vm.frame_is_script and all(loop.retries for loop in vm.context.loops),
        hidden_arguments=seen.may_hide_markers,
        retokenized=Step(retokenized.span, "the text is encoded with special tokens again here")
        if retokenized
        else None,
    )
    return Assembled(as_delivered(request, scenario, sending, config), seen.open_parameters, seen.early_parameters)


def _block(scenario: Scenario, analysis: LifetimeAnalysis, draft: Draft, config: Config) -> Block:
    marked, span = tuple(markers.describe(scenario, analysis, mark) for mark in draft.marks), draft.site.span
    if draft.role != "history":
        parts = parts_of(analysis, draft.pieces, draft.site, config.samples, draft.role or draft.section)
        return Block(draft.section, draft.role, parts, span, draft.continues, marked)
    hole = Hole(Origin(Kind.HISTORY, "the conversation so far", span), Lifetime.SESSION, span)
    rewrites = history.rewrites(analysis, draft) if draft.history else ()
    # Which of its messages are marked can't be seen, so those that don't repeat count as one.
    marked = (
        tuple({each.span: each for each in marked if each.repeats}.values())
        or marked[:1]
        or markers.set_in_place(analysis)
    )
    return Block(
        "messages",
        "history",
        (hole,),
        span,
        markers=marked,
        rewrites=rewrites,
        grade=draft.grade,
        is_made_here=history.is_made_here(draft),
    )
