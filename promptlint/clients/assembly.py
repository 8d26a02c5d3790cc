"""Turns what a call sends into requests: one for each main way through its open branches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from promptlint.clients import history, markers, parameters
from promptlint.clients.client import Sending
from promptlint.clients.holes import judge_for, parts_of
from promptlint.clients.messages import Draft, Mark, Reader
from promptlint.config import Config
from promptlint.flow.evidence import Evidence, Judge
from promptlint.flow.text import literal
from promptlint.flow.values import Const, Unknown
from promptlint.flow.worlds import Gap, Piece, World, worlds
from promptlint.prompt import Block, Hole, Kind, Lifetime, Origin, Request, Status, Step, Text
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_SIDE_STEPS = 1200  # for the tools, and for the options: little of what builds them matters
_WORTH_A_LOOK = 1500  # characters after a parameter, from which it matters what callers pass for it
_NOTICE = 40  # characters
_ADVICE = "name the function that is given the prompt under `senders` in the config"


class Assembled(NamedTuple):
    request: Request
    passes_on: bool  # a whole message comes from the function's own parameters
    needs_callers: bool  # a parameter stands before something worth caching


def assemble(m: "Machine", sending: Sending, config: Config) -> Iterator[Assembled]:
    judge = Judge(m, {name: Lifetime[lifetime.upper()] for name, lifetime in config.lifetimes.items()})
    return (_request(world, judge, sending, config) for world in worlds(m))


def opaque(site: Site, cause: str) -> Request:
    return Request(site.span, (), status="opaque", reason=f"{cause}; {_ADVICE}", hidden_arguments=True)


def _drafts(world: World, judge: Judge, sending: Sending) -> list[Draft]:
    reader, at = Reader(world, judge), lambda name: sending.sites.get(name, sending.site)
    if sending.instructions:
        reader.content("instructions", "developer", sending.instructions, at("instructions"))
    if sending.system:
        reader.content("system", "system", sending.system, at("system"))
    if sending.messages and sending.api == "completion":
        reader.content("messages", "", sending.messages, at("messages"))
    elif sending.messages:
        reader.messages(sending.messages, at("messages"), sending.takes_text)
    tools = Reader(world, judge)
    if sending.tools:
        with world.m.allowing(_SIDE_STEPS):
            tools.tools(sending.tools, at("tools"))
    drafts = [draft for draft in (*tools.drafts, *reader.drafts) if draft.pieces or draft.history or draft.marks]
    if (
        sending.history_follows
        and _is_substantial(judge, drafts)
        and all(draft.section != "messages" for draft in drafts)
    ):
        drafts.append(Draft("messages", "history", sending.site))
    return drafts


def _is_substantial(judge: Judge, drafts: list[Draft]) -> bool:
    """Whether a text looks like a system prompt, rather than a notice that goes by that name."""
    pieces = [piece for draft in drafts for piece in draft.pieces]
    unknowns = (piece.value for piece in pieces if isinstance(piece, Gap) and isinstance(piece.value, Unknown))
    return _text_size(pieces) >= _NOTICE or any(judge.of(each).kind is Kind.INSTRUCTIONS for each in unknowns)


def _text_size(pieces: list[Piece]) -> int:
    return sum(len(str(piece.value)) for piece in pieces if isinstance(piece, Const))


def _model(world: World, sending: Sending) -> str | None:
    """The model's id. A default that was meant for another of the program's providers says nothing."""
    model = world.setting(sending.model)
    if model is None or sending.gateway or sending.assumed or literal(world.m, sending.model) is not None:
        return model
    family = next((name for name in ("claude", "gemini", "gpt") if name in model.lower()), None)
    expected = {"messages": "claude", "gemini": "gemini", "responses": "gpt"}.get(sending.api)
    is_foreign = family and expected and family != expected
    return None if is_foreign or (family == "claude" and sending.platform in ("openai", "azure")) else model


def _block(world: World, judge: Judge, draft: Draft, config: Config) -> Block:
    marked = tuple(markers.describe(world, judge, mark) for mark in draft.marks)
    span = draft.site.span
    if draft.role != "history":
        parts = parts_of(judge, draft.pieces, draft.site, config.samples, draft.role in ("system", "developer"))
        return Block(draft.section, draft.role, parts, span, draft.continues, marked)
    hole = Hole(Origin(Kind.HISTORY, "the conversation so far", span), Lifetime.SESSION, span)
    rewrites = tuple({each.span: each for each in history.rewrites(judge, draft)}.values()) if draft.history else ()
    return Block(
        "messages",
        "history",
        (hole,),
        span,
        False,
        marked or tuple(markers.set_in_place(world, judge, draft)),
        rewrites,
    )


def _request(world: World, first: Judge, sending: Sending, config: Config) -> Assembled:
    m = world.m
    drafts = _drafts(world, first, sending)
    undecided = list(world.open)
    judge = judge_for(first, drafts)
    blocks = tuple(_block(world, judge, draft, config) for draft in drafts)
    with m.allowing(_SIDE_STEPS):
        model = _model(world, sending) or config.model_for(sending.site.file.path)
    with m.allowing(_SIDE_STEPS):
        options = list(parameters.options_of(world, judge, sending.options, sending.sites, sending.site))
        found = [parameters.parameter(world, judge, *option) for option in options if option[0] != "cache_control"]
        found.append(parameters.tool_switch(judge, sending))
        url = sending.base_url and world.pick(sending.base_url)
        base_url = None if url is None or (isinstance(url, Const) and not url.value) else world.setting(url) or "?"
    top = next(
        (
            Mark("cache_control", given, site, given, (), ())
            for name, value, site in options
            if name == "cache_control" and not isinstance(given := world.pick(value), Const)
        ),
        None,
    )
    gaps = [
        [judge.of(piece.value) for piece in draft.pieces if isinstance(piece, Gap) and isinstance(piece.value, Unknown)]
        for draft in drafts
    ]
    hidden = [judge.of(each) for each in sending.hidden]
    lists = [judge.of(item.value) for draft in drafts for item in draft.history if item.spread]
    status, reason = _status(sending, drafts, blocks, [each for row in gaps for each in row] + lists)
    whole = [
        row[0]
        for draft, row in zip(drafts, gaps, strict=True)
        if row
        and draft.section != "tools"
        and sum(len(str(p.value)) for p in draft.pieces if isinstance(p, Const)) < 40
    ]
    unseen_blocks = any(
        draft.role == "system"
        and len(draft.pieces) == 1
        and row
        and row[0].lifetime is Lifetime.UNKNOWN
        and _may_be_blocks(draft)
        for draft, row in zip(drafts, gaps, strict=True)
    )
    is_script = m.frame_is_script and not any(not loop.retries for loop in m.context.loops)
    request = Request(
        sending.site.span,
        blocks,
        sending.api,
        sending.platform,
        base_url,
        model,
        tuple(filter(None, found)),
        top and markers.describe(world, judge, top),
        tuple(Step(call.site.span, "through this call") for call in m.context.calls),
        status,
        reason,
        sending.assumed,
        is_script,
        bool(sending.hidden)
        or status == "opaque"
        or unseen_blocks
        or all(draft.role == "history" for draft in drafts if draft.section == "messages")
        and not any(each.source and each.source.birth and each.source.birth.cause == "earlier" for each in lists),
        sending.gateway,
        sending.adds_markers,
        sending.retokenized
        and Step(sending.retokenized.span, "the rendered text is encoded with special tokens again here"),
    )
    passed = [
        *whole,
        *(hidden if status == "opaque" else []),
        *(lists if len(drafts) <= 2 or all(len(d.pieces) <= 1 for d in drafts) else []),
    ]
    world.open = undecided  # options don't make another prompt
    return Assembled(
        request,
        any(each.parameters for each in passed),
        _parameter_matters(drafts, gaps)
        or any(not hole.proven and hole.lifetime >= Lifetime.SESSION for hole in request.holes()),
    )


def _may_be_blocks(draft: Draft) -> bool:
    gap = draft.pieces[0]
    annotation = gap.value.annotation if isinstance(gap, Gap) and isinstance(gap.value, Unknown) else None
    return isinstance(gap, Gap) and not gap.stops and not (annotation and annotation[0].source == "str")


def _parameter_matters(drafts: list[Draft], gaps: list[list[Evidence]]) -> bool:
    after = 0
    for draft, row in zip(reversed(drafts), reversed(gaps), strict=True):
        after += _WORTH_A_LOOK * (draft.role == "history")
        found = reversed(row)
        for piece in reversed(draft.pieces):
            if isinstance(piece, Const):
                after += len(str(piece.value))
            elif isinstance(piece.value, Unknown) and next(found).parameters and after >= _WORTH_A_LOOK:
                return True
    return False


def _status(
    sending: Sending, drafts: list[Draft], blocks: tuple[Block, ...], gaps: list[Evidence]
) -> tuple[Status, str | None]:
    why = next((each.why for each in gaps if each.why), None)
    holes = [part for block in blocks for part in block.parts if isinstance(part, Hole)]
    has_text = any(isinstance(part, Text) for block in blocks for part in block.parts)
    is_carried = any(each.source and each.source.birth and each.source.birth.cause == "earlier" for each in gaps)
    spoken = [draft for draft in drafts if draft.section != "tools"]
    if (
        not has_text
        and not is_carried
        and all(draft.role == "history" for draft in spoken)
        and not any(block.rewrites for block in blocks)
    ):
        cause = why or (
            "its arguments are in a dict that can't be seen"
            if not spoken
            else "its messages come from code that could not be followed"
        )
        return "opaque", f"{cause}; {_ADVICE}"
    if why or sending.assumed:
        return (
            "partial",
            why or "its way to an SDK was not followed, so the default model is assumed; set `model` in the config",
        )
    if unknown := next((hole for hole in holes if hole.lifetime is Lifetime.UNKNOWN), None):
        return (
            "partial",
            f"nothing shows how often `{unknown.name or 'a value'}` changes; declare it under `lifetimes` in the config",
        )
    return ("partial", "some arguments are in a dict that can't be seen") if sending.hidden else ("resolved", None)
