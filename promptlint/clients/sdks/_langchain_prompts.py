"""LangChain's prompt templates."""

from msgspec.structs import replace

from promptlint.clients.client import Call, unpacked
from promptlint.clients.messages import role_of_class
from promptlint.clients.sdks._conversations import all_of
from promptlint.clients.sdks._runnables import Run, Runnable
from promptlint.clients.sdks._templates import Placeholder, Rendered, Template, variables_of
from promptlint.flow import containers
from promptlint.flow.library.files import read_text
from promptlint.flow.machine import Machine
from promptlint.flow.text import concat, join, literal
from promptlint.flow.values import EMPTY, Arguments, Const, Item, Items, Unknown, Value, items_of
from promptlint.source.site import Site


class Prompt(Template, Runnable):
    def invoke(self, m: Machine, value: Value, run: Run) -> Value:
        return m.each(value, lambda one: Rendered(self.render(m, variables_of(m, one, run.site))))

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return Template.method(self, m, name, arguments) or Runnable.method(self, m, name, arguments)

    def operate(self, m: Machine, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        if operator != "+":
            return Runnable.operate(self, m, operator, other, reflected, site)
        both = [other, self] if reflected else [self, other]
        if self.is_chat or self.role:
            return Prompt(items_of(both, m.context, site), True, given=Arguments(site), born=m.context)
        return replace(self, body=concat([each.body if isinstance(each, Template) else each for each in both], site))


class FewShot(Prompt):
    """Examples, each written with a template of its own."""

    def render(self, m: Machine, given: Arguments) -> Value:
        site, options = self.given.site, self.given.keywords
        shown: list[Item] = []
        if "example_selector" in options:
            picked = Unknown("", self.given.sites["example_selector"], given.values(), alias="selection")
            shown = [Item(picked)]
        elif isinstance(each := m.resolve(options.get("example_prompt", EMPTY)), Template):
            for item in containers.elements(m, options.get("examples", EMPTY), site):
                made = item.value if item.spread else each.render(m, unpacked(m, site, item.value))
                found = containers.elements(m, made, site) if isinstance(made, Items) else [Item(made)]
                shown += containers.under(item.entries, found)
        if self.is_chat:
            return Items(shown, m.context, site)
        ends = [
            [Item(Template.render(replace(self, body=options[name]), m, given))] if name in options else []
            for name in ("prefix", "suffix")
        ]
        return join(m, options.get("example_separator", Const("\n\n")), [*ends[0], *shown, *ends[1]], site)


def made_by(call: Call) -> Value | None:
    m, given, site = call.m, call.arguments, call.arguments.site
    name, _, constructor = call.chain.partition(".from_")
    name = name.rpartition(".")[2]
    if name == "MessagesPlaceholder":
        return Placeholder(literal(m, given.get(0, "variable_name")) or "", site, given.get(None, "n_messages"))
    body = given.get(0, "template", "messages", "prompt", "template_file")
    if not name.endswith("PromptTemplate") or not (body or name.startswith("FewShot")):
        return None
    if body and constructor.endswith("file"):
        body = read_text(m, body, site)
    is_chat = name in ("ChatPromptTemplate", "FewShotChatMessagePromptTemplate")
    if body and is_chat:
        body = items_of([body], m.context, site) if constructor == "template" else all_of(m, site, body)
    partials = unpacked(m, site, given.get(None, "partial_variables"))
    return (FewShot if name.startswith("FewShot") else Prompt)(
        body or EMPTY,
        is_chat,
        role_of_class(name.removesuffix("PromptTemplate")),
        literal(m, given.get(None, "template_format")) in ("jinja2", "mustache"),
        partials=partials.keywords,
        given=replace(given, sites=given.sites | partials.sites),
        born=m.context,
    ).announce(m)
