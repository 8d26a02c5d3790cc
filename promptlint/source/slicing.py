"""Which statements of a function can matter to some of them, judged by their words alone.

The rest is never parsed. When in doubt a statement is kept.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from promptlint.source.ir import Unparsed
from promptlint.source.outline import COMPOUND, Outline

_NAME = re.compile(r"(?<![\w.])(?:self\.)?[^\W\d]\w*+(?!=[^=])")
_DECORATED_BY = re.compile(r"@((?:self\.)?\w+)\.")
_FIELDS = re.compile(r"\{([^}]*)")
_TARGETS = re.compile(r"((?:[^=(\n]|\([^()=]*\)(?=\s*=))*?(?:=\s*[\w.]+\s*(?==[^=]))*)=(?!=)")
_CHANGED_IN_PASSING = re.compile(r"(\w+)\s*:=|((?:self\.)?\w+)\.(?:pop|setdefault|append|extend)\(")
_HEADER_TARGETS = re.compile(r"\bfor\s(.*?)\sin\b|\bas\s+(\w+)|^case\s(.*)", re.S)
_ALIASING = re.compile(r"\s*(?:await\s+)?[\w.]+(?:\[|\.get\(|\.setdefault\(|\s*$|\s+(?:or|if)\b)|\s*(?:next|cast)\(")
_NOISE = re.compile(
    r'[rRbB]?"+\s*$|(?:self\.)?_*(?:log(?:ger|ging)?|LOG(?:GER)?|warnings)\.\w+\(|print\((?![^\n]*file=(?!sys))|log_\w+\('
)
_LIST_METHOD = re.compile(r"((?:self\.)?\w+)[\w.\[\]\"-]*\.(?:append|extend|insert|add|update|sort)\(")
_BARE_CALL = re.compile(r"(?:await )?(\w+)\(")
_JUMP = re.compile(r"(?:return|break|continue)\b")
_KEYWORDS = frozenset({"self", "if", "else", "for", "in", "is", "not", "and", "or", "None", "True", "False", "await"})


@dataclass(eq=False, slots=True)
class _Node:
    statement: Unparsed
    parent: "_Node | None"
    reads: set[str]
    writes: set[str] = field(default_factory=set)
    stores: bool = False  # changes an object in place
    own_text: list[tuple[int, int]] = field(default_factory=list)


class Dependencies:
    """The names that each statement of one function reads and writes."""

    def __init__(self, module: Outline, body: Iterable[Unparsed]) -> None:
        self._module = module
        self._nodes: list[_Node] = []
        self._slices: dict[tuple[frozenset[int], frozenset[str], bool], frozenset[int]] = {}
        self._aliases: dict[str, set[str]] = {}
        for statement in body:
            self._add(statement, None)
        self._writers: dict[str, list[_Node]] = {}
        for node in self._nodes:
            for name in self._aliased(node.writes) if node.stores else node.writes:
                self._writers.setdefault(name, []).append(node)

    def keep(self, offsets: Iterable[int] = (), changed: Iterable[str] = (), results: bool = False) -> frozenset[int]:
        """The starts of the statements needed for those at `offsets`, for what is `changed`, and for results."""
        key = (
            frozenset(offsets),
            frozenset(name for name in changed if name in self._writers or name == "self"),
            results,
        )
        if key not in self._slices:
            self._slices[key] = self._closure(self._goals(sorted(key[0]), key[1], results))
        return self._slices[key]

    def _goals(self, offsets: list[int], changed: frozenset[str], results: bool) -> list[_Node]:
        if "self" in changed:
            changed |= {"super", "setattr", *(name for name in self._writers if name.startswith("self."))}
        found = [node for name in changed for node in self._writers.get(name, ()) if node.stores or "." in name]
        for node in self._nodes:
            gives = results and (node.statement.keyword == "return" or "yield" in node.reads)
            if gives or any(bisect_left(offsets, start) < bisect_left(offsets, end) for start, end in node.own_text):
                found.append(node)
        return found

    def _closure(self, todo: list[_Node]) -> frozenset[int]:
        last, reach = max((node.statement.start for node in todo), default=0), max(map(_reach, todo), default=0)
        for node in self._nodes:
            if node.parent and node.statement.start < last and _JUMP.match(self._module.mask, node.statement.start):
                todo.append(node.parent)
        kept: set[int] = set()
        needed: set[str] = set()
        while todo:
            node = todo.pop()
            if node.statement.start not in kept:
                kept.add(node.statement.start)
                todo += self._nodes if "locals" in node.reads else [node.parent] if node.parent else []
                for name in () if node.writes is node.reads else node.writes:  # and what decorators add to it
                    todo += (each for each in self._writers[name] if each.statement.name not in ("", name))
                for name in node.reads - needed:
                    needed.add(name)
                    todo += (writer for writer in self._writers.get(name, ()) if writer.statement.start < reach)
        return frozenset(kept)

    def written_in(self, start: int, end: int) -> set[str]:
        """The names that the statements in a stretch may bind, or whose objects they may change."""
        inside = [node for node in self._nodes if start <= node.statement.start < end]
        return set().union(*(node.writes for node in inside))

    def _add(self, statement: Unparsed, parent: _Node | None) -> None:
        module, start, end = self._module, statement.start, statement.end
        if statement.keyword in COMPOUND and not statement.name:
            headers = [(head, colon or head) for head, colon, _ in module.clauses(statement)]
            node = _Node(statement, parent, set().union(*(self._names(*each) for each in headers)), own_text=headers)
            self._nodes.append(node)
            for head, colon in headers:
                for found in _HEADER_TARGETS.findall(module.mask[head:colon]):
                    self._bind(node, set(_NAME.findall(" ".join(found))))
                self._changes_in_passing(node, head, colon)
            for child in module.children(statement):
                self._add(child, node)
            return
        node = _Node(statement, parent, set(), own_text=[(start, end)])
        self._nodes.append(node)
        node.reads = self._names(start, end)
        if statement.keyword in ("raise", "assert", "pass") or _NOISE.match(module.mask, start, end):
            self._changes_in_passing(node, start, end)
            return
        if statement.name:
            # `@agent.instructions` changes `agent`.
            node.writes = {statement.name, *_DECORATED_BY.findall(module.mask, start, statement.heads[-1])}
        elif not statement.keyword and (targets := _TARGETS.match(module.mask, start, end)):
            written = targets[1].partition(":")[0] if "[" not in targets[1].partition(":")[0] else targets[1]
            names = set(_NAME.findall(re.sub(r"\[.*\]", " ", written) + " ")) - _KEYWORDS
            node.writes, node.stores = names, any(sign in written for sign in "[.+|")
            if not node.stores and _ALIASING.match(module.mask, targets.end(), end):
                self._bind(node, names)
            self._changes_in_passing(node, start, end)
        elif statement.keyword != "return":
            method = _LIST_METHOD.match(module.mask, start, end)
            node.writes, node.stores = {method[1]} if method else node.reads, True
            if call := _BARE_CALL.match(module.mask, start, end):
                node.writes = node.writes | module.globals_set_by(call[1])

    def _bind(self, node: _Node, names: set[str]) -> None:
        node.writes |= names
        for name in names:
            self._aliases.setdefault(name, set()).update(node.reads)

    def _changes_in_passing(self, node: _Node, start: int, end: int) -> None:
        mask = self._module.mask
        if any(mask.find(sign, start, end) >= 0 for sign in (":=", ".pop(", ".setdefault(", ".append(", ".extend(")):
            node.writes |= {bound or changed for bound, changed in _CHANGED_IN_PASSING.findall(mask, start, end)}

    def _names(self, start: int, end: int) -> set[str]:
        code = self._module.mask[start:end]
        if 'f"' in code or 'fr"' in code or 'F"' in code:
            code = " ".join([code, *_FIELDS.findall(self._module.text, start, end)]).replace("=", " ")
        return set(_NAME.findall(code)) - _KEYWORDS

    def _aliased(self, names: set[str]) -> set[str]:
        found, todo = set(names), list(names)
        while todo:
            fresh = self._aliases.get(todo.pop(), found) - found
            found |= fresh
            todo += fresh
        return found


def _reach(node: _Node) -> int:
    """Up to where statements can matter to this one: later ones do so only in a loop, or for a nested function."""
    if node.statement.name:
        return len(node.statement.file.text)
    reach, around = node.statement.end, node.parent
    while around:
        if around.statement.keyword in ("for", "while"):
            reach = around.statement.end
        around = around.parent
    return reach
