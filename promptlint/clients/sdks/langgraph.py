"""The ready-made agents of LangChain, LangGraph and deepagents. A hand-made graph's nodes are ordinary functions."""

from promptlint.clients.client import Call, Client, Sending, Trigger
from promptlint.clients.sdks._agents import Agent
from promptlint.clients.sdks._conversations import all_of, as_list, computed, some_history
from promptlint.clients.sdks._runnables import RUNS, Run, Runnable, as_model
from promptlint.clients.sdks._templates import Rendered
from promptlint.flow import containers
from promptlint.flow.functions import decorators_of
from promptlint.flow.machine import Machine
from promptlint.flow.values import NONE, Arguments, Closure, Const, Item, Items, Table, Unknown, Value
from promptlint.source.site import Site

_CONSTRUCTORS = {"langchain": "create_agent", "langgraph": "create_react_agent", "deepagents": "create_deep_agent"}
_PROMPTS = ("system_prompt", "prompt", "state_modifier", "instructions")


class Graph(Agent):
    RUNS = RUNS

    marks: bool

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return self if name == "with_config" else super().method(m, name, arguments)

    def assume(self, m: Machine) -> None:
        self.run(m, Arguments(self.given.site), assumed=True)

    def model(self, run: Arguments) -> Value | None:
        return self.given.get(0, "model")

    def request(self, m: Machine, model: Value, site: Site) -> Sending:
        return as_model(m, model, self.given).request(m, site)

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        site = run.site
        sending.tools, sending.sites["tools"] = (
            self.given.get(1, "tools"),
            self.given.sites.get(1, self.site_of("tools")),
        )
        sending.messages = messages = self._messages(m, run)
        state = Table({"messages": messages}, m.context, site, [Item(Unknown("state", site), spread=True)])
        prompt = m.resolve(self.given.get(None, *_PROMPTS) or NONE)
        made = prompt.invoke(m, state, Run(run)) if isinstance(prompt, Runnable) else None
        made = m.resolve(made or computed(m, prompt, site, state, Unknown("config", site)))
        if made is not prompt and isinstance(made, Items | Rendered):
            sending.messages = made
        else:
            sending.system, sending.sites["system"] = made, self.site_of(*_PROMPTS)
        sending.adds_markers |= self.marks
        for item in containers.elements(m, self.given.get(None, "middleware") or NONE, site):
            each = m.resolve(item.value)
            if isinstance(each, Closure) and "dynamic_prompt" in decorators_of(each.definition):
                fields = {"state": state, "messages": messages, "system_prompt": made}
                sending.system = computed(
                    m, each, site, Table(dict(fields.items()), m.context, site, label="ModelRequest")
                )
            elif isinstance(each, Unknown) and each.path and not item.spread:
                sending.adds_markers |= each.name.endswith("PromptCachingMiddleware") and "OpenAI" not in each.name
            else:
                sending.hidden.append(each)  # the project's own middleware may set markers
        return sending

    def _messages(self, m: Machine, run: Arguments) -> Items:
        site, state = run.site, run.get(0, "input")
        is_lasting = self.born.cap < m.context.cap
        remembers = self.given.get(None, "checkpointer") or (state is None and is_lasting)
        new = m.resolve(containers.subscript(m, state, Const("messages"), site) if state else Unknown("question", site))
        is_list = isinstance(new, Unknown) and "messages" in new.name
        earlier = Items([some_history(site)] if remembers else [], m.context, site)
        return all_of(m, site, earlier, new if is_list else as_list(m, new, site))


def _on_call(call: Call) -> Value | None:
    if _CONSTRUCTORS.get(call.package) != call.callee.name:
        return None
    return Graph(call.package == "deepagents", given=call.arguments, born=call.m.context).announce(call.m)


CLIENT = Client(
    packages=tuple(_CONSTRUCTORS),
    builds=tuple(Trigger(package, rf"{name}\(") for package, name in _CONSTRUCTORS.items()),
    on_call=_on_call,
)
