"""One file's syntax tree: finding a span in it, and writing it back with some nodes changed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import libcst as cst
from libcst.metadata import (
    BaseAssignment,
    MetadataWrapper,
    ParentNodeProvider,
    PositionProvider,
    Scope,
    ScopeProvider,
)

from promptlint.index import outline
from promptlint.prompt import Span

Edits = dict[cst.CSTNode, Callable[[Any], Any]]  # each node's replacement, given the node with its children's edits
Item = TypeVar("Item", bound=cst.Arg | cst.BaseElement | cst.BaseDictElement)
Node = TypeVar("Node", bound=cst.CSTNode)
MAX_DEPTH = 250  # libcst's parser recurses on a stack that Python can't guard


class Tree:
    def __init__(self, path: str, module: cst.Module) -> None:
        self.path, self.module = path, module
        self._wrapper = MetadataWrapper(module, unsafe_skip_copy=True)
        self._parents = self._wrapper.resolve(ParentNodeProvider)
        self._scopes = self._wrapper.resolve(ScopeProvider)

    def expression_at(self, span: Span) -> cst.BaseExpression | None:
        return self._expressions.get((span.path, span.line, span.column, span.end_line, span.end_column))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents.get(node, self.module)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node is not self.module:
            node = self.parent(node)
            yield node

    def nodes(self, kind: type[Node], inside: cst.CSTNode | None = None) -> list[Node]:
        found = (node for node in self._parents if isinstance(node, kind))
        return [node for node in found if inside is None or inside in self.ancestors(node)]

    def scope(self, node: cst.CSTNode) -> Scope:
        return next(filter(None, map(self._scopes.get, (node, *self.ancestors(node)))))

    def bindings(self, name: cst.Name) -> set[BaseAssignment]:
        """Everywhere that this variable is bound."""
        return self.scope(name)[name.value]

    def uses(self, name: cst.Name) -> set[cst.CSTNode]:
        """Everywhere that this variable is read."""
        return {access.node for binding in self.bindings(name) for access in binding.references}

    def rewritten(self, edits: Edits) -> bytes:
        return self.module.visit(_Editor(edits)).bytes

    @cached_property
    def _expressions(self) -> dict[tuple[str, int, int, int, int], cst.BaseExpression]:
        return {
            (self.path, at.start.line, at.start.column + 1, at.end.line, at.end.column + 1): node
            for node, at in reversed(list(self._wrapper.resolve(PositionProvider).items()))
            if isinstance(node, cst.BaseExpression)
        }


class _Editor(cst.CSTTransformer):
    def __init__(self, edits: Edits) -> None:
        self._edits = edits

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> Any:
        return self._edits[original_node](updated_node) if original_node in self._edits else updated_node


def parse(path: str, content: bytes) -> Tree | None:
    """None for a file that we could not write back byte for byte."""
    try:
        module = cst.parse_module(content) if _is_shallow(content) else None
        return Tree(path, module) if module and module.bytes == content else None
    except (SyntaxError, UnicodeError, RecursionError, cst.ParserSyntaxError, cst.CSTValidationError):
        return None


def _is_shallow(content: bytes) -> bool:
    todo = [(outline.parse(content.decode("latin-1")), 0)]
    while todo:
        node, depth = todo.pop()
        is_chain = node.type in ("concatenated_string", "if_statement", "ERROR")  # libcst nests these
        depth += 1 + node.named_child_count * is_chain
        if depth > MAX_DEPTH:
            return False
        todo += ((child, depth) for child in node.named_children)
    return True


def called(node: cst.CSTNode) -> str | None:
    """The last name of the function that this calls."""
    match node:
        case cst.Call(func=cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name))):
            return name
    return None


def value_of(dictionary: cst.Dict, key: str) -> cst.BaseExpression | None:
    return next((item.value for item in dictionary.elements if key_of(item) == key), None)


def key_of(item: cst.CSTNode) -> object:
    """The name that a keyword argument or a dict's item goes by."""
    match item:
        case cst.Arg(keyword=cst.Name(value=name)):
            return name
        case cst.DictElement(key=cst.SimpleString() as key):
            return key.evaluated_value
    return None


def inserted(items: Sequence[Item], index: int, new: Item, opening: cst.BaseParenthesizableWhitespace) -> list[Item]:
    """Put an item before `items[index]`: on a line of its own if that one has its own, and leaving comments alone."""
    space = cst.ensure_type(items[index - 1].comma, cst.Comma).whitespace_after if index else opening
    if isinstance(space, cst.ParenthesizedWhitespace):
        space = cst.ParenthesizedWhitespace(indent=space.indent, last_line=space.last_line)
    else:
        space = cst.SimpleWhitespace(" ")
    return [*items[:index], new.with_changes(comma=cst.Comma(whitespace_after=space)), *items[index:]]  # type: ignore[list-item]
