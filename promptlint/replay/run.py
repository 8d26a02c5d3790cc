"""A whole log, through the cache."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO

from msgspec import Struct

from promptlint.caching.concrete import Encoded, Prompt
from promptlint.caching.encoder import Encoder
from promptlint.caching.savings import Savings
from promptlint.caching.simulation import Cache, keys_of
from promptlint.replay.bill import Bill
from promptlint.replay.causes import Causes
from promptlint.replay.exports import lines_of
from promptlint.replay.log import Log
from promptlint.replay.problems import BadRequest, LeftOut, Unjudgeable
from promptlint.replay.prompts import Blocks, with_likely_markers
from promptlint.replay.records import Frame, check_answered, record_of, seconds
from promptlint.replay.repeats import Sent
from promptlint.replay.targets import Targets
from promptlint.replay.usage import Reported
from promptlint.report.text import counted

_NAMED_BAD_LINES = 100
_PARTLY_ELSEWHERE = "with a part of the prompt on the server or not in the log, so the provider's counts stand"
_PARTLY_MISSING = "with under half of the tokens that the provider counted: the trace is cut short, or lacks the tools"


class _Request(Struct, gc=False):
    """A line that has been read, and waits for its turn."""

    number: int
    at: float | None
    encoder: Encoder
    prompts: list[Prompt]
    reported: Reported | None
    frames: tuple[Frame, ...]
    is_partly_held: bool
    is_traced: bool
    drops_markers: bool


@dataclass
class Replay:
    targets: Targets
    unit: str = "line"  # what the numbers of examples and errors count
    totals: Savings = field(default_factory=Savings)
    written_tokens: int = 0
    # Over the requests whose lines carry the provider's usage.
    predicted: Savings = field(default_factory=Savings)
    reported: Savings = field(default_factory=Savings)
    agreeing: int = 0
    causes: Causes = field(default_factory=Causes)
    bill: Bill = field(default_factory=Bill)
    models: defaultdict[Encoder, Savings] = field(default_factory=lambda: defaultdict(Savings))
    estimated: bool = False
    bad_line_count: int = 0
    bad_lines: list[tuple[int, str]] = field(default_factory=list)  # the first ones
    # Each reason with the number of lines that it holds for.
    caveats: Counter[str] = field(default_factory=Counter)
    unjudged: Counter[str] = field(default_factory=Counter)
    blocks: Blocks = field(default_factory=Blocks)
    _stacks: dict[tuple[Frame, ...], tuple[Frame, ...]] = field(default_factory=dict)
    _cache: Cache = field(default_factory=Cache)

    def read(self, lines: Iterable[tuple[int, object]]) -> list[_Request]:
        """The requests that can be replayed, in the order of sending."""
        requests: list[_Request] = []
        for number, line in lines:
            try:
                requests.append(self._request(number, line, requests[-1].at if requests else None))
            except LeftOut as reason:
                self.caveats[str(reason)] += 1
            except Unjudgeable as reason:
                self.unjudged[str(reason)] += 1
            except BadRequest as error:
                self._reject(number, str(error))
            except RecursionError:
                self._reject(number, "nested too deeply")
        return _in_order(requests)

    @property
    def why_no_verdict(self) -> str | None:
        """A figure would mislead if most of the log can't be judged, and the rest reuses nothing."""
        partial = self.caveats[_PARTLY_MISSING]
        if self.totals.hits or self.unjudged.total() + partial < self.totals.requests - partial:
            return None
        if partial > self.unjudged.total():
            return f"the log can't be judged: it has {counted(partial, 'request')} {_PARTLY_MISSING}"
        if self.unjudged:
            reason, lines = self.unjudged.most_common(1)[0]
            return f"the log can't be judged: in {counted(lines, 'request')}, {reason}"
        if self.caveats:
            reasons = (f"{counted(lines, self.unit)} {caveat}" for caveat, lines in self.caveats.items())
            return f"the log has no usable request: {'; '.join(reasons)}"
        if self.bad_lines and self.unit != "line":
            return f"the log has no usable request: {self.bad_lines[0][1]}"
        return (
            "the log has no usable request to a model; it may be JSON Lines or a JSON array of requests, "
            "OpenTelemetry's JSON, a Langfuse or LangSmith export, a VCR cassette or a HAR file, in UTF-8"
        )

    def _reject(self, number: int, reason: str) -> None:
        self.bad_line_count += 1
        if len(self.bad_lines) < _NAMED_BAD_LINES:
            self.bad_lines.append((number, reason))

    def _request(self, number: int, line: object, at: float | None) -> _Request:
        """A line without a time is taken to come right after the one before, which was sent `at`."""
        if isinstance(line, BadRequest):
            raise line
        record = record_of(line)
        assert isinstance(line, dict)
        check_answered(line)
        encoder, prompts = self.targets.read(record)
        prompts = [self.blocks.intern(prompt) for prompt in prompts]
        held_by = record.held_by
        if held_by and (record.reported is None or record.reported.read is None):
            raise Unjudgeable(f"a part of the prompt is on the server (`{held_by}`), and the log has no usage for it")
        try:
            at = at if record.time is None else seconds(record.time)
        except (ValueError, OverflowError):
            self.caveats["with a time that is neither ISO 8601 nor a number, which was ignored"] += 1
        frames = self._stacks.setdefault(record.frames, record.frames)
        flags = (bool(held_by), record.is_traced, record.drops_markers)
        return _Request(number, at, encoder, prompts, record.reported, frames, *flags)

    def send(self, line: _Request) -> None:
        encoder, reported = line.encoder, line.reported
        single = reported if len(line.prompts) == 1 else None
        total = read = 0
        for prompt in line.prompts:
            request = self._with_markers(line, encoder.encode(prompt))
            sent = Sent(line.number, request.prompt, line.at, line.frames, keys_of(request))
            usage = self._cache.send(request, line.at, sent)
            is_whole = not single or not _lacks_text(line, single, encoder.range(usage.total)[1])
            counts = usage.total, usage.read
            if single and not is_whole and single.read is not None:
                counts = single.total, single.read
                self.caveats[_PARTLY_ELSEWHERE] += 1
            elif not is_whole:
                self.caveats[_PARTLY_MISSING] += 1
            losses = self.causes.add(sent, encoder, request, usage, is_whole=is_whole)
            self.bill.add(encoder, request, usage, single, losses)
            self.totals.add(*counts)
            self.models[encoder].add(*counts)
            self.written_tokens += usage.written
            self.estimated = self.estimated or self.blocks.have_media or not encoder.is_exact(prompt)
            total, read = total + usage.total, read + usage.read
        if reported and reported.read is not None:
            self.predicted.add(total, read)
            self.reported.add(reported.total, reported.read)
            self.agreeing += (read > 0) == (reported.read > 0)

    def _with_markers(self, line: _Request, request: Encoded) -> Encoded:
        """A trace that shows no marker doesn't prove that none was sent, unless the provider cached nothing."""
        if not line.is_traced or request.breakpoints or request.contract.markers != "required" or not request.ends:
            return request
        known = line.reported if line.reported and line.reported.read is not None else None
        if not (known.read or known.written if known else line.drops_markers):
            return request
        self.caveats["whose cache markers the trace doesn't show, so they were put where they are likely"] += 1
        return line.encoder.encode(with_likely_markers(request, known))


def replay_log(file: IO[bytes], targets: Targets, on_progress: Callable[[int, int], None] | None = None) -> Replay:
    """Reading the file is the first half of the progress."""
    log = Log(file)
    size = os.fstat(file.fileno()).st_size if on_progress and file.seekable() else 0

    def lines() -> Iterator[tuple[int, object]]:
        for done, line in enumerate(lines_of(log)):
            if on_progress and size and done % 100 == 0:
                on_progress(500 * file.tell() // size, 1000)
            yield line

    replay = Replay(targets, "line" if log.has_lines else "request")
    requests = replay.read(lines())
    for done, request in enumerate(requests, 1):
        replay.send(request)
        if on_progress and (done % 100 == 0 or done == len(requests)):
            on_progress(500 + 500 * done // len(requests), 1000)
    return replay


def _lacks_text(line: _Request, reported: Reported, most_tokens: int) -> bool:
    """Tracers drop and cut text. Elsewhere a total may be a stub's, but no provider reads more than there is."""
    return line.is_partly_held or (reported.total if line.is_traced else reported.read or 0) > 2 * most_tokens


def _in_order(requests: list[_Request]) -> list[_Request]:
    """By time. In a log that is newest first, so are the requests of one moment."""
    times = [request.at for request in requests if request.at is not None]
    if sum((later < earlier) - (later > earlier) for earlier, later in pairwise(times)) > 0:
        requests.reverse()
    return sorted(requests, key=lambda request: -math.inf if request.at is None else request.at)
