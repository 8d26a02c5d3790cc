"""Small projects, and the installed `promptlint` command to run on them."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
COMMAND = shutil.which("promptlint", path=sysconfig.get_path("scripts"))

RULES = "Refunds take five days, and each one needs the order number. " * 120  # about 1,500 tokens


def app(system='f"Now: {datetime.now()}. {RULES}"', *, above="", comment="", model='"gpt-4.1"'):
    """A module that sends one request. By default a clock, on line 9, comes before the instructions."""
    return f"""\
from datetime import datetime
from openai import OpenAI

RULES = "{RULES}"


def answer(question):
    {above}
    system = {system}{comment}
    return OpenAI().responses.create(model={model}, instructions=system, input=question)
"""


FAULTY = app()
CLEAN = app("RULES")

# One fault that runs through a helper, a template and the module that sends.
SPREAD = {
    "shop/__init__.py": "",
    "shop/clock.py": "from datetime import datetime\n\n\ndef stamp():\n    return datetime.now().isoformat()\n",
    "shop/system.j2": f"You run a shop.\nIt is {{{{ now }}}}.\n{RULES}\n",
    "shop/bot.py": """\
from pathlib import Path

from jinja2 import Template
from openai import OpenAI

from shop.clock import stamp

SYSTEM = Template((Path(__file__).parent / "system.j2").read_text())


def answer(question):
    system = SYSTEM.render(now=stamp())
    return OpenAI().responses.create(model="gpt-4.1", instructions=system, input=question)
""",
    "shop/unrelated.py": "TAX = 0.2\n",
}


class Project:
    def __init__(self, root):
        self.root = root

    def __truediv__(self, path):
        return self.root / path

    def write(self, files):
        for path, content in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def run(self, *arguments, cwd=".", env=None, stdin=""):
        """Run the command, which must never end in a traceback or a fault of its own."""
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.root / cwd,
            env={**os.environ, "PYTHONUTF8": "1", **(env or {})},
            input=stdin.encode(),
            capture_output=True,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr and "a fault in promptlint" not in done.stderr, done.stderr
        return done

    def report(self, *arguments, output_format="json", **options):
        done = self.run("check", "--output-format", output_format, *arguments, **options)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def found(self, *arguments, **options):
        """The warnings and errors, each as (rule, path, line)."""
        return failures(self.report(*arguments, **options))

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        """Commit everything, and return the commit's id."""
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "Change the prompt")
        return self.git("rev-parse", "HEAD")


def failures(report):
    return [(each["rule"], each["path"], each["line"]) for each in report["findings"] if each["severity"] != "info"]


def notebook(*cells, language="python"):
    """A notebook's JSON. A cell is code, or Markdown if it starts with `## `."""
    cells = [
        {"cell_type": "markdown" if cell.startswith("## ") else "code", "metadata": {}, "source": cell.splitlines(True)}
        for cell in cells
    ]
    return json.dumps({"nbformat": 4, "metadata": {"kernelspec": {"language": language}}, "cells": cells}, indent=1)
