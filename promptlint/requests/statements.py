"""Reads statements that evaluation passes over: those after a call, and settings at a module's top level."""

from collections.abc import Iterator, Sequence

from promptlint.source import ir
from promptlint.source.module import Module


def simple_statements(module: Module, body: Sequence[ir.Unparsed]) -> Iterator[ir.Stmt]:
    """Those of one scope, in the order in which they are written."""
    for statement in body:
        if statement.name:
            continue
        if children := module.children(statement):
            yield from simple_statements(module, children)
        else:
            yield module.lower(statement)


def top_level(module: Module) -> Iterator[ir.Stmt]:
    return simple_statements(module, module.body)


def sets_attribute(module: Module, name: str) -> bool:
    """Whether a module has a statement such as `library.name = True` at its top level."""
    assignments = (each for each in top_level(module) if isinstance(each, ir.Assign))
    return any(
        isinstance(target, ir.Attribute) and target.name == name and getattr(each.value, "value", True)
        for each in assignments
        for target in each.targets
    )
