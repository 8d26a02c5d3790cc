"""Refactors that leave every request as it was. Each edits a project's syntax trees, given by path, in place."""

import ast
import builtins
import re
from contextlib import suppress
from functools import partial

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SEND = re.compile(r"[\w.]+\.(?:create|stream|parse|converse|generate_content)")
_CLOCK = re.compile(r"(?:\w+\.)*(?:now|utcnow|time|uuid4)\(\)")


def parsed_files(folder):
    for file in sorted(folder.rglob("*.py")):
        with suppress(SyntaxError, ValueError):
            yield file.relative_to(folder).as_posix(), ast.parse(file.read_bytes())


def header_length(tree):
    """How many statements must stay first in a module or function: its docstring and `__future__` imports."""
    futures = sum(isinstance(each, ast.ImportFrom) and each.module == "__future__" for each in tree.body)
    return (ast.get_docstring(tree) is not None) + futures


def _all(kind, *roots):
    return [node for root in roots for node in ast.walk(root) if isinstance(node, kind)]


def _insert(tree, source):
    tree.body[header_length(tree) : header_length(tree)] = ast.parse(source).body


def _sends(tree):
    calls = (call for call in _all(ast.Call, tree) if {"model", "modelId"} & {each.arg for each in call.keywords})
    return [call for call in calls if not call.args and _SEND.fullmatch(ast.unparse(call.func))]


def _define(trees, path, source, apart):
    """Give a module new definitions: at its top, or imported from a new module."""
    if apart:
        module = f"extracted_{len(trees)}"
        trees[f"{module}.py"] = tree = ast.parse(source)
        names = (each.name if isinstance(each, Function) else each.targets[0].id for each in tree.body)
        source = f"from {module} import {', '.join(names)}"
    _insert(trees[path], source)


def _rename(trees, kind):
    """Number the names that the project binds only as `kind`, and that nothing else could refer to."""
    nodes, bound, pinned = _all(ast.AST, *trees.values()), {"variable": set(), "function": set()}, {"self", "cls"}
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                bound["variable"].add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                bound["function"].add(name)
                if node.decorator_list:  # a decorator may publish the signature, as a tool or a route
                    pinned.update([name], (each.arg for each in _all(ast.arg, node.args)))
            case ast.ClassDef(name, body=body):
                fields = _all(ast.Name, *(each for each in body if not isinstance(each, Function)))
                pinned.update([name], (each.id for each in fields), (getattr(each, "name", "") for each in body))
            case ast.Attribute(attr=name) if not isinstance(node.value, ast.Name) or node.value.id != "self":
                pinned.add(name)
            case ast.Constant(str(text)):  # a key of `globals()`, or a field for `format(**locals())`
                pinned.update([text], re.findall(r"\{\s*(\w+)", text))
            case ast.Global(names) | ast.Nonlocal(names):
                pinned.update(names)
            case ast.Call(function, keywords=keywords) if not _SEND.fullmatch(ast.unparse(function)):
                pinned.update(each.arg for each in keywords)
            case ast.alias() | ast.ExceptHandler() | ast.pattern():
                pinned.update(str(getattr(node, field, "")).partition(".")[0] for field in ("name", "asname", "rest"))
    names = bound.pop(kind).difference(pinned, vars(builtins), *bound.values())
    new = {name: f"{'N' if name.isupper() else 'n'}{n}" for n, name in enumerate(sorted(names)) if name[:2] != "__"}
    for node in nodes:
        for owner, field in ((ast.Name, "id"), (ast.arg, "arg"), (Function, "name")):
            if isinstance(node, owner):
                setattr(node, field, new.get(getattr(node, field), getattr(node, field)))


def _each_function(trees, edit, header):
    for tree in trees.values():
        if functions := _all(Function, tree):
            for function in functions:
                edit(function)
            _insert(tree, header)


def _start_with(source):
    return partial(_each_function, edit=partial(_insert, source=source), header="import os, statsd")


def _enclose_in(source):
    def edit(function):
        at, (block,) = header_length(function), ast.parse(source).body
        block.body, function.body[at:] = function.body[at:] or block.body, [block]

    return partial(_each_function, edit=edit, header="import contextlib, logging")


def _decorate_with(name, header):
    return partial(_each_function, edit=lambda function: function.decorator_list.append(ast.Name(name)), header=header)


def _log_arguments(function):
    _insert(function, f"logging.debug('called with %r', [{', '.join(each.arg for each in function.args.args)}])")


def _wrap_sends(trees, depth, apart=False):
    for path, tree in list(trees.items()):
        wrappers = []
        for call in reversed(_sends(tree)):
            names = [each.arg for each in call.keywords]
            if None in names:
                continue
            client, _, method = ast.unparse(call.func).partition(".")
            passed, callee = ", ".join(f"{name}={name}" for name in names), f"via.{method}("
            for _ in range(depth):
                name = f"layer_{len(wrappers)}"
                wrappers.append(f"def {name}(via, {', '.join(names)}): return {callee}{passed})")
                callee = f"{name}(via, "
            call.func, call.args = ast.Name(name), [ast.Name(client)]
        if wrappers:
            _define(trees, path, "\n".join(wrappers), apart)


_PERSIST = """
def persist(action, /, **options):
    for _ in range(2):
        try:
            return action(**options)
        except ConnectionError:
            pass
    return action(**options)
"""
_TRACED = """
import functools
def traced(inner):
    @functools.wraps(inner)
    def outer(*args, **kwargs):
        return inner(*args, **kwargs)
    return outer
"""


def _retry_sends(trees):
    for tree in trees.values():
        if calls := _sends(tree):
            for call in calls:
                call.func, call.args = ast.Name("persist"), [call.func]
            _insert(tree, _PERSIST)


def _spread_arguments(trees):
    for call in (call for tree in trees.values() for call in _sends(tree)):
        keys = [ast.Constant(each.arg) if each.arg else None for each in call.keywords]
        call.keywords = [ast.keyword(value=ast.Dict(keys, [each.value for each in call.keywords]))]


def _add_callers(trees, depth):
    """Reach each sending function that nothing calls through others, which hand their arguments on."""
    mentioned = {getattr(node, "id", None) or node.attr for node in _all(ast.Name | ast.Attribute, *trees.values())}
    for tree in trees.values():
        for function in [each for each in tree.body if isinstance(each, ast.FunctionDef) and _sends(each)]:
            if function.name not in mentioned and not function.decorator_list:
                signature, callee = ast.unparse(function.args), function.name
                passed = ", ".join(each.arg for each in function.args.args)
                if passed != ", ".join(each.arg for each in _all(ast.arg, function.args)):
                    continue
                for level in range(depth):
                    caller = f"{function.name}_{level}"
                    tree.body += ast.parse(f"def {caller}({signature}): return {callee}({passed})").body
                    callee = caller


def _extract_clocks(trees):
    for tree in trees.values():
        imports = _all(ast.alias, *(each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)))
        imported = {each.asname or each.name for each in imports}
        for number, call in enumerate(_all(ast.Call, tree)):
            if _CLOCK.fullmatch(source := ast.unparse(call)) and re.match(r"\w+", source)[0] in imported:
                call.func = ast.Name(f"helper_{number}")
                _insert(tree, f"def helper_{number}(): return {source}")


def _move_texts(trees):
    for path, tree in list(trees.items()):
        stores = [node.id for node in _all(ast.Name, tree) if isinstance(node.ctx, ast.Store)]
        for statement in list(tree.body):
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant(str(text))) if len(text) > 500:
                    if stores.count(name) == 1:
                        tree.body.remove(statement)
                        _define(trees, path, ast.unparse(statement), apart=True)


REWRITES = {
    "rename-variables": partial(_rename, kind="variable"),
    "rename-functions": partial(_rename, kind="function"),
    "unrelated-lines": _start_with("\n".join(f"statsd.gauge('m{n}', {n})" for n in range(200))),
    "unrelated-branches": _start_with("\n".join(f"if os.getenv('F{n}'): statsd.incr('m{n}')" for n in range(20))),
    "guard": _start_with("if os.getenv('PAUSED'): raise RuntimeError('paused')"),
    "log-arguments": partial(_each_function, edit=_log_arguments, header="import logging"),
    "try": _enclose_in("try: pass\nexcept OSError:\n logging.error('gave up')\n raise"),
    "with": _enclose_in("with contextlib.ExitStack(): pass"),
    "own-decorator": _decorate_with("traced", _TRACED),
    "library-decorator": _decorate_with("traceable", "from langsmith import traceable"),
    "one-wrapper": partial(_wrap_sends, depth=1),
    "six-wrappers": partial(_wrap_sends, depth=6),
    "wrapper-in-another-file": partial(_wrap_sends, depth=1, apart=True),
    "retry-helper": _retry_sends,
    "arguments-in-a-dict": _spread_arguments,
    "six-callers": partial(_add_callers, depth=6),
    "clock-in-a-helper": _extract_clocks,
    "texts-in-another-file": _move_texts,
}
