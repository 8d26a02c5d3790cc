"""What a path spells, and which of the project's files that is.

A path stays an unknown value, with all that it derives from. Only when it is read is it spelled out, from the calls
and operators that made it, with a `*` for each part that the source leaves open.
"""

import posixpath
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from promptlint.interpreter.models import models
from promptlint.interpreter.values import (
    Arguments,
    Concat,
    Const,
    ModuleValue,
    Placed,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

ANY = "*"
_ABOVE_ROOT = "/<project>"  # stands for the folder that holds the project
_ELSEWHERE = "/<elsewhere>"
_MAX_DEPTH = 30
_MAX_LENGTH = 1000
_LIBRARIES = ("pathlib.", "anyio.Path", "os.path.", "posixpath.", "importlib.resources.", "importlib_resources.")
_JOINS = frozenset({"Path", "PurePath", "PosixPath", "PurePosixPath", "join", "joinpath"})
_KEEPS = frozenset({"resolve", "absolute", "expanduser", "as_posix", "path"})
_KEEPS |= {"abspath", "realpath", "normpath", "fspath", "as_file"}
_PARTS: dict[str, Callable[[str], str]] = {
    "name": posixpath.basename,
    "stem": lambda path: posixpath.splitext(posixpath.basename(path))[0],
    "suffix": lambda path: posixpath.splitext(path)[1],
}
_FIXED = {"os.sep": "/", "os.path.sep": "/", "os.pardir": "..", "os.curdir": ".", "os.getcwd()": "."}
_FIXED |= {"pathlib.Path.cwd()": ".", "pathlib.Path.home()": _ELSEWHERE}
_PROMPT_FILE = re.compile(r"prompt|template|instruct|system|\.j2$|\.jinja", re.I)
# A program that reads one of these from an unknown folder means its user's, and not its own.
_IN_EVERY_PROJECT = re.compile(
    r"(?:^|/)(?:readme|agents|claude|gemini|skill|changelog|licen[sc]e|contributing|pyproject|package|requirements"
    r"|config|settings|manifest|metadata|index)(?:\.\w+)?$",
    re.I,
)


def root(vm: "Interpreter") -> str:
    return f"{_ABOVE_ROOT}/{vm.project.files.root.name.replace(ANY, '_')}"


def _text(spelling: Value) -> str:
    return spelling.value if isinstance(spelling, Const) and isinstance(spelling.value, str) else ANY


def _parent(path: str, levels: int = 1) -> str:
    for _ in range(min(levels, _MAX_DEPTH)):
        path = posixpath.normpath(path)
        path = ANY if path.endswith(ANY) and "/" not in path else posixpath.normpath(f"{path}/..")
    return path


def _combined(vm: "Interpreter", spellings: Iterable[Value], combine: Callable[[str, str], str]) -> Value:
    def pair(first: Value, second: Value) -> Value:
        text = combine(_text(first), _text(second))
        return Const(text if len(text) <= _MAX_LENGTH else ANY)

    whole, *rest = [*spellings] or [Const("")]
    for part in rest:
        whole = vm.each(whole, lambda first: vm.each(part, lambda second: pair(first, second)))  # noqa: B023
    return whole


def _changed(vm: "Interpreter", spelling: Value, change: Callable[[str], str]) -> Value:
    return vm.each(spelling, lambda one: Const(change(_text(one))))


def joined(vm: "Interpreter", spellings: Iterable[Value]) -> Value:
    return _combined(vm, spellings, posixpath.join)


def spell(vm: "Interpreter", value: Value | None, depth: int = 0) -> Value:
    """A constant, or a choice of constants."""
    if value is None or depth > _MAX_DEPTH or vm.problem:
        return Const(ANY)

    def one(value: Value) -> Value:
        match value:
            case Const(value=str() | int()) if len(str(value.value)) <= _MAX_LENGTH:
                return Const(str(value.value))
            case Placed():
                return spell(vm, value.value, depth + 1)
            case Concat() if len(value.parts) < _MAX_DEPTH:
                return _combined(vm, [spell(vm, part, depth + 1) for part in value.parts], str.__add__)
            case Unknown():
                return _spell_unknown(vm, value, depth + 1) or Const(ANY)
        return Const(ANY)

    return vm.each(value, one)


def _spell_unknown(vm: "Interpreter", value: Unknown, depth: int) -> Value | None:
    if value.path == "__file__" or value.name == "__package__":
        path = f"{root(vm)}/{value.site.file.path}"
        return Const(path if value.name == "__file__" else _parent(path))
    if value.path in _FIXED or value.path.startswith(("tempfile.", "platformdirs.")):
        return Const(_FIXED.get(value.path, _ELSEWHERE))
    if value.default is not None and not (value.provenance and value.provenance.cause == "element"):
        return spell(vm, value.default, depth)
    if value.operator in ("/", "+"):
        sides = [spell(vm, side, depth) for side in value.inputs]
        return _combined(vm, sides, posixpath.join if value.operator == "/" else str.__add__)
    if value.operator == "[]" and value.owner and (index := constant(value.inputs[-1], int)) is not None:
        return _spell_item(vm, value.owner, index, depth)
    if value.arguments:
        return _spell_call(vm, value, value.arguments, depth)
    if value.name in ("parent", "path", *_PARTS) and value.owner and is_path(value.owner, value.name == "parent"):
        change = _parent if value.name == "parent" else _PARTS.get(value.name, str)
        return _changed(vm, spell(vm, value.owner, depth), change)
    return None


def _spell_item(vm: "Interpreter", whole: Unknown, index: int, depth: int) -> Value | None:
    if whole.name == "parents" and index >= 0:
        return _changed(vm, spell(vm, whole.owner, depth), lambda path: _parent(path, index + 1))
    if whole.path in ("os.path.split()", "os.path.splitext()") and whole.arguments and -2 <= index < 2:
        cut = posixpath.split if whole.name == "split" else posixpath.splitext
        return _changed(vm, spell(vm, whole.arguments.get(0), depth), lambda path: cut(path)[index] or ANY)
    return None


def _spell_call(vm: "Interpreter", call: Unknown, arguments: Arguments, depth: int) -> Value | None:
    name, is_function = call.name, call.path.count("(") == 1 and call.path.startswith((*_LIBRARIES, "os.fspath"))
    if name in ("files", "resource_filename") or (name == "path" and is_function):
        return resource(vm, arguments) if "resources" in call.path else None
    given = [*([] if is_function else [call.owner]), *arguments.positional, *([None] if arguments.more else [])]
    if name in _JOINS and (is_function or name == "joinpath"):
        return joined(vm, [spell(vm, each, depth) for each in given])
    if name in _KEEPS or name in ("dirname", "basename"):
        change = _parent if name == "dirname" else _PARTS["name"] if name == "basename" else str
        return _changed(vm, spell(vm, next(iter(given), None), depth), change)
    if call.path == "__file__.replace()" and len(given) == 3 and (old := constant(given[1], str)):
        return _combined(vm, [spell(vm, each, depth) for each in given[::2]], lambda path, new: path.replace(old, new))
    renames: dict[str, Callable[[str, str], str]] = {
        "with_name": lambda path, new: f"{_parent(path)}/{new}",
        "with_suffix": lambda path, new: posixpath.splitext(path)[0] + new,
        "with_stem": lambda path, new: f"{_parent(path)}/{new}{posixpath.splitext(path)[1]}",
        "relative_to": lambda path, base: path.removeprefix(f"{base}/"),
    }
    return _combined(vm, [spell(vm, each, depth) for each in given[:2]], renames[name]) if name in renames else None


def resource(vm: "Interpreter", arguments: Arguments, *folders: Value) -> Value:
    """The path of a package's data, from arguments that start with the package."""
    here = arguments.site.file.path

    def folder(package: Value) -> Value:
        name = package.stem if isinstance(package, ModuleValue) else constant(vm.peek(spell(vm, package)), str) or ANY
        if isinstance(package, ModuleValue):
            return Const(_folder_of(vm, name))
        if name.startswith("/"):  # made from `__package__`
            return Const(f"{_parent(name)}/{posixpath.basename(name).replace('.', '/')}")
        if name in ("module", "__main__"):  # what `__name__` is
            return Const(_parent(f"{root(vm)}/{here}"))
        # A folder that holds only data is no module, so start from the longest name that is one.
        parts = name.split(".")
        for count in range(len(parts), 0, -1):
            if (stem := vm.project.resolve_import(".".join(parts[:count]), here, False)) is not None:
                return Const(posixpath.join(_folder_of(vm, stem), *parts[count:]))
        return Const("/".join(parts))

    package = vm.each(arguments.get(0, "package", "anchor", "package_name") or Const("module"), folder)
    return joined(vm, [package, *(spell(vm, each) for each in folders or arguments.positional[1:2])])


def _folder_of(vm: "Interpreter", stem: str) -> str:
    file = vm.project.file_of(stem)
    return posixpath.join(root(vm), posixpath.dirname(file) if file else stem)


def is_path(value: Unknown, maybe: bool = False) -> bool:
    """Whether a value is known to be a path. `maybe` is the answer for one of which nothing is known."""
    if value.operator == "/" or value.path.startswith((*_LIBRARIES, "__file__")):
        return True
    is_step = value.name in ("parent", "parents", "joinpath", "with_name", "with_suffix", *_KEEPS)
    return is_path(value.owner, maybe) if value.owner and (is_step or value.operator == "[]") else maybe


def _if_known(vm: "Interpreter", value: Unknown) -> Value:
    return vm.each(spell(vm, value), lambda text: value if ANY in _text(text) else Const(constant(text), value.site))


def part_of(vm: "Interpreter", part: Value) -> Value:
    """An attribute of something unknown: as text, where it is the name, stem or suffix of a known path."""
    if isinstance(part, Unknown) and part.name in _PARTS and part.owner and is_path(part.owner):
        return vm.defer(part.name, part.site, lambda: _if_known(vm, part), [part])
    return part


def result_of(callee: Unknown, arguments: Arguments) -> Unknown:
    """The result of a call, about which nothing is known but what went into it."""
    owner, path = callee.owner, callee.path and f"{callee.path}()"
    is_method = owner is not None and (not owner.path or "(" in owner.path)
    inputs = (*([owner] if owner and is_method else []), *arguments.values())
    return Unknown(callee.name, arguments.site, inputs, owner=owner, path=path, arguments=arguments)


@models("*.resolve", "*.absolute", "*.joinpath")
def _step(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    """These are not the project's methods of the same names."""
    return result_of(callee, arguments) if callee.owner and is_path(callee.owner) else None


@models("pathlib.Path", "os.path.join", "os.path.abspath", "os.path.expanduser")
def _path(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    """A path lives as long as what it is made from."""
    return result_of(callee, arguments)


@models("os.path.basename")
def _basename(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return _if_known(vm, result_of(callee, arguments))


@models("os.path.splitext")
def _splitext(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    text = constant(vm.resolve(spell(vm, arguments.get(0))), str)
    if text is None or ANY in text or text.startswith(_ABOVE_ROOT):
        return None
    return items_of(map(Const, posixpath.splitext(text)), vm.context, arguments.site, "tuple")


def places(vm: "Interpreter", spelling: str, site: Site) -> list[str]:
    """What a path may be from the project's root. The working directory may be any folder above the code."""
    path = posixpath.normpath(spelling)
    if path.startswith(("/", "~")):
        inside = f"{path}/".removeprefix(f"{root(vm)}/")
        return [] if inside.startswith(("/", "~")) else [inside.rstrip("/")]
    folders = site.file.path.split("/")[:-1]
    found = (posixpath.normpath("/".join([*folders[:count], path])) for count in range(len(folders), -1, -1))
    return [each for each in found if not each.startswith("..")]


def matching(vm: "Interpreter", pattern: str) -> tuple[str, ...]:
    return vm.project.paths_like(re.sub(r"\*+", ANY, re.sub(r"[\[?]", r"[\g<0>]", pattern)))


def exact_file(vm: "Interpreter", spelling: str, site: Site) -> str | None:
    if ANY in spelling:
        return None
    return next((path for path in places(vm, spelling, site) if vm.project.document(path)), None)


def file_for(vm: "Interpreter", spelling: str, site: Site, is_template: bool = False) -> str | None:
    """The file that a path names, or else the one that it most likely means."""
    if found := exact_file(vm, spelling, site):
        return found
    path = posixpath.normpath(spelling)
    name = posixpath.basename(path)
    if not re.search(r"\w", name) or (path.startswith(("/", "~")) and ANY not in path):
        return None
    if path.startswith(("/", "~")):
        options = [each for place in places(vm, path, site) for each in matching(vm, place)]
    else:
        tail = re.sub(r"^(?:(?:\*|\.\.)/)+", "", path)
        options = [*matching(vm, tail), *matching(vm, f"*/{tail}")]
    options = [each for each in dict.fromkeys(options) if not vm.project.files.skips(each)]
    if ANY in name:
        return options[0] if len(options) == 1 and _PROMPT_FILE.search(options[0]) else None
    if _IN_EVERY_PROJECT.search(name) and not is_template and not _PROMPT_FILE.search(path):
        return None
    return _nearest(options, site.file.path)


def _nearest(options: list[str], here: str) -> str | None:
    shared = {each: len(posixpath.commonpath([each, here])) for each in options}
    best = [each for each in options if shared[each] == max(shared.values())] if len(options) < 200 else []
    return best[0] if len(best) == 1 else None
