"""`sorted()` round a set or a directory listing."""

import libcst as cst
from libcst.metadata import BuiltinAssignment

from promptlint.fixes.facts import LISTINGS, is_unordered
from promptlint.fixes.readers import Place
from promptlint.fixes.tree import Edits, called

_ITERATING = {"join", "list", "tuple", "enumerate", "extend"}


def edits(place: Place) -> Edits | None:
    tree, node = place.tree, place.node
    parent = tree.parent(node)
    consumer = called(tree.parent(parent)) if isinstance(parent, cst.Arg) and not parent.star else None
    is_looped_over = isinstance(parent, cst.For | cst.CompFor) and parent.iter is node and not parent.asynchronous
    is_listed = called(node) == "list" or (
        isinstance(parent, cst.StarredElement) and not isinstance(tree.parent(parent), cst.Set)
    )
    # Anywhere else the program may rely on its being a set.
    if not (is_looped_over or is_listed or consumer in _ITERATING) or not is_unordered(place.sources, tree, node):
        return None
    is_shadowed = any(
        not isinstance(each, BuiltinAssignment) for name in ("sorted", "str") for each in tree.scope(node)[name]
    )
    # `f"{code=}"` sends its own code.
    if is_shadowed or any(
        isinstance(each, cst.FormattedStringExpression) and each.equal for each in tree.ancestors(node)
    ):
        return None
    is_comparable = consumer == "join" or called(node) in LISTINGS or _holds_strings(place)
    template = cst.ensure_type(cst.parse_expression("sorted(_)" if is_comparable else "sorted(_, key=str)"), cst.Call)
    return {node: lambda items: template.with_deep_changes(template.args[0], value=items)}


def _holds_strings(place: Place) -> bool:
    """Whether it is a set of strings as written, to which nothing else can be added."""
    tree, node = place.tree, place.node
    is_ours = isinstance(node, cst.Name) and len(tree.uses(node)) == len(tree.bindings(node)) == 1
    values = [value for _, value in place.sources.values(tree, node)] if is_ours else [node]
    return bool(values) and all(
        isinstance(value, cst.Set) and all(isinstance(item.value, cst.SimpleString) for item in value.elements)
        for value in values
    )
