"""Where evaluation starts: the functions that hold a prompt, or use one that a constant or a template file holds."""

import posixpath
import re
from collections.abc import Iterator

from promptlint import hints
from promptlint.driver.outcome import TEMPLATE_SUFFIXES, TOP_LEVEL, Lead, Outcome, Root
from promptlint.index.graph import CallGraph, Reference
from promptlint.index.module import Module, module_of
from promptlint.index.outline import Statement
from promptlint.index.sending import within
from promptlint.requests import adapters
from promptlint.requests.triggers import Triggers
from promptlint.source import ir


def root_of(function: Statement | ir.Function) -> Root:
    return Root(function.file.path, function.start, function.end - function.start, function.name)


def root_at(module: Module, offset: int) -> Root:
    definition = module.outermost_function(offset)
    return root_of(definition) if definition else Root(module.path, TOP_LEVEL)


def lead_to(reference: Reference, keys: tuple[str, ...] = ()) -> Lead:
    return Lead(root_at(module_of(reference.statement), reference.use.start), reference.use.end, keys)


def in_file(graph: CallGraph, triggers: Triggers, path: str) -> Outcome:
    document = graph.project.document(path)
    if not isinstance(document, Module):
        reads_as_one = document and (hints.reads_as_instructions(document.text) or hints.is_a_system_template(path))
        return Outcome(routes=tuple((each,) for each in _of_template(graph, path)) if reads_as_one else ())
    leads = (*_of_module(graph, triggers, document), *(Lead(root_of(each)) for each in adapters.in_module(document)))
    return Outcome(
        routes=tuple({(each,): None for each in leads}),
        senders=tuple(root_at(document, at) for at in triggers.sends_at(document)),
    )


def _of_module(graph: CallGraph, triggers: Triggers, module: Module) -> Iterator[Lead]:
    constants: dict[tuple[Statement | None, str], None] = {}
    for at in triggers.seeds(module):
        root, statement = root_at(module, at), module.statement_at(at)
        if root.start != TOP_LEVEL or not statement or statement.keyword != "=":
            yield Lead(root)
            continue
        is_plain_text = not statement.facts.uses
        yield from [] if is_plain_text or statement.scope else [Lead(root)]
        if not within(triggers.sends_at(module), statement.start, statement.end):
            constants[statement.scope, statement.facts.changes[0].chain[0]] = None
    for scope, name in constants:
        for definition in graph.resolver.binders(module, scope).get(name, [])[:1]:
            yield from _uses(graph, definition, name)


def _uses(graph: CallGraph, definition: Statement, name: str) -> Iterator[Lead]:
    """The functions that read a constant, or another one that is made from it."""
    constants = [(definition, name)]
    for constant in constants:
        for reference in graph.users(*constant):
            statement = reference.statement
            if statement.keyword == "=" and not module_of(statement).outermost_function(statement.start):
                made = (statement, statement.facts.changes[0].chain[0])
                constants += [made] if made not in constants else []
            yield lead_to(reference)


def _of_template(graph: CallGraph, path: str) -> Iterator[Lead]:
    """The template itself, and the code that spells its name."""
    name = posixpath.basename(path)
    stem = name.partition(".")[0]
    if path.endswith(TEMPLATE_SUFFIXES):
        yield Lead(Root(path, TOP_LEVEL))
    for module in graph.project.modules_with(
        stem.replace("-", " ").split()[-1] if stem else name, rf"""["'/]{re.escape(stem)}[."']"""
    ):
        for statement in module.mentions(stem):
            for start, end in statement.facts.strings:
                spelled = module.text[start:end].strip("\"'").rpartition("/")[2]
                if spelled == name or (spelled == stem and not stem.isalpha()):
                    yield Lead(root_at(module, start), end)
