"""The model that every layer shares: requests made of text and holes, and findings about them."""

from promptlint.prompt.finding import FileError, Finding, Repair, RepairKind, Severity, Survey, Tokens
from promptlint.prompt.place import Span, Step
from promptlint.prompt.request import (
    Api,
    Block,
    Dialect,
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

__all__ = [
    "Api",
    "Block",
    "Dialect",
    "FileError",
    "Finding",
    "Hole",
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
    "Survey",
    "Text",
    "Tokens",
]
