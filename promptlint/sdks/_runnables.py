"""LangChain's runnables: chat models, and the chains that lead to them."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from promptlint.interpreter import containers, loops, windows
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import NONE, Arguments, Const, Items, Method, Table, Unknown, Value, Window
from promptlint.prompt import Api, Kind, Lifetime
from promptlint.requests.client import Call, Prepared, Sending, send
from promptlint.requests.scenarios import Scenario
from promptlint.sdks._conversations import all_of, as_list, cache_point, is_function, schema_tool, some_history
from promptlint.sdks._models import is_on, request_to, with_options
from promptlint.sdks._templates import Rendered, Unseen
from promptlint.source.site import Site

RUNS = ("invoke", "ainvoke", "stream", "astream", "astream_events", "batch", "abatch")
_OLDER_RUNS = ("", "run", "arun", "predict", "apredict", "predict_messages")
_SAME = ("with_config", "with_retry", "with_fallbacks", "with_types", "with_listeners", "configurable_fields")
_APIS: dict[str | None, Api] = {"ChatAnthropic": "messages", "ChatBedrock": "invoke", "ChatBedrockConverse": "converse"}
# The class that `init_chat_model` makes for each provider.
_CLASSES = {
    "anthropic": "ChatAnthropic",
    "bedrock": "ChatBedrock",
    "bedrock_converse": "ChatBedrockConverse",
    "google_genai": "ChatGoogleGenerativeAI",
    "openai": "ChatOpenAI",
}


class Run(NamedTuple):
    """One call of a chain."""

    arguments: Arguments
    assumed: bool = False

    @property
    def site(self) -> Site:
        return self.arguments.site


class Runnable(Prepared):
    def invoke(self, vm: Interpreter, value: Value, run: Run) -> Value:
        raise NotImplementedError

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        value = arguments.get(0, "input", "inputs")
        if name in ("batch", "abatch"):
            return value and loops.mapped(vm, Method(self, "invoke"), value, arguments.sites.get(0, arguments.site))
        if name in RUNS or name in _OLDER_RUNS:
            if name not in RUNS and not arguments.positional:
                value = Table(dict(arguments.keywords.items()), vm.context, arguments.site, sites=dict(arguments.sites))
            return self.invoke(vm, value or Unknown("input", arguments.site, arguments.values()), Run(arguments))
        if name in ("pipe", "assign"):
            after = arguments.positional if name == "pipe" else [_assign(vm, arguments)]
            return Chain([self, *after], given=arguments, born=vm.context)
        return self if name in (*_SAME, "bind") else None

    def operate(self, vm: Interpreter, operator: str, other: Value, reflected: bool, site: Site) -> Value | None:
        if operator != "|":
            return None
        return Chain([other, self] if reflected else [self, other], given=Arguments(site), born=vm.context)

    def assume(self, vm: Interpreter) -> None:
        self.invoke(vm, Unseen(), Run(Arguments(self.given.site), assumed=True))


def through(vm: Interpreter, step: Value, value: Value, run: Run) -> Value:
    """What one step of a chain makes of its input."""

    def apply(step: Value) -> Value:
        if isinstance(step, Runnable):
            return step.invoke(vm, value, run)
        if isinstance(step, Table) and not step.label:
            entries = {key: through(vm, branch, value, run) for key, branch in step.entries.items()}
            return Table(entries, vm.context, step.site, sites=dict(step.sites))
        if isinstance(step, Unknown) and step.operator == "|":
            return through(vm, step.inputs[1], through(vm, step.inputs[0], value, run), run)
        if isinstance(step, Unknown) and step.path == "operator.itemgetter()" and step.arguments:
            return containers.subscript(vm, value, step.arguments.get(0) or NONE, step.site)
        if is_function(step):
            result = vm.resolve(vm.call(step, Arguments(run.site, [value])))
            return result.invoke(vm, value, run) if isinstance(result, Runnable) else result
        if isinstance(vm.peek(value), Rendered):  # what takes a prompt is a model
            return ChatModel(step, given=run.arguments, born=vm.context).invoke(vm, value, run)
        return Unknown("", getattr(step, "site", None) or run.site, (step, value), arguments=Arguments(run.site))

    return vm.each(step, apply)


class Chain(Runnable):
    steps: list[Value]

    def invoke(self, vm: Interpreter, value: Value, run: Run) -> Value:
        self.use(vm)
        for step in self.steps:
            value = through(vm, step, value, run)
        return value


class Step(Runnable):
    """A runnable that only reshapes its input."""

    work: Callable[[Value, Run], Value]

    def invoke(self, vm: Interpreter, value: Value, run: Run) -> Value:
        return self.work(value, run)


class ChatModel(Runnable):
    model: Value  # its id, or its constructor's call
    tools: Value | None = None
    bound: tuple[Arguments, ...] = ()

    def method(self, vm: Interpreter, name: str, arguments: Arguments) -> Value | None:
        site = arguments.site
        if name == "create_cache_point":
            return cache_point(vm, site)
        if name == "with_structured_output":
            return replace(self, tools=all_of(vm, site, self.tools, schema_tool(vm, arguments.get(0, "schema"), site)))
        if name in ("bind", "bind_tools"):
            return replace(self, tools=arguments.get(0, "tools") or self.tools, bound=(*self.bound, arguments))
        return super().method(vm, name, arguments)

    def request(self, vm: Interpreter, site: Site, *more: Arguments) -> Sending:
        sending = request_to(vm, self.model, site)
        for arguments in (*self.bound, *more):
            sending = with_options(vm, sending, arguments)
        if self.bound:
            sending.sites.setdefault("tools", self.bound[-1].site)
        sending.tools, sending.takes_text = sending.options.pop("tools", self.tools), True
        if is_on(vm, sending, "use_responses_api"):
            sending.api = "responses"
        sending.library = _class_of(vm, self.model, sending)
        if sending.library in _APIS:
            sending.api = _APIS[sending.library]
        marks_itself = sending.platform in ("bedrock", "vertex") or sending.api in ("converse", "invoke")
        if marks_itself and is_on(vm, sending, "cache_control"):
            del sending.options["cache_control"]
            sending.adds_markers = True  # where the platform has no such field, it marks the last block
        return sending

    def invoke(self, vm: Interpreter, value: Value, run: Run) -> Value:
        sending = self.request(vm, run.site, run.arguments)
        sending.messages, sending.assumed = value, run.assumed
        sending.sites["messages"] = run.arguments.sites.get(0, run.site)
        return send(vm, sending)


def _class_of(vm: Interpreter, model: Value, sending: Sending) -> str | None:
    """The class that writes the request, if it is one whose ways are known."""
    scenario, made = Scenario(vm), vm.resolve(model)
    name, model_id = (
        getattr(made, "name", "") if getattr(made, "path", "") else "",
        scenario.setting(sending.model) or "",
    )
    if name not in _CLASSES.values():
        is_named = name == "init_chat_model" or literal(vm, made)
        provider = scenario.setting(sending.options.get("model_provider")) or model_id.partition(":")[0]
        name = _CLASSES.get("anthropic" if provider.startswith("claude") else provider, "") if is_named else ""
    if name != "ChatBedrock":
        return name or None
    if is_on(vm, sending, "beta_use_converse_api") or "amazon.nova" in model_id:
        return "ChatBedrockConverse"
    return name if "anthropic.claude" in model_id and not sending.hidden else None


def as_model(vm: Interpreter, model: Value, given: Arguments) -> ChatModel:
    return model if isinstance(model, ChatModel) else ChatModel(model, given=given, born=vm.context)


def _extended(vm: Interpreter, value: Value, site: Site, more: dict[str, Value]) -> Table:
    table = Table({}, vm.context, site)
    containers.merge(vm, table, value, site)
    table.entries.update(more)
    return table


def _assign(vm: Interpreter, given: Arguments) -> Step:
    def work(value: Value, run: Run) -> Value:
        more = {name: through(vm, step, value, run) for name, step in given.keywords.items()}
        return _extended(vm, value, given.site, more)

    return Step(work, given=given, born=vm.context)


def _trimmed(vm: Interpreter, given: Arguments, messages: Value) -> Value:
    """`trim_messages` cuts to the same limit on every turn, so its window slides."""
    if literal(vm, given.get(None, "strategy")) == "first":
        return messages
    counts_messages = getattr(vm.resolve(given.get(None, "token_counter") or NONE), "path", "") == "builtins.len"
    window = Window(
        given.site, windows.number(vm, given.get(None, "max_tokens")) if counts_messages else None, vm.context
    )
    return Items(windows.cut(vm, containers.elements(vm, messages, given.site), window), vm.context, given.site)


def _with_history(vm: Interpreter, given: Arguments, value: Value) -> Value:
    site, history = given.site, Items([some_history(given.site)], vm.context, given.site)
    if key := literal(vm, given.get(None, "history_messages_key")):
        return _extended(vm, value, site, {key: history})

    def after_history(new: Value) -> Value:
        return all_of(vm, site, history, as_list(vm, new, site))

    if key := literal(vm, given.get(None, "input_messages_key")):
        return _extended(vm, value, site, {key: after_history(containers.subscript(vm, value, Const(key), site))})
    return after_history(value)


def _retrieved(vm: Interpreter, given: Arguments, value: Value) -> Value:
    found = vm.made(Kind.DATA, Lifetime.REQUEST, "the retrieved text", given.site, "context")
    return _extended(vm, value, given.site, {"context": found})


def made_by(call: Call) -> Value | None:
    vm, given, name = call.vm, call.arguments, call.callee.name

    def step(work: Callable[[Interpreter, Arguments, Value], Value]) -> Step:
        return Step(lambda value, _: work(vm, given, value), given=given, born=vm.context)

    def chain(*steps: Value | None) -> Chain:
        return Chain([each for each in steps if each], given=given, born=vm.context)

    llm = given.get(0, "llm") or NONE
    match name:
        case "RunnablePassthrough":
            return chain()
        case "assign" if "RunnablePassthrough" in call.chain:
            return _assign(vm, given)
        case "RunnableLambda" | "RunnableSequence":
            return chain(*given.positional)
        case "RunnableParallel" | "RunnableMap":
            return chain(given.get(0) or Table(dict(given.keywords.items()), vm.context, given.site))
        case "trim_messages":
            return _trimmed(vm, given, messages) if (messages := given.get(0, "messages")) else step(_trimmed)
        case "RunnableWithMessageHistory":
            return chain(step(_with_history), given.get(0, "runnable")).announce(vm)
        case "create_retrieval_chain":
            return chain(step(_retrieved), given.get(1, "combine_docs_chain")).announce(vm)
        case "create_stuff_documents_chain" | "LLMChain" | "ConversationChain" if given.get(1, "prompt"):
            return chain(given.get(1, "prompt"), llm)
        case "AgentExecutor":
            return chain(given.get(0, "agent"))
        case _ if name.startswith("create_") and name.endswith("_agent") and (prompt := given.get(2, "prompt")):
            tools = given.get(1, "tools")
            return chain(prompt, vm.each(llm, lambda one: replace(as_model(vm, one, given), tools=tools)))
    return None
