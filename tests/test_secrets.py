"""No output shows text from a data file unless the program surely sends it."""

import json

import pytest
from support import RULES

from promptlint.report import FORMATS

SECRET = "swordfish-0000"
HEAD = f"""\
import json, re, yaml
from datetime import datetime
from pathlib import Path
from jinja2 import Template
from openai import OpenAI
RULES = "{RULES}"
"""
CONFIG = {"config.yaml": f"name: Ada\napi_key: {SECRET}\n"}
SHORT = {"config.json": json.dumps({"api_key": SECRET, "system": "Now {now}.", "token": SECRET})}
READ = 'Path("config.yaml").read_text()'


def sending(system, above="", model='"gpt-4.1"'):
    call = f"OpenAI().responses.create(model={model}, instructions=system, input=question)"
    return {"app.py": f"{HEAD}{above}\ndef answer(question, key):\n    system = {system}\n    return {call}\n"}


def after_the_time(text, above=""):
    return sending(f"str(datetime.now()) + {text} + RULES", above)


def everything_printed(project, files):
    """What each command writes, with the prompt's files new since the last commit."""
    project.write(sending("RULES")).commit()
    (project.write(files) / ".git").rename(project / "../git")  # as in an unpacked archive
    runs = [project.run("check", "--show-info", "--output-format", name) for name in FORMATS]
    runs += [project.run("show"), project.run("show", "--output-format", "json", "--html", "../map.html")]
    runs.append(project.run("check", "--write-baseline", "../baseline.json"))
    (project / "../git").rename(project / ".git")
    runs.append(project.run("diff", "HEAD"))
    assert all(done.returncode in (0, 1) for done in runs)
    written = [(project / name).read_text("utf-8") for name in ("../map.html", "../baseline.json")]
    return "".join([*(done.stdout + done.stderr for done in runs), *written])


def shown(project, files):
    return project.write(files).run("show", "--output-format", "json").stdout


HIDING = {
    "on the prompt's line": SHORT
    | sending('json.load(open("config.json"))["system"].format(now=datetime.now()) + RULES'),
    "in a template's comment": {"a.j2": f"{{# {SECRET} #}}Now {{{{ now }}}}{{% if false %}}{SECRET}{{% endif %}}"}
    | sending('Template(Path("a.j2").read_text()).render(now=datetime.now()) + RULES'),
    "in an ignored file": {".env": f"KEY={SECRET}", ".gitignore": ".env"} | after_the_time('Path(".env").read_text()'),
}


@pytest.mark.parametrize("files", HIDING.values(), ids=HIDING)
def test_no_command_prints_a_secret(project, files):
    printed = everything_printed(project, files)
    assert "volatile-prefix" in printed and "swordfish" not in printed


def test_a_finding_quotes_the_text_that_is_sent(project):
    assert "| ...Now {now}....\n" in project.write(HIDING["on the prompt's line"]).run("check").stdout


@pytest.mark.parametrize(
    "redacted",
    [
        rf're.sub(r"swordfish-\w+", "***", {READ})',
        rf're.sub("{SECRET}", "***", {READ})',
        rf're.sub("SWORDFISH-0000", "***", {READ}, flags=re.I)',
        rf're.compile("SWORDFISH-0000", re.I).sub("***", {READ})',
        rf're.sub(r"(?m)^(api_key|token):.*", r"\1: ***", {READ}.strip())',
        rf're.sub(r"x?swordfish\S*", "", {READ})',
        rf're.sub(r"swordfish-\w+", lambda found: "***", {READ})',
        rf're.sub(key, "***", {READ})',
        rf're.sub(r"Key\s\S+", "", "Key " + yaml.safe_load({READ})["api_key"])',
        rf're.sub(r"swordfish-\w+", "***", json.dumps(yaml.safe_load({READ})))',
        rf're.sub(r"swordfish-\w+", "***", "Settings: {{}}".format({READ}))',
        rf"""re.sub(r"swordfish-\w+", "***", f'Settings: {{{READ}}}')""",
        rf'{READ}.replace("{SECRET}", "***")',
    ],
)
def test_what_a_pattern_removes_is_not_shown(project, redacted):
    text = shown(project, CONFIG | after_the_time(redacted))
    assert "Refunds" in text and "swordfish" not in text


@pytest.mark.parametrize("pattern", [r"\n{3,}", r"(?m)[ \t]+$", r"<!--.*?-->"])
def test_a_pattern_that_only_tidies_leaves_the_text_visible(project, pattern):
    files = {"config.yaml": "Be kind.\n\n\n\nBe brief."} | after_the_time(f're.sub(r"{pattern}", "", {READ})')
    assert "Be brief." in shown(project, files)


TABLE = {"config.yaml": f"api_key: {SECRET}\nfast: gpt-4.1\nsupport: Be kind\n"}
LOADED = 'settings = yaml.safe_load(open("config.yaml"))'
NEVER_SENT = {
    "an unknown key picks the model": TABLE | sending("str(datetime.now()) + RULES", LOADED, model="settings[key]"),
    "an unknown key picks text": TABLE | sending('f"{settings[key]} {datetime.now()} {RULES}"', LOADED),
    "a helper redacts it": CONFIG
    | after_the_time(f"redact({READ})", 'def redact(text):\n    return re.sub(r"swordfish-\\w+", "***", text)'),
}


@pytest.mark.parametrize("files", NEVER_SENT.values(), ids=NEVER_SENT)
def test_no_command_prints_what_may_never_be_sent(project, files):
    printed = everything_printed(project, files)
    assert "volatile-prefix" in printed and "swordfish" not in printed
