"""An open model's chat template, rendered as transformers renders it. Templates are other people's code."""

import json
from collections.abc import Callable, Iterable, Iterator, Sized
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_STEPS = 1_000_000  # turns of loops, and calls
MAX_LENGTH = 50_000_000


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and only emits its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox keeps a template from the system. This one also bounds its work."""

    intercepted_binops = frozenset({"+", "*", "**"})
    steps = 0

    def spend(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            _fail(f"it takes more than {MAX_STEPS:,} steps")

    def counted(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self.spend()
            yield item

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.spend()
        return _bounded(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator != "+":
            a, b = (len(side) if isinstance(side, Sized) else abs(side) for side in (left, right))
            if a * b > MAX_LENGTH or (operator == "**" and b > 64):
                _fail("it builds too large a value")
        return _bounded(super().call_binop(context, operator, left, right))


class ChatTemplate:
    def __init__(self, source: str, special_tokens: dict[str, str]) -> None:
        self._sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
        self._sandbox.filters.update(tojson=_to_json, counted=self._sandbox.counted, bounded=_bounded)
        for name in ("center", "indent"):
            self._sandbox.filters[name] = _padding_bounded(self._sandbox.filters[name])
        tree = self._sandbox.parse(source)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = _filtered(loop.iter, "counted")
        for assignment in list(tree.find_all(nodes.Assign)):
            assignment.node = _filtered(assignment.node, "bounded")
        tree.set_environment(self._sandbox)
        self._template = self._sandbox.from_string(tree, globals={**special_tokens, "raise_exception": _fail})

    def render(self, messages: list[dict[str, Any]], tools: list[Any], now: datetime, **options: Any) -> str:
        self._sandbox.steps = 0
        defaults = {"documents": None, "add_generation_prompt": True, "strftime_now": lambda form: now.strftime(form)}
        pieces, length = [], 0
        for piece in self._template.generate(defaults | options, messages=messages, tools=tools or None):
            pieces.append(piece)
            length += len(piece)
            if length > MAX_LENGTH:
                _fail("its output is too long")
        return "".join(pieces)


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _bounded(value: object) -> object:
    if isinstance(value, str | list | tuple) and len(value) > MAX_LENGTH:
        _fail("it builds too large a value")
    return value


def _padding_bounded(pad: Callable[..., str]) -> Callable[..., str]:
    def bounded(text: object, *args: object, **kwargs: object) -> str:
        if any(isinstance(width, int) and width > 1000 for width in (*args, *kwargs.values())):
            _fail("it builds too large a value")
        return pad(text, *args, **kwargs)

    return bounded


def _fail(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
