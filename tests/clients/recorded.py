"""Compares the request that promptlint reads from a program's source with two that the program really sent."""

import re

from promptlint.driver import find_requests
from promptlint.project import open_project
from promptlint.prompt import Hole, Lifetime

SECTIONS = ("instructions", "system", "messages")
_TEXT_KEYS = ("content", "parts", "text")


def the_request(root):
    """The one request of a project, whose way to the SDK was followed."""
    (request,) = [each for each in find_requests(*open_project([root]), use_cache=False).requests if not each.assumed]
    return request


def text_of(content):
    if isinstance(content, dict):
        return "".join(text_of(content.get(key)) for key in _TEXT_KEYS)
    return "".join(map(text_of, content)) if isinstance(content, list) else content or ""


def sections_of(body):
    """The text of a body in any provider's format, by section."""
    messages = next(body[key] for key in ("messages", "input", "contents", "prompt") if key in body)
    messages = list(messages) if isinstance(messages, list) else [{"content": messages}]
    system = [body.get("system"), body.get("systemInstruction")]
    while messages and messages[0].get("role") in ("system", "developer"):
        system.append(messages.pop(0))
    return dict(zip(SECTIONS, map(text_of, (body.get("instructions"), system, messages)), strict=True))


def fillings(request, body, hole_pattern, between):
    """Each hole with the text that a body has in its place. All other text must be the same."""
    found = []
    for section, text in sections_of(body).items():
        blocks = [block.parts for block in request.blocks if block.section == section]
        spelled = [
            [f"({hole_pattern})" if isinstance(p, Hole) else re.escape(p.text) for p in parts] for parts in blocks
        ]
        match = re.fullmatch(between + "".join("".join(parts) + between for parts in spelled), text, re.DOTALL)
        assert match, f"{section}: sent {text!r}, read {[[getattr(p, 'text', ...) for p in parts] for parts in blocks]}"
        found += zip(
            (part for parts in blocks for part in parts if isinstance(part, Hole)), match.groups(), strict=True
        )
    return found


def assert_matches(request, first, second, hole_pattern=".*", between=""):
    """`between` is what a framework may put before and after a block."""
    pairs = zip(*(fillings(request, body, hole_pattern, between) for body in (first, second)), strict=True)
    holes = [(hole, one != other) for (hole, one), (_, other) in pairs]
    predicted = [hole.lifetime is Lifetime.REQUEST for hole, _ in holes]
    changed = [differs for _, differs in holes]
    assert True in changed and True in predicted
    assert predicted.index(True) == changed.index(True), holes
