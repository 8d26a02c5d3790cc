"""Lowers libcst expressions to the IR.

libcst's position metadata costs three times as much as parsing. Children are lowered in source order instead,
and a cursor finds each name, literal and bracket in the text as it goes.
"""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from promptlint.source import ir
from promptlint.source.site import Document

_OPERATORS = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "FloorDivide": "//",
    "Modulo": "%",
    "Power": "**",
    "BitOr": "|",
    "BitAnd": "&",
    "BitXor": "^",
    "Minus": "-",
    "Plus": "+",
    "BitInvert": "~",
    "Not": "not",
    "Equal": "==",
    "NotEqual": "!=",
    "LessThan": "<",
    "LessThanEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanEqual": ">=",
    "In": "in",
    "NotIn": "not in",
    "Is": "is",
    "IsNot": "is not",
}
_CONSTANTS: dict[str, ir.Scalar] = {"None": None, "True": True, "False": False}
_ESCAPE = re.compile(r"\\(?:N\{[^}]*\}|x\w\w|u\w{4}|U\w{8}|[0-7]{1,3}|[\n\\'\"abfnrtv])")


def operator_symbol(node: cst.CSTNode) -> str:
    return _OPERATORS.get(type(node).__name__.removesuffix("Assign"), "?")


def _unescape(text: str, prefix: str) -> str:
    return text if "\\" not in text or "r" in prefix.lower() else _ESCAPE.sub(_escaped, text)


def _escaped(escape: re.Match[str]) -> str:
    if escape[0] == "\\n":
        return "\n"
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(f'"{escape[0]}"'))
    except SyntaxError:
        return escape[0]


class ExpressionLowering:
    def __init__(self, file: Document, start: int) -> None:
        self.file = file
        self.cursor = start
        self.in_string = False
        self.outer_start = start  # of the expression just lowered, its parentheses included

    def take(self, token: str) -> int:
        """Move past the next `token`, and return where it starts."""
        text, start = self.file.text, self.cursor
        at = text.find(token, start)
        while at > start and not self.in_string and (comment := text.find("#", start, at)) >= 0:
            start = text.find("\n", comment)
            at = text.find(token, start)
        if at < 0:
            return self.cursor
        self.cursor = at + len(token)
        return at

    def take_word(self, word: str) -> int:
        text = self.file.text
        while True:
            before = self.cursor
            at = self.take(word)
            inside_keyword = text[at - 1 : at].isalpha() or text[self.cursor : self.cursor + 1].isalpha()
            if not inside_keyword or self.cursor == before:
                return at

    def expression(self, node: Any) -> ir.Expr:
        opened = [self.take("(") for _ in node.lpar] if node.lpar else None
        lower = _LOWERINGS.get(type(node).__name__)
        lowered = lower(self, node) if lower else ir.Expr(self.file, self.cursor, self.cursor)
        self.outer_start = lowered.start
        if opened:
            for _ in opened:
                self.take(")")
            self.outer_start = opened[0]
            if type(node) in (cst.Tuple, cst.GeneratorExp):
                lowered.start, lowered.end = opened[-1], self.cursor
        return lowered

    def optional(self, node: cst.BaseExpression | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def first(self, node: cst.BaseExpression) -> tuple[ir.Expr, int]:
        return self.expression(node), self.outer_start

    def name(self, node: cst.Name) -> ir.Expr:
        start = self.take_word(node.value)
        if node.value in _CONSTANTS:
            return ir.Literal(self.file, start, self.cursor, _CONSTANTS[node.value])
        return ir.Name(self.file, start, self.cursor, node.value)

    def number(self, node: cst.Integer | cst.Float) -> ir.Expr:
        start = self.take(node.value)
        return ir.Literal(self.file, start, self.cursor, node.evaluated_value if len(node.value) < 100 else 0)

    def ignored(self, node: cst.Ellipsis | cst.Imaginary) -> ir.Expr:
        return ir.Expr(self.file, self.take("..." if isinstance(node, cst.Ellipsis) else node.value), self.cursor)

    def open_string(self, prefix: str, quote: str) -> int:
        start = self.take(quote[0]) - len(prefix)
        self.cursor += len(quote) - 1
        return start

    def string(self, node: cst.SimpleString) -> ir.Expr:
        prefix, quote = node.prefix, node.quote
        start = self.open_string(prefix, quote)
        self.cursor = start + len(node.value)
        text = _unescape(node.value[len(prefix) + len(quote) : -len(quote)], prefix)
        return ir.Literal(self.file, start, self.cursor, text)

    def adjacent_strings(self, node: cst.ConcatenatedString) -> ir.Expr:
        pieces, rest = [self.expression(node.left)], node.right
        while isinstance(rest, cst.ConcatenatedString):
            pieces.append(self.expression(rest.left))
            rest = rest.right
        pieces.append(self.expression(rest))
        texts = [str(piece.value) for piece in pieces if isinstance(piece, ir.Literal)]
        if len(texts) == len(pieces):
            return ir.Literal(self.file, pieces[0].start, self.cursor, "".join(texts))
        return ir.Interpolation(self.file, pieces[0].start, self.cursor, pieces)

    def formatted_string(self, node: cst.FormattedString) -> ir.Expr:
        start = self.open_string(node.start[: -len(node.end)], node.end)
        outer, self.in_string = self.in_string, True
        parts = self.string_parts(node.parts, node.start)
        self.take(node.end)
        self.in_string = outer
        return ir.Interpolation(self.file, start, self.cursor, parts)

    def string_parts(self, nodes: Sequence[Any], prefix: str) -> list[ir.Expr]:
        parts: list[ir.Expr] = []
        for node in nodes:
            if not hasattr(node, "expression"):
                text = _unescape(node.value.replace("{{", "{").replace("}}", "}"), prefix)
                parts.append(ir.Literal(self.file, self.take(node.value), self.cursor, text))
                continue
            start = self.take("{") + 1
            value, conversion, spec = self.expression(node.expression), node.conversion or "", None
            if node.equal:
                self.take("=")
                label = self.file.text[start : self.cursor] + node.equal.whitespace_after.value
                parts.append(ir.Literal(self.file, start, self.cursor, label))
                conversion = conversion or ("" if node.format_spec else "r")
            if node.format_spec:
                spec = ir.Interpolation(self.file, self.take(":"), self.cursor, self.string_parts(node.format_spec, ""))
            self.take("}")
            parts.append(ir.Field(self.file, value.start, value.end, value, conversion, spec))
        return parts

    def attribute(self, node: cst.Attribute) -> ir.Expr:
        owner, start = self.first(node.value)
        self.take(node.attr.value)
        return ir.Attribute(self.file, start, self.cursor, owner, node.attr.value)

    def subscript(self, node: cst.Subscript) -> ir.Expr:
        owner, start = self.first(node.value)
        opened = self.take("[")
        indexes = [self.index(element.slice) for element in node.slice]
        self.take("]")
        index = indexes[0] if len(indexes) == 1 else ir.Display(self.file, opened, self.cursor, "tuple", indexes)
        return ir.Subscript(self.file, start, self.cursor, owner, index)

    def index(self, node: Any) -> ir.Expr:
        if isinstance(node, cst.Index):
            return self.expression(node.value)
        start = self.cursor
        lower, upper, step = self.optional(node.lower), self.optional(node.upper), self.optional(node.step)
        return ir.Slice(self.file, start, self.cursor, lower, upper, step)

    def call(self, node: cst.Call) -> ir.Expr:
        callee, start = self.first(node.func)
        self.take("(")
        call = ir.Call(self.file, start, start, callee, [], [])
        for argument in node.args:
            if argument.keyword:
                self.take(argument.keyword.value)
            value = self.expression(argument.value)
            if argument.keyword or argument.star == "**":
                call.keywords.append((argument.keyword.value if argument.keyword else None, value))
            else:
                call.positional.append(ir.Starred(self.file, value.start, value.end, value) if argument.star else value)
        self.take(")")
        call.end = self.cursor
        return call

    def binary(self, node: cst.BinaryOperation) -> ir.Expr:
        (left, start), right = self.first(node.left), self.expression(node.right)
        return ir.Binary(self.file, start, self.cursor, operator_symbol(node.operator), left, right)

    def logical(self, node: cst.BooleanOperation) -> ir.Expr:
        (left, start), right = self.first(node.left), self.expression(node.right)
        return ir.Logical(self.file, start, self.cursor, "and" if type(node.operator) is cst.And else "or", left, right)

    def unary(self, node: cst.UnaryOperation) -> ir.Expr:
        symbol = operator_symbol(node.operator)
        start, value = self.take(symbol), self.expression(node.expression)
        return ir.Unary(self.file, start, self.cursor, symbol, value)

    def comparison(self, node: cst.Comparison) -> ir.Expr:
        left, start = self.first(node.left)
        whole: ir.Expr | None = None
        for target in node.comparisons:
            right = self.expression(target.comparator)
            test = ir.Compare(self.file, start, self.cursor, operator_symbol(target.operator), left, right)
            whole, left = ir.Logical(self.file, start, self.cursor, "and", whole, test) if whole else test, right
        return whole or left

    def conditional(self, node: cst.IfExp) -> ir.Expr:
        (then, start), test, otherwise = self.first(node.body), self.expression(node.test), self.expression(node.orelse)
        return ir.Conditional(self.file, start, self.cursor, test, then, otherwise)

    def starred(self, node: cst.StarredElement) -> ir.Expr:
        start, value = self.take("*"), self.expression(node.value)
        return ir.Starred(self.file, start, self.cursor, value)

    def elements(self, nodes: Sequence[cst.BaseElement]) -> list[ir.Expr]:
        return [self.expression(node if isinstance(node, cst.StarredElement) else node.value) for node in nodes]

    def tuple_display(self, node: cst.Tuple) -> ir.Expr:
        elements = self.elements(node.elements)
        return ir.Display(self.file, elements[0].start if elements else self.cursor, self.cursor, "tuple", elements)

    def display(self, node: cst.List | cst.Set) -> ir.Expr:
        is_list = isinstance(node, cst.List)
        start, elements = self.take("[" if is_list else "{"), self.elements(node.elements)
        self.take("]" if is_list else "}")
        return ir.Display(self.file, start, self.cursor, "list" if is_list else "set", elements)

    def dict_display(self, node: cst.Dict) -> ir.Expr:
        start = self.take("{")
        entries = [(self.optional(getattr(item, "key", None)), self.expression(item.value)) for item in node.elements]
        self.take("}")
        return ir.DictDisplay(self.file, start, self.cursor, entries)

    def comprehension(self, node: cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp) -> ir.Expr:
        brackets = "[]" if isinstance(node, cst.ListComp) else "" if isinstance(node, cst.GeneratorExp) else "{}"
        start = self.take(brackets[0]) if brackets else None
        if isinstance(node, cst.DictComp):
            pair = [self.expression(node.key), self.expression(node.value)]
            element: ir.Expr = ir.Display(self.file, pair[0].start, self.cursor, "tuple", pair)
        else:
            element = self.expression(node.elt)
        start = self.outer_start if start is None else start
        clauses: list[ir.Clause] = []
        loop: cst.CompFor | None = node.for_in
        while loop:
            target, iterable = self.expression(loop.target), self.expression(loop.iter)
            clauses.append(ir.Clause(target, iterable, [self.expression(test.test) for test in loop.ifs]))
            loop = loop.inner_for_in
        self.take(brackets[1:])
        if brackets != "{}":
            return ir.Comprehension(self.file, start, self.cursor, "list", element, clauses)
        is_dict = isinstance(node, cst.DictComp)
        return ir.Comprehension(self.file, start, self.cursor, "dict" if is_dict else "set", element, clauses)

    def parameters(self, node: cst.Parameters) -> list[ir.Parameter]:
        kinds: list[tuple[Any, Any]] = [(each, "plain") for each in (*node.posonly_params, *node.params)]
        kinds += [(node.star_arg, "*"), *((each, "keyword") for each in node.kwonly_params), (node.star_kwarg, "**")]
        lowered = []
        for each, kind in kinds:
            if isinstance(each, cst.Param):
                start, end = self.take_word(each.name.value), self.cursor
                annotation = self.expression(each.annotation.annotation) if each.annotation else None
                default = self.optional(each.default)
                lowered.append(ir.Parameter(self.file, start, end, each.name.value, kind, default, annotation))
        return lowered

    def anonymous(self, node: cst.Lambda) -> ir.Expr:
        start, parameters, value = self.take("lambda"), self.parameters(node.params), self.expression(node.body)
        body: list[ir.Stmt] = [ir.Return(self.file, value.start, value.end, value)]
        function = ir.Function(self.file, start, self.cursor, "<lambda>", parameters, body)
        return ir.Lambda(self.file, start, self.cursor, function)

    def walrus(self, node: cst.NamedExpr) -> ir.Expr:
        target, value = self.expression(node.target), self.expression(node.value)
        return ir.Walrus(self.file, target.start, self.cursor, ir.dotted(target), value)

    def awaited(self, node: cst.Await) -> ir.Expr:
        self.take("await")
        return self.expression(node.expression)

    def yielded(self, node: cst.Yield) -> ir.Expr:
        start = self.take("yield")
        if isinstance(node.value, cst.From):
            value: ir.Expr | None = self.expression(node.value.item)
            value = value and ir.Starred(self.file, value.start, value.end, value)
        else:
            value = self.optional(node.value)
        return ir.Yield(self.file, start, self.cursor, value or ir.Literal(self.file, start, self.cursor, None))


_LOWERINGS: dict[str, Callable[[ExpressionLowering, Any], ir.Expr]] = {
    "Attribute": ExpressionLowering.attribute,
    "Await": ExpressionLowering.awaited,
    "BinaryOperation": ExpressionLowering.binary,
    "BooleanOperation": ExpressionLowering.logical,
    "Call": ExpressionLowering.call,
    "Comparison": ExpressionLowering.comparison,
    "ConcatenatedString": ExpressionLowering.adjacent_strings,
    "Dict": ExpressionLowering.dict_display,
    "IfExp": ExpressionLowering.conditional,
    "Lambda": ExpressionLowering.anonymous,
    "Name": ExpressionLowering.name,
    "NamedExpr": ExpressionLowering.walrus,
    "SimpleString": ExpressionLowering.string,
    "StarredElement": ExpressionLowering.starred,
    "Subscript": ExpressionLowering.subscript,
    "Tuple": ExpressionLowering.tuple_display,
    "UnaryOperation": ExpressionLowering.unary,
    "Yield": ExpressionLowering.yielded,
    **dict.fromkeys(("Ellipsis", "Imaginary"), ExpressionLowering.ignored),
    **dict.fromkeys(("Integer", "Float"), ExpressionLowering.number),
    **dict.fromkeys(("List", "Set"), ExpressionLowering.display),
    **dict.fromkeys(("FormattedString", "TemplatedString"), ExpressionLowering.formatted_string),
    **dict.fromkeys(("ListComp", "SetComp", "DictComp", "GeneratorExp"), ExpressionLowering.comprehension),
}
