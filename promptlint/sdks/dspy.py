"""DSPy: a signature's instructions are the system text, and its inputs make the user's message, in their order."""

import re

from msgspec.structs import replace

from promptlint.interpreter import classes
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import concat, literal, place
from promptlint.interpreter.values import Arguments, ClassValue, Const, Native, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.requests.statements import top_level
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import some_question, turn
from promptlint.sdks._models import is_on
from promptlint.source import ir

_MODULES = ("Predict", "ChainOfThought", "ReAct")
_FIELD = re.compile(r"(?:^|,)\s*(\w+)")


class Signature(Native):
    fields: list[str]  # empty where their order can't be seen
    instructions: Value | None = None

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        return replace(self, instructions=arguments.get(0, "instructions")) if name == "with_instructions" else None


def _signature(vm: Interpreter, given: Value | None) -> Signature:
    known = given and vm.resolve(given)
    if isinstance(known, ClassValue):
        return Signature(classes.field_names(vm, known))
    return known if isinstance(known, Signature) else Signature(_FIELD.findall(literal(vm, known) or ""))


def _configured_model(vm: Interpreter) -> Value | None:
    """What the module in hand passes to `dspy.configure` at its top level."""
    for statement in top_level(vm.frame.namespace.module):
        match statement:
            case ir.Evaluate(value=ir.Call(callee=ir.Attribute(name="configure"), keywords=keywords)):
                return next((vm.evaluate(value) for name, value in keywords if name == "lm"), None)
    return None


class Predictor(Agent):
    RUNS = ("", "forward", "acall", "aforward")

    lm: Value | None

    def model(self, run: Arguments) -> Value | None:
        return run.get(None, "lm") or self.given.get(None, "lm") or self.lm

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, signature = run.site, _signature(vm, self.given.get(0, "signature"))
        parts: list[Value] = []
        for name in filter(run.keywords.__contains__, signature.fields):
            value = place(vm, run.keywords[name], run.sites.get(name, site))
            parts += [Const(f"<{name}>\n"), value, Const(f"\n</{name}>\n\n")]
        sending.system, sending.library = signature.instructions, "dspy"
        sending.messages = turn(vm, None, concat(parts, site) if parts else some_question(site), site)
        sending.adds_markers = is_on(vm, sending, "prompt_cache", "cache_control_injection_points")
        return sending


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if name == "with_instructions" and not call.package:  # of the project's own subclass
        return Signature([], given.get(0, "instructions"))
    if name in ("Signature", "make_signature"):
        return replace(_signature(vm, given.get(0, "signature")), instructions=given.get(1, "instructions"))
    return Predictor(_configured_model(vm), given=given, born=vm.context).announce(vm) if name in _MODULES else None


CLIENT = Client(
    packages=("dspy",),
    calls=("with_instructions",),
    sends=(Trigger("dspy", r"[\w)]\((?=\s*\w+=)", _MODULES),),
    builds=(Trigger("dspy", rf"(?:{'|'.join(_MODULES)})\("),),
    on_call=_on_call,
)
