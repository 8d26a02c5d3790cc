"""The requests of each project that a command line touches. `check`, `show` and `diff` all start from these."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from promptlint.caching.witness import Witness
from promptlint.config import Config
from promptlint.driver import find_requests
from promptlint.prompt import MARKERS, FileError, Inventory, Request, Span, Tokens
from promptlint.rule import spans_of, witnesses_of
from promptlint.source.files import ProjectFiles

Progress = Callable[[int, int], None] | None


class Reading(NamedTuple):
    """One project's requests and settings. Paths are relative to the run's root, whichever project it is."""

    inventory: Inventory
    config: Config

    @classmethod
    def of(cls, witness: Witness, config: Config) -> "Reading":
        """One request, as if the project had no other."""
        return cls(
            Inventory((witness.request,), (), frozenset(MARKERS if witness.project_sets_markers else ())), config
        )

    def witnesses(self) -> list[Witness]:
        """One for each request that the commands list, also for those of which nothing can be seen."""
        seen = witnesses_of(self.inventory, self.config)
        judged = {id(witness.request) for witness in seen}
        empty = (each for each in self.inventory.requests if not each.blocks and id(each) not in judged)
        return [*seen, *(Witness(each, self.config, self.inventory.sets_markers_for(each)) for each in empty)]


def read_projects(
    files: ProjectFiles, config: Config, *, use_cache: bool = True, on_progress: Progress = None
) -> list[Reading]:
    """A project within another is read on its own, so that its verdicts don't depend on what else is named."""
    if not config.nested:
        return [Reading(find_requests(files, config, use_cache=use_cache, on_progress=on_progress), config)]
    named = {config.project_of(path) for path in (*files.python, *files.others) if files.is_named(path)}
    named |= {""} if files.is_named(".") else set()
    readings = []
    for folder in sorted(named):
        settings, own_files = config.nested.get(folder, config), files.within(folder)
        own_settings = replace(settings, root=own_files.root.as_posix(), nested={})
        seen = find_requests(own_files, own_settings, use_cache=use_cache, on_progress=on_progress)
        seen = _moved(seen, f"{folder}/") if folder else seen
        requests = tuple(each for each in seen.requests if _belongs(each, folder, files, config))
        errors = tuple(each for each in seen.errors if config.project_of(each.path) == folder)
        readings.append(Reading(replace(seen, requests=requests, errors=errors), settings))
    return readings


def paths_of(request: Request) -> set[str]:
    """The files that a request is built in."""
    return {span.path for span in spans_of(request)}


def tokens_of(witness: Witness) -> Tokens:
    """What the next request reuses. A request that could not be followed has no counts."""
    is_seen = witness.request.status != "opaque" and witness.request.blocks
    return witness.loss().tokens if is_seen else Tokens(0, 0, 0, exact=False)


def every_span(value: object) -> Iterator[Span]:
    if isinstance(value, Span):
        yield value
    elif isinstance(value, Struct | tuple):
        for field in astuple(value) if isinstance(value, Struct) else value:
            yield from every_span(field)


def _belongs(request: Request, folder: str, files: ProjectFiles, config: Config) -> bool:
    """A request that draws on several projects can be seen only from the one that holds them all."""
    paths = paths_of(request)
    own = {path for path in paths if config.project_of(path) == folder}
    crosses = len(set(map(config.project_of, paths))) > 1
    return own == paths or (crosses and any(map(files.is_named, (folder or ".", *own))))


def _moved(value: Any, prefix: str) -> Any:
    if isinstance(value, Span | FileError):
        return replace(value, path=prefix + value.path)
    if isinstance(value, Struct):
        return type(value)(*_moved(astuple(value), prefix))
    return tuple(_moved(item, prefix) for item in value) if isinstance(value, tuple) else value
