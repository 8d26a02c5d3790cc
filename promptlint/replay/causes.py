"""Why tokens that were sent before were not read from the cache, in a few groups.

A prompt may have several faults, each of which would lose a token by itself. They share that token evenly.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from promptlint.caching.concrete import Encoded
from promptlint.caching.contract import Contract
from promptlint.caching.encoder import Encoder
from promptlint.caching.simulation import Cache, Usage, usable
from promptlint.replay.differences import Difference, in_messages, in_opening, opening_length
from promptlint.replay.parting import Parting, parting
from promptlint.replay.repeats import Repeat, Repeats, Sent, matched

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
_SHORTEST_LIFETIME = 60  # seconds

Key = tuple[object, ...]  # the kind, the model, the line that sends, and what tells the place from others


class Cause(Struct, eq=False):
    kind: str
    subject: str  # where the text changes, the parameter's name, or the minimum
    contract: Contract
    old: Sent  # an example
    new: Sent
    difference: Difference | None = None
    lost_tokens: int = 0
    lost_dollars: float | None = None
    requests: int = 0

    @property
    def message(self) -> str:
        return _MESSAGES[self.kind].format(self.subject)

    @property
    def parting(self) -> Parting | None:
        return self.difference.parting if self.difference else parting(self.old.prompt, self.new.prompt)


class Causes:
    def __init__(self) -> None:
        self._repeats: defaultdict[tuple[str | None, str], Repeats] = defaultdict(Repeats)
        self._groups: dict[Key, Cause] = {}
        self._values: set[int] = set()

    def add(self, sent: Sent, encoder: Encoder, request: Encoded, usage: Usage, *, is_whole: bool) -> dict[Cause, int]:
        """Count the request's lost tokens, and give each cause's share."""
        contract = request.contract
        nearest = usage.nearest if isinstance(usage.nearest, Sent) else None
        start = parting(nearest.prompt, sent.prompt) if nearest else None
        repeats = self._repeats[contract.platform, contract.model].add(sent, request, start)
        repeated = sum(repeat.tokens for repeat in repeats)
        stranded = usable(request, usage.shared + repeated) - usable(request, usage.shared)
        losses: list[tuple[list[Cause], int]] = []
        if start and stranded and repeated >= _WORTH_NAMING:
            losses += self._stranded(sent, encoder, request, start, repeats, stranded)
        if nearest:
            for reasons, lost in _prefix_losses(sent, nearest, request, usage, may_be_short=is_whole and not losses):
                losses.append(([self._group(sent, nearest, contract, *reason) for reason in reasons], lost))
        shares: dict[Cause, int] = {}
        for causes, lost in losses:
            for rank, cause in enumerate(causes):
                shares[cause] = shares.get(cause, 0) + (lost + len(causes) - 1 - rank) // len(causes)
        for cause, lost in shares.items():
            cause.lost_tokens += lost
            cause.requests += 1
        return shares

    def largest_first(self) -> list[Cause]:
        return sorted((each for each in self._groups.values() if each.lost_tokens), key=lambda each: -each.lost_tokens)

    def _stranded(
        self, sent: Sent, encoder: Encoder, request: Encoded, start: Parting, repeats: list[Repeat], stranded: int
    ) -> Iterator[tuple[list[Cause], int]]:
        """Each stretch of repeated text behind the prefix, with all that stands in its way."""
        main = max(repeats, key=attrgetter("tokens"))
        repeated = sum(repeat.tokens for repeat in repeats)
        found = list(_differences(sent, start, repeats))
        if not found:
            found = [(main.holder, Difference("text", start, start.offset, start.offset, 0))]
        blocking = [
            self._group(sent, main.holder, request.contract, kind, subject)
            for kind, subject in _other_obstacles(sent, encoder, request, main)
            if kind != "parameter" or self._is_new(subject, sent.prompt.parameters.get(subject))
        ]
        left = stranded
        for rank, (holder, difference) in enumerate(found):
            behind = min(_behind(difference, repeats) * stranded // repeated, left) if rank else left
            key = _key(sent, holder, request.contract, difference, found)
            # A value that comes back, such as a user's name, costs one miss. Only the first time counts.
            if (self._is_new(key, difference.value) and behind >= _WORTH_NAMING) or not rank:
                if behind < left:
                    yield blocking, left - behind
                example = Cause(difference.kind, difference.parting.where, request.contract, holder, sent, difference)
                blocking, left = list(dict.fromkeys([*blocking, self._groups.setdefault(key, example)])), behind
                sent.causes += (key,)
        yield blocking, left

    def _group(self, sent: Sent, old: Sent, contract: Contract, kind: str, subject: str) -> Cause:
        key = (kind, contract.model, sent.frames[:1], subject)
        sent.causes += (key,)
        return self._groups.get(key) or self._groups.setdefault(key, Cause(kind, subject, contract, old, sent))

    def _is_new(self, *value: object) -> bool:
        known = len(self._values)
        self._values.add(hash(value))
        return len(self._values) > known


def _differences(sent: Sent, start: Parting, repeats: list[Repeat]) -> Iterator[tuple[Sent, Difference]]:
    """The opening and the messages are each held against the request that has most of them."""
    opening = opening_length(sent.prompt)
    said = [repeat for repeat in repeats if repeat.index >= opening]
    found: list[tuple[Sent, Difference]] = []
    if start.index <= opening:
        holder = _main_holder([repeat for repeat in repeats if repeat.index < opening] or said)
        found += [(holder, each) for each in in_opening(holder.prompt, sent.prompt)]
    if said:
        holder = _main_holder(said)
        found += [(holder, each) for each in in_messages(holder.prompt, sent.prompt, said[-1].index + 1)]
    # Up to `start`, some other request is the same as this one.
    later = [each for each in found if (each[1].parting.index, each[1].end) >= (start.index, start.offset)]
    return iter(later or found[-1:])


def _main_holder(repeats: list[Repeat]) -> Sent:
    totals: defaultdict[int, int] = defaultdict(int)
    for repeat in repeats:
        totals[id(repeat.holder)] += repeat.tokens
    return max(repeats, key=lambda repeat: totals[id(repeat.holder)]).holder


def _behind(difference: Difference, repeats: list[Repeat]) -> int:
    """How many repeated tokens follow it."""
    place = difference.parting
    later = sum(repeat.tokens for repeat in repeats if repeat.index > place.index)
    own = next((repeat for repeat in repeats if repeat.index == place.index), None)
    if own is None:
        return later
    old = "".join(block.text for block in place.old.blocks[place.old_index : place.old_index + 1])
    characters = matched(place.text[difference.end :], 0, old[place.old_offset :])
    return later + min(own.tokens, own.whole * characters // len(place.text))


def _key(
    sent: Sent, holder: Sent, contract: Contract, difference: Difference, found: list[tuple[Sent, Difference]]
) -> Key:
    kind = difference.kind
    # A fault shows in each request of a series, while the text before it may differ from one to the next.
    inherited = {key for key in holder.causes if key[0] == kind and key[2] == sent.frames[:1]}
    if len(inherited) == 1 == sum(each.kind == kind for _, each in found):
        return inherited.pop()
    return kind, contract.model, sent.frames[:1], _landmark(difference)


def _landmark(difference: Difference) -> str:
    """What tells this place from others where text changes: the last words before it that hold no digit."""
    place = difference.parting
    if difference.kind in ("history", "tools") or place.new.tokenized:
        return ""
    if place.new.blocks[min(place.index, len(place.new.blocks) - 1)].section == "tools" and difference.kind == "order":
        return "tools"
    line = place.text[max(difference.start - 40, 0) : difference.start].rstrip().rpartition("\n")[2]
    return " ".join([word for word in line.split() if not re.search(r"\d", word)][-2:])


def _other_obstacles(sent: Sent, encoder: Encoder, request: Encoded, main: Repeat) -> Iterator[tuple[str, str]]:
    """What would still lose the main stretch of repeated text, if all before it were the same."""
    holder, contract = main.holder, request.contract
    yield from _changed_parameters(sent, holder)
    needs_marker = not contract.automatic
    if needs_marker and not request.breakpoints:
        yield "no-marker", ""
        return
    is_late = sent.at is not None and holder.at is not None and sent.at - holder.at > _SHORTEST_LIFETIME
    if not (needs_marker or is_late):
        return
    # The earlier request again, as far as the two go together, and then this one's own end.
    old, new = holder.prompt.blocks, sent.prompt.blocks
    texts = {block.text: index for index, block in enumerate(old)}
    last = max((index for index, block in enumerate(new) if block.text in texts), default=-1)
    old_last = texts[new[last].text] if last >= main.index else min(main.index, len(old) - 1)
    blocks = old[: old_last + 1] + new[max(last, main.index) + 1 :]
    repaired = encoder.encode(replace(holder.prompt, blocks=blocks))
    cache = Cache()
    cache.send(encoder.encode(holder.prompt), holder.at)
    usage = cache.send(repaired, sent.at)
    if usage.expired:
        yield "expired", ""
    elif needs_marker and not usage.read and usable(repaired, usage.shared):
        yield "marker", ""


def _changed_parameters(sent: Sent, old: Sent) -> list[tuple[str, str]]:
    changed = (sent.keys or frozenset()) ^ (old.keys or frozenset())
    return [("parameter", name) for name in sorted({name for name, _ in changed})]


def _prefix_losses(
    sent: Sent, nearest: Sent, request: Encoded, usage: Usage, *, may_be_short: bool
) -> Iterator[tuple[list[tuple[str, str]], int]]:
    """Why a prefix that the request does share was not read."""
    if usage.expired:
        yield [("expired", "")], usage.expired
    unread = usable(request, usage.shared) - usage.read - usage.expired
    if unread >= _WORTH_NAMING:
        reasons = _changed_parameters(sent, nearest)
        if not request.breakpoints and not (reasons and request.contract.automatic):
            reasons.append(("no-marker", ""))
        yield reasons or [("marker", "")], unread
    elif (
        may_be_short and request.contract.caches and usage.shared >= _WORTH_NAMING and not usable(request, usage.shared)
    ):
        yield [("minimum", f"{max(request.contract.minimum, request.contract.step):,}")], usage.shared
