"""Loops. Known items are run one by one; one round with an unknown element stands for all the rest."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from promptlint.flow import containers, following
from promptlint.flow.logic import overwrite, truth, undecided
from promptlint.flow.names import names_a_prompt
from promptlint.flow.scopes import Variables
from promptlint.flow.text import is_text
from promptlint.flow.values import (
    MISSING,
    NONE,
    Arguments,
    Birth,
    Const,
    Context,
    Entry,
    Guard,
    Instance,
    Item,
    Items,
    Loop,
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
    from promptlint.flow.machine import Machine

MAX_ROUNDS = 300
_RETRY = re.compile(r"attempt|retr(?:y|ies)|\btries|backoff|fallback|provider|endpoint", re.I)
_LEAVES = re.compile(r"return\b|yield\b|\] *=[^=]|\.\w+ *=[^=]|del ")
_REBOUND = re.compile(r"\n\s*(\w+) *([-+]?)=[^=]")
_GROWN = re.compile(
    r"(?<![\w.])((?:\w+\.)?\w+)(?:\.(?:append|extend)\(| *\+= *\[| *= *\[?\*?\1\b"
    r"| *= *[\w.]*(?:add|append)\w*\(\s*\1\b)|(?:add|append)\w*\(\s*(\w+),"
)


def for_loop(m: "Machine", node: ir.For) -> bool:
    source = m.evaluate(node.iterable)

    def run() -> Value:
        iterate(m, node.target, node.iterable, source, node, lambda: m.execute(node.body))
        if node.otherwise:
            _round(m, m.context.inside(undecided(m, Unknown("", node))), lambda: m.execute(node.otherwise))
        return NONE

    written = _own_variables(m, node) if m.is_pending(source) else None
    if written is None:
        run()
        return False
    frame = m.frame.snapshot()
    whole = m.lazy("", node, lambda: m.quietly(m.context, run, frame))

    def after(name: str) -> Value:
        m.resolve(whole)
        return frame.variables.get(name, NONE)

    for name in written:
        m.frame.variables[name] = m.lazy(name, node.iterable, partial(after, name), [source])
    return False


def _own_variables(m: "Machine", node: ir.For) -> set[str] | None:
    """What a loop writes, if that is only the function's own variables: then it can wait until one is needed."""
    frame, module = m.frame, node.file
    if not frame.function or not isinstance(definition := frame.function.definition, ir.Unparsed):
        return None
    assert isinstance(module, Module)
    if _LEAVES.search(module.mask, node.start, node.end) or (
        not m.quiet and following.goals(m, module, node.start, node.end)
    ):
        return None
    written = module.dependencies(definition).written_in(node.start, node.end)
    for name in written:
        value = m.peek(frame.variables.get(name, NONE))
        is_own = isinstance(value, Items | Table) and value.born.calls == m.context.calls and value.site.file is module
        if "." in name or name in frame.outer or not (is_own or isinstance(value, Const) or is_text(value)):
            return None
    return {
        name for name in written if name in frame.variables or re.search(rf"\b{name}\b *(?:[=,:]|in\b)", node.source)
    }


def while_loop(m: "Machine", node: ir.While) -> bool:
    start = node.body[0].source if node.body else ""
    if target := _drained_into(node):
        iterate(m, target, node.test, m.evaluate(node.test), node, lambda: m.execute(node.body[1:]))
        return False
    retries = bool(_RETRY.search(node.test.source)) or (
        start.startswith("try") and "sleep(" in start and "input(" not in start
    )
    if truth(m, m.evaluate(node.test)) is False and ":=" not in node.test.source:
        return False
    loop = Loop(node.test, sends=following.may_send(m, node, node.end), retries=retries)

    def body() -> bool:
        _anticipate(m, loop, node)
        guard = truth(m, m.evaluate(node.test))
        if isinstance(guard, Guard):
            m.context = m.context.inside(guard)
        return m.execute(node.body)

    _round(m, m.context.inside(loop), body)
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


def iterate(m: "Machine", target: ir.Expr, iterable: Site, value: Value, whole: Site, body: Callable[[], bool]) -> None:
    items, sends = containers.elements(m, value, iterable), following.may_send(m, whole, whole.end)
    if sends and len(items) > 1 and all(_is_plain_data(m.resolve(item.value)) for item in items):
        # One request for each of several constants is one request with a value that varies.
        items = [Item(Unknown("", iterable, default=items[0].value), spread=True)]
    backwards, follows_system = iterable.source.startswith("reversed("), False

    def run(item: Item, loop: Loop | None) -> bool:
        if repeating := loop or next(iter(item.repetitions), None):
            # Positions that were noted on the way forward are no older for being read backwards.
            birth = getattr(m.peek(item.value), "birth", None)
            repeating.backwards |= backwards and not (birth and birth.cause == "index" and not loop)
            _anticipate(m, repeating, whole)
        if loop:
            loop.element, loop.breaks = element_of(m, loop, target), "break" in whole.source
        m.assign(target, loop.element if loop and loop.element else item.value)
        return body()

    for item in items[: MAX_ROUNDS if m.steps > 0 else 1]:
        if (context := m.narrowed(item.entries)) is None:
            continue
        loop = None
        if item.spread:
            retries = bool(_RETRY.search(f"{target.source} {iterable.source}"))
            loop = Loop(iterable, item.value, sends=sends, retries=retries, follows_system=follows_system)
        follows_system = follows_system or _is_system(m, item.value)
        is_last = _round(m, context.inside(loop) if loop else context, partial(run, item, loop))
        if m.steps <= 0 or (is_last and not containers.is_optional(item)):
            break


def _is_plain_data(value: Value) -> bool:
    if isinstance(value, Table):
        return "role" not in value.entries
    return isinstance(value, Const) or (isinstance(value, Unknown) and value.operator == "listed")


def _is_system(m: "Machine", value: Value) -> bool:
    value = m.peek(value)
    fields = value.entries if isinstance(value, Table) else value.attributes if isinstance(value, Instance) else {}
    return constant(m.peek(fields.get("role", MISSING))) in ("system", "developer")


def element_of(m: "Machine", loop: Loop, target: Site) -> Unknown:
    source = loop.over
    assert source is not None
    name = target.source if target.source.isidentifier() else ""
    if isinstance(source, Unknown) and source.path == "builtins.range()":
        return Unknown(name, target, (source,), Birth("index", m.context, Kind.COUNTER, loop=loop))
    default = source.default if isinstance(source, Unknown) and not source.name else None
    annotation = source.annotation if isinstance(source, Unknown) else None
    if annotation and isinstance(annotation[0], ir.Subscript):
        annotation = (annotation[0].index, annotation[1])
    else:
        annotation = None
    return Unknown(
        name, target, (source,), Birth("element", m.context, loop=loop), default=default, annotation=annotation
    )


def _anticipate(m: "Machine", loop: Loop, whole: Site) -> None:
    """Make the state what it may be after any number of rounds."""
    variables = m.frame.variables
    for name, sign in _matches(_REBOUND, whole):
        old = variables.get(name)
        if isinstance(old, Const) and not isinstance(old.value, str):
            birth = Birth("index", m.context, Kind.COUNTER, loop=loop) if sign else None
            variables[name] = Unknown(name, old.site or whole, birth=birth) if sign or old.value is not None else old
        elif old and not sign and loop.sends and not loop.retries and _takes_the_reply(whole.source, name):
            birth = Birth("made", m.context, Kind.DATA, Lifetime.REQUEST, f"`{name}`, which each round replaces,")
            variables[name] = Unknown("", whole, birth=birth)
    loop.sends = loop.sends or (not m.quiet and following.hands_on(whole))
    for name in dict.fromkeys(first or second for first, second in _matches(_GROWN, whole)) if loop.sends else ():
        owner, _, attribute = name.partition(".")
        if owner in variables:
            value = m.attribute(variables[owner], attribute, whole) if attribute else variables[owner]
            value = m.resolve(value) if names_a_prompt(name) else m.peek(value)
            if isinstance(value, Items) and loop not in value.born.loops:
                containers.carry_over(m, value, loop, name)


@lru_cache(maxsize=1024)
def _matches(pattern: re.Pattern[str], code: Site) -> list[tuple[str, str]]:
    return pattern.findall(code.file.mask, code.start, code.end) if isinstance(code.file, Module) else []


def _round(m: "Machine", context: Context, body: Callable[[], bool]) -> bool:
    """Run one round, and merge what it did into the variables. True if it is sure to be the last."""
    frame, outer = m.frame, m.context
    before, outer_jumps, returned = frame.variables, frame.jumps, len(frame.returns)
    frame.variables, frame.jumps, m.context = dict(before), [], context
    leaves = body()
    ends = frame.jumps if leaves else [*frame.jumps, (m.context, frame.variables)]
    after: Variables = before
    for number, (where, variables) in enumerate(reversed(ends)):
        after = _overwritten(m, after, variables, where.since(context)) if number else variables
    frame.variables = _overwritten(m, before, after, context.since(outer))
    m.context, frame.jumps = outer, outer_jumps
    return leaves and not ends and len(frame.returns) > returned and context is outer


def _overwritten(m: "Machine", old: Variables, new: Variables, entries: tuple[Entry, ...]) -> Variables:
    if not entries:
        return new
    return {
        name: value if name not in old or old[name] is value else overwrite(m, old[name], value, entries)
        for name, value in new.items()
    }


def comprehension(m: "Machine", node: ir.Comprehension) -> Value:
    source, frame = m.evaluate(node.clauses[0].iterable), m.frame.snapshot()

    def build() -> Value:
        result = Items([], m.context, node, "set" if node.kind == "set" else "list")

        def clause(number: int) -> bool:
            if number == len(node.clauses):
                value = m.evaluate(node.element)
                containers.add(m, result, [Item(value)])
                return False
            this = node.clauses[number]

            def body() -> bool:
                for test in this.tests:
                    guard = truth(m, m.evaluate(test))
                    if guard is False:
                        return False
                    m.context = m.context if guard is True else m.context.inside(guard)
                return clause(number + 1)

            iterate(m, this.target, this.iterable, m.evaluate(this.iterable) if number else source, node, body)
            return False

        m.at(m.context, lambda: clause(0), frame)
        if node.kind != "dict":
            return result
        table = Table({}, m.context, node)
        containers.merge(m, table, result, node)
        return table

    if m.is_pending(source) and not following.may_send(m, node, node.end) and ".append(" not in node.source:
        return m.lazy(getattr(source, "name", ""), node, build, [source])
    return build()


def mapped(m: "Machine", function: Value, iterable: Value, site: Site) -> Items:
    """`map(function, iterable)`."""
    result, element = Items([], m.context, site), ir.Name(site.file, site.start, site.end, "<element>")

    def body() -> bool:
        containers.add(m, result, [Item(m.call(function, Arguments(site, [m.evaluate(element)])))])
        return False

    m.at(m.context, lambda: iterate(m, element, site, iterable, site, body), m.frame.snapshot())
    return result


def _takes_the_reply(code: str, name: str) -> bool:
    """Whether every round of a loop, outside any branch, puts the model's text in a variable."""
    indent = re.search(r":\s*\n( +)", code)
    return bool(indent and re.search(rf"\n{indent[1]}{name} = .*\.(?:message\.content|output_text)", code))
