"""What a history does to a request: whether its early messages are rewritten, and how long its opening lasts."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.interpreter import windows
from promptlint.interpreter.loops import has_notices
from promptlint.interpreter.values import (
    MISSING,
    Choice,
    Concat,
    Context,
    Deferred,
    Entry,
    Guard,
    Item,
    Loop,
    Test,
    Unknown,
    Value,
    constant,
)
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.lifetimes.evidence import Evidence, combine
from promptlint.prompt import MARKERS, Block, Grade, Hole, Kind, Lifetime, Part, Rewrite, Step
from promptlint.requests.messages import Draft, field_of
from promptlint.requests.scenarios import Gap
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_CONTENT = ("content", "text", "output", "parts")
_MAX_CONDITIONS = 10


def rewrites(analysis: LifetimeAnalysis, draft: Draft) -> tuple[Rewrite, ...]:
    """One for each function: several cuts or edits in one are repaired together."""
    found: dict[object, Rewrite] = {}
    for rewrite in (*_windows(analysis, draft), *_edited_copies(analysis, draft), *_edits_in_place(analysis)):
        found.setdefault((rewrite.span.path, rewrite.span.scope, rewrite.kind), rewrite)
    return tuple(found.values())


def is_made_here(draft: Draft) -> bool:
    """Whether a history is only what a loop that sends has added to a list."""
    provenances = (getattr(item.value, "provenance", None) if item.spread else None for item in draft.history)
    rounds = (each.loop if each and each.cause == "earlier" else None for each in provenances)
    loops = ([loop] if loop else item.repetitions for loop, item in zip(rounds, draft.history, strict=True))
    return bool(draft.history) and all(any(loop.sends for loop in each) for each in loops)


def with_opening_settled(
    analysis: LifetimeAnalysis, drafts: list[Draft], blocks: tuple[Block, ...]
) -> tuple[Block, ...]:
    """What opens a conversation is new only when that conversation is, so it strands no history."""
    end = next((number for number, draft in enumerate(drafts) if draft.history), 0)
    items = drafts[end].history if end else []
    grew_here = bool(items) and all(any(loop.sends for loop in item.repetitions) for item in items)
    lists = (each for item in items for each in ([item.value] if item.spread else item.repetitions[:1]))
    found = _evidence(analysis, lists)
    owners = {parameter.site.span for parameter in found.parameters}
    bearer = (
        found.source.site.span if found.source and found.kind is Kind.DATA and found.source.path != "reply" else None
    )

    def settled(block: Block, part: Part) -> Part:
        if not isinstance(part, Hole) or part.lifetime is not Lifetime.REQUEST:
            return part
        comes_with_it = part.origin.span == bearer or (part.grade is not Grade.SHOWN and part.origin.span in owners)
        return (
            replace(part, lifetime=Lifetime.SESSION) if comes_with_it or (grew_here and block.role == "user") else part
        )

    head = (replace(block, parts=tuple(settled(block, part) for part in block.parts)) for block in blocks[:end])
    return (*head, *blocks[end:])


def with_hoisting(
    analysis: LifetimeAnalysis, drafts: list[Draft], blocks: tuple[Block, ...], is_a_message: bool
) -> tuple[Block, ...]:
    """A history's system messages may be gathered at the front. An API with a `system` field leaves no other way."""
    gaps = (piece for draft in drafts if draft.section == "system" for piece in draft.pieces if isinstance(piece, Gap))
    for gap in (each for each in gaps if any(_picks_notices(analysis.vm, guard) for guard in each.path)):
        loops = analysis.of(gap.value).loops if isinstance(gap.value, Unknown) else ()
        for loop in sorted(loops, key=lambda each: each.site.start):
            is_shown = has_notices(loop.over)
            if (
                loop.over
                and (over := analysis.of(loop.over)).histories
                and not (over.loops or loop.breaks)
                and (is_shown or is_a_message)
            ):
                hoist = Rewrite("hoist", loop.site.span, proven=is_shown)
                return tuple(
                    replace(each, rewrites=(*each.rewrites, hoist)) if each.is_history else each for each in blocks
                )
    return blocks


def _picks_notices(vm: "Interpreter", guard: Guard) -> bool:
    if isinstance(guard.cond.subject, Deferred) and isinstance(test := vm.resolve(guard.cond.subject), Test):
        return _picks_notices(vm, test.guard if guard.holds else test.guard.negated)
    is_in_a_part = any(_picks_notices(vm, each) for each in guard.cond.both or ())
    return guard.holds and (constant(guard.cond.equals) == "system" or is_in_a_part)


def _evidence(analysis: LifetimeAnalysis, things: Iterable[Entry | Value]) -> Evidence:
    values = (
        each.cond.subject if isinstance(each, Guard) else each.over if isinstance(each, Loop) else each
        for each in things
    )
    return combine(analysis.of(value) for value in values if value)


def _windows(analysis: LifetimeAnalysis, draft: Draft) -> Iterator[Rewrite]:
    for item in draft.history:
        source = _evidence(
            analysis, [item.value] if item.spread else [each for each in item.entries if isinstance(each, Loop)]
        )
        for window in source.windows:
            if windows.slides_every_turn(analysis.vm, window):
                trace = (Step(window.site.span, "older messages are dropped here"),)
                keeps = window.keeps and window.keeps * _messages_for_each(draft, item)
                yield Rewrite("window", window.site.span, keeps, trace, window.proven)
        if source.aged:
            return  # the newest messages after all the older ones drop nothing


def _messages_for_each(draft: Draft, item: Item) -> int:
    """How many messages are surely made of one element of a list, such as two of a question with its answer."""
    made = getattr(item.value, "made_of", None) or [each for each in draft.history if each.entries == item.entries]
    inside = (dropwhile(lambda entry: isinstance(entry, Guard), each.entries) for each in made)
    return max(1, sum(not any(isinstance(entry, Guard) for entry in entries) for entries in inside))


def _edited_copies(analysis: LifetimeAnalysis, draft: Draft) -> Iterator[Rewrite]:
    for item in draft.converted:
        loops = [each for each in item.entries if isinstance(each, Loop)]
        siblings = [other for other in draft.converted if loops and loops[0] in other.entries]
        # A message that is only put in among the others replaces none.
        if (len(siblings) > 1 or len(loops) == len(item.entries)) and any(
            windows.counts_from_the_end(analysis.vm, each.site) for each in loops
        ):
            yield from _stubs(analysis, item.value, item.entries)
        if stamp := _stamp(analysis, item):
            yield Rewrite("edit", stamp.span)


def _stubs(analysis: LifetimeAnalysis, message: Value, entries: tuple[Entry, ...]) -> Iterator[Rewrite]:
    """Copies of old messages that get new text, as in `[stub(m) if i < cutoff else m for ...]`."""
    vm = analysis.vm
    message = vm.resolve(message)
    content = vm.resolve(field_of(vm, message, *_CONTENT) or _new_content(vm, message) or message)
    if isinstance(content, Choice) and len(entries) < _MAX_CONDITIONS:
        for side, holds in ((content.yes, True), (content.no, False)):
            yield from _stubs(analysis, side, (*entries, Guard(content.cond, holds)))
    elif len(constant(content, str) or "") > 3 and (boundary := _evidence(analysis, entries).aged):
        site = getattr(message, "site", None) or boundary
        if (context := vm.narrowed(entries)) and any(
            _in_one_function(each.site, boundary) for each in entries if isinstance(each, Loop)
        ):
            yield from _edit(analysis, boundary, site if _in_one_function(site, boundary) else boundary, context)


def _new_content(vm: "Interpreter", message: Value) -> Value | None:
    """The `text` of `old.model_copy(update={"content": text})`, or of `replace(old, content=text)`."""
    if (
        not isinstance(message, Unknown)
        or not message.arguments
        or not ("copy" in message.name or "replace" in message.name)
    ):
        return None
    update = message.arguments.get(None, "update")
    return field_of(vm, vm.resolve(update), *_CONTENT) if update else message.arguments.get(None, *_CONTENT)


def _stamp(analysis: LifetimeAnalysis, item: Item) -> Site | None:
    """A clock or an id that is written into every old message anew."""
    content = field_of(analysis.vm, analysis.vm.peek(item.value), *_CONTENT)
    if content is None or not isinstance(analysis.vm.peek(content), Concat):
        return None
    found = analysis.of(content)
    if found.kind not in (Kind.CLOCK, Kind.UUID) or found.lifetime is not Lifetime.REQUEST or not found.source:
        return None
    loops = found.source.provenance.context.loops if found.source.provenance else ()
    return found.source.site if any(loop in item.entries for loop in loops) else None


def _edits_in_place(analysis: LifetimeAnalysis) -> Iterator[Rewrite]:
    for store in analysis.vm.stores:
        index = [store.key] if isinstance(store.key, Unknown) and store.value is not MISSING else []
        if (index or store.key in _CONTENT) and analysis.of(store.target).histories:
            found = _evidence(
                analysis, [*store.context.since(analysis.context)[-_MAX_CONDITIONS:], store.target, *index]
            )
            is_aged = found.aged is not None and _in_one_function(found.aged, store.site)
            if found.aged and is_aged and not tests_for_a_marker(analysis, store.context):
                yield from _edit(analysis, found.aged, store.site, store.context)


def tests_for_a_marker(analysis: LifetimeAnalysis, context: Context) -> bool:
    """A marker is no part of the text, so it may come and go."""
    tests = {each.cond for each in context.since(analysis.context) if isinstance(each, Guard)}
    keys = (key for key, cond in analysis.vm.conds.items() if cond in tests and isinstance(key, tuple))
    return any(("in", marker) in key for key in keys for marker in MARKERS)


def _in_one_function(first: Site, second: Site) -> bool:
    return first.file is second.file and first.span.scope == second.span.scope


def _edit(analysis: LifetimeAnalysis, boundary: Site, site: Site, context: Context) -> Iterator[Rewrite]:
    if not windows.waits_for_budget(analysis.vm, context) and not windows.is_part_of_a_summary(
        analysis.vm, site, context
    ):
        moves = Step(boundary.span, "this boundary moves with every new message")
        yield Rewrite("edit", site.span, None, (moves, Step(site.span, "older messages are edited here")))
