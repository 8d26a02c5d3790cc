"""Reads statements that evaluation passes over: those after a call, and settings at a module's top level."""

from collections.abc import Iterable, Iterator

from promptlint.index.module import Module, walk
from promptlint.index.outline import Statement
from promptlint.source import ir


def simple_statements(module: Module, statements: Iterable[Statement]) -> Iterator[ir.Stmt]:
    return (module.lower(each) for each in statements if not each.arms)


def top_level(module: Module) -> Iterator[ir.Stmt]:
    return simple_statements(module, (each for each in walk(module.body) if each.keyword != "import"))


def sets_attribute(module: Module, name: str) -> bool:
    """Whether a module has a statement such as `library.name = True` at its top level."""
    settings = simple_statements(module, (each for each in module.mentions(name) if each.scope is None))
    return any(
        isinstance(target, ir.Attribute) and target.name == name and getattr(each.value, "value", True)
        for each in settings
        if isinstance(each, ir.Assign)
        for target in each.targets
    )
