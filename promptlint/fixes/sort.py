"""`sorted()` round a set or a directory listing."""

import libcst as cst

from promptlint.fixes.tree import Edits, Tree
from promptlint.prompt import Span

_ITERATING = {"join", "list", "tuple", "enumerate", "extend"}
_LISTING = {"listdir", "glob", "iglob", "rglob", "iterdir"}
_UNSORTABLE = {"scandir", "walk"}  # entries have no order, and a sorted walk can't be pruned


def edits(tree: Tree, span: Span) -> Edits | None:
    node = tree.expression_at(span)
    if node is None or _called(node) in _UNSORTABLE or tree.assigned("sorted") or tree.assigned("str"):
        return None
    parent = tree.parent(node)
    consumer = _called(tree.parent(parent)) if isinstance(parent, cst.Arg) else None
    is_looped_over = isinstance(parent, cst.For | cst.CompFor) and parent.iter is node and not parent.asynchronous
    is_listed = _called(node) == "list" or isinstance(parent, cst.StarredElement)
    # Anywhere else the program may rely on its being a set.
    if not (is_looped_over or is_listed or consumer in _ITERATING):
        return None
    is_comparable = consumer == "join" or _called(node) in _LISTING or _holds_strings(tree, node)
    template = cst.ensure_type(cst.parse_expression("sorted(_)" if is_comparable else "sorted(_, key=str)"), cst.Call)
    return {node: lambda items: template.with_deep_changes(template.args[0], value=items)}


def _called(node: cst.CSTNode) -> str | None:
    match node:
        case cst.Call(func=cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name))):
            return name
    return None


def _holds_strings(tree: Tree, node: cst.BaseExpression) -> bool:
    values = tree.assigned(node.value) if isinstance(node, cst.Name) else [node]
    return bool(values) and all(
        isinstance(value, cst.Set) and all(isinstance(item.value, cst.SimpleString) for item in value.elements)
        for value in values
    )
