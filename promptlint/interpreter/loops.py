"""Loops. Known items are run one by one; one round with an unknown element stands for all the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, cast

from promptlint.hints import suggests
from promptlint.index.module import children, module_of, walk
from promptlint.index.outline import Statement
from promptlint.interpreter import containers
from promptlint.interpreter.conversations import is_history, is_message
from promptlint.interpreter.logic import overwrite, size, truth, undecided
from promptlint.interpreter.scopes import Variables
from promptlint.interpreter.text import is_text, leaves
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    Const,
    Context,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
    Provenance,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter


_LONG_TABLE = 40  # rows
_FEW_RUNS = 2
_WORD = 20  # characters


def for_loop(vm: "Interpreter", node: ir.For) -> bool:
    statement, source = vm.frame.statement, vm.evaluate(node.iterable)

    def run() -> Value:
        iterate(vm, node.target, node.iterable, source, statement or node, lambda: vm.execute(node.body))
        if node.otherwise:
            _round(vm, vm.context.inside(undecided(vm, Unknown("", node))), lambda: vm.execute(node.otherwise))
        return NONE

    written = _own_variables(vm, statement) if statement and vm.is_pending(source) else None
    if written is None:
        run()
        return False
    frame = vm.frame.snapshot()
    whole = vm.defer("", node, lambda: vm.quietly(vm.context, run, frame))

    def after(name: str) -> Value:
        vm.resolve(whole)
        return frame.variables.get(name, NONE)

    for name in written:
        vm.frame.variables[name] = vm.defer(name, node.iterable, partial(after, name), [source])
    return False


def _needed(vm: "Interpreter", loop: Site) -> list[Statement]:
    """The statements of a loop that will run."""
    plan = vm.frame.plan
    inside = walk([loop]) if isinstance(loop, Statement) else ()
    return [each for each in inside if not plan or each in plan.kept or each.keyword in ("return", "break")]


def _own_variables(vm: "Interpreter", loop: Statement) -> set[str] | None:
    """What a loop writes, if that is only the function's own variables: then it can wait until one is needed."""
    frame, inside = vm.frame, _needed(vm, loop)
    if not frame.function or not frame.plan or vm.reads_a_prompt(loop) or vm.may_send(loop):
        return None
    changes = [change for each in inside for change in each.facts.changes]
    if any(each.keyword == "return" or each.facts.yields for each in inside) or any(
        loop.start < end <= loop.end for end in frame.plan.calls
    ):
        return None
    elements = {change.variable for each in inside if each.keyword == "for" for change in each.facts.changes}
    for change in changes:
        value = vm.peek(frame.variables.get(change.variable, NONE))
        is_own = isinstance(value, Items | Table) and value.born.calls == vm.context.calls
        is_own = is_own and (change.kind == "bind" or change.variable not in elements)
        is_plain = change.kind in ("bind", "count") and (isinstance(value, Const) or is_text(value))
        if (
            len(change.chain) > 2
            or change.variable in frame.outer
            or "." in change.variable
            or not (is_own or is_plain)
        ):
            return None
    return {change.variable for change in changes}


def while_loop(vm: "Interpreter", node: ir.While) -> bool:
    whole = vm.frame.statement or node
    if target := _drained_into(node):
        iterate(vm, target, node.test, vm.evaluate(node.test), whole, lambda: vm.execute(node.body[1:]))
        return False
    if truth(vm, vm.evaluate(node.test)) is False and not (isinstance(whole, Statement) and whole.facts.changes):
        return False
    loop = Loop(node.test, sends=vm.may_send(node), retries=_retries(vm, whole))

    def body() -> bool:
        _anticipate(vm, loop, whole)
        guard = truth(vm, vm.evaluate(node.test))
        if isinstance(guard, Guard):
            vm.context = vm.context.inside(guard)
        return vm.execute(node.body)

    _round(vm, vm.context.inside(loop), body)
    return False


def _retries(vm: "Interpreter", loop: Site) -> bool:
    """Whether a loop goes round again only after a failure."""
    if not isinstance(loop, Statement):
        return False

    def ends(block: Sequence[ir.Unparsed]) -> bool:
        for each in block:
            bodies = [arm.body for arm in each.arms if arm.keyword in ("try", "else", "with", "async")]
            if each.keyword in ("return", "break") or (each.keyword in ("try", "with") and any(map(ends, bodies))):
                return True
            if each.keyword == "if" and any(inner.keyword == "continue" for inner in walk([cast(Statement, each)])):
                return False
        return False

    names = [name for use in loop.facts.uses for name in use.chain] + [each.variable for each in loop.facts.changes]
    has_try = any(each.keyword in ("try", "with") for each in loop.arms[0].body)
    return (has_try and ends(loop.arms[0].body)) or any(suggests("retry", name) for name in names)


def _drained_into(node: ir.While) -> ir.Expr | None:
    """The `x` of `while items: x = items.pop(0)`, which is a `for` loop if nothing else touches the list."""
    name, inside = ir.dotted(node.test), walk(cast(list[Statement], node.body))
    first, rest = next(inside, None), inside
    if not first or first.facts.value not in [(*name.split("."), method, "()") for method in ("pop", "popleft")]:
        return None
    match module_of(first).lower(first):
        case ir.Assign(
            targets=[target],
            value=ir.Call(positional=[ir.Literal(value=0)]) | ir.Call(callee=ir.Attribute(name="popleft")),
        ):
            return None if any(use.variable == name for each in rest for use in each.facts.uses) else target
    return None


def iterate(
    vm: "Interpreter", target: ir.Expr, iterable: Site, value: Value, whole: Site, body: Callable[[], bool]
) -> None:
    items, sends = _widened(vm, containers.elements(vm, value, iterable), iterable), vm.may_send(whole)
    retries = sends and _retries(vm, whole)
    if sends and len(items) > 1 and all(_is_plain_data(vm.resolve(item.value)) for item in items):
        # One request for each of several constants is one request with a value that varies.
        items = [Item(Unknown("", iterable, default=items[0].value), spread=True)]
    elif (
        len(items) > _LONG_TABLE
        and isinstance(whole, Statement)
        and not any(each.facts.strings for each in _needed(vm, whole))
    ):
        items = [Item(Unknown("", iterable, (value,)), spread=True)]  # a search of a table, which writes no text
    backwards, follows_system = is_reversed(iterable), False

    def run(item: Item, loop: Loop | None) -> bool:
        if repeating := loop or next(iter(item.repetitions), None):
            # Positions that were noted on the way forward are no older for being read backwards.
            provenance = getattr(vm.peek(item.value), "provenance", None)
            repeating.backwards |= backwards and not (provenance and provenance.cause == "index" and not loop)
            repeating.sends |= sends
            _anticipate(vm, repeating, whole)
        if loop:
            loop.element = element_of(vm, loop, target)
            loop.breaks = any(each.keyword == "break" for each in _needed(vm, whole))
        vm.assign(target, loop.element if loop and loop.element else item.value)
        return body()

    for item in items:
        if why := vm.problem:  # one round stands for the rest
            item = Item(Unknown("", iterable, why=why), spread=True)
        if (context := vm.narrowed(item.entries)) is None:
            continue
        is_plain = follows_system and not has_notices(item.value)
        loop = Loop(iterable, item.value, retries=retries, follows_system=is_plain) if item.spread else None
        follows_system = follows_system or _is_system(vm, item.value)
        is_last = _round(vm, context.inside(loop) if loop else context, partial(run, item, loop))
        if why or (is_last and not containers.is_optional(item)):
            break


def _widened(vm: "Interpreter", items: list[Item], site: Site) -> list[Item]:
    """Several runs of unknown data as one. Each loop over them would multiply them again."""

    def is_data(item: Item) -> bool:
        parts = (leaf for leaf, _ in leaves(vm, item.value, lambda _: False))
        is_plain = not is_message(vm, item.value) and not is_history(vm, item.value)
        return (
            bool(item.spread or item.repetitions)
            and is_plain
            and all(not isinstance(each, Const) or size(each) < _WORD for each in parts)
        )

    found: list[Item] = []
    for are_data, group in groupby(items, is_data) if len(items) > _FEW_RUNS else [(False, iter(items))]:
        run = list(group)
        if are_data and len(run) > _FEW_RUNS:
            order = [each for item in run for each in item.entries if isinstance(each, Loop) and each.order][:1]
            run = [Item(Unknown("", site, (Items(run, vm.context, site),)), tuple(order), spread=True)]
        found += run
    return found


def is_reversed(iterable: Site) -> bool:
    return isinstance(iterable, ir.Call) and ir.dotted(iterable.callee) == "reversed"


def _is_plain_data(value: Value) -> bool:
    if isinstance(value, Table):
        return "role" not in value.entries
    return isinstance(value, Const) or (isinstance(value, Unknown) and value.operator == "listed")


def _is_system(vm: "Interpreter", value: Value) -> bool:
    value = vm.peek(value)
    fields = value.entries if isinstance(value, Table) else value.attributes if isinstance(value, Instance) else {}
    return constant(vm.peek(fields.get("role", MISSING))) in ("system", "developer")


def has_notices(earlier: Value | None) -> bool:
    """Whether the earlier rounds of a loop have added system messages to a list."""
    provenance = earlier.provenance if isinstance(earlier, Unknown) else None
    return bool(provenance and provenance.cause == "earlier" and provenance.loop and provenance.loop.adds_notices)


def element_of(vm: "Interpreter", loop: Loop, target: Site) -> Unknown:
    source = loop.over
    assert source is not None
    name = target.name if isinstance(target, ir.Name) and target.name.isidentifier() else ""
    if isinstance(source, Unknown) and source.path == "builtins.range()":
        return Unknown(name, target, (source,), Provenance("index", vm.context, Kind.COUNTER, loop=loop))
    default = source.default if isinstance(source, Unknown) and not source.name else None
    annotation = source.annotation if isinstance(source, Unknown) else None
    if annotation and isinstance(annotation[0], ir.Subscript):
        annotation = (annotation[0].index, annotation[1])
    else:
        annotation = None
    return Unknown(
        name, target, (source,), Provenance("element", vm.context, loop=loop), default=default, annotation=annotation
    )


def _anticipate(vm: "Interpreter", loop: Loop, whole: Site) -> None:
    """Make the state what it may be after any number of rounds."""
    variables, inside = vm.frame.variables, _needed(vm, whole)[1:]
    replies = _replies(vm, whole) if loop.sends and not loop.retries else ()
    for change in (change for each in inside for change in each.facts.changes if len(change.chain) == 1):
        name, counts = change.variable, change.kind == "count"
        old = variables.get(name) if counts or change.kind == "bind" else None
        if isinstance(old, Const) and not isinstance(old.value, str) and (counts or old.value is not None):
            counter = Provenance("index", vm.context, Kind.COUNTER, loop=loop) if counts else None
            variables[name] = Unknown(name, old.site or whole, provenance=counter)
        elif old and name in replies and (is_text(old := vm.peek(old)) or isinstance(old, Unknown)):
            made = Provenance("made", vm.context, Kind.DATA, Lifetime.REQUEST, f"`{name}`, which each round replaces,")
            variables[name] = Unknown("", whole, provenance=made)
    if not loop.sends or not isinstance(whole, Statement):
        return
    body = vm.effects.body(module_of(whole), whole.scope)
    growing = (each for each in children(whole) if any(change.kind == "grow" for change in each.facts.changes))
    loop.adds_notices = any("system" in each.literals for each in growing)
    for name in dict.fromkeys(use.variable for each in inside for use in each.facts.uses):
        owner, _, attribute = name.partition(".")
        if owner in variables and vm.effects.grows(body, name, whole):
            value = vm.resolve(vm.attribute(variables[owner], attribute, whole) if attribute else variables[owner])
            for each in vm.options(value):
                if isinstance(each, Items) and loop not in each.born.loops:
                    containers.carry_over(vm, each, loop, name)


def _replies(vm: "Interpreter", loop: Site) -> set[str]:
    """The variables in which every round, outside any branch, puts what the model said."""
    found: set[str] = set()
    for each in children(loop) if isinstance(loop, Statement) else ():
        value = each.facts.value or ("",)
        if each.keyword == "=" and (vm.may_send(each) or value[0] in found):
            found.update(change.variable for change in each.facts.changes if change.kind == "bind")
    return found


def _round(vm: "Interpreter", context: Context, body: Callable[[], bool]) -> bool:
    """Run one round, and merge what it did into the variables. True if it is sure to be the last."""
    frame, outer = vm.frame, vm.context
    before, outer_jumps, returned = frame.variables, frame.jumps, len(frame.returns)
    frame.variables, frame.jumps, vm.context = dict(before), [], context
    leaves = body()
    ends = frame.jumps if leaves else [*frame.jumps, (vm.context, frame.variables, False)]
    after: Variables = before
    for number, (where, variables, _) in enumerate(reversed(ends)):
        after = _overwritten(vm, after, variables, where.since(context)) if number else variables
    frame.variables = _overwritten(vm, before, after, context.since(outer))
    vm.context, frame.jumps = outer, outer_jumps
    stops = [is_break for *_, is_break in ends] + [True] * (len(frame.returns) - returned)
    is_last = bool(stops) and all(stops) and context is outer
    vm.approximations += any(is_break for *_, is_break in ends) and not is_last
    return is_last


def _overwritten(vm: "Interpreter", old: Variables, new: Variables, entries: tuple[Entry, ...]) -> Variables:
    if not entries:
        return new
    return {
        name: value if name not in old or old[name] is value else overwrite(vm, old[name], value, entries)
        for name, value in new.items()
    }


def comprehension(vm: "Interpreter", node: ir.Comprehension) -> Value:
    source, frame = vm.evaluate(node.clauses[0].iterable), vm.frame.snapshot()

    def build() -> Value:
        result = Items([], vm.context, node, "set" if node.kind == "set" else "list")

        def clause(number: int) -> bool:
            if number == len(node.clauses):
                value = vm.evaluate(node.element)
                containers.add(vm, result, [Item(value)])
                return False
            this = node.clauses[number]

            def body() -> bool:
                for test in this.tests:
                    guard = truth(vm, vm.evaluate(test))
                    if guard is False:
                        return False
                    vm.context = vm.context if guard is True else vm.context.inside(guard)
                return clause(number + 1)

            iterate(vm, this.target, this.iterable, vm.evaluate(this.iterable) if number else source, node, body)
            return False

        vm.at(vm.context, lambda: clause(0), frame)
        if node.kind != "dict":
            return result
        table = Table({}, vm.context, node)
        containers.merge(vm, table, result, node)
        return table

    changes = frame.statement and any(node.start <= each.start < node.end for each in frame.statement.facts.changes)
    if vm.is_pending(source) and not (vm.may_send(node) or vm.reads_a_prompt(node) or changes):
        return vm.defer(getattr(source, "name", ""), node, build, [source])
    return build()


def mapped(vm: "Interpreter", function: Value, iterable: Value, site: Site) -> Items:
    """`map(function, iterable)`."""
    result, element = Items([], vm.context, site), ir.Name(site.file, site.start, site.end, "<element>")

    def body() -> bool:
        containers.add(vm, result, [Item(vm.call(function, Arguments(site, [vm.evaluate(element)])))])
        return False

    vm.at(vm.context, lambda: iterate(vm, element, site, iterable, site, body), vm.frame.snapshot())
    return result
