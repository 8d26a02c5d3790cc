"""Where a request goes, and what its client makes of it on the way."""

from msgspec.structs import replace

from promptlint.caching.libraries import library
from promptlint.caching.table import contract_for, contract_of, is_foreign
from promptlint.caching.transit import as_received
from promptlint.config import Config
from promptlint.index.project import Project
from promptlint.interpreter.logic import truth
from promptlint.interpreter.text import literal
from promptlint.interpreter.values import MISSING, Const
from promptlint.prompt import Parameter, Request
from promptlint.prompt.request import UNSEEN_MODEL, ModelSource
from promptlint.requests.client import Sending
from promptlint.requests.messages import field_of
from promptlint.requests.passing import with_passing_blocks
from promptlint.requests.scenarios import Scenario
from promptlint.requests.statements import sets_attribute


def as_delivered(request: Request, scenario: Scenario, sending: Sending, config: Config) -> Request:
    base_url = _base_url(scenario, sending)
    model, source = _model(scenario, sending, base_url, config)
    is_for_claude = model is None and sending.api == "invoke" and "anthropic_version" in sending.options
    request = replace(
        request,
        api="messages" if is_for_claude else sending.api,
        platform=sending.platform,
        base_url=base_url,
        model=model,
        model_source=source,
        may_be_claude=model is None
        and (sending.gateway or sending.api == "converse")
        and _names_claude(scenario.vm.project),
        library=sending.library,
        gateway=sending.gateway,
        adds_markers=sending.adds_markers,
        adds_special_tokens=sending.api != "completion"
        or _option(scenario, sending, "add_special_tokens") in (None, True),
    )
    if any(block.is_history for block in request.blocks):
        switched = (Parameter(name, (), site.span, "often") for name, site in sending.switched.items())
        request = replace(request, parameters=(*request.parameters, *switched))
    if model is None and request.status == "resolved":
        request = replace(request, status="partial", reason=UNSEEN_MODEL)
    provider = contract_for(model, request.platform, base_url, request.api, config.contracts)
    request = as_received(request, provider, capped=_is_capped(request, scenario, sending))
    contract = contract_of(request, config.contracts)
    if not contract.caches:  # a history that is never cached may be trimmed freely
        return replace(request, blocks=tuple(replace(block, rewrites=()) for block in request.blocks))
    if not (sending.keeps_turn or sending.assumed or contract.automatic):
        request = with_passing_blocks(scenario.vm, request, sending.site)
    return request


def _names_claude(project: Project) -> bool:
    modules = (project.module(path) for path in project.paths_with("claude"))
    statements = (each for module in modules if module for each in module.mentions("claude") if each.keyword != "pass")
    return any("claude" in text for each in statements for text in each.literals)


def _is_capped(request: Request, scenario: Scenario, sending: Sending) -> bool:
    """Whether the option that makes a library drop markers over the limit is on, for this call or for all."""
    option = library(sending.library).caps_with
    if option is None or not any(block.markers for block in request.blocks):
        return False
    modules = (namespace.module for namespace in scenario.vm.namespaces.values())
    return bool(_option(scenario, sending, option)) or any(sets_attribute(module, option) for module in modules)


def _option(scenario: Scenario, sending: Sending, name: str) -> object:
    """True or False, None where it is not given, or the condition that decides it."""
    vm, body = scenario.vm, scenario.pick(sending.options.get("extra_body", MISSING))
    given = sending.options.get(name) or field_of(vm, body, name)
    return given and truth(vm, vm.resolve(given))


def _model(scenario: Scenario, sending: Sending, url: str | None, config: Config) -> tuple[str | None, ModelSource]:
    """A default, or the config's model, says nothing of a call to another of the program's providers."""
    written = scenario.setting(sending.model)
    if written and literal(scenario.vm, sending.model) is not None:
        return written, "code"
    guesses: dict[ModelSource, str | None] = {"default": written, "config": config.model_for(sending.site.file.path)}
    for source, model in guesses.items():
        if model and (sending.gateway or sending.assumed or not is_foreign(model, sending.platform, url, sending.api)):
            return model, source
    return None, "unseen"


def _base_url(scenario: Scenario, sending: Sending) -> str | None:
    url = scenario.pick(sending.base_url) if sending.base_url else None
    return None if url is None or (isinstance(url, Const) and not url.value) else scenario.setting(url) or "?"
