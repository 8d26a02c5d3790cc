"""What tracers and HTTP recorders write, as the lines of a plain log."""

from collections.abc import Iterator

from promptlint.replay.bodies import api_of
from promptlint.replay.exports import http, langfuse, langsmith
from promptlint.replay.exports.opentelemetry import Telemetry, is_telemetry
from promptlint.replay.fields import Body, first, objects_in
from promptlint.replay.log import Log
from promptlint.replay.problems import BadRequest

# Where a file, a page of an API or a trace lists its entries.
_LISTS = ("log.entries", "interactions", "data", "runs", "observations", "trace.observations", "spans")
_READERS = (
    (http.is_har_entry, http.har_line),
    (http.is_interaction, http.cassette_line),
    (langsmith.is_run, langsmith.line_of),
    (langfuse.is_observation, langfuse.line_of),
)


def lines_of(log: Log) -> Iterator[tuple[int, object]]:
    """Each line, or a `BadRequest`, with its number in the file; or else with its place among the requests."""
    telemetry = Telemetry()
    place = 0
    for number, value in log:
        for line in _lines_in(value, telemetry):
            place += 1
            yield number or place, line
    for line in telemetry.rest():
        place += 1
        yield place, line


def _lines_in(value: object, telemetry: Telemetry) -> Iterator[object]:
    """Entries of other kinds, such as a chain's run or a request for a picture, are passed over."""
    waiting = [value]
    while waiting:
        entry = waiting.pop()
        if isinstance(entry, list) and objects_in(entry):
            waiting += reversed(entry)
        elif not isinstance(entry, dict) or _is_plain(entry):
            yield entry
        elif is_telemetry(entry):
            yield from telemetry.lines_in(entry)
        elif read := next((read for fits, read in _READERS if fits(entry)), None):
            waiting += reversed(objects_in(entry.get("child_runs")))
            try:
                yield from filter(None, [read(entry)])
            except BadRequest as problem:
                yield problem
        elif isinstance(listed := first(entry, *_LISTS), list):
            waiting += reversed(objects_in(listed))
        else:
            yield entry


def _is_plain(entry: Body) -> bool:
    """A team's own log may have any keys beside the request, also those of a tracer."""
    wrapped = first(entry, "body", "request", "params")
    return "messages" in entry or "contents" in entry or (isinstance(wrapped, dict) and api_of(wrapped) is not None)
