"""A request as the provider's cache sees it: ordered blocks of literal text and holes."""

from collections.abc import Iterator
from enum import IntEnum, StrEnum
from typing import Literal

from msgspec import Struct

from promptlint.prompt.place import Span, Step

Section = Literal["tools", "instructions", "system", "messages"]  # `instructions` is the Responses API's field
Api = Literal["chat", "responses", "messages", "converse", "invoke", "gemini", "gemini-cache", "completion"]
Dialect = Literal["cache_control", "cachePoint", "prompt_cache_breakpoint"]
Status = Literal["resolved", "partial", "opaque"]
# Where a marker is written: in a content block or a tool, as a list item of its own, beside the role of a message
# whose content is text or is blocks, in a message's `additional_kwargs`, as an argument, or in `extra_body`.
Place = Literal["block", "item", "message", "message of blocks", "kwargs", "call", "body"]
# The library drops it or raises on it; the server rejects the request, or ignores the marker; the program clears it.
Fate = Literal["dropped", "raises", "rejected", "ignored", "swept"]
ModelSource = Literal["code", "default", "config", "unseen"]  # "default": of a setting that may be another model

SCHEMAS = ("response_format", "text_format", "text.format")  # the parameters that take an output format
UNSEEN_MODEL = "its model can't be seen; set `model` in the config"


class Lifetime(IntEnum):
    """How long a value stays the same. A greater member changes sooner, so `max` combines two."""

    CONSTANT = 0
    DEPLOY = 1
    UNKNOWN = 2  # no evidence: never the cause of a warning
    PROCESS = 3
    DAY = 4
    SESSION = 5
    REQUEST = 6


class Grade(IntEnum):
    """How well a claim is backed. A greater member is weaker, so `max` combines two."""

    SHOWN = 0  # by data flow, a declared type, a library's known behaviour or the config
    SUGGESTED = 1  # by a name or a wording
    ASSUMED = 2  # by nothing but a default


class Kind(StrEnum):
    """What fills a hole."""

    CLOCK = "clock"
    UUID = "uuid"
    RANDOM = "random"
    COUNTER = "counter"
    # An order takes no room: its hole stands right before the items that it shuffles.
    SET_ORDER = "set-order"
    LISTING_ORDER = "listing-order"
    COMPLETION_ORDER = "completion-order"
    SHUFFLE = "shuffle"
    DATA = "data"  # a question, a document, retrieved text, a profile
    HISTORY = "history"  # earlier messages; in a parameter, something computed from all of them
    INSTRUCTIONS = "instructions"  # stable text of unknown length that evidently instructs the model
    NEW_CACHE = "new-cache"  # the name of an explicit cache that the program creates
    UNKNOWN = "unknown"

    @property
    def is_generated(self) -> bool:
        return self in (Kind.CLOCK, Kind.UUID, Kind.RANDOM, Kind.COUNTER)

    @property
    def is_order(self) -> bool:
        return self in (Kind.SET_ORDER, Kind.LISTING_ORDER, Kind.COMPLETION_ORDER, Kind.SHUFFLE)


class Origin(Struct, frozen=True, array_like=True):
    """Where a hole's value is born."""

    kind: Kind
    description: str  # a noun phrase: "the current time", "`question`"
    span: Span


class Text(Struct, frozen=True, tag=True, array_like=True):
    """Text that is the same in every request."""

    text: str
    span: Span | None = None  # the literal that it starts in
    sure: bool = True  # False for a data file's text that may never be sent, which no output may show
    branches: int = 0  # how many open branches it stands in


class Hole(Struct, frozen=True, tag=True, array_like=True):
    """Text that the source does not spell out."""

    origin: Origin
    lifetime: Lifetime
    span: Span  # where it enters the prompt's text; for an order, the expression to sort
    name: str = ""  # the variable or attribute that holds it, which the config's samples are keyed by
    trace: tuple[Step, ...] = ()  # the stops after the origin and before the request; `span` is among them
    sample: str | None = None  # a value that the config or the source gives it
    proven: bool = True  # False behind a branch that is off by default, or on weak evidence
    grade: Grade = Grade.SHOWN  # of its lifetime
    expression: str = ""  # the variable or attribute at `span`
    through: str = ""  # a call that can't be followed, and is taken to pass it on
    branches: int = 0
    transcript_of: Span | None = None  # the conversation whose messages are written out here as text


Part = Text | Hole


class Marker(Struct, frozen=True, array_like=True):
    """A cache breakpoint at the end of a block."""

    dialect: Dialect
    span: Span
    ttl: str | None = None  # as written; "?" where it can't be seen
    certain: bool = True  # set on every path that reaches the request
    repeats: bool = False  # stands for any number of markers: one more each turn, or one for each item of a list
    general: bool = False  # set by a framework, or by a helper that marks whatever it is given
    malformed: str | None = None  # what is wrong with its shape
    trace: tuple[Step, ...] = ()
    place: Place = "block"


class LostMarker(Struct, frozen=True, array_like=True):
    """A marker that the source sets and the provider's cache never gets."""

    marker: Marker
    fate: Fate
    proven: bool  # False where it may be set only for another of the program's providers


class Rewrite(Struct, frozen=True, array_like=True):
    """Something that drops or edits early messages of a history on every turn."""

    kind: Literal["window", "edit", "hoist"]
    span: Span
    keeps: int | None = None  # how many of the newest messages it leaves alone, where that is known
    trace: tuple[Step, ...] = ()
    proven: bool = True


class Block(Struct, frozen=True, array_like=True):
    """One tool, one block of a message, or (with the role `history`) all earlier messages."""

    section: Section
    role: str  # "system", "developer", "user", "assistant", "tool", "history", or "" for a tool or a raw prompt
    parts: tuple[Part, ...]
    span: Span | None = None  # the expression that holds the text: a block's dict, else the field's value
    continues: bool = False  # a further block of the same message
    markers: tuple[Marker, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    grade: Grade = Grade.SHOWN  # of the claim that a history is there
    passing: Part | None = None  # after a history: the part of it that the next turn's history won't have
    is_made_here: bool = False  # of a history: each of its messages is seen to be added

    @property
    def is_history(self) -> bool:
        return self.role == "history"


class Parameter(Struct, frozen=True, array_like=True):
    """An argument outside the prompt that a cache may depend on."""

    name: str  # as on the wire; nested ones dotted (`reasoning.effort`); headers as `header.x-grok-conv-id`
    parts: tuple[Part, ...]
    span: Span
    # Set where the program picks among fixed values, or leaves it out, within one conversation.
    switches: Literal["never", "once", "often"] = "never"
    trace: tuple[Step, ...] = ()


class Request(Struct, frozen=True):
    """One way in which a call sends a prompt. Each caller, and each main branch, gives a request of its own."""

    span: Span  # the call that sends, or the prompt itself where `assumed`
    blocks: tuple[Block, ...]  # tools, then instructions or system, then messages
    api: Api = "chat"
    platform: str | None = None  # from the client: "openai", "bedrock", "vllm"...; None leaves it to the model's id
    base_url: str | None = None  # "?" where one is set and can't be seen
    model: str | None = None  # as written, or the config's default
    parameters: tuple[Parameter, ...] = ()
    top_marker: Marker | None = None  # Claude's top-level `cache_control`
    callers: tuple[Step, ...] = ()  # the calls that lead here, outermost first
    status: Status = "resolved"
    reason: str | None = None  # why it is not resolved, and which setting would open it
    assumed: bool = False  # a prompt whose way to an SDK was not followed
    grade: Grade = Grade.SHOWN  # of the claim that this text is a prompt at all
    sends_once: bool = False  # a script's top level, outside any loop
    hidden_arguments: bool = False  # some arguments or blocks can't be seen, and may hold markers
    gateway: bool = False  # goes through LiteLLM or the like, which may be set up to add markers
    adds_markers: bool = False  # a framework or an option is known to add markers
    retokenized: Step | None = None  # where the rendered chat template is encoded with special tokens again
    adds_special_tokens: bool = True  # False where the engine is told to add no BOS to a raw prompt
    library: str | None = None  # its row in caching/data/libraries.toml
    lost_markers: tuple[LostMarker, ...] = ()
    model_source: ModelSource = "code"
    may_be_claude: bool = False  # its model can't be seen, its client serves Claude, and the project names that

    def holes(self) -> Iterator[Hole]:
        return (part for block in self.blocks for part in block.parts if isinstance(part, Hole))

    def parameter(self, name: str) -> Parameter | None:
        return next((parameter for parameter in self.parameters if parameter.name == name), None)
