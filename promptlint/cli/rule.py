"""`promptlint rule`."""

import click

from promptlint.cli.output import emit
from promptlint.config import SetupError, unknown


@click.command()
@click.argument("name", required=False)
def rule(name: str | None) -> None:
    """Explain a rule, or list them all."""
    from promptlint.rule import all_rules

    rules = all_rules()
    if name is None:
        width = max(map(len, rules))
        emit("".join(f"{click.style(each.ljust(width), bold=True)}  {rules[each].summary}\n" for each in rules))
    elif name in rules:
        emit(rules[name].page.rstrip() + "\n")
    else:
        raise SetupError(unknown("rule", name, rules))
