"""A whole log, through the cache."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from promptlint.caching.encoder import Encoder
from promptlint.caching.savings import Savings
from promptlint.caching.simulation import Cache, keys_of
from promptlint.replay.bodies import BadRequest
from promptlint.replay.causes import Causes
from promptlint.replay.records import Record, record_of, seconds
from promptlint.replay.repeats import Sent
from promptlint.replay.targets import Targets

_NAMED_BAD_LINES = 100


@dataclass
class Replay:
    targets: Targets
    totals: Savings = field(default_factory=Savings)
    written_tokens: int = 0
    # Over the requests whose lines carry the provider's usage.
    predicted: Savings = field(default_factory=Savings)
    reported: Savings = field(default_factory=Savings)
    agreeing: int = 0
    causes: Causes = field(default_factory=Causes)
    models: defaultdict[Encoder, Savings] = field(default_factory=lambda: defaultdict(Savings))
    estimated: bool = False
    bad_line_count: int = 0
    bad_lines: list[tuple[int, str]] = field(default_factory=list)  # the first ones
    caveats: Counter[str] = field(default_factory=Counter)  # each with the number of lines that it holds for
    _cache: Cache = field(default_factory=Cache)
    _now: float | None = None

    def read(self, lines: Iterable[tuple[int, object]]) -> None:
        for number, line in lines:
            if isinstance(line, BadRequest):
                self._reject(number, str(line))
            elif isinstance(line, dict) and str(line.get("cache_hit")) == "True":
                self.caveats["answered from LiteLLM's own cache, and left out"] += 1
            else:
                try:
                    self._send(number, record_of(line))
                except BadRequest as error:
                    self._reject(number, str(error))
                except RecursionError:
                    self._reject(number, "nested too deeply")

    def _reject(self, number: int, reason: str) -> None:
        self.bad_line_count += 1
        if len(self.bad_lines) < _NAMED_BAD_LINES:
            self.bad_lines.append((number, reason))

    def _send(self, number: int, record: Record) -> None:
        encoder, prompts = self.targets.read(record)
        self._set_clock(record.time)
        if any(record.body.get(name) for name in ("previous_response_id", "cachedContent", "cached_content")):
            self.caveats["with a part of the prompt on the server, which is not counted"] += 1
        total = read = 0
        for prompt in prompts:
            request = encoder.encode(self.causes.intern(prompt, encoder.contract))
            sent = Sent(number, request.prompt, keys_of(request))
            usage = self._cache.send(request, self._now, sent)
            self.causes.add(sent, request, usage)
            self.totals.add(usage.total, usage.read)
            self.models[encoder].add(usage.total, usage.read)
            self.written_tokens += usage.written
            self.estimated = self.estimated or not encoder.is_exact(prompt)
            total, read = total + usage.total, read + usage.read
        if record.reported:
            self.predicted.add(total, read)
            self.reported.add(*record.reported)
            self.agreeing += (read > 0) == (record.reported[1] > 0)

    def _set_clock(self, time: object) -> None:
        """A line without a time is taken to come right after the one before."""
        if time is not None:
            try:
                self._now = seconds(time)
            except (ValueError, OverflowError):
                self.caveats["with a time that is neither ISO 8601 nor a number, which was ignored"] += 1
