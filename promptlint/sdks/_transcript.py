"""A library's object that collects the messages of one conversation."""

import re

from promptlint.interpreter import containers
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Item, Items, Table, Value
from promptlint.requests.client import Call, Prepared, Sending, send
from promptlint.sdks._conversations import earlier_turns, message
from promptlint.source.site import Site

_ADDS = re.compile(r"add_(system|developer|user|assistant|tool)_message")


class Transcript(Prepared):
    messages: Items
    has_earlier_turns: bool = False

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        site, given = arguments.site, arguments.get(0, "message", "content")
        if given and (by_role := _ADDS.fullmatch(name)):
            new = message(vm, by_role[1], given, site)
        elif name == "add_message" and "role" in arguments.keywords:
            new = Item(Table(dict(arguments.keywords.items()), vm.context, site, sites=dict(arguments.sites)))
        elif given and name in ("add_message", "append"):
            new = Item(given)
        else:
            return None
        if not self.has_earlier_turns and (earlier := earlier_turns(vm, self.born, site)):
            self.has_earlier_turns = True
            self.messages.items += earlier
        containers.add(vm, self.messages, [new])
        return self

    def attribute(self, vm: Interpreter, name: str, site: Site) -> Value | None:
        return self.messages if name in ("messages", "items") else None

    def plain(self, vm: Interpreter) -> Value:
        return self.messages

    def assume(self, vm: Interpreter) -> None:
        if self.messages.items:
            send(vm, Sending(site=self.given.site, messages=self.messages, assumed=True))


def opening(call: Call) -> Items:
    """The messages that a transcript's constructor is given."""
    vm, given, site = call.vm, call.arguments, call.arguments.site
    system = given.get(None, "system_message")
    items = containers.elements(vm, given.get(None, "messages", "items") or NONE, site)
    return Items([*([message(vm, "system", system, site)] if system else []), *items], vm.context, site)
