"""What the tracers have in common: a call's input, in any of several shapes, and a provider's name."""

from promptlint.replay.bodies import api_of
from promptlint.replay.fields import Body, as_object, parsed
from promptlint.replay.problems import Unjudgeable, cut_short
from promptlint.replay.usage import Reported

_PROVIDERS = {
    "bedrock": "bedrock",
    "aws": "bedrock",
    "vertex": "vertex",
    "gemini": "gemini",
    "gen_ai": "gemini",
    "az.": "azure",
    "azure": "azure",
    "x_ai": "xai",
    "mistral": "mistral",
}


def body_of(given: object, parameters: object, *, tracer: str, advice: str) -> Body:
    """`given` is a whole request, its messages or its text."""
    value = parsed(given)
    if isinstance(value, dict) and isinstance(value.get("kwargs"), dict) and not api_of(value):  # a decorator's input
        value = value["kwargs"] | {"messages": value["args"][0]} if value.get("args") else value["kwargs"]
    if isinstance(value, str) and value.lstrip('"').startswith(("[{", '{"', '{\\"')):
        raise cut_short(f"{tracer}'s limit on the length of a value")
    if isinstance(value, dict) and "role" in value:
        value = [value]
    body = value if isinstance(value, dict) else {"messages": value} if isinstance(value, list) else {"input": value}
    if not value or not api_of(body):
        raise Unjudgeable(f"{tracer} did not keep the prompt; {advice}")
    settings = {name: parsed(each) for name, each in as_object(parameters).items() if each is not None}
    return as_object(settings.get("model_kwargs")) | settings | body


def traced_line(
    body: Body, model: object, provider: object, time: object, usage: Reported | None, **more: object
) -> Body:
    name = provider.lower() if isinstance(provider, str) else ""
    platform = next((platform for part, platform in _PROVIDERS.items() if part in name), name)
    return {"body": body, "model": model, "provider": platform, "at": time, "usage": usage, "traced": True, **more}
