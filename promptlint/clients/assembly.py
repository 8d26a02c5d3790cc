"""Turns what a call sends into requests: one for each main way through its open branches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from promptlint.clients import history, markers, parameters
from promptlint.clients.client import Sending
from promptlint.clients.holes import judge_for, parts_of
from promptlint.clients.messages import Draft, Reader, with_transcript
from promptlint.clients.visibility import Visibility
from promptlint.config import Config
from promptlint.flow.judge import Judge
from promptlint.flow.text import literal
from promptlint.flow.values import Const
from promptlint.flow.worlds import World, worlds
from promptlint.prompt import Block, Hole, Kind, Lifetime, Origin, Request, Step
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_SIDE_STEPS = 1200  # each for the tools, the model and the options: little of what builds them matters
_NOTICE = 40  # characters; a system text under this is not taken to open a conversation


class Assembled(NamedTuple):
    request: Request
    passes_on: bool = False  # a whole message comes from the function's own parameters
    needs_callers: bool = False  # what callers pass could change a verdict


def assemble(m: "Machine", sending: Sending, config: Config) -> Iterator[Assembled]:
    judge = Judge(m, {name: Lifetime[lifetime.upper()] for name, lifetime in config.lifetimes.items()})
    for world in worlds(m):
        drafts = _drafts(world, judge, sending)
        in_the_prompt = list(world.open)
        yield _request(world, judge_for(judge, drafts), sending, drafts, config)
        world.open = in_the_prompt  # a branch in the options makes no other prompt


def _drafts(world: World, judge: Judge, sending: Sending) -> list[Draft]:
    def at(field: str) -> Site:
        return sending.sites.get(field, sending.site)

    reader, tools = Reader(world, judge), Reader(world, judge)
    if sending.instructions:
        reader.content("instructions", "developer", sending.instructions, at("instructions"))
    if sending.system:
        reader.content("system", "system", sending.system, at("system"))
    if sending.messages and sending.api == "completion":
        reader.content("messages", "", sending.messages, at("messages"))
    elif sending.messages:
        reader.messages(sending.messages, at("messages"), sending.takes_text)
    if sending.tools:
        with world.m.allowing(_SIDE_STEPS):
            tools.tools(sending.tools, at("tools"))
    drafts = [
        draft
        for draft in (*tools.drafts, *with_transcript(judge, reader.drafts))
        if draft.pieces or draft.history or draft.marks
    ]
    if sending.hidden and not sending.messages:
        drafts.append(Draft("messages", "history", sending.site))  # they must be among the hidden arguments
    elif sending.history_follows and all(draft.section != "messages" for draft in drafts):
        instructs = any(judge.of(value).kind is Kind.INSTRUCTIONS for draft in drafts for value in draft.unknowns)
        if instructs or sum(draft.size for draft in drafts) >= _NOTICE:
            drafts.append(Draft("messages", "history", sending.site))
    return drafts


def _request(world: World, judge: Judge, sending: Sending, drafts: list[Draft], config: Config) -> Assembled:
    m, retokenized = world.m, sending.retokenized
    blocks = tuple(_block(world, judge, draft, config) for draft in drafts)
    with m.allowing(_SIDE_STEPS):
        model, base_url = _model(world, sending), _base_url(world, sending)
    with m.allowing(_SIDE_STEPS):
        options = parameters.read(world, judge, sending, any(block.is_history for block in blocks))
    seen = Visibility(judge, sending, drafts, blocks)
    request = Request(
        sending.site.span,
        blocks,
        api=sending.api,
        platform=sending.platform,
        base_url=base_url,
        model=model or config.model_for(sending.site.file.path),
        parameters=options,
        top_marker=markers.top_level(world, judge, sending),
        callers=tuple(Step(call.site.span, "through this call") for call in m.context.calls),
        status=seen.status,
        reason=seen.reason,
        assumed=sending.assumed,
        sends_once=m.frame_is_script and all(loop.retries for loop in m.context.loops),
        hidden_arguments=seen.may_hide_markers,
        gateway=sending.gateway,
        adds_markers=sending.adds_markers,
        retokenized=Step(retokenized.span, "the text is encoded with special tokens again here")
        if retokenized
        else None,
    )
    has_open_key = any(isinstance(part, Hole) for each in options if "cache" in each.name for part in each.parts)
    return Assembled(request, seen.passes_on, seen.needs_callers or has_open_key)


def _block(world: World, judge: Judge, draft: Draft, config: Config) -> Block:
    marked, span = tuple(markers.describe(world, judge, mark) for mark in draft.marks), draft.site.span
    if draft.role != "history":
        parts = parts_of(judge, draft.pieces, draft.site, config.samples, draft.role or draft.section)
        return Block(draft.section, draft.role, parts, span, draft.continues, marked)
    hole = Hole(Origin(Kind.HISTORY, "the conversation so far", span), Lifetime.SESSION, span)
    rewrites = history.rewrites(judge, draft) if draft.history else ()
    # Which of its messages are marked can't be seen, so those that don't repeat count as one.
    marked = (
        tuple({each.span: each for each in marked if each.repeats}.values())
        or marked[:1]
        or markers.set_in_place(judge)
    )
    return Block("messages", "history", (hole,), span, markers=marked, rewrites=rewrites)


def _model(world: World, sending: Sending) -> str | None:
    """The model's id. A default that was meant for another of the program's providers says nothing."""
    model = world.setting(sending.model)
    if model is None or sending.gateway or sending.assumed or literal(world.m, sending.model) is not None:
        return model
    family = next((name for name in ("claude", "gemini", "gpt") if name in model.lower()), None)
    expected = {"messages": "claude", "gemini": "gemini", "responses": "gpt"}.get(sending.api)
    is_foreign = family and expected and family != expected
    return None if is_foreign or (family == "claude" and sending.platform in ("openai", "azure")) else model


def _base_url(world: World, sending: Sending) -> str | None:
    url = world.pick(sending.base_url) if sending.base_url else None
    return None if url is None or (isinstance(url, Const) and not url.value) else world.setting(url) or "?"
