"""The manual says what the product does."""

import re

import msgspec
from support import FAULTY, REPOSITORY

from promptlint.cli.check import check
from promptlint.config import NOT_SETTINGS, Config


def page(name):
    return (REPOSITORY / "docs" / name).read_text("utf-8")


def example(name, language):
    return re.search(f"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def test_the_options_of_check_are_those_on_its_page():
    written = set(re.findall(r"--[a-z][\w-]+", page("command-line.md"))) - {"--help"}
    options = [{*option.opts, *option.secondary_opts} for option in check.params if option.name != "paths"]
    assert all(written & spellings for spellings in options)
    assert written <= set().union(*options)


def test_the_settings_are_those_on_their_page():
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", page("configuration.md"), re.MULTILINE))
    settings = {field.encode_name for field in msgspec.structs.fields(Config)} - set(NOT_SETTINGS)
    assert set(re.findall("`(.*?)`", first_cells)) == settings


def test_the_example_config_and_baseline_are_accepted(project):
    config, baseline = example("configuration.md", "toml"), example("suppressions.md", "json")
    project.write({"pyproject.toml": config, "promptlint-baseline.json": baseline})
    assert project.write({"app.py": FAULTY, "vendor/app.py": FAULTY}).found() == [("volatile-prefix", "app.py", 9)]


def test_the_links_between_pages_lead_somewhere():
    for file in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text("utf-8")):
            assert (file.parent / target).exists(), f"{file.name} links to {target}"
