"""What one statement reads, calls and changes, taken from its tree-sitter nodes."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from msgspec import Struct
from tree_sitter import Node

# `self.llm(x).rows[0]` is ("self", "llm", "()", "rows", "[]"). It starts with "" where it doesn't start with a name.
Chain = tuple[str, ...]
Key = int | str  # of an argument: its position, its keyword, "*" or "**"
ChangeKind = Literal["bind", "assign", "store", "count", "grow", "trim", "edit"]

CHANGING_METHODS: dict[str, ChangeKind] = {
    **dict.fromkeys(("append", "appendleft", "extend", "insert", "add", "update", "setdefault"), "grow"),
    **dict.fromkeys(("pop", "popleft"), "trim"),
    **dict.fromkeys(("sort", "reverse", "clear", "remove", "discard"), "edit"),
}
_LINKS = {"attribute": "object", "call": "function", "subscript": "value"}
_SPLATS = {"list_splat": "*", "dictionary_splat": "**"}
_TESTS = frozenset({"comparison_operator", "not_operator", "if_clause"})
_SCALARS = frozenset({"str", "int", "float", "bool", "bytes", "Path", "UUID", "None", "Optional"})
_WRAPPERS = frozenset({"await", "parenthesized_expression"})


@cache
def _plain_chain(name: str) -> Chain:
    """A project spells few names many times, so they are shared."""
    return (name,)


def variable_of(chain: Chain) -> str:
    """The variable that a chain starts at. Each field of `self` counts as a variable of its own."""
    return f"self.{chain[1]}" if chain[0] == "self" and len(chain) > 1 else chain[0]


def is_scalar(annotation: tuple[Chain, ...]) -> bool:
    """Whether a declared type is one whose values can't be changed in place."""
    return bool(annotation) and all(chain[-1] in _SCALARS for chain in annotation)


class Argument(NamedTuple):
    key: Key
    start: int
    end: int


class Use(Struct, eq=False, gc=False):
    """A value that is read, or a call. A call's chain is that of its callee."""

    chain: Chain
    variable: str
    start: int
    end: int
    arguments: list[Argument] | None = None

    def argument_at(self, offset: int) -> Argument | None:
        return next((each for each in self.arguments or () if each.start <= offset < each.end), None)


class Change(NamedTuple):
    chain: Chain
    kind: ChangeKind
    start: int
    end: int

    @property
    def variable(self) -> str:
        return variable_of(self.chain)


class Facts(Struct, eq=False, gc=False):
    """Of a simple statement, or of the headers of a compound one. Comments and docstrings leave none."""

    uses: list[Use] = []
    changes: list[Change] = []
    strings: tuple[tuple[int, int], ...] = ()
    lambdas: tuple[tuple[int, int], ...] = ()
    tests: tuple[tuple[int, int], ...] = ()  # conditions, which give no more than a yes or a no
    elements: tuple[str, ...] = ()  # the variables of its comprehensions
    value: Chain | None = None  # what is assigned, returned or iterated, if that is one chain
    annotation: tuple[Chain, ...] = ()  # the names in its declared type
    yields: bool = False
    has_set: bool = False

    def calls(self) -> Iterator[Use]:
        return (use for use in self.uses if use.arguments is not None)


class FactReader:
    """Reads the nodes of a tree whose byte 0 is at `base` in `text`."""

    def __init__(self, text: str, base: int) -> None:
        self.text, self.base = text, base

    def source(self, node: Node | None) -> str:
        return self.text[self.base + node.start_byte : self.base + node.end_byte] if node else ""

    def place(self, node: Node) -> tuple[int, int]:
        return self.base + node.start_byte, self.base + node.end_byte

    def read(self, facts: Facts, *nodes: Node | None) -> None:
        """Note all that these expressions use. A stack stands in for recursion, which a long sum would exhaust."""
        todo, base = [node for node in nodes if node], self.base
        strings, tests = list[tuple[int, int]](), list[tuple[int, int]]()
        while todo:
            node = todo.pop()
            kind = node.type
            if kind == "identifier":
                start, end = base + node.start_byte, base + node.end_byte
                chain = _plain_chain(self.text[start:end])
                facts.uses.append(Use(chain, chain[0], start, end))
            elif kind in _LINKS:
                chain = self._chain(facts, node, todo)
                if kind != "call":
                    facts.uses.append(Use(chain, variable_of(chain), *self.place(node)))
            elif kind in ("string", "concatenated_string"):
                strings.append(place := self.place(node))
                if self.text.find("{", *place) >= 0:
                    pieces = node.named_children if kind != "string" else [node]
                    todo += (part for each in pieces for part in each.named_children if part.type == "interpolation")
            elif kind == "keyword_argument":
                todo += node.named_children[1:]
            elif kind == "named_expression":
                self.target(facts, node.child_by_field_name("name"))
                todo += node.named_children[-1:]
            elif kind == "for_in_clause":
                todo += node.named_children[1:]
                facts.elements += tuple(name for name, *_ in self.names(node.named_child(0)))
            else:
                if kind in _TESTS:
                    tests.append(self.place(node))
                elif kind == "lambda":
                    facts.lambdas += (self.place(node),)
                facts.yields |= kind == "yield"
                facts.has_set |= kind in ("set", "set_comprehension")
                todo += node.named_children
        facts.strings += tuple(strings)
        facts.tests += tuple(tests)

    def value(self, facts: Facts, node: Node | None) -> None:
        """Read what a statement assigns, returns or iterates."""
        while node and node.type in _WRAPPERS and node.named_child_count:
            node = node.named_children[-1]
        if node and (node.type in _LINKS or node.type == "identifier"):
            count = len(facts.uses)
            self.read(facts, node)
            whole = next(use for use in facts.uses[count:] if (use.start, use.end) == self.place(node))
            facts.value = whole.chain if whole.arguments is None else (*whole.chain, "()")
        else:
            self.read(facts, node)

    def target(self, facts: Facts, node: Node | None, kind: ChangeKind | None = None) -> None:
        """Note what an assignment, or a change of this `kind`, writes to."""
        if node is None:
            return
        if node.type != "identifier" and node.type not in _LINKS:
            for child in node.named_children:
                self.target(facts, child, kind)
            return
        todo: list[Node] = []
        chain = self._chain(facts, node, todo)
        usual: ChangeKind = "bind" if len(chain) == 1 else "assign" if node.type == "attribute" else "store"
        facts.changes.append(Change(chain, kind or usual, *self.place(node)))
        if kind or len(chain) > 1 + (chain[0] == "self"):
            facts.uses.append(Use(chain, variable_of(chain), *self.place(node)))
        self.read(facts, *todo)

    def names(self, annotation: Node | None) -> tuple[Chain, ...]:
        """The dotted names in a type, quoted or not, outermost first."""
        words = self.source(annotation).translate(_TYPE_SIGNS).split()
        return tuple(tuple(word.split(".")) for word in words)

    def _chain(self, facts: Facts, node: Node, todo: list[Node]) -> Chain:
        """Note the calls along a chain, and leave its arguments and indexes in `todo`."""
        links = []
        while (kind := node.type) in _LINKS or (kind in _WRAPPERS and node.named_child_count == 1):
            children = node.named_children
            links += [(kind, node, children)] if kind in _LINKS else []
            node = children[0]
        chain = _plain_chain(self.source(node) if kind == "identifier" else "")
        todo += [] if chain[0] else [node]
        for kind, link, children in reversed(links):
            if kind == "attribute":
                chain += _plain_chain(self.source(children[-1]))
            elif kind == "subscript":
                chain += ("[:]" if children[-1].type == "slice" else "[]",)
                todo += children[1:]
            else:
                given = children[-1].named_children if children[-1].type == "argument_list" else children[-1:]
                facts.uses.append(Use(chain, variable_of(chain), *self.place(link), list(self._arguments(given))))
                if len(chain) > 1 + (chain[0] == "self") and chain[-1] in CHANGING_METHODS:
                    facts.changes.append(Change(chain[:-1], CHANGING_METHODS[chain[-1]], *self.place(link)))
                chain += ("()",)
                todo += given
            if len(chain) > _LONGEST_CHAIN:
                chain = (chain[0], "()", *chain[-2:])
        return chain

    def _arguments(self, nodes: Iterable[Node]) -> Iterator[Argument]:
        for position, node in enumerate(each for each in nodes if not each.is_extra):
            is_named = node.type == "keyword_argument"
            key = self.source(node.named_child(0)) if is_named else _SPLATS.get(node.type, position)
            yield Argument(key, *self.place(node))


_TYPE_SIGNS = str.maketrans("[](),|'\"", " " * 8)
_LONGEST_CHAIN = 24  # the middle of a longer one names nothing that can be looked up
