"""Evaluates one function on its own, and says which of its callers have more to show."""

import os
from collections import defaultdict
from collections.abc import Iterator

from promptlint.config import Config
from promptlint.driver import starts
from promptlint.driver.callers import routes_to, sure_callers
from promptlint.driver.outcome import TOP_LEVEL, WHOLE_FILE, Found, Outcome, Root, Route, Task
from promptlint.index.effects import Effects
from promptlint.index.graph import CallGraph
from promptlint.index.module import Module
from promptlint.index.outline import Statement
from promptlint.index.project import Project
from promptlint.index.results import LARGE, SMALL, Results
from promptlint.index.sending import Sending
from promptlint.index.slicing import Aim, Slicer
from promptlint.index.symbols import Resolver
from promptlint.interpreter import entry
from promptlint.interpreter.models.templates import render_jinja
from promptlint.interpreter.state import OVER_THE_LIMIT, Exhausted, Interpreter
from promptlint.interpreter.values import Const, Unknown
from promptlint.prompt import Lifetime, Request
from promptlint.requests import adapters
from promptlint.requests.client import all_clients
from promptlint.requests.recorder import Recorder
from promptlint.requests.triggers import Triggers
from promptlint.requests.visibility import opaque
from promptlint.source.site import Site

_COSTLY = 120  # calls followed. Past that, a function is judged on its own and not again for each caller.


def index_of(project: Project, triggers: Triggers) -> Results:
    packages = frozenset(package for client in all_clients() for package in client.packages)
    return Results(Slicer(Sending(Effects(CallGraph(Resolver(project, packages))), triggers)))


def evaluate(index: Results, config: Config, triggers: Triggers, task: Task) -> Outcome:
    root, project = task.root, index.project
    if root.start == WHOLE_FILE:
        return starts.in_file(index.graph, triggers, root.path)
    module = project.module(root.path) or Module(root.path, "", project.files.locate)
    definition, aims = _definition(project, root), _aims(task)
    recorder = Recorder(config, triggers)
    vm = Interpreter(index, recorder, module, {_definition(project, each): aims[each] for each in task.through})
    lost, judged = "", list[Request]()
    try:
        if module.text:
            entry.run_root(vm, module, definition, aims[root])
        else:
            _render_alone(vm, root.path)
        recorder.finish(vm)
        if definition and definition in adapters.in_module(module):
            judged += adapters.judge(index, config, triggers, definition)
    except (Exhausted, RecursionError):
        lost = OVER_THE_LIMIT
    except Exception as error:
        if os.environ.get("PROMPTLINT_DEBUG"):
            raise
        lost = f"promptlint failed on this function ({type(error).__name__}), please report that"
    found = {each.request: Found(each.request, tuple(map(starts.root_of, through))) for each, through in recorder.found}
    found |= {request: Found(request, ()) for request in judged}
    if lost:
        own = [at for at in triggers.sends_at(module) if starts.root_at(module, at) == root]
        for at in own or [max(root.start, 0)]:
            request = opaque(Site(module, at, at + 1), lost)
            if all(each.span.line != request.span.line for each in found):
                found[request] = Found(request, ())
    plan = index.slicer.plan(module, definition, aims[root])
    return Outcome(
        tuple(found.values()),
        tuple(
            dict.fromkeys(_routes(vm.results, definition, recorder) if definition and len(vm.entered) < _COSTLY else ())
        ),
        tuple(sorted({starts.root_of(each) for each in vm.entered})),
        tuple(end for end, focus in plan.calls.items() if focus.carried),
        tuple(sorted(project.syntax_errors)),
    )


def _definition(project: Project, root: Root) -> Statement | None:
    module = project.module(root.path)
    return module.outermost_function(root.start) if module and root.start != TOP_LEVEL else None


def _aims(task: Task) -> dict[Root, Aim]:
    aims: dict[Root, Aim] = defaultdict(lambda: Aim(is_root=True))
    for root, end, keys in task.leads:
        if end:
            lead = (end, tuple(int(key) if key.isdecimal() else key for key in keys))
            aims[root] = aims[root]._replace(leads=(*aims[root].leads, lead))
    return aims


def _render_alone(vm: Interpreter, path: str) -> None:
    """A template, with whatever values its unknown user gives it."""
    document = vm.project.document(path)
    assert document is not None
    whole = Site(document, 0, len(document.text))
    vm.watcher.built(vm, render_jinja(vm, Const(document.text, whole), Unknown("", whole), whole), Site(document, 0, 1))


def _routes(results: Results, function: Statement, recorder: Recorder) -> Iterator[Route]:
    holes = (hole for each, _ in recorder.found for hole in each.request.holes())
    is_at_stake = any(
        each.origin.kind.is_generated or each.origin.kind.is_order or each.lifetime is Lifetime.REQUEST
        for each in holes
    )
    has_parameters = any(each.early_parameters or each.open_parameters for each, _ in recorder.found)
    at_most = LARGE if has_parameters else SMALL
    if recorder.returns_prompt and (is_at_stake or results.is_small(function, Aim(result=True), at_most)):
        yield from ((starts.lead_to(each),) for each in sure_callers(results, function))
    own = {each.name for each in function.parameters}
    wanted = own.intersection(name for each, _ in recorder.found for name in each.open_parameters)
    early = own.intersection(name for each, _ in recorder.found for name in each.early_parameters)
    if wanted or early:
        yield from routes_to(results, function, wanted, early)
