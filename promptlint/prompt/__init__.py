"""The model that every layer shares: requests made of text and holes, and findings about them."""

from typing import get_args

from promptlint.prompt.finding import FileError, Finding, Inventory, Repair, RepairKind, Severity, Tokens
from promptlint.prompt.place import Span, Step
from promptlint.prompt.request import (
    Api,
    Block,
    Dialect,
    Grade,
    Hole,
    Kind,
    Lifetime,
    Marker,
    Origin,
    Parameter,
    Part,
    Request,
    Rewrite,
    Section,
    Status,
    Text,
)

MARKERS: tuple[Dialect, ...] = get_args(Dialect)

__all__ = [
    "MARKERS",
    "Api",
    "Block",
    "Dialect",
    "FileError",
    "Finding",
    "Grade",
    "Hole",
    "Inventory",
    "Kind",
    "Lifetime",
    "Marker",
    "Origin",
    "Parameter",
    "Part",
    "Repair",
    "RepairKind",
    "Request",
    "Rewrite",
    "Section",
    "Severity",
    "Span",
    "Status",
    "Step",
    "Text",
    "Tokens",
]
