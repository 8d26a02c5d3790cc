"""The settings in `promptlint.toml` or `[tool.promptlint]`."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from promptlint.caching.contract import ContractEntry

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NOT_SETTINGS = ("root", "nested")  # filled in when a project is opened, never by a user
LifetimeName = Literal["constant", "deploy", "process", "day", "session", "request"]


class SetupError(Exception):
    """The run can't start: a setting, a path or a baseline is wrong. The message is for the user."""


class Sender(Struct, frozen=True, forbid_unknown_fields=True):
    """A function of the project that sends a prompt: the name of the parameter that takes each part."""

    system: str | None = None
    messages: str | None = None
    prompt: str | None = None
    tools: str | None = None
    model: str | None = None
    platform: str | None = None  # not a parameter: who serves the model


class Config(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """Once loaded, paths and path patterns are absolute. Methods take paths relative to the project's root."""

    select: tuple[str, ...] = ("ALL",)
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_file_ignores: dict[str, tuple[str, ...]] = {}
    baseline: str | None = None
    show_info: bool = False

    exclude: tuple[str, ...] = ()
    extend_exclude: tuple[str, ...] = ()
    force_exclude: bool = False
    respect_gitignore: bool = True

    model: str | None = None
    per_file_models: dict[str, str] = {}
    senders: dict[str, Sender] = {}
    lifetimes: dict[str, LifetimeName] = {}
    samples: dict[str, str] = {}
    contracts: dict[str, ContractEntry] = {}
    tokenizers: dict[str, str] = {}

    root: str = ""
    nested: dict[str, "Config"] = {}  # the settings of each project within this one, by its folder

    def project_of(self, path: str) -> str:
        """The folder of the innermost project that holds a file, or "" if that is this one."""
        while path and path not in self.nested:
            path = path.rpartition("/")[0]
        return path

    def governing(self, path: str) -> "Config":
        return self.nested.get(self.project_of(path), self)

    def model_for(self, path: str) -> str | None:
        """The model of a request in this file that doesn't name one. The last pattern that matches wins."""
        models = (model for pattern, model in reversed(self.per_file_models.items()) if self._covers(pattern, path))
        return next(models, self.model)

    def ignored_in(self, path: str) -> set[str]:
        matching = (rules for pattern, rules in self.per_file_ignores.items() if self._covers(pattern, path))
        return {rule for rules in matching for rule in rules}

    def excludes(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        return self._matches(path, *self.exclude, *self.extend_exclude)

    def _covers(self, pattern: str, path: str) -> bool:
        """On its own, a pattern that starts with `!` means every other file."""
        return self._matches(path, pattern.removeprefix("!")) != pattern.startswith("!")

    def _matches(self, path: str, *patterns: str) -> bool:
        return bool(patterns) and _compile(patterns).match_file(f"{self.root.rstrip('/')}/{path}")


def load_config(root: Path, file: Path | None = None, *, isolated: bool = False) -> Config:
    """Read `file`, or else the nearest config at or above the project's root."""
    folder = Path.cwd()
    if file is None and not isolated:
        file = next(filter(None, map(config_file_in, (root, *root.parents))), None)
        folder = file.parent if file else folder
    config = Config() if file is None else _convert(_table(file) or {}, folder, str(file))
    return msgspec.structs.replace(config, root=root.as_posix())


def override(config: Config, table: dict[str, Any]) -> Config:
    """Lay settings from the command line over a config. Their paths are relative to the working directory."""
    given = _convert(table, Path.cwd(), "the command line")
    changes = {name: getattr(given, name) for name in (key.replace("-", "_") for key in table)}
    earlier = Config() if "select" in changes else config  # `--select` starts the choice of rules afresh
    changes["extend_select"] = earlier.extend_select + given.extend_select
    changes["ignore"] = tuple(rule for rule in earlier.ignore if rule not in given.extend_select) + given.ignore
    changes["extend_exclude"] = config.extend_exclude + given.extend_exclude
    return msgspec.structs.replace(config, **changes)


def nest(outer: Config, folder: str, inner: Config) -> Config:
    """Add a project that lies within another. Its requests keep their default models when they are seen from there."""
    everything = _anchor("/**", Path(inner.root))
    models = {everything: inner.model} if inner.model else {}
    own = everything.removesuffix("**")
    models |= {pattern: model for pattern, model in inner.per_file_models.items() if pattern.startswith(own)}
    nested = {f"{folder}/{path}".rstrip("/"): each for path, each in {"": inner, **inner.nested}.items()}
    nested = {path: msgspec.structs.replace(each, root=outer.root, nested={}) for path, each in nested.items()}
    return msgspec.structs.replace(outer, nested=outer.nested | nested, per_file_models=outer.per_file_models | models)


def parse_toml(text: str, source: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{source}: not valid TOML: {error}") from error


def config_file_in(folder: Path) -> Path | None:
    if os.path.isfile(own := folder / "promptlint.toml"):
        return own
    shared = folder / "pyproject.toml"
    # Somebody else's broken pyproject.toml is not our business, so it is parsed only if it mentions us.
    if os.path.isfile(shared) and "promptlint" in _read(shared) and _table(shared) is not None:
        return shared
    return None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not one of the `known`, with the likeliest of them."""
    from difflib import get_close_matches

    choices = sorted(known)
    close = get_close_matches(name, choices, n=1) or get_close_matches(name.lower(), choices, n=1)
    advice = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"
    return f"unknown {what} `{name}`; {advice}"


def _anchor(pattern: str, folder: Path) -> str:
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if not body.strip("/ "):
        raise ValueError(f"the path pattern `{pattern}` is empty")
    any_depth = "" if "/" in body.rstrip("/") else "**/"
    body = body.removeprefix(folder.as_posix() + "/").removeprefix("./").lstrip("/")
    while body.startswith("../"):
        folder, body = folder.parent, body[3:]
    base = re.sub(r"[][*?\\]", r"\\\g<0>", folder.as_posix().strip("/"))
    absolute = f"{sign}{base and '/'}{base}/{any_depth}{body}"
    try:
        _compile((absolute,))
    except (ValueError, re.error) as error:
        raise ValueError(f"`{pattern}` is not a valid path pattern") from error
    return absolute


@cache
def _compile(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{file}: {error.strerror}") from error
    except UnicodeError as error:
        raise SetupError(f"{file}: not UTF-8: {error}") from error


def _table(file: Path) -> Any:
    document = parse_toml(_read(file), str(file))
    tools = document.get("tool")
    ours = tools.get("promptlint") if isinstance(tools, dict) else None
    return document if ours is None and file.name != "pyproject.toml" else ours


def _convert(table: object, folder: Path, source: str) -> Config:
    """Check a table of settings whose paths are relative to `folder`."""
    try:
        _check_names(table, msgspec.inspect.type_info(Config), "")
        config = msgspec.convert(table, Config)
        return msgspec.structs.replace(
            config,
            exclude=tuple(_anchor(pattern, folder) for pattern in config.exclude),
            extend_exclude=tuple(_anchor(pattern, folder) for pattern in config.extend_exclude),
            per_file_ignores={_anchor(pattern, folder): rules for pattern, rules in config.per_file_ignores.items()},
            per_file_models={_anchor(pattern, folder): model for pattern, model in config.per_file_models.items()},
            baseline=config.baseline and str(folder / config.baseline),
            tokenizers={model: str(folder / os.path.expanduser(path)) for model, path in config.tokenizers.items()},
        )
    except ValueError as error:
        raise SetupError(f"{source}: {error}".replace("`$.", "`")) from error


def _check_names(value: object, expected: msgspec.inspect.Type, key: str) -> None:
    """msgspec rejects a misspelt key or choice too, but suggests nothing."""
    match expected, value:
        case msgspec.inspect.StructType(fields=fields), dict(table):
            known = {field.encode_name: field.type for field in fields if field.name not in NOT_SETTINGS}
            for name, item in table.items():
                if name not in known:
                    raise ValueError(unknown("key", name, known) + (key and f" (in `{key[1:]}`)"))
                _check_names(item, known[name], f"{key}.{name}")
        case msgspec.inspect.DictType(value_type=item_type), dict(table):
            for name, item in table.items():
                _check_names(item, item_type, f"{key}.{name}")
        case msgspec.inspect.UnionType(types=types), _:
            for member in types:
                _check_names(value, member, key)
        case msgspec.inspect.LiteralType(values=choices), str(choice) if choice not in choices:
            raise ValueError(f"{unknown('value', choice, map(str, choices))} (in `{key[1:]}`)")
