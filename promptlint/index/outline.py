"""Cuts Python into statements with tree-sitter, which reads every version's syntax in a tenth of libcst's time.

A syntax tree takes 25 times the memory of its text, so none is kept: a function's body is parsed again when it is
first needed.
"""

import codecs
import io
import re
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from promptlint.index.facts import Chain, Change, FactReader, Facts, Use, variable_of
from promptlint.source import ir
from promptlint.source.site import Document

_CLAUSES = frozenset({"elif_clause", "else_clause", "except_clause", "except_group_clause", "finally_clause"})
_COMPOUND = frozenset({"if", "for", "while", "try", "with", "match", "case", "def", "class"})
_KEYWORDS = {"function_definition": "def", "class_definition": "class", "case_clause": "case"}
_KEYWORDS |= {"import_from_statement": "import", "future_import_statement": "pass", "delete_statement": "del"}
_KEYWORDS |= {"expression_statement": "", "print_statement": "", "type_alias_statement": "pass"}
_COMMENT_BLOCK = re.compile(r"^[ \t]*#.*\n(?:[ \t]*(?:#.*)?\n)*", re.M)
_MANY_COMMENTS = 300  # lines

# One byte for each character, so that the tree's offsets are the text's.
codecs.register_error("letters", lambda error: ("_" * (error.end - error.start), error.end))


class Parameter(NamedTuple):
    name: str
    kind: str  # as in the IR
    annotation: tuple[Chain, ...]


class Statement(ir.Unparsed, kw_only=True):
    facts: Facts
    parent: "Statement | None"
    parameters: Sequence[Parameter] = ()
    decorated_by: Sequence[Use] = ()  # each as a call
    bases: Sequence[Chain] = ()
    is_outlined: bool = True  # False for a function whose body has not been needed yet

    @property
    def scope(self) -> "Statement | None":
        """The function or class round it."""
        around = self.parent
        while around and not around.name:
            around = around.parent
        return around

    @property
    def literals(self) -> list[str]:
        """Its plain strings, without their quotes."""
        return [self.file.text[start + 1 : end - 1] for start, end in self.facts.strings]

    def is_decorated(self, *names: str) -> bool:
        return any(use.chain[-1] in names for use in self.decorated_by)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_python.language()))


def parse(text: str) -> Node:
    # The grammar looks past all later comment lines from each one, which takes minutes for a long block of them.
    if text.count("#") >= _MANY_COMMENTS:
        text = _COMMENT_BLOCK.sub(lambda found: _blanked(found[0]), text)
    tree = _parser().parse(text.encode("ascii", "letters"))
    if tree.root_node.has_error:
        tree = _parser().parse(_simplified(text).encode("ascii", "letters"))
    return tree.root_node


def _blanked(comments: str) -> str:
    return " " * (len(comments) - 1) + "\n" if comments.count("\n") >= _MANY_COMMENTS else comments


def _simplified(text: str) -> str:
    """The same statements at the same offsets, without what the grammar trips on.

    That is a continuation line that is outdented, and a return type with the function's body on its line.
    """
    signs, starts = list(text), Document("", text).line_starts
    depth = done = 0
    arrow = colon = None

    def blank(start: int, end: int) -> None:
        signs[start:end] = " " * len(signs[start:end])

    with suppress(tokenize.TokenError, SyntaxError):
        for kind, token, (row, column), *_ in tokenize.generate_tokens(io.StringIO(text).readline):
            at = starts[row - 1] + column
            if "\\" in text[done:at] or kind == tokenize.COMMENT or (kind == tokenize.NL and depth > 0):
                blank(done, at + len(token) * (kind in (tokenize.COMMENT, tokenize.NL)))
            if arrow and colon:
                blank(arrow, arrow if kind in (tokenize.NEWLINE, tokenize.COMMENT) else colon)
                arrow = colon = None
            if kind == tokenize.OP:
                depth += (token in "([{") - (token in ")]}")
                arrow, colon = at if token == "->" else arrow, at if arrow and token == ":" and not depth else None
            done = at + len(token)
    return "".join(signs)


class Outliner(FactReader):
    def __init__(self, file: Document, base: int = 0) -> None:
        super().__init__(file.text, base)
        self.file = file

    def block(self, node: Node | None, parent: Statement | None) -> list[ir.Unparsed]:
        nodes = node.named_children if node else ()
        return [self._statement(each, parent) for each in nodes if not each.is_extra or each.is_error]

    def _statement(self, node: Node, parent: Statement | None) -> Statement:
        start, end = self.place(node)
        decorators = (
            [each for each in node.named_children if each.type == "decorator"] if node.type[:3] == "dec" else []
        )
        node = (node.child_by_field_name("definition") if decorators else None) or node
        keyword = _KEYWORDS.get(node.type, node.type.removesuffix("_statement"))
        statement = Statement(self.file, start, end, keyword, facts=Facts(), parent=parent)
        if keyword in _COMPOUND:
            self._compound(statement, node, decorators)
        else:
            self._simple(statement, node)
        return statement

    def _simple(self, statement: Statement, node: Node) -> None:
        facts, at, children = statement.facts, (self.file, statement.start, statement.end), node.named_children
        match statement.keyword:
            case "" if len(children) == 1:
                self._expression(statement, children[0])
            case "return" if children:
                self.value(facts, children[-1])
            case "del":
                self.target(facts, children[-1], "trim")
            case "import":
                statement.lowered = imported = self._import(statement, node)
                facts.changes += (Change((name,), "bind", *at[1:]) for name, *_ in imported.bindings)
            case "global" | "nonlocal":
                statement.lowered = ir.Outer(*at, [self.source(each) for each in children])
            case "raise" | "break" | "continue":
                statement.lowered = ir.Jump(*at, statement.keyword)
                self.read(facts, *children)
            case "pass" | "assert":
                statement.lowered = ir.Stmt(*at)
                self.read(facts, *children)
            case _:
                self.read(facts, *children)

    def _expression(self, statement: Statement, node: Node | None) -> None:
        facts = statement.facts
        if node and node.type in ("string", "ellipsis") and self.source(node)[0] in "\"'r.":  # a docstring
            statement.keyword = "pass"
            return
        if node and node.type == "augmented_assignment":
            self.target(facts, node.child_by_field_name("left"), "count")
            node = node.child_by_field_name("right")
        while node and node.type == "assignment":
            self.target(facts, node.child_by_field_name("left"))
            facts.annotation = self.names(node.child_by_field_name("type"))
            node = node.child_by_field_name("right")
        is_assignment = bool(facts.changes)
        self.value(facts, node)
        if is_assignment and facts.value == (*facts.changes[0].chain, "[:]") and facts.changes[0].kind == "assign":
            facts.changes[0] = facts.changes[0]._replace(kind="trim")
        statement.keyword = "=" if is_assignment else ""

    def _import(self, statement: Statement, node: Node) -> ir.Import:
        source = self.source(node.child_by_field_name("module_name"))
        module, bindings = source.lstrip("."), list[tuple[str, str, str | None]]()
        for each in node.children_by_field_name("name"):
            name = self.source(each.child_by_field_name("name") or each)
            alias, package = self.source(each.child_by_field_name("alias")), name.partition(".")[0]
            bindings.append(
                (alias or name, module, name) if source else (alias or package, name if alias else package, None)
            )
        level = len(source) - len(module)
        return ir.Import(self.file, statement.start, statement.end, level, bindings or [("*", module, None)])

    def _compound(self, statement: Statement, node: Node, decorators: list[Node]) -> None:
        facts, field = statement.facts, node.child_by_field_name
        if statement.keyword in ("def", "class"):
            self._definition(statement, node, decorators)
        elif statement.keyword == "for":
            self.target(facts, field("left"))
            self.value(facts, field("right"))
        clauses = []
        for clause in (node, *(each for each in node.named_children if each.type in _CLAUSES)):
            children = clause.children
            colon = next((n for n, each in enumerate(children) if each.type == ":"), len(children) - 1)
            body = next((each for each in children[colon:] if each.type == "block"), None)
            if not statement.name and (statement.keyword != "for" or clause is not node):
                self._header(statement, children[:colon])
            inside = self.block(body, statement) if statement.is_outlined else []
            clauses.append(ir.Arm(children[0].type, self.place(clause)[0], self.place(children[colon])[0], inside))
        statement.arms = clauses

    def _header(self, statement: Statement, nodes: list[Node]) -> None:
        facts = statement.facts
        for node in nodes:
            if node.type in ("with_clause", "with_item"):
                self._header(statement, node.named_children)
            elif node.type == "as_pattern":
                self.value(facts, node.named_children[0])
                self.target(facts, node.child_by_field_name("alias"))
            elif node.type == "case_pattern":  # any name in it may be a capture
                self.read(facts, node)
                facts.changes += (Change(use.chain, "bind", use.start, use.end) for use in facts.uses)
            elif node.is_named:
                self.read(facts, node)

    def _definition(self, statement: Statement, node: Node, decorators: list[Node]) -> None:
        facts, field = statement.facts, node.child_by_field_name
        statement.name = self.source(field("name"))
        facts.changes.append(Change((statement.name,), "bind", statement.start, statement.end))
        statement.decorators = [self.place(each.named_children[0]) for each in decorators]
        statement.decorated_by = [self._decorator(facts, each.named_children[0]) for each in decorators]
        if statement.keyword == "class":
            bases = (self.names(each) for each in getattr(field("superclasses"), "named_children", ()))
            statement.bases = [names[0] for names in bases if names and "=" not in names[0][0]]
            return
        statement.parameters = list(self._parameters(facts, field("parameters")))
        facts.annotation = self.names(field("return_type"))
        statement.is_outlined = self.base > 0  # nested functions come with the one round them

    def _decorator(self, facts: Facts, node: Node) -> Use:
        self.value(facts, node)
        whole, facts.value = next((use for use in facts.uses if use.end == self.place(node)[1]), None), None
        whole = whole or Use(("",), variable_of(("",)), *self.place(node))
        whole.arguments = whole.arguments or []
        return whole

    def _parameters(self, facts: Facts, node: Node | None) -> Iterator[Parameter]:
        kind = "plain"
        for each in node.named_children if node else ():
            head = each.named_child(0) if each.type.startswith(("typed", "default")) else each
            name = self.source(head)
            self.read(facts, each.child_by_field_name("value"))
            if name.lstrip("*").isidentifier():
                stars = name[: len(name) - len(name.lstrip("*"))]
                yield Parameter(name.lstrip("*"), stars or kind, self.names(each.child_by_field_name("type")))
            kind = "keyword" if name.startswith("*") else kind


def outline_body(function: Statement) -> None:
    """Fill in the statements of a function."""
    arm, text = function.arms[0], function.file.text
    head = "if 1:"
    outliner = Outliner(function.file, arm.colon + 1 - len(head))
    block = parse(head + text[arm.colon + 1 : function.end]).named_children[0].child_by_field_name("consequence")
    arm.body[:] = outliner.block(block, function)
    function.is_outlined = True
