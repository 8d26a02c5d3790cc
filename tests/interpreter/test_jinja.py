"""Jinja itself is the reference wherever all the values are known."""

import jinja2
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prompt_files import IMPORTS, lines, parts, request, shape

VALUES = {
    "name": "ada Byron",
    "n": 3,
    "off": False,
    "nothing": None,
    "rules": ["b", "C", "a"],
    "tools": [{"id": "x", "on": True}, {"id": "w", "on": False}],
    "table": {"z": 1, "a": "two\nlines"},
}
LIBRARY = {
    "base": "<{% block head %}H{{ n }}{% endblock %}|{% block body %}B{% block inner %}I{% endblock %}{% endblock %}>",
    "middle": "{% extends 'base' %}{% block head %}M{{ super() }}{% endblock %}",
    "part": "({{ name }}{{ rule }})\n",
    "macros": "{% set mark = '*' %}{% macro item(a, b='-') %}{{ b }}{{ a }}{{ mark }}{% endmacro %}",
}
TEMPLATES = [
    "{{ name }} {{ n + 1 }} {{ nothing }} {{ gone }}{# {{ n }} #} {% raw %}{{ n }}{% endraw %}",
    "{% if off %}a{% elif n > 2 and n <= 3 %}b{% else %}c{% endif %}{{ 'd' if gone }}{{ 'e' if 'a' in rules }}",
    "{% for rule in rules %}{{ loop.index }}.{{ rule }}{% if not loop.last %}, {% endif %}{% endfor %}",
    "{% for t in tools if t.on %}{{ t['id'] }}{{ loop.length }}{% endfor %}{% for x in gone %}a{% else %}b{% endfor %}",
    "{% for key, value in table.items() %}{{ key }}={{ value }};{% endfor %}{% for i in range(n) %}{{ i }}{% endfor %}",
    "{% set a = 1 %}{% if n %}{% set a = 2 %}{% endif %}{% for r in rules %}{% set a = 3 %}{% endfor %}{{ a }}",
    "{% set ns = namespace(k=0) %}{% for r in rules %}{% set ns.k = ns.k + 1 %}{% endfor %}{{ ns.k }}",
    "{% set text | upper %}a{{ n }}{% endset %}{{ text ~ n }}{% with n = 9 %}{{ n }}{% endwith %}{{ n }}",
    "{% set all = [] %}{% for r in rules %}{% do all.append(r) %}{% endfor %}{{ all | join }}",
    "a\n  {% if n %}\n  b\n  {%- endif %}\n {{- n -}} \n c\n",
    "{% for rule in rules %}{% include 'part' %}{% endfor %}",
    "{% include ['no', 'part'] %}{% include 'no' ignore missing %}",
    "{% extends 'middle' %}lost{% set a = 5 %}{% block inner %}{{ a }}{{ super() }}{{ self.head() }}{% endblock %}",
    "{% import 'macros' as m %}{% from 'macros' import item as i %}{{ m.item(1) }}{{ i(2, b='+') }}{{ m.mark }}",
    "{% macro box(t) %}[{{ t }}{{ caller(n) }}]{% endmacro %}{% call(k) box('a') %}{{ k }}{% endcall %}",
    "{{ name | title }} {{ ' a ' | trim }} {{ name | replace('a', 'o') | upper }} {{ '%s-%d' | format(name, n) }}",
    "{{ gone | default('a') }} {{ off | d('b', true) }} {{ off | d('c') }} {{ table.q | default(1) }}",
    "{{ rules | sort | join(',') }} {{ rules | length }} {{ rules | first }}{{ rules | last }} {{ rules[1:] }}",
    "{{ tools | selectattr('on') | map(attribute='id') | join }} {{ tools | sort(attribute='id') | join('+', 'id') }}",
    "{{ rules | reject('eq', 'a') | map('upper') | list }} {{ table | dictsort | first | first }}",
    "{{ table | tojson }} {{ table.a | indent(2) }} {% filter upper %}a{{ name }}{% endfilter %}",
    "{{ n is defined }}{{ gone is defined }}{{ nothing is none }}",
    "{{ name is string }}{{ table is mapping }}{{ n is odd }}",
]


def agrees_with_jinja(project, source, options):
    arguments = f"loader=jinja2.DictLoader({LIBRARY!r}), extensions=['jinja2.ext.do'], **{options!r}"
    system = f"'>' + jinja2.Environment({arguments}).from_string({source!r}).render({VALUES!r})"
    real = jinja2.Environment(loader=jinja2.DictLoader(LIBRARY), extensions=["jinja2.ext.do"], **options)
    assert shape(project, system) == ">" + real.from_string(source).render(VALUES)


@pytest.mark.parametrize("source", TEMPLATES)
def test_a_template_gives_what_jinja_gives(project, source):
    agrees_with_jinja(project, source, {})


SPACE = st.sampled_from(["", " ", "\n", "\n  ", "x\n"])
SIGN = st.sampled_from(["", "-"])
HEADS = st.sampled_from(["if n", "if off", "for rule in rules", "for name in table", "with n = 0", "filter upper"])
NESTED = st.recursive(
    st.sampled_from([each for each in TEMPLATES if "extends" not in each]),
    lambda inner: st.builds(
        lambda head, body, a, b, c, d: f"{a}{{%{c} {head} {d}%}}{b}{body}{a}{{%{d} end{head.split()[0]} {c}%}}{b}",
        HEADS,
        st.lists(inner, min_size=1, max_size=2).map("".join),
        *(SPACE, SPACE, SIGN, SIGN),
    ),
    max_leaves=3,
)
OPTIONS = st.fixed_dictionaries(dict.fromkeys(["trim_blocks", "lstrip_blocks", "keep_trailing_newline"], st.booleans()))


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(source=NESTED, options=OPTIONS)
def test_nested_templates_give_what_jinja_gives(project, source, options):
    agrees_with_jinja(project, source, options)


def test_other_delimiters(project):
    options = {"variable_start_string": "<<", "variable_end_string": ">>", "line_statement_prefix": "%%"}
    agrees_with_jinja(project, "%% for rule in rules\n<< rule >> {{ n }}\n%% endfor\n", options)


@pytest.mark.parametrize(
    "loader",
    [
        'jinja2.FileSystemLoader(HERE / "templates")',
        'jinja2.FileSystemLoader(searchpath=["missing", "app/templates"])',
        'jinja2.PackageLoader("app")',
        'jinja2.PackageLoader(__name__, package_path="templates")',
        'jinja2.ChoiceLoader([jinja2.DictLoader({}), jinja2.PackageLoader("app", "templates")])',
        'jinja2.FunctionLoader(lambda name: (HERE / "templates" / name).read_text())',
        "jinja2.FileSystemLoader(other)",
        "other",
    ],
)
def test_loaders(project, loader):
    files = {"app/templates/chat/a.j2": "A{% include 'b.j2' %}", "app/templates/b.j2": "B", "far/b.j2": "Far"}
    assert shape(project, f'jinja2.Environment(loader={loader}).get_template("chat/a.j2").render()', files) == "AB"


REGISTERED = "{{ stamp() }} {{ 'a' | loud }}"
SET_UP = "env.globals['stamp'] = datetime.now\nenv.filters.update(loud=lambda text: text + '!')\n"


@pytest.mark.parametrize(
    "above",
    [
        f"env = jinja2.Environment()\n{SET_UP}",
        "def make():\n    env = jinja2.Environment()\n    "
        + SET_UP.replace("\n", "\n    ")
        + "return env\nenv = make()",
        "class Prompts:\n    def __init__(self):\n        self.env = jinja2.Environment()\n        self."
        + SET_UP.strip().replace("\n", "\n        self.")
        + "\nenv = Prompts().env",
    ],
)
def test_globals_and_filters_that_the_program_registers(project, above):
    assert shape(project, f"env.from_string({REGISTERED!r}).render()", above=above) == "<request> a!"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ now() }}", "<request>"),
        ("{{ utcnow().strftime('%H:%M') }} {{ now().strftime('%Y-%m-%d') }} {{ now().year }}", "<request> <day> <day>"),
        ("{{ strftime_now('%d %b') }} {{ strftime_now('%X') }}", "<day> <request>"),
        ("{% now 'utc' %} {% now 'utc', '%Y' %}", "<request> <day>"),
        ("{{ time | string | trim }} {{ time | date }} {{ time | strftime('%H:%M') }}", "<request> <day> <request>"),
        ("a{{ now }}", "a"),
        ("{% chat role='system' %}a{% endchat %}", "a"),
    ],
)
def test_clocks(project, source, expected):
    assert shape(project, f"jinja2.Template({source!r}).render(time=datetime.now())") == expected


def test_unknown_values_stay_holes(project):
    source = "{% for doc in docs %}- {{ doc.text }}{% endfor %}{% if other %} {{ other.tone }}{% endif %}."
    assert shape(project, f"jinja2.Template({source!r}).render(docs=other.all(), **other.more)").startswith("- <")


def test_a_trace_names_the_line_in_the_template_and_the_line_that_passes_the_value(project):
    files = {
        "app/a.j2": "{% extends 'base.j2' %}\n{% block b %}\n{% set t = when %}\nAt {{ t }}\n{% endblock %}",
        "app/base.j2": "Hello\n{% block b %}{% endblock %}",
    }
    above = "def values():\n    now = datetime.now()\n    return {'when': now}"
    system = "jinja2.Environment(loader=jinja2.FileSystemLoader(HERE)).get_template('a.j2').render(values())"
    *_, clock, _ = parts(project, system, files, above)
    assert {("app/a.j2", 4), ("app/main.py", IMPORTS.count("\n") + 3)} <= lines(clock)
    assert (clock.span.path, clock.span.line, clock.span.column) == ("app/a.j2", 4, 7)


def test_a_template_inside_yaml_is_traced_to_its_line(project):
    files = {"p.yaml": "a: '{{ now() }}'\nb: |\n  {# {{ now() }} #}\n  Say \"now\".\n  {{\n    now() }}\n"}
    _, clock = parts(project, 'jinja2.Template(yaml.safe_load(open("p.yaml"))["b"]).render()', files)
    assert (clock.origin.span.path, clock.origin.span.line) == ("p.yaml", 6)


def test_source_that_is_partly_unknown_keeps_its_known_part(project):
    system = "jinja2.Template('{{ now() }} {% if a %}' + other + '{% endif %} {{ a }}').render(a=1)"
    assert shape(project, system) == "<request> <unknown> 1"


def test_a_class_of_the_project_that_wraps_jinja(project):
    above = """
class PromptTemplate:
    def __init__(self, text, engine):
        self.text, self.engine = text, engine
    def async_render(self, variables):
        return self.engine.run(self.text, variables)
class OwnTemplate(PromptTemplate):
    def render(self):
        return jinja2.Template(self.text).render(a="own")
"""
    system = "PromptTemplate('{{ now() }} {{ a }} ', other).async_render({'a': 1}) + OwnTemplate('{{ a }}', 0).render()"
    assert shape(project, system, above=above) == "<request> 1 own"


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(10**12) %}x{% endfor %}",
        "{% for a in range(250) %}" * 5 + "{{ a }}" + "{% endfor %}" * 5,
        "{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}",
        "{% macro m0() %}x{% endmacro %}"
        + "".join(f"{{% macro m{n + 1}() %}}{f'{{{{ m{n}() }}}}' * 9}{{% endmacro %}}" for n in range(9))
        + "{{ m9() }}",
        "{% include 'p.j2' %}",
        "{% extends 'p.j2' %}",
        "{% set a = 'ab' %}" + "{% set a = a ~ a %}" * 15 + "{{ a * 10**9 }}",
        "{% if n %}" * 3000 + "{% endif %}" * 3000,
        "{{ " + "(" * 3000 + ")" * 3000 + " }}",
        "{{ " + "a + " * 10_000 + "a }}",
        "{{ a }}" * 100_000,
        "{% if %}",
        "{{ a",
    ],
    ids=lambda source: source[:30],
)
def test_a_template_past_the_limits_costs_one_hole(project, source):
    template = "jinja2.Environment(loader=jinja2.FileSystemLoader(HERE)).get_template('p.j2')"
    system = f"'A ' + {template}.render() + jinja2.Template(' {{{{ now() }}}}').render()"
    assert shape(project, system, {"app/p.j2": source}).replace("x", "") == "A <unknown> <request>"


def test_a_broken_template_says_why(project):
    found = request(project, "jinja2.Template(open('p.j2').read()).render()", {"p.j2": "{% if a %}"})
    assert "a template in p.j2 can't be read" in found.reason
