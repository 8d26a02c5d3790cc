"""A function of the project whose result a library sends, such as a server's list of tools."""

from collections.abc import Callable

from promptlint.index.slicing import Aim
from promptlint.interpreter import entry, functions
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import Closure, Value
from promptlint.prompt import Lifetime
from promptlint.requests.client import Call, Prepared, Sending, send


class Handler(Prepared):
    function: Closure
    sending: Callable[[Value], Sending | None]  # what the library makes of its result
    lasts: Lifetime  # how long the library keeps that result

    def assume(self, vm: Interpreter) -> None:
        def result() -> Value:
            return vm.resolve(
                functions.run(vm, self.function, entry.unknown_arguments(vm, self.function), Aim(result=True))
            )

        if sending := self.sending(vm.quietly(vm.context.capped(self.lasts), result)):
            send(vm, sending)


def handle(call: Call, sending: Callable[[Value], Sending | None], lasts: Lifetime = Lifetime.REQUEST) -> None:
    """Take the function that makes this call for a handler, once."""
    vm, function = call.vm, call.vm.frame.function
    if function and not vm.quiet and not vm.context.calls and (Handler, function.definition) not in vm.memo:
        handler = Handler(function, sending, lasts, given=call.arguments, born=vm.root)
        vm.memo[Handler, function.definition] = handler.announce(vm)
