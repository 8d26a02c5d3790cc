"""A marked block cut in two at its first changing value, with the marker on the first half."""

import re

import libcst as cst

from promptlint.fixes.tree import Edits, Tree, inserted, value_of
from promptlint.prompt import Span

Halves = tuple[cst.BaseExpression, cst.BaseExpression]
# The last line of a literal's source, if it has words: the label of the value that follows it.
_LABEL = re.compile(r"(.*(?:\n|(?<!\\)\\n))(.{0,80}\w.{0,80})", re.DOTALL)


def edits(tree: Tree, span: Span) -> Edits | None:
    value = tree.expression_at(span)
    path = [value, *tree.ancestors(value)] if value else []
    block = next((node for node in path if isinstance(node, cst.Dict)), None)
    text = block and value_of(block, "cache_control") and value_of(block, "text")
    halves = _halves(text, path) if text and text in path else None
    if not (block and text and halves):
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


def _halves(text: cst.BaseExpression, path: list[cst.CSTNode]) -> Halves | None:
    """The text before the node at the start of `path`, and the text from there on."""
    match text:
        case cst.FormattedString(parts=parts):
            index = next((index for index, part in enumerate(parts) if part in path), 0)
            head, tail = list(parts[:index]), list(parts[index:])
            if head and isinstance(head[-1], cst.FormattedStringText):
                # The label goes with its value, so that the second block is never empty.
                if label := _LABEL.fullmatch(head[-1].value):
                    head[-1] = cst.FormattedStringText(label[1])
                    tail.insert(0, cst.FormattedStringText(label[2]))
                elif head[-1].value.endswith((text.end[0], "\\")):
                    return None
            return (text.with_changes(parts=head), text.with_changes(parts=tail)) if head else None
        case cst.BinaryOperation(operator=cst.Add()) | cst.ConcatenatedString():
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
    scope = next(node for node in tree.ancestors(line) if isinstance(node, cst.FunctionDef | cst.Module))
    uses = [tree.parent(use) for use in tree.mentions(name.value) if use is not name and scope in tree.ancestors(use)]
    if len(uses) != 1 or not isinstance(uses[0], cst.Element) or tree.mentions(rest.value):
        return None
    added = cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(rest)], second)])
    in_list = _in_list(tree, uses[0], cst.Name(name.value), rest)
    return in_list and {
        **in_list,
        assignment: lambda old: old.with_changes(value=first),
        line: lambda old: cst.FlattenSentinel([old, added]),
    }
