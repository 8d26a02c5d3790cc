"""Lowers one statement to the IR. Of a compound statement only the headers are parsed; its blocks wait."""

import re
from collections.abc import Iterator
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node

from promptlint.source import ir
from promptlint.source.lower_expressions import ExpressionLowering, operator_symbol
from promptlint.source.outline import COMPOUND, Outline
from promptlint.source.parsing import BadSyntax, parse_statement

_YIELD = re.compile(r"yield\b")


def lower(file: Outline, statement: ir.Unparsed) -> ir.Stmt:
    if statement.keyword in COMPOUND:
        return _Compound(file, statement).lower()
    end = statement.start + len(file.mask[statement.start : statement.end].rstrip())
    line = parse_statement(file, statement.start, end)
    if not isinstance(line, cst.SimpleStatementLine):
        raise BadSyntax(file, statement.start, "invalid syntax")
    lowering = ExpressionLowering(file, statement.start)
    body: list[ir.Stmt] = []
    for node in line.body:
        if body:
            lowering.take(";")  # not all of a statement is lowered
        body.append(_simple(lowering, node, (file, statement.start, end)))
    return body[0] if len(body) == 1 else ir.Group(file, statement.start, end, body)


def _simple(lowering: ExpressionLowering, node: cst.BaseSmallStatement, at: tuple[Outline, int, int]) -> ir.Stmt:
    expression = lowering.expression
    match node:
        case cst.Assign():
            return ir.Assign(*at, [expression(each.target) for each in node.targets], expression(node.value))
        case cst.Expr():
            return ir.Evaluate(*at, expression(node.value))
        case cst.Return():
            return ir.Return(*at, lowering.optional(node.value))
        case cst.AnnAssign():
            target, annotation = expression(node.target), expression(node.annotation.annotation)
            return ir.Assign(*at, [target], lowering.optional(node.value), annotation)
        case cst.AugAssign():
            return ir.Update(*at, expression(node.target), operator_symbol(node.operator), expression(node.value))
        case cst.Import() | cst.ImportFrom():
            return ir.Import(*at, len(getattr(node, "relative", ())), list(_bindings(node)))
        case cst.Del():
            return ir.Delete(*at, expression(node.target))
        case cst.Global() | cst.Nonlocal():
            return ir.Outer(*at, [item.name.value for item in node.names])
        case cst.Raise():
            return ir.Jump(*at, "raise")
        case cst.Break():
            return ir.Jump(*at, "break")
        case cst.Continue():
            return ir.Jump(*at, "continue")
    return ir.Stmt(*at)


def _bindings(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[str, str, str | None]]:
    if isinstance(node, cst.Import):
        for each in node.names:
            package = each.evaluated_name.partition(".")[0]
            yield (
                (each.evaluated_alias, each.evaluated_name, None) if each.evaluated_alias else (package, package, None)
            )
        return
    module = (get_full_name_for_node(node.module) if node.module else None) or ""
    if isinstance(node.names, cst.ImportStar):
        yield "*", module, None
    else:
        yield from ((each.evaluated_alias or each.evaluated_name, module, each.evaluated_name) for each in node.names)


class _Compound:
    def __init__(self, file: Outline, statement: ir.Unparsed) -> None:
        self.file = file
        self.statement = statement
        self.at = (file, statement.start, statement.end)
        self.decorators: list[ir.Expr] = []
        self.clauses: list[tuple[int, int, int]] = []
        for start, colon, end in file.clauses(statement):
            if file.mask[start] == "@":
                self.decorators.append(self.expression(start + 1, start + len(file.mask[start:end].rstrip())))
            elif colon is None:
                raise BadSyntax(file, start, "invalid syntax")
            else:
                self.clauses.append((start, colon, end))

    def lower(self) -> ir.Stmt:
        match self.statement.keyword:
            case "if":
                return self.conditional()
            case "try":
                return ir.Try(
                    *self.at, self.block("try") + self.block("else"), self.blocks("except"), self.block("fin")
                )
            case "match":
                return self.match()
        start, colon, end = self.clauses[0]
        node = parse_statement(self.file, start, colon, after=": pass")
        lowering, body = ExpressionLowering(self.file, start), self.body(colon, end)
        expression = lowering.expression
        match node:
            case cst.For():
                return ir.For(*self.at, expression(node.target), expression(node.iter), body, self.block("else"))
            case cst.While():
                return ir.While(*self.at, expression(node.test), body)
            case cst.With():
                return ir.Group(*self.at, [*(self.entered(lowering, item) for item in node.items), *body])
            case cst.FunctionDef():
                lowering.take("(")
                parameters = lowering.parameters(node.params)
                lowering.take(")")
                returns = expression(node.returns.annotation) if node.returns else None
                yields = any(map(self.yields, body))
                return ir.Function(*self.at, node.name.value, parameters, body, self.decorators, returns, yields)
            case cst.ClassDef():
                lowering.take("(" if node.bases else "")
                bases = [expression(base.value) for base in node.bases]
                return ir.Class(*self.at, node.name.value, bases, body, self.decorators)
        return ir.Stmt(*self.at)

    def yields(self, statement: ir.Stmt) -> bool:
        if not isinstance(statement, ir.Unparsed) or statement.name:
            return False
        found = _YIELD.finditer(self.file.mask, statement.start, statement.end)
        return any(self.file.mask[each.start() - 1] in " \t(=:" for each in found)

    def entered(self, lowering: ExpressionLowering, item: cst.WithItem) -> ir.Stmt:
        value = lowering.expression(item.item)
        at = (self.file, value.start, value.end)
        return (
            ir.Assign(*at, [lowering.expression(item.asname.name)], value) if item.asname else ir.Evaluate(*at, value)
        )

    def expression(self, start: int, end: int) -> ir.Expr:
        line: Any = parse_statement(self.file, start, end, before="[", after="]")
        elements = ExpressionLowering(self.file, start).elements(getattr(line.body[0].value, "elements", ()))
        return elements[0] if len(elements) == 1 else ir.Display(self.file, start, end, "tuple", elements)

    def body(self, colon: int, end: int) -> list[ir.Stmt]:
        return [*self.file.statements(colon + 1, end)]

    def blocks(self, word: str) -> list[list[ir.Stmt]]:
        return [self.body(colon, end) for start, colon, end in self.clauses if self.file.mask.startswith(word, start)]

    def block(self, word: str) -> list[ir.Stmt]:
        return next(iter(self.blocks(word)), [])

    def conditional(self) -> ir.Stmt:
        rest = self.block("else")
        for start, colon, end in reversed(self.clauses):
            if not self.file.mask.startswith("else", start):
                test = self.expression(self.file.mask.index("if", start) + 2, colon)
                rest = [ir.If(self.file, start, self.statement.end, test, self.body(colon, end), rest)]
        return rest[0]

    def match(self) -> ir.Stmt:
        start, colon, end = self.clauses[0]
        subject = self.expression(start + len("match"), colon)
        rest: list[ir.Stmt] = []
        for case in reversed(self.file.children(self.statement)):
            colon = self.file.colon(case.start, case.end) or case.start
            whole: Any = parse_statement(self.file, case.start, colon, before="match _:\n ", after=": pass")
            lowering, captures = ExpressionLowering(self.file, case.start + len("case")), list[ir.Stmt]()
            test = self.pattern_test(lowering, whole.cases[0].pattern, subject, captures)
            if whole.cases[0].guard:
                lowering.take_word("if")
                test = ir.Logical(self.file, case.start, colon, "and", test, lowering.expression(whole.cases[0].guard))
            rest = [*captures, ir.If(self.file, case.start, end, test, self.body(colon, case.end), rest)]
        return ir.Group(*self.at, rest)

    def pattern_test(
        self, lowering: ExpressionLowering, node: Any, subject: ir.Expr, captures: list[ir.Stmt]
    ) -> ir.Expr:
        at = (self.file, lowering.cursor, lowering.cursor)
        match node:
            case cst.MatchValue() | cst.MatchSingleton():
                return ir.Compare(*at, "==", subject, lowering.expression(node.value))
            case cst.MatchClass():
                return ir.Call(*at, ir.Name(*at, "isinstance"), [subject, lowering.expression(node.cls)], [])
            case cst.MatchAs():
                inner = self.pattern_test(lowering, node.pattern, subject, captures) if node.pattern else None
                if node.name:
                    captures.append(ir.Assign(*at, [lowering.expression(node.name)], subject))
                return inner or ir.Literal(*at, True)
            case cst.MatchOr():
                test: ir.Expr = ir.Literal(*at, False)
                for each in node.patterns:
                    test = ir.Logical(*at, "or", test, self.pattern_test(lowering, each.pattern, subject, captures))
                return test
        return ir.Expr(*at)
