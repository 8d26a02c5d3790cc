"""Reads messages and content blocks, in any of the shapes that SDKs and projects give them, into drafts."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, cast

from promptlint.hints import Meaning, meaning, split, suggests
from promptlint.index.module import Module
from promptlint.interpreter.text import dump, literal
from promptlint.interpreter.values import (
    MISSING,
    Const,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
    Native,
    Table,
    Unknown,
    Value,
)
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.prompt import MARKERS, Dialect, Grade, Lifetime, Section
from promptlint.requests.scenarios import Gap, Piece, Scenario, name_at, scenarios
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

DIALECTS: tuple[Dialect, ...] = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_ROLES = {"system": "system", "developer": "developer", "user": "user", "human": "user", "assistant": "assistant"}
_ROLES |= {"ai": "assistant", "model": "assistant", "tool": "tool", "function": "tool"}
_LABEL = 40  # characters
_MESSAGE_CLASS = re.compile(r"(?:Message(?:Param)?|Content|Entry|PromptPart)$")


def role_of_class(name: str) -> str | None:
    return next((_ROLES[word] for word in split(name) if word in _ROLES), None) if _MESSAGE_CLASS.search(name) else None


class Mark(NamedTuple):
    """A cache marker as it was found."""

    dialect: Dialect
    value: Value
    site: Site
    holder: Table | Instance | None  # the block that it is in
    guards: tuple[Guard, ...]  # the conditions on the marker itself
    entries: tuple[Entry, ...]  # those on its block and its message


@dataclass
class Draft:
    section: Section
    role: str
    site: Site
    pieces: list[Piece] = field(default_factory=list)
    continues: bool = False
    marks: list[Mark] = field(default_factory=list)
    history: list[Item] = field(default_factory=list)  # for the role `history`, the items that it stands for
    converted: list[Item] = field(default_factory=list)  # and what converters make of each of its messages
    grade: Grade = Grade.SHOWN  # of the claim that a history is there

    @property
    def size(self) -> int:
        """The characters of its known text."""
        return sum(len(str(piece.value)) for piece in self.pieces if isinstance(piece, Const))

    @property
    def is_bare(self) -> bool:
        """Whether its text is no more than a label, so that the message is all its value's."""
        return self.size < _LABEL

    @property
    def gaps(self) -> list[Gap]:
        """Those that stand for text."""
        gaps = (piece for piece in self.pieces if isinstance(piece, Gap) and not piece.selects)
        return [gap for gap in gaps if isinstance(gap.value, Unknown)]

    @property
    def unknowns(self) -> list[Unknown]:
        return [cast(Unknown, gap.value) for gap in self.gaps]


def field_of(vm: "Interpreter", record: Value, *names: str) -> Value | None:
    """A key of a dict or an attribute of an object, if it is known to have one of these."""
    for name in names:
        found = record.entries.get(name) if isinstance(record, Table) else None
        if isinstance(record, Instance) and (name in record.attributes or name in record.cls.members.bindings):
            found = vm.attribute(record, name, record.site)
        if found and vm.peek(found) is not MISSING:
            return found
    return None


def role_of(vm: "Interpreter", message: Value) -> str | None:
    """The role of something that is evidently a message; "" where it has one that can't be seen."""
    if isinstance(message, Items) and message.kind == "tuple" and len(message.items) == 2:
        return _ROLES.get(literal(vm, message.items[0].value) or "")
    if role := field_of(vm, message, "role"):
        role = vm.resolve(role)
        return _ROLES.get(
            (role.name if isinstance(role, Unknown) and role.name.isupper() else literal(vm, role) or "").lower(), ""
        )
    return role_of_class(message.cls.definition.name) if isinstance(message, Instance) else None


class Reader:
    def __init__(self, scenario: Scenario, analysis: LifetimeAnalysis, marks_only: bool = False) -> None:
        self._marks_only = marks_only
        self.vm, self.scenario, self.analysis = scenario.vm, scenario, analysis
        self.drafts: list[Draft] = []
        self._entries: tuple[Entry, ...] = ()
        self._pending: list[Piece] = []  # orders that go before the next text

    def tools(self, value: Value, site: Site) -> None:
        for item in self.scenario.items(value, site):
            with self.scenario.branch():
                if self._enter(item):
                    tool = self.scenario.pick(item.value)
                    if not self._is_point(tool):
                        self._add(
                            "tools", "", dump(self.vm, self._unmarked(tool), site), getattr(tool, "site", None) or site
                        )
                        self._mark(tool)

    def content(self, section: Section, role: str, value: Value, site: Site) -> None:
        """The text of one message or field: a string, a block, or a list of blocks."""
        first, outer = len(self.drafts), self._entries
        with self.scenario.branch():
            value = self._plain(value)
            for item in self.scenario.items(value, site) if isinstance(value, Items) else [Item(value)]:
                with self.scenario.branch():
                    if self._enter(item, outer):
                        self._block(section, role, self._plain(item.value), site)
        for draft in self.drafts[first + 1 :]:
            draft.continues = True
        self._entries = outer

    def messages(self, value: Value, site: Site, takes_text: bool) -> None:
        value = self._plain(value)
        if not isinstance(value, Items):
            is_list = isinstance(value, Unknown) and (
                not takes_text
                or (bool(self.analysis.of(value).histories) and meaning(value.name) is not Meaning.QUESTION)
            )
            items = [Item(value, spread=is_list)]
        else:
            items = self.scenario.items(value, site)
        for item in items:
            with self.scenario.branch():
                if self._is_history(item):
                    if self.scenario.admits(self._outside_loops(item), item.value):
                        self._history(item, site)
                elif self._enter(item):
                    self.message(self._plain(item.value), site)

    def message(self, message: Value, site: Site) -> None:
        role = role_of(self.vm, message)
        if role == "" and (given := field_of(self.vm, message, "role")):
            role = _ROLES.get(literal(self.vm, self.scenario.pick(given)) or "")
        if (
            role is None
            and isinstance(message, Unknown)
            and meaning(message.alias or message.name) is Meaning.INSTRUCTIONS
        ):
            role = "system"
        is_later = role is None and bool(self.drafts) and self.drafts[-1].role == "history"
        if is_later and (source := self.analysis.of(message).source) and source.path == "reply":
            role = "assistant"
        role = role or "user"
        leads = role in ("system", "developer") and all(draft.section != "messages" for draft in self.drafts)
        content = (
            message.items[1].value
            if isinstance(message, Items) and len(message.items) == 2
            else field_of(self.vm, message, "content", "parts", "blocks", "text")
        )
        if content is None and isinstance(message, Table | Instance):
            content = Unknown("", message.site)
        where = (
            message.sites.get("content", message.site) if isinstance(message, Table) else getattr(message, "site", None)
        )
        count = len(self.drafts)
        self.content("system" if leads else "messages", role, content or message, where or site)
        if len(self.drafts) > count and field_of(self.vm, message, "content", "blocks"):
            self._mark(message)
            self._mark(self.scenario.pick(field_of(self.vm, message, "additional_kwargs") or MISSING))

    def _plain(self, value: Value) -> Value:
        value = self.scenario.pick(value)
        return self.scenario.pick(value.plain(self.vm) or value) if isinstance(value, Native) else value

    def _outside_loops(self, item: Item) -> tuple[Entry, ...]:
        loops = item.repetitions
        return item.entries[: item.entries.index(loops[0])] if loops else item.entries

    def _is_history(self, item: Item) -> bool:
        loops = item.repetitions
        source = (loops[0].over if loops else item.value if item.spread else MISSING) or MISSING
        if source is MISSING:
            return bool(loops)
        found = self.analysis.of(source)
        if found.histories or (found.lifetime is Lifetime.REQUEST and getattr(source, "arguments", None)):
            return bool(found.histories)  # a list that is computed from the question does not grow
        names = (getattr(source, "name", ""), getattr(source, "alias", ""), name_at(loops[0].site) if loops else "")
        return not any(suggests("example", name) for name in names)

    def _history(self, item: Item, site: Site) -> None:
        if not self.drafts or self.drafts[-1].role != "history":
            where = item.repetitions[0].site if item.repetitions else getattr(item.value, "site", site)
            self.drafts.append(Draft("messages", "history", where))
        draft = self.drafts[-1]
        draft.history.append(item)
        sources = self.analysis.of(item.value if item.spread else item.repetitions[0].over or MISSING).histories
        earlier = sorted(sources, key=lambda source: (source.site.file.path, source.site.start, len(source.made_of)))
        fresh = [each for source in earlier for each in source.made_of if not each.spread] + [item][item.spread :]
        for each in fresh:
            if each not in draft.converted:
                draft.converted.append(each)
                draft.marks += self._marks_on(each, site) if self._may_be_marked() else []

    def _may_be_marked(self) -> bool:
        return any(each.module.has(dialect) for each in self.vm.namespaces.values() for dialect in MARKERS)

    def _marks_on(self, item: Item, site: Site) -> list[Mark]:
        """The markers of a message that stands for many, on each main way that it may be built."""
        marks: dict[Site, Mark] = {}

        def read(scenario: Scenario) -> list[Piece]:
            inner = Reader(scenario, self.analysis, marks_only=True)
            if inner._enter(item):
                inner.message(inner._plain(item.value), site)
            for mark in (mark for each in inner.drafts if each.section == "messages" for mark in each.marks):
                if mark.site not in marks or len(mark.entries) > len(marks[mark.site].entries):
                    marks[mark.site] = mark
            return []

        scenarios(self.analysis, read, set(), every_arm=True)
        return list(marks.values())

    def _enter(self, item: Item, outer: tuple[Entry, ...] = ()) -> bool:
        if not self.scenario.admits(item.entries, item.value):
            return False
        self._entries = (*outer, *item.entries)
        for loop in item.entries:
            if isinstance(loop, Loop):
                self._pending += self.scenario.order(loop)
        return True

    def _add(self, section: Section, role: str, text: Value, site: Site) -> None:
        pieces = [] if self._marks_only else self.scenario.pieces(text, site)
        if any(isinstance(entry, Loop) and entry.many for entry in self._entries) and not any(
            isinstance(piece, Gap) for piece in pieces
        ):
            pieces.append(Gap(Unknown("", site), (), True))
        self.drafts.append(Draft(section, role, site, [*self._pending, *pieces]))
        self._pending = []

    def _block(self, section: Section, role: str, block: Value, site: Site) -> None:
        if (isinstance(block, Const) and block.value is None) or self._is_point(block):
            return
        if not isinstance(block, Table | Instance):
            self._add(section, role, block, site)
            return
        text = field_of(self.vm, block, "text", "content", "thinking")
        if text and role_of(self.vm, block):
            self.content(section, role, text, block.site)
            return
        with self.scenario.branch():
            if text is None or isinstance(text := self.scenario.pick(text), Items | Table):
                text = Unknown("", block.site, (self._unmarked(block),))
            self._add(section, role, text, block.site)
        self._mark(block)

    def _unmarked(self, block: Value) -> Value:
        if not isinstance(block, Table):
            return block
        return Table(
            {key: value for key, value in block.entries.items() if key not in DIALECTS},
            block.born,
            block.site,
            block.rest,
        )

    def _is_point(self, block: Value) -> bool:
        """Bedrock's marker is a list item of its own."""
        if field_of(self.vm, block, "cachePoint") is None:
            return False
        if self.drafts:
            self._mark(block)
        return True

    def _mark(self, holder: Value) -> None:
        for dialect in DIALECTS:
            if isinstance(holder, Table | Instance) and (given := field_of(self.vm, holder, dialect)):
                with self.scenario.branch():
                    depth, value = len(self.scenario.path), self.scenario.pick(given)
                    guards = tuple(self.scenario.path[depth:])
                if not (isinstance(value, Const) and value.value is None):
                    site = holder.sites.get(dialect, holder.site) if isinstance(holder, Table) else holder.site
                    self.drafts[-1].marks.append(Mark(dialect, value, site, holder, guards, self._entries))


def with_transcript(analysis: LifetimeAnalysis, drafts: list[Draft]) -> list[Draft]:
    """A last message that holds the lines of earlier rounds as text is cut there, so that they count as the history."""
    if not drafts or any(draft.role == "history" for draft in drafts) or drafts[-1].marks:
        return drafts
    calls = (each.site for each in analysis.context.calls[:1])
    statements = (each.file.statement_at(each.start) for each in calls if isinstance(each.file, Module))
    if any(each and each.keyword == "return" and each.parent and not each.parent.name for each in statements):
        return drafts  # it is sent once, as the loop ends
    *before, last = drafts
    for position, piece in enumerate(last.pieces):
        provenance = piece.value.provenance if isinstance(piece, Gap) and isinstance(piece.value, Unknown) else None
        if provenance and provenance.cause == "earlier" and provenance.loop in analysis.context.loops:
            assert isinstance(piece, Gap) and isinstance(piece.value, Unknown)
            lines = Draft("messages", "history", piece.value.site, history=[Item(piece.value, spread=True)])
            return [
                *before,
                replace(last, pieces=last.pieces[:position]),
                lines,
                replace(last, pieces=last.pieces[position + 1 :]),
            ]
    return drafts
