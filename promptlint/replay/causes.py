"""Why tokens that were sent before were not read from the cache, in a few groups."""

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from promptlint.caching.concrete import Encoded, Prompt
from promptlint.caching.contract import Contract
from promptlint.caching.simulation import Usage, usable
from promptlint.replay.parting import Parting, parting
from promptlint.replay.repeats import Repeats, Sent

# Less than this is chance, such as two questions that start alike.
_WORTH_NAMING = 48

_MESSAGES = {
    "clock": "a clock changes in {}",
    "id": "an id changes in {}",
    "number": "a number changes in {}",
    "order": "the order changes in {}",
    "spacing": "spacing or case changes in {}",
    "history": "earlier messages are dropped or edited",
    "tools": "the tools change",
    "text": "changing text in {} comes before text that repeats",
    "expired": "the cached prefix had expired",
    "parameter": "`{}` differs between requests that share a prefix",
    "no-marker": "no marker asks for the shared prefix to be cached",
    "marker": "no marker ends the shared prefix",
    "minimum": "the shared prefix is under the minimum of {} tokens",
}


class Cause(Struct):
    kind: str
    subject: str  # where the text changes, the parameter's name, or the minimum
    contract: Contract
    old: Sent  # an example
    new: Sent
    lost_tokens: int = 0
    requests: int = 0

    @property
    def message(self) -> str:
        return _MESSAGES[self.kind].format(self.subject)

    @property
    def parting(self) -> Parting | None:
        return parting(self.old.prompt, self.new.prompt)


class Causes:
    def __init__(self) -> None:
        self._repeats: defaultdict[tuple[str | None, str], Repeats] = defaultdict(Repeats)
        self._groups: dict[tuple[str, ...], Cause] = {}

    def intern(self, prompt: Prompt, contract: Contract) -> Prompt:
        return self._repeats[contract.platform, contract.model].intern(prompt)

    def add(self, sent: Sent, request: Encoded, usage: Usage) -> None:
        contract = request.contract
        nearest = usage.nearest if isinstance(usage.nearest, Sent) else None
        start = parting(nearest.prompt, sent.prompt) if nearest else None
        repeated, holder = self._repeats[contract.platform, contract.model].add(sent, request, start)
        stranded = usable(request, usage.shared + repeated) - usable(request, usage.shared)
        if holder and repeated >= _WORTH_NAMING and stranded and (change := parting(holder.prompt, sent.prompt)):
            kind: str = change.change()
            # A fault shows in each request of a series, while the text before it may differ from one to the next.
            inherits = holder.cause is not None and holder.cause[0] == kind
            sent.cause = holder.cause if inherits and holder.cause else (kind, contract.model, _landmark(kind, change))
            self._count(sent.cause, Cause(kind, change.where, contract, holder, sent), stranded)
        if nearest:
            for kind, subject, lost in _prefix_losses(sent, nearest, request, usage, explained=sent.cause is not None):
                self._count((kind, contract.model, subject), Cause(kind, subject, contract, nearest, sent), lost)

    def costliest_first(self) -> list[Cause]:
        return sorted(self._groups.values(), key=lambda cause: -cause.lost_tokens)

    def _count(self, key: tuple[str, ...], example: Cause, lost: int) -> None:
        cause = self._groups.setdefault(key, example)
        cause.lost_tokens += lost
        cause.requests += 1


def _prefix_losses(
    sent: Sent, nearest: Sent, request: Encoded, usage: Usage, *, explained: bool
) -> Iterator[tuple[str, str, int]]:
    """Why a prefix that the request does share was not read."""
    if usage.expired:
        yield "expired", "", usage.expired
    unread = usable(request, usage.shared) - usage.read - usage.expired
    if unread >= _WORTH_NAMING:
        if changed := (sent.keys or frozenset()) ^ (nearest.keys or frozenset()):
            yield "parameter", min(changed)[0], unread
        else:
            yield "marker" if request.breakpoints else "no-marker", "", unread
    elif not explained and usage.shared >= _WORTH_NAMING and not usable(request, usage.shared):
        yield "minimum", f"{max(request.contract.minimum, request.contract.step):,}", usage.shared


def _landmark(kind: str, change: Parting) -> str:
    """What tells this place from others where text changes: the last words before it that hold no digit."""
    if kind in ("history", "tools") or change.new.tokenized:
        return ""
    words = change.excerpts()[0].split(" ")[:-1]
    return " ".join([word for word in words if not re.search(r"\d", word)][-2:])
