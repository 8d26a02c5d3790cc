"""Paths, and the project's files that they lead to."""

from promptlint.flow.values import Unknown, Value
from promptlint.source.module import Module
from promptlint.source.site import Site


def module_file(module: Module, site: Site) -> Value:
    """`__file__`."""
    return Unknown("__file__", site)
