"""Functions that are not entered, because their name tells more about the result than their code would."""

import re
from typing import TYPE_CHECKING

from promptlint.interpreter import containers, conversations, following, windows
from promptlint.interpreter.names import Meaning, looks_up, meaning, names_a_prompt, only_tidies, split, word_set
from promptlint.interpreter.text import is_text
from promptlint.interpreter.values import Arguments, Closure, Deferred, Items, Unknown, Value
from promptlint.source import ir

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_CONVERTS = re.compile(
    r"convert|map|format|transform|serializ|(?<![a-z])to_|normaliz|merge|sanitiz|strip|drop|filter|ensure|fix|repair"
    r"|clean|process|backfill|2dicts"
)
_SHORT = 700  # characters of a function that costs little to enter
_READS_DATA = word_set("parse extract decode scan discover detect count estimate validate")
_SETS_UP = word_set("config configuration settings env environment credentials auth schema")
_MAY_REACH_A_PROMPT = re.compile(
    r"\bstr\b(?!,)|None$(?<!\| None)|[dD]ate|Message|Prompt|Section|Block|Client|[sS]et\[|Path|Registry|tuple"
)
_ADDS_SOMETHING = re.compile(r"cache|\bnow\(|time\(|uuid|\.insert\(0|prompt\(")
_GIVES_LIST = re.compile(r"[\"']?(?:\w+\.)?(?:list|sequence|iterable|iterator|generator)\b", re.I)


def result_of(vm: "Interpreter", function: Closure, node: ir.Function, arguments: Arguments) -> Value | None:
    name, first = node.name, next(iter(arguments.values()), None)
    if first and only_tidies(name) and any(map(is_text, vm.options(first, work_out=True))):
        return first
    if first and _only_converts(function, node) and _is_conversation(vm, first):
        if (
            _GIVES_LIST.match(node.returns.source)
            if node.returns
            else not re.search(r"join\(|return \w+, ", node.source)
        ):
            return containers.copy(vm, vm.resolve(first), arguments.site)
        if isinstance(vm.resolve(first), Unknown) and len(arguments.values()) < 3:
            return _unknown(function, node, arguments)
    return _unknown(function, node, arguments) if vm.quiet and _is_opaque(vm, node, arguments) else None


def _unknown(function: Closure, node: ir.Function, arguments: Arguments) -> Unknown:
    annotation = (node.returns, function.frame) if node.returns else None
    return Unknown(node.name, arguments.site, arguments.values(), arguments=arguments, annotation=annotation)


def _is_conversation(vm: "Interpreter", value: Value) -> bool:
    known = vm.resolve(value)
    if isinstance(known, Items):
        return any(
            conversations.is_history(vm, item.value) or conversations.is_message(vm, item.value)
            for item in known.items[:4]
        )
    return conversations.is_history(vm, known)


def _only_converts(function: Closure, node: ir.Function) -> bool:
    """Whether a function seems to put messages in another shape, without adding, marking or cutting anything."""
    names = [node.name, *(each.name for each in node.parameters[:2])]
    if not _CONVERTS.search(node.name) or not any(names_a_prompt(each) or "message" in each for each in names):
        return False
    module = function.frame.namespace.module
    may_mark = b"cache_control" in module.vocabulary or b"cachePoint" in module.vocabulary
    return not (
        may_mark
        or _ADDS_SOMETHING.search(module.mask, node.start, node.end)
        or windows.counts_from_the_end(node)
        or '"role": "system"' in node.source
    )


def _is_opaque(vm: "Interpreter", node: ir.Function, arguments: Arguments) -> bool:
    """Whether the code of a function that is called only for its result would tell nothing about a prompt."""
    name, words, depth = node.name, split(node.name), len(vm.context.calls)
    if looks_up(name):  # a search depends on its query in ways that its code hides
        given = [
            each for value in arguments.values() for each in vm.options(value) if isinstance(each, Unknown | Deferred)
        ]
        labels = [label for each in given for label in (each.name, each.alias)] + [
            *(arguments.keywords if given else ())
        ]
        if any(meaning(label) is Meaning.QUESTION for label in labels):
            return True
    if (
        node.end - node.start < _SHORT
        or names_a_prompt(name)
        or name[:2] == "__"
        or following.carries_prompt(vm, arguments)
    ):
        return False
    if (
        depth
        and not _READS_DATA.isdisjoint(words[:1])
        and not any(is_text(vm.peek(each)) for each in arguments.values())
    ):
        return True
    if not _SETS_UP.isdisjoint(words) and node.end - node.start > 2 * _SHORT:
        return True
    returns = node.returns.source if node.returns else "str"
    return returns in ("bool", "int", "float") or (depth > 1 and not _MAY_REACH_A_PROMPT.search(returns))
