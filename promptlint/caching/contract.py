"""What a provider promises about its cache for one model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from promptlint.prompt import Dialect, Section

Markers = Literal["ignored", "refused", "optional", "required"]
# What frees the text behind a changing value: moving the value last, also ending the stable text with a marked
# block of its own, or putting the value in another message.
Advice = Literal["move", "split", "message"]
Vocabulary = Literal["o200k_base", "cl100k_base", "open"]
Count = Annotated[int, Meta(ge=1)]
Factor = Annotated[float, Meta(ge=0)]


class Contract(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    """The defaults are the nominal contract, which stands in for an unknown model."""

    name: str = "an unknown model"
    model: str = ""  # as written, without a platform's prefix
    platform: str | None = None

    caches: bool = True  # False where the model, or the endpoint, has no cache at all
    automatic: bool = True  # any shared prefix is reused, without a marker
    implicit_marker: bool = False  # the provider marks the end of the latest message itself
    minimum: int = 1024
    lowest_minimum: int = 1024  # the lowest that any source states: only a prefix under this is "too short"
    step: int = 128
    recomputes_last: bool = False  # the last token is computed even when the whole prompt is cached
    tools_first: bool = True  # False where the order of tools and system text is unpublished, or up to a template
    uncached_instructions: bool = False  # the `instructions` field comes last and is never cached

    markers: Markers = "ignored"
    dialect: Dialect | None = None
    any_dialect: bool = False  # it understands, or translates, the markers of other providers too
    max_markers: int | None = None  # more are an error
    max_writes: int = 4  # only the latest markers write
    lookback: int = 20  # how many blocks before a marker are searched for an earlier write
    marks_messages: bool = False  # a marker counts at the end of its message, and system messages are one
    markers_end_automatic: bool = False  # any marker switches automatic caching off
    top_marker: bool = False  # takes a top-level `cache_control`
    marked_tools: bool = True  # a tool may carry a marker
    ttls: tuple[str, ...] = ()  # what a marker may ask for, the default first
    takes_ttl: bool = True  # False where a marker may not name even the default
    ttl_order: bool = False  # a longer TTL after a shorter one is an error
    repair: Advice = "move"

    lifetime: int | None = None  # seconds that an idle entry lasts; None where it stays until evicted, or nobody says
    keys: tuple[str, ...] = ("prompt_cache_key", "cache_salt")  # parameters that keep caches apart or pick a server
    parameters: dict[str, Section] = {}  # the first section that is lost when one of these changes

    read: float | None = None  # factors of the price of plain input
    write: float | None = 1.0
    long_write: float | None = None  # with the longer TTL

    tokenizer: Vocabulary = "o200k_base"  # "open": the model's own
    ratio: tuple[float, float] = (1.0, 1.0)  # the model's tokens for each of the tokenizer's, on English and code

    disputed: bool = False  # sources disagree on whether a prefix without a marker is reused
    guess: bool = False  # the table doesn't list this model or server: never the ground for an error
    nominal: bool = False  # nothing is known of the model
    gateway: bool = False  # something unknown stands between the program and the provider, and may add markers
    note: str = ""
    sources: tuple[str, ...] = ()

    def is_key(self, parameter: str) -> bool:
        names = (parameter.lower(), parameter.replace("cachedContent", "cached_content"))
        return self.caches and any(name in self.keys for name in names)

    def loses(self, parameter: str) -> Section | None:
        """The first section whose entries are lost when the parameter changes, if any are."""
        if self.is_key(parameter):
            return "tools"
        while parameter and parameter not in self.parameters:
            parameter = parameter.rpartition(".")[0]
        return self.parameters.get(parameter)


class ContractEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    """A user's changes to the contract of the models that match its key. What is left out stays as it was."""

    like: str | None = None  # a model in the table to start from, for a deployment name or an alias
    platform: str | None = None
    automatic: bool | None = None
    minimum: Count | None = None
    step: Count | None = None
    markers: Markers | None = None
    dialect: Dialect | None = None
    max_markers: Count | None = None
    repair: Advice | None = None
    lifetime: Count | None = None
    keys: tuple[str, ...] | None = None
    read: Factor | None = None
    write: Factor | None = None
    tokenizer: Vocabulary | None = None

    def __post_init__(self) -> None:
        from promptlint.caching.table import check_names

        check_names(self.like, self.platform)
