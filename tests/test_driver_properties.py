"""Results depend on the project's contents alone: not on file order, workers, the named files or the cache."""

import ast
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from textwrap import indent

import pytest
from markdown_cases import read_cases
from support import CLEAN, FAULTY, REPOSITORY, RULES, SPREAD, failures

from promptlint.driver import find_requests, roots
from promptlint.driver.outcome import WHOLE_FILE
from promptlint.lint import lint
from promptlint.project import open_project
from promptlint.rule import run_rules
from promptlint.suppressions import places

CASES = [case for page in ("core", "reach", "rules") for case in read_cases(REPOSITORY / f"tests/cases/{page}.md")]


def sender(imports, system):
    return f"""\
from pathlib import Path
from openai import OpenAI
{imports}

def answer(question):
    return OpenAI().responses.create(model="gpt-4.1", instructions={system}, input=question)
"""


CLOCKS = [
    "import time\ndef stamp():\n    return time.ctime()\n",
    "import time\ndef stamp():\n    return time.tzname\n",  # as long as the one above
    "from datetime import date\ndef stamp():\n    return str(date.today())\n",
    "def stamp(:\n",
    b"\xff\xfe not text",
]
TEMPLATES = [f"{{{{ now }}}} {RULES}", f"{RULES} {{{{ now }}}}", f'{{% include "head.j2" %}} {RULES}']
# What each path may hold. They find each other by import, by name, by inheritance, by path and by listing.
VERSIONS = {
    "shop/__init__.py": ["", "from .clock import *\n"],
    "shop/clock.py": CLOCKS,
    "shop/clock/__init__.py": CLOCKS,
    "shop/tests/clock.py": CLOCKS,
    "shop/system.j2": TEMPLATES,
    "shop/head.j2": ["It is {{ now }}.", "Welcome."],
    "shop/parts/a.md": [RULES, "Be brief."],
    "shop/parts/b.md": [RULES, "Be kind."],
    "shop/texts.yaml": [f"system: 'At {{now}}. {RULES}'", f"system: '{RULES}'", "system: ["],
    "shop/bot.py": [
        sender(
            "from jinja2 import Environment, FileSystemLoader\nfrom shop.clock import stamp\n"
            "pages = Environment(loader=FileSystemLoader(Path(__file__).parent))",
            'pages.get_template("system.j2").render(now=stamp())',
        ),
        SPREAD["shop/bot.py"],
    ],
    "shop/listing.py": [
        sender(
            f"from {source} import stamp",
            'stamp() + "".join(p.read_text() for p in sorted((Path(__file__).parent / "parts").glob("*.md")))',
        )
        for source in ("shop", "shop.tests.clock")
    ],
    "shop/settings.py": [
        sender("import time, yaml", 'yaml.safe_load(open("texts.yaml"))["system"].format(now=time.time())')
    ],
    "shop/llm.py": [
        sender("", "system").replace("answer(question)", "complete(system, question)"),
        "def complete(system, question):\n    return None\n",
    ],
    "shop/caller.py": [
        f"import uuid\nfrom shop.llm import complete\ndef ask(question):\n    return complete({system}, question)\n"
        for system in (f'uuid.uuid4().hex + "{RULES}"', f'"{RULES}"')
    ],
    "shop/base.py": [
        "from openai import OpenAI\nclass Desk:\n    def preface(self):\n        return ''\n"
        "    def reply(self, question):\n"
        f"        system = self.preface() + '{RULES}'\n"
        "        return OpenAI().responses.create(model='gpt-4.1', instructions=system, input=question)\n"
    ],
    "shop/night.py": [
        f"import time\nfrom shop.base import Desk\nclass Night(Desk):\n    def preface(self):\n        return {text}\n"
        for text in ("time.ctime()", "'Good evening.'")
    ],
    "pyproject.toml": ["", '[tool.promptlint.lifetimes]\nnow = "day"\n', '[tool.promptlint]\nmodel = "gpt-5"\n'],
}
SHOP = {path: versions[0] for path, versions in VERSIONS.items() if path != "shop/clock/__init__.py"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTLINT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PROMPTLINT_DEBUG", "1")
    return tmp_path / "cache"


@pytest.fixture
def evaluated(monkeypatch):
    """The functions that this process has evaluated, rather than taken from the cache."""
    seen, evaluate = [], roots.evaluate
    monkeypatch.setattr(roots, "evaluate", lambda *given: seen.append(given) or evaluate(*given))
    return seen


def mixed(seed):
    """The shop, beside small programs whose modules, functions and classes share names."""
    chosen = random.Random(seed).sample(CASES, 10)
    return SHOP | {f"part{n}/{path}": text for n, case in enumerate(chosen) for path, text in case.files.items()}


def surveyed(project, **options):
    return find_requests(*open_project([project.root]), **options)


def findings(files, config):
    return run_rules(find_requests(files, config, use_cache=False), config)


@pytest.mark.parametrize("seed", range(4))
def test_file_order_does_not_matter(project, seed):
    files, config = open_project([project.write(mixed(seed)).root])
    shuffle = random.Random(seed).sample
    shuffled = replace(
        files,
        python=tuple(shuffle(files.python, len(files.python))),
        others=tuple(shuffle(files.others, len(files.others))),
    )
    assert findings(shuffled, config) == findings(files, config) != []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="workers are forked")
@pytest.mark.parametrize("seed", range(3))
def test_the_number_of_workers_does_not_matter(project, seed):
    project.write(mixed(seed))
    alone = surveyed(project, use_cache=False, workers=1)
    assert alone.requests
    assert surveyed(project, workers=2 + seed) == alone
    assert surveyed(project, workers=1) == alone  # from what the workers stored


def test_spawned_workers_agree_and_import_nothing_of_the_project(project):
    shadows = {f"{name}.py": "open('imported', 'w')\n" for name in ("signal", "pickle", "multiprocessing", "threading")}
    project.write(mixed(0) | shadows)
    spawned = project.report("--no-cache", env={"PROMPTLINT_SPAWN": "1", "PYTHONIOENCODING": "cp1252"})
    assert spawned == project.report("--no-cache") and failures(spawned)
    assert not (project / "imported").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it sets a limit with `ulimit`")
@pytest.mark.parametrize("spawn", ["", "1"])
def test_deep_code_needs_no_large_stack(project, spawn):
    long_sum = " + ".join(["'word '"] * 1200)
    project.write(mixed(0) | {"deep.py": sender("import time", f"time.ctime() + {long_sum}")})
    command = ["sh", "-c", 'ulimit -s 1024; exec "$0" -m promptlint check --no-cache -q deep.py', sys.executable]
    environment = os.environ | {"PROMPTLINT_SPAWN": spawn, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"") and b"volatile-prefix" in done.stdout


def test_the_hash_seed_does_not_matter(project):
    project.write(mixed(0))
    first, second = (project.report("--no-cache", env={"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second and failures(first)


@pytest.mark.parametrize("seed", range(3))
def test_named_files_only_choose_among_the_findings(project, seed):
    files, config = open_project([project.write(mixed(seed)).root])
    everything = lint(files, config, use_cache=False).findings
    involved = sorted({span.path for finding in everything for span in places(finding)})
    chance = random.Random(seed)
    for _ in range(3):
        named = {chance.choice(involved), *chance.sample(files.python, 2)} - {"shop/tests/clock.py"}
        result = lint(*open_project([project / path for path in named]), use_cache=False)
        assert list(result.findings) == [each for each in everything if named & {span.path for span in places(each)}]


def change_at_random(project, chance):
    path = chance.choice(list(VERSIONS))
    file, action = project / path, chance.choice(["edit", "edit", "shift", "rename", "delete"])
    if not file.exists() or action == "edit" or path == "pyproject.toml":
        project.write({path: chance.choice(VERSIONS[path])})
    elif action == "shift":
        file.write_bytes(b"\n" + file.read_bytes())
    elif action == "rename":
        file.replace(file.with_stem(chance.choice(["other", "clock", "head"])))
    else:
        file.unlink()
    if file.exists():
        os.utime(file, (0, 0))  # times and sizes must not be trusted


@pytest.mark.parametrize("seed", range(8))
def test_warm_equals_cold_while_files_change(project, seed):
    chance, results = random.Random(seed), set()
    project.write(SHOP)
    for step in range(20):
        cold = surveyed(project, use_cache=False, workers=1)
        assert surveyed(project, workers=1) == cold, f"after {step} rounds of changes"
        results.add(cold.requests)
        for _ in range(chance.choice([1, 1, 3])):
            change_at_random(project, chance)
    assert len(results) > 3


@pytest.mark.parametrize("path", [path for path in VERSIONS if path != "pyproject.toml"])
def test_warm_equals_cold_as_one_file_comes_changes_and_goes(project, path):
    project.write(SHOP)
    for content in [None, *VERSIONS[path], None]:
        (project / path).unlink(missing_ok=True)
        project.write({} if content is None else {path: content})
        assert surveyed(project, workers=1) == surveyed(project, use_cache=False, workers=1)


def test_only_what_an_edit_touches_is_evaluated_again(project, evaluated):
    first = surveyed(project.write(SHOP), workers=1)
    in_full = len(evaluated)
    assert surveyed(project, workers=1) == first and len(evaluated) == in_full
    assert surveyed(project.write({"shop/system.j2": RULES}), workers=1) != first
    again = [task.root.path for *_, task in evaluated[in_full:]]
    assert sorted(again) == [
        "shop/bot.py",
        "shop/system.j2",
        "shop/system.j2",
    ]  # its users are sought, and it is a root


def edit_a_function(text, chance):
    """Add a comment, or add, copy or drop a statement of a function."""
    lines = text.splitlines(keepends=True)
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    statements = [node for function in functions for node in function.body if node.lineno > function.lineno]
    if not statements:
        return f"# moved\n{text}"
    node, other = chance.choice(statements), chance.choice(statements)
    start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
    new = chance.choice(
        ["# litellm history", "pass", "import time\nprompt = system = time.ctime()", ast.unparse(other)]
    )
    lines[start : chance.choice([start, start, node.end_lineno])] = indent(f"{new}\npass\n", " " * node.col_offset)
    return "".join(lines)


@pytest.mark.parametrize("seed", range(6))
def test_warm_equals_cold_while_functions_are_edited(project, seed):
    chance, sources = random.Random(seed), mixed(seed)
    modules = [path for path in sources if path.endswith(".py")]
    surveyed(project.write(sources), workers=1)
    for step in range(8):
        for path in chance.sample(modules, 4):
            project.write({path: edit_a_function((project / path).read_text("utf-8"), chance)})
        assert surveyed(project, workers=1) == surveyed(project, use_cache=False, workers=1), f"after {step} rounds"


def test_moved_lines_and_edits_of_other_functions_cost_no_evaluation(project, evaluated):
    text = "def unrelated():\n    return 1\n\n\n" + FAULTY
    first = surveyed(project.write({"app.py": text}), workers=1)
    evaluated.clear()
    edited = surveyed(
        project.write({"app.py": "# A note.\n" + text.replace("return 1", "x = 2\n    return x")}), workers=1
    )
    assert [task.root.start for *_, task in evaluated] == [WHOLE_FILE]
    assert edited.requests[0].span.line == first.requests[0].span.line + 2


def test_stored_findings_follow_the_config(project):
    project.write({"app.py": FAULTY})
    assert failures(project.report())
    project.write({"pyproject.toml": '[tool.promptlint.contracts."gpt-4.1"]\nminimum = 100000\n'})
    assert project.report() == project.report("--no-cache") and not failures(project.report())


def test_unsaved_text_stays_out_of_the_cache(project):
    saved = surveyed(project.write({"app.py": FAULTY}))
    assert find_requests(*open_project([project.root], unsaved=(str(project / "app.py"), CLEAN.encode()))) != saved
    assert surveyed(project) == saved


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_cache_only_costs_time(project, cache, evaluated, seed):
    expected = surveyed(project.write(SPREAD))
    (file,) = cache.iterdir()
    whole, chance = file.read_bytes(), random.Random(seed)
    at = chance.randrange(len(whole))
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for damaged in (b"", whole[:at], flipped, whole + b"\0", chance.randbytes(len(whole))):
        file.write_bytes(damaged)
        evaluated.clear()
        assert surveyed(project) == expected and evaluated
        evaluated.clear()
        assert surveyed(project) == expected and not evaluated


def test_the_cache_of_another_project_is_not_believed(project, cache, tmp_path):
    surveyed(project.write({"app.py": CLEAN}))
    (clean,) = cache.iterdir()
    project.root = project.root.rename(tmp_path / "moved")
    expected = surveyed(project.write({"app.py": FAULTY}))
    (faulty,) = set(cache.iterdir()) - {clean}
    clean.replace(faulty)
    assert surveyed(project) == expected


def test_a_read_only_cache_only_costs_time(project, cache):
    surveyed(project.write({"app.py": CLEAN}))
    cache.chmod(0o555)
    try:
        assert surveyed(project.write({"app.py": FAULTY})) == surveyed(project, use_cache=False)
    finally:
        cache.chmod(0o755)


@pytest.mark.parametrize("obstacle", ["a file for its folder", "a folder for its file"])
def test_a_cache_that_nobody_can_write_only_costs_time(project, cache, obstacle):
    expected = surveyed(project.write(SPREAD))
    (file,) = cache.iterdir()
    file.unlink()
    if obstacle == "a folder for its file":
        file.mkdir()
    else:
        cache.rmdir()
        cache.write_text("")
    assert [surveyed(project), surveyed(project)] == [expected, expected]


def test_runs_that_write_one_cache_at_once_agree(project, cache):
    project.write(SPREAD)
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda _: project.report(), range(3)))
    assert reports == [project.report()] * 3 and failures(reports[0])
    assert sorted(file.suffix for file in cache.iterdir()) == [".cache", ".findings"]


@pytest.mark.parametrize("through_a_link", [False, True])
def test_a_cache_inside_the_project_is_neither_read_nor_written(project, cache, evaluated, monkeypatch, through_a_link):
    expected = surveyed(project.write(SPREAD))
    inside = cache.rename(project / ".cache")
    if through_a_link:
        cache.symlink_to(inside)
    else:
        monkeypatch.setenv("PROMPTLINT_CACHE_DIR", str(inside))
    before = {file: file.read_bytes() for file in inside.iterdir()}
    evaluated.clear()
    assert surveyed(project) == expected and evaluated
    surveyed(project.write({"app.py": FAULTY}))
    assert {file: file.read_bytes() for file in inside.iterdir()} == before
