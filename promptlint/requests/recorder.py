"""Watches one evaluation, and collects its requests."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.config import Config
from promptlint.interpreter import containers, following
from promptlint.interpreter.models.templates import own_template
from promptlint.interpreter.state import FUEL, OUT_OF_STEPS, STEPS, Exhausted
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    ClassValue,
    Closure,
    Context,
    Instance,
    Item,
    Items,
    Table,
    Unknown,
    Value,
)
from promptlint.lifetimes.analysis import LifetimeAnalysis
from promptlint.prompt import Lifetime, Request, Text
from promptlint.requests import fallback
from promptlint.requests.assembly import Assembled, assemble
from promptlint.requests.client import Call, Prepared, Sending, all_clients, send
from promptlint.requests.triggers import Triggers
from promptlint.requests.visibility import opaque
from promptlint.source import ir
from promptlint.source.layout import stem_of
from promptlint.source.module import Module
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_REQUEST_STEPS = 400  # what a request costs the call that is being followed
_MUCH_TEXT = 1000  # characters
MAX_REQUESTS = 60  # for one function: past this its budget would be multiplied without end


def _has_much_to_cache(request: Request) -> bool:
    size = sum(len(part.text) for block in request.blocks for part in block.parts if isinstance(part, Text))
    has_history = any(block.is_history for block in request.blocks)
    return size >= _MUCH_TEXT or any(block.markers for block in request.blocks) or (has_history and size > 0)


class Recorder:
    def __init__(self, config: Config, triggers: Triggers) -> None:
        self.config = config
        self.triggers = triggers
        self.clients = all_clients()
        self.packages = frozenset(package for client in self.clients for package in client.packages)
        self.found: list[tuple[Assembled, tuple[ir.Stmt, ...]]] = []  # each with the functions that led to it
        self.returns_prompt = False
        self.relays = False  # it hands its parameters to a function that sends them
        self._names = frozenset(name for client in self.clients for name in client.calls) | triggers.senders
        self._contents: set[tuple[object, ...]] = set()
        self._handed: set[Site] = set()
        self._prepared: list[Prepared] = []
        self._kept: dict[object, tuple[str, Value, Site, Context]] = {}

    def wants(self, name: str) -> bool:
        return name in self._names or name.endswith(("Message", "SystemContent", "SystemPromptPart"))

    def sends_at(self, module: Module) -> list[int]:
        return self.triggers.sends_at(module)

    def seeds(self, module: Module) -> list[int]:
        return self.triggers.seeds(module)

    def record(self, vm: "Interpreter", sending: Sending) -> None:
        if vm.quiet or len(self.found) >= MAX_REQUESTS:
            return
        budget, vm.steps, vm.fuel = (vm.steps, vm.fuel), STEPS, FUEL
        through = tuple(call.function for call in vm.context.calls)
        try:
            found = vm.quietly(vm.context, lambda: list(assemble(vm, sending, self.config)))
        except (Exhausted, RecursionError):
            found = [] if sending.assumed else [Assembled(opaque(sending.site, OUT_OF_STEPS))]
        self.found += [(each, through) for each in found]
        # Each request is paid for in part, so that many costly ones can't add up without end.
        vm.steps, vm.fuel = budget[0] - _REQUEST_STEPS * len(found) * bool(through), budget[1] - (FUEL - vm.fuel) // 4

    def prepared(self, vm: "Interpreter", holder: Prepared) -> None:
        if not vm.quiet:
            self._prepared.append(holder)
            self._handed.add(holder.given.site)

    def library_call(self, vm: "Interpreter", callee: Unknown, arguments: Arguments) -> Value | None:
        call = Call(vm, callee, arguments)
        for client in self.clients:
            is_theirs = callee.name in client.calls or call.package in client.packages or "*" in client.packages
            if is_theirs and (result := client.on_call(call)):
                return result
        return None

    def project_call(self, vm: "Interpreter", callee: Closure, arguments: dict[str, Value], site: Site) -> Value | None:
        if callee.definition.name not in self.triggers.senders:
            return None
        definition = callee.definition
        qualified = f".{stem_of(definition.file.path).replace('/', '.')}.{definition.span.scope}"
        sender = next((each for name, each in self.config.senders.items() if qualified.endswith(f".{name}")), None)
        if sender is None:
            return None
        names = (sender.system, sender.messages, sender.prompt, sender.tools, sender.model)
        system, history, prompt, tools, model = (arguments.get(name or "") for name in names)
        items = [*(containers.elements(vm, history, site) if history else []), *([Item(prompt)] if prompt else [])]
        messages = Items(items, vm.context, site)
        return send(
            vm, Sending(site=site, platform=sender.platform, system=system, messages=messages, tools=tools, model=model)
        )

    def project_class(self, vm: "Interpreter", cls: ClassValue, arguments: Arguments) -> Value | None:
        return own_template(vm, cls, arguments)

    def handed_on(self, vm: "Interpreter", name: str, arguments: Arguments, surely: bool = False) -> bool | None:
        if vm.quiet or arguments.site in self._handed or name in ("append", "extend", "insert"):
            return None
        sending = vm.quietly(vm.context, partial(fallback.from_arguments, vm, arguments, surely))
        if sending is None:
            return None
        self._handed.add(arguments.site)
        lists = [each for each in vm.options(sending.messages or NONE) if isinstance(each, Items)]
        contents = (sending.system, len(vm.stores), *(item.value for each in lists for item in each.items))
        if contents in self._contents:
            return False  # nothing more than when it was last handed on
        self._contents.add(contents)
        count = len(self.found)
        self.record(vm, sending)
        return any(_has_much_to_cache(each.request) for each, _ in self.found[count:])

    def relayed(self, vm: "Interpreter", arguments: Arguments) -> None:
        analysis = LifetimeAnalysis(vm, {})
        prompts = [value for value in arguments.values() if following.is_prompt(vm, value)] or arguments.values()[:1]
        self.relays = self.relays or any(analysis.of(value).parameters for value in (*prompts, *arguments.splats))

    def kept(self, vm: "Interpreter", name: str, value: Value, site: Site) -> None:
        if not vm.quiet:
            self._kept[site if name.endswith("()") else name] = (name, value, site, vm.context)

    def finish(self, vm: "Interpreter") -> None:
        """Record the prompts that the function built and did not send."""
        for holder in reversed(self._prepared):  # a later one may wrap an earlier one
            if not holder.used:
                # Whoever uses it does so later, and many times.
                is_script, vm.frame_is_script = vm.frame_is_script, False
                vm.at(replace(holder.born, cap=Lifetime.REQUEST), partial(holder.assume, vm))
                vm.frame_is_script = is_script
                self.returns_prompt |= any(vm.peek(value) is holder for _, value, *_ in self._kept.values())
        for name, value, site, context in list(self._kept.values()):
            if self._record_if_any(vm, context, partial(fallback.from_kept, vm, name, value, site)):
                self.returns_prompt = self.returns_prompt or name.endswith("()")
        seen = {block.span for each, _ in self.found for block in each.request.blocks}
        for record in [each for each in vm.records if len(each.born.calls) < 2]:
            if fallback.is_about_prompts(record.site) and self._content_site(record).span not in seen:
                self._record_if_any(vm, record.born, partial(fallback.from_lone_message, vm, record, record.site))

    def _record_if_any(self, vm: "Interpreter", context: Context, look: Callable[[], Sending | None]) -> bool:
        if sending := vm.quietly(context, look):
            vm.at(context, partial(self.record, vm, sending))
        return sending is not None

    @staticmethod
    def _content_site(record: Table | Instance) -> Site:
        return record.sites.get("content", record.site) if isinstance(record, Table) else record.site
