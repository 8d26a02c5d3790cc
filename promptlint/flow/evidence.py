"""How long an unknown value stays the same, seen from one request, and why we think so."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from promptlint.flow import times, windows
from promptlint.flow.names import Meaning, is_latest_question, is_surely_a_question, meaning, summarises
from promptlint.flow.text import literal
from promptlint.flow.values import (
    Birth,
    Choice,
    Concat,
    Const,
    Context,
    Instance,
    Items,
    Lazy,
    Loop,
    Placed,
    Repeat,
    Table,
    Test,
    Unknown,
    Value,
    Window,
    constant,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.flow.machine import Machine

_MAX_DEPTH = 30
_MAX_INSIDE = 12  # items of a container that speak for it
_FORCE_DEPTH = 1  # calls whose results are worked out, on the way from a hole to what it derives from
_KEEPS_ITS_INPUT = re.compile(
    r"format|str|time|date|iso|render|substitute|dump|encode|hex|digest|sha|md5|local|int|round|float|join|replace",
    re.I,
)
_WHOLE_TEXT = frozenset(
    {"strip", "rstrip", "lstrip", "format", "render", "replace", "read", "read_text", "content", "text"}
)
_SETTINGS = ("os.environ", "sys.argv", "argparse.", "django.conf.", "dotenv.", "platform.", "sys.", "socket.")
_WEB_REQUEST = ("flask.request", "quart.request")


class Evidence(Struct, frozen=True):
    lifetime: Lifetime = Lifetime.CONSTANT
    kind: Kind = Kind.UNKNOWN
    source: Unknown | None = None  # the value that decides the lifetime
    description: str = ""
    proven: bool = True
    parameters: frozenset[Unknown] = frozenset()  # those of the function under evaluation that it derives from
    candidates: frozenset[Unknown] = frozenset()  # of those, the ones that could be what varies
    loops: frozenset[Loop] = frozenset()  # whose elements it depends on
    counted: frozenset[Loop] = frozenset()  # whose position it depends on
    histories: frozenset[Unknown] = frozenset()  # the conversations that it is, or is a part of
    windows: tuple[Window, ...] = ()
    aged: Site | None = None  # where it comes to depend on the distance from the end of a list
    why: str = ""


NOTHING = Evidence()


def combine(parts: Iterable[Evidence]) -> Evidence:
    found = [part for part in parts if part is not NOTHING]
    if len(found) < 2:
        return found[0] if found else NOTHING
    strongest = found[0]
    for part in found:
        if (part.lifetime, part.proven) > (strongest.lifetime, strongest.proven):
            strongest = part
    whole = strongest
    for part in found:
        if part is not strongest and (
            part.parameters or part.loops or part.histories or part.windows or part.aged or part.why
        ):
            whole = replace(
                whole,
                parameters=whole.parameters | part.parameters,
                candidates=whole.candidates | part.candidates,
                loops=whole.loops | part.loops,
                counted=whole.counted | part.counted,
                histories=whole.histories | part.histories,
                windows=whole.windows + tuple(each for each in part.windows if each not in whole.windows),
                aged=whole.aged or part.aged,
                why=whole.why or part.why,
            )
    return whole


class Judge:
    def __init__(
        self,
        m: "Machine",
        declared: Mapping[str, Lifetime],
        varying: frozenset[Unknown] = frozenset(),
        sending: Loop | None = None,
    ) -> None:
        """`varying` is known to be new in each request. What the `sending` loop leaves unchanged is not."""
        self.m = m
        self.context = m.context
        self.declared = declared
        self.varying = varying
        self.sending = sending
        self._known: dict[Value, Evidence] = {}
        self._depth = 0

    def of(self, value: Value, calls: int = 0) -> Evidence:
        if isinstance(value, Lazy):
            if value.value is None and (
                self._depth > 10
                or (
                    value.is_call
                    and calls >= _FORCE_DEPTH
                    and not _KEEPS_ITS_INPUT.search(value.name)
                    and "now" not in value.name
                )
            ):
                value = Unknown(value.name, value.site, value.inputs, alias=value.alias)
            else:
                self.m.resolve(value)
                return self.of(value.value or value, calls)
        if value not in self._known:
            self._known[value] = NOTHING
            self.m.steps -= 1
            if self._depth < _MAX_DEPTH:
                self._depth += 1
                self._known[value] = (
                    self._unknown(value, calls) if isinstance(value, Unknown) else self._composite(value, calls)
                )
                self._depth -= 1
        return self._known[value]

    def _composite(self, value: Value, calls: int) -> Evidence:
        inside: Iterable[Value] = ()
        match value:
            case Concat():
                inside = value.parts
            case Placed():
                inside = [value.value]
            case Repeat():
                inside = [value.value, *([value.loop.over] if value.loop.over else [])]
            case Choice():
                inside = [value.yes, value.no]
            case Test():
                inside = [value.guard.cond.subject]
            case Items():
                inside = [item.value for item in value.items[:_MAX_INSIDE]]
                inside += [
                    loop.over
                    for item in value.items[:_MAX_INSIDE]
                    for loop in item.entries
                    if isinstance(loop, Loop) and loop.over
                ]
            case Table():
                inside = [
                    *list(value.entries.values())[:_MAX_INSIDE],
                    *(item.value for item in value.rest[:_MAX_INSIDE]),
                ]
            case Instance():
                inside = [value.unknown] if value.unknown else list(value.attributes.values())[:8]
                calls += _FORCE_DEPTH
        return combine([self.of(each, calls) for each in inside if type(each) is not Const])

    def _unknown(self, value: Unknown, calls: int) -> Evidence:
        name = next((each for each in (value.alias, value.name) if each in self.declared), None)
        if name:
            found = combine([self._derived(value, calls)]) if value.inputs else NOTHING
            kind = (
                found.kind
                if found.kind.is_generated
                else value.birth.kind
                if value.birth and value.birth.kind.is_generated
                else Kind.DATA
            )
            return Evidence(self.declared[name], kind, value, f"`{name}`")
        found = self._born(value, value.birth, calls) if value.birth else self._derived(value, calls)
        if not found.kind.is_generated and found.kind is not Kind.NEW_CACHE:
            found = self._by_name(value, found)
        if value in self.varying and found.lifetime is Lifetime.UNKNOWN:
            made = next((each.birth.context for each in (value, found.source) if each and each.birth), self.context)
            found = replace(
                found,
                lifetime=self.lasting(Lifetime.REQUEST, made),
                kind=Kind.DATA,
                source=value,
                description=f"`{value.alias or value.name}`",
            )
        if value.window:
            found = replace(found, windows=(*found.windows, value.window))
        if value.why:
            found = replace(found, why=value.why)
        return replace(found, lifetime=value.cap, candidates=frozenset()) if value.cap < found.lifetime else found

    def lasting(self, lifetime: Lifetime, made: Context) -> Lifetime:
        """A lifetime, given where the value was made."""
        if (
            any(loop in self.context.loops and not loop.retries for loop in made.loops)
            and made.cap is Lifetime.PROCESS
            and not any("cache" in getattr(call.function, "source", "")[:80] for call in made.calls)
        ):
            made = replace(made, cap=Lifetime.REQUEST)  # the loop of a script
        is_summary = any(summarises(call.function.name) for call in made.calls if call not in self.context.calls)
        if is_summary or (self.sending and self.sending not in made.loops):
            lifetime = min(lifetime, Lifetime.SESSION)
        return min(lifetime, made.cap)

    def _born(self, value: Unknown, birth: Birth, calls: int) -> Evidence:
        named = f"`{value.name or value.site.source}`"
        if birth.cause == "made":
            lifetime = (
                birth.lifetime
                if birth.kind is Kind.COUNTER and birth.context is self.m.root
                else self.lasting(birth.lifetime, birth.context)
            )
            return Evidence(lifetime, birth.kind, value, birth.description, birth.proven)
        if birth.cause == "parameter":
            own = frozenset([value] if birth.context.cap is Lifetime.REQUEST else [])
            varies = birth.lifetime is Lifetime.REQUEST
            lifetime = self.lasting(Lifetime.REQUEST, birth.context) if varies else Lifetime.UNKNOWN
            return Evidence(
                lifetime, Kind.DATA if varies else Kind.UNKNOWN, value, named, parameters=own, candidates=own
            )
        if birth.cause == "earlier":
            return Evidence(Lifetime.UNKNOWN, Kind.UNKNOWN, value, named, histories=frozenset([value]))
        loop = birth.loop
        assert loop is not None
        found = combine(
            [
                Evidence(Lifetime.UNKNOWN, source=value, description=named),
                *(self.of(each, calls) for each in value.inputs),
            ]
        )
        if birth.cause == "index":
            found = replace(
                found, counted=found.counted | {loop}, aged=found.aged or (value.site if loop.backwards else None)
            )
        found = replace(
            found, loops=found.loops | {loop}, kind=Kind.UNKNOWN if found.kind is Kind.INSTRUCTIONS else found.kind
        )
        if loop in self.context.loops and not loop.retries and not found.histories:
            kind = Kind.COUNTER if birth.cause == "index" else Kind.DATA
            lifetime = self.lasting(Lifetime.REQUEST, replace(birth.context, loops=(*birth.context.loops, loop)))
            return replace(
                found,
                lifetime=lifetime,
                kind=kind,
                source=value,
                description=named,
                proven=True,
                candidates=frozenset(),
            )
        return found

    def _derived(self, value: Unknown, calls: int) -> Evidence:
        if value.path.startswith(_SETTINGS):
            return Evidence(Lifetime.DEPLOY, Kind.DATA, value, f"the setting `{value.name}`")
        if value.path.startswith(_WEB_REQUEST):
            return Evidence(Lifetime.REQUEST, Kind.DATA, value, "the web request")
        deeper = calls + (value.arguments is not None and not _KEEPS_ITS_INPUT.search(value.name))
        found = combine(self.of(each, deeper) for each in value.inputs)
        if found.lifetime is Lifetime.CONSTANT:
            found = replace(
                found, lifetime=Lifetime.UNKNOWN, source=value, description=f"`{value.alias or value.name}`"
            )
        if (
            value.operator == "-"
            and windows.is_length(self.m.peek(value.inputs[0]))
            and constant(self.m.peek(value.inputs[1])) != 1
        ):
            found = replace(found, aged=value.site)
        if (
            value.operator == "[:n]"
            and (window := windows.of_slice(self.m, value.inputs[2], value.site))
            and window.keeps != 1
        ):
            found = replace(found, aged=value.site)
        if found.kind is Kind.INSTRUCTIONS and value.name not in _WHOLE_TEXT and value.operator != "copy":
            found = replace(found, kind=Kind.UNKNOWN)
        if found.kind.is_generated:
            return self._from_generated(value, found)
        if (
            found.histories
            and value.operator in ("[]", "[:n]")
            and (index := constant(self.m.peek(value.inputs[-1]), int)) is not None
        ):
            if index >= 0 and not found.loops:
                return replace(
                    found, lifetime=min(found.lifetime, Lifetime.SESSION), histories=frozenset(), candidates=frozenset()
                )
            if value.operator == "[]" and not found.loops:
                return replace(
                    found,
                    lifetime=Lifetime.REQUEST,
                    kind=Kind.DATA,
                    source=value,
                    description="the latest message",
                    histories=frozenset(),
                )
        return found

    def _from_generated(self, value: Unknown, found: Evidence) -> Evidence:
        if found.kind is Kind.CLOCK:
            pattern = literal(self.m, value.arguments.get(0)) if value.arguments else None
            if (longest := times.lifetime_of_part(value, pattern)) < found.lifetime:
                return replace(found, lifetime=longest, description="today's date")
            if value.name == "strftime" and pattern is None:
                return replace(found, proven=False)
        on_itself = value.owner is not None and self.of(value.owner).kind is found.kind
        is_read = value.name in ("read", "read_text", "read_bytes")
        if is_read or (value.arguments and not on_itself and not _KEEPS_ITS_INPUT.search(value.name)):
            # An id or a time that goes into a look-up need not come out of it.
            others = combine(each for each in map(self.of, value.inputs) if not each.kind.is_generated)
            return replace(others, lifetime=max(others.lifetime, Lifetime.UNKNOWN), source=others.source or value)
        return found

    def _by_name(self, value: Unknown, found: Evidence) -> Evidence:
        names = [name for name in (value.name, value.alias) if name and name != "self"]
        means = [each for each in map(meaning, names) if each is not Meaning.NOTHING]
        if (
            not means
            or (value.path and not value.inputs)
            or value.path.startswith(("platform.", "hashlib."))
            or _is_digest(value)
        ):
            return found
        described = f"`{value.alias or value.name}`"
        is_call = value.arguments is not None
        if Meaning.HISTORY in means and not found.loops:
            return replace(
                found,
                histories=found.histories | {value},
                lifetime=min(found.lifetime, Lifetime.UNKNOWN)
                if not is_call or not found.histories
                else found.lifetime,
            )
        if means[0] is Meaning.SETTING and found.lifetime <= Lifetime.UNKNOWN:
            return replace(found, lifetime=Lifetime.DEPLOY, kind=Kind.DATA, candidates=frozenset())
        if Meaning.INSTRUCTIONS in means and not (is_call and found.lifetime is Lifetime.REQUEST):
            is_element = bool(value.birth and value.birth.loop and found.lifetime is Lifetime.REQUEST)
            lifetime = min(found.lifetime, Lifetime.SESSION if is_element else Lifetime.UNKNOWN)
            return replace(
                found, lifetime=lifetime, kind=Kind.INSTRUCTIONS, candidates=frozenset(), histories=frozenset()
            )
        if Meaning.IDENTITY in means or Meaning.SETTING in means:
            kind = Kind.UNKNOWN if found.kind is Kind.INSTRUCTIONS else found.kind
            return replace(
                found,
                lifetime=min(found.lifetime, Lifetime.SESSION),
                kind=kind,
                candidates=frozenset(),
                histories=frozenset(),
            )
        if Meaning.QUESTION in means and found.lifetime is Lifetime.UNKNOWN and not found.histories:
            is_given = value.birth is not None and value.birth.cause == "parameter"
            is_latest = any(
                is_latest_question(name) or (is_surely_a_question(name) and found.candidates) for name in names
            )
            if (
                is_given
                or is_latest
                or (found.candidates and not is_call and not found.loops and meaning(value.name) is Meaning.QUESTION)
            ):
                made = (
                    value.birth.context
                    if value.birth
                    else next((each.birth.context for each in found.parameters if each.birth), self.context)
                )
                return replace(
                    found,
                    lifetime=self.lasting(Lifetime.REQUEST, made),
                    kind=Kind.DATA,
                    source=value,
                    description=described,
                )
        return found


def _is_digest(value: Unknown) -> bool:
    """A piece of a hash is as fresh as what was hashed, whatever it is called."""
    return value.operator == "[:n]" and value.owner is not None and value.owner.path.startswith("hashlib.")
