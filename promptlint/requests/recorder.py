"""Watches one evaluation, and collects its requests."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from promptlint.config import Config
from promptlint.index.layout import stem_of
from promptlint.index.outline import Statement
from promptlint.interpreter import calls, containers
from promptlint.interpreter.models.templates import own_template
from promptlint.interpreter.state import OVER_THE_LIMIT, Exhausted
from promptlint.interpreter.values import Arguments, ClassValue, Closure, Context, Item, Items, Unknown, Value
from promptlint.prompt import Lifetime
from promptlint.requests import unsent
from promptlint.requests.assembly import Assembled, Covered, assemble
from promptlint.requests.client import Call, Prepared, Sending, all_clients, send
from promptlint.requests.triggers import Triggers
from promptlint.requests.visibility import opaque
from promptlint.source import ir
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

Candidate = tuple[Context, Callable[[], Sending | None]]  # a prompt, perhaps, and where it was


class Recorder:
    def __init__(self, config: Config, triggers: Triggers) -> None:
        self.config = config
        self.triggers = triggers
        self.clients = all_clients()
        self.packages = frozenset(package for client in self.clients for package in client.packages)
        self.found: list[
            tuple[Assembled, tuple[Statement | ir.Function, ...]]
        ] = []  # each with the functions that led to it
        self.returns_prompt = False
        self._covered = Covered(set(), set())
        self._prepared: list[Prepared] = []
        self._handed: dict[tuple[Site, tuple[object, ...]], Candidate] = {}
        self._kept: dict[object, tuple[str, Value, Site, Context, unsent.Holder]] = {}
        self._built: list[Candidate] = []

    def record(self, vm: "Interpreter", sending: Sending) -> None:
        if vm.quiet:
            return
        through = tuple(call.function for call in vm.context.calls)
        with vm.own_limit():
            try:
                found = vm.quietly(vm.context, lambda: assemble(vm, sending, self.config, self._covered))
            except (Exhausted, RecursionError):
                found = [Assembled(opaque(sending.site, OVER_THE_LIMIT))]
        self.found += [(each, through) for each in found]

    def prepared(self, vm: "Interpreter", holder: Prepared) -> None:
        if not vm.quiet:
            self._prepared.append(holder)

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

    def handed_on(self, vm: "Interpreter", arguments: Arguments, surely: bool = False) -> None:
        if not vm.quiet:
            look = partial(unsent.from_arguments, vm, calls.frozen(vm, arguments), surely)
            self._handed.setdefault((arguments.site, vm.context.calls), (vm.context, look))

    def kept(self, vm: "Interpreter", name: str, value: Value, site: Site) -> None:
        if not vm.quiet:
            self._kept[site if name.endswith("()") else name] = (
                name,
                value,
                site,
                vm.context,
                unsent.holder_of(vm, site),
            )

    def built(self, vm: "Interpreter", value: Value, site: Site) -> None:
        self._built.append((vm.context, partial(unsent.from_text, vm, self.triggers, value, site)))

    def finish(self, vm: "Interpreter") -> None:
        """Record the prompts that were built and not seen to be sent. The latest view of one is the fullest."""
        for holder in reversed(self._prepared):  # a later one may wrap an earlier one
            if not holder.used:
                # Whoever uses it does so later, and many times.
                is_script, vm.frame_is_script = vm.frame_is_script, False
                vm.at(replace(holder.born, cap=Lifetime.REQUEST), partial(holder.assume, vm))
                vm.frame_is_script = is_script
                self.returns_prompt |= any(vm.peek(value) is holder for _, value, *_ in self._kept.values())
        for candidate in reversed(self._handed.values()):
            self._record_if_any(vm, *candidate)
        for name, value, site, context, owner in list(self._kept.values()):
            is_prompt = self._record_if_any(vm, context, partial(unsent.from_kept, vm, name, value, site, owner))
            if name.endswith("()") and not self.returns_prompt:
                self.returns_prompt = is_prompt or bool(
                    vm.quietly(context, partial(unsent.from_text, vm, self.triggers, value, site))
                )
        for record in [each for each in vm.records if len(each.born.calls) < 2]:
            for look in (unsent.from_lone_message, unsent.from_schema):
                self._record_if_any(vm, record.born, partial(look, vm, record, record.site))
        for candidate in reversed(self._built):
            self._record_if_any(vm, *candidate)

    def _record_if_any(self, vm: "Interpreter", context: Context, look: Callable[[], Sending | None]) -> bool:
        if sending := vm.quietly(context, look):
            vm.at(context, partial(self.record, vm, sending))
        return sending is not None
