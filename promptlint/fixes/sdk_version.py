"""Whether the release of the Anthropic SDK that a project asks for is new enough for a fix."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from promptlint.source.git import repository_of

Version = tuple[int, ...]
TOP_LEVEL_MARKER: Version = (0, 83)  # the first release whose `messages.create` takes `cache_control`

_FILES = ["*.lock", "pylock*.toml", "pyproject.toml", "pixi.toml", "Pipfile", "setup.py", "setup.cfg", "Dockerfile*"]
_FILES += ["*requirements*.txt", "*requirements*.in", "requirements/*", "constraints*.txt", "environment*.y*ml"]
_INSTALLED = "*/[Ll]ib/{}site-packages/anthropic-*.dist-info"
_NUMBER = r"\d{1,9}(?:\.\d{1,9})*"
_LOCKED = re.compile(rf"""(?:name = "anthropic"\s+version = "|"anthropic": \{{[^{{}}]*"version": "==)({_NUMBER})""")
# A requirement as pip, Poetry, Pipenv or conda write it, up to its last clause.
_REQUIRED = re.compile(
    rf"""(?<![\w./-])anthropic(?:\[[\w, -]*\])?[ \t]*(?P<table>"?\ ?=\ ?(?:\{{[^{{}}]*?version\s*=\s*)?["'])?
    (?P<clauses>(?:[ \t(,]*(?(table)[<>=!~^]*|[<>=!~^]+)[ \t]*v?{_NUMBER}[\w.*]*)+|@|=\s*\{{\s*git\b)""",
    re.VERBOSE | re.IGNORECASE,
)


def has_release(module: Path, least: Version) -> bool:
    """A pin decides, and else the oldest release that is allowed. A project that names none gets the newest."""
    top = repository_of(module.parent)
    folders = [folder for folder in module.parents if top is None or folder.is_relative_to(top)]
    texts = [text for folder in folders for text in _read(*(each for name in _FILES for each in folder.glob(name)))]
    texts += (block for text in _read(module) for block in re.findall(r"(?ms)^# /// script$.*?^# ///$", text))
    pins = [_version(number) for text in texts for number in _LOCKED.findall(text)]
    floors = []
    for found in (found for text in texts for found in _REQUIRED.finditer(text)):
        clauses = re.findall(rf"([<>=!~^]*)\s*v?({_NUMBER})", found["clauses"])
        pins += (_version(number) for sign, number in clauses if not sign.strip("="))
        floors.append(max((_version(number) for sign, number in clauses if sign[:1] not in ("<", "!")), default=()))
    return min(pins or _installed(folders) or floors, default=least) >= least


def _installed(folders: list[Path]) -> list[Version]:
    """In the virtual environments of the nearest folder that is a project."""
    home = next((each for each in folders if any(any(each.glob(name)) for name in _FILES)), folders[0])
    found = (each.name for depth in ("", "*/") for each in home.glob(_INSTALLED.format(depth)))
    return [_version(number) for name in found for number in re.findall(_NUMBER, name)[:1]]


def _read(*files: Path) -> Iterator[str]:
    for file in (each for each in files if os.path.isfile(each) and not os.path.islink(each)):
        with contextlib.suppress(OSError):
            # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
            yield file.read_text("latin-1").replace("\0", "").removeprefix("\xef\xbb\xbf").removeprefix("\xff\xfe")


def _version(number: str) -> Version:
    return tuple(map(int, number.split(".")))
