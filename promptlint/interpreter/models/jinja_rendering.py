"""Evaluates the expressions that Jinja adds to the IR. An undefined variable is `MISSING`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from promptlint.interpreter import calls, containers, expressions, loops
from promptlint.interpreter.models import catalogues, jinja_filters
from promptlint.interpreter.models.jinja_loaders import template_source
from promptlint.interpreter.models.patches import source_of
from promptlint.interpreter.models.sources import clock
from promptlint.interpreter.scopes import Frame, Variables
from promptlint.interpreter.text import join, literal, map_literals, place
from promptlint.interpreter.values import (
    EMPTY,
    MISSING,
    TRUE,
    Arguments,
    Closure,
    Const,
    Item,
    Items,
    Native,
    Placed,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.source import ir
from promptlint.source import jinja_nodes as jinja
from promptlint.source.patchwork import Patchwork
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

Setup = dict[str, Value]  # an environment's options, its loader, and its tables of globals, filters and tests
_RENDERING = "<rendering>"
_SWITCHES = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")
_DELIMITERS = (
    *(f"{kind}_{side}_string" for kind in ("block", "variable", "comment") for side in ("start", "end")),
    "line_statement_prefix",
    "line_comment_prefix",
)
_BUILTINS = {"range": "builtins.range", "dict": "builtins.dict", "namespace": "types.SimpleNamespace"}
_CLOCKS = ("now", "utcnow", "strftime_now", jinja.NOW_TAG)


class Rendering(Native):
    """What the code of one template sees besides its own variables."""

    values: Table
    setup: Setup
    site: Site  # the call that renders
    pieces: list[Value]
    blocks: dict[str, list[tuple[ir.Function, list[Value]]]]  # a child's first, each with its template's pieces

    def registry(self, vm: "Interpreter", name: str) -> Table:
        table = vm.resolve(self.setup[name])
        return table if isinstance(table, Table) else Table({}, vm.context, self.site)


class UnseenClock(Native):
    """A global such as `now`, which a template calls and which is registered out of our sight."""

    name: str
    pattern: Value | None

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        now, site = clock(vm, arguments.site), arguments.site
        pattern = (arguments.get(0) or self.pattern) if self.name in ("strftime_now", jinja.NOW_TAG) else None
        return vm.call_method(now, "strftime", Arguments(site, [pattern])) if pattern else now


def render(vm: "Interpreter", source: Value, values: Table, setup: Setup, site: Site) -> Value:
    frame = Frame(vm.frame.namespace, None, vm.context)
    with vm.own_limit():  # so that the rest of the prompt is still seen if a template is endless
        return vm.quietly(vm.context, lambda: _run(vm, source, Rendering(values, setup, site, [], {}), site), frame)


def _run(vm: "Interpreter", source: Value, rendering: Rendering, site: Site, exports: bool = False) -> Value:
    """Run a template, which sees the variables of the current frame."""
    setup = rendering.setup
    options: dict[str, Any] = {name: True for name in _SWITCHES if name in setup and constant(vm.resolve(setup[name]))}
    options |= {name: text for name in _DELIMITERS if (text := literal(vm, setup.get(name)))}

    def lower(patchwork: Patchwork) -> jinja.Parsed | str:
        from promptlint.source.jinja_lowering import lower_template

        parsed = lower_template(patchwork, options)
        return (
            f"a template in {patchwork.site.file.path} can't be read: {parsed}" if isinstance(parsed, str) else parsed
        )

    def one(text: Value) -> Value:
        if (known := source_of(vm, text, site)) is None:
            is_included = _RENDERING in vm.frame.variables or vm.frame.function is not None
            shipped = None if is_included else catalogues.printing_the_time(vm, rendering.values, site, "render")
            return shipped or Unknown("render", site, (text, rendering.values))
        parsed = known.parsed(("jinja", *options.items()), lower)
        if isinstance(parsed, str):
            return Unknown("render", site, (text, rendering.values), why=parsed)
        blocks = dict(rendering.blocks)
        for name, block in parsed.blocks.items():
            blocks[name] = [*blocks.get(name, ()), (block, known.values)]
        variables: Variables = {_RENDERING: replace(rendering, pieces=known.values, blocks=blocks)}
        return vm.invoke(_closure(vm, parsed.exports if exports else parsed.text, variables), Arguments(site))

    return vm.each(source, one)


def _closure(vm: "Interpreter", function: ir.Function, variables: Variables) -> Closure:
    frame = Frame(vm.frame.namespace, vm.frame, vm.context)
    frame.variables = variables
    return Closure(function, frame, decorated=True)


def _local(vm: "Interpreter", name: str) -> Value | None:
    frame: Frame | None = vm.frame
    while frame and name not in frame.variables:
        frame = frame.parent
    return frame.variables[name] if frame else None


def _rendering(vm: "Interpreter") -> Rendering:
    rendering = _local(vm, _RENDERING)
    assert isinstance(rendering, Rendering)
    return rendering


def _variable(vm: "Interpreter", node: jinja.Variable) -> Value:
    name = node.name
    if not name or (local := _local(vm, name)):
        return local if name and local else MISSING
    rendering = _rendering(vm)
    given = rendering.values.entries.get(name, MISSING)
    if name == "self":
        return Table({each: _block(vm, each) for each in rendering.blocks}, vm.context, node, label="self")
    if registered := rendering.registry(vm, "globals").entries.get(name):
        return containers.or_else(vm, given, registered)
    if node.is_called and name in _BUILTINS:
        return containers.or_else(vm, given, Unknown(name, node, path=_BUILTINS[name]))
    if node.is_called and name in _CLOCKS:
        return containers.or_else(vm, given, UnseenClock(name, rendering.setup.get("datetime_format")))
    value = containers.look_up(vm, rendering.values, Const(name), node)
    return containers.or_else(vm, value, Unknown(name, node)) if node.is_called else value


def _output(vm: "Interpreter", node: jinja.Output) -> Value:
    rendering = _rendering(vm)
    tables = (rendering.values, rendering.registry(vm, "globals"))
    given = next((table.sites[name] for name in node.names for table in tables if name in table.sites), None)
    value = containers.or_else(vm, vm.evaluate(node.value), EMPTY)
    text, call = place(vm, value, node, given), rendering.site
    is_in_call = given is not None and given.file is call.file and call.start <= given.start < call.end
    return text if is_in_call or isinstance(text, Const) or not node.names else Placed(text, call)


def _piece(vm: "Interpreter", node: jinja.Piece) -> Value:
    """A piece of the source that is a choice or a repetition may have tags of its own."""
    rendering = _rendering(vm)
    inner = replace(rendering, setup=rendering.setup | {"keep_trailing_newline": TRUE}, blocks={})
    piece = rendering.pieces[node.number] if node.number < len(rendering.pieces) else EMPTY
    return map_literals(vm, piece, lambda text: _run(vm, text, inner, node) if "{" in str(text.value) else text, node)


def _entry(vm: "Interpreter", node: jinja.Entry) -> Value:
    owner, key = vm.evaluate(node.owner), vm.evaluate(node.index)
    return vm.each(key, lambda one: jinja_filters.item(vm, owner, one, node))


def _filter(vm: "Interpreter", node: jinja.Filter) -> Value:
    rendering, keywords = _rendering(vm), {name: vm.evaluate(each) for name, each in node.keywords}
    arguments = Arguments(node, [vm.evaluate(each) for each in node.positional], keywords)
    filters = jinja_filters.Filters(vm, rendering.registry(vm, "filters"), rendering.registry(vm, "tests"))
    return (filters.test if node.is_test else filters.apply)(node.name, arguments)


def _statements(vm: "Interpreter", node: jinja.Run) -> Value:
    vm.execute(node.statements)
    return vm.frame.variables.pop(jinja.TEXT, EMPTY)


def _loop_states(vm: "Interpreter", items: list[Item], site: Site) -> Iterator[Value]:
    """`loop`, for each round."""
    count = len(items)
    is_counted = not any(item.spread or item.repetitions for item in items)
    for index in range(count):
        numbers = {"index": index + 1, "index0": index, "revindex": count - index, "revindex0": count - index - 1}
        numbers |= {"first": index == 0, "last": index == count - 1, "length": count, "depth": 1, "depth0": 0}
        state = Table({name: Const(number) for name, number in numbers.items()}, vm.context, site, label="loop")
        state.entries["previtem"] = items[index - 1].value if index else MISSING
        state.entries["nextitem"] = items[index + 1].value if index + 1 < count else MISSING
        yield state if is_counted else Unknown("loop", site)


def _each(vm: "Interpreter", node: jinja.Each) -> Value:
    iterable = vm.resolve(vm.evaluate(node.iterable))
    items = containers.elements(vm, iterable, node.iterable)
    texts, states = Items([], vm.context, node), _loop_states(vm, items, node)

    def body() -> bool:
        vm.frame.variables["loop"] = next(states)
        containers.add(vm, texts, [Item(vm.evaluate(node.body))])
        return False

    def rounds() -> Value:
        whole = Items(items, vm.context, node)
        vm.at(vm.context, lambda: loops.iterate(vm, node.target, node.iterable, whole, node, body), vm.frame.snapshot())
        return join(vm, EMPTY, texts.items, node)

    text, otherwise = _bounded(vm, node, rounds), node.otherwise
    return expressions.branch(vm, iterable, lambda: text, lambda: vm.evaluate(otherwise)) if otherwise else text


def _bounded(vm: "Interpreter", site: Site, work: Callable[[], Value]) -> Value:
    """Work that may be endless."""
    value = MISSING if vm.problem else vm.resolve(work())
    return Unknown("", site, why=vm.problem) if vm.problem else value


def _block(vm: "Interpreter", name: str) -> Value:
    """A block as the youngest template defines it, with `super` leading to its parents' versions."""
    rendering = _rendering(vm)
    block: Value = MISSING
    for function, pieces in reversed(rendering.blocks.get(name, ())):
        block = _closure(vm, function, {"super": block, _RENDERING: replace(rendering, pieces=pieces)})
    return block


def _other_template(vm: "Interpreter", node: jinja.Extends | jinja.Include) -> Value:
    rendering, name = _rendering(vm), vm.resolve(vm.evaluate(node.template))
    source = getattr(name, "source", None) or template_source(vm, rendering.setup.get("loader"), name, rendering.site)
    unknown = Unknown("template", node, (name,))
    if isinstance(node, jinja.Extends):
        if source is MISSING:  # the child's blocks are still in the prompt
            return join(
                vm, unknown, [Item(vm.call(_block(vm, each), Arguments(node))) for each in rendering.blocks], node
            )
        return _run(vm, source, rendering, node)

    def included(text: Value) -> Value:
        if text is MISSING:
            return EMPTY if node.is_optional and literal(vm, name) is not None else unknown
        return _run(vm, text, replace(rendering, blocks={}), node, node.is_import)

    return _bounded(vm, node, lambda: vm.each(source, included))


def _invoke(vm: "Interpreter", node: jinja.Invoke) -> Value:
    return _bounded(vm, node, lambda: vm.call(vm.evaluate(node.callee), calls.collect(vm, node)))


expressions.EVALUATORS.update(
    {
        jinja.Block: lambda vm, node: vm.call(_block(vm, node.name), Arguments(node)),
        jinja.Each: _each,
        jinja.Entry: _entry,
        jinja.Extends: _other_template,
        jinja.Filter: _filter,
        jinja.Include: _other_template,
        jinja.Invoke: _invoke,
        jinja.Member: lambda vm, node: jinja_filters.member(vm, vm.evaluate(node.owner), node.name, node),
        jinja.Output: _output,
        jinja.Piece: _piece,
        jinja.Run: _statements,
        jinja.Scoped: lambda vm, node: vm.at(vm.context, lambda: vm.evaluate(node.value), vm.frame.snapshot()),
        jinja.Variable: _variable,
    }
)
