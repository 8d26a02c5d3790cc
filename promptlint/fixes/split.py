"""A marked block cut in two at its first changing value, with the marker on the first half."""

import re
from collections.abc import Iterator
from itertools import takewhile

import libcst as cst

from promptlint.fixes.facts import is_text
from promptlint.fixes.readers import Place
from promptlint.fixes.tree import Edits, Tree, inserted, key_of, value_of

Halves = tuple[cst.BaseExpression, cst.BaseExpression]
LABEL_LENGTH = 160
# The last line of a literal's source, if it has words: the label of the value that follows it.
_LABEL = re.compile(r"(.*(?:\n|(?<!\\)\\n))(.{0,80}\w.{0,80})", re.DOTALL)


def edits(place: Place) -> Edits | None:
    tree = place.tree
    block = next((node for node in tree.ancestors(place.node) if isinstance(node, cst.Dict)), None)
    if block is None or sorted(map(str, map(key_of, block.elements))) != ["cache_control", "text", "type"]:
        return None
    text = value_of(block, "text")
    if text is None or tree.nodes(cst.Comment, text) or not place.is_only_sent(block):
        return None
    # Claude rejects an empty block, and the value may be empty: then its label has to go with it.
    cuts = (_halves(text, [start, *tree.ancestors(start)]) for start in (place.node, *_label_before(place, text)))
    halves = next((each for each in cuts if each and all(is_text(place.sources, tree, half) for half in each)), None)
    if halves is None:
        return None
    first = block.deep_replace(text, halves[0])
    second = cst.Dict(
        [
            cst.DictElement(cst.SimpleString('"type"'), cst.SimpleString('"text"')),
            cst.DictElement(cst.SimpleString('"text"'), halves[1]),
        ]
    )
    holder = tree.parent(block)
    if isinstance(holder, cst.Element):
        return _in_list(tree, holder, cst.ensure_type(first, cst.Dict), second)
    return _in_variable(tree, holder, cst.ensure_type(first, cst.Dict), second)


def _label_before(place: Place, text: cst.BaseExpression) -> list[cst.CSTNode]:
    """The short literal that stands last before the value, if there is one."""

    def in_order(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        yield node
        for child in node.children:
            yield from in_order(child)

    before = takewhile(lambda node: node is not place.node, in_order(text))
    literals = [node for node in before if isinstance(node, cst.SimpleString | cst.FormattedStringText)]
    return [node for node in literals[-1:] if len(node.value) <= LABEL_LENGTH]


def _halves(text: cst.BaseExpression, path: list[cst.CSTNode]) -> Halves | None:
    """The text before the node at the start of `path`, and the text from there on."""
    match text:
        case cst.FormattedString(parts=parts):
            index = next((index for index, part in enumerate(parts) if part in path), 0)
            head, tail = list(parts[:index]), list(parts[index:])
            if head and isinstance(head[-1], cst.FormattedStringText):
                if label := _LABEL.fullmatch(head[-1].value):
                    head[-1] = cst.FormattedStringText(label[1])
                    tail.insert(0, cst.FormattedStringText(label[2]))
                elif head[-1].value.endswith((text.end[0], "\\")):
                    return None
            return (text.with_changes(parts=head), text.with_changes(parts=tail)) if head else None
        case cst.BinaryOperation(operator=cst.Add()) | cst.ConcatenatedString():
            if text not in path:
                return None
            if text.left in path:
                inner = _halves(text.left, path)
                return inner and (inner[0], text.with_changes(left=inner[1]))
            inner = _halves(text.right, path)
            if inner is None:
                return text.left, text.right
            return text.with_changes(right=inner[0]), inner[1]
    return None


def _in_list(tree: Tree, item: cst.Element, first: cst.BaseExpression, second: cst.BaseExpression) -> Edits | None:
    blocks = tree.parent(item)
    if not isinstance(blocks, cst.List):
        return None
    index, opening = blocks.elements.index(item), blocks.lbracket.whitespace_after
    return {
        item: lambda old: old.with_changes(value=second),
        blocks: lambda old: old.with_changes(elements=inserted(old.elements, index, cst.Element(first), opening)),
    }


def _in_variable(tree: Tree, assignment: cst.CSTNode, first: cst.Dict, second: cst.Dict) -> Edits | None:
    """`block = {...}`, used once as `[block]`, gets a `block_rest` beside it."""
    line = tree.parent(assignment)
    match assignment, line:
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as name)]), cst.SimpleStatementLine(body=[_]):
            rest = cst.Name(f"{name.value}_rest")
        case _:
            return None
    uses = [tree.parent(use) for use in tree.uses(name)]
    is_taken = any(each.value == rest.value for each in tree.nodes(cst.Name))
    is_shared = any(each.scope is not tree.scope(name) for each in tree.bindings(name))  # by `global` or `nonlocal`
    if len(uses) != 1 or not isinstance(uses[0], cst.Element) or len(tree.bindings(name)) != 1 or is_taken or is_shared:
        return None
    added = cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(rest)], second)])
    in_list = _in_list(tree, uses[0], cst.Name(name.value), rest)
    return in_list and {
        **in_list,
        assignment: lambda old: old.with_changes(value=first),
        line: lambda old: cst.FlattenSentinel([old, added]),
    }
