"""Judges a function that writes markers on its own: it is given a made-up conversation, and the markers are counted."""

from collections.abc import Iterator

from promptlint.config import Config
from promptlint.hints import Meaning, meaning, names_a_system_prompt, suggests
from promptlint.index.graph import parameters_for
from promptlint.index.module import Module, module_of
from promptlint.index.outline import Statement
from promptlint.index.results import Results
from promptlint.index.slicing import Aim
from promptlint.interpreter import entry, functions
from promptlint.interpreter.scopes import Variables
from promptlint.interpreter.state import Interpreter, Store
from promptlint.interpreter.values import (
    MISSING,
    Arguments,
    Const,
    Entry,
    Guard,
    Items,
    Table,
    Unknown,
    Value,
    constant,
    items_of,
)
from promptlint.prompt import MARKERS, Block, Hole, Kind, Lifetime, Marker, Origin, Request
from promptlint.prompt.request import LostMarker
from promptlint.requests.recorder import Recorder
from promptlint.requests.scenarios import Scenario
from promptlint.requests.triggers import Triggers
from promptlint.source.site import Site

_TURNS = 12
_MOST_MARKERS = 4
_CLAUDES_MARKERS = ("cache_control", "cachePoint")  # OpenAI takes any number, and needs none
_BODY_METHOD = "_get_request_payload"  # LangChain's chat models send what it returns
_SENT_FIRST = ("tools", "system")
_REASON = "only its markers were checked, on a made-up conversation"


class _WithDefaults(Interpreter):
    """Takes a number, or a switch that is on, at its default."""

    def peek(self, value: Value) -> Value:
        value = super().peek(value)
        default = self.resolve(value.default) if type(value) is Unknown and value.default else None
        return default if default and constant(default, int) else value


class _Framework(Recorder):
    def library_call(self, vm: Interpreter, callee: Unknown, arguments: Arguments) -> Value | None:
        is_body = callee.path == f"super.{_BODY_METHOD}"
        return _made_up(vm, "body", arguments.site) if is_body else super().library_call(vm, callee, arguments)


def in_module(module: Module) -> list[Statement]:
    """The functions that set a marker, and those of the same file that call one of them."""
    setting = (
        module.outermost_function(statement.start)
        for dialect in _CLAUDES_MARKERS
        for statement in module.mentions(dialect)
        if statement.facts.changes and dialect in statement.literals
    )
    own = list(dict.fromkeys(filter(None, setting)))
    calls = (statement for function in own for statement in module.mentions(function.name) if not statement.name)
    return list(dict.fromkeys([*own, *filter(None, (module.outermost_function(each.start) for each in calls))]))


def judge(index: Results, config: Config, triggers: Triggers, function: Statement) -> Iterator[Request]:
    module = module_of(function)
    aim = Aim(changed=frozenset(each.name for each in function.parameters), result=True)

    def run(vm: Interpreter, makes_up: bool) -> tuple[Value, Variables]:
        if (closure := entry.function_at(vm, function)) is None:
            return MISSING, {}
        given = entry.unknown_arguments(vm, closure)
        for name, own in given.items():
            if makes_up and type(own) is Unknown and own.default and _is_always_passed(index, function, name):
                own.default = None
        given |= {name: value for name in given if makes_up and (value := _made_up(vm, name, function))}
        return vm.quietly(vm.root, lambda: functions.run(vm, closure, dict(given), aim)), given

    if function.name == _BODY_METHOD or any(_takes_messages(each.name) for each in function.parameters):
        vm: Interpreter = _WithDefaults(index, _Framework(config, triggers), module, {})
        vm.quiet = 1
        result, given = run(vm, makes_up=True)
        markers = _markers_in(vm, result) or _markers_in(vm, Table({**given}, vm.root, function))
        if len(markers) > _MOST_MARKERS and not vm.approximations:
            yield _request(function, tuple(markers))
    body = index.effects.body_of(function)
    if any(change.kind == "trim" for each in body.statements for change in each.facts.changes):
        run(vm := Interpreter(index, Recorder(config, triggers), module, {}), makes_up=False)
        if swept := tuple(_swept(vm)):
            yield _request(function, (), swept)


def _is_always_passed(index: Results, function: Statement, name: str) -> bool:
    """Whether no caller leaves a parameter at its default."""
    keys = [[each.key for each in call.use.arguments or ()] for call in index.graph.callers(function)]
    return bool(keys) and all(any(parameters_for(function, key, True) == [name] for key in each) for each in keys)


def _takes_messages(name: str) -> bool:
    return meaning(name) is Meaning.HISTORY or suggests("body", name)


def _made_up(vm: Interpreter, name: str, site: Site) -> Value | None:
    """A conversation, or a part of its request, for a parameter of this name."""

    def table(**entries: Value) -> Table:
        return Table({**entries}, vm.root, site)

    def text() -> Items:
        return items_of([table(type=Const("text"), text=Const("Some words."))], vm.root, site)

    if meaning(name) is Meaning.HISTORY:
        turns = (table(role=Const("assistant" if n % 2 else "user"), content=text()) for n in range(_TURNS + 1))
        return items_of(turns, vm.root, site)
    if name == "tools":
        return items_of([table(name=Const(each)) for each in ("first", "second")], vm.root, site)
    if suggests("body", name):
        return table(**{key: _made_up(vm, key, site) or MISSING for key in (*_SENT_FIRST, "messages")})
    return text() if names_a_system_prompt(name) else None


def _markers_in(vm: Interpreter, whole: Value) -> list[Marker]:
    """In the order in which they are sent. One that rests on an unknown amount may be left out for the limit."""
    scenario, seen = Scenario(vm), set[Value]()

    def walk(value: Value) -> Iterator[Marker]:
        with scenario.branch():
            if (value := scenario.pick(value)) in seen or any(map(_compares, scenario.path)):
                return
            seen.add(value)
            for item in value.items if isinstance(value, Items) else ():
                with scenario.branch():
                    yield from walk(item.value) if scenario.admits(item.entries, item.value) else ()
            if isinstance(value, Table):
                for key in sorted(value.entries, key=lambda key: (key not in _SENT_FIRST, key != "tools")):
                    yield from marker(value, key) if key in MARKERS else walk(value.entries[key])

    def marker(holder: Table, key: str) -> Iterator[Marker]:
        with scenario.branch():
            if not isinstance(scenario.pick(holder.entries[key]), Const) and not any(map(_compares, scenario.path)):
                dialect = next(each for each in MARKERS if each == key)
                yield Marker(dialect, holder.sites.get(key, holder.site).span, "?", general=True)

    return list(walk(whole))


def _compares(entry: Entry) -> bool:
    """Whether a condition is about an amount, a position or an identity that is not known."""
    if not isinstance(entry, Guard):
        return False
    cond = entry.cond
    is_about_two = bool(getattr(cond.subject, "operator", "")) and getattr(cond.subject, "operator", "") != "[]"
    return any(map(_compares, cond.both)) if cond.both else is_about_two or cond.size > 1


def _swept(vm: Interpreter) -> Iterator[LostMarker]:
    """The last marker that a function sets, if a loop that clears old ones then comes across it."""
    stores = [store for store in vm.stores if store.key in MARKERS]
    last = max((n for n, store in enumerate(stores) if store.value is not MISSING), default=len(stores))
    for clearing in stores[last + 1 :]:
        setting, entries = stores[last], clearing.context.since(stores[last].context)
        is_another_arm = any(isinstance(each, Guard) and each.cond in setting.context.known for each in entries)
        if not is_another_arm and _is_the_same(vm, clearing, setting) and not any(map(_compares, entries)):
            dialect = next(each for each in MARKERS if each == setting.key)
            yield LostMarker(Marker(dialect, setting.site.span), "swept", True)
            return


def _is_the_same(vm: Interpreter, clearing: Store, setting: Store) -> bool:
    target = setting.target
    loop = (
        clearing.target.provenance.loop if isinstance(clearing.target, Unknown) and clearing.target.provenance else None
    )
    is_in_the_list = loop is not None and isinstance(target, Unknown) and loop.over is target.owner
    return is_in_the_list or vm.peek(clearing.target) is vm.peek(target)


def _request(function: Statement, markers: tuple[Marker, ...], lost: tuple[LostMarker, ...] = ()) -> Request:
    span = Site(function.file, function.start, function.arms[0].colon).span
    history = Hole(Origin(Kind.HISTORY, "the conversation so far", span), Lifetime.SESSION, span)
    is_bedrock = any(each.dialect == "cachePoint" for each in (*markers, *(each.marker for each in lost)))
    return Request(
        span,
        (Block("messages", "history", (history,), span, markers=markers),),
        "messages",
        "bedrock" if is_bedrock else "anthropic",
        status="partial",
        reason=_REASON,
        hidden_arguments=True,
        gateway=function.name != _BODY_METHOD,
        lost_markers=lost,
        model_source="unseen",
    )
