"""What the requests' input cost, and what each cause added to that."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from promptlint.caching.concrete import Encoded
from promptlint.caching.encoder import Encoder
from promptlint.caching.prices import Rates, rates_for
from promptlint.caching.simulation import Usage
from promptlint.replay.causes import Cause
from promptlint.replay.repeats import Sent
from promptlint.replay.usage import Reported

_TIER_STEP = 1000  # prices change only at whole thousands of tokens


@dataclass
class Bill:
    dollars: dict[Encoder, float] = field(default_factory=dict)  # for each model that has a price
    _rates: dict[tuple[Encoder, int, str | None], Rates | None] = field(default_factory=dict)

    def add(
        self, encoder: Encoder, request: Encoded, usage: Usage, reported: Reported | None, losses: Mapping[Cause, int]
    ) -> None:
        """The provider's counts beat ours, unless they are a stub's, far below the prompt's length."""
        scale = sum(request.contract.ratio) / 2
        total, read, written = usage.total * scale, usage.read * scale, usage.written * scale
        if reported and reported.total > total / 2:
            if reported.total < 2 * total:
                scale = reported.total / usage.total
            total, read, written = reported.total, usage.read * scale, usage.written * scale
            if reported.read is not None:
                read, written = reported.read, reported.written
        ttl = next((point.ttl for point in request.breakpoints if point.ttl in request.contract.ttls[1:]), None)
        key = (encoder, -(-round(total) // _TIER_STEP) * _TIER_STEP, ttl)
        if key not in self._rates:
            self._rates[key] = rates_for(request.contract, *key[1:])
        rates = self._rates[key]
        cost = rates.cost(read=read, written=written, plain=total - read - written) if rates else None
        if rates is None or cost is None:
            return
        self.dollars[encoder] = self.dollars.get(encoder, 0) + cost
        if rates.read is None or not (lost_tokens := sum(losses.values())):
            return
        lost = min(lost_tokens * scale, total - read)  # what the provider did read was not lost
        premium = (rates.written or rates.plain) - rates.plain
        saving = lost * (rates.plain - rates.read) + min(lost, written) * premium
        # With a marker, the first request of a series would have paid for a write.
        is_second = isinstance(usage.nearest, Sent) and not usage.nearest.causes
        for cause, tokens in losses.items():
            write = lost * premium if cause.kind == "no-marker" and is_second else 0
            cause.lost_dollars = (cause.lost_dollars or 0) + max(saving * tokens / lost_tokens - write, 0)
