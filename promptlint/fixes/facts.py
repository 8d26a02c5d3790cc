"""What an expression is on every path. A finding shows only the one path that it is about."""

from collections.abc import Callable

import libcst as cst

from promptlint.fixes.sources import Sources, is_set_type
from promptlint.fixes.tree import Tree, called

MAX_STEPS = 12  # from one name to the next
LISTINGS = {"listdir", "glob", "iglob", "rglob", "iterdir"}
_KEEPS_TEXT = {"format", "strip", "lstrip", "rstrip", "replace", "lower", "upper"}
_LOADS_TEXT = {"read", "read_text", "render", "substitute", "safe_substitute"}
_NEVER_BLANK = {"now", "utcnow", "today", "time", "ctime", "isoformat", "uuid4"}
_KEEPS_A_SET = {"union", "intersection", "difference", "symmetric_difference", "copy"}
_Test = Callable[[Sources, Tree, cst.CSTNode, int], bool]


def is_text(sources: Sources, tree: Tree, node: cst.CSTNode, steps: int = 0) -> bool:
    """Whether this is a string with more than whitespace in it, as Claude requires of a block."""

    def holds(part: cst.CSTNode) -> bool:
        return is_text(sources, tree, part, steps)

    match node:
        case cst.SimpleString():
            return isinstance(text := node.evaluated_value, str) and bool(text.strip())
        case cst.FormattedString(parts=parts):
            pieces = (_as_expression(part, node) for part in parts)
            return any(called(piece) in _NEVER_BLANK or holds(piece) for piece in pieces)
        case cst.ConcatenatedString() | cst.BinaryOperation(operator=cst.Add()):
            return holds(node.right) or holds(node.left)
        case cst.BinaryOperation(operator=cst.Modulo()):
            return holds(node.left)
        case cst.IfExp():
            return holds(node.body) and holds(node.orelse)
        case cst.Call(args=[cst.Arg(value=cst.List() | cst.Tuple() as items)]) if called(node) == "join":
            return any(isinstance(item, cst.Element) and holds(item.value) for item in items.elements)
        case cst.Call(args=[argument]) if called(node) in ("dedent", "cleandoc"):
            return holds(argument.value)
        case cst.Call(func=cst.Attribute(value=text, attr=cst.Name(method))) if method in _KEEPS_TEXT:
            return holds(text)
        case cst.Call(func=cst.Attribute(attr=cst.Name(method))) if method in _LOADS_TEXT:
            return not sources.values(tree, node.func) or _always(is_text, sources, tree, node, steps)
    return _always(is_text, sources, tree, node, steps)


def is_set(sources: Sources, tree: Tree, node: cst.CSTNode, steps: int = 0) -> bool:
    def holds(part: cst.CSTNode) -> bool:
        return is_set(sources, tree, part, steps)

    match node:
        case cst.Set() | cst.SetComp() | cst.Call(func=cst.Name("set" | "frozenset")):
            return True
        case cst.BinaryOperation(operator=cst.BitOr() | cst.BitAnd() | cst.BitXor() | cst.Subtract()):
            return any(holds(side) or called(side) == "keys" for side in (node.left, node.right))
        case cst.IfExp(body=first, orelse=second) | cst.BooleanOperation(left=first, right=second):
            return holds(first) and holds(second)
        case cst.Call(func=cst.Attribute(value=items, attr=cst.Name(method))) if method in _KEEPS_A_SET:
            return holds(items)
    return is_set_type(tree, node) or _always(is_set, sources, tree, node, steps)


def is_unordered(sources: Sources, tree: Tree, node: cst.CSTNode) -> bool:
    """Whether the order of these items is never one that the program chose."""
    if isinstance(node, cst.Call) and called(node) in ("list", "tuple") and len(node.args) == 1:
        return is_unordered(sources, tree, node.args[0].value)
    if isinstance(node, cst.Name) and len(tree.uses(node)) == len(tree.bindings(node)) == 1:
        values = sources.values(tree, node) if sources.is_private(tree, node) else []
        if values and all(home is tree and is_unordered(sources, tree, value) for home, value in values):
            return True
    return called(node) in LISTINGS or is_set(sources, tree, node)


def _always(test: _Test, sources: Sources, tree: Tree, node: cst.CSTNode, steps: int) -> bool:
    values = sources.values(tree, node) if steps < MAX_STEPS else []
    return bool(values) and all(test(sources, *value, steps + 1) for value in values)


def _as_expression(part: cst.BaseFormattedStringContent, string: cst.FormattedString) -> cst.CSTNode:
    if isinstance(part, cst.FormattedStringExpression):
        return part if part.format_spec else part.expression
    text = cst.ensure_type(part, cst.FormattedStringText).value
    return cst.SimpleString(f"{string.prefix.replace('f', '')}{string.quote}{text} {string.quote}")
