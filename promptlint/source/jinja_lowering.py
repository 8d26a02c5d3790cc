"""Lowers Jinja's syntax tree to the IR."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import nodes

from promptlint.source import ir
from promptlint.source import jinja_nodes as jinja
from promptlint.source.jinja_parsing import BadTemplate, parse
from promptlint.source.patchwork import PLACEHOLDER, Patchwork
from promptlint.source.site import Document, Site

MAX_NESTING = 100
_COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "gteq": ">=", "lt": "<", "lteq": "<=", "in": "in", "notin": "not in"}
_MODULE = "<module>"
At = tuple[Document, int, int]


def lower_template(source: Patchwork, options: Mapping[str, Any]) -> jinja.Parsed | str:
    """The template, or what is wrong with it."""
    try:
        tree, sites = parse(source, options)
        return _Lowering(sites).template(tree)
    except BadTemplate as error:
        return str(error)


def _at(site: Site) -> At:
    return site.file, site.start, site.end


def _function(at: At, name: str, result: ir.Expr, parameters: Iterable[ir.Parameter] = ()) -> ir.Function:
    return ir.Function(*at, name, list(parameters), [ir.Return(*at, result)])


def _set(at: At, target: ir.Expr, value: ir.Expr) -> ir.Expr:
    return jinja.Run(*at, [ir.Assign(*at, [target], value)])


class _Lowering:
    def __init__(self, sites: list[Site]) -> None:
        self.sites = sites
        self.blocks: dict[str, ir.Function] = {}
        self.parent: ir.Expr | None = None
        self.sources: dict[str, list[str]] = {}  # for each name that the template sets, those that it is made from
        self.read: list[str] = []  # the variables of the expressions so far, in order
        self.depth = 0

    def template(self, tree: nodes.Template) -> jinja.Parsed:
        at, parts = _at(self.sites[0]), []
        for node in tree.body:
            is_replaced, part = self.parent is not None, self.lower(node)
            if not is_replaced:
                parts.append(part)
            elif not isinstance(node, nodes.Block | nodes.Output):
                parts.append(jinja.Run(*at, [ir.Evaluate(*at, part)]))  # after `extends`, only what it defines counts
        name, text = posixpath.basename(at[0].path), ir.Interpolation(*at, [*parts, *filter(None, [self.parent])])
        defined = ir.DictDisplay(*at, [(ir.Literal(*at, each), jinja.Variable(*at, each)) for each in self.sources])
        exports = ir.Function(*at, name, [], [ir.Evaluate(*at, text), ir.Return(*at, defined)])
        return jinja.Parsed(_function(at, name, text), exports, self.blocks)

    def lower(self, node: nodes.Node) -> ir.Expr:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise BadTemplate(f"it nests more than {MAX_NESTING} deep")
        at = _at(self.sites[node.lineno or 0])
        result = self.statement(node, at) if isinstance(node, nodes.Stmt) else self.expression(node, at)
        self.depth -= 1
        return result

    def body(self, body: Iterable[nodes.Node], at: At) -> ir.Expr:
        return ir.Interpolation(*at, [self.lower(node) for node in body])

    def traced(self, node: nodes.Node) -> tuple[ir.Expr, list[str]]:
        """An expression, and the variables that it derives from."""
        before = len(self.read)
        value = self.lower(node)
        names = (source for name in self.read[before:][:8] for source in [*self.sources.get(name, ()), name])
        return value, list(dict.fromkeys(names))[:8]

    def output(self, node: nodes.Node) -> ir.Expr:
        value, names = self.traced(node)
        return value if isinstance(value, jinja.Piece) else jinja.Output(*_at(self.tag(node)), value, tuple(names))

    def tag(self, node: nodes.Node) -> Site:
        return self.sites[node.lineno or 0]

    def word(self, name: str, at: At) -> At:
        found = re.compile(rf"\b{re.escape(name)}\b").search(at[0].text, at[1], min(at[2], at[1] + 500))
        return (at[0], *found.span()) if found else at

    def name(self, name: str, at: At, sources: Iterable[str] = ()) -> ir.Expr:
        self.sources[name] = list(sources)
        return ir.Name(*self.word(name, at), name)

    def target(self, node: nodes.Node, at: At, sources: Iterable[str] = ()) -> ir.Expr:
        match node:
            case nodes.Name():
                return self.name(node.name, at, sources)
            case nodes.NSRef():
                return ir.Attribute(*at, jinja.Variable(*at, node.name), node.attr)
            case nodes.Tuple() if len(node.items) < MAX_NESTING:
                return ir.Display(*at, "tuple", [self.target(item, at, sources) for item in node.items])
        return ir.Expr(*at)

    def assign(self, target: nodes.Node, node: nodes.Node, at: At) -> ir.Expr:
        value, names = self.traced(node)
        return _set(at, self.target(target, at, names), value)

    def statement(self, node: nodes.Stmt, at: At) -> ir.Expr:
        match node:
            case nodes.Output():
                parts = [
                    (self.lower if isinstance(each, nodes.TemplateData) else self.output)(each) for each in node.nodes
                ]
                return ir.Interpolation(*at, parts)
            case nodes.If():
                return self.branches(node, at)
            case nodes.For():
                return self.loop(node, at)
            case nodes.Assign():
                return self.assign(node.target, node.node, at)
            case nodes.AssignBlock():
                text = self.filtered(node.filter, jinja.Scoped(*at, self.body(node.body, at)), at)
                return _set(at, self.target(node.target, at), text)
            case nodes.FilterBlock():
                return self.filtered(node.filter, jinja.Scoped(*at, self.body(node.body, at)), at)
            case nodes.With():
                bound = [self.assign(*pair, at) for pair in zip(node.targets, node.values, strict=True)]
                return jinja.Scoped(*at, ir.Interpolation(*at, [*bound, self.body(node.body, at)]))
            case nodes.Scope() | nodes.ScopedEvalContextModifier():
                return self.body(node.body, at)
            case nodes.ExprStmt():
                return jinja.Run(*at, [ir.Evaluate(*at, self.lower(node.node))])
            case nodes.Macro():
                return _set(at, self.name(node.name, at), self.macro(node.name, node, at))
            case nodes.CallBlock():
                call = self.call(node.call, at)
                call.keywords.append(("caller", self.macro("caller", node, at)))
                return jinja.Output(*at, call, ())
        return self.reference(node, at)

    def reference(self, node: nodes.Stmt, at: At) -> ir.Expr:
        """The statements that tie templates together."""
        match node:
            case nodes.Block():
                self.blocks[node.name] = _function(at, node.name, self.body(node.body, at))
                return jinja.Block(*at, node.name)
            case nodes.Extends():
                self.parent = self.parent or jinja.Extends(*at, self.lower(node.template))
            case nodes.Include():
                return jinja.Include(*at, self.lower(node.template), node.ignore_missing)
            case nodes.Import():
                return _set(at, self.name(node.target, at), jinja.Include(*at, self.lower(node.template), False, True))
            case nodes.FromImport():
                parts = [_set(at, ir.Name(*at, _MODULE), jinja.Include(*at, self.lower(node.template), False, True))]
                for each in node.names:
                    name, alias = (each, each) if isinstance(each, str) else each
                    parts.append(_set(at, self.name(alias, at), jinja.Member(*at, jinja.Variable(*at, _MODULE), name)))
                return ir.Interpolation(*at, parts)
        return ir.Literal(*at, "")

    def branches(self, node: nodes.If, at: At) -> ir.Expr:
        def writes(body: list[nodes.Node]) -> list[ir.Stmt]:
            return [ir.Assign(*at, [ir.Name(*at, jinja.TEXT)], self.body(body, at))]

        if len(node.elif_) > MAX_NESTING:
            raise BadTemplate(f"it has more than {MAX_NESTING} branches in a row")
        arms = [(self.lower(arm.test), writes(arm.body)) for arm in (node, *node.elif_)]
        statements = writes(node.else_)
        for test, body in reversed(arms):
            statements = [ir.If(*at, test, body, statements)]
        return jinja.Run(*at, statements)

    def loop(self, node: nodes.For, at: At) -> ir.Expr:
        iterable, names = self.traced(node.iter)
        target = self.target(node.target, at, names)
        if node.test:
            clause = ir.Clause(target, iterable, [self.lower(node.test)])
            iterable = ir.Comprehension(*at, "list", self.lower(node.target), [clause])
        body = jinja.Scoped(*at, self.body(node.body, at))
        return jinja.Each(*at, target, iterable, body, self.body(node.else_, at) if node.else_ else None)

    def macro(self, name: str, node: nodes.Macro | nodes.CallBlock, at: At) -> ir.Expr:
        undefined = jinja.Variable(*at, "")
        defaults = [undefined] * (len(node.args) - len(node.defaults)) + [self.lower(each) for each in node.defaults]
        parameters = [
            *(ir.Parameter(*at, each.name, "plain", value) for each, value in zip(node.args, defaults, strict=True)),
            ir.Parameter(*at, "varargs", "*"),
            *([ir.Parameter(*at, "caller", "keyword", undefined)] if isinstance(node, nodes.Macro) else []),
            ir.Parameter(*at, "kwargs", "**"),
        ]
        return ir.Lambda(*at, _function(at, name, self.body(node.body, at), parameters))

    def call(self, node: nodes.Call, at: At) -> jinja.Invoke:
        callee, positional = self.lower(node.node), [self.lower(each) for each in node.args]
        if isinstance(callee, jinja.Variable):
            callee.is_called = True
        positional += [ir.Starred(*at, self.lower(node.dyn_args))] if node.dyn_args else []
        keywords: list[tuple[str | None, ir.Expr]] = [(each.key, self.lower(each.value)) for each in node.kwargs]
        keywords += [(None, self.lower(node.dyn_kwargs))] if node.dyn_kwargs else []
        return jinja.Invoke(*at, callee, positional, keywords)

    def filtered(self, node: nodes.Filter | nodes.Test | None, block: ir.Expr, at: At) -> ir.Expr:
        """A chain of filters. One that has no value at its start is applied to `block`."""
        chain: list[Any] = []
        while isinstance(node, nodes.Filter | nodes.Test) and len(chain) < MAX_NESTING:
            chain.append(node)
            node = node.node  # type: ignore[assignment]
        value = self.lower(node) if node else block
        for link in reversed(chain):
            keywords = [(each.key, self.lower(each.value)) for each in link.kwargs]
            positional = [value, *map(self.lower, link.args)]
            value = jinja.Filter(*at, link.name, positional, keywords, isinstance(link, nodes.Test))
        return value

    def expression(self, node: nodes.Node, at: At) -> ir.Expr:
        match node:
            case nodes.TemplateData():
                return ir.Literal(*at, node.data)
            case nodes.Const():
                return ir.Literal(*at, node.value)
            case nodes.Name() if piece := PLACEHOLDER.fullmatch(node.name):
                return jinja.Piece(*at, int(piece[1][:9]))
            case nodes.Name():
                self.read.append(node.name)
                return jinja.Variable(*self.word(node.name, at), node.name)
            case nodes.Getattr():
                return jinja.Member(*at, self.lower(node.node), node.attr)
            case nodes.Getitem(arg=nodes.Slice() as cut):
                bounds = [self.lower(each) if each else None for each in (cut.start, cut.stop, cut.step)]
                return ir.Subscript(*at, self.lower(node.node), ir.Slice(*at, *bounds))
            case nodes.Getitem():
                return jinja.Entry(*at, self.lower(node.node), self.lower(node.arg))
            case nodes.Call():
                return self.call(node, at)
            case nodes.Filter() | nodes.Test():
                return self.filtered(node, ir.Expr(*at), at)
            case nodes.List() | nodes.Tuple():
                elements = [self.lower(item) for item in node.items]
                return ir.Display(*at, "list" if isinstance(node, nodes.List) else "tuple", elements)
            case nodes.Dict():
                return ir.DictDisplay(*at, [(self.lower(pair.key), self.lower(pair.value)) for pair in node.items])
            case nodes.Concat():
                return ir.Interpolation(*at, [self.output(each) for each in node.nodes])
        return self.operation(node, at)

    def operation(self, node: nodes.Node, at: At) -> ir.Expr:
        match node:
            case nodes.CondExpr():
                otherwise = self.lower(node.expr2) if node.expr2 else jinja.Variable(*at, "")
                return ir.Conditional(*at, self.lower(node.test), self.lower(node.expr1), otherwise)
            case nodes.And() | nodes.Or():
                word = "and" if isinstance(node, nodes.And) else "or"
                return ir.Logical(*at, word, self.lower(node.left), self.lower(node.right))  # type: ignore[arg-type]
            case nodes.BinExpr():
                return ir.Binary(*at, node.operator, self.lower(node.left), self.lower(node.right))
            case nodes.UnaryExpr():
                return ir.Unary(*at, node.operator, self.lower(node.node))
            case nodes.Compare() if len(node.ops) <= 2:
                sides = [self.lower(node.expr), *(self.lower(each.expr) for each in node.ops)]
                tests = [ir.Compare(*at, _COMPARISONS[each.op], *sides[n : n + 2]) for n, each in enumerate(node.ops)]
                return ir.Logical(*at, "and", *tests) if len(tests) == 2 else tests[0]
        return ir.Expr(*at)
