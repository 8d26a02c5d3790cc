"""The OpenAI Agents SDK."""

from msgspec.structs import replace

from promptlint.clients.client import Call, Client, Sending, Trigger, unpacked
from promptlint.clients.sdks._agents import Agent, run_context
from promptlint.clients.sdks._conversations import all_of, computed, continue_stored, known_length
from promptlint.clients.sdks._models import contract_of, with_options
from promptlint.clients.sdks.records import record
from promptlint.flow.machine import Machine
from promptlint.flow.text import concat
from promptlint.flow.values import EMPTY, NONE, Arguments, Birth, Unknown, Value
from promptlint.flow.worlds import World
from promptlint.prompt import Kind, Lifetime
from promptlint.source.site import Site

_RUNS = ("run", "run_sync", "run_streamed")
_REMEMBERED = ("session", "conversation_id", "previous_response_id")
_WORTH_CACHING = 4000  # characters: about the fewest that reach OpenAI's minimum


class OpenAIAgent(Agent):
    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        return self.given.get(None, name)

    def method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name != "clone":
            return super().method(m, name, arguments)
        given = replace(arguments, keywords=self.given.keywords | arguments.keywords)
        return OpenAIAgent(given=replace(given, sites=self.given.sites | arguments.sites), born=m.context).announce(m)

    def model(self, run: Arguments) -> Value | None:
        return run.get(None, "model") or super().model(run)

    def fill(self, m: Machine, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        settings = unpacked(m, site, given.get(None, "model_settings"), run.get(None, "model_settings"))
        sending = with_options(m, sending, settings)
        named = World(m).setting(sending.model) or ""
        sending.gateway |= named.startswith("litellm/")
        if not sending.platform and not sending.gateway:
            sending.api, sending.platform = "responses", "openai"
        context = run_context(m, site, "context", run.get(None, "context"))
        text = computed(m, given.get(None, "instructions") or NONE, site, context, self)
        field = "instructions" if sending.api == "responses" else "system"
        setattr(sending, field, text)
        sending.sites |= {field: self.site_of("instructions"), "tools": self.site_of("tools")}
        sending.tools = all_of(m, site, given.get(None, "tools"), given.get(None, "mcp_servers"))
        sending.messages, sending.takes_text = run.get(0, "input"), True
        is_stored = continue_stored(m, sending, run, *_REMEMBERED)
        if not is_stored and site is not given.site and known_length(m, text, site) >= _WORTH_CACHING:
            _add_random_key(m, sending, run)
        return sending


def _add_random_key(m: Machine, sending: Sending, run: Arguments) -> None:
    """A run that belongs to no session or group is sent with a cache key of its own."""
    has_key = "prompt_cache_key" in sending.options | unpacked(m, run.site, sending.options.get("extra_body")).keywords
    is_plain = sending.platform == "openai" and not sending.base_url and not sending.hidden and not run.splats
    if is_plain and not has_key and not run.get(None, "group_id"):
        # Before GPT-5.6 a key only steers routing.
        contract, what = contract_of(m, sending), "a random id that the SDK gives each run without a `group_id`"
        birth = Birth("made", m.context, Kind.UUID, Lifetime.REQUEST, what, proven=contract.implicit_marker)
        sending.options["prompt_cache_key"] = Unknown("", run.site, birth=birth)


def _run(call: Call) -> Value:
    m, given, site = call.m, call.arguments, call.arguments.site
    config = unpacked(m, site, given.get(None, "run_config"))
    run = Arguments(
        site, given.positional[1:], config.keywords | given.keywords, given.sites, config.splats + given.splats
    )

    def start(agent: Value) -> Value:
        if not isinstance(agent, OpenAIAgent):
            fields = {
                "instructions": m.attribute(agent, "instructions", site),
                "model": m.attribute(agent, "model", site),
            }
            agent = OpenAIAgent(given=Arguments(site, [], fields), born=m.context)
        return agent.run(m, run)

    return m.each(given.get(0, "starting_agent") or Unknown("agent", site), start)


def _on_call(call: Call) -> Value | None:
    m, name, given = call.m, call.callee.name, call.arguments
    if call.callee.path.endswith((".Agent", ".Agent[]")):
        return OpenAIAgent(given=given, born=m.context).announce(m)
    if name in _RUNS and ".Runner." in call.chain:
        return _run(call)
    if name == "prompt_with_handoff_instructions":
        return concat([Unknown("handoff_instructions", given.site), given.get(0, "prompt") or EMPTY], given.site)
    return record(call) if name in ("ModelSettings", "RunConfig") else None


CLIENT = Client(
    packages=("agents",),
    sends=(Trigger("Runner", r"Runner(?:\(\))?\.run(?:_sync|_streamed)?\(", ("agents",)),),
    builds=(Trigger("instructions", r"Agent(?<!\wAgent)(?:\[[^\n]*\])?\(", ("agents",)),),
    on_call=_on_call,
)
