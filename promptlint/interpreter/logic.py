"""Conditions: deciding them where the source does, and keeping both outcomes where it does not."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from promptlint.interpreter.values import (
    EMPTY,
    FALSE,
    MISSING,
    TRUE,
    Choice,
    Concat,
    Cond,
    Const,
    Deferred,
    Entry,
    Guard,
    Items,
    Loop,
    Placed,
    Repeat,
    Table,
    Test,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Lifetime
from promptlint.source.site import Document, Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

Truth = bool | Guard
MAX_ALTERNATIVES = 64
TOO_MANY_WAYS = f"a value may be any of over {MAX_ALTERNATIVES} things"
_NOWHERE = Site(Document("", ""), 0, 0)
_TIDIES = ("strip", "lower", "upper", "casefold")
_MAX_PARTS = 8  # of a condition; a larger one is treated as a whole
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NEGATIONS = {"!=": "==", "is not": "is", "not in": "in"}


def decided(known: dict[Cond, bool], cond: Cond) -> bool | None:
    outcome = known.get(cond)
    if outcome is not None or cond.both is None:
        return outcome
    first, second = cond.both
    one = decided(known, first.cond)
    if one is not None and one != first.holds:
        return False
    other = decided(known, second.cond)
    if other is not None and other != second.holds:
        return False
    return None if one is None or other is None else True


def negate(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else truth.negated


def as_value(truth: Truth) -> Value:
    return Test(truth) if isinstance(truth, Guard) else TRUE if truth else FALSE


def size(value: Value) -> int:
    """About how many characters a value has as text."""
    if type(value) is Concat or type(value) is Choice:
        return value.size
    if isinstance(value, Const):
        return len(value.value) if type(value.value) is str else 1
    return size(value.value) + 1 if type(value) is Placed or type(value) is Repeat else 1


def text_parts(value: Value) -> tuple[Value, ...]:
    return value.parts if isinstance(value, Concat) else () if constant(value, str) == "" else (value,)


def joined(parts: Sequence[Value]) -> Value:
    return Concat(tuple(parts), sum(map(size, parts))) if parts else EMPTY


def _unplaced(value: Value) -> Value:
    while isinstance(value, Placed | Deferred) and value.value is not None:
        value = value.value
    return value


def _shared_start(first: Value, second: Value) -> tuple[tuple[Value, ...], Value, Value] | None:
    """Split two texts that grew from one into what they share and what each added."""
    if not isinstance(first, Concat) and not isinstance(second, Concat):
        return None
    ours, theirs = text_parts(first), text_parts(second)
    count = next(
        (n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if _unplaced(a) is not _unplaced(b)),
        min(len(ours), len(theirs)),
    )
    if not count and ours and theirs:
        return None
    return (ours if len(ours) > len(theirs) else theirs)[:count], joined(ours[count:]), joined(theirs[count:])


def choose(guard: Guard, yes: Value, no: Value) -> Value:
    if not guard.holds:
        yes, no = no, yes
    cond = guard.cond
    if isinstance(yes, Choice) and yes.cond is cond:
        yes = yes.yes
    if isinstance(no, Choice) and no.cond is cond:
        no = no.no
    if yes is no:
        return yes
    if isinstance(yes, Const) and isinstance(no, Const) and yes.value == no.value and MISSING not in (yes, no):
        return yes
    if (shared := _shared_start(yes, no)) and shared[0]:
        return joined([*shared[0], choose(Guard(cond, True), shared[1], shared[2])])
    ours, theirs = yes.leaves if type(yes) is Choice else 1, no.leaves if type(no) is Choice else 1
    if max(ours, theirs) > MAX_ALTERNATIVES:
        return yes if ours >= theirs else no
    if ours + theirs > MAX_ALTERNATIVES:
        lost = Unknown("", _NOWHERE, why=TOO_MANY_WAYS)
        yes, no = (yes, lost) if ours >= theirs else (lost, no)
    return Choice(cond, yes, no, min(ours + theirs, MAX_ALTERNATIVES + 1), max(size(yes), size(no)) + 1)


def overwrite(vm: "Interpreter", old: Value, new: Value, entries: Sequence[Entry]) -> Value:
    """What a place holds after `new` is written over `old` under these conditions and loops."""
    if not entries or new is old:
        return new
    if (shared := _shared_start(old, new)) and shared[1] is EMPTY:
        return joined([*shared[0], within(vm, shared[2], entries)])
    if (
        constant(old, str) == ""
        and isinstance(new, Choice)
        and isinstance(new.yes, Concat) != isinstance(new.no, Concat)
    ):
        return within(vm, new, entries)  # text that some rounds add to
    guard = conjunction(vm, [entry for entry in entries if isinstance(entry, Guard)])
    return new if isinstance(guard, bool) else choose(guard, new, old)


def within(vm: "Interpreter", text: Value, entries: Sequence[Entry]) -> Value:
    """Text that is there only under these conditions, and once for each round of these loops."""
    for entry in reversed(entries):
        text = Repeat(entry, text) if isinstance(entry, Loop) else choose(entry, text, EMPTY)
    return text


def conjunction(vm: "Interpreter", truths: Sequence[Truth]) -> Truth:
    whole: Truth = True
    for part in truths:
        if part is False or (part is not True and whole == part.negated):
            return False
        if whole is True or whole == part:
            whole = part
        elif isinstance(part, Guard) and isinstance(whole, Guard):
            if (whole, part) not in vm.conds:
                vm.conds[whole, part] = _both(whole, part)
            whole = Guard(vm.conds[whole, part], True)
    return whole


def _both(first: Guard, second: Guard) -> Cond:
    defaults = [None if each.cond.default is None else each.cond.default == each.holds for each in (first, second)]
    default = False if False in defaults else True if all(defaults) else None
    subject, parts = Concat((Test(first), Test(second)), 2), first.cond.size + second.cond.size
    return Cond(subject, default, (first, second), parts) if parts <= _MAX_PARTS else Cond(subject)


def disjunction(vm: "Interpreter", truths: Sequence[Truth]) -> Truth:
    return negate(conjunction(vm, [negate(part) for part in truths]))


def undecided(vm: "Interpreter", subject: Value, question: Hashable = None, default: bool | None = None) -> Guard:
    """The same question about the same value is the same condition, so its branches stay correlated."""
    if (subject, question) not in vm.conds:
        vm.conds[subject, question] = Cond(subject, default, is_truth=question is None)
    return Guard(vm.conds[subject, question], True)


def truth(vm: "Interpreter", value: Value, depth: int = 0) -> Truth:
    found = _truth(vm, vm.peek(value), depth)
    if isinstance(found, Guard) and (outcome := decided(vm.context.known, found.cond)) is not None:
        return outcome == found.holds
    return found


def _truth(vm: "Interpreter", value: Value, depth: int) -> Truth:
    match value:
        case Const():
            return bool(value.value)
        case Test():
            return value.guard
        case Choice() if value.truth is not None:
            return value.truth
        case Choice() if depth < 6:
            return _either(vm, Guard(value.cond, True), truth(vm, value.yes, depth + 1), truth(vm, value.no, depth + 1))
        case Unknown():
            if value.provenance and value.provenance.kind.is_generated and value.provenance.kind != "counter":
                return True
            default = None if value.default is None or depth > 6 else truth(vm, value.default, depth + 1)
            guard = undecided(vm, value, None, default if isinstance(default, bool) else None)
            is_setting = value.provenance is not None and value.provenance.lifetime is Lifetime.DEPLOY
            guard.cond.is_flag = is_setting or constant(value.default and vm.peek(value.default), int) is not None
            return guard
        case Concat():
            return any(constant(part, str) for part in value.parts) or undecided(vm, value)
        case Items():
            return any(not item.entries and not item.spread for item in value.items) or (
                bool(value.items) and undecided(vm, value, len(value.items))
            )
        case Table():
            return any(not isinstance(entry, Choice) for entry in value.entries.values()) or (
                bool(value.entries or value.rest) and undecided(vm, value, len(value.entries))
            )
        case Deferred() | Placed() | Repeat() | Choice():
            return undecided(vm, value)
    return True


def _either(vm: "Interpreter", guard: Guard, yes: Truth, no: Truth) -> Truth:
    """`yes if guard else no`."""
    yes = yes.holds if isinstance(yes, Guard) and yes.cond is guard.cond else yes
    no = not no.holds if isinstance(no, Guard) and no.cond is guard.cond else no
    if yes == no:
        return yes
    if isinstance(yes, bool):
        return disjunction(vm, [guard, no]) if yes else conjunction(vm, [guard.negated, no])
    if isinstance(no, bool):
        return disjunction(vm, [guard.negated, yes]) if no else conjunction(vm, [guard, yes])
    return disjunction(vm, [conjunction(vm, [guard, yes]), conjunction(vm, [guard.negated, no])])


def compare(vm: "Interpreter", symbol: str, left: Value, right: Value, site: Site) -> Value:
    if symbol in _NEGATIONS:
        return as_value(negate(truth(vm, compare(vm, _NEGATIONS[symbol], left, right, site))))

    def outcome(left: Value, right: Value) -> Value:
        return as_value(_contains(vm, right, left, site) if symbol == "in" else _compare(vm, symbol, left, right, site))

    if symbol == "is" and isinstance(right, Const) and right.value is None and isinstance(vm.peek(left), Deferred):
        subject = vm.peek(left)
        if (subject, "none") not in vm.conds:
            vm.conds[subject, "none"] = Cond(
                vm.later(left, "", site, lambda value: outcome(value, right)), is_truth=True
            )
        return Test(Guard(vm.conds[subject, "none"], True))
    return vm.later(left, "", site, lambda one: vm.later(right, "", site, lambda other: outcome(one, other)))


def _compare(vm: "Interpreter", symbol: str, left: Value, right: Value, site: Site) -> Truth:
    same = symbol in ("==", "is")
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            return bool(_COMPARISONS["==" if same else symbol](left.value, right.value))
        except TypeError:
            return False
    if same and left is right:
        return True
    if same and isinstance(left, Const):
        left, right = right, left
    if not same or not isinstance(right, Const):
        if symbol == "is" and not isinstance(left, Unknown) and not isinstance(right, Unknown):
            return False
        return undecided(vm, Unknown("", site, (left, right), operator=symbol))
    if isinstance(left, Test) and isinstance(right.value, bool):
        return left.guard if right.value else left.guard.negated
    if not isinstance(left, Unknown):
        return isinstance(left, Concat) and isinstance(right.value, str) and undecided(vm, left, ("==", right.value))
    if right.value is None and (left.default is None or constant(vm.peek(left.default)) is None):
        return negate(truth(vm, left))
    if right.value in ("system", "developer") and _follows_system(left):
        return False
    if any(
        cond.subject is left and cond.equals and cond.equals.value != right.value and holds
        for cond, holds in vm.context.known.items()
    ):
        return False
    default = _default_of(vm, left)
    guard = undecided(vm, left, ("==", right.value), default.value == right.value if default else None)
    is_of_an_element = bool(left.owner and left.owner.provenance and left.owner.provenance.loop)
    guard.cond.equals, guard.cond.is_flag = right, not is_of_an_element
    return guard


def _default_of(vm: "Interpreter", value: Unknown) -> Const | None:
    """A setting's default, also after `.strip().lower()`."""
    if value.name in _TIDIES and value.owner and value.arguments and not value.arguments.values():
        text = constant(_default_of(vm, value.owner), str)
        return None if text is None else Const(getattr(text, value.name)())
    default = vm.peek(value.default) if value.default else None
    return default if isinstance(default, Const) else None


def _follows_system(role: Unknown) -> bool:
    provenance = role.owner.provenance if role.owner else None
    return bool(provenance and provenance.loop and provenance.loop.follows_system)


def present(vm: "Interpreter", entry: Value) -> Truth:
    """Whether an entry of a dict is there."""
    if isinstance(entry, Choice) and MISSING in vm.options(entry):
        return truth(
            vm, choose(Guard(entry.cond, True), as_value(present(vm, entry.yes)), as_value(present(vm, entry.no)))
        )
    return entry is not MISSING


def _contains(vm: "Interpreter", whole: Value, part: Value, site: Site) -> Truth:
    if isinstance(whole, Table) and isinstance(part, Const) and (part.value in whole.entries or not whole.rest):
        return present(vm, whole.entries.get(part.value, MISSING))
    if isinstance(whole, Const) and isinstance(part, Const):
        return isinstance(whole.value, str) and isinstance(part.value, str) and part.value in whole.value
    needle = constant(part, str)
    if needle and isinstance(whole, Concat) and any(needle in (constant(piece, str) or "") for piece in whole.parts):
        return True
    if isinstance(whole, Items) and (isinstance(part, Const) or len(whole.items) < 5):
        members = [vm.peek(item.value) for item in whole.items if not item.spread]
        certain = not any(isinstance(entry, Guard) or entry.many for item in whole.items for entry in item.entries)
        if certain and len(members) == len(whole.items) and all(isinstance(member, Const) for member in members):
            return disjunction(vm, [_compare(vm, "==", part, member, site) for member in members])
    if isinstance(part, Const):
        return undecided(vm, whole, ("in", part.value))
    return undecided(vm, Unknown("", site, (part, whole), operator="in"))
