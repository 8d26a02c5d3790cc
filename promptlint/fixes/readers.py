"""Whether a part of a request goes to the SDK and nowhere else, so that its shape can change unnoticed."""

from collections.abc import Collection
from dataclasses import dataclass

import libcst as cst

from promptlint.fixes.sources import Sources
from promptlint.fixes.tree import Tree, called

_SENDING = {"create", "stream", "parse", "completion", "acompletion"}
_LOOPS = (cst.For, cst.While)


@dataclass(frozen=True)
class Place:
    """The expression that a finding wants changed."""

    sources: Sources
    tree: Tree
    node: cst.BaseExpression
    sends: Collection[cst.CSTNode | None]  # the calls whose findings ask for this change

    def is_only_sent(self, node: cst.CSTNode, through: frozenset[str] = frozenset()) -> bool:
        """Follow a value outwards, through the lists, dicts and variables that hold it."""
        tree = self.tree
        parent = tree.parent(node)
        outer = tree.parent(parent)
        match parent:
            case cst.Element() | cst.StarredElement() if isinstance(outer, cst.List | cst.Tuple):
                return self.is_only_sent(outer, through)
            case cst.DictElement(value=value) | cst.StarredDictElement(value=value) if value is node:
                return self.is_only_sent(outer, through)
            case cst.BinaryOperation(operator=cst.Add()):
                return self.is_only_sent(parent, through)
            case cst.IfExp(test=test) if test is not node:
                return self.is_only_sent(parent, through)
            case (
                cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as name)])
                | cst.AnnAssign(target=cst.Name() as name)
            ):
                return self._variable_is_only_sent(name, through)
            case cst.AugAssign(target=cst.Name() as name, operator=cst.AddAssign()):
                return self._is_a_new_list(name) and self._variable_is_only_sent(name, through)
            case cst.Arg() if grown := _list_grown_by(outer):
                return self._is_a_new_list(grown) and self._variable_is_only_sent(grown, through)
            case cst.Arg() if called(outer) in ("list", "dict"):
                return self.is_only_sent(outer, through)
            case cst.Arg() if isinstance(outer, cst.Call):
                is_own = bool(self.sources.values(tree, outer.func))  # one of the config's `senders`
                return outer in self.sends and called(outer) in _SENDING and not is_own
        return False

    def _variable_is_only_sent(self, name: cst.Name, through: frozenset[str]) -> bool:
        if name.value in through:
            return True  # as in `messages = messages + [...]`; its uses are being looked at
        tree = self.tree
        uses = [use for use in tree.uses(name) if _list_grown_by(tree.parent(tree.parent(use))) is not use]
        is_sent = bool(uses) and all(self.is_only_sent(use, through | {name.value}) for use in uses)
        return is_sent and self.sources.is_private(tree, name)

    def _is_a_new_list(self, name: cst.Name) -> bool:
        """Whether a list is made for this request alone. In any other, what is added outlives the request."""

        def surroundings(node: cst.CSTNode) -> list[cst.CSTNode]:
            return [each for each in self.tree.ancestors(node) if isinstance(each, (*_LOOPS, cst.FunctionDef))]

        values = self.sources.values(self.tree, name)
        return bool(values) and all(
            (isinstance(value, cst.List | cst.ListComp | cst.BinaryOperation) or called(value) == "list")
            and surroundings(value) == surroundings(name)
            for _, value in values
        )


def _list_grown_by(node: cst.CSTNode) -> cst.Name | None:
    """Adding to a list's end neither reads nor changes what is in it."""
    match node:
        case cst.Call(func=cst.Attribute(value=cst.Name() as name, attr=cst.Name("append" | "extend"))):
            return name
    return None
