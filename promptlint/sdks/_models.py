"""A framework's model: an id, or an object whose class names its provider."""

from msgspec.structs import replace

from promptlint.caching.contract import Contract
from promptlint.interpreter.logic import truth
from promptlint.interpreter.state import Interpreter
from promptlint.interpreter.values import NONE, Arguments, Unknown, Value
from promptlint.prompt import Api
from promptlint.requests.client import Call, Sending, unpacked
from promptlint.requests.scenarios import Scenario
from promptlint.source.site import Site

# The first whose word is in the class's dotted name counts.
_PROVIDERS: tuple[tuple[str, str | None, Api], ...] = (
    ("litellm", None, "chat"),
    ("azure", "azure", "chat"),
    ("bedrock", "bedrock", "converse"),
    ("anthropicvertex", "vertex", "messages"),
    ("vertex", "vertex", "gemini"),
    ("anthropic", "anthropic", "messages"),
    ("claude", "anthropic", "messages"),
    ("gemini", "gemini", "gemini"),
    ("google", "gemini", "gemini"),
    ("openrouter", "openrouter", "chat"),
    ("ollama", "ollama", "chat"),
    ("llamacpp", "llama.cpp", "chat"),
    ("vllm", "vllm", "chat"),
    ("groq", "groq", "chat"),
    ("mistral", "mistral", "chat"),
    ("deepseek", "deepseek", "chat"),
    ("xai", "xai", "chat"),
    ("fireworks", "fireworks", "chat"),
    ("together", "together", "chat"),
    ("moonshot", "moonshot", "chat"),
    ("minimax", "minimax", "chat"),
    ("databricks", "databricks", "chat"),
    ("tongyi", "qwen", "chat"),
    ("qwen", "qwen", "chat"),
    ("dashscope", "qwen", "chat"),
    ("openailike", None, "chat"),
    ("responses", "openai", "responses"),
    ("openai", "openai", "chat"),
)
_IDS = ("model", "model_name", "model_id", "id", "ai_model_id", "deployment_name", "azure_deployment")
_URLS = ("base_url", "api_base", "openai_api_base", "anthropic_api_url")
_CONNECTIONS = ("provider", "openai_client", "client", "client_args")
_NESTED_OPTIONS = ("model_kwargs", "additional_kwargs", "settings", "params", "extra_args", "request_params")


def request_to(vm: Interpreter, model: Value | None, site: Site) -> Sending:
    """A request that is still empty, with all that its model decides. The model's arguments are its options."""
    model = vm.resolve(model or NONE)
    if not isinstance(model, Unknown) or not (
        (model.path and model.name[:1].isupper()) or model.name == "init_chat_model"
    ):
        return Sending(site=site, model=model)
    given = model.arguments or Arguments(site)
    words = model.name.lower() if model.name.endswith("LLM") and "llama_index" not in model.path else model.path.lower()
    words = f"{words} {Scenario(vm).setting(given.get(None, 'model_provider')) or ''}".replace("_", "")
    platform, api = next(((name, api) for word, name, api in _PROVIDERS if word in words), (None, "chat"))
    sending = Sending(site=site, api=api, platform=platform, gateway="litellm" in words)
    sending.model, sending.base_url = given.get(0, *_IDS), _address(vm, given)
    return with_options(vm, sending, given)


def model_behind(call: Call) -> Value:
    """The object whose method is called: its constructor's call, where that is seen."""
    made = (link for link in call.links() if link.name[:1].isupper() and link.arguments)
    return next(made, call.callee.owner or NONE)


def made_with(vm: Interpreter, value: Value | None, name: str) -> Arguments | None:
    """The arguments of its constructor, if a value is an object of a library's class of this name."""
    made = vm.resolve(value or NONE)
    return made.arguments if isinstance(made, Unknown) and made.path and made.name == name else None


def _address(vm: Interpreter, given: Arguments, depth: int = 0) -> Value | None:
    connection = given.get(None, *_CONNECTIONS)
    if (url := given.get(None, *_URLS)) or not connection or depth > 2:
        return url
    made = vm.resolve(connection)
    inner = made.arguments if isinstance(made, Unknown) else unpacked(vm, given.site, made)
    return _address(vm, inner, depth + 1) if inner else None


def with_options(vm: Interpreter, sending: Sending, given: Arguments) -> Sending:
    options, sites, hidden = dict(sending.options), dict(sending.sites), list(sending.hidden)
    for layer in (given, unpacked(vm, given.site, *(given.get(None, name) for name in _NESTED_OPTIONS))):
        options |= layer.keywords
        sites |= {name: site for name, site in layer.sites.items() if isinstance(name, str)}
        hidden += layer.splats
    return replace(sending, options=options, sites=sites, hidden=hidden)


def is_on(vm: Interpreter, sending: Sending, *names: str) -> bool:
    """Whether one of these options may be switched on."""
    return any(name in sending.options and truth(vm, vm.resolve(sending.options[name])) is not False for name in names)


def contract_of(vm: Interpreter, sending: Sending) -> Contract:
    """For a framework that builds its request differently for some models."""
    from promptlint.caching.table import contract_for

    return contract_for(Scenario(vm).setting(sending.model), sending.platform, api=sending.api)
