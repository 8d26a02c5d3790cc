"""What a run finds."""

from typing import Literal

from msgspec import Struct

from promptlint.prompt.place import Span, Step
from promptlint.prompt.request import Dialect, Request

Severity = Literal["error", "warning", "info"]
RepairKind = Literal["sort", "mark", "split"]


class Tokens(Struct, frozen=True):
    """What the next request can reuse now, and with every fault repaired."""

    reusable: int
    achievable: int
    total: int
    exact: bool

    @property
    def lost(self) -> int:
        return self.achievable - self.reusable


class Repair(Struct, frozen=True):
    """A rewrite that leaves the prompt's meaning alone."""

    kind: RepairKind
    span: Span  # the expression to sort, the block or field to mark, or the value to split its block at


class Finding(Struct, frozen=True):
    """One fault, at the place where the user would repair it."""

    rule: str
    severity: Severity
    message: str
    help: str
    span: Span
    label: str = ""  # printed under the span
    trace: tuple[Step, ...] = ()  # from the value's origin to the request, at most 8 steps
    tokens: Tokens | None = None
    notes: tuple[str, ...] = ()
    repair: Repair | None = None
    assumes: tuple[str, ...] = ()  # its claims that the source does not show, as sentences


class FileError(Struct, frozen=True, order=True):
    """A file that could not be read."""

    path: str
    message: str


class Inventory(Struct, frozen=True):
    """Every request of a project, in a fixed order."""

    requests: tuple[Request, ...]
    errors: tuple[FileError, ...] = ()
    dialects: frozenset[Dialect] = frozenset()  # the cache markers that some file of the project spells
    notes: tuple[str, ...] = ()  # about entries of the config that match nothing

    def sets_markers_for(self, request: Request) -> bool:
        """Bedrock's own API reads no other marker than its own."""
        return "cachePoint" in self.dialects if request.api == "converse" else bool(self.dialects)
