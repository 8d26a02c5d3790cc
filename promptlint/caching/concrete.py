"""A prompt with nothing left open, as text and as tokens."""

from msgspec import Struct

from promptlint.caching.contract import Contract
from promptlint.prompt import Section


class PlainBlock(Struct, frozen=True, gc=False):
    """One tool, one block of a message, or a raw prompt."""

    section: Section
    role: str  # "" for a tool or a raw prompt
    text: str
    continues: bool = False  # a further block of the same message
    marker: str | None = None  # the TTL that its marker asks for, "" for the default


class Prompt(Struct, frozen=True):
    blocks: tuple[PlainBlock, ...]
    parameters: dict[str, str] = {}  # named as on the wire, nested ones dotted
    top_marker: str | None = None
    tokenized: bool = False  # it was sent as token ids: its one block holds a character for each


class Breakpoint(Struct, frozen=True, gc=False):
    block: int
    ttl: str
    implicit: bool = False  # set by the provider


class Encoded(Struct, frozen=True):
    """A prompt as one provider's cache sees it."""

    contract: Contract
    prompt: Prompt
    # One character for each token: unlike a list, that is compact, and is compared, sliced and joined in C.
    tokens: str
    total: int  # with the tokens that are never cached, which `tokens` leaves out
    ends: tuple[int, ...]  # where each block ends in `tokens`; an estimate inside a chat template
    breakpoints: tuple[Breakpoint, ...] = ()
