"""CrewAI: each task of a crew is a request, made of its agent's and its own fields."""

import posixpath
import re

from msgspec.structs import replace

from promptlint.index.module import Module
from promptlint.interpreter import classes, containers, loops, strings
from promptlint.interpreter.logic import truth
from promptlint.interpreter.models.files import read_text
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import concat, literal, place
from promptlint.interpreter.times import formatted_lifetime
from promptlint.interpreter.values import (
    FALSE,
    NONE,
    Arguments,
    Const,
    Instance,
    Items,
    Method,
    Unknown,
    Value,
    items_of,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.requests.client import Call, Client, Prepared, Sending, Trigger, unpacked
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import message
from promptlint.source import ir
from promptlint.source.site import Site

_FIELD = re.compile(r"\{([A-Za-z_][\w-]*)\}")
_CONFIGURED = ("agents_config", "tasks_config")
_KICKOFFS = ("kickoff", "kickoff_async", "akickoff")
_SYSTEM = ("You are ", "role", ". ", "backstory", "\nYour personal goal is: ", "goal")
_TASK = (
    "\nCurrent Task: ",
    "description",
    "\n\nThis is the expected criteria for your final answer: ",
    "expected_output",
)


def _written(vm: Interpreter, layout: tuple[str, ...], fields: Arguments, inputs: Arguments) -> Value:
    """CrewAI's own words and the user's fields in turn, with the `{inputs}` of the kickoff filled in."""

    def filler(found: re.Match[str], here: Site) -> Value:
        hidden = containers.subscript(vm, inputs.splats[0], Const(found[1]), here) if inputs.splats else None
        value = inputs.get(None, found[1]) or hidden or Unknown(found[1], here)
        return place(vm, value, here, inputs.sites.get(found[1]))

    parts: list[Value] = []
    for words, name in zip(layout[::2], layout[1::2], strict=True):
        text = fields.get(None, name) or Unknown(name, fields.site)
        parts += [Const(words), strings.fill(vm, text, _FIELD, filler, fields.site)]
    return concat(parts, fields.site)


class Member(Agent):
    RUNS = _KICKOFFS

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        system = _written(vm, _SYSTEM, given, run)
        if truth(vm, vm.resolve(given.get(None, "inject_date") or FALSE)) is True:
            lifetime = formatted_lifetime(literal(vm, given.get(None, "date_format")) or "%d")
            date = vm.made(Kind.CLOCK, lifetime, "the time that `inject_date` adds", self.site_of("date_format"))
            system = concat([system, Const("\n\nCurrent Date: "), date], site)
        sending.system, sending.sites["system"] = system, self.site_of("backstory")
        sending.tools, sending.adds_markers = given.get(None, "tools"), True
        sending.messages, sending.takes_text = run.get(0, "messages"), True
        return sending


class Task(Prepared):
    def perform(self, vm: Interpreter, inputs: Arguments, assumed: bool = False) -> Value:
        self.use(vm)
        asked = message(vm, "user", _written(vm, _TASK, self.given, inputs), self.given.site)
        run = replace(inputs, positional=[Items([asked], vm.context, inputs.site)])

        def by(agent: Value) -> Value:
            known = agent if isinstance(agent, Member) else Member(given=Arguments(self.given.site), born=self.born)
            return known.run(vm, run, assumed)

        return vm.each(self.given.get(None, "agent") or NONE, by)

    def assume(self, vm: Interpreter) -> None:
        self.perform(vm, Arguments(self.given.site), assumed=True)


class Crew(Prepared):
    tasks: Value

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        site, given = arguments.site, arguments.get(0, "inputs")
        if name.startswith("kickoff_for_each") and given:
            return loops.mapped(vm, Method(self, "kickoff"), given, site)
        if name not in _KICKOFFS:
            return None
        inputs = unpacked(vm, site, given)
        for item in containers.elements(vm, self.tasks, site):
            if isinstance(task := vm.resolve(item.value), Task):
                task.perform(vm, inputs)
        return vm.made(Kind.DATA, Lifetime.REQUEST, "the crew's result", site)


def _own_crew(vm: Interpreter, site: Site) -> Instance | None:
    """An object of the `@CrewBase` class that a call is written in."""
    module = site.file
    assert isinstance(module, Module)
    around = next((each for each in module.statements_at(site.start) if each.keyword == "class"), None)
    if around is None or not around.is_decorated("CrewBase"):
        return None
    return classes.any_instance(vm, classes.class_at(vm, around), Unknown("self", around))


def _spelled(code: Site | None) -> str:
    return ir.dotted(code) if isinstance(code, ir.Expr) else ""


def _configured(vm: Interpreter, given: Arguments) -> Arguments:
    """A constructor's arguments, with those that `config=` takes from a `@CrewBase` class's YAML file."""
    site, config, crew = given.site, given.get(None, "config"), _own_crew(vm, given.site)
    entry = given.sites.get("config")
    table = _spelled(getattr(entry, "owner", None)).removeprefix("self.")
    if crew and isinstance(entry, ir.Subscript) and isinstance(entry.index, ir.Literal) and table in _CONFIGURED:
        declared = classes.member(vm, crew.cls, table)
        name = literal(vm, declared[0]) if declared else f"config/{table.partition('_')[0]}.yaml"
        if name:
            text = read_text(vm, Const(posixpath.join(posixpath.dirname(site.file.path), name), site), site)
            loaded = vm.call(Unknown("safe_load", site, path="yaml.safe_load"), Arguments(site, [text]))
            config = containers.subscript(vm, loaded, Const(entry.index.value), site)
    fields = unpacked(vm, site, config)
    if crew and (agent := literal(vm, fields.get(None, "agent"))):
        fields.keywords["agent"] = vm.call_method(crew, agent, Arguments(site))
    return replace(given, keywords=fields.keywords | given.keywords, sites=fields.sites | given.sites)


def _tasks(vm: Interpreter, given: Arguments) -> Value:
    crew, site = _own_crew(vm, given.site), given.site
    if not crew or _spelled(given.sites.get("tasks")) != "self.tasks":
        return given.get(None, "tasks") or NONE
    methods = crew.cls.members.module.block(crew.cls.definition)
    names = [each.name for each in methods if each.is_decorated("task")]
    return items_of([vm.call_method(crew, name, Arguments(site)) for name in names], vm.context, site)


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name == "Agent":
        return Member(given=_configured(vm, given), born=vm.context).announce(vm)
    if name == "Task":
        return Task(given=_configured(vm, given), born=vm.context).announce(vm)
    return Crew(_tasks(vm, given), given=given, born=vm.context) if name == "Crew" else None


CLIENT = Client(
    packages=("crewai",),
    sends=(Trigger("*kickoff", r"(?:crew(?:\(\))?|agent)\.a?kickoff(?:_for_each)?(?:_async)?\("),),
    builds=(
        Trigger("crewai", r"(?:Agent|Task)\((?<!\wAgent\()(?<!\wTask\()", ("backstory", "expected_output", "CrewBase")),
    ),
    on_call=_on_call,
)
