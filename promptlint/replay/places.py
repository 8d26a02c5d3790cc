"""Where in a project each cause is, as the keys of a report."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from promptlint.project import Project, open_project
from promptlint.replay.causes import Cause
from promptlint.replay.fields import Body
from promptlint.replay.origins import source_of
from promptlint.report.view import relative


def places_of(
    causes: Sequence[Cause],
    root: Path,
    project: Project | None,
    *,
    use_cache: bool = True,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[Body]:
    """Without a project, that at `root` is read if the log's frames are in its files."""

    def place(path: str, line: int, cell: int = 0) -> Body:
        shown = relative(root / path, Path.cwd()) if path in on_disk or project else path
        return {"path": shown, "line": line} | ({"cell": cell} if cell else {})

    recorded = {frame.path for cause in causes for frame in cause.new.frames}
    on_disk = {path for path in recorded if not os.path.isabs(path) and os.path.isfile(root / path)}
    project = project or (open_project([root]) if on_disk else None)
    places: list[Body] = []
    for cause in causes:
        stack = [place(frame.path, frame.line) | {"function": frame.function} for frame in cause.new.frames]
        places.append({"path": stack[0]["path"], "line": stack[0]["line"], "frames": stack} if stack else {})
    if project is None or not causes:
        return places
    from promptlint.driver import find_requests

    # A test that sent a request is read too.
    files = replace(project.files, named=project.files.named | {path for path in on_disk if path in project.files})
    requests = find_requests(files, project.config, use_cache=use_cache, on_progress=on_progress).requests
    for cause, keys in zip(causes, places, strict=True):
        if source := source_of(cause, files, requests):
            span, hole = source
            keys |= place(span.path, span.line, span.cell)
            if hole:
                born = hole.origin.span
                keys["origin"] = place(born.path, born.line, born.cell) | {"message": hole.origin.description}
    return places
