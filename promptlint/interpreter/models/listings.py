"""Directory listings, whose order is up to the file system."""

import posixpath
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from promptlint.interpreter import containers
from promptlint.interpreter.models import models, paths
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Arguments, Const, Item, Items, Loop, Unknown, Value, constant, items_of
from promptlint.prompt import Kind
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

MAX_FILES = 100  # a longer listing is left unknown


def _fits(path: list[str], pattern: list[str]) -> bool:
    if "**" in pattern:
        before, after = (
            pattern[: pattern.index("**")],
            [each for each in pattern[pattern.index("**") :] if each != "**"],
        )
        return _fits(path[: len(before)], before) and _fits(path[len(before) :][-len(after) :], after)
    return len(path) == len(pattern) and all(map(fnmatchcase, path, pattern))


def _files(vm: "Interpreter", folder: Value, pattern: str | None, site: Site) -> list[str]:
    """The project's files that a glob finds. The working directory itself is the user's, and not the project."""
    start = constant(vm.peek(folder), str)
    if start is None or not pattern or paths.ANY in start:
        return []
    whole = posixpath.normpath(posixpath.join(start, pattern))
    for place in paths.places(vm, whole, site) if "/" in whole and not whole.startswith(paths.ANY) else ():
        candidates = vm.project.paths_like(place.replace("**/", paths.ANY))
        if found := [path for path in candidates if _fits(path.split("/"), place.split("/"))]:
            return found if len(found) <= MAX_FILES else []
    return []


def _entry(vm: "Interpreter", path: str, site: Site) -> Value:
    return Unknown("", site, path="pathlib.Path()", operator="listed", default=Const(f"{paths.root(vm)}/{path}"))


def _listing(vm: "Interpreter", entries: list[Value], unknown: Unknown) -> Items:
    items = [Item(entry) for entry in entries] or [Item(unknown, spread=True)]
    return containers.shuffled(vm, items, Kind.LISTING_ORDER, unknown.site)


@models("*.glob", "*.rglob", "*.iterdir")
def _path_listing(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site, given = arguments.site, "*" if callee.name == "iterdir" else literal(vm, arguments.get(0, "pattern"))
    pattern = given and (f"**/{given}" if callee.name == "rglob" else given)
    found = _files(vm, paths.spell(vm, callee.owner), pattern, site)
    return _listing(vm, [_entry(vm, path, site) for path in found], paths.result_of(callee, arguments))


@models("glob.glob", "glob.iglob")
def _glob(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site, pattern = arguments.site, constant(vm.peek(paths.spell(vm, arguments.get(0, "pathname"))), str)
    # A `*` among the folders may be an unknown part as well as the user's own.
    is_plain = pattern and "root_dir" not in arguments.keywords and "*" not in posixpath.dirname(pattern).rstrip("*")
    found = _files(vm, Const(""), pattern, site) if is_plain else []
    return _listing(vm, [_entry(vm, path, site) for path in found], paths.result_of(callee, arguments))


@models("os.listdir", "os.scandir")
def _folder_listing(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    site = arguments.site
    found = _files(vm, paths.spell(vm, arguments.get(0, "path")), "*", site)
    entries = [
        Const(posixpath.basename(path)) if callee.name == "listdir" else _entry(vm, path, site) for path in found
    ]
    return _listing(vm, entries, paths.result_of(callee, arguments))


@models("os.walk", "pathlib.Path().walk")
def _walk(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    """Only the order of each folder's files is reported: that of the folders is often set in place."""
    site, unknown = arguments.site, paths.result_of(callee, arguments)
    top = arguments.get(0, "top") if callee.path == "os.walk" else callee.owner
    names: dict[str, list[Value]] = {}
    for path in _files(vm, paths.spell(vm, top), "**/*", site):
        names.setdefault(posixpath.dirname(path), []).append(Const(posixpath.basename(path)))

    def step(folder: Value, files: list[Value]) -> Value:
        return items_of(
            [folder, Unknown("", site, (unknown,)), _listing(vm, files, unknown)], vm.context, site, "tuple"
        )

    if names:
        return items_of([step(_entry(vm, folder, site), files) for folder, files in names.items()], vm.context, site)
    return Items([Item(step(Unknown("", site, (unknown,)), []), (Loop(site, unknown),))], vm.context, site)
