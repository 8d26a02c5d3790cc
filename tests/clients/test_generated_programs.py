"""Programs that build a prompt in random ways are run twice, and compared with what promptlint reads in them."""

# ruff: noqa: E501 (each way is one row of a table)
import importlib
import random
import re
import sys
from types import SimpleNamespace

import pytest
from clients.recorded import assert_matches, the_request

IMPORTS = "import functools, json, string, textwrap, uuid\nfrom dataclasses import dataclass, field\n"
WORDS = ["refund", "Order 7", "late, again", "  two  spaces ", "é ü", "a\nb", "50 off", "it's", "tab\t", "-"]
QUESTIONS = ("00000001", "00000002")
FRESH = r"(?:[0-9a-f]{32}|0000000[12])+"  # uuids and questions: no other text may be left unknown

# A, B and C stand for any expression that gives text, and N for a new name. Each way is an expression, then the
# definitions that it needs.
WAYS = [
    ("(A + B)",),
    ("(A + ': ' + B + C)",),
    ("('%s and %s' % (A, B))",),
    ("('%(x)s, 100%% %(y)s' % {'y': A, 'x': B})",),
    ("'{} {{or}} {}'.format(A, B)",),
    ("'{1}{0}{1}'.format(A, B)",),
    ("N.format(**{'x': A}, y=B)", "N = 'See {x} ' 'then {y}.'"),
    ("N.format_map(dict(x=A))", "N = '<{x}>'"),
    ("N.format(x='p').format(y=B)", "N = '{x} {{y}}'"),
    ("N.replace('@1', A).replace('@2', B)", "N = '@2 before @1'"),
    ("string.Template('$x costs $$${y}').substitute(x=A, y=B)",),
    ("'\\n'.join([A, B, C])",),
    ("', '.join(each + '!' for each in (A, B))",),
    ("' '.join([*[A], *(B, C)][1:])",),
    ("'|'.join(reversed([A, B]))",),
    ("'/'.join(map(str, [A, 3, B]))",),
    ("' '.join(filter(None, ['>', A, '', None, B]))",),
    ("' '.join(sorted({'b', 'c', 'a'}))",),
    ("';'.join({'k': A, 'j': B}.values())",),
    ("''.join(f'{n}. {each} ' for n, each in enumerate([A, B], 1))",),
    ("''.join(f'{k}={v};' for k, v in zip(['p', 'q'], [A, B]))",),
    ("''.join([f'{k}={v};' for k, v in {'p': A, 'q': B}.items() if k != 'q'])",),
    ("('#' + A + '# ').strip()",),
    ("('=' * 3 + A)",),
    ("(A if N else B)", "N = False"),
    ("(N.get('other') or A)", "N = {'key': 'value'}"),
    ("(N['x'][1] + A)", "N = {'x': ['zero', 'one']}"),
    ("json.dumps({'a': [1, None, True], 'b': 'é'}, indent=2)",),
    ("(lambda x, y='!': y + x)(A)",),
    ("N(A, B)", "def N(x, y):\n    return f'{x}\\n{y} {2:03d} {1.5:.2f} {\"q\"!r}'"),
    ("N(y=A)", "def N(x='default', *, y):\n    return x + y"),
    ("N(A, B, last=C)", "def N(*parts, **named):\n    return ' '.join(parts) + named['last']"),
    ("N(A)", "def N(x):\n    return textwrap.dedent('''\\\n        one\n          two {x}\n    ''').format(x=x)"),
    ("N(A, B)", "def N(x, y):\n    text = x\n    for word in ('p', 'q'):\n        text += word\n    text += y\n    return text"),
    ("N(A, B)", "def N(x, y):\n    parts = [x]\n    parts.insert(0, y)\n    parts.extend(['e'])\n    return ' '.join(parts)"),
    ("N(A, B)", "def N(x, y):\n    parts = [x, y, 'z']\n    same = parts\n    same.pop()\n    same[0] += '+'\n    return ''.join(parts)"),
    ("N(A, B)", "def N(x, y):\n    parts = [x]\n    N_add(parts, y)\n    return ''.join(parts)", "def N_add(to, y):\n    to.append(y)"),
    ("N(A, B)", "def N(x, y):\n    table = {'a': x}\n    table.update(b=y)\n    table.setdefault('a', 'no')\n    return table['b'] + table['a']"),
    ("N(A, B)", "def N(x, y):\n    first, *rest = y, x, 'z'\n    return rest[0] + first"),
    ("N(A, 'short')", "def N(x, mode):\n    if mode == 'long':\n        return 'no'\n    elif mode in ('short', 'brief'):\n        x = x + '.'\n    return x"),
    ("N(A)", "def N(x):\n    for n in range(4):\n        if n == 1:\n            continue\n        if n == 3:\n            break\n        x += str(n)\n    return x"),
    ("N(A)", "def N(x):\n    try:\n        return '[' + x + ']'\n    except ValueError:\n        return ''"),
    ("N(A)", "def N(x):\n    match 'b':\n        case 'a':\n            return 'no'\n        case _:\n            return x"),
    ("' '.join(N(A, B))", "def N(x, y):\n    yield x\n    yield from ['and', y]"),
    ("N(A)(B)", "def N(x):\n    def inner(y):\n        return y + x\n    return inner"),
    ("functools.partial(N, y=A)(B)", "def N(x, y):\n    return x + y"),
    ("N(A)", "def N_wrap(f):\n    @functools.wraps(f)\n    def wrapper(*a):\n        return '(' + f(*a) + ')'\n    return wrapper", "@N_wrap\ndef N(x):\n    return x"),
    ("N(A).text", "class N:\n    HEAD = 'head '\n    def __init__(self, x):\n        self.x = x\n    @property\n    def text(self):\n        return self.HEAD + self.x"),
    ("str(N(A))", "@dataclass\nclass N:\n    x: str\n    tags: list = field(default_factory=lambda: ['t'])\n    def __str__(self):\n        return self.x + self.tags[0]"),
    ("N().build(A)", "class N_base:\n    def build(self, x):\n        return self.head() + x\n    def head(self):\n        return 'base'", "class N(N_base):\n    def head(self):\n        return super().head() + ' child '"),
    ("N().add(A).add(B).done()", "class N:\n    def __init__(self):\n        self.parts = []\n    def add(self, x):\n        self.parts.append(x)\n        return self\n    def done(self):\n        return '\\n'.join(self.parts)"),
]  # fmt: skip

SENDS = [
    "return client.chat.completions.create(model='gpt-4.1', messages=[{'role': 'system', 'content': A}, {'role': 'user', 'content': B}])",
    "return client.responses.create(model='gpt-4.1', instructions=A, input=B)",
    "body = dict(model='claude-sonnet-4-6', messages=[])\n    body['system'] = [{'type': 'text', 'text': A}]\n    body['messages'].append({'role': 'user', 'content': B})\n    return client.messages.create(**body)",
]  # fmt: skip


class Program:
    """Two modules: `parts` holds the definitions, and `app` sends."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.definitions = []
        self.names = 0
        body = self.fill(self.chance.choice(SENDS).replace("B", "B + question"), 3)
        self.files = {
            "parts.py": IMPORTS + "\n\n".join(self.definitions) + "\n",
            "app.py": f"{IMPORTS}from parts import *\n\ndef answer(client, question):\n    {body}\n",
        }

    def fill(self, code, depth):
        return re.sub(r"\b[ABC]\b", lambda _: self.expression(depth), code)

    def expression(self, depth):
        chance = self.chance
        if depth == 0 or chance.random() < 0.15:
            return chance.choices([repr(chance.choice(WORDS)), "question", "uuid.uuid4().hex"], [12, 1, 1])[0]
        self.names += 1
        code, *definitions = (re.sub(r"\bN(?=\b|_)", f"part{self.names}", each) for each in chance.choice(WAYS))
        self.definitions += definitions
        return self.fill(code, depth - 1)


def sent_by(root, monkeypatch):
    bodies = []
    resource = SimpleNamespace(create=lambda **body: bodies.append(body))
    client = SimpleNamespace(chat=SimpleNamespace(completions=resource), responses=resource, messages=resource)
    monkeypatch.syspath_prepend(root)
    try:
        for question in QUESTIONS:
            importlib.import_module("app").answer(client, question)
    finally:
        for name in ("app", "parts"):
            sys.modules.pop(name, None)
    return bodies


@pytest.mark.parametrize("seed", range(150))
def test_the_source_shows_all_static_text_and_where_two_requests_part(seed, project, monkeypatch):
    project.write(Program(seed).files)
    assert_matches(the_request(project.root), *sent_by(project.root, monkeypatch), hole_pattern=FRESH)
