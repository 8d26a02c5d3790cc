"""The OpenAI Agents SDK."""

from msgspec.structs import replace

from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import concat
from promptlint.interpreter.values import EMPTY, NONE, Arguments, Provenance, Unknown, Value
from promptlint.prompt import Kind, Lifetime
from promptlint.requests.client import Call, Client, Sending, Trigger, unpacked
from promptlint.requests.scenarios import Scenario
from promptlint.sdks._agents import Agent, run_context
from promptlint.sdks._conversations import all_of, computed, continue_stored, known_length
from promptlint.sdks._models import contract_of, with_options
from promptlint.sdks.records import record
from promptlint.source.site import Site

_RUNS = ("run", "run_sync", "run_streamed")
_REMEMBERED = ("session", "conversation_id", "previous_response_id")
_WORTH_CACHING = 4000  # characters: about the fewest that reach OpenAI's minimum


class OpenAIAgent(Agent):
    def attribute(self, vm: Interpreter, name: str, site: Site) -> Value | None:
        return self.given.get(None, name)

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        if name != "clone":
            return super().method(vm, name, arguments)
        given = replace(arguments, keywords=self.given.keywords | arguments.keywords)
        return OpenAIAgent(given=replace(given, sites=self.given.sites | arguments.sites), born=vm.context).announce(vm)

    def model(self, run: Arguments) -> Value | None:
        return run.get(None, "model") or super().model(run)

    def fill(self, vm: Interpreter, sending: Sending, run: Arguments) -> Sending:
        site, given = run.site, self.given
        settings = unpacked(vm, site, given.get(None, "model_settings"), run.get(None, "model_settings"))
        sending = with_options(vm, sending, settings)
        named = Scenario(vm).setting(sending.model) or ""
        sending.gateway |= named.startswith("litellm/")
        if not sending.platform and not sending.gateway:
            sending.api, sending.platform = "responses", "openai"
        context = run_context(vm, site, "context", run.get(None, "context"))
        text = computed(vm, given.get(None, "instructions") or NONE, site, context, self)
        field = "instructions" if sending.api == "responses" else "system"
        setattr(sending, field, text)
        sending.sites |= {field: self.site_of("instructions"), "tools": self.site_of("tools")}
        sending.tools = all_of(vm, site, given.get(None, "tools"), given.get(None, "mcp_servers"))
        sending.messages, sending.takes_text = run.get(0, "input"), True
        is_stored = continue_stored(vm, sending, run, *_REMEMBERED)
        if not is_stored and site is not given.site and known_length(vm, text, site) >= _WORTH_CACHING:
            _add_random_key(vm, sending, run)
        return sending


def _add_random_key(vm: Interpreter, sending: Sending, run: Arguments) -> None:
    """A run that belongs to no session or group is sent with a cache key of its own."""
    has_key = "prompt_cache_key" in sending.options | unpacked(vm, run.site, sending.options.get("extra_body")).keywords
    is_plain = sending.platform == "openai" and not sending.base_url and not sending.hidden and not run.splats
    if is_plain and not has_key and not run.get(None, "group_id"):
        # Before GPT-5.6 a key only steers routing.
        contract, what = contract_of(vm, sending), "a random id that the SDK gives each run without a `group_id`"
        provenance = Provenance("made", vm.context, Kind.UUID, Lifetime.REQUEST, what, proven=contract.implicit_marker)
        sending.options["prompt_cache_key"] = Unknown("", run.site, provenance=provenance)


def _run(call: Call) -> Value:
    vm, given, site = call.vm, call.arguments, call.arguments.site
    config = unpacked(vm, site, given.get(None, "run_config"))
    run = Arguments(
        site, given.positional[1:], config.keywords | given.keywords, given.sites, config.splats + given.splats
    )

    def start(agent: Value) -> Value:
        if not isinstance(agent, OpenAIAgent):
            fields = {
                "instructions": vm.attribute(agent, "instructions", site),
                "model": vm.attribute(agent, "model", site),
            }
            agent = OpenAIAgent(given=Arguments(site, [], fields), born=vm.context)
        return agent.run(vm, run)

    return vm.each(given.get(0, "starting_agent") or Unknown("agent", site), start)


def _on_call(call: Call) -> Value | None:
    vm, name, given = call.vm, call.callee.name, call.arguments
    if call.callee.path.endswith((".Agent", ".Agent[]")):
        return OpenAIAgent(given=given, born=vm.context).announce(vm)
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
