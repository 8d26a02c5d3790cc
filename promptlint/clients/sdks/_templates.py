"""The prompt templates of LangChain and LlamaIndex."""

from msgspec import field
from msgspec.structs import replace

from promptlint.clients.client import Prepared, Sending, send, unpacked
from promptlint.clients.sdks._conversations import computed, known_length
from promptlint.flow import containers, strings, windows
from promptlint.flow.library.templates import render_jinja
from promptlint.flow.machine import Machine
from promptlint.flow.names import Meaning, meaning
from promptlint.flow.text import is_text, literal
from promptlint.flow.values import NONE, Arguments, Birth, Const, Item, Items, Native, Table, Unknown, Value, Window
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

_WHOLE_PROMPT = 400  # characters, below which a lone text template is taken for a piece of another
_RETRIEVED = ("context_str",)  # LlamaIndex fills it with what it finds for each query


class Unseen(Native):
    """The variables of a template whose user can't be found. Each is known only by its name."""

    made: dict[str, Value] = field(default_factory=dict)

    def operate(self, m: Machine, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        if operator != "[]" or (name := literal(m, other)) is None:
            return None
        if name in _RETRIEVED:
            return m.made(Kind.DATA, Lifetime.REQUEST, "the retrieved text", site, name)
        return self.made.setdefault(name, Unknown(name, site, birth=Birth("parameter", m.context)))


class Sole(Native):
    """An input that is no dict, and so fills the template's only variable."""

    value: Value

    def operate(self, m: Machine, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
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

    def plain(self, m: Machine) -> Value:
        return self.content

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        return self.content if name in ("messages", "text") else None

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return self.content if name in ("to_messages", "to_string") else None


def variables_of(m: Machine, given: Value, site: Site) -> Arguments:
    given = m.resolve(given)
    if isinstance(given, Items) or is_text(given) or _is_question(given):
        given = Sole(given)
    return unpacked(m, site, given)


def _is_question(value: Value) -> bool:
    return isinstance(value, Unknown) and meaning(value.alias or value.name) is Meaning.QUESTION


class Template(Prepared):
    body: Value  # text, or a list of messages, placeholders and other templates
    is_chat: bool = False
    role: str | None = None  # set where the text is one message of a chat
    is_jinja: bool = False
    fills_objects: bool = False  # message objects have variables too, not only tuples and dicts
    partials: dict[str, Value] = field(default_factory=dict)

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name in ("partial", "partial_format"):
            self.use(m)
            partials = self.partials | arguments.keywords
            given = replace(self.given, sites=self.given.sites | arguments.sites)
            return replace(self, partials=partials, given=given, used=False).announce(m)
        if name in ("append", "extend"):
            return m.call_method(self.body, name, arguments)
        if name.removeprefix("a") not in ("format", "format_messages", "format_prompt"):
            return None
        content = self.render(m, arguments)
        if self.role and name.endswith("format") and isinstance(content, Items):
            return content.items[0].value
        return Rendered(content) if name.endswith("prompt") else content

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        return self.body if name in ("template", "messages", "message_templates") else None

    def assume(self, m: Machine) -> None:
        site = self.given.site
        if self.is_chat or self.role == "system" or known_length(m, self.body, site) >= _WHOLE_PROMPT:
            content = self.render(m, Arguments(site, splats=[Unseen()]))
            send(m, Sending(site=site, messages=content, takes_text=True, assumed=True))

    def render(self, m: Machine, given: Arguments) -> Value:
        """The text, or the list of messages."""
        self.use(m)
        site = self.given.site
        partials = {name: computed(m, value, site) for name, value in self.partials.items()}
        sites = {name: self.given.sites.get(name, site) for name in partials} | given.sites
        variables = replace(given, positional=[], keywords=partials | given.keywords, sites=sites)
        if self.is_chat:
            return Items(self._messages(m, self.body, variables), m.context, site)
        content = self._content(m, self.body, variables)
        if self.role is None:
            return content
        return Items([Item(Table({"role": Const(self.role), "content": content}, m.context, site))], m.context, site)

    def _messages(self, m: Machine, entries: Value, variables: Arguments) -> list[Item]:
        found, site = [], self.given.site
        for item in containers.elements(m, entries, site):
            made = item.value if item.spread else m.each(item.value, lambda entry: self._entry(m, entry, variables))
            found += containers.under(item.entries, containers.elements(m, made, site))
        return found

    def _entry(self, m: Machine, entry: Value, variables: Arguments) -> Value:
        """The messages that one entry of a chat template stands for."""
        site = getattr(entry, "site", None) or self.given.site
        if isinstance(entry, Items) and len(entry.items) == 2:
            role, content = (item.value for item in entry.items)
            if literal(m, role) == "placeholder":
                entry = Placeholder((literal(m, content) or "").strip("{}"), site, optional=True)
            else:
                entry = Table({"role": role, "content": content}, m.context, site)
        elif is_text(entry):
            entry = Table({"role": Const("user"), "content": entry}, m.context, site)
        if isinstance(entry, Placeholder):
            return _spliced(m, entry, variables)
        if isinstance(entry, Template):
            entry = entry.render(m, variables)
            if isinstance(entry, Items):
                return entry
        elif isinstance(entry, Table) and (self.fills_objects or not entry.label):
            entry = self._content(m, entry, variables)
        return Items([Item(entry)], m.context, site)

    def _content(self, m: Machine, content: Value, variables: Arguments) -> Value:
        def fill(one: Value) -> Value:
            if isinstance(one, Items):
                items = [item._replace(value=self._content(m, item.value, variables)) for item in one.items]
                return replace(one, items=items)
            if isinstance(one, Table):
                keys = [key for key in ("content", "text", "blocks") if key in one.entries]
                return replace(
                    one, entries=one.entries | {k: self._content(m, one.entries[k], variables) for k in keys}
                )
            if isinstance(one, Template):
                return one.render(m, variables)
            if isinstance(one, Unknown):
                return Unknown(one.name, one.site, (one, *variables.values()), alias=one.alias)
            return _jinja(m, one, variables) if self.is_jinja else strings.format_braces(m, one, variables)

        return m.each(content, fill)


def _jinja(m: Machine, source: Value, variables: Arguments) -> Value:
    hidden = [Item(splat, spread=True) for splat in variables.splats]
    values = Table(dict(variables.keywords.items()), m.context, variables.site, hidden, dict(variables.sites))
    return render_jinja(m, source, values, variables.site)


def _spliced(m: Machine, placeholder: Placeholder, variables: Arguments) -> Value:
    name, site = placeholder.name, placeholder.site
    value = variables.get(None, name)
    if value is None and variables.splats and "scratchpad" not in name:
        value = containers.subscript(m, variables.splats[0], Const(name), site)
    items = containers.elements(m, value or NONE, site)
    if placeholder.keeps:
        items = windows.cut(m, items, Window(site, windows.number(m, placeholder.keeps), m.context))
    return Items(items, m.context, site)
