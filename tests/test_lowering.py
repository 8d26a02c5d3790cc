"""The outline and the lowering each find their own positions. Python's own parser says if they are right."""

import ast
import random
import warnings
from pathlib import Path

import pytest
from msgspec import Struct
from msgspec.structs import astuple

from promptlint.index.module import Module, children
from promptlint.source import ir

AWKWARD = {
    "tabs": "if a:\n\tif b:\n\t\tc = d\n\telse:\n\t\te()\nf()\n",
    "form feeds": "a = 1\n\f\ndef b():\n\f    c()\n\n\f    d()\n\fe = 2\n",
    "backslashes": "a = b + \\\nc\nif d and \\\n  e:\n    f = \\\n'g'\n    h()\n",
    "backslashes in text": "a = 1  # \\\nb = 'c\\\nd'\ne = r'\\'' + '\\\\'\nf()\n",
    "semicolons": "a = 1; b = a; c(b);\nif a: b(); c()\n",
    "one-liners": "if a: b()\nelif c: d()\nelse: e()\ntry: f()\nexcept g: h()\nfinally: i()\nclass J: k = 1\n",
    "header lambdas": "if lambda: a: b()\nwhile lambda c=lambda: d: e: f()\ndef g(h=lambda i: j) -> lambda: k: l()\n",
    "colons in headers": "if a[1:2] == {b: c}: d()\nif e := f: g()\nfor h in i[::2]: j: int = 1\n",
    "brackets that end at the margin": "def a():\n    b = [\nc,\nd(\n),\n    ]\n    e()\nf = (1\n+ 2)\n",
    "comments at the margin": "def a():\n# b: (\n    c()  # '\n  # d\n    e()\n# f\n",
    "code in strings": 'a = """\ndef b():\n    \'c(\n"""\nd = "#"; e = \'"\'\nf = """\\""""\ng()\n',
    "decorators": "@a\n# b\n\n@c.d(e,\nf)\nasync def g(): h()\n@i[0]\nclass J(K, metaclass=L): m()\n",
    "keywords in names": "iffy = 1\nelse_ = iffy\ndefault = class_\nasync_ = import_\nfrom_ = excepted\n",
    "names in keywords": "a = [n for n in i if f and d or o]\nb = s if e else l\nc = t is not t\nlambda a, m: m\n",
    "keywords without spaces": "if(a):b()\nelif[c]:d()\nfor(e)in(f):g=[h]if'i'else{j}\nwith(k)as(l):m()\n",
    "nested f-strings": "a = f\"{b:{c}.{d}} {f'{e!r:>{g}}'} {{h}} {i['j']} {k=}\" 'l' f'{m}'\nn(b)\n",
    "f-strings over lines": 'a = f"""\n{b\n}: {c(\nd)} # {e}\n"""\ng = rf"\\{h}"\ni()\n',
    "characters outside ASCII": "é = 'ü😀' + ñ  # ß\nb(é, '\\N{EM DASH}', ñ)\n",
    "line breaks that Python ignores": "a = 'b\u2028c\x85d\x1c' + e\nf()\n",
    "a statement after raise and a semicolon": "def a():\n    if b: raise c(d); d = e\n",
    "a statement after assert and a semicolon": "assert b; b = c\n",
    "a statement after import and a semicolon": "import time; time = time.time()\n",
    "match": "match a:\n    case 1 | 'b': c()\n    case [d, *e] if d > e:\n        f()\n    case {'g': g}: g()\n",
    "a guard that repeats its pattern": "match a:\n    case B(c=c) if c: d()\n",
    "soft keywords": "match = case(a)\nmatch[b]: c = 1\ncase[d]: e = 2\nmatch(f)\ntype(g)\ncase.h = 3\n",
    "numbers": "a = 0xFF + 1_000 + 1e3 + .5 + 1. + 0b1\nb = 1 .real + c1 + 1\n",
    "parentheses": "a = ((b))((c), (d,), ())\n(e).f((g for g in (h)))\n(i), j = (yield_), k\n",
    "parameters": "def a(a, /, b: b = b, *c: c, d=d, **e) -> a: a()\nlambda *, f=f: f\n",
    "keyword arguments": "a(b=b, *c, d=(d), **e)\n",
    "with": "with (a as b, c() as (d, e),):\n    f()\nwith (g, h): i()\n",
    "async": "async def a():\n    async with b as c: await c\n    async for d in e: (await d).f()\n    await g + h\n",
    "try": "try:\n    a()\nexcept* (B, C) as d:\n    e()\nelse:\n    f()\n",
    "else of a loop": "for a in b:\n    if c: break\nelse:\n    d()\n",
    "else of a while loop": "while a:\n    b()\nelse:\n    c()\n",
    "a class with only keywords": "class A(b=c): d()\n",
    "a starred index": "a[*b, c]\n",
    "no last line break": "if a:\n    b()",
    "a comment as the last line": "if a:\n    b()\n    # c",
}
# Syntax that is newer than the oldest Python that runs this, with the names that each reads.
NEWER = {
    'a = f"{b["c"]} {f"{d}"}"\ne()\n': "a b d e",
    "a = f'{b + '#'}'\nc()\n": "a b c",
    'a = f"{b(\n    c,\n)}"\nd()\n': "a b c d",
    'a = f"""{b("""c""")}"""\nd()\n': "a b d",
    "def a[T: (b, c)](b: T = c): d()\n": "T c d",
    "class A[T](B[T]): c()\n": "B T c",
    "type A = b\nc()\n": "c",
    'a = t"{b} c"\nd()\n': "a b d",
}
LEFT_OUT = {ast.ExceptHandler: "type", ast.While: "orelse", ast.ClassDef: "keywords", ast.NamedExpr: "target"}


def module_of(text):
    return Module("app.py", text, lambda path, line: (0, line))


def lowered(module, node):
    """Every node of the IR below this one."""
    if isinstance(node, ir.Unparsed):
        node = module.lower(node)
    assert not isinstance(node, ir.Broken), node.message
    if isinstance(node, Struct):
        yield node
        node = astuple(node)
    for child in node if isinstance(node, list | tuple) else ():
        yield from lowered(module, child)


def is_made_up(name):
    """A class pattern becomes a call that is not in the text."""
    return (name.name, name.source) == ("isinstance", "")


def outlined(module, statements):
    """The line of each statement, with those inside it."""
    return [(module.position(each.start)[0], outlined(module, children(each))) for each in statements]


class Reference:
    """What `ast` makes of a program, in offsets."""

    def __init__(self, text):
        self.text, self.lines = text, text.split("\n")
        self.strings = []  # the f-strings that `leaves` has met
        self.line_starts = module_of(text).line_starts
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)

    def offset(self, line, column):
        return self.line_starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def place(self, node):
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def outline(self, statements):
        found = []
        for node in statements:
            if isinstance(node, ast.match_case):
                found.append((node.pattern.lineno, self.outline(node.body)))
                continue
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            found.append((first, [inner for block in self.blocks(node) for inner in self.outline(block)]))
        return found

    def blocks(self, node):
        yield from (getattr(node, field, []) for field in ("body", "cases"))
        yield from (handler.body for handler in getattr(node, "handlers", ()))
        otherwise = getattr(node, "orelse", [])
        is_elif = otherwise and isinstance(otherwise[0], ast.If) and self.text[self.place(otherwise[0])[0]] == "e"
        yield from self.blocks(otherwise[0]) if is_elif else [otherwise]
        yield getattr(node, "finalbody", [])

    def leaves(self, node):
        """Names, literals and calls, but for those that the IR has no use for."""
        match node:
            case ast.Raise() | ast.Assert() | ast.pattern() | ast.Expr(value=ast.Constant(value=str() | bytes())):
                return
            case ast.JoinedStr():
                self.strings.append(node)
                return
            case ast.Name():
                yield (*self.place(node), "name", node.id)
            case ast.Constant(value=str() | int() | float() | None):
                yield (*self.place(node), "literal", repr(node.value))
            case ast.Call():
                yield (*self.place(node), "call", "")
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and field != LEFT_OUT.get(type(node)):
                    yield from self.leaves(child)


def check(text):
    module, reference = module_of(text), Reference(text)
    assert outlined(module, module.body) == reference.outline(reference.tree.body)
    nodes = list(lowered(module, module.body))
    names = [node for node in nodes if isinstance(node, ir.Name | ir.Parameter) and not is_made_up(node)]
    assert [node.source for node in names] == [node.name for node in names]
    found = {
        *((node.start, node.end, "name", node.name) for node in names),
        *((node.start, node.end, "literal", repr(node.value)) for node in nodes if isinstance(node, ir.Literal)),
        *((node.start, node.end, "call", "") for node in nodes if isinstance(node, ir.Call)),
    }
    assert not set(reference.leaves(reference.tree)) - found
    # Before Python 3.12 `ast` misplaces what is inside an f-string, so there the names must only be in the string.
    for string in reference.strings:
        start, end = reference.place(string)
        inside = {node.name for node in names if start <= node.start < end}
        assert inside >= {node.id for node in ast.walk(string) if isinstance(node, ast.Name)}


class Writer:
    """Random programs in random layouts. Short names that occur inside keywords and strings invite a wrong match."""

    LEAVES = (
        *("a", "e", "f", "i", "n", "r", "s", "if_", "in_", "_", "match", "case", "é", "a1"),
        *("1", "10", "1.5", "0xf", "None", "True"),
        *("'a'", '"#"', "'(:'", "r'\\''", '"\\n"', "'''a\n  if'''", "'a' \"e\"", "b'a'", "''"),
        *("f'{a}'", "f'a{a!r:>{n}}{{'", "f\"{e['a']} {f'{i}'}\""),
    )
    EXPRESSIONS = (
        *("(E~+~E)", "(E if E else E)", "(not E)", "(E and E)", "(E in E)", "(E is not E)", "(-E)", "(n~:=~E)"),
        *("f(~)", "f(~E,~a=E~)", "(E)(~*E,~**E)", "(E).a", "a.e.a(E)", "a[~E~]", "a[E:E]", "a[::E,~E]"),
        *("[~E,~*E,~]", "(E,~)", "{E:~E,~**E}", "{E}", "[E for i in E if E]", "{E: E for a, e in E}"),
        *("f(E for n in E)", "(lambda a,~e=E:~E)"),
    )
    SIMPLE = ("a_=_E", "a, e = i = E", "a: E = E", "a.e_+=_E", "a[E] = E", "E", "del a[E]", "pass", "return E")
    COMPOUNDS = (
        *(["if E"], ["if E", "elif E", "else"], ["for a, i in E", "else"], ["while E"], ["with E as a, E"]),
        *(["try", "except E", "finally"], ["def f(a, e: E = E, *i) -> E"], ["async def f()"], ["class A(E)"]),
        ["if lambda: E"],
    )

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def fill(self, form, depth=2):
        """`E` is an expression, `~` any space inside brackets, and `_` any space outside them."""
        spaces = {"~": ["", "", " ", "\n", "  # a: ('\n\t"], "_": ["", " ", "\t", " \\\n"]}
        return "".join(self.expression(depth) if sign == "E" else self.pick(spaces.get(sign, sign)) for sign in form)

    def expression(self, depth):
        return (
            self.fill(self.pick(self.EXPRESSIONS), depth - 1) if self.pick(range(depth + 1)) else self.pick(self.LEAVES)
        )

    def line(self):
        statements = (self.fill(self.pick(self.SIMPLE)) for _ in range(self.pick([1, 1, 2])))
        return "; ".join(statements) + self.pick(["\n", "\n", ";\n", "  # else:\n", "\n\n", "\n# (\n", "\n\f\n"])

    def block(self, indent, depth):
        return "".join(self.statement(indent, depth) for _ in range(self.pick([1, 2, 3])))

    def clause(self, header, indent, depth):
        inner = indent + self.pick([" ", "    ", "\t"])
        body = self.line() if self.pick([True, False, False]) else "\n" + self.block(inner, depth - 1)
        return indent + self.fill(f"{header}_:", 1) + body

    def statement(self, indent, depth):
        kind = self.pick(["simple", "compound", "compound", "decorated", "match"]) if depth else "simple"
        if kind == "simple":
            return indent + self.line()
        if kind == "match":
            cases = (self.clause(each, indent + "  ", depth) for each in ("case 1 | 'a'", "case a if E"))
            return indent + self.fill("match E:\n") + "".join(cases)
        if kind == "decorated":
            return indent + self.fill("@E\n") + self.clause("def e(i)", indent, depth)
        return "".join(self.clause(header, indent, depth) for header in self.pick(self.COMPOUNDS))


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_program(name):
    check(AWKWARD[name])


@pytest.mark.parametrize("seed", range(100))
def test_a_generated_program(seed):
    check(Writer(seed).block("", 2))


@pytest.mark.parametrize("name", ["textwrap", "dataclasses", "contextlib"])
def test_a_module_of_the_standard_library(name):
    check(Path(__import__(name).__file__).read_text("utf-8"))


@pytest.mark.parametrize("text", NEWER)
def test_newer_syntax(text):
    module = module_of(text)
    names = [node for node in lowered(module, module.body) if isinstance(node, ir.Name)]
    assert sorted(node.source for node in names) == sorted(node.name for node in names) == sorted(NEWER[text].split())
