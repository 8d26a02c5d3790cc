"""Where a request goes, and what its client makes of it on the way."""

from msgspec.structs import replace

from promptlint.config import Config
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import Const
from promptlint.prompt import Request
from promptlint.requests.client import Sending
from promptlint.requests.scenarios import Scenario


def as_delivered(request: Request, scenario: Scenario, sending: Sending, config: Config) -> Request:
    return replace(
        request,
        api=sending.api,
        platform=sending.platform,
        base_url=_base_url(scenario, sending),
        model=_model(scenario, sending) or config.model_for(sending.site.file.path),
        gateway=sending.gateway,
        adds_markers=sending.adds_markers,
    )


def _model(scenario: Scenario, sending: Sending) -> str | None:
    """The model's id. A default that was meant for another of the program's providers says nothing."""
    model = scenario.setting(sending.model)
    if model is None or sending.gateway or sending.assumed or literal(scenario.vm, sending.model) is not None:
        return model
    family = next((name for name in ("claude", "gemini", "gpt") if name in model.lower()), None)
    expected = {"messages": "claude", "gemini": "gemini", "responses": "gpt"}.get(sending.api)
    is_foreign = family and expected and family != expected
    return None if is_foreign or (family == "claude" and sending.platform in ("openai", "azure")) else model


def _base_url(scenario: Scenario, sending: Sending) -> str | None:
    url = scenario.pick(sending.base_url) if sending.base_url else None
    return None if url is None or (isinstance(url, Const) and not url.value) else scenario.setting(url) or "?"
