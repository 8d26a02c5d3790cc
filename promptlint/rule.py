"""The API that rules are written against, and the run that turns their faults into findings."""

import pkgutil
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from promptlint.caching.witness import Doubt, Witness
from promptlint.config import Config
from promptlint.prompt import Finding, Hole, Inventory, Kind, Origin, Repair, Request, Severity, Span, Step, Tokens

MAX_TRACE_STEPS = 8
WORST_FIRST: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Fault:
    """What a rule sees in one request. Faults with one span become one finding, however many requests show them."""

    witness: Witness
    severity: Severity
    span: Span
    message: str
    help: str
    label: str = ""
    steps: Sequence[Step] = ()  # from the origin on; the way to the request is added
    related: Sequence[Step] = ()  # other places that this fault stands for, which get no finding of their own
    tokens: Tokens | None = None
    notes: Sequence[str] = ()
    repair: Repair | None = None
    origin: Origin | None = None  # of the value at fault: one `format` call can place several
    doubts: Sequence[Doubt] | None = None  # its claims that are not shown; by default, the request's


RequestCheck = Callable[[Witness], Iterable[Fault]]
ProjectCheck = Callable[[Sequence[Witness]], Iterable[Fault]]


@dataclass(frozen=True)
class Rule:
    """A named check. Its summary is its module's docstring, and its page is the Markdown file beside that module."""

    name: str
    rank: int  # where several rules fit one fault, the lowest rank reports it
    module: str
    check: ProjectCheck | None = None  # None for a rule that is not about requests

    @property
    def summary(self) -> str:
        return (import_module(self.module).__doc__ or self.name).strip().splitlines()[0]

    @property
    def page_path(self) -> Path:
        return Path(import_module(self.module).__file__ or "").with_suffix(".md")

    @property
    def page(self) -> str:
        """The page for readers, without the marks that make its examples run as tests."""
        if not self.page_path.is_file():
            return f"# {self.name}\n\n{self.summary}\n"
        text = re.sub(r"  # expect: .*", "  # <- reported", self.page_path.read_text("utf-8"))
        return re.sub(r"<<TEXT (\d+)[ \w]*>>", r"[\1 tokens of fixed text]", text)


def project_rule(name: str, *, rank: int = 1000) -> Callable[[ProjectCheck], Rule]:
    """Declare a rule that compares a project's requests with each other."""
    return lambda check: Rule(name, rank, check.__module__, check)


def rule(name: str, *, rank: int = 1000) -> Callable[[RequestCheck], Rule]:
    """Declare a rule that looks at one request at a time."""

    def declare(check: RequestCheck) -> Rule:
        return Rule(name, rank, check.__module__, lambda witnesses: (f for one in witnesses for f in check(one)))

    return declare


def story(hole: Hole) -> tuple[Step, ...]:
    """The steps from a value's origin to its place in the prompt."""
    kind = hole.origin.kind
    verb = (
        "is read"
        if kind is Kind.CLOCK
        else "is made"
        if kind.is_generated
        else "arises"
        if kind.is_order
        else "comes from"
    )
    born = Step(hole.origin.span, f"{hole.origin.description} {verb} here")
    if any(step.span == hole.span for step in hole.trace):
        return (born, *hole.trace)
    return (born, *hole.trace, Step(hole.span, "it enters the request here"))


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule in the modules and packages that the `promptlint.rules` entry points name, by rank."""
    rules = [
        value
        for entry in entry_points(group="promptlint.rules")
        for module in _modules(import_module(entry.module))
        for value in vars(module).values()
        if isinstance(value, Rule)
    ]
    return {found.name: found for found in sorted(rules, key=lambda found: (found.rank, found.name))}


def _modules(top: ModuleType) -> Iterator[ModuleType]:
    yield top
    for child in pkgutil.iter_modules(getattr(top, "__path__", [])):
        yield import_module(f"{top.__name__}.{child.name}")


def run_rules(inventory: Inventory, config: Config, selected: Collection[str] | None = None) -> list[Finding]:
    """One finding for each fault, in the order of their places."""
    witnesses = witnesses_of(inventory, config)
    # Unselected rules run too: ignoring a rule must not bring its faults back under another name.
    faults = [(found, fault) for found in all_rules().values() if found.check for fault in found.check(witnesses)]
    findings = [_finding(*pair) for pair in _worst_of_each(faults) if selected is None or pair[0].name in selected]
    return sorted(findings, key=lambda finding: (finding.span, finding.rule, finding.message))


def witnesses_of(inventory: Inventory, config: Config) -> list[Witness]:
    """One for each request that can be seen into, but for an assumed one that a real request shows in full."""
    requests = [
        request for request in inventory.requests if request.blocks or request.parameters or request.retokenized
    ]
    real_by_place: dict[Span | None, list[set[Span | None]]] = {}
    for request in requests:
        if not request.assumed and request.status != "opaque":
            places = _places(request)
            for place in places:
                real_by_place.setdefault(place, []).append(places)

    def is_shown(places: set[Span | None]) -> bool:
        candidates = min((real_by_place.get(place, []) for place in places), key=len, default=[])
        return any(places <= real for real in candidates)

    distinct = (request for request in requests if not (request.assumed and is_shown(_places(request))))
    return [Witness(request, config, inventory.sets_markers_for(request)) for request in distinct]


def spans_of(request: Request) -> Iterator[Span]:
    """Everywhere that a request is built or sent."""
    yield request.span
    yield from (step.span for step in request.callers)
    yield from (part.span for block in request.blocks for part in block.parts if part.span)
    for hole in request.holes():
        yield hole.origin.span
        yield from (step.span for step in hole.trace)


def _places(request: Request) -> set[Span | None]:
    """Where a request's parts come from. `None` stands for any history."""
    places: set[Span | None] = set()
    for block in request.blocks:
        places |= {None} if block.is_history else {part.span for part in block.parts if part.span}
        places |= {item.span for item in block.markers} | {item.span for item in block.rewrites}
    return places


def _worst_of_each(faults: list[tuple[Rule, Fault]]) -> Iterator[tuple[Rule, Fault]]:
    def badness(pair: tuple[Rule, Fault]) -> tuple[int, int, bool, int]:
        found, fault = pair
        loss = fault.tokens.lost if fault.tokens else 0
        return WORST_FIRST.index(fault.severity), found.rank, fault.witness.request.assumed, -loss

    owners: dict[Span, Fault] = {}
    reported: set[tuple[Span, Origin | None]] = set()
    for found, fault in sorted(faults, key=badness):
        owner = owners.setdefault(fault.span, fault)
        shares_span = owner.witness is fault.witness and owner.span == fault.span and owner.origin and fault.origin
        if (owner is fault or shares_span) and (fault.span, fault.origin) not in reported:
            reported.add((fault.span, fault.origin))
            for step in fault.related:
                owners.setdefault(step.span, fault)
            yield found, fault


def _finding(found: Rule, fault: Fault) -> Finding:
    return Finding(
        found.name,
        fault.severity,
        fault.message,
        fault.help,
        fault.span,
        fault.label,
        _trace(fault),
        fault.tokens,
        (*fault.notes, *(fault.witness.caveats(fault.tokens) if fault.tokens else ())),
        _safe_repair(fault),
        tuple(doubt.claim for doubt in (fault.witness.doubts if fault.doubts is None else fault.doubts)),
    )


def _safe_repair(fault: Fault) -> Repair | None:
    """Only modules are rewritten. Sorting is free, but a marker makes writes cost more, so it needs a shown loss."""
    repair = fault.repair
    if repair and repair.span.path.endswith(".py") and (repair.kind == "sort" or fault.severity != "info"):
        return repair
    return None


def _trace(fault: Fault) -> tuple[Step, ...]:
    """The steps that fit: the origin and the fault's own place always, then the ends of the story, then callers."""
    request = fault.witness.request
    steps, related = list(fault.steps), list(fault.related)
    # The calls that lead to where the value is made are not on its way to the request.
    visited = {(step.span.path, step.span.scope) for step in steps}
    entered = [index for index, call in enumerate(request.callers) if (call.span.path, call.span.scope) in visited]
    callers = request.callers[max(entered, default=0) :]
    own = [step for step in steps if step.span == fault.span]
    ends_first = [step for pair in zip(steps, reversed(steps), strict=True) for step in pair]
    wanted = [*steps[:1], *own[:1], *related[-1:], *ends_first, *related, *callers]
    by_line: dict[tuple[str, int, int], Step] = {}
    for step in wanted:
        by_line.setdefault((step.span.path, step.span.cell, step.span.line), step)
    kept = set(list(dict.fromkeys([*wanted[:1], *own[:1], *by_line.values()]))[: MAX_TRACE_STEPS - 1])
    if request.assumed:
        last = "the prompt is handed on here; its way to a model was not followed"
    else:
        last = f"sent here to {request.model}" if request.model else "sent here"
    in_order = dict.fromkeys([*steps, *related, *callers])
    return (*(step for step in in_order if step in kept), Step(request.span, last))
