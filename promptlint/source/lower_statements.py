"""Lowers one statement to the IR. Of a compound statement only the headers are parsed; its blocks wait."""

from typing import Any

import libcst as cst

from promptlint.source import ir
from promptlint.source.lower_expressions import ExpressionLowering, operator_symbol
from promptlint.source.parsing import BadSyntax, parse_statement


def lower(statement: ir.Unparsed) -> ir.Stmt:
    if statement.arms:
        return _Compound(statement).lower()
    at = (statement.file, statement.start, statement.end)
    line = parse_statement(*at)
    if not isinstance(line, cst.SimpleStatementLine):
        raise BadSyntax(statement.file, statement.start, "invalid syntax")
    lowering = ExpressionLowering(statement.file, statement.start)
    expression = lowering.expression
    match node := line.body[0]:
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
        case cst.Del():
            return ir.Delete(*at, expression(node.target))
    return ir.Stmt(*at)


class _Compound:
    def __init__(self, statement: ir.Unparsed) -> None:
        self.file = statement.file
        self.statement = statement
        self.at = (self.file, statement.start, statement.end)

    def lower(self) -> ir.Stmt:
        match self.statement.keyword:
            case "if":
                return self.conditional()
            case "try":
                body = self.block("try") + self.block("else")
                return ir.Try(*self.at, body, self.blocks("except"), self.block("finally"))
            case "match":
                return self.match()
        _, start, colon, statements = self.statement.arms[0]
        node = parse_statement(self.file, start, colon, after=": pass")
        lowering, body = ExpressionLowering(self.file, start), list[ir.Stmt](statements)
        expression, decorators = lowering.expression, [self.expression(*each) for each in self.statement.decorators]
        match node:
            case cst.For():
                return ir.For(*self.at, expression(node.target), expression(node.iter), body, self.block("else"))
            case cst.While():
                return ir.While(*self.at, expression(node.test), body)
            case cst.With():
                return ir.Group(*self.at, [*(self.entered(lowering, item) for item in node.items), *body])
            case cst.FunctionDef():
                lowering.take("]" if node.type_parameters else "")
                lowering.take("(")
                parameters = lowering.parameters(node.params)
                lowering.take(")")
                returns = expression(node.returns.annotation) if node.returns else None
                return ir.Function(*self.at, node.name.value, parameters, body, decorators, returns)
            case cst.ClassDef():
                lowering.take("(" if node.bases else "")
                bases = [expression(base.value) for base in node.bases]
                return ir.Class(*self.at, node.name.value, bases, body, decorators)
        return ir.Stmt(*self.at)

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

    def blocks(self, keyword: str) -> list[list[ir.Stmt]]:
        return [[*arm.body] for arm in self.statement.arms if arm.keyword.startswith(keyword)]

    def block(self, keyword: str) -> list[ir.Stmt]:
        return next(iter(self.blocks(keyword)), [])

    def conditional(self) -> ir.Stmt:
        rest = self.block("else")
        for keyword, start, colon, body in reversed(self.statement.arms):
            if keyword != "else":
                test = self.expression(start + len(keyword), colon)
                rest = [ir.If(self.file, start, self.statement.end, test, [*body], rest)]
        return rest[0]

    def match(self) -> ir.Stmt:
        keyword, start, colon, cases = self.statement.arms[0]
        subject = self.expression(start + len(keyword), colon)
        rest: list[ir.Stmt] = []
        for keyword, start, colon, body in (case.arms[0] for case in reversed(cases) if case.arms):
            whole: Any = parse_statement(self.file, start, colon, before="match _:\n ", after=": pass")
            lowering, captures = ExpressionLowering(self.file, start + len(keyword)), list[ir.Stmt]()
            test = self.pattern_test(lowering, whole.cases[0].pattern, subject, captures)
            if whole.cases[0].guard:
                lowering.take_word("if")
                test = ir.Logical(self.file, start, colon, "and", test, lowering.expression(whole.cases[0].guard))
            rest = [*captures, ir.If(self.file, start, self.statement.end, test, [*body], rest)]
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
