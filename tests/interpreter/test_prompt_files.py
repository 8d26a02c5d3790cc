import json

import pytest
from prompt_files import lines, module, parts, shape
from support import RULES

from promptlint.prompt import Kind

RULE = {"app/prompts/rule.md": "Be brief.", "app/prompts/other.md": "Be kind."}


@pytest.mark.parametrize(
    "system",
    [
        '(HERE / "prompts" / "rule.md").read_text(encoding="utf-8")',
        '(Path(__file__).resolve().parents[1] / "app/prompts/rule.md").read_bytes().decode()',
        'Path(__file__).with_name("prompts").joinpath("rule").with_suffix(".md").open().read()',
        'Path(HERE, "prompts", "other.md").with_stem("rule").read_text()',
        'open(os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "app", "prompts", "rule.md")).read()',
        'open(os.path.dirname(__file__) + "/prompts/rule.md").read()',
        'open(os.path.split(__file__)[0] + os.sep + "prompts/rule.md").read()',
        'open(f"{HERE}/prompts/rule.md", "rb").read().decode()',
        '"".join(line for line in open("app/prompts/rule.md"))',
        '"".join(open("./prompts/rule.md").readlines())',
        '(Path.cwd() / "app" / "prompts" / "rule.md").read_text()',
        'await (await aiofiles.open(str(HERE / "prompts/rule.md"), mode="r")).read()',
        'resources.files("app.prompts").joinpath("rule.md").read_text()',
        '(importlib.resources.files(__package__) / "prompts" / "rule.md").read_text()',
        'resources.files(f"{__package__}.prompts").joinpath("rule.md").open("r").read()',
        'resources.files().joinpath("prompts", "rule.md").read_text()',
        'resources.read_text("app.prompts", "rule.md")',
        'resources.open_text("app.prompts", "rule.md").read()',
        'pkgutil.get_data(__name__, "prompts/rule.md").decode()',
        'pkg_resources.resource_string("app", "prompts/rule.md").decode()',
        'open(pkg_resources.resource_filename("app", "prompts/rule.md")).read()',
        '(folder / "rule.md").read_text()',
        'open(os.path.join(folder.base, "prompts", "rule.md")).read()',
        'Path(os.getenv("RULE", "prompts/rule.md")).read_text()',
        'Path("rule.md").read_text()',
        '(HERE / "prompts" / f"{Path(\'x/rule.txt\').stem}.md").read_text()',
        '{path.stem: path.read_text() for path in sorted((HERE / "prompts").glob("*.md"))}["rule"]',
        '{os.path.splitext(n)[0]: open(f"prompts/{n}").read() for n in sorted(os.listdir("prompts"))}["rule"]',
    ],
)
def test_a_path_leads_to_its_file(project, system):
    assert shape(project, system, RULE) == "Be brief."


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ('open(os.environ["PROMPT"]).read()', "<deploy>"),
        ('Path(os.getenv("PROMPT")).read_text()', "<deploy>"),
        ('(HERE / "prompts" / f"{other}.md").read_text()', "<unknown>"),
        ('(HERE / "rule.md").read_text()', "<unknown>"),
        ('(Path.home() / "rule.md").read_text()', "<unknown>"),
        ('open("~/prompts/rule.md").read()', "<unknown>"),
        ('open("/app/prompts/rule.md").read()', "<unknown>"),
        ('(other / "README.md").read_text()', "<unknown>"),
        ('open(HERE / "prompts/rule.md", "w+").read()', "<unknown>"),
    ],
)
def test_a_file_that_is_not_known_keeps_what_its_path_derives_from(project, system, expected):
    assert shape(project, system, {**RULE, "README.md": "Ours."}) == expected


def test_a_file_beside_the_project_is_not_read(project):
    project.write({"secret.md": "Private.", "inner/pyproject.toml": ""})
    inner = type(project)(project / "inner")
    assert shape(inner, '(HERE / "../../secret.md").read_text()') == "<unknown>"
    assert shape(inner, 'open("../secret.md").read()') == "<unknown>"


def test_of_several_files_with_one_name_the_nearest_is_meant(project):
    files = {"app/texts/rule.md": "Near.", "tools/rule.md": "Far.", "app/tests/rule.md": "Test."}
    assert shape(project, '(other / "rule.md").read_text()', files) == "Near."
    assert shape(project, '(other / "rule.md").read_text()', {"app/more/rule.md": "Tie."}) == "<unknown>"


def test_a_choice_of_names_is_a_choice_of_files(project):
    above = 'def load(short):\n    name = "a" if short else "b"\n    return (HERE / f"{name}.md").read_text()'
    assert shape(project, "load(other)", {"app/a.md": "A.", "app/b.md": "The longer."}, above) == "The longer."


def test_the_first_file_that_exists_is_taken(project):
    above = """
def load(name):
    for ending in (".md", ".txt"):
        path = HERE / "prompts" / (name + ending)
        if path.exists():
            with path.open() as file:
                return file.read()
    raise KeyError(name)
"""
    assert shape(project, 'load("rule")', RULE, above) == "Be brief."


@pytest.mark.parametrize(
    "texts",
    [
        '(path.read_text() for path in (HERE / "prompts").glob("*.md"))',
        '(path.read_text() for path in HERE.rglob("*.md"))',
        '(path.read_text() for path in (HERE / "prompts").iterdir() if path.suffix == ".md")',
        '(open(path).read() for path in glob.glob(os.path.join(HERE, "**", "*.md"), recursive=True))',
        '(open(f"app/prompts/{name}").read() for name in os.listdir("app/prompts"))',
        '(open(entry.path).read() for entry in os.scandir(HERE / "prompts"))',
        "(open(os.path.join(top, name)).read() for top, _, names in os.walk(HERE) for name in names)",
    ],
)
def test_a_listing_has_the_real_files_in_an_unstable_order(project, texts):
    order, *texts = parts(project, f'"".join({texts})', RULE)
    assert (order.origin.kind, "".join(each.text for each in texts)) == (Kind.LISTING_ORDER, "Be kind.Be brief.")


@pytest.mark.parametrize("listing", ["other.glob('*.md')", "os.listdir(other)", "glob.glob(other)", "other.iterdir()"])
def test_a_listing_of_an_unknown_folder_is_unstable_until_it_is_sorted(project, listing):
    def kinds(iterable):
        return [part.origin.kind for part in parts(project, f'"".join(open(each).read() for each in {iterable})')]

    assert kinds(listing)[0] is Kind.LISTING_ORDER
    assert Kind.LISTING_ORDER not in kinds(f"sorted({listing})")


@pytest.mark.parametrize(
    "documents",
    [
        '(path.read_text() for path in sorted(Path("data").glob("*.txt")))',
        '[row["text"] for row in json.load(open("data/rows.json"))]',
    ],
)
def test_files_that_are_sent_one_by_one_vary(project, documents):
    source = f"""{module("'Hello'")}
def judge():
    for document in {documents}:
        OpenAI().responses.create(model="gpt-4.1", input=f"{{document}} {RULES}")
"""
    rows = json.dumps([{"text": "One."}, {"text": "Two."}])
    project.write({"app.py": source, "data/a.txt": "One.", "data/b.txt": "Two.", "data/rows.json": rows})
    assert [rule for rule, *_ in project.found()] == ["dynamic-before-static"]


DATA = {
    "p.yaml": ("yaml.safe_load(open(PATH))", "# é {now}\nold: '{now}'\nchat:\n  system: |\n    Hé.\n    At {now}\n", 6),
    "p.yml": ("yaml.load(PATH.read_text(), yaml.Loader)", 'a: &a\n  system: "Hé.\\nAt {now}\\n"\nchat:\n  <<: *a\n', 2),
    "p.toml": (
        'tomllib.load(PATH.open("rb"))',
        '# "{now}"\nold = \'{now}\'\n[chat]\nsystem = """\nHé.\nAt {now}\n"""',
        6,
    ),
    "p.json": (
        "json.loads(PATH.read_text())",
        json.dumps({"old": "Hé.\nAt {now}\n", "chat": {"system": "Hé.\nAt {now}\n"}}, indent=1),
        4,
    ),
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("name", DATA)
def test_a_trace_reaches_the_line_in_a_data_file(project, name, saved):
    loading, text, line = DATA[name]
    system = f'{loading}["chat"]["system"].format(now=datetime.now())'
    before, clock, after = parts(project, system, {f"app/{name}": saved(text)}, f'PATH = HERE / "{name}"')
    assert (before.text, after.text) == ("Hé.\nAt ", "\n")
    assert (f"app/{name}", line) in lines(clock)


def test_options_in_a_data_file_decide_branches(project):
    files = {"app/p.yaml": "stamp: no\nrules: [One, Two]\nlimit: 0x10"}
    system = """f"{datetime.now() if P['stamp'] else ''}{', '.join(P['rules'])} {P.get('limit')}" """
    assert shape(project, system, files, 'P = yaml.safe_load((HERE / "p.yaml").read_text())') == "One, Two 16"


def test_yaml_that_is_filled_in_before_it_is_parsed(project):
    system = 'yaml.safe_load(open("p.yaml").read().format(now=datetime.now()))["system"]'
    assert shape(project, system, {"p.yaml": "system: It is {now}.\nuser: Hello"}) == "It is <request>."


def test_an_empty_data_file_is_state(project):
    assert shape(project, '"".join(json.load(open("notes.json")))', {"notes.json": "[]"}) == "<unknown>"


BOMB = "a0: &a0 [x, y]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 40))
MERGES = "a0: &a0 {x: y}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 40))


@pytest.mark.parametrize("bomb", [BOMB, MERGES, "a: &a [*a]\n", "a: !!python/object/apply:exit [1]\n"])
def test_aliases_and_tags_cost_nothing(project, bomb):
    assert shape(project, 'yaml.safe_load(open("p.yaml"))["system"]', {"p.yaml": f"{bomb}system: Hi."}) == "Hi."


@pytest.mark.parametrize(
    ("loads", "text"),
    [
        ("yaml.safe_load", "a: [b"),
        ("yaml.safe_load", "[" * 100_000),
        ("json.loads", '{"a": '),
        ("json.loads", "[" * 100_000),
        ("tomllib.loads", "a = "),
        ("tomllib.loads", "a = " + "[" * 100_000),
        ("tomllib.loads", "a." * 100_000 + "a = 1"),
    ],
    ids=lambda each: each[:14],
)
def test_broken_data_is_one_hole(project, loads, text):
    assert shape(project, f'"A " + {loads}(open("p.txt").read())["a"]', {"p.txt": text}) == "A <unknown>"


@pytest.mark.parametrize(
    "system",
    [
        'frontmatter.load(PATH)["title"] + frontmatter.load(open(PATH)).content',
        'frontmatter.loads(PATH.read_text()).metadata["title"] + frontmatter.parse(PATH.read_text())[1]',
        'yaml.safe_load(PATH.read_text().split("---", 2)[1])["title"] + PATH.read_text().split("---", 2)[2].strip()',
    ],
)
def test_front_matter(project, system):
    assert shape(project, system, {"app/p.md": "---\ntitle: Hi.\n---\nBody.\n"}, 'PATH = HERE / "p.md"') == "Hi.Body."


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ('string.Template("$a ${b}c $$5").substitute({"a": 1}, b=datetime.now())', "1 <request>c $5"),
        ('string.Template("$a $b").safe_substitute(a="A")', "A $b"),
        ('Percent("%a $a").substitute(a="A")', "A $a"),
    ],
)
def test_string_template(project, system, expected):
    assert shape(project, system, above='class Percent(string.Template):\n    delimiter = "%"') == expected


def test_dynaconf_settings_hold_prompts_and_options(project):
    above = 'from dynaconf import Dynaconf\nS = Dynaconf(settings_files=[HERE / "a.toml", "b.toml", "no.toml"])'
    files = {"app/a.toml": f'[review]\nsystem = "{RULES}"', "app/b.toml": '[review]\ntone = "dry"'}
    system = 'S.review.system + S.get("REVIEW.tone") + S["review"].SYSTEM + S.missing'
    assert shape(project, system, files, above) == f"{RULES}<deploy>{RULES}<deploy>"


@pytest.mark.parametrize(
    "system",
    [
        r're.match(r"^---\n(.*?)\n---\n(.*)$", TEXT, re.S).group(2)',
        r're.compile(r"---\s*\n(?P<meta>.*?)\n---\s*\n(?P<body>.*)", re.S).search(TEXT)["body"]',
        r'TEXT[re.match(r"---\n(.*?)\n---\n", TEXT, re.S).end() :]',
    ],
)
def test_front_matter_split_by_a_pattern(project, system):
    above = 'import re\nTEXT = open("p.md").read()'
    assert shape(project, system, {"p.md": "---\ntitle: Hi.\n---\nBody."}, above) == "Body."


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(r"\{\{\s*(\w+)\s*\}\}", "At {{ now }}."), (r"\$([a-z_]+)", "At $now."), (r"\[\[(.*?)\]\]", "At [[now]].")],
)
def test_placeholders_filled_by_a_pattern(project, pattern, text):
    system = f're.sub({pattern!r}, lambda found: {{"now": datetime.now()}}[found.group(1)], {text!r})'
    assert shape(project, system, above="import re") == "At <request>."


LOADERS = """
from pydantic import BaseModel, model_validator
class Memo:
    def __init__(self):
        self._cache = {}
    def get(self, name):
        if name not in self._cache:
            self._cache[name] = (HERE / "prompts" / f"{name}.md").read_text()
        return self._cache[name]
def from_any(memo: Memo):
    return memo.get("rule")
class Texts(BaseModel):
    chat: dict
    @model_validator(mode="after")
    def load(self):
        self._rule = open("app/prompts/rule.md").read()
        return self
def current(request):
    try:
        return request.state["texts"]
    except KeyError:
        pass
    return {"rule": open("app/prompts/rule.md").read() * 9}
ALL = {}
for path in (HERE / "prompts").glob("*.md"):
    ALL[path.stem] = path.read_text()
"""


@pytest.mark.parametrize(
    "system",
    [
        'Memo().get("rule")',
        "from_any(other)",
        "Texts(chat={})._rule",
        'Texts.model_validate(json.load(open("p.json"))).chat.system',
        'current(other)["rule"]',
        'ALL["rule"]',
    ],
)
def test_the_ways_in_which_programs_keep_loaded_prompts(project, system):
    files = {**RULE, "p.json": '{"chat": {"system": "Be brief."}}'}
    assert shape(project, system, files, LOADERS).startswith("Be brief.")
