"""The ready-made agents of LangChain, LangGraph and deepagents. A hand-made graph's nodes are ordinary functions."""

from promptlint.interpreter import containers
from promptlint.interpreter.functions import is_decorated
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Closure, Const, Item, Items, Table, Unknown, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.sdks._agents import Agent
from promptlint.sdks._conversations import all_of, as_list, computed, some_history
from promptlint.sdks._runnables import RUNS, Run, Runnable, as_model
from promptlint.sdks._templates import Rendered
from promptlint.source.site import Site

_CONSTRUCTORS = {"langchain": "create_agent", "langgraph": "create_react_agent", "deepagents": "create_deep_agent"}
_HAVE_MIDDLEWARE = ("ChatAnthropic", "ChatBedrock", "ChatBedrockConverse")
_PROMPTS = ("system_prompt", "prompt", "state_modifier", "instructions")


class Graph(Agent):
    RUNS = RUNS

    marks: bool
    is_older: bool  # LangGraph's own, which takes no middleware

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        return self if name == "with_config" else super().method(vm, name, arguments)

    def assume(self, vm: Interpreter) -> None:
        self.run(vm, Arguments(self.given.site), assumed=True)

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(0, "model")

    def request(self, vm: Interpreter, model: Value, site: Site) -> Sending:
        return as_model(vm, model, self.given).request(vm, site)

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site = run.site
        sending.tools, sending.sites["tools"] = (
            self.given.get(1, "tools"),
            self.given.sites.get(1, self.site_of("tools")),
        )
        sending.messages = messages = self._messages(vm, run)
        state = Table({"messages": messages}, vm.context, site, [Item(Unknown("state", site), spread=True)])
        prompt = vm.resolve(self.given.get(None, *_PROMPTS) or NONE)
        made = prompt.invoke(vm, state, Run(run)) if isinstance(prompt, Runnable) else None
        made = vm.resolve(made or computed(vm, prompt, site, state, Unknown("config", site)))
        if made is not prompt and isinstance(made, Items | Rendered):
            sending.messages = made
        else:
            sending.system, sending.sites["system"] = made, self.site_of(*_PROMPTS)
        sending.adds_markers |= self.marks
        if sending.library in _HAVE_MIDDLEWARE and not self.is_older:
            sending.library = f"{sending.library} agent"
        for item in containers.elements(vm, self.given.get(None, "middleware") or NONE, site):
            each = vm.resolve(item.value)
            if isinstance(each, Closure) and is_decorated(each.definition, "dynamic_prompt"):
                fields = {"state": state, "messages": messages, "system_prompt": made}
                sending.system = computed(
                    vm, each, site, Table(dict(fields.items()), vm.context, site, label="ModelRequest")
                )
            elif isinstance(each, Unknown) and each.path and not item.spread:
                sending.adds_markers |= each.name.endswith("PromptCachingMiddleware") and "OpenAI" not in each.name
                if each.name == "LLMToolSelectorMiddleware":
                    sending.switched["tools"] = each.site
            else:
                sending.hidden.append(each)  # the project's own middleware may set markers
        return sending

    def _messages(self, vm: Interpreter, run: Arguments) -> Items:
        site, state = run.site, run.get(0, "input")
        is_lasting = self.born.cap < vm.context.cap
        remembers = self.given.get(None, "checkpointer") or (state is None and is_lasting)
        new = vm.resolve(
            containers.subscript(vm, state, Const("messages"), site) if state else Unknown("question", site)
        )
        is_list = isinstance(new, Unknown) and "messages" in new.name
        earlier = Items([some_history(site)] if remembers else [], vm.context, site)
        return all_of(vm, site, earlier, new if is_list else as_list(vm, new, site))


def _on_call(call: Call) -> Value | None:
    if _CONSTRUCTORS.get(call.package) != call.callee.name:
        return None
    marks, is_older = call.package == "deepagents", call.package == "langgraph"
    return Graph(marks, is_older, given=call.arguments, born=call.vm.context).announce(call.vm)


CLIENT = Client(
    packages=tuple(_CONSTRUCTORS),
    builds=tuple(Trigger(package, rf"{name}\(") for package, name in _CONSTRUCTORS.items()),
    on_call=_on_call,
)
