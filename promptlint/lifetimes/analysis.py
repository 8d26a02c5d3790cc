"""Works out the evidence for each unknown value, as one request sees it."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.hints import (
    Meaning,
    is_a_partys_id,
    is_latest_question,
    is_surely_a_question,
    meaning,
    suggests,
)
from promptlint.interpreter import classes, times, windows
from promptlint.interpreter.functions import is_cached
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import (
    Choice,
    Concat,
    Const,
    Context,
    Deferred,
    Instance,
    Items,
    Loop,
    Placed,
    Provenance,
    Repeat,
    Table,
    Test,
    Unknown,
    Value,
    constant,
)
from promptlint.lifetimes import state
from promptlint.lifetimes.evidence import NOTHING, Evidence, combine
from promptlint.prompt import Grade, Kind, Lifetime

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_MAX_DEPTH = 30
_WORK_OUT_DEPTH = 10  # past this, or behind an unknown call, a call that was put off is judged by its arguments
_MAX_INSIDE = 12  # items of a container that speak for it
_KEEPS_ITS_INPUT = re.compile(
    r"format|str|time|date|iso|render|substitute|dump|encode|hex|digest|sha|md5|local|int|round|float|join|now", re.I
)
_WHOLE_TEXT = frozenset(
    {"strip", "rstrip", "lstrip", "format", "render", "replace", "read", "read_text", "content", "text"}
)
_FILLS_A_TEMPLATE = ("render", "render_async", "substitute", "safe_substitute")
_SETTINGS = ("os.environ", "sys.", "argparse.", "django.conf.", "dotenv.", "platform.", "socket.")
_WEB_REQUEST = ("flask.request", "quart.request")


class LifetimeAnalysis:
    def __init__(
        self,
        vm: "Interpreter",
        declared: Mapping[str, Lifetime],
        varying: frozenset[Unknown] = frozenset(),
        sending: Loop | None = None,
        keys: frozenset[Unknown] = frozenset(),
    ) -> None:
        """`varying` is known to be new in each request. What the `sending` loop leaves unchanged is not.

        `keys` are the parameters by which what varies is looked up.
        """
        self.vm = vm
        self.context = vm.context
        self.declared = declared
        self.varying = varying
        self.sending = sending
        self.keys = keys
        self._known: dict[Value, Evidence] = {}
        self._depth = 0
        self._others: dict[object, LifetimeAnalysis] = {}

    def knowing(
        self, varying: frozenset[Unknown], sending: Loop | None, keys: frozenset[Unknown]
    ) -> "LifetimeAnalysis":
        other = LifetimeAnalysis(self.vm, self.declared, varying, sending, keys)
        return self._others.setdefault((varying, sending, keys), other)

    def of(self, value: Value, behind_a_call: bool = False) -> Evidence:
        if isinstance(value, Deferred):
            is_remote = (
                behind_a_call and value.is_call and value.name != "limit" and not _KEEPS_ITS_INPUT.search(value.name)
            )
            if value.value is None and (is_remote or self._depth > _WORK_OUT_DEPTH):
                value = Unknown(value.name, value.site, value.inputs, alias=value.alias)
            else:
                self.vm.resolve(value)
                return self.of(value.value or value, behind_a_call)
        if value not in self._known:
            self._known[value] = NOTHING
            if self._depth < _MAX_DEPTH:
                self._depth += 1
                if isinstance(value, Unknown):
                    self._known[value] = self._unknown(value, behind_a_call)
                elif isinstance(value, Instance) or (isinstance(value, Table) and len(value.entries) > 2):
                    # What is made from an object need not show all of its fields.
                    fields = (self.of(each, behind_a_call or isinstance(value, Instance)) for each in _inside(value))
                    found = combine(each for each in fields if not each.kind.is_generated)
                    self._known[value] = replace(found, from_question=False) if isinstance(value, Instance) else found
                else:
                    self._known[value] = self._all(_inside(value), behind_a_call)
                self._depth -= 1
        return self._known[value]

    def lasting(self, lifetime: Lifetime, made: Context) -> Lifetime:
        """A lifetime, given where the value was made."""
        is_rare = lifetime > Lifetime.SESSION and windows.waits_for_budget(self.vm, made, self.context)
        calls = made.calls[len(self.context.calls) :]
        is_rare = is_rare or any(windows.summarises(self.vm, call.function) for call in calls)
        if is_rare or (self.sending and self.sending not in made.loops):
            lifetime = min(lifetime, Lifetime.SESSION)
        in_a_scripts_loop = (
            made.cap is Lifetime.PROCESS
            and any(loop in self.context.loops and not loop.retries for loop in made.loops)
            and not any(is_cached(call.function) for call in made.calls)
        )
        return lifetime if in_a_scripts_loop else min(lifetime, made.cap)

    def _all(self, values: Iterable[Value], behind_a_call: bool) -> Evidence:
        return combine([self.of(each, behind_a_call) for each in values if type(each) is not Const])

    def _unknown(self, value: Unknown, behind_a_call: bool) -> Evidence:
        found = (
            self._born(value, value.provenance, behind_a_call)
            if value.provenance
            else self._derived(value, behind_a_call)
        )
        if name := next((each for each in (value.alias, value.name) if each in self.declared), None):
            kind = found.kind if found.kind.is_generated else Kind.DATA
            return Evidence(self.declared[name], kind, value, f"`{name}`", from_question=True)
        if not found.kind.is_generated and found.kind is not Kind.NEW_CACHE and not self._is_shown(value, found):
            found = self._by_name(value, found)
        if value in self.varying and (found.lifetime is Lifetime.UNKNOWN or found.grade is not Grade.SHOWN):
            found = replace(self._as_question(value, found), grade=Grade.SHOWN)
        elif value in self.keys and (found.lifetime, found.kind) == (Lifetime.UNKNOWN, Kind.UNKNOWN):
            found = replace(found, lifetime=Lifetime.SESSION, kind=Kind.DATA, grade=Grade.SUGGESTED)
        if value.window or value.why:
            found = replace(found, windows=(*found.windows, *filter(None, [value.window])), why=value.why or found.why)
        return replace(found, lifetime=value.cap, candidates=frozenset()) if value.cap < found.lifetime else found

    def _is_shown(self, value: Unknown, found: Evidence) -> bool:
        """Whether the code itself shows a value to be new in each request, which no name can overrule."""
        is_made = value.provenance is not None and value.provenance.cause != "parameter"
        return found.lifetime is Lifetime.REQUEST and (is_made or state.is_written_by_a_step(self.vm, value))

    def _as_question(self, value: Unknown, found: Evidence) -> Evidence:
        provenances = (each.provenance for each in (value, *sorted(found.parameters, key=lambda each: each.site.start)))
        made = next((provenance.context for provenance in provenances if provenance), self.context)
        is_object = value.annotation is not None and classes.names_a_class(value.annotation[0])
        lifetime, description = self.lasting(Lifetime.REQUEST, made), f"`{value.alias or value.name}`"
        return replace(
            found, lifetime=lifetime, kind=Kind.DATA, source=value, description=description, from_question=not is_object
        )

    def _born(self, value: Unknown, provenance: Provenance, behind_a_call: bool) -> Evidence:
        named = f"`{value.name}`" if value.name else "each item"
        if provenance.cause == "made":
            outlives_calls = provenance.kind is Kind.COUNTER and provenance.context is self.vm.root
            lifetime = provenance.lifetime if outlives_calls else self.lasting(provenance.lifetime, provenance.context)
            return Evidence(
                lifetime,
                provenance.kind,
                value,
                provenance.description,
                provenance.proven,
                provenance.kind is Kind.DATA,
            )
        if provenance.cause == "parameter":
            own = frozenset([value] if provenance.context.cap is Lifetime.REQUEST else [])
            found = Evidence(Lifetime.UNKNOWN, Kind.UNKNOWN, value, named, parameters=own, candidates=own)
            if provenance.lifetime is not Lifetime.REQUEST:
                return found
            found = self._as_question(value, found)
            return replace(found, from_question=found.from_question and meaning(value.name) is Meaning.QUESTION)
        if provenance.cause == "earlier":
            return Evidence(Lifetime.UNKNOWN, Kind.UNKNOWN, value, named, histories=frozenset([value]))
        assert provenance.loop is not None
        own_evidence = Evidence(Lifetime.UNKNOWN, source=value, description=named, loops=frozenset([provenance.loop]))
        return self._in_loop(
            value, provenance, provenance.loop, combine([own_evidence, self._all(value.inputs, behind_a_call)])
        )

    def _in_loop(self, value: Unknown, provenance: Provenance, loop: Loop, found: Evidence) -> Evidence:
        """An element of a loop, or its position."""
        is_index = provenance.cause == "index"
        if is_index:
            aged = found.aged or (value.site if loop.backwards else None)
            found = replace(found, counted=found.counted | {loop}, aged=aged)
        if loop in self.context.loops and not loop.retries and not found.histories:
            return replace(
                found,
                lifetime=self.lasting(
                    Lifetime.REQUEST, replace(provenance.context, loops=(*provenance.context.loops, loop))
                ),
                kind=Kind.COUNTER if is_index else Kind.DATA,
                source=value,
                description=f"`{value.name}`" if value.name else "each item",
                proven=True,
                from_question=meaning(value.name) is Meaning.QUESTION,
                candidates=frozenset(),
            )
        return replace(found, kind=Kind.UNKNOWN) if found.kind is Kind.INSTRUCTIONS else found

    def _derived(self, value: Unknown, behind_a_call: bool) -> Evidence:
        if value.path.startswith(_SETTINGS):
            return Evidence(Lifetime.DEPLOY, Kind.DATA, value, f"the setting `{value.name}`")
        if value.path.startswith(_WEB_REQUEST):
            return Evidence(Lifetime.REQUEST, Kind.DATA, value, "the web request")
        if state.is_written_by_a_step(self.vm, value):
            return Evidence(Lifetime.REQUEST, Kind.DATA, value, f"`{value.name}`, which the graph's steps write,")
        if state.is_usage(value):
            return Evidence(Lifetime.REQUEST, Kind.COUNTER, value, state.USAGE)
        is_opaque_call = value.arguments is not None and not _KEEPS_ITS_INPUT.search(value.name)
        found = self._all(value.inputs, behind_a_call or is_opaque_call)
        if is_opaque_call and suggests("search", value.name) and found.lifetime is Lifetime.REQUEST:
            is_reply = found.source is not None and found.source.path == "reply"
            found = replace(found, source=value, description=f"what `{value.name}` finds") if is_reply else found
        elif (
            found.lifetime is Lifetime.REQUEST
            and value.inputs
            and self.of(value.inputs[0], True).source is not found.source
        ):
            found = self._by_a_later_input(value, found, is_opaque_call)
        if found.lifetime is Lifetime.CONSTANT:
            found = replace(
                found, lifetime=Lifetime.UNKNOWN, source=value, description=f"`{value.alias or value.name}`"
            )
        if windows.is_distance_from_the_end(self.vm, value):
            found = replace(found, aged=value.site)
        elif value.operator == "//":
            found = replace(found, aged=None)  # a boundary that is rounded moves in steps
        if value.name[:1].isupper() and not value.name.isupper():
            found = replace(found, from_question=False)  # an object that holds the question is not picked by it
        if found.kind.is_generated:
            return self._from_generated(value, found, is_opaque_call)
        if found.kind is Kind.INSTRUCTIONS and value.name not in _WHOLE_TEXT and value.operator != "copy":
            found = replace(found, kind=Kind.UNKNOWN)
        if found.source and found.source is value.owner and value.arguments is None and found.source.path != "reply":
            found = replace(
                found,
                from_question=found.lifetime is Lifetime.REQUEST
                and meaning(value.name) in (Meaning.QUESTION, Meaning.MATERIAL),
            )
        index = self._index(value) if found.histories and not found.loops else None
        if index is not None and index >= 0:
            return found.at_most(Lifetime.SESSION)  # the start of a conversation
        if index is not None and value.operator == "[]":
            return Evidence(Lifetime.REQUEST, Kind.DATA, value, "the latest message", True, True, found.parameters)
        return found

    def _by_a_later_input(self, value: Unknown, found: Evidence, is_opaque_call: bool) -> Evidence:
        """What changes is an index, a bound or an argument, and not the thing itself."""
        whole = self.of(value.inputs[0], True)
        is_cut = value.operator in ("[:n]", "[n:]") and found.kind is Kind.DATA
        if is_cut:
            return replace(whole, aged=found.aged, windows=found.windows)
        if value.operator == "[]" and found.kind is Kind.COUNTER:
            return replace(found, kind=Kind.DATA, from_question=False)  # an element, and not its position
        is_loose = is_opaque_call and found.kind is Kind.DATA
        is_one_of_several = value.arguments is not None and len(value.arguments.values()) > 2
        return replace(found, through=value.name) if is_loose and is_one_of_several else found

    def _index(self, value: Unknown) -> int | None:
        """The `n` of `items[n]` or `items[:n]`."""
        index: int | None = constant(self.vm.peek(value.inputs[-1]), int) if value.operator in ("[]", "[:n]") else None
        return index

    def _from_generated(self, value: Unknown, found: Evidence, is_opaque_call: bool) -> Evidence:
        if found.kind is Kind.CLOCK:
            pattern = literal(self.vm, value.arguments.get(0)) if value.arguments else None
            if (longest := times.lifetime_of_part(value, pattern)) < found.lifetime:
                return replace(found, lifetime=longest, description="today's date")
            if value.name == "strftime" and pattern is None:
                return replace(found, proven=False)
        if value.name in _FILLS_A_TEMPLATE and not (value.owner and self.of(value.owner).kind is found.kind):
            return replace(found, proven=False)  # a template that can't be seen need not print it
        if value.name == "replace" and len(value.inputs) == 3 and self.of(value.inputs[1]).source is found.source:
            return Evidence(Lifetime.UNKNOWN, source=value)  # a placeholder that is taken out again
        keeps_it = (value.owner is not None and self.of(value.owner).kind is found.kind) or (
            value.name == "replace" and value.arguments is not None and not value.arguments.keywords
        )
        if value.name in ("read", "read_text", "read_bytes") or (is_opaque_call and not keeps_it):
            # An id or a time that goes into a look-up need not come out of it.
            others = combine(each for each in map(self.of, value.inputs) if not each.kind.is_generated)
            return replace(others, lifetime=max(others.lifetime, Lifetime.UNKNOWN), source=others.source or value)
        return found

    def _by_name(self, value: Unknown, found: Evidence) -> Evidence:
        names = [name for name in (value.name, value.alias) if name and name != "self"]
        means = [each for each in map(meaning, names) if each is not Meaning.NOTHING]
        if not means or (value.path and not value.inputs) or value.path.startswith("platform.") or _is_digest(value):
            return found
        is_call = value.arguments is not None
        if Meaning.HISTORY in means and not found.loops and (self._index(value) or -1) < 0:
            lifetime = found.lifetime if is_call and found.histories else min(found.lifetime, Lifetime.UNKNOWN)
            return replace(found, histories=found.histories | {value}, lifetime=lifetime)
        if means[0] is Meaning.SETTING and found.lifetime <= Lifetime.UNKNOWN:
            return replace(found, lifetime=Lifetime.DEPLOY, kind=Kind.DATA, candidates=frozenset())
        if Meaning.INSTRUCTIONS in means and not (is_call and found.lifetime is Lifetime.REQUEST):
            is_element = bool(value.provenance and value.provenance.loop)
            return found.at_most(Lifetime.SESSION if is_element else Lifetime.UNKNOWN, Kind.INSTRUCTIONS)
        if found.lifetime is Lifetime.UNKNOWN and any(map(is_a_partys_id, names)):
            own = Evidence(Lifetime.SESSION, Kind.DATA, value, f"`{names[-1]}`", grade=Grade.SUGGESTED)
            return replace(own, parameters=found.parameters, loops=found.loops)
        if Meaning.IDENTITY in means or Meaning.SETTING in means:
            return found.at_most(Lifetime.SESSION, Kind.UNKNOWN if found.kind is Kind.INSTRUCTIONS else None)
        if Meaning.QUESTION in means and found.lifetime is Lifetime.UNKNOWN and not found.histories:
            is_given = value.provenance is not None and value.provenance.cause == "parameter"
            is_part_of_given = not is_call and not found.loops and meaning(value.name) is Meaning.QUESTION
            is_from_given = bool(found.candidates) and (is_part_of_given or any(map(is_surely_a_question, names)))
            if is_given or is_from_given or any(map(is_latest_question, names)):
                return replace(self._as_question(value, found), grade=Grade.SUGGESTED)
        return found


def _inside(value: Value) -> Iterable[Value]:
    """What a value that is not itself unknown is made of."""
    match value:
        case Concat():
            return value.parts
        case Placed():
            return [value.value]
        case Repeat():
            return filter(None, [value.value, value.loop.over])
        case Choice():
            return [value.yes, value.no]
        case Test():
            return [value.guard.cond.subject]
        case Items():
            items = value.items[:_MAX_INSIDE]
            sources = (each.over for item in items for each in item.entries if isinstance(each, Loop) and each.over)
            return [*(item.value for item in items), *sources]
        case Table():
            return [*list(value.entries.values())[:_MAX_INSIDE], *(item.value for item in value.rest[:_MAX_INSIDE])]
        case Instance():
            return [value.unknown] if value.unknown else list(value.attributes.values())[:_MAX_INSIDE]
    return ()


def _is_digest(value: Unknown) -> bool:
    """A hash, or a piece of one, is as fresh as what was hashed, whatever it is called."""
    whole = value.owner if value.operator == "[:n]" and value.owner else value
    return whole.path.startswith("hashlib.")
