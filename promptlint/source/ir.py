"""The small language that Python and Jinja are lowered to."""

from collections.abc import Sequence
from typing import Literal as OneOf
from typing import NamedTuple

from msgspec import Struct

from promptlint.source.site import Site

Scalar = str | bytes | int | float | bool | None


class Expr(Site):
    """An expression. A bare `Expr` is one that says nothing about a prompt."""


class Literal(Expr):
    value: Scalar


class Name(Expr):
    name: str


class Field(Expr):
    """A value written into text."""

    value: Expr
    conversion: str = ""
    spec: Expr | None = None


class Interpolation(Expr):
    parts: list[Expr]


class Attribute(Expr):
    owner: Expr
    name: str


class Slice(Expr):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


class Subscript(Expr):
    owner: Expr
    index: Expr


class Starred(Expr):
    value: Expr


class Call(Expr):
    callee: Expr
    positional: list[Expr]
    keywords: list[tuple[str | None, Expr]]  # None for `**`


class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


class Unary(Expr):
    operator: str
    value: Expr


class Compare(Expr):
    operator: str
    left: Expr
    right: Expr


class Logical(Expr):
    operator: OneOf["and", "or"]
    left: Expr
    right: Expr


class Conditional(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


class Display(Expr):
    kind: OneOf["list", "tuple", "set"]
    elements: list[Expr]


class DictDisplay(Expr):
    entries: list[tuple[Expr | None, Expr]]  # None for `**`


class Clause(Struct):
    target: Expr
    iterable: Expr
    tests: list[Expr]


class Comprehension(Expr):
    kind: OneOf["list", "set", "dict"]
    element: Expr  # for a dict, a tuple of key and value
    clauses: list[Clause]


class Walrus(Expr):
    name: str
    value: Expr


class Yield(Expr):
    value: Expr  # `Starred` for `yield from`


class Stmt(Site):
    """A statement. A bare `Stmt` does nothing."""


class Broken(Stmt):
    """A statement that could not be parsed."""

    message: str


class Parameter(Site):
    name: str
    kind: OneOf["plain", "keyword", "*", "**"] = "plain"
    default: Expr | None = None
    annotation: Expr | None = None


class Function(Stmt):
    name: str
    parameters: list[Parameter]
    body: list[Stmt]
    decorators: Sequence[Expr] = ()
    returns: Expr | None = None


class Lambda(Expr):
    function: Function


class Class(Stmt):
    name: str
    bases: list[Expr]
    body: list[Stmt]
    decorators: list[Expr]


class Assign(Stmt):
    targets: list[Expr]
    value: Expr | None  # None where a name is only annotated
    annotation: Expr | None = None


class Update(Stmt):
    """`+=` and its kin."""

    target: Expr
    operator: str
    value: Expr


class Evaluate(Stmt):
    value: Expr


class Return(Stmt):
    value: Expr | None


class Jump(Stmt):
    kind: OneOf["raise", "break", "continue"]


class Delete(Stmt):
    target: Expr


class Outer(Stmt):
    """`global` or `nonlocal`."""

    names: list[str]


class Import(Stmt):
    level: int
    bindings: list[tuple[str, str, str | None]]  # the name bound ("*" for all), the module, and its member


class Group(Stmt):
    body: list[Stmt]


class If(Stmt):
    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


class For(Stmt):
    target: Expr
    iterable: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


class While(Stmt):
    test: Expr
    body: list[Stmt]


class Try(Stmt):
    body: list[Stmt]  # the `else` clause included
    handlers: list[list[Stmt]]
    final: list[Stmt]


class Arm(NamedTuple):
    """One clause of a compound statement: `if`, `elif`, `except` and the like."""

    keyword: str
    start: int
    colon: int
    body: "list[Unparsed]"


class Unparsed(Stmt):
    """A Python statement that the index has found. It is parsed when it first runs."""

    keyword: str  # the word that opens it; "=" for an assignment, and "" for an expression
    name: str = ""  # what a `def` or `class` defines
    arms: Sequence[Arm] = ()
    decorators: Sequence[tuple[int, int]] = ()
    lowered: Stmt | None = None


def dotted(node: Expr | None) -> str:
    """The text of a name or an attribute, such as `self.turns`; else empty."""
    if isinstance(node, Attribute):
        return f"{owner}.{node.name}" if (owner := dotted(node.owner)) else ""
    return node.name if isinstance(node, Name) else ""
