"""How much of a request can be seen from the function under evaluation, and whether its callers would show more."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile

from promptlint.caching.witness_layout import Layout
from promptlint.index.module import Module
from promptlint.interpreter.classes import declared_type
from promptlint.interpreter.values import Const, Unknown
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.lifetimes.evidence import Evidence
from promptlint.lifetimes.state import is_a_graphs_state
from promptlint.prompt import MARKERS, Block, Grade, Hole, Lifetime, Request, Status, Text
from promptlint.prompt.request import SCHEMAS
from promptlint.requests.client import Sending
from promptlint.requests.messages import Draft
from promptlint.requests.scenarios import Gap
from promptlint.source.site import Site

_WORTH_A_LOOK = 1500  # characters after a parameter, from which it matters what callers pass for it
_ADVICE = "name the function that is given the prompt under `senders` in the config"


def opaque(site: Site, cause: str) -> Request:
    return Request(site.span, (), status="opaque", reason=f"{cause}; {_ADVICE}", hidden_arguments=True)


def _is_carried(found: Evidence) -> bool:
    """Whether a list is one that the program is seen to grow."""
    is_in_a_graph = any(map(is_a_graphs_state, found.histories))
    return is_in_a_graph or bool(
        found.source and found.source.provenance and found.source.provenance.cause == "earlier"
    )


def _is_marked_by_others(found: Evidence) -> bool:
    """Whether other methods grow a list, in a file that sets markers."""
    source = found.source
    if not source or not source.provenance or not _is_carried(found) or source.provenance.loop:
        return False
    return isinstance(source.site.file, Module) and any(map(source.site.file.spells, MARKERS))


class Visibility:
    def __init__(
        self, analysis: LifetimeAnalysis, sending: Sending, drafts: list[Draft], blocks: tuple[Block, ...]
    ) -> None:
        self._analysis, self._sending, self._drafts, self._blocks = analysis, sending, drafts, blocks
        self._holes = [part for block in blocks for part in block.parts if isinstance(part, Hole)]
        self._lists = [analysis.of(item.value) for draft in drafts for item in draft.history if item.spread]
        self._only_unseen_lists = not any(map(_is_carried, self._lists)) and all(
            draft.role == "history" for draft in drafts if draft.section == "messages"
        )
        self.status, self.reason = self._status()

    def _status(self) -> tuple[Status, str | None]:
        values = [self._analysis.of(value) for draft in self._drafts for value in draft.unknowns]
        why = next((each.why for each in values + self._lists if each.why), None)
        spoken = [block for block in self._blocks if block.section != "tools"]
        shows_something = any(block.rewrites or not block.is_history for block in spoken) or any(
            isinstance(part, Text) for block in self._blocks for part in block.parts
        )
        if self._only_unseen_lists and not shows_something:
            cause = (
                "its messages come from code that could not be followed"
                if self._sending.messages
                else "its arguments can't be seen"
            )
            return "opaque", f"{why or cause}; {_ADVICE}"
        if not why and self._sending.assumed:
            why = f"its text was checked, but not its way to an SDK; {_ADVICE}"
        why = why or self._doubt()
        if not why and self._sending.hidden:
            why = "some of its arguments can't be seen"
        return "partial" if why else "resolved", why

    def _doubt(self) -> str | None:
        """How far the prompt is checked, if a value that may change has something to strand."""
        layout = Layout(self._blocks)
        slots = (
            slot for slot in layout.slots if slot.hole.lifetime is Lifetime.UNKNOWN or slot.hole.grade is Grade.ASSUMED
        )
        slot = next((slot for slot in slots if layout.strands_something(slot) or slot.block.role != "user"), None)
        if slot is None:
            return None
        name, sizes = slot.hole.name, [len(part.text) if isinstance(part, Text) else 0 for part in layout.parts]
        checked = f"{sum(sizes[: slot.position]):,} of {sum(sizes):,} known characters are checked, then " * any(sizes)
        if not name:
            return f"{checked}nothing shows how often a value changes"
        return f"{checked}nothing shows how often `{name}` changes; set it under `lifetimes` in the config"

    @property
    def may_hide_markers(self) -> bool:
        return (
            bool(self._sending.hidden)
            or self._only_unseen_lists
            or any(map(self._may_be_blocks, self._drafts))
            or any(map(_is_marked_by_others, self._lists))
        )

    def _may_be_blocks(self, draft: Draft) -> bool:
        match draft.role, draft.pieces:
            case "system", [Gap(value=Unknown() as value, stops=())]:
                is_text = declared_type(value) == ["str"]
                return not is_text and self._analysis.of(value).lifetime is Lifetime.UNKNOWN
        return False

    @property
    def open_parameters(self) -> frozenset[str]:
        """The parameters for which callers may pass a whole message, a key or a flag."""
        found = list(self._wholes())
        found += (
            self._analysis.of(value)
            for name, value in self._sending.options.items()
            if "cache" in name or name in SCHEMAS
        )
        names = {parameter.name for each in found for parameter in each.parameters}
        if any(not hole.proven and hole.lifetime >= Lifetime.SESSION for hole in self._holes):
            flags = (cond.subject for cond in self._analysis.vm.conds.values() if cond.is_flag)  # a caller may set one
            names |= {flag.name for flag in flags if isinstance(flag, Unknown) and flag.provenance}
        return frozenset(names)

    @property
    def early_parameters(self) -> frozenset[str]:
        found = map(self._analysis.of, self._early_values())
        return frozenset(parameter.name for each in found for parameter in each.parameters)

    def _wholes(self) -> Iterator[Evidence]:
        spoken = [draft for draft in self._drafts if draft.section != "tools"]
        # What comes after a history is new in each turn anyway.
        head = list(takewhile(lambda draft: draft.role != "history", spoken))
        has_text = any(not draft.is_bare for draft in spoken)
        for draft in head[: -1 if has_text and len(head) == len(spoken) else None]:
            yield from map(self._analysis.of, draft.unknowns[: draft.is_bare])
        values = (self._analysis.of(value) for draft in head for value in draft.unknowns)
        yield from dropwhile(lambda each: not each.kind.is_generated, values)  # these may be long
        if self.status == "opaque":
            yield from map(self._analysis.of, self._sending.hidden)
        if len(spoken) <= 2 or all(len(draft.pieces) <= 1 for draft in spoken):
            yield from self._lists

    def _early_values(self) -> Iterator[Unknown]:
        after = 0
        for draft in (
            reversed(self._drafts) if any(each.size for each in self._drafts if each.section != "tools") else ()
        ):
            after += _WORTH_A_LOOK * (draft.role == "history")
            for piece in reversed(draft.pieces):
                if isinstance(piece, Const):
                    after += len(str(piece.value))
                elif after >= _WORTH_A_LOOK and isinstance(piece.value, Unknown):
                    yield piece.value
