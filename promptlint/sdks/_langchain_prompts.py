"""LangChain's prompt templates."""

from msgspec.structs import replace

from promptlint.interpreter import containers
from promptlint.interpreter.models.files import read_text
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import concat, join, literal
from promptlint.interpreter.values import EMPTY, Arguments, Const, Item, Items, Unknown, Value, items_of
from promptlint.requests.client import Call, unpacked
from promptlint.requests.messages import role_of_class
from promptlint.sdks._conversations import all_of
from promptlint.sdks._runnables import Run, Runnable
from promptlint.sdks._templates import Placeholder, Rendered, Template, variables_of
from promptlint.source.site import Site


class Prompt(Template, Runnable):
    def invoke(self, vm: Interpreter, value: Value, run: Run) -> Value:
        return vm.each(value, lambda one: Rendered(self.render(vm, variables_of(vm, one, run.site))))

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        return Template.method(self, vm, name, arguments) or Runnable.method(self, vm, name, arguments)

    def operate(self, vm: Interpreter, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        if operator != "+":
            return Runnable.operate(self, vm, operator, other, reflected, site)
        both = [other, self] if reflected else [self, other]
        if self.is_chat or self.role:
            return Prompt(items_of(both, vm.context, site), True, given=Arguments(site), born=vm.context)
        return replace(self, body=concat([each.body if isinstance(each, Template) else each for each in both], site))


class FewShot(Prompt):
    """Examples, each written with a template of its own."""

    def render(self, vm: Interpreter, given: Arguments) -> Value:
        site, options = self.given.site, self.given.keywords
        shown: list[Item] = []
        if "example_selector" in options:
            picked = Unknown("", self.given.sites["example_selector"], given.values(), alias="selection")
            shown = [Item(picked)]
        elif isinstance(each := vm.resolve(options.get("example_prompt", EMPTY)), Template):
            for item in containers.elements(vm, options.get("examples", EMPTY), site):
                made = item.value if item.spread else each.render(vm, unpacked(vm, site, item.value))
                found = containers.elements(vm, made, site) if isinstance(made, Items) else [Item(made)]
                shown += containers.under(item.entries, found)
        if self.is_chat:
            return Items(shown, vm.context, site)
        ends = [
            [Item(Template.render(replace(self, body=options[name]), vm, given))] if name in options else []
            for name in ("prefix", "suffix")
        ]
        return join(vm, options.get("example_separator", Const("\n\n")), [*ends[0], *shown, *ends[1]], site)


def made_by(call: Call) -> Value | None:
    vm, given, site = call.vm, call.arguments, call.arguments.site
    name, _, constructor = call.chain.partition(".from_")
    name = name.rpartition(".")[2]
    if name == "MessagesPlaceholder":
        return Placeholder(literal(vm, given.get(0, "variable_name")) or "", site, given.get(None, "n_messages"))
    body = given.get(0, "template", "messages", "prompt", "template_file")
    if not name.endswith("PromptTemplate") or not (body or name.startswith("FewShot")):
        return None
    if body and constructor.endswith("file"):
        body = read_text(vm, body, site)
    is_chat = name in ("ChatPromptTemplate", "FewShotChatMessagePromptTemplate")
    if body and is_chat:
        body = items_of([body], vm.context, site) if constructor == "template" else all_of(vm, site, body)
    partials = unpacked(vm, site, given.get(None, "partial_variables"))
    return (FewShot if name.startswith("FewShot") else Prompt)(
        body or EMPTY,
        is_chat,
        role_of_class(name.removesuffix("PromptTemplate")),
        literal(vm, given.get(None, "template_format")) in ("jinja2", "mustache"),
        partials=partials.keywords,
        given=replace(given, sites=given.sites | partials.sites),
        born=vm.context,
    ).announce(vm)
