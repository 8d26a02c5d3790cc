"""A missing Claude marker: on a block, on plain text that becomes a block, or on the call."""

import libcst as cst

from promptlint.fixes.tree import Edits, Tree, inserted, key_of, value_of
from promptlint.prompt import Span

_MARKER = '{"type": "ephemeral"}'
_BLOCK = f'{{"type": "text", "text": _, "cache_control": {_MARKER}}}'
_TEXT_METHODS = {"format", "join", "strip", "replace", "render", "substitute", "read_text", "dedent"}


def edits(tree: Tree, span: Span) -> Edits | None:
    node = tree.expression_at(span)
    if node is None:
        return None
    if isinstance(node, cst.Dict) and value_of(node, "role"):
        node = value_of(node, "content") or node
    field = tree.parent(node)
    if _is_sdk_call(node):
        return {node: _with_keyword}
    if isinstance(node, cst.Dict) and (value_of(node, "text") or value_of(node, "input_schema")):
        return {node: _with_key}
    is_field = isinstance(field, cst.DictElement) or _is_sdk_call(tree.parent(field))
    if is_field and key_of(field) in ("system", "content") and _is_text(tree, node):
        return {node: _as_marked_block}
    return None


def _is_sdk_call(node: cst.CSTNode) -> bool:
    match node:
        case cst.Call(func=cst.Attribute(value=cst.Attribute(attr=cst.Name("messages"))), args=[_, *_] as arguments):
            return all(argument.keyword for argument in arguments)
    return False


def _is_text(tree: Tree, node: cst.BaseExpression | None, seen: frozenset[str] = frozenset()) -> bool:
    """Whether this is a string on every path: a parameter, say, may also be None or a list of blocks."""
    match node:
        case cst.BaseString():
            return True
        case cst.BinaryOperation(left=left, right=right, operator=cst.Add() | cst.Modulo()):
            return _is_text(tree, left, seen) or _is_text(tree, right, seen)
        case cst.Call(func=cst.Attribute(attr=cst.Name(value=method))):
            return method in _TEXT_METHODS
        case cst.Attribute(attr=cst.Name(value=name)) | cst.Name(value=name) if name.isupper():
            return True  # a constant, which the finding shows to be text
        case cst.Name(value=name) if name not in seen:
            values = tree.assigned(name)
            return bool(values) and all(_is_text(tree, value, seen | {name}) for value in values)
    return False


def _with_keyword(call: cst.Call) -> cst.Call:
    keyword = cst.ensure_type(cst.parse_expression(f"_(cache_control={_MARKER})"), cst.Call).args[0]
    return call.with_changes(args=inserted(call.args, len(call.args) - 1, keyword, call.whitespace_before_args))


def _with_key(block: cst.Dict) -> cst.Dict:
    item = cst.DictElement(cst.SimpleString('"cache_control"'), cst.parse_expression(_MARKER))
    last = len(block.elements) - 1
    return block.with_changes(elements=inserted(block.elements, last, item, block.lbrace.whitespace_after))


def _as_marked_block(text: cst.BaseExpression) -> cst.List:
    block = cst.ensure_type(cst.parse_expression(_BLOCK), cst.Dict)
    return cst.List([cst.Element(block.with_deep_changes(block.elements[1], value=text))])
