"""What one real request can reuse of another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from click import unstyle

from promptlint.caching.concrete import Encoded
from promptlint.caching.simulation import keys_of, reuse, usable
from promptlint.replay.parting import parting
from promptlint.replay.problems import BadRequest
from promptlint.replay.records import record_of
from promptlint.replay.report import fork
from promptlint.replay.targets import Targets

Call = Mapping[str, Any] | Sequence[Any]  # a request, or only its messages

# What the SDKs take for an argument that is not to be sent. They are known by name, since no SDK is imported.
_OMITTED = ("Omit", "NotGiven", "Unset")


@dataclass(frozen=True)
class Difference:
    """Where two prompts part."""

    where: str  # such as "the system prompt" or "message 3 (user)"
    offset: int  # in characters, from the start of that block
    before: str  # the last of the text that both share there
    first: str  # how each goes on
    second: str


@dataclass(frozen=True)
class Comparison:
    """The second of two requests, sent right after the first. `str()` of it shows where they part."""

    prompt_tokens: int
    shared_tokens: int  # the common prefix
    reusable_tokens: int  # what the provider's minimum, steps, markers and keys leave of it
    exact: bool
    difference: Difference | None  # None where the text is the same
    only_last_differs: bool  # all that the first has before its last message is shared
    obstacles: tuple[str, ...]  # why shared tokens are not reused

    def __str__(self) -> str:
        about = "" if self.exact else "about "
        lines = [
            f"the requests share {about}{self.shared_tokens:,} of {self.prompt_tokens:,} tokens; "
            f"{self.reusable_tokens:,} are reusable",
            *self.obstacles,
        ]
        if change := self.difference:
            lines.append(f"they part in {change.where}, at character {change.offset:,}:")
            lines += fork(change.before, ("first", change.first), ("second", change.second))
        return unstyle("\n".join(lines))


def compare(first: Call, second: Call, *, model: str | None = None, provider: str | None = None) -> Comparison:
    """Compare two request bodies, the keyword arguments of two SDK calls, or two lists of messages.

    They may have any shape that `promptlint replay` reads; anything else raises `ValueError`.
    `model` and `provider` beat what the requests say.
    """
    targets = Targets(provider, model)
    (old, _), (new, exact) = _encoded(first, targets), _encoded(second, targets)
    usage = reuse(old, new)
    change = parting(old.prompt, new.prompt)
    starts = [
        index for index, block in enumerate(old.prompt.blocks) if block.section == "messages" and not block.continues
    ]
    return Comparison(
        usage.total,
        usage.shared,
        usage.read,
        exact,
        Difference(change.where, change.offset, *change.excerpts()) if change else None,
        only_last_differs=change is None or change.index >= max(starts, default=0),
        obstacles=_obstacles(old, new, usage.shared, usage.read),
    )


def assert_shared_prefix(
    first: Call,
    second: Call,
    *,
    at_least: int | None = None,
    model: str | None = None,
    provider: str | None = None,
) -> Comparison:
    """Fail, showing where they part, unless the second request reuses the first one's prefix.

    By default all before the first request's last message must be shared, and the provider must reuse some of it.
    With `at_least`, the provider must reuse that many tokens, wherever the requests part.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    found = compare(first, second, model=model, provider=provider)
    if at_least is not None and found.reusable_tokens < at_least:
        raise AssertionError(f"fewer than {at_least:,} tokens are reusable\n{found}")
    if at_least is None and not found.only_last_differs:
        raise AssertionError(f"the requests differ before the last message\n{found}")
    if at_least is None and not found.reusable_tokens:
        raise AssertionError(f"nothing is reusable\n{found}")
    return found


def _encoded(body: Call, targets: Targets) -> tuple[Encoded, bool]:
    plain = _plain(body)
    encoder, prompts = targets.read(record_of({"messages": plain} if isinstance(plain, list) else plain))
    if len(prompts) > 1:
        raise BadRequest("a batch of prompts can't be compared; give one")
    return encoder.encode(prompts[0]), encoder.is_exact(prompts[0])


def _plain(value: object) -> object:
    """The arguments of a call as JSON values: a history often holds the SDK's own pydantic objects."""
    if hasattr(value, "to_messages") and not isinstance(value, type):  # what a LangChain prompt template gives
        value = value.to_messages()
    if hasattr(value, "model_dump") and not isinstance(value, type):
        value = value.model_dump(exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if type(item).__name__ not in _OMITTED}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _obstacles(old: Encoded, new: Encoded, shared: int, read: int) -> tuple[str, ...]:
    if (old.contract.platform, old.contract.model) != (new.contract.platform, new.contract.model):
        return (f"they go to different models, {old.contract.model} and {new.contract.model}",)
    changed = sorted({name for name, _ in (keys_of(old) or frozenset()) ^ (keys_of(new) or frozenset())})
    if changed and read < usable(new, shared):
        return tuple(f"`{name}` differs" for name in changed)
    if read:
        return ()
    if not new.contract.caches:
        return (f"{new.contract.model} has no cache there",)
    if not usable(new, shared):
        return (f"the shared prefix is under the minimum of {max(new.contract.minimum, new.contract.step):,} tokens",)
    return ("no marker ends the shared prefix",)
