"""Whatever is in a repository, the run ends, and the other files are checked."""

import os
import subprocess
import sys

import pytest
from support import COMMAND, FAULTY, RULES, SPREAD, app, failures

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, devices or resource limits")
SECRET = "the-deploy-key"


def sending(system, setup=""):
    """A module that sends `system` after running `setup` in the same function."""
    body = "".join(f"    {line}\n" for line in setup.splitlines())
    return f"""\
from pathlib import Path

import yaml
from jinja2 import Template
from openai import OpenAI

HERE = Path(__file__).parent


def answer(question, flags):
{body}    return OpenAI().responses.create(model="gpt-4.1", instructions={system}, input=question)
"""


SAVED_DIFFERENTLY = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines at the end": lambda text: f"{text}\n  \n\f\n".encode(),
}


def verdicts(report):
    return [(each["rule"], each["line"], each["tokens"]) for each in report["findings"]], report["errors"]


@pytest.mark.parametrize("save", SAVED_DIFFERENTLY.values(), ids=SAVED_DIFFERENTLY)
def test_source_reads_as_a_clean_file_does(project, save):
    source = app('f"""Café\nNow: {datetime.now()}.\n{RULES}"""')
    clean = verdicts(project.write({"app.py": source}).report())
    assert clean[0] and verdicts(project.write({"app.py": save(source)}).report()) == clean


@pytest.mark.parametrize("how", ["crlf", "bom"])
def test_a_template_reads_as_a_clean_file_does(project, how):
    clean = verdicts(project.write(SPREAD).report())
    project.write({"shop/system.j2": SAVED_DIFFERENTLY[how](SPREAD["shop/system.j2"])})
    assert clean[0] and verdicts(project.report()) == clean


def test_a_template_may_hold_a_nul_byte(project):
    project.write({**SPREAD, "shop/system.j2": "\0" + SPREAD["shop/system.j2"] + "\0"})
    assert project.found() == [("volatile-prefix", "shop/system.j2", 2)]


@pytest.mark.parametrize(("encoding", "word"), [("latin-1", "Café"), ("shift_jis", "時間")])
def test_a_coding_cookie_is_obeyed(project, encoding, word):
    source = app(f'f"{word} {{datetime.now()}} {{RULES}}"')
    clean = project.write({"app.py": f"# Plain.\n{source}"}).run("check").stdout
    project.write({"app.py": f"# coding: {encoding}\n{source}".encode(encoding)})
    assert word in clean and project.run("check").stdout == clean


@pytest.mark.parametrize("text", ["<|endoftext|>", r"\ud800", r"\0", "\u2028\f", r"\N{BULLET}"])
def test_any_text_may_be_in_a_literal(project, text):
    project.write({"app.py": app(f'f"{text} {{datetime.now()}} {{RULES}}" + "{text}"')})
    for _cold_then_warm in range(2):
        report = project.report()
        assert (failures(report), report["errors"]) == ([("volatile-prefix", "app.py", 9)], [])
    assert "datetime.now()" in project.run("check").stdout


def test_a_non_ascii_path_is_checked(project):
    path = "données/提示 🙂.py"
    project.write({path: FAULTY})
    assert project.found() == project.found(path) == [("volatile-prefix", path, 9)]
    assert project.report(output_format="sarif")["runs"][0]["results"]
    project.run("check", "--write-baseline", "baseline.json")
    assert project.found("--baseline", "baseline.json") == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf_8_stops_nothing(project):
    path = os.fsdecode(b"caf\xe9.py")
    project.write({path: FAULTY, "app.py": FAULTY})
    assert project.found() == [("volatile-prefix", "app.py", 9)]
    report = project.report(path, "app.py")
    assert (len(report["findings"]), report["errors"]) == (1, [{"path": path, "message": "its name is not UTF-8"}])


@pytest.mark.parametrize("line", [b"[", b"{a,", b"caf\xe9", b"a\\"])
def test_a_broken_ignore_file_stops_nothing(project, line):
    project.write({".gitignore": b"old.py\n" + line, "pkg/.gitignore": line, "old.py": FAULTY, "pkg/app.py": FAULTY})
    project.git("init", "-q")
    assert project.found() == [("volatile-prefix", "pkg/app.py", 9)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FAULTY.encode() + b"# caf\xe9\n", "can't be decoded"),
        (b"# coding: klingon\n" + FAULTY.encode(), "klingon"),
        (b"# coding: hex\n" + FAULTY.encode(), "can't be decoded"),
        (FAULTY.encode("utf-16"), "can't be decoded"),
        (FAULTY + "\0\0\0", "NUL"),
        (FAULTY.replace("system = ", "system = = "), "line 9"),
        (FAULTY + "#" * 6_000_000, "limit of 5 MB"),
    ],
    ids=["latin-1", "unknown cookie", "binary cookie", "utf-16", "nul", "syntax", "huge"],
)
def test_an_unreadable_file_costs_one_line(project, content, cause):
    done = project.write({"app.py": FAULTY, "bad.py": content}).run("check", "--output-format", "concise", "-q")
    finding, error = done.stdout.splitlines()
    assert done.returncode == 1 and finding.startswith("app.py:9:")
    assert error.startswith("bad.py: error: ") and cause in error


def template(text):
    return {"bad.py": sending('Template((HERE / "p.j2").read_text()).render(q=question)'), "p.j2": text}


ALIAS_BOMB = "k0: &k0 [boom]\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9}]\n" for n in range(1, 30))
MERGE_BOMB = "k0: &k0 {a: b}\n" + "".join(f"k{n}: &k{n} {{<<: [{f'*k{n - 1}, ' * 9}]}}\n" for n in range(1, 30))
FROM_YAML = sending('str(yaml.safe_load((HERE / "p.yaml").read_text())["k29"])')
EXTREMES = {
    "a chain of 20,000 terms": {"bad.py": sending(" + ".join(['"a"'] * 20_000))},
    "3,000 nested brackets": {"bad.py": sending("(" * 3000 + '"a"' + ")" * 3000)},
    "3,000 nested lists": {"bad.py": sending("str(" + "[" * 3000 + "]" * 3000 + ")")},
    "5,000 adjacent literals": {"bad.py": sending('"a" ' * 5000)},
    "1,000 elifs": {
        "bad.py": sending("s", "if flags: s = ''\n" + "".join(f"elif flags == {n}: s = '{n}'\n" for n in range(1000)))
    },
    "a huge product": {"bad.py": sending('"ab" * 10**12')},
    "a huge list": {"bad.py": sending('"".join(["ab"] * 10**12)')},
    "a huge power": {"bad.py": sending("str(9**9**9)")},
    "a huge range": {"bad.py": sending('"".join(str(n) for n in range(10**12))')},
    "a huge width": {"bad.py": sending('f"{1:9999999999}" + "%9999999999s" % "a" + "a".ljust(10**10)')},
    "a string doubled 80 times": {"bad.py": sending("s", 's = "ab"\n' + "s = s + s\n" * 80)},
    "a hole doubled 80 times": {"bad.py": sending("s", 's = f"a{question}"\n' + "s += s\n" * 80)},
    "a list doubled 80 times": {"bad.py": sending("str(s)", 's = ["a"]\n' + "s = [s, s]\n" * 80)},
    "300 ifs that each append": {
        "bad.py": sending('"".join(s)', "s = []\n" + "".join(f"if flags[{n}]: s.append('{n}')\n" for n in range(300)))
    },
    "300 ifs that each add": {
        "bad.py": sending("s", "s = ''\n" + "".join(f"if flags[{n}]: s += '{n}'\n" for n in range(300)))
    },
    "a million spaces in a prompt": {"bad.py": sending(f'"{" " * 10**6}."')},
    "a million spaces in the code": {"bad.py": sending(f'{" " * 10**6}"a"') + "# promptlint: hello\n"},
    "an endless loop": {"bad.py": sending("s", "s = ''\nwhile True:\n    s += 'a'")},
    "endless recursion": {"bad.py": sending("f()", "def f(): return f() + f()")},
    "an endless Jinja loop": template("{% for a in range(10**5) %}" * 3 + "{{ q }}" + "{% endfor %}" * 3),
    "an endless Jinja macro": template("{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}"),
    "a huge Jinja product": template("{{ 'ab' * 10**12 }}{{ 9**(9**9) }}"),
    "a deep Jinja expression": template("{{ " + "(" * 3000 + "q" + ")" * 3000 + " }}"),
    "a broken Jinja template": template("{% if %}"),
    "a YAML alias bomb": {"bad.py": FROM_YAML, "p.yaml": ALIAS_BOMB},
    "a YAML merge bomb": {"bad.py": FROM_YAML, "p.yaml": MERGE_BOMB},
    "deep YAML": {"bad.py": FROM_YAML, "p.yaml": "k29: " + "[" * 100_000},
    "a device": {"bad.py": sending('open("/dev/zero").read()')},
    "an import cycle": {
        "bad.py": "from one import A\n" + sending("A"),
        "one.py": "from two import *\nfrom two import B\nA = B + 'a'\n",
        "two.py": "from one import *\nfrom one import A\nB = A + 'b'\n",
    },
}


def limit_resources():
    import resource

    # Far above what is needed: they turn a runaway into a failed test, not a stalled machine.
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


def check_with_limits(project):
    command = [COMMAND, "check", "--no-cache", "--output-format", "concise", "--show-info"]
    done = subprocess.run(
        command, cwd=project.root, capture_output=True, text=True, preexec_fn=limit_resources, timeout=120
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "app.py:9:22: warning[volatile-prefix]" in done.stdout
    assert "MemoryError" not in done.stdout
    return done.stdout


@posix_only
@pytest.mark.parametrize("files", EXTREMES.values(), ids=EXTREMES)
def test_extreme_input_costs_one_error_or_one_opaque_request(project, files):
    output = check_with_limits(project.write({"app.py": FAULTY, **files}))
    assert output.count(": error: ") + output.count(": opaque request") <= 1
    assert "\n2 requests: " in output or ": error: " in output


@posix_only
def test_links_pipes_and_loops_in_the_tree(project):
    project.write({"app.py": FAULTY, "bad.py": sending('(HERE / "pipe.txt").read_text() + open("loop.py").read()')})
    (project / "loop.py").symlink_to("loop.py")
    (project / "again").symlink_to(".")
    (project / "zero.py").symlink_to("/dev/zero")
    (project / "gone.py").symlink_to("nowhere")
    os.mkfifo(project / "pipe.py")
    os.mkfifo(project / "pipe.txt")
    assert ": error: " not in check_with_limits(project)
    named = ["gone.py", "loop.py", "pipe.py", "zero.py"]
    assert [error["path"] for error in project.report(*named)["errors"]] == named


@posix_only
@pytest.mark.parametrize(
    "path", ["../outside.txt", "OUTSIDE", "link.txt", "up/outside.txt", ".git/token", "git.txt", ".env"]
)
def test_nothing_but_the_projects_own_files_is_read(project, tmp_path, path):
    text = f"{SECRET} {RULES}"
    project.write({"../outside.txt": text, ".env": text, ".gitignore": ".env\n", "inside.txt": text}).git("init", "-q")
    project.write({".git/token": text})
    (project / "link.txt").symlink_to(tmp_path / "outside.txt")
    (project / "git.txt").symlink_to(".git/token")
    (project / "up").symlink_to("..")

    def shown(file):
        project.write({"app.py": sending(f"open({file!r}).read()")})
        return project.run("show").stdout + project.run("check", "--show-info").stdout

    assert SECRET in shown("inside.txt")
    assert SECRET not in shown(path.replace("OUTSIDE", str(tmp_path / "outside.txt")))


def test_the_code_under_check_is_never_run(project):
    trap = 'open("ran", "w").close()\n'
    project.write({"app.py": trap + FAULTY, "openai.py": trap, "click.py": trap, "sitecustomize.py": trap})
    project.run("check")
    assert not (project / "ran").exists()


def test_nesting_past_the_limit_is_reported_on_its_own_line(project):
    source = f"import openai\n\nopenai.OpenAI().responses.create(input={'[' * 200}{']' * 200})\n"
    assert "line 3: brackets nest more than 50 deep" in project.write({"app.py": source}).run("check").stdout
