"""One consistent way through the open branches of a value, which turns it into a plain run of text and gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from promptlint.flow import containers
from promptlint.flow.logic import decided, size, truth
from promptlint.flow.text import TOO_LONG, as_text, literal
from promptlint.flow.values import (
    MISSING,
    Choice,
    Concat,
    Cond,
    Const,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Lazy,
    Loop,
    Native,
    Placed,
    Repeat,
    Table,
    Unknown,
    Value,
    assume,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_MAX_PIECES = 20_000
_UNKNOWN_WEIGHT = 60  # an unknown value counts for more than a short constant, and less than a prompt


class Gap(NamedTuple):
    """A value whose text is unknown, or a loop whose order is."""

    value: Value | Loop
    stops: tuple[Placed, ...]  # outermost first
    proven: bool
    selects: bool = False  # only decides which items are there: no gap at all unless it varies


Piece = Const | Gap


class World:
    def __init__(self, m: "Machine", flipped: frozenset[Cond] = frozenset()) -> None:
        """Where both arms of a branch matter the heavier is taken, or the other if the condition is `flipped`."""
        self.m = m
        self.flipped = flipped
        self.open: list[Cond] = []  # conditions whose other arm deserves a world of its own
        self.path: list[Guard] = []  # the choices that lead to the value in hand
        self._known = dict(m.context.known)
        self._doubtful: set[Cond] = set()
        self._ordered: set[Loop] = set()
        self._pieces = 0

    @property
    def proven(self) -> bool:
        return not any(guard.cond in self._doubtful for guard in self.path)

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Choices made inside don't count as leading to what comes after."""
        depth = len(self.path)
        yield
        del self.path[depth:]

    def _meaning(self, cond: Cond) -> bool | Guard:
        """A condition, with the work that was put off done."""
        m = self.m
        if not isinstance(cond.subject, Lazy) or m.conds.get((cond.subject, None), cond) is not cond:
            return Guard(cond, True)
        if cond not in m.meanings:
            if not self._is_cheap(cond.subject):
                return Guard(cond, True)
            m.meanings[cond] = Guard(cond, True)
            found = m.at(m.root, lambda: truth(m, m.resolve(cond.subject)))
            if isinstance(found, bool) or not self._rests_on(found.cond, cond):
                m.meanings[cond] = found
        return m.meanings[cond]

    def _is_cheap(self, value: Value, depth: int = 0) -> bool:
        """Whether a value is made of flags and constants only. Other calls are not made just for a condition."""
        value = self.m.peek(value)
        if not isinstance(value, Lazy):
            return True
        if value.is_call and not all(isinstance(self.m.peek(each), Const | Instance) for each in value.inputs):
            return False
        return depth < 5 and all(self._is_cheap(each, depth + 1) for each in value.inputs)

    def _rests_on(self, cond: Cond, other: Cond) -> bool:
        """Whether a condition is, in the end, about another one. Two that are about each other mean nothing."""
        todo, seen = [cond], set()
        while todo and other not in seen:
            if (cond := todo.pop()) not in seen:
                seen.add(cond)
                meaning = self.m.meanings.get(cond)
                todo += [guard.cond for guard in cond.both or ((meaning,) if isinstance(meaning, Guard) else ())]
        return other in seen

    def outcome(self, cond: Cond) -> bool | None:
        self.m.peek(cond.subject)
        if cond.both and cond not in self._known:
            for part in cond.both:
                self.outcome(part.cond)
        if (found := decided(self._known, cond)) is not None:
            return found
        meaning = self._meaning(cond)
        if isinstance(meaning, Guard):
            inner = None if meaning.cond is cond else self.outcome(meaning.cond)
            if inner is None:
                return None
            meaning = inner == meaning.holds
        self._known[cond] = meaning
        return meaning

    def default(self, cond: Cond) -> bool | None:
        if cond.both:
            parts = [
                (self.default(part.cond) if self.outcome(part.cond) is None else self.outcome(part.cond), part.holds)
                for part in cond.both
            ]
            return (
                False
                if any(value is not None and value != holds for value, holds in parts)
                else True
                if all(value == holds for value, holds in parts)
                else None
            )
        meaning = self._meaning(cond)
        if isinstance(meaning, bool) or meaning.cond is cond:
            return cond.default
        inner = self.default(meaning.cond)
        return None if inner is None else inner == meaning.holds

    def take(self, guard: Guard) -> None:
        if self.default(guard.cond) == (not guard.holds):
            self._doubtful.add(guard.cond)
        assume(self._known, guard)
        for part in guard.cond.both if guard.cond.both and guard.holds else (guard,):
            meaning = self._meaning(part.cond)
            if isinstance(meaning, Guard) and meaning.cond is not part.cond:
                assume(self._known, meaning if part.holds else meaning.negated)

    def _weight(self, value: Value, depth: int = 0) -> int:
        value = self.m.resolve(value)
        match value:
            case Const():
                return len(value.value) if isinstance(value.value, str) else int(bool(value.value))
            case Choice() if depth < 6:
                outcome = self.outcome(value.cond)
                sides = [value.yes, value.no] if outcome is None else [value.yes if outcome else value.no]
                return max(self._weight(side, depth + 1) for side in sides)
            case Placed() | Repeat():
                return self._weight(value.value, depth)
            case Concat():
                return size(value) + 2 * _UNKNOWN_WEIGHT * sum(not isinstance(part, Const) for part in value.parts)
            case Items():
                return 2 * _UNKNOWN_WEIGHT * len(value.items)
            case Table():
                return 2 * _UNKNOWN_WEIGHT * len(value.entries)
            case Unknown():
                return _UNKNOWN_WEIGHT
        return 2 * _UNKNOWN_WEIGHT

    def pick(self, value: Value) -> Value:
        """What a value is in this world."""
        while isinstance(value := self.m.resolve(value), Choice):
            cond = value.cond
            if (outcome := self.outcome(cond)) is None:
                yes, no = self._weight(value.yes), self._weight(value.no)
                outcome = self.outcome(cond)  # weighing may have worked it out
            if outcome is None:
                outcome = yes > no or (yes == no and self.default(cond) is not False)
                if min(yes, no) >= _UNKNOWN_WEIGHT or (min(yes, no) and self.default(cond) == (not outcome)):
                    self.open.append(cond)
                    outcome = outcome != (cond in self.flipped)
                self.take(Guard(cond, outcome))
            if self._meaning(cond) not in (True, False):
                self.path.append(Guard(cond, outcome))
            value = value.yes if outcome else value.no
        return value

    def admits(self, entries: tuple[Entry, ...]) -> bool:
        """Whether an item that was added under these conditions is there."""
        guards = [entry for entry in entries if isinstance(entry, Guard)]
        for guard in guards:
            if self.outcome(guard.cond) == (not guard.holds):
                if guard.cond not in self.m.context.known and self._meaning(guard.cond) not in (True, False):
                    self.open.append(guard.cond)
                return False
        for guard in guards:
            if self.outcome(guard.cond) is None:
                self.take(guard.negated if guard.cond in self.flipped else guard)
            if self.outcome(guard.cond) != guard.holds:
                return False
            if self._meaning(guard.cond) not in (True, False) and guard.cond not in self.m.context.known:
                self.path.append(guard)
        return True

    def items(self, value: Value, site: Site) -> list[Item]:
        return containers.elements(self.m, self.pick(value), site)

    def setting(self, value: Value | None) -> str | None:
        """A short text such as a model's id: as it is spelled out, or else what it is by default."""
        value = value and self.m.resolve(value)
        if isinstance(value, Choice):
            outcome = self.outcome(value.cond)
            first = self.default(value.cond) is not False if outcome is None else outcome
            found = self.setting(value.yes if first else value.no)
            return found or (self.setting(value.no if first else value.yes) if outcome is None else None)
        if isinstance(value, Unknown):
            keeps_text = value.name in ("strip", "lower") and value.arguments is not None
            return self.setting(value.default or (value.owner if keeps_text else None))
        if isinstance(value, Placed):
            return self.setting(value.value)
        if isinstance(value, Concat) and len(value.parts) < 8:
            parts = [self.setting(part) for part in value.parts]
            return None if None in parts else "".join(map(str, parts))
        return literal(self.m, value)

    def order(self, loop: Loop, stops: tuple[Placed, ...] = ()) -> list[Piece]:
        if loop.order is None or loop in self._ordered or loop in self.m.context.loops:
            return []
        self._ordered.add(loop)
        return [Gap(loop, stops, self.proven)]

    def pieces(self, value: Value, site: Site, stops: tuple[Placed, ...] = ()) -> list[Piece]:
        self._pieces += 1
        if self._pieces > _MAX_PIECES or len(stops) > 200:
            return [Gap(Unknown("", site, why=TOO_LONG), stops, True)]
        depth = len(self.path)
        found = self._pieces_of(self.pick(value), site, stops)
        del self.path[depth:]
        return found

    def _pieces_of(self, value: Value, site: Site, stops: tuple[Placed, ...]) -> list[Piece]:
        match value:
            case Const(value=str()):
                return [value]
            case Const():
                is_absent = value is MISSING or (value.value is None and (not stops or bool(self.path)))
                return [] if is_absent else [Const(str(value.value), value.site)]
            case Concat():
                found: list[Piece] = []
                for part in value.parts:
                    found += self.pieces(part, site, stops)
                    if self._pieces > _MAX_PIECES:
                        break
                return found
            case Placed():
                return self.pieces(value.value, value.site, (*stops, value))
            case Repeat():
                return self._repeated(value, site, stops)
            case Unknown():
                return [Gap(value, stops, self.proven)]
        text = self.m.quietly(self.m.context, lambda: as_text(self.m, value, site))
        if text is None:
            return [Gap(Unknown("", site, (value,)), stops, self.proven)]
        return self.pieces(text, site, stops) if not isinstance(text, Native) else []

    def _repeated(self, value: Repeat, site: Site, stops: tuple[Placed, ...]) -> list[Piece]:
        loop, depth = value.loop, len(self.path)
        inner = self._pieces_of(self.pick(value.value), site, stops)
        if not inner:
            return []
        found = self.order(loop, stops)
        if loop.many and loop not in self.m.context.loops:
            here = (*stops, Placed(value, loop.site))
            if tests := tuple(guard.cond.subject for guard in self.path[depth:]):
                found.append(Gap(Unknown("", loop.site, tests, alias="selection"), here, self.proven, selects=True))
            if not any(isinstance(piece, Gap) for piece in inner):
                inner.append(Gap(Unknown("", loop.site), here, self.proven))
        return found + inner
