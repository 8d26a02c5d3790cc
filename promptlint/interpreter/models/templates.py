"""Template objects: `string.Template`, Jinja's environments and templates, and a project's own class for them."""

import re
from typing import TYPE_CHECKING

from promptlint.interpreter import classes, container_methods, containers, strings
from promptlint.interpreter.models import models
from promptlint.interpreter.models.jinja_loaders import template_source
from promptlint.interpreter.models.jinja_rendering import Setup, render
from promptlint.interpreter.models.patches import source_of
from promptlint.interpreter.text import place
from promptlint.interpreter.values import (
    MISSING,
    NONE,
    Arguments,
    ClassValue,
    Const,
    Native,
    Table,
    Unknown,
    Value,
    constant,
)
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

_JINJA_SYNTAX = re.compile(r"\{\{ *[\w(]|\{%-? *\w")
_ENVIRONMENT_NAME = re.compile(r"env|jinja|templates", re.I)
_SHORT_CLASS = 4000  # characters: worth following before it is taken to wrap Jinja


def _variables(vm: "Interpreter", arguments: Arguments, skip: int = 0) -> Table:
    """The values of a call such as `render(values, more=1)`."""
    table, given = Table({}, vm.context, arguments.site), arguments.positional[skip : skip + 1]
    rest = Arguments(arguments.site, given, arguments.keywords, arguments.sites, arguments.splats)
    container_methods.dict_method(vm, table, "update", rest)
    return table


def _setup(vm: "Interpreter", arguments: Arguments) -> Setup:
    return arguments.keywords | {
        name: Table({}, vm.context, arguments.site) for name in ("globals", "filters", "tests")
    }


def render_jinja(vm: "Interpreter", source: Value, values: Value, site: Site) -> Value:
    """Jinja text as the default environment renders it with a dict of values."""
    return render(vm, source, _variables(vm, Arguments(site, [values])), _setup(vm, Arguments(site)), site)


class DollarTemplate(Native):
    template: Value
    delimiter: str = "$"

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        return self.template if name == "template" else None

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name not in ("substitute", "safe_substitute"):
            return None
        values, sign, site = _variables(vm, arguments), re.escape(self.delimiter), arguments.site
        if isinstance(template := vm.resolve(self.template), Unknown):
            return Unknown(name, site, (template, values), arguments=arguments)

        def filler(found: re.Match[str], here: Site) -> Value | None:
            if not (key := found[1] or found[2]):
                return Const(self.delimiter, here)
            value = containers.or_else(vm, containers.look_up(vm, values, Const(key), here), Const(found[0], here))
            return place(vm, value, here, values.sites.get(key, site))

        pattern = re.compile(rf"{sign}(?:{sign}|([^\W\d]\w*)|\{{([^\W\d]\w*)\}})", re.A)
        return strings.fill(vm, template, pattern, filler, site)


@models("string.Template")
def _dollar_template(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return DollarTemplate(arguments.get(0, "template") or NONE)


class Environment(Native):
    setup: Setup

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        return self if name == "env" else self.setup.get(name)

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        first, second = arguments.get(0, "name", "source"), arguments.get(1)
        if name == "__setattr__" and second:
            self.setup[constant(first)] = second
        elif name == "overlay":
            return Environment(self.setup | arguments.keywords)
        elif name == "from_string" and first:
            return Template(first, self.setup, arguments.get(1, "globals"))
        elif name in ("get_template", "select_template", "get_or_select_template") and first:
            source = template_source(vm, self.setup.get("loader"), first, arguments.site)
            unknown = Unknown(name, arguments.site, (first,))
            return Template(containers.or_else(vm, source, unknown), self.setup, arguments.get(2, "globals"))
        return None


class Template(Native):
    source: Value
    setup: Setup
    own_globals: Value | None = None

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        if name == "globals":
            self.own_globals = self.own_globals or Table({}, vm.context, site)
            return self.own_globals
        return Environment(self.setup) if name == "environment" else None

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if name not in ("render", "render_async"):
            return None
        values = _variables(vm, Arguments(arguments.site, [self.own_globals or NONE]))
        containers.merge(vm, values, _variables(vm, arguments), arguments.site)
        return render(vm, self.source, values, self.setup, arguments.site)


@models(
    "jinja2.Environment",
    "jinja2.environment.Environment",
    "jinja2.sandbox.SandboxedEnvironment",
    "jinja2.sandbox.ImmutableSandboxedEnvironment",
    "jinja2.nativetypes.NativeEnvironment",
)
def _environment(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Environment(_setup(vm, arguments))


@models("jinja2.Template", "jinja2.environment.Template")
def _template(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    return Template(arguments.get(0, "source") or NONE, _setup(vm, arguments))


def _has_jinja_syntax(vm: "Interpreter", text: Value | None, site: Site) -> bool:
    source = source_of(vm, text, site) if text else None
    return source is not None and any(_JINJA_SYNTAX.search(known or "") for known, _ in source.patches)


@models("*.get_template", "*.from_string")
def _of_unseen_environment(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    owner, site = callee.owner, arguments.site
    if owner is None or not _ENVIRONMENT_NAME.search(f"{owner.name} {owner.alias} {owner.path}"):
        return None
    template = Environment(_setup(vm, Arguments(site))).method(vm, callee.name, arguments)
    return template if isinstance(template, Template) and not isinstance(vm.peek(template.source), Unknown) else None


@models("flask.render_template", "quart.render_template", "django.template.loader.render_to_string")
def _render_by_name(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value | None:
    source = template_source(vm, None, arguments.get(0) or NONE, arguments.site)
    return None if source is MISSING else render_jinja(vm, source, _variables(vm, arguments, 1), arguments.site)


@models("flask.render_template_string", "quart.render_template_string", "chevron.render", "pystache.render")
def _render_text(vm: "Interpreter", arguments: Arguments, callee: Unknown) -> Value:
    """Mustache's plain variables are Jinja's too."""
    return render_jinja(vm, arguments.get(0) or NONE, _variables(vm, arguments, 1), arguments.site)


class OwnTemplate(Native):
    """An instance of the project's class that wraps Jinja."""

    source: Value
    instance: Value
    is_short: bool

    def attribute(self, vm: "Interpreter", name: str, site: Site) -> Value | None:
        return None if "render" in name else vm.attribute(self.instance, name, site)

    def method(self, vm: "Interpreter", name: str, arguments: Arguments) -> Value | None:
        if self.is_short and not isinstance(own := vm.resolve(vm.call_method(self.instance, name, arguments)), Unknown):
            return own
        values = _variables(vm, arguments)
        for keyword in ("variables", "context"):
            if isinstance(given := vm.peek(arguments.keywords.get(keyword, NONE)), Table):
                containers.merge(vm, values, given, arguments.site)
        return render_jinja(vm, self.source, values, arguments.site)


def own_template(vm: "Interpreter", cls: ClassValue, arguments: Arguments) -> Value | None:
    """What stands for an instance of one of the project's classes, if that is a kind of template."""
    site, definition = arguments.site, cls.definition
    if not any("Template" in name for name in (definition.name, *(base[-1] for base in definition.bases))):
        return None
    bases = [each.path for each in classes.ancestry(vm, cls) if isinstance(each, Unknown)]
    source = arguments.get(0, "template", "source", "text")
    if "string.Template" in bases and source:
        delimiter = classes.member(vm, cls, "delimiter")
        return DollarTemplate(source, constant(delimiter and vm.resolve(delimiter[0]), str) or "$")
    if not definition.name.endswith("Template") or source is None or (cls, site) in vm.memo:
        return None
    renders = any("render" in name for owner in classes.own_classes(vm, cls) for name in owner.members.bindings)
    if not (renders or "jinja2.Template" in bases) or not _has_jinja_syntax(vm, source, site):
        return None

    def instantiate() -> Value:
        vm.memo[cls, site] = NONE  # this time, the class itself is wanted
        instance = classes.instantiate(vm, cls, arguments)
        del vm.memo[cls, site]
        return instance

    return OwnTemplate(
        source, vm.defer(definition.name, site, instantiate), definition.end - definition.start < _SHORT_CLASS
    )
