"""Evaluates one function, on its own, and says whose callers to look at next."""

import os
import re
from collections.abc import Iterator

from promptlint.config import Config
from promptlint.driver.outcome import Found, Outcome, Root
from promptlint.interpreter import Role, classes, entry
from promptlint.interpreter.state import FUEL, OUT_OF_STEPS, STEPS, Exhausted, Interpreter
from promptlint.requests.recorder import Recorder
from promptlint.requests.triggers import Triggers
from promptlint.requests.visibility import opaque
from promptlint.source import ir
from promptlint.source.module import Module
from promptlint.source.project import Project
from promptlint.source.site import Site

MAX_CALLERS = 200
_CALLERS_OF_A_BUILDER = 3  # they mostly send the same prompt, and only show where to
_FEW_DEFINITIONS = 3


def root_at(module: Module, offset: int) -> Root:
    definition = module.outermost_function(offset)
    return Root(module.path, definition.start if definition else -1)


def evaluate(project: Project, config: Config, triggers: Triggers, root: Root, wrappers: dict[str, Role]) -> Outcome:
    module = project.module(root.path)
    assert module is not None
    definition = module.outermost_function(root.start) if root.start >= 0 else None
    recorder = Recorder(config, triggers)
    vm = Interpreter(project, recorder, module, wrappers)
    lost = ""
    try:
        entry.run_root(vm, module, definition)
        recorder.finish(vm)
    except (Exhausted, RecursionError):
        lost = OUT_OF_STEPS
    except Exception as error:
        if os.environ.get("PROMPTLINT_DEBUG"):
            raise
        lost = f"promptlint failed on this function ({type(error).__name__}), please report that"
    seen = [each for each, _ in recorder.found]
    found = {each.request: Found(each.request, tuple(map(_root_of, through))) for each, through in recorder.found}
    for at in triggers.sends_at(module) if lost else ():
        request = opaque(Site(module, at, at + 1), lost)
        if root_at(module, at) == root and all(each.span.line != request.span.line for each in found):
            found[request] = Found(request, ())
    passes_on = recorder.relays or any(each.passes_on and not each.request.assumed for each in seen)
    sends = recorder.relays or not all(each.request.assumed for each in seen)
    has_open_values = any(each.needs_callers for each in seen)
    is_open = recorder.returns_prompt or has_open_values
    role: Role = "builds" if recorder.returns_prompt or not sends else "sends" if is_open else "relays"
    vm.fuel, vm.steps = FUEL, STEPS
    callers = sorted(set(_callers(vm, module, definition))) if definition and (passes_on or is_open) else []
    entered = tuple(sorted({_root_of(each) for each in vm.entered}))
    name = _called_as(module, definition)
    return Outcome(
        tuple(found.values()),
        name,
        role,
        passes_on,
        tuple(callers[: _CALLERS_OF_A_BUILDER if role == "builds" else MAX_CALLERS]),
        entered,
        tuple(sorted(_root_of(each) for each in vm.followed if each)),
        tuple(sorted(project.syntax_errors)),
    )


def _root_of(function: ir.Stmt) -> Root:
    return Root(function.file.path, function.start)


def _called_as(module: Module, function: ir.Unparsed | None) -> str:
    if function and function.name == "__init__":
        return module.definitions_at(function.start)[0].name
    return function.name if function else ""


def _callers(vm: Interpreter, module: Module, function: ir.Unparsed) -> Iterator[Root]:
    """The functions whose text may call this one. Evaluating them shows whether they do."""
    project, name, around = vm.project, _called_as(module, function), module.definitions_at(function.start)
    is_method = len(around) > 1 and name == function.name
    pattern = (
        rf"\.{name}\b(?! *=[^=])" if is_method else rf"{name}\b(?<!\w{name})(?<!def {name})(?<!class {name})(?! *=[^=])"
    )
    related: set[str] | None = None
    if not is_method:
        related = {module.path, *project.paths_with(name, rf"import[^\n(]*(?:\([^)]*)?\b{name}\b|\.{name}\b")}
    elif len(project.paths_with(name, rf"def {name}\(")) > _FEW_DEFINITIONS or not classes.is_distinctive(name):
        family = classes.own_classes(vm, classes.class_at(vm, module, around[-2]))
        related = {path for cls in family for path in project.paths_with(cls.definition.name)}
    for path in project.paths_with(name, pattern):
        if (related is None or path in related) and (caller := project.module(path)):
            for found in caller.search(re.compile(pattern)):
                root = root_at(caller, found.start())
                is_call = caller.mask[found.end() : found.end() + 1] == "(" or root.start >= 0
                if root != _root_of(function) and is_call:
                    yield root
