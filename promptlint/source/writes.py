"""Finds, by their text, the places at which the methods of a class change the attributes of `self`."""

import re
from typing import Literal, NamedTuple

from promptlint.source.ir import Unparsed
from promptlint.source.outline import Outline
from promptlint.source.site import Site

_WRITE = re.compile(
    r"self\.(\w++)(?=(?:, *self\.\w+)*+(?:(?: *:[^=\n]+)? *(?:(?P<assign>=)[^=]|(?P<count>[-+])=)"
    r"|(?P<grow>\.(?:append|extend|add|insert|update)\(|\[[^\n]*\] *=[^=])|(?P<trim>\.pop\(0|\.popleft\(|\[)))"
)


class Write(NamedTuple):
    method: Unparsed
    site: Site
    kind: Literal["assign", "count", "grow", "trim"]


def find_writes(file: Outline, cls: Unparsed) -> dict[str, list[Write]]:
    found: dict[str, list[Write]] = {}
    mask = file.mask
    for method in file.children(cls):
        for use in _WRITE.finditer(mask, method.start, method.end) if method.keyword == "def" else ():
            if use["trim"] == "[" and not mask.endswith("del ", 0, use.start()):
                continue
            write = Write(method, Site(file, *use.span()), "trim")
            if use["count"] or use["grow"]:
                write = write._replace(kind="count" if use["count"] else "grow")
            elif use["assign"] and not _cuts_itself(use):
                write = write._replace(kind="assign")
            found.setdefault(use[1], []).append(write)
    return found


def _cuts_itself(assignment: re.Match[str]) -> bool:
    """`self.history = self.history[-20:]`."""
    line = assignment.string[assignment.end() : assignment.string.find("\n", assignment.end())]
    return "-" in line.partition(f"{assignment[0]}[")[2].partition("]")[0]
