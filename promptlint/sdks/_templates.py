"""The prompt templates of LangChain and LlamaIndex."""

from msgspec import field
from msgspec.structs import replace

from promptlint.hints import Meaning, meaning
from promptlint.interpreter import containers, strings, windows
from promptlint.interpreter.models.templates import render_jinja
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import is_text, literal
from promptlint.interpreter.values import (
    NONE,
    Arguments,
    Const,
    Item,
    Items,
    Native,
    Provenance,
    Table,
    Unknown,
    Value,
    Window,
)
from promptlint.prompt import Kind, Lifetime
from promptlint.requests.client import Prepared, Sending, send, unpacked
from promptlint.sdks._conversations import computed, known_length
from promptlint.source.site import Site

_WHOLE_PROMPT = 400  # characters, below which a lone text template is taken for a piece of another
_RETRIEVED = ("context_str",)  # LlamaIndex fills it with what it finds for each query


class Unseen(Native):
    """The variables of a template whose user can't be found. Each is known only by its name."""

    made: dict[str, Value] = field(default_factory=dict)

    def operate(self, vm: Interpreter, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        if operator != "[]" or (name := literal(vm, other)) is None:
            return None
        if name in _RETRIEVED:
            return vm.made(Kind.DATA, Lifetime.REQUEST, "the retrieved text", site, name)
        return self.made.setdefault(name, Unknown(name, site, provenance=Provenance("parameter", vm.context)))


class Sole(Native):
    """An input that is no dict, and so fills the template's only variable."""

    value: Value

    def operate(self, vm: Interpreter, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        return self.value if operator == "[]" else None


class Placeholder(Native):
    """The place of a list of messages."""

    name: str
    site: Site
    keeps: Value | None = None
    optional: bool = False


class Rendered(Native):
    """A filled template."""

    content: Value

    def plain(self, vm: Interpreter) -> Value:
        return self.content

    def attribute(self, vm: Interpreter, name: str, site: Site) -> Value | None:
        return self.content if name in ("messages", "text") else None

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        return self.content if name in ("to_messages", "to_string") else None


def variables_of(vm: Interpreter, given: Value, site: Site) -> Arguments:
    given = vm.resolve(given)
    if isinstance(given, Items) or is_text(given) or _is_question(given):
        given = Sole(given)
    return unpacked(vm, site, given)


def _is_question(value: Value) -> bool:
    return isinstance(value, Unknown) and meaning(value.alias or value.name) is Meaning.QUESTION


class Template(Prepared):
    body: Value  # text, or a list of messages, placeholders and other templates
    is_chat: bool = False
    role: str | None = None  # set where the text is one message of a chat
    is_jinja: bool = False
    fills_objects: bool = False  # message objects have variables too, not only tuples and dicts
    partials: dict[str, Value] = field(default_factory=dict)

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name in ("partial", "partial_format"):
            self.use(vm)
            partials = self.partials | arguments.keywords
            given = replace(self.given, sites=self.given.sites | arguments.sites)
            return replace(self, partials=partials, given=given, used=False).announce(vm)
        if name in ("append", "extend"):
            return vm.call_method(self.body, name, arguments)
        if name.removeprefix("a") not in ("format", "format_messages", "format_prompt"):
            return None
        content = self.render(vm, arguments)
        if self.role and name.endswith("format") and isinstance(content, Items):
            return content.items[0].value
        return Rendered(content) if name.endswith("prompt") else content

    def attribute(self, vm: Interpreter, name: str, site: Site) -> Value | None:
        return self.body if name in ("template", "messages", "message_templates") else None

    def assume(self, vm: Interpreter) -> None:
        site = self.given.site
        if self.is_chat or self.role == "system" or known_length(vm, self.body, site) >= _WHOLE_PROMPT:
            content = self.render(vm, Arguments(site, splats=[Unseen()]))
            send(vm, Sending(site=site, messages=content, takes_text=True, assumed=True))

    def render(self, vm: Interpreter, given: Arguments) -> Value:
        """The text, or the list of messages."""
        self.use(vm)
        site = self.given.site
        partials = {name: computed(vm, value, site) for name, value in self.partials.items()}
        sites = {name: self.given.sites.get(name, site) for name in partials} | given.sites
        variables = replace(given, positional=[], keywords=partials | given.keywords, sites=sites)
        if self.is_chat:
            return Items(self._messages(vm, self.body, variables), vm.context, site)
        content = self._content(vm, self.body, variables)
        if self.role is None:
            return content
        return Items([Item(Table({"role": Const(self.role), "content": content}, vm.context, site))], vm.context, site)

    def _messages(self, vm: Interpreter, entries: Value, variables: Arguments) -> list[Item]:
        found, site = [], self.given.site
        for item in containers.elements(vm, entries, site):
            made = item.value if item.spread else vm.each(item.value, lambda entry: self._entry(vm, entry, variables))
            found += containers.under(item.entries, containers.elements(vm, made, site))
        return found

    def _entry(self, vm: Interpreter, entry: Value, variables: Arguments) -> Value:
        """The messages that one entry of a chat template stands for."""
        site = getattr(entry, "site", None) or self.given.site
        if isinstance(entry, Items) and len(entry.items) == 2:
            role, content = (item.value for item in entry.items)
            if literal(vm, role) == "placeholder":
                entry = Placeholder((literal(vm, content) or "").strip("{}"), site, optional=True)
            else:
                entry = Table({"role": role, "content": content}, vm.context, site)
        elif is_text(entry):
            entry = Table({"role": Const("user"), "content": entry}, vm.context, site)
        if isinstance(entry, Placeholder):
            return _spliced(vm, entry, variables)
        if isinstance(entry, Template):
            entry = entry.render(vm, variables)
            if isinstance(entry, Items):
                return entry
        elif isinstance(entry, Table) and (self.fills_objects or not entry.label):
            entry = self._content(vm, entry, variables)
        return Items([Item(entry)], vm.context, site)

    def _content(self, vm: Interpreter, content: Value, variables: Arguments) -> Value:
        def fill(one: Value) -> Value:
            if isinstance(one, Items):
                items = [item._replace(value=self._content(vm, item.value, variables)) for item in one.items]
                return replace(one, items=items)
            if isinstance(one, Table):
                keys = [key for key in ("content", "text", "blocks") if key in one.entries]
                return replace(
                    one, entries=one.entries | {k: self._content(vm, one.entries[k], variables) for k in keys}
                )
            if isinstance(one, Template):
                return one.render(vm, variables)
            if isinstance(one, Unknown):
                return Unknown(one.name, one.site, (one, *variables.values()), alias=one.alias)
            return _jinja(vm, one, variables) if self.is_jinja else strings.format_braces(vm, one, variables)

        return vm.each(content, fill)


def _jinja(vm: Interpreter, source: Value, variables: Arguments) -> Value:
    unseen = Unknown("", variables.site, provenance=Provenance("parameter", vm.context))
    hidden = [Item(unseen if isinstance(splat, Unseen) else splat, spread=True) for splat in variables.splats]
    values = Table(dict(variables.keywords.items()), vm.context, variables.site, hidden, dict(variables.sites))
    return render_jinja(vm, source, values, variables.site)


def _spliced(vm: Interpreter, placeholder: Placeholder, variables: Arguments) -> Value:
    name, site = placeholder.name, placeholder.site
    value = variables.get(None, name)
    if value is None and variables.splats and "scratchpad" not in name:
        value = containers.subscript(vm, variables.splats[0], Const(name), site)
    items = containers.elements(vm, value or NONE, site)
    if placeholder.keeps:
        items = windows.cut(vm, items, Window(site, windows.number(vm, placeholder.keeps), vm.context))
    return Items(items, vm.context, site)
