"""Loops. Known items are run one by one; one round with an unknown element stands for all the rest."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from promptlint.interpreter import containers, following
from promptlint.interpreter.logic import overwrite, truth, undecided
from promptlint.interpreter.names import names_a_prompt
from promptlint.interpreter.scopes import Variables
from promptlint.interpreter.text import is_text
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
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_ROUNDS = 300
_RETRY = re.compile(r"attempt|retr(?:y|ies)|\btries|backoff|fallback|provider|endpoint", re.I)
_LEAVES = re.compile(r"return\b|yield\b|\] *=[^=]|\.\w+ *=[^=]|del ")
_REBOUND = re.compile(r"\n\s*(\w+) *([-+]?)=[^=]")
_GROWN = re.compile(
    r"(?<![\w.])((?:\w+\.)?\w+)(?:\.(?:append|extend)\(| *\+= *\[| *= *\[?\*?\1\b"
    r"| *= *[\w.]*(?:add|append)\w*\(\s*\1\b)|(?:add|append)\w*\(\s*(\w+),"
)


def for_loop(vm: "Interpreter", node: ir.For) -> bool:
    source = vm.evaluate(node.iterable)

    def run() -> Value:
        iterate(vm, node.target, node.iterable, source, node, lambda: vm.execute(node.body))
        if node.otherwise:
            _round(vm, vm.context.inside(undecided(vm, Unknown("", node))), lambda: vm.execute(node.otherwise))
        return NONE

    written = _own_variables(vm, node) if vm.is_pending(source) else None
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


def _own_variables(vm: "Interpreter", node: ir.For) -> set[str] | None:
    """What a loop writes, if that is only the function's own variables: then it can wait until one is needed."""
    frame, module = vm.frame, node.file
    if not frame.function or not isinstance(definition := frame.function.definition, ir.Unparsed):
        return None
    assert isinstance(module, Module)
    if _LEAVES.search(module.mask, node.start, node.end) or (
        not vm.quiet and following.goals(vm, module, node.start, node.end)
    ):
        return None
    written = module.dependencies(definition).written_in(node.start, node.end)
    for name in written:
        value = vm.peek(frame.variables.get(name, NONE))
        is_own = isinstance(value, Items | Table) and value.born.calls == vm.context.calls and value.site.file is module
        if "." in name or name in frame.outer or not (is_own or isinstance(value, Const) or is_text(value)):
            return None
    return {
        name for name in written if name in frame.variables or re.search(rf"\b{name}\b *(?:[=,:]|in\b)", node.source)
    }


def while_loop(vm: "Interpreter", node: ir.While) -> bool:
    start = node.body[0].source if node.body else ""
    if target := _drained_into(node):
        iterate(vm, target, node.test, vm.evaluate(node.test), node, lambda: vm.execute(node.body[1:]))
        return False
    retries = bool(_RETRY.search(node.test.source)) or (
        start.startswith("try") and "sleep(" in start and "input(" not in start
    )
    if truth(vm, vm.evaluate(node.test)) is False and ":=" not in node.test.source:
        return False
    loop = Loop(node.test, sends=following.may_send(vm, node, node.end), retries=retries)

    def body() -> bool:
        _anticipate(vm, loop, node)
        guard = truth(vm, vm.evaluate(node.test))
        if isinstance(guard, Guard):
            vm.context = vm.context.inside(guard)
        return vm.execute(node.body)

    _round(vm, vm.context.inside(loop), body)
    return False


def _drained_into(node: ir.While) -> ir.Expr | None:
    """The `x` of `while items: x = items.pop(0)`, which is a `for` loop if nothing else touches the list."""
    name, first = re.escape(node.test.source), node.body[0] if node.body else None
    if not first or not re.match(rf"\w+ *= *{name}\.pop(?:\(0|left\()\)\s*(?:#|$)", first.source):
        return None
    if any(re.search(rf"\b{name}\b", each.source) for each in node.body[1:]):
        return None
    if isinstance(first, ir.Unparsed) and isinstance(node.file, Module):
        first = node.file.lower(first)
    return first.targets[0] if isinstance(first, ir.Assign) else None


def iterate(
    vm: "Interpreter", target: ir.Expr, iterable: Site, value: Value, whole: Site, body: Callable[[], bool]
) -> None:
    items, sends = containers.elements(vm, value, iterable), following.may_send(vm, whole, whole.end)
    if sends and len(items) > 1 and all(_is_plain_data(vm.resolve(item.value)) for item in items):
        # One request for each of several constants is one request with a value that varies.
        items = [Item(Unknown("", iterable, default=items[0].value), spread=True)]
    backwards, follows_system = iterable.source.startswith("reversed("), False

    def run(item: Item, loop: Loop | None) -> bool:
        if repeating := loop or next(iter(item.repetitions), None):
            # Positions that were noted on the way forward are no older for being read backwards.
            provenance = getattr(vm.peek(item.value), "provenance", None)
            repeating.backwards |= backwards and not (provenance and provenance.cause == "index" and not loop)
            _anticipate(vm, repeating, whole)
        if loop:
            loop.element, loop.breaks = element_of(vm, loop, target), "break" in whole.source
        vm.assign(target, loop.element if loop and loop.element else item.value)
        return body()

    for item in items[: MAX_ROUNDS if vm.steps > 0 else 1]:
        if (context := vm.narrowed(item.entries)) is None:
            continue
        loop = None
        if item.spread:
            retries = bool(_RETRY.search(f"{target.source} {iterable.source}"))
            loop = Loop(iterable, item.value, sends=sends, retries=retries, follows_system=follows_system)
        follows_system = follows_system or _is_system(vm, item.value)
        is_last = _round(vm, context.inside(loop) if loop else context, partial(run, item, loop))
        if vm.steps <= 0 or (is_last and not containers.is_optional(item)):
            break


def _is_plain_data(value: Value) -> bool:
    if isinstance(value, Table):
        return "role" not in value.entries
    return isinstance(value, Const) or (isinstance(value, Unknown) and value.operator == "listed")


def _is_system(vm: "Interpreter", value: Value) -> bool:
    value = vm.peek(value)
    fields = value.entries if isinstance(value, Table) else value.attributes if isinstance(value, Instance) else {}
    return constant(vm.peek(fields.get("role", MISSING))) in ("system", "developer")


def element_of(vm: "Interpreter", loop: Loop, target: Site) -> Unknown:
    source = loop.over
    assert source is not None
    name = target.source if target.source.isidentifier() else ""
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
    variables = vm.frame.variables
    for name, sign in _matches(_REBOUND, whole):
        old = variables.get(name)
        if isinstance(old, Const) and not isinstance(old.value, str):
            provenance = Provenance("index", vm.context, Kind.COUNTER, loop=loop) if sign else None
            variables[name] = (
                Unknown(name, old.site or whole, provenance=provenance) if sign or old.value is not None else old
            )
        elif old and not sign and loop.sends and not loop.retries and _takes_the_reply(whole.source, name):
            provenance = Provenance(
                "made", vm.context, Kind.DATA, Lifetime.REQUEST, f"`{name}`, which each round replaces,"
            )
            variables[name] = Unknown("", whole, provenance=provenance)
    loop.sends = loop.sends or (not vm.quiet and following.hands_on(whole))
    for name in dict.fromkeys(first or second for first, second in _matches(_GROWN, whole)) if loop.sends else ():
        owner, _, attribute = name.partition(".")
        if owner in variables:
            value = vm.attribute(variables[owner], attribute, whole) if attribute else variables[owner]
            value = vm.resolve(value) if names_a_prompt(name) else vm.peek(value)
            if isinstance(value, Items) and loop not in value.born.loops:
                containers.carry_over(vm, value, loop, name)


@lru_cache(maxsize=1024)
def _matches(pattern: re.Pattern[str], code: Site) -> list[tuple[str, str]]:
    return pattern.findall(code.file.mask, code.start, code.end) if isinstance(code.file, Module) else []


def _round(vm: "Interpreter", context: Context, body: Callable[[], bool]) -> bool:
    """Run one round, and merge what it did into the variables. True if it is sure to be the last."""
    frame, outer = vm.frame, vm.context
    before, outer_jumps, returned = frame.variables, frame.jumps, len(frame.returns)
    frame.variables, frame.jumps, vm.context = dict(before), [], context
    leaves = body()
    ends = frame.jumps if leaves else [*frame.jumps, (vm.context, frame.variables)]
    after: Variables = before
    for number, (where, variables) in enumerate(reversed(ends)):
        after = _overwritten(vm, after, variables, where.since(context)) if number else variables
    frame.variables = _overwritten(vm, before, after, context.since(outer))
    vm.context, frame.jumps = outer, outer_jumps
    return leaves and not ends and len(frame.returns) > returned and context is outer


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

    if vm.is_pending(source) and not following.may_send(vm, node, node.end) and ".append(" not in node.source:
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


def _takes_the_reply(code: str, name: str) -> bool:
    """Whether every round of a loop, outside any branch, puts the model's text in a variable."""
    indent = re.search(r":\s*\n( +)", code)
    return bool(indent and re.search(rf"\n{indent[1]}{name} = .*\.(?:message\.content|output_text)", code))
