"""The project's modules as they are before a round of fixes, and what a name in them may stand for."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

import libcst as cst
from libcst.metadata import Assignment, BaseAssignment, ClassScope, GlobalScope, QualifiedNameSource

from promptlint.fixes.tree import Tree, called, parse
from promptlint.source.files import ProjectFiles, Unreadable

Values = list[tuple[Tree, cst.CSTNode]]
_SET_TYPE = re.compile(r"(?:\w+\.)?(?:set|frozenset|Set|FrozenSet|AbstractSet)(?:\[.*\])?")
_BY_NAME = r"\b(?:locals|globals|vars)\(\)|(?<![.\w])(?:eval|exec)\("  # these reach a variable without spelling it


class Sources:
    def __init__(self, files: ProjectFiles) -> None:
        self.files = files
        self._trees: dict[str, Tree | None] = {}

    def tree(self, path: str) -> Tree | None:
        if path not in self._trees:
            try:
                self._trees[path] = parse(path, self.files.read_bytes(path)) if path.endswith(".py") else None
            except Unreadable:
                self._trees[path] = None
        return self._trees[path]

    def is_private(self, tree: Tree, name: cst.Name) -> bool:
        """Whether the uses of a variable in its own file are all that it has."""
        scopes = {binding.scope for binding in tree.bindings(name)}
        if any(isinstance(scope, ClassScope) for scope in scopes) or re.search(_BY_NAME, self._texts[tree.path]):
            return False
        if not any(isinstance(scope, GlobalScope) for scope in scopes):
            return True
        word = name.value
        reach = rf"[.\"']{word}\b|\bimport\b(?:[^\n(\\]|\\\n)*(?:\([^)]*)?\b{word}\b"
        others = [text for text in self._other_texts(tree) if word in text]
        return not any(re.search(rf"{reach}|\bimport\s*\*", text) for text in others)

    def values(self, tree: Tree, node: cst.CSTNode) -> Values:
        """All that a variable or an attribute may hold, or a function may return. Nothing if some of it is unknown.

        A function stands for itself, and a declared set is given by its annotation.
        """
        match node:
            case cst.Call(func=function):
                return _whole(_results(*each) for each in self.values(tree, function))
            case cst.Attribute(value=cst.Name("self" | "cls"), attr=cst.Name(name)):
                return self._of_attribute(tree, name)
            case cst.Attribute():
                return self._imported(tree, node)
            case cst.Name():
                return self._bound(tree, tree.bindings(node))
        return []

    def _bound(self, tree: Tree, bindings: set[BaseAssignment]) -> Values:
        found = []
        for each in bindings:
            if not isinstance(each, Assignment) or (isinstance(each.scope, GlobalScope) and self._is_set(each.name)):
                return []
            if isinstance(each.node, cst.ImportFrom):
                names = each.get_qualified_names_for(each.name)
                found += [self._defined(tree, qualified.name) for qualified in names] or [[]]
            elif not isinstance(tree.parent(each.node), cst.AugAssign):  # which leaves text text, and a set a set
                found.append(_assigned(tree, each.node))
        return _whole(found)

    def _imported(self, tree: Tree, node: cst.Attribute) -> Values:
        names = tree.scope(node).get_qualified_names_for(node)
        is_import = all(each.source is QualifiedNameSource.IMPORT for each in names)
        return _whole(self._defined(tree, each.name) for each in names) if is_import else []

    def _defined(self, importer: Tree, qualified: str) -> Values:
        """A global of one of the project's modules."""
        dotted, _, name = qualified.lstrip(".").rpartition(".")
        dots = len(qualified) - len(qualified.lstrip("."))
        folder = posixpath.normpath(posixpath.join(posixpath.dirname(importer.path), *[".."] * (dots - 1)))
        stem = posixpath.normpath(f"/{folder if dots else '.'}/{dotted.replace('.', '/')}")
        ends = (f"{stem}.py", f"{stem}/__init__.py")
        paths = [path for path in self._texts if (f"/{path}" in ends if dots else f"/{path}".endswith(ends))]
        tree = self.tree(paths[0]) if len(paths) == 1 else None
        return self._bound(tree, tree.scope(tree.module)[name]) if tree else []

    def _of_attribute(self, tree: Tree, name: str) -> Values:
        elsewhere = re.compile(rf"(?:\.|^[ \t]+){name}\s*(?::|=(?!=))|\bdef {name}\b", re.MULTILINE)
        if any(elsewhere.search(text) for text in self._other_texts(tree) if name in text):
            return []
        if "setattr" in self._texts[tree.path]:
            return []
        targets = [node for node in tree.nodes(cst.Attribute) if node.attr.value == name and _is_target(tree, node)]
        in_classes = [
            binding.node
            for scope in {tree.scope(each.body.body[0]) for each in tree.nodes(cst.ClassDef)}
            for binding in scope.assignments[name]
            if isinstance(binding, Assignment)
        ]
        return _whole(_assigned(tree, node) for node in (*targets, *in_classes))

    def _is_set(self, name: str) -> bool:
        """Whether any code may replace a module's variable from outside."""
        pattern = re.compile(rf"(?<!self)\.{name}\s*=(?!=)|setattr\([^\n]*\b{name}\b")
        return any(pattern.search(text) for text in self._texts.values() if name in text)

    def _other_texts(self, tree: Tree) -> Iterable[str]:
        return (text for path, text in self._texts.items() if path != tree.path)

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Tests and notebooks too: they are readers like any other."""
        texts = {}
        for path in self.files.python:
            try:
                texts[path] = self.files.read(path)
            except Unreadable:
                texts[path] = ""
        return texts


def is_set_type(tree: Tree, node: cst.CSTNode | None) -> bool:
    return isinstance(node, cst.Annotation) and bool(_SET_TYPE.fullmatch(tree.module.code_for_node(node.annotation)))


def _whole(parts: Iterable[Values]) -> Values:
    found = list(parts)
    return [value for part in found for value in part] if all(found) else []


def _is_target(tree: Tree, node: cst.CSTNode) -> bool:
    while isinstance(tree.parent(node), cst.Element | cst.Tuple):
        node = tree.parent(node)
    parent = tree.parent(node)
    return getattr(parent, "target", None) is node and not isinstance(parent, cst.AugAssign)


def _assigned(tree: Tree, target: cst.CSTNode) -> Values:
    parent = tree.parent(target)
    match target, parent:
        case cst.FunctionDef(), _:
            return [(tree, target)]
        case (cst.Param(annotation=declared), _) | (_, cst.AnnAssign(annotation=declared)) if declared and is_set_type(
            tree, declared
        ):
            return [(tree, declared)]
        case _, cst.AnnAssign(value=value) if value:
            is_field = isinstance(tree.scope(target), ClassScope)  # a constructor may be given another value
            return [] if is_field else [(tree, value)]
        case _, cst.AssignTarget():
            return [(tree, cst.ensure_type(tree.parent(parent), cst.Assign).value)]
    return []


def _results(tree: Tree, function: cst.CSTNode) -> Values:
    if not isinstance(function, cst.FunctionDef) or function.asynchronous or tree.nodes(cst.Yield, function):
        return []
    decorators = (each.decorator for each in function.decorators)
    names = {called(each) or tree.module.code_for_node(each).rpartition(".")[2] for each in decorators}
    if not names <= {"cache", "lru_cache", "staticmethod", "classmethod"}:
        return []
    if function.returns and is_set_type(tree, function.returns):
        return [(tree, function.returns)]
    last = function.body.body[-1]
    if not isinstance(last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last, cst.Return):
        return []  # it may run off its end
    return _whole([(tree, each.value)] if each.value else [] for each in tree.nodes(cst.Return, function))
