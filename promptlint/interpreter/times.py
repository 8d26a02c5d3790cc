"""How much of a reading of the clock is left once it is formatted or cut."""

import re

from promptlint.interpreter.values import Arguments, Unknown, Value, constant
from promptlint.prompt import Lifetime

_FINE_DIRECTIVE = re.compile(r"%[-_0^#:]?[MSfcXTRrs+]")
_FINE_TOKEN = re.compile(r"mm|ss|\bLTS?\b|\b[Xx]\b")  # arrow and pendulum
_COARSE_MEMBERS = frozenset(
    {"date", "year", "month", "day", "hour", "weekday", "isoweekday", "isocalendar", "toordinal"}
)
_COARSE_MEMBERS |= {"tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_wday", "tm_yday", "to_date_string", "day_name"}
_COARSE_MEMBERS |= {"days"}  # of the time since something
_ZONE_MEMBERS = frozenset({"tzinfo", "tzname", "utcoffset", "dst", "tm_zone", "tm_isdst", "tm_gmtoff"})
EPOCH_SECONDS = "builtins.float()"  # the path of such a reading
_HOUR = 3600
_DATE_AND_HOUR = len("2027-01-02T09")


def formatted_lifetime(pattern: str) -> Lifetime:
    if _FINE_DIRECTIVE.search(pattern.replace("%%", "")) if "%" in pattern else _FINE_TOKEN.search(pattern):
        return Lifetime.REQUEST
    return Lifetime.DEPLOY if re.fullmatch(r"[^%]*(%:?[zZ][^%]*)+", pattern) else Lifetime.DAY


def lifetime_of_part(part: Unknown, pattern: str | None) -> Lifetime:
    """The shortest lifetime of something that was taken from a clock. `pattern` is its first argument, as text."""
    arguments = part.arguments or Arguments(part.site)
    if part.name in _COARSE_MEMBERS:
        return Lifetime.DAY
    if part.name in _ZONE_MEMBERS:
        return Lifetime.DEPLOY
    if part.name in ("strftime", "format", "__format__") and pattern is not None:
        return formatted_lifetime(pattern)
    if part.name == "replace" and "minute" in arguments.keywords:
        return Lifetime.DAY
    if part.name in ("floor", "start_of", "normalize") or constant(arguments.get(None, "timespec")) == "hours":
        return Lifetime.REQUEST if pattern in ("minute", "second", "min", "s") else Lifetime.DAY
    if (
        part.operator == "[]"
        and constant(part.inputs[-1]) == 0
        and part.owner
        and part.owner.name in ("split", "partition")
    ):
        separator = constant(part.owner.arguments.get(0), str) if part.owner.arguments else None
        return Lifetime.REQUEST if separator in (".", "+", "Z") else Lifetime.DAY
    if part.operator == "[:n]" and 0 < (constant(part.inputs[-1], int) or 0) <= _DATE_AND_HOUR:
        return Lifetime.DAY if _starts_with_the_date(part.inputs[0]) else Lifetime.REQUEST
    if part.operator == "//" or (part.path == "builtins.int()" and getattr(part.inputs[-1], "operator", "") == "/"):
        division = part if part.operator else part.inputs[-1]
        period = constant(getattr(division, "inputs", (None,))[-1], (int, float))
        return Lifetime.DAY if (period or 0) >= _HOUR else Lifetime.REQUEST
    return Lifetime.REQUEST


def _starts_with_the_date(value: Value) -> bool:
    """False for the seconds since the epoch, and for a time of day."""
    while isinstance(value, Unknown) and value.name not in ("time", "timetz", "timestamp") and value.inputs:
        value = value.owner or value.inputs[0]
    return not isinstance(value, Unknown) or (not value.inputs and value.path != EPOCH_SECONDS)
