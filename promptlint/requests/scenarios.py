"""One consistent way through the open branches of a value, which turns it into a plain run of text and gaps."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from promptlint.hints import Meaning, meaning, suggests
from promptlint.index.module import Module
from promptlint.interpreter import containers
from promptlint.interpreter.classes import declared_type
from promptlint.interpreter.conversations import is_message
from promptlint.interpreter.logic import Truth, size, truth
from promptlint.interpreter.text import MAX_PIECES, TOO_LONG, as_text, is_text, leaves, literal
from promptlint.interpreter.values import (
    MISSING,
    Choice,
    Concat,
    Cond,
    Const,
    Deferred,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
    Native,
    Placed,
    Repeat,
    Table,
    Unknown,
    Value,
)
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.lifetimes.state import is_written_by_a_step
from promptlint.prompt import Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MAX_MEANINGS = 1  # conditions that stand for other conditions are followed this far
_NOTABLE_TEXT = 450  # characters
_UNKNOWN_WEIGHT = 60  # an unknown value counts for more than a short constant, and less than a prompt


class Branched(Const):
    """Text that is there only on some ways."""

    branches: int = 0


class Possible(Branched):
    """Text of a data file that an unknown key may pick. It may be a secret, which the program never sends."""


class _Notable(NamedTuple):
    """Something in an arm that is worth a scenario."""

    identity: Hashable
    flips: int = sys.maxsize  # how many times over other arms are taken for it, one at a time


class Gap(NamedTuple):
    """A value whose text is unknown, or a loop whose order is."""

    value: Value | Loop
    stops: tuple[Placed, ...]  # outermost first
    proven: bool
    selects: bool = False  # only decides which items are there: no gap at all unless it varies
    path: tuple[Guard, ...] = ()
    through: str = ""  # the call that can't be followed, and is taken to pass this on


Piece = Const | Gap
Defaults = Literal["none", "flags", "all"]


class Scenario:
    def __init__(self, vm: "Interpreter", flipped: frozenset[Cond] = frozenset()) -> None:
        """Where both arms of a branch matter the heavier is taken, or the other if the condition is `flipped`."""
        self.vm = vm
        self.flipped = flipped
        self.passed: list[tuple[Cond, Value]] = []  # the arms that it did not take
        self.path: list[Guard] = []  # the choices that lead to the value in hand
        self._known = dict(vm.context.known)
        self._failed: list[tuple[Guard, Guard]] = []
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

    def _meaning(self, cond: Cond) -> Truth | None:
        """What a condition comes to once the work that was put off is done; None if there is no such work."""
        vm, subject = self.vm, cond.subject
        if type(subject) is not Deferred or not cond.is_truth:
            return None
        if cond not in vm.meanings or (vm.meanings[cond] is None and subject.value is not None):
            vm.meanings[cond] = None
            if self._is_cheap(subject):
                vm.meanings[cond] = vm.at(vm.root, lambda: truth(vm, vm.resolve(subject)))
        return vm.meanings[cond]

    def _subjects(self, guard: Guard, depth: int = 0) -> Iterator[Value]:
        """The values that a condition is about."""
        implied = self.vm.meanings.get(guard.cond) if depth < _MAX_MEANINGS else None
        if isinstance(implied, Guard):
            yield from self._subjects(implied, depth + 1)
        for part in guard.cond.both or ():
            yield from self._subjects(part, depth)
        yield guard.cond.subject

    def _is_cheap(self, value: Value, depth: int = 0) -> bool:
        """Whether a value is made of flags and constants only. Other calls are not made just for a condition."""
        value = self.vm.peek(value)
        if not isinstance(value, Deferred) or value.name in ("exists", "is_file", "isfile"):
            return True
        if depth > 4 or not all(self._is_cheap(each, depth + 1) for each in value.inputs):
            return False
        return (
            not value.is_call
            or value.name == "get"
            or all(isinstance(self.vm.peek(each), Const | Instance) for each in value.inputs)
        )

    def outcome(self, cond: Cond, by_default: Defaults = "none", depth: int = 0) -> bool | None:
        """Whether a condition holds in this scenario, or would if every option that is still open had its default."""
        found = self._known.get(cond)
        if found is not None or depth > _MAX_MEANINGS:
            return found
        if cond.both:
            parts = [self._holds(part, by_default, depth) for part in cond.both]
            return False if False in parts else None if None in parts else True
        implied = self._meaning(cond)
        if implied is None:
            return cond.default if by_default == "all" or (by_default == "flags" and cond.is_flag) else None
        return implied if isinstance(implied, bool) else self._holds(implied, by_default, depth + 1)

    def _holds(self, guard: Guard, by_default: Defaults, depth: int) -> bool | None:
        found = self.outcome(guard.cond, by_default, depth)
        return None if found is None else found == guard.holds

    def default(self, cond: Cond) -> bool | None:
        return self.outcome(cond, "all")

    def take(self, guard: Guard) -> None:
        if self.outcome(guard.cond, "flags") == (not guard.holds):
            self._doubtful.add(guard.cond)
        self._assume(guard)
        self._failed += [guard.cond.both] if guard.cond.both and not guard.holds else []
        for first, second in self._failed:  # of two conditions that don't both hold, one that holds rules out the other
            for one, other in ((first, second), (second, first)):
                if self._holds(one, "none", 0) and self.outcome(other.cond) is None:
                    self._assume(other.negated)

    def _assume(self, guard: Guard, depth: int = 0) -> None:
        self._known[guard.cond] = guard.holds
        for part in guard.cond.both if guard.cond.both and guard.holds else ():
            self._assume(part, depth)
        if depth < _MAX_MEANINGS and isinstance(implied := self._meaning(guard.cond), Guard):
            self._assume(implied if guard.holds else implied.negated, depth + 1)

    def _is_settled(self, cond: Cond) -> bool:
        """Whether a condition is no choice of this scenario's."""
        return cond in self.vm.context.known or isinstance(self._meaning(cond), bool)

    def _weight(self, value: Value, depth: int = 0) -> int:
        value = self.vm.peek(value)
        if isinstance(value, Deferred) and value.is_call and not self._is_cheap(value):
            return 2 * _UNKNOWN_WEIGHT
        value = self.vm.resolve(value)
        match value:
            case Const():
                return len(value.value) if isinstance(value.value, str) else int(bool(value.value))
            case Choice() if depth < 3:
                outcome = self.outcome(value.cond)
                sides = [value.yes, value.no] if outcome is None else [value.yes if outcome else value.no]
                return max(self._weight(side, depth + 1) for side in sides)
            case Placed() | Repeat():
                return self._weight(value.value, depth)
            case Concat():
                named = sum(size(self.vm.resolve(each)) for each in map(_variable_in, value.parts) if each)
                return size(value) + named + 2 * _UNKNOWN_WEIGHT * sum(type(part) is not Const for part in value.parts)
            case Items():
                return 2 * _UNKNOWN_WEIGHT * len(value.items)
            case Table():
                return 2 * _UNKNOWN_WEIGHT * len(value.entries)
            case Unknown():
                return _UNKNOWN_WEIGHT
        return 2 * _UNKNOWN_WEIGHT

    def _weights(self, choice: Choice) -> tuple[int, int]:
        """An arm that is likely to be taken is worked out, which may settle the condition too."""
        sides = (choice.yes, choice.no)
        is_empty = any(isinstance(known := self.vm.peek(side), Const) and not known.value for side in sides)
        if is_empty or choice.cond.subject in sides:
            sides = (self.vm.resolve(choice.yes), self.vm.resolve(choice.no))
        return self._weight(sides[0]), self._weight(sides[1])

    def pick(self, value: Value) -> Value:
        """What a value is in this scenario."""
        while isinstance(value := self.vm.resolve(value), Choice):
            cond = value.cond
            if value.yes is cond.subject:
                self.vm.resolve(value.yes)  # `made() or fallback`: the call's result is needed anyway
            if (outcome := self.outcome(cond)) is None:
                yes, no = self._weights(value)
                outcome = self.outcome(cond)  # weighing may have worked it out
            if outcome is None:
                outcome = yes > no or (yes == no and self.default(cond) is not False)
                if min(yes, no) >= _UNKNOWN_WEIGHT and (usual := self.outcome(cond, "flags")) is not None:
                    outcome = usual
                if cond in self.flipped:
                    outcome = not outcome
                self.passed.append((cond, value.no if outcome else value.yes))
                self.take(Guard(cond, outcome))
            if not self._is_settled(cond):
                self.path.append(Guard(cond, outcome))
            value = value.yes if outcome else value.no
        return value

    def admits(self, entries: tuple[Entry, ...], value: Value) -> bool:
        """Whether an item that was added under these conditions is there."""
        guards = [entry for entry in entries if isinstance(entry, Guard)]
        for guard in guards:
            if self.outcome(guard.cond) == (not guard.holds):
                self.passed += [] if self._is_settled(guard.cond) else [(guard.cond, value)]
                return False
        for guard in guards:
            if self.outcome(guard.cond) is None:
                self.take(guard.negated if guard.cond in self.flipped else guard)
            if self.outcome(guard.cond) != guard.holds:
                return False
            if not self._is_settled(guard.cond):
                self.path.append(guard)
        return True

    def items(self, value: Value, site: Site) -> list[Item]:
        return containers.elements(self.vm, self.pick(value), site)

    def setting(self, value: Value | None) -> str | None:
        """A short text such as a model's id: as it is spelled out, or else what it is by default."""
        value = value and self.vm.resolve(value)
        if isinstance(value, Choice):
            if value.cond.is_guess and _is_data(self.vm.peek(value.yes)):
                return None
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
        return literal(self.vm, value)

    def order(self, loop: Loop, stops: tuple[Placed, ...] = ()) -> list[Gap]:
        if loop.order is None or loop in self._ordered or loop in self.vm.context.loops:
            return []
        self._ordered.add(loop)
        return [Gap(loop, stops, self.proven, path=tuple(self.path))]

    def pieces(self, value: Value, site: Site, stops: tuple[Placed, ...] = ()) -> list[Piece]:
        self._pieces += 1
        if self._pieces > 2 * MAX_PIECES or len(stops) > 200:
            return [Gap(Unknown("", site, why=TOO_LONG), stops, True)]
        depth = len(self.path)
        value = self.pick(value)
        states = [
            each for guard in self.path[depth:] for each in self._subjects(guard) if is_written_by_a_step(self.vm, each)
        ]
        found = self._pieces_of(value, site, stops)
        if states and found:  # a graph's state decides whether this text is there
            here = (*stops, Placed(value, getattr(found[0], "site", None) or site))
            found.insert(0, Gap(states[0], here, self.proven, selects=True))
        del self.path[depth:]
        return found

    def _pieces_of(self, value: Value, site: Site, stops: tuple[Placed, ...]) -> list[Piece]:
        match value:
            case Const(value=str()):
                is_guess = _is_data(value) and any(guard.cond.is_guess for guard in self.path)
                return [
                    (Possible if is_guess else Branched)(value.value, value.site, len(self.path))
                    if self.path
                    else value
                ]
            case Const():
                is_absent = value is MISSING or (value.value is None and (not stops or bool(self.path)))
                return [] if is_absent else [Const(str(value.value), value.site)]
            case Concat():
                found: list[Piece] = []
                for part in value.parts:
                    found += self.pieces(part, site, stops)
                    if self._pieces > 2 * MAX_PIECES:
                        break
                return found
            case Placed():
                return self.pieces(value.value, value.site, (*stops, value))
            case Repeat():
                return self._repeated(value, site, stops)
            case Unknown():
                kept = self._kept_by(value, site, stops) if value.arguments else None
                through = next((guard.cond.stands_for for guard in self.path if guard.cond.stands_for), "")
                return kept or [Gap(value, stops, self.proven, path=tuple(self.path), through=through)]
            case Items() if any(
                is_message(self.vm, item.value) or _is_block(self.vm.peek(item.value)) for item in value.items
            ):
                return [Gap(Unknown("", site), stops, self.proven)]  # on a way that a test of its type rules out
        text = self.vm.quietly(self.vm.context, lambda: as_text(self.vm, value, site))
        if text is None:
            return [Gap(Unknown("", site, (value,)), stops, self.proven)]
        return self.pieces(text, site, stops) if not isinstance(text, Native) else []

    def _kept_by(self, call: Unknown, site: Site, stops: tuple[Placed, ...]) -> list[Piece]:
        """A call that can't be followed may pass on the prompt that it is given, or the disorder of a list."""
        package = call.path.partition(".")[0]
        if not call.arguments or package in sys.stdlib_module_names or suggests("asking", call.name):
            return []
        for given in call.arguments.values()[:2]:
            known = self.vm.resolve(given) if self.vm.may_be_a_prompt(given) and not stops else self.vm.peek(given)
            pieces = self.pieces(known, site) if is_text(known) and not stops else []
            if sum(size(each) for each in pieces if isinstance(each, Const)) >= _NOTABLE_TEXT:
                return [
                    Possible(each.value, each.site) if isinstance(each, Const) else each._replace(through=call.name)
                    for each in pieces
                ]
            if call.path and isinstance(rows := self.vm.resolve(given), Items):  # a library's formatter
                loops = (each for each, _ in leaves(self.vm, rows) if isinstance(each, Loop))
                through = "" if call.name in ("dump", "dumps") else call.name  # a serializer keeps a list's order
                if orders := [gap._replace(through=through) for each in loops for gap in self.order(each, stops)]:
                    return [*orders, Gap(call, stops, self.proven)]
        return []

    def _repeated(self, value: Repeat, site: Site, stops: tuple[Placed, ...]) -> list[Piece]:
        loop, depth = value.loop, len(self.path)
        inner = self._pieces_of(self.pick(value.value), site, stops)
        if not inner:
            return []
        found: list[Piece] = [*self.order(loop, stops)]
        subjects = (each for guard in self.path[depth:] for each in self._subjects(guard))
        if found and any(isinstance(each, Unknown) and declared_type(each) == ["str"] for each in subjects):
            found = [Gap(loop, stops, False)]  # those that turn up in a text, of which there are seldom two
        if loop.many and loop not in self.vm.context.loops:
            here = (*stops, Placed(value, loop.site))
            if tests := tuple(guard.cond.subject for guard in self.path[depth:]):
                selection = Unknown("", loop.site, tests, alias="selection")
                found.append(Gap(selection, here, self.proven, selects=True, path=tuple(self.path)))
            if not any(isinstance(piece, Gap) for piece in inner):
                inner.append(Gap(Unknown("", loop.site), here, self.proven))
            if stops and meaning(name := name_at(stops[-1].site)) is Meaning.INSTRUCTIONS:
                inner.append(Gap(Unknown(name, loop.site), here, self.proven))  # the other rounds
        return found + inner


def _variable_in(part: Value) -> Value | None:
    """A module's variable that is written into a text, and whose length the text doesn't count."""
    inner = part.value if isinstance(part, Placed) else part
    return inner if type(inner) is Deferred and isinstance(inner.site, ir.Name) and not inner.inputs else None


def _is_block(value: Value) -> bool:
    return isinstance(value, Table) and "type" in value.entries


def _is_data(value: Value) -> bool:
    return isinstance(value, Const) and value.site is not None and not isinstance(value.site.file, Module)


def name_at(site: Site) -> str:
    """The variable or attribute that is written into a text."""
    return getattr(getattr(site, "value", site), "name", "") if isinstance(site, ir.Expr) else ""


def _notable(analysis: LifetimeAnalysis, leaf: Value | Loop, at: Site | None) -> _Notable | None:
    """The main scenario has the longest texts, so the other ones need none of their own."""
    if isinstance(leaf, Const):
        return _Notable((leaf.site.file, leaf.site.start), 0) if leaf.site and size(leaf) >= _NOTABLE_TEXT else None
    if isinstance(leaf, Loop):
        return _Notable(leaf.site)
    found = analysis.of(leaf)
    if found.histories:
        return _Notable(("history", *(window.site for window in found.windows), found.aged))
    if found.kind.is_generated and found.lifetime is not Lifetime.DAY:
        return _Notable(at or getattr(leaf, "site", None))
    return _Notable(at, 1) if at and found.lifetime is Lifetime.REQUEST else None


def scenarios(
    analysis: LifetimeAnalysis, read: Callable[[Scenario], list[Piece]], seen: set[Hashable], every_arm: bool = False
) -> None:
    """Read the main scenario, and then more until all that is notable in any arm is `seen`."""
    vm, tried = analysis.vm, set[frozenset[Cond]]()
    todo: list[tuple[frozenset[Cond], set[_Notable], bool]] = [(frozenset(), {_Notable(object())}, True)]

    @cache
    def notable_in(arm: Value) -> set[_Notable]:
        return set(filter(None, (_notable(analysis, *each) for each in leaves(vm, arm))))

    for flipped, wanted, is_last_try in todo:
        if flipped in tried or wanted <= seen:
            continue
        tried.add(flipped)
        scenario = Scenario(vm, flipped)
        for piece in read(scenario):
            at = piece.stops[-1].site if isinstance(piece, Gap) and piece.stops else None
            seen.add(_notable(analysis, piece.value if isinstance(piece, Gap) else piece, at))
        news: dict[Cond, set[_Notable]] = {}
        for cond, arm in scenario.passed:
            if cond not in flipped and not vm.problem:
                news.setdefault(cond, set()).update(({_Notable(cond)} if every_arm else notable_in(arm)) - seen)
        seen.update(wanted.difference(*news.values()) if is_last_try or every_arm else ())
        news = {cond: {each for each in keys if not flipped or each.flips > 1} for cond, keys in news.items()}
        if news := {cond: keys for cond, keys in news.items() if keys}:
            # Taking all the other arms at once mostly shows everything.
            todo.append((flipped.union(news), set().union(*news.values()), len(news) == 1))
            todo += ((flipped | {cond}, {each for each in keys if each.flips}, True) for cond, keys in news.items())
