"""Which callers of a function have more to show about its requests."""

from collections.abc import Iterator, Set

from promptlint.driver.outcome import Route
from promptlint.driver.starts import lead_to
from promptlint.hints import split, suggests
from promptlint.index.facts import Argument
from promptlint.index.graph import CallGraph, Reference, is_handler, parameters_for
from promptlint.index.module import module_of
from promptlint.index.outline import Statement
from promptlint.index.results import NOTABLE, Holds, Results


def routes_to(results: Results, function: Statement, wanted: Set[str], early: Set[str]) -> Iterator[Route]:
    """The ways from the functions that make an argument. Those that only pass it on are not evaluated themselves.

    Whatever is passed for a `wanted` parameter counts. For an `early` one, only evidence that it changes does.
    """
    todo, seen = [(function, frozenset(wanted), frozenset(early), Route())], set()
    for callee, wanted, early, route in todo:
        if (callee, wanted, early) in seen:
            continue
        seen.add((callee, wanted, early))
        callers = [_as_call(each) for each in sure_callers(results, callee)]
        passed = [(call, _passing(results.graph, callee, call, wanted | early)) for call in callers]
        if wanted and not any(arguments for _, arguments in passed):
            # If nobody passes them, one caller shows what their defaults come to.
            yield from ((lead_to(call, ("*",)), *route) for call in callers[:1])
        for call, arguments in passed:
            whole = _passing(results.graph, callee, call, wanted)
            made, own = (results.of_arguments(call, [each[1:] for each in given]) for given in (arguments, whole))
            caller, lead = call.statement.scope, lead_to(call, tuple(str(each.key) for each in arguments))
            if not arguments:
                continue
            is_shown = (
                bool(made.holds & (NOTABLE | Holds.STAMP))
                or made.is_element
                or (caller is not None and is_handler(caller))
            )
            if is_shown or (whole and (not own.is_plain or not own.parameters)):
                yield (lead, *route)
            elif caller and caller.keyword == "def" and made.parameters - {"self"}:
                todo.append((caller, own.parameters - {"self"}, made.parameters - {"self"}, (lead, *route)))


def sure_callers(results: Results, function: Statement) -> Iterator[Reference]:
    """A method with a one-word name, such as `execute`, may be any library's, unless its caller deals in prompts."""
    for each in results.graph.callers(function):
        is_vague = (
            results.graph.callees(*each).by_name
            and len(split(function.name)) < 2
            and not suggests("asking", function.name)
        )
        if not is_vague or results.slicer.sending.sinks.seeds(module_of(each.statement)):
            yield each


def _as_call(reference: Reference) -> Reference:
    """A function that is handed to another call gets its arguments from that one."""
    statement, use = reference
    around = (call for call in statement.facts.calls() if call.argument_at(use.start)) if use.arguments is None else ()
    return Reference(statement, min(around, key=lambda call: call.end - call.start, default=use))


def _passing(graph: CallGraph, function: Statement, call: Reference, names: Set[str]) -> list[Argument]:
    callees, arguments = graph.callees(*call), call.use.arguments or []
    if function not in callees.functions:
        return arguments if names else []
    return [each for each in arguments if not names.isdisjoint(parameters_for(function, each.key, callees.is_bound))]
