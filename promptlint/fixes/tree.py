"""One file's syntax tree: finding a span in it, and writing it back with some nodes changed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from promptlint.prompt import Span
from promptlint.source.files import ProjectFiles, Unreadable
from promptlint.source.outline import Outline
from promptlint.source.parsing import BadSyntax, parses_whole

Edits = dict[cst.CSTNode, Callable[[Any], Any]]  # each node's replacement, given the node with its children's edits
Item = TypeVar("Item", bound=cst.Arg | cst.BaseElement | cst.BaseDictElement)


class Tree:
    def __init__(self, module: cst.Module) -> None:
        wrapper = MetadataWrapper(module, unsafe_skip_copy=True)
        self.module = module
        self._positions = wrapper.resolve(PositionProvider)
        self._parents = wrapper.resolve(ParentNodeProvider)

    def expression_at(self, span: Span) -> cst.BaseExpression | None:
        wanted = (span.line, span.column - 1, span.end_line, span.end_column - 1)
        for node, at in self._positions.items():
            found = (at.start.line, at.start.column, at.end.line, at.end.column)
            if found == wanted and isinstance(node, cst.BaseExpression):
                return node
        return None

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents.get(node, self.module)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node is not self.module:
            node = self.parent(node)
            yield node

    def mentions(self, name: str) -> list[cst.Name]:
        """Everywhere that the file spells a name, but for attributes and keywords."""
        names = (node for node in self._positions if isinstance(node, cst.Name) and node.value == name)
        return [
            node for node in names if all(getattr(self.parent(node), field, None) is not node for field in _NOT_NAMES)
        ]

    def assigned(self, name: str) -> list[cst.BaseExpression | None]:
        """What the file binds a name to: each assignment's value, and None for any other binding."""
        values: list[cst.BaseExpression | None] = []
        for node in self.mentions(name):
            match parent := self.parent(node):
                case cst.AssignTarget():
                    values.append(cst.ensure_type(self.parent(parent), cst.Assign).value)
                case cst.AnnAssign(target=target, value=value) if target is node:
                    values.append(value)
                case _ if self._binds(node):
                    values.append(None)
        return values

    def _binds(self, node: cst.CSTNode) -> bool:
        while isinstance(self.parent(node), cst.Element | cst.Tuple):
            node = self.parent(node)
        parent = self.parent(node)
        return any(getattr(parent, field, None) is node for field in ("name", "target"))

    def rewritten(self, edits: Edits) -> bytes:
        return self.module.visit(_Editor(edits)).bytes


_NOT_NAMES = ("attr", "keyword")


class _Editor(cst.CSTTransformer):
    def __init__(self, edits: Edits) -> None:
        self._edits = edits

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> Any:
        return self._edits[original_node](updated_node) if original_node in self._edits else updated_node


def parse(files: ProjectFiles, path: str) -> Tree | None:
    """None for a file that we could not write back byte for byte."""
    try:
        if path.endswith(".py") and parses_whole(Outline(path, files.read(path))):
            module = cst.parse_module(files.read_bytes(path))
            return Tree(module) if module.bytes == files.read_bytes(path) else None
    except (Unreadable, BadSyntax, RecursionError, cst.ParserSyntaxError):
        pass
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
