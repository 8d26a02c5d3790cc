"""The expressions that Jinja adds to the IR. A template is one expression, whose value is its text."""

from msgspec import Struct

from promptlint.source import ir

TEXT = "<text>"  # the variable in which statements leave their output
NOW_TAG = "<now>"  # the function that `{% now %}` calls


class Variable(ir.Name):
    """A name that may be undefined. The empty name always is."""

    is_called: bool = False


class Member(ir.Expr):
    """`a.b`: an attribute, or else an item."""

    owner: ir.Expr
    name: str


class Entry(ir.Subscript):
    """`a["b"]`: an item, or else an attribute."""


class Invoke(ir.Call):
    """A call, most often of a macro."""


class Piece(ir.Expr):
    """A part of the template's own source that is not known."""

    number: int


class Output(ir.Expr):
    value: ir.Expr
    names: tuple[str, ...]  # the variables that it derives from


class Filter(ir.Expr):
    name: str
    positional: list[ir.Expr]  # the filtered value comes first
    keywords: list[tuple[str, ir.Expr]]
    is_test: bool = False


class Run(ir.Expr):
    statements: list[ir.Stmt]


class Scoped(ir.Expr):
    """What it sets stays inside it."""

    value: ir.Expr


class Each(ir.Expr):
    target: ir.Expr
    iterable: ir.Expr
    body: ir.Expr
    otherwise: ir.Expr | None


class Block(ir.Expr):
    name: str


class Extends(ir.Expr):
    template: ir.Expr


class Include(ir.Expr):
    template: ir.Expr
    is_optional: bool = False
    is_import: bool = False  # its value is what the template defines, and not its text


class Parsed(Struct):
    text: ir.Function
    exports: ir.Function
    blocks: dict[str, ir.Function]
