"""A missing Claude marker: on a block, on plain text that becomes a block, or on the call."""

import libcst as cst

from promptlint.fixes.facts import is_text
from promptlint.fixes.readers import Place
from promptlint.fixes.sdk_version import TOP_LEVEL_MARKER, has_release
from promptlint.fixes.tree import Edits, inserted, key_of, value_of

_MARKER = '{"type": "ephemeral"}'
_BLOCK = f'{{"type": "text", "text": _, "cache_control": {_MARKER}}}'


def edits(place: Place) -> Edits | None:
    tree, node = place.tree, place.node
    if isinstance(node, cst.Dict) and value_of(node, "role"):
        node = value_of(node, "content") or node
    if node in place.sends:
        is_new_enough = has_release(place.sources.files.root / tree.path, TOP_LEVEL_MARKER)
        return {node: _with_keyword} if _takes_a_marker(node) and is_new_enough else None
    if isinstance(node, cst.Dict):
        keys = set(map(key_of, node.elements))
        is_block = not keys.isdisjoint({"text", "input_schema"}) and keys.isdisjoint({None, "cache_control"})
        return {node: _with_key} if is_block and place.is_only_sent(node) else None
    is_field = key_of(tree.parent(node)) in ("system", "content")
    if is_field and is_text(place.sources, tree, node) and place.is_only_sent(node):
        return {node: _as_marked_block}
    return None


def _takes_a_marker(node: cst.CSTNode) -> bool:
    match node:
        case cst.Call(func=cst.Attribute(value=cst.Attribute(attr=cst.Name("messages"))), args=[_, *_] as arguments):
            return {None, "cache_control", "extra_body"}.isdisjoint(map(key_of, arguments))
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
