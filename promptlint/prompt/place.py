"""Places in a project's files."""

from msgspec import Struct


class Span(Struct, frozen=True, order=True, array_like=True):
    """A stretch of a file. Lines and columns count code points from 1, and the end column is exclusive."""

    path: str  # relative to the project's root, with forward slashes
    line: int  # in a notebook, within the cell
    column: int
    end_line: int
    end_column: int
    scope: str = ""  # the enclosing definition, such as `Agent.run`
    cell: int = 0  # the notebook cell, from 1; 0 in any other file


class Step(Struct, frozen=True, array_like=True):
    """One stop on a value's way to a request."""

    span: Span
    message: str
