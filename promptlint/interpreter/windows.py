"""Cuts that keep the newest items of a list, and whether they slide on every turn."""

from typing import TYPE_CHECKING

from promptlint.hints import split, suggests
from promptlint.index.module import Module, module_of, walk
from promptlint.index.outline import Statement
from promptlint.interpreter.values import (
    Const,
    Context,
    Deferred,
    Entry,
    Guard,
    Item,
    Items,
    Unknown,
    Value,
    Window,
    constant,
)
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_SLACK = 4  # a trim that leaves less room than this is due again within two turns


def number(vm: "Interpreter", value: Value | None, depth: int = 0) -> int | None:
    """An integer, or what it is by default."""
    value = value and vm.resolve(value)
    if not isinstance(value, Unknown) or depth > 4:
        return int(found) if (found := constant(value, (int, float))) is not None and abs(found) < 10**9 else None
    if value.default:
        return number(vm, value.default, depth + 1)
    if value.path == "builtins.min()":
        return min(filter(None, (number(vm, each, depth + 1) for each in value.inputs)), default=None)
    operands = [number(vm, each, depth + 1) for each in value.inputs] if value.operator else []
    match value.operator, operands:
        case "negative", [int(only)]:
            return -only
        case "*", [int(left), int(right)]:
            return left * right
        case "+" | "-", [int(left), int(right)]:
            return left + right if value.operator == "+" else left - right
    return None


def is_length(value: Value) -> bool:
    return isinstance(value, Unknown) and value.path == "builtins.len()"


def _from_the_end(vm: "Interpreter", index: Value, depth: int = 0) -> tuple[bool, Value | None]:
    """Whether an index is counted from the end of a list, and how far."""
    index = vm.resolve(index)
    if (found := constant(index, int)) is not None:
        return found < 0, Const(-found)
    if isinstance(index, Unknown) and depth < 3:
        if index.operator == "negative":
            return True, index.inputs[0]
        if index.operator == "-" and is_length(vm.resolve(index.inputs[0])):
            return True, index.inputs[1]
        if index.path == "builtins.max()":
            return max((_from_the_end(vm, each, depth + 1) for each in index.inputs), key=lambda each: each[0])
    return False, None


def _statement_at(site: Site) -> Statement | None:
    return site.file.statement_at(site.start) if isinstance(site.file, Module) else None


def _function_at(site: Site) -> Statement | None:
    return site.file.outermost_function(site.start) if isinstance(site.file, Module) else None


def counts_from_the_end(vm: "Interpreter", site: Site) -> bool:
    """Whether the function round a place has the means to take a distance from the end of a list."""
    if not isinstance(site.file, Module):
        return False
    body = vm.effects.body(site.file, _function_at(site))
    slices = any("[:]" in read.use.chain for reads in body.reads.values() for read in reads)
    return slices or "len" in body.readers or "reversed" in body.readers


def of_slice(vm: "Interpreter", lower: Value, site: Site) -> Window | None:
    """The window of `items[lower:]`, if that counts from the end."""
    slides, distance = _from_the_end(vm, lower)
    if not slides:
        return None
    keeps, statement = number(vm, distance), _statement_at(site)
    # A cap of unknown size on what is stored is mostly one that few conversations reach.
    is_a_cap = keeps is None and statement is not None and any(each.kind == "trim" for each in statement.facts.changes)
    return Window(site, keeps, vm.context, not (is_a_cap or _is_a_share(vm, distance)), distance)


def _is_a_share(vm: "Interpreter", amount: Value | None, depth: int = 0) -> bool:
    """Whether an amount is a fraction of a length. Keeping that much is compaction, which is seldom due."""
    if not isinstance(amount := amount and vm.resolve(amount), Unknown) or depth > 4:
        return False
    if amount.operator in ("*", "/", "//") and any(is_length(vm.resolve(each)) for each in amount.inputs):
        return True
    is_arithmetic = amount.operator or amount.path.startswith("builtins.")
    return bool(is_arithmetic) and any(_is_a_share(vm, each, depth + 1) for each in amount.inputs)


def is_watched(made: Site) -> bool:
    """Whether its class compares the length of the field that is being set, and so may empty it before it slides."""
    statement = _statement_at(made)
    cls = statement.scope.scope if statement and statement.scope else None
    fields = [each.variable for each in statement.facts.changes if "." in each.variable] if statement else []
    uses = (each for field in fields for each in module_of(cls).mentions(field, cls)) if cls else ()
    return any(each.facts.tests and any(use.chain == ("len",) for use in each.facts.uses) for each in uses)


def thresholds(
    vm: "Interpreter", entries: tuple[Entry, ...], seen: tuple[Guard, ...] = ()
) -> list[tuple[Value, Value]]:
    """The conditions that say one amount is over another, as those two amounts."""
    found = []
    for entry in entries:
        if isinstance(entry, Guard) and entry not in seen:
            subject, holds = vm.resolve(entry.cond.subject), entry.holds
            if entry.cond.both and holds:
                found += thresholds(vm, entry.cond.both, (*seen, entry))
            elif isinstance(entry.cond.subject, Deferred) and (guard := getattr(subject, "guard", None)):
                found += thresholds(vm, (guard if holds else guard.negated,), (*seen, entry))
            elif isinstance(subject, Unknown) and subject.operator in (">", ">=", "<", "<="):
                left, right = (vm.resolve(each) for each in subject.inputs)
                found.append((left, right) if subject.operator.startswith(">") == holds else (right, left))
    return found


def waits_for_budget(vm: "Interpreter", context: Context, since: Context | None = None) -> bool:
    """Whether something happens only over a budget of tokens, in which case how often can't be told."""
    checks = thresholds(vm, context.since(since or vm.root))
    return any(not _counts_items(vm, amount) and number(vm, limit) not in (0, 1) for amount, limit in checks)


def _counts_items(vm: "Interpreter", amount: Value) -> bool:
    """Whether an amount is a list's length, a position in it, or a sum of these."""
    amount = vm.resolve(amount)
    if not isinstance(amount, Unknown) or is_length(amount) or (amount.provenance and amount.provenance.loop):
        return True
    return (amount.operator in ("+", "-") or amount.path == "builtins.max()") and any(
        isinstance(each, Unknown) and _counts_items(vm, each) for each in map(vm.resolve, amount.inputs)
    )


def is_part_of_a_summary(vm: "Interpreter", site: Site, context: Context) -> bool:
    """Summarising a conversation takes a model call of its own, so nobody does it on every turn."""
    functions = (_function_at(site), *(call.function for call in context.calls))
    return any(summarises(vm, each) for each in functions if each not in vm.followed)


def summarises(vm: "Interpreter", function: ir.Stmt | None) -> bool:
    if not isinstance(function, Statement) or split(function.name)[-1:] == ("prompt",):
        return False
    if not any(suggests("summary", each.name) for each in (function, function.scope) if each):
        return False
    return any(not vm.graph.callees(call.at, call.use).is_standard for call in vm.effects.body_of(function).calls)


def is_distance_from_the_end(vm: "Interpreter", value: Unknown) -> bool:
    """`len(items) - n` or `items[:-n]`, unless only the last item is set apart."""
    if value.operator == "-":
        left, right = map(vm.peek, value.inputs)
        return is_length(left) and not is_length(right) and constant(right) != 1
    window = of_slice(vm, value.inputs[2], value.site) if value.operator == "[:n]" else None
    return window is not None and window.keeps != 1


def slides_every_turn(vm: "Interpreter", window: Window) -> bool:
    """False where the cut waits for a limit well above what it keeps, and so happens in rare, large steps."""
    if waits_for_budget(vm, window.context) or (
        _is_stored_back(window.site) and is_part_of_a_summary(vm, window.site, window.context)
    ):
        return False
    for amount, limit in thresholds(vm, window.context.since(vm.root)):
        if not is_length(amount):
            continue
        highest = number(vm, limit)
        if highest is not None and window.keeps is not None:
            if highest > window.keeps + _SLACK and _is_stored_back(window.site):
                return False
        elif highest not in (0, 1, 2) and window.keeps != 0 and _is_stored_back(window.site):
            is_the_limit = window.size is not None and vm.resolve(window.size) is limit
            if not is_the_limit:
                return False
    return True


def _is_stored_back(cut: Site) -> bool:
    """Whether the list that is cut is also the one that takes the result."""
    if not isinstance(cut.file, Module) or not (statement := cut.file.statement_at(cut.start)):
        return False
    names = {use.variable for use in statement.facts.uses if use.start == cut.start}
    later = (each for each in walk(cut.file.block(statement.scope)) if each.start >= statement.start)
    changes = (change for each in later for change in each.facts.changes if change.kind != "grow")
    return statement.keyword in ("return", "del") or any(change.variable in names for change in changes)


def cut(vm: "Interpreter", items: list[Item], window: Window) -> list[Item]:
    """The items that a window keeps: the known newest, after the unknown ones that it slides over."""
    start = next(
        (n for n, item in enumerate(items) if item.spread or item.repetitions),
        None,
    )
    if start is None:
        return items
    first = items[start]
    loops = first.repetitions
    source = first.value if first.spread else loops[0].over or first.value
    owner = source if isinstance(source, Unknown) else None
    slid = Unknown("", window.site, (source,), owner=owner, operator="[n:]", window=window)
    rest = [item for item in items[start + 1 :] if not loops or loops[0] not in item.entries]
    return [Item(slid, tuple(entry for entry in first.entries if isinstance(entry, Guard)), True), *rest]


def drop_oldest(vm: "Interpreter", items: Items, site: Site, keeps: int | None = None) -> None:
    """`pop(0)` and its kin, which slide a window when a check of the size guards them."""
    checks = thresholds(vm, vm.context.since(vm.root))
    limits = [limit for amount, limit in checks if is_length(amount)]
    if keeps is None and not checks and not vm.context.loops:
        return
    # A loop that drops messages only until they fit is due again on the next turn, whatever it measures.
    is_tight = (
        len(checks) == 1
        and not limits
        and any(loop.over is None and not isinstance(loop.site, ir.Literal) for loop in vm.context.loops)
    )
    keeps = keeps or (number(vm, limits[-1]) if limits else None)
    window = Window(site, keeps, vm.root if is_tight else vm.context, bool(keeps or limits or is_tight))
    for position, item in enumerate(items.items):
        if item.spread:
            items.items[position : position + 1] = cut(vm, [item], window)
            return
