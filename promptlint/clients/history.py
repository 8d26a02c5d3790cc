"""Finds what drops or edits the early messages of a history on every turn."""

from collections.abc import Iterator

from promptlint.clients.messages import Draft, field_of
from promptlint.flow import windows
from promptlint.flow.evidence import Evidence, Judge, combine
from promptlint.flow.values import Choice, Concat, Context, Entry, Guard, Item, Loop, Unknown, Value, constant
from promptlint.prompt import Kind, Lifetime, Rewrite, Step
from promptlint.source.site import Site

_CONTENT = ("content", "text", "output", "parts")


def rewrites(judge: Judge, draft: Draft) -> Iterator[Rewrite]:
    sources = [
        _evidence(judge, [item.value] if item.spread else [each for each in item.entries if isinstance(each, Loop)])
        for item in draft.history
    ]
    for position, source in enumerate(sources):
        # The newest messages after all the older ones drop nothing.
        if not any(earlier.aged for earlier in sources[:position]):
            for window in source.windows:
                if windows.slides_every_turn(judge.m, window):
                    trace = (Step(window.site.span, "older messages are dropped here"),)
                    yield Rewrite("window", window.site.span, window.keeps, trace, window.proven)
    for item in draft.converted:
        if any(isinstance(each, Loop) and windows.counts_from_the_end(each.site) for each in item.entries):
            yield from _stubs(judge, item.value, item.entries)
    for item in draft.converted:
        yield from _stamps(judge, item)
    for store in judge.m.stores:
        if store.key in _CONTENT or isinstance(store.key, Unknown):
            places = [store.target, *([store.key] if isinstance(store.key, Unknown) else [])]
            found = _evidence(judge, [*store.context.since(judge.context)[-10:], *places])
            if found.aged and found.histories:
                yield from _edit(judge, found.aged, store.site, store.context)


def _evidence(judge: Judge, things: list[Entry | Value]) -> Evidence:
    values = (
        each.cond.subject if isinstance(each, Guard) else each.over if isinstance(each, Loop) else each
        for each in things
    )
    return combine(judge.of(value) for value in values if value)


def _stubs(judge: Judge, message: Value, entries: tuple[Entry, ...]) -> Iterator[Rewrite]:
    """Copies of old messages that get new text, as in `[stub(m) if i < cutoff else m for ...]`."""
    message = judge.m.resolve(message)
    content = field_of(judge.m, message, *_CONTENT) or message
    content = judge.m.resolve(content)
    if isinstance(content, Choice) and len(entries) < 10:
        for side, holds in ((content.yes, True), (content.no, False)):
            yield from _stubs(judge, side, (*entries, Guard(content.cond, holds)))
    elif len(constant(content, str) or "") > 3 and (aged := _evidence(judge, [*entries]).aged):
        context = judge.m.narrowed(entries)
        yield from (
            _edit(
                judge,
                aged,
                site if (site := getattr(message, "site", None)) and site.span.scope == aged.span.scope else aged,
                context,
            )
            if context
            else ()
        )


def _stamps(judge: Judge, item: Item) -> Iterator[Rewrite]:
    """A clock or an id that is written into every old message anew."""
    content = field_of(judge.m, judge.m.peek(item.value), *_CONTENT)
    if content is None or not isinstance(judge.m.peek(content), Concat):
        return
    found = judge.of(content)
    birth = found.source.birth if found.source else None
    if found.source and birth and found.kind in (Kind.CLOCK, Kind.UUID) and found.lifetime is Lifetime.REQUEST:
        yield from [Rewrite("edit", found.source.site.span)] * any(loop in item.entries for loop in birth.context.loops)


def _edit(judge: Judge, boundary: Site, site: Site, context: Context) -> Iterator[Rewrite]:
    in_one_function = boundary.file is site.file and boundary.span.scope == site.span.scope
    if in_one_function and not windows.waits_for_budget(judge.m, context) and not windows.is_rare_by_name(site):
        trace = (
            Step(boundary.span, "this boundary moves with every new message"),
            Step(site.span, "older messages are edited here"),
        )
        yield Rewrite("edit", site.span, None, trace)
