"""Finds every request of a project."""

import sys
from collections.abc import Callable

from promptlint.clients.triggers import Triggers
from promptlint.config import Config
from promptlint.prompt import FileError, Survey
from promptlint.source.files import ProjectFiles, Unreadable
from promptlint.source.layout import is_test
from promptlint.source.module import Module
from promptlint.source.project import Project
from promptlint.survey import roots
from promptlint.survey.outcome import Outcome, Root, best_views

MAX_WAVES = 5


def survey(
    files: ProjectFiles,
    config: Config,
    *,
    use_cache: bool = True,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Survey:
    sys.setrecursionlimit(20000)
    texts, vocabularies, errors = {}, {}, {}
    for path in files.python:
        skipped = is_test(path) and not any(
            is_test(name + "/") or name == path for name in files.named if path == name or path.startswith(name + "/")
        )
        try:
            module = Module(path, files.read(path), files.locate)
        except Unreadable as error:
            if not skipped:
                errors[path] = str(error)
            continue
        if not skipped and (problem := module.screen()):
            errors[path] = problem
            continue
        texts[path] = module.text
        if not skipped:
            vocabularies[path] = module.vocabulary
    project, triggers = Project(files, texts, vocabularies), Triggers(config)
    todo: dict[Root, frozenset[str]] = {}
    for path, words in vocabularies.items():
        if triggers.may_match(words) and (seeded := project.module(path)):
            todo |= dict.fromkeys((roots.root_at(seeded, at) for at in triggers.seeds(seeded)), frozenset())
    outcomes: dict[Root, Outcome] = {}
    hints = dict(todo)
    for wave in range(MAX_WAVES):
        done = {root: roots.evaluate(project, config, triggers, root, wrappers) for root, wrappers in todo.items()}
        outcomes |= done
        before, todo = dict(hints), {}
        for root, outcome in done.items():
            for caller in outcome.callers if outcome.passes_on or wave < 2 else ():
                if outcome.name not in before.get(caller, ()) and not (
                    caller in outcomes and any(root in each.through for each in outcomes[caller].found)
                ):
                    todo[caller] = hints[caller] = hints.get(caller, frozenset()) | before[root] | {outcome.name}
    for path, _, message in sorted(project.syntax_errors()):
        errors.setdefault(path, message)
    sets_markers = any(
        word in words
        for words in vocabularies.values()
        for word in (b"cache_control", b"cachePoint", b"prompt_cache_breakpoint")
    )
    return Survey(best_views(outcomes), tuple(FileError(*each) for each in sorted(errors.items())), sets_markers)
