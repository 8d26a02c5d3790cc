"""What promptlint makes of a system prompt that comes from files and templates."""

from promptlint.config import Config
from promptlint.driver import find_requests
from promptlint.prompt import Text
from promptlint.source.discovery import discover

IMPORTS = """\
import glob, importlib.resources, json, os, pkgutil, string, tomllib
import aiofiles, frontmatter, jinja2, pkg_resources, yaml
from datetime import datetime
from importlib import resources
from pathlib import Path
from openai import OpenAI
HERE = Path(__file__).parent
"""


def module(system, above=""):
    return f"""{IMPORTS}{above}

async def answer(question, folder, other):
    return OpenAI().responses.create(model="gpt-4.1", instructions={system}, input=question)
"""


def request(project, system, files=(), above=""):
    """The request of `app/main.py`, whose system prompt is the expression `system`."""
    project.write({"app/__init__.py": "", "app/main.py": module(system, above), **dict(files)})
    found = find_requests(discover(project.root, [project.root], Config()), Config(), use_cache=False, workers=1)
    assert not found.errors
    return next(each for each in found.requests if not each.assumed)


def parts(project, system, files=(), above=""):
    blocks = request(project, system, files, above).blocks
    return [part for block in blocks if block.role != "user" for part in block.parts]


def shape(project, system, files=(), above=""):
    """The system prompt's text, with `<lifetime>` for each hole."""
    return "".join(
        part.text if isinstance(part, Text) else f"<{part.lifetime.name.lower()}>"
        for part in parts(project, system, files, above)
    )


def lines(hole):
    return {(step.span.path, step.span.line) for step in hole.trace}
