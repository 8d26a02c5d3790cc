"""JSON, TOML and YAML as plain trees whose strings know where they are written."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import yaml

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 100_000
MAX_NESTING = 100
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?')
_TOML_STRING = re.compile(
    r'''#[^\n]*|("""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|\'\'\'.*?'{3,5}|"(?:[^"\\]|\\.)*+"|'[^']*')( *+[=.])?''', re.S
)
# tomllib's time grows with the square of a key's parts.
_DEEP_TOML_KEY = re.compile(rf"""^[ \t\[{{]*+(?:[\w"' -]++\.){{{MAX_NESTING},}}+[\w"' -]++[=\]]""", re.M)
_YAML_TYPES = ("null", "bool", "int", "float")


class String(NamedTuple):
    text: str
    start: int
    end: int


class BadData(Exception):
    """Text that is not in its format, or that is past our limits."""


Tree = dict[Any, "Tree"] | list["Tree"] | String | int | float | bool | None


def parse(text: str, language: str) -> Tree | BadData:
    """`language` is "json", "toml" or "yaml". Where YAML has aliases, the tree's branches are shared."""
    try:
        if len(text) > MAX_CHARACTERS:
            raise BadData(f"it is longer than {MAX_CHARACTERS:,} characters")
        return {"json": _json, "toml": _toml, "yaml": _yaml}[language](text)
    except (BadData, ValueError) as error:
        return BadData(str(error))
    except RecursionError:
        return BadData("it nests too deeply")


def _json(text: str) -> Tree:
    return _located(json.loads(text), _JSON_STRING.finditer(text), json.loads)


def _toml(text: str) -> Tree:
    import tomllib

    if _DEEP_TOML_KEY.search(text):
        raise RecursionError
    return _located(tomllib.loads(text), _TOML_STRING.finditer(text), lambda token: tomllib.loads(f"a={token}")["a"])


def _located(data: Any, tokens: Iterator[re.Match[str]], decode: Callable[[str], str]) -> Tree:
    """Parsed data, with each string matched to the next token that spells it and is not a key."""
    places: dict[str, deque[tuple[int, int]]] = {}
    for token in tokens:
        if token[1] and not token[2]:
            places.setdefault(decode(token[1]), deque()).append(token.span(1))

    def convert(value: Any, depth: int) -> Tree:
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(value, dict):
            return {key: convert(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [convert(each, depth + 1) for each in value]
        if isinstance(value, int | float | None):
            return value
        return String(str(value), *(places[value].popleft() if places.get(value) else (0, 0)))

    return convert(data, 0)


def _yaml(text: str) -> Tree:
    import yaml

    # Events only: no tag is ever constructed, and the C library's own recursion is never entered.
    try:
        return _YamlReader(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).document()
    except yaml.YAMLError as error:
        raise BadData(getattr(error, "problem", None) or "it is not YAML") from error


class _YamlReader:
    def __init__(self, events: Iterator["yaml.Event"]) -> None:
        import yaml

        self.events = events
        self.scalars = yaml.SafeLoader("")
        self.anchors: dict[str, Tree] = {}
        self.values = 0

    def document(self) -> Tree:
        first = next((event for event in self.events if hasattr(event, "anchor")), None)
        return self.value(first, 0) if first else None

    def count(self, values: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise BadData(f"it has more than {MAX_VALUES:,} values")

    def children(self, depth: int) -> Iterator[Tree]:
        if depth > MAX_NESTING:
            raise RecursionError
        while hasattr(event := next(self.events), "anchor"):  # the end of a collection has none
            yield self.value(event, depth + 1)

    def value(self, event: Any, depth: int) -> Tree:
        import yaml

        self.count(1)
        tree: Tree
        if isinstance(event, yaml.AliasEvent):
            return self.anchors.get(event.anchor or "")
        if isinstance(event, yaml.ScalarEvent):
            tree = self.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            tree = list(self.children(depth))
        else:
            tree = self.mapping(list(self.children(depth)))
        if event.anchor:
            self.anchors[event.anchor] = tree
        return tree

    def scalar(self, event: Any) -> Tree:
        import yaml

        if len(event.value) < 40 and event.tag is None:
            tag = self.scalars.resolve(yaml.ScalarNode, event.value, event.implicit)
            if tag.endswith(_YAML_TYPES):
                value: Tree = self.scalars.yaml_constructors[tag](self.scalars, yaml.ScalarNode(tag, event.value))
                return value
        return String(event.value, event.start_mark.index, event.end_mark.index)

    def mapping(self, children: list[Tree]) -> Tree:
        entries: dict[Any, Tree] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            name = key.text if isinstance(key, String) else key
            if name == "<<":
                for base in value if isinstance(value, list) else [value]:
                    merged = base if isinstance(base, dict) else {}
                    self.count(len(merged) + 1)
                    entries.update({name: each for name, each in merged.items() if name not in entries})
            elif not isinstance(name, dict | list):
                entries[name] = value
        return entries
