"""The dated table of provider contracts, and which of them governs a request."""

import datetime
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from promptlint.caching.contract import Contract, ContractEntry
from promptlint.caching.families import family_of
from promptlint.caching.libraries import library
from promptlint.caching.model_ids import bare_id, find_line, is_bedrock_id
from promptlint.prompt import Api, Request

Fields = dict[str, Any]

# Their clients and wire formats are used for everybody's models, so they say little about the platform.
_COMMON_CLIENTS = (None, "openai", "anthropic")
_PLATFORM_OF_API = {"converse": "bedrock", "invoke": "bedrock", "gemini": "gemini", "gemini-cache": "gemini"}
_CLAUDE = "claude-4-7"
_VENDOR_OF_API = {"messages": "anthropic", "gemini": "gemini", "gemini-cache": "gemini", "responses": "openai"}


class Platform(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    names: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    contract: str | None = None
    serves: dict[str, str] = {}
    unlisted: str | None = None
    no_cache: str | None = None  # a pattern for the ids of the models that it serves without a cache
    routes: bool = False  # hands any model on to its own provider
    keys: tuple[str, ...] = ()
    prices: str | None = None  # its id in genai-prices


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    date: datetime.date
    models: dict[str, Fields]
    contracts: dict[str, Fields]
    platforms: dict[str, Platform]
    sources: dict[str, str]

    def contract(self, name: str, *changes: Fields) -> Contract:
        """A contract of the table, with a model's own figures laid over it."""
        layers = [self.contracts[name], *changes]
        while "like" in layers[0]:
            layers.insert(0, self.contracts[layers[0]["like"]])
        fields = {key: value for layer in layers for key, value in layer.items()}
        for key in ("like", "contract", "on"):
            fields.pop(key, None)
        fields.setdefault("lowest-minimum", fields.get("minimum", Contract().minimum))
        return msgspec.convert(fields, Contract)

    def platform_named(self, name: str) -> str | None:
        name = name.lower()
        return next((key for key, platform in self.platforms.items() if name in (key, *platform.names)), None)

    def platform_at(self, host: str) -> str | None:
        return next((key for key, known in self.platforms.items() if any(part in host for part in known.hosts)), None)


@cache
def table() -> Table:
    return msgspec.toml.decode((Path(__file__).parent / "data/contracts.toml").read_bytes(), type=Table)


def check_names(model: str | None = None, platform: str | None = None) -> None:
    """Raise `ValueError` where a user names a model or a platform that the table doesn't know."""
    if model is not None and find_line(model, table().models) is None:
        raise ValueError(f"the model `{model}` is not in the table of contracts")
    if platform is not None and table().platform_named(platform) is None:
        raise ValueError(f"unknown platform `{platform}`; choose from {', '.join(sorted(table().platforms))}")


def contract_of(request: Request, overrides: Mapping[str, ContractEntry] | None = None) -> Contract:
    contract = contract_for(request.model, request.platform, request.base_url, request.api, overrides)
    dialects = {marker.dialect for block in request.blocks for marker in block.markers}
    if contract.nominal and not contract.model:  # the markers show whom it is written for
        if request.api == "converse" and dialects:
            contract = replace(contract_for(None, "bedrock", api="messages"), dialect="cachePoint")
        elif "cache_control" in dialects or request.top_marker:
            contract = replace(contract_for(None, "anthropic"), gateway=True)
    if dialects and contract.markers == "ignored":
        contract = replace(contract, **library(request.library).contracts.get(contract.platform or "", {}))
    if not contract.caches and request.model_source == "default" and contract.markers != "required":
        contract = replace(contract, caches=True, guess=True)  # it may well be run with a model that has a cache
    return replace(contract, gateway=True) if request.gateway else contract


def is_foreign(model: str, client: str | None, base_url: str | None, api: Api) -> bool:
    """Whether a model is Anthropic's, Google's or OpenAI's, and a call evidently goes to someone who hasn't got it."""
    line = find_line(model, table().models)
    contract = table().models[line[0]]["contract"] if line and not _is_open(model) else "nominal"
    vendor = table().contract(contract).platform
    if vendor not in _VENDOR_OF_API.values():
        return False
    if _VENDOR_OF_API.get(api, vendor) != vendor:
        return True
    name = table().platform_at(base_url.lower()) if base_url else client and table().platform_named(client)
    platform = table().platforms.get(name or "")
    return bool(platform and not platform.routes and name != vendor and contract not in platform.serves)


def contract_for(
    model: str | None,
    platform: str | None = None,
    base_url: str | None = None,
    api: Api = "chat",
    overrides: Mapping[str, ContractEntry] | None = None,
) -> Contract:
    """The contract for a model as written, sent by a client of `platform` to `base_url`."""
    model = model or ""
    spellings = (model.lower(), bare_id(model))
    entries = [
        entry
        for pattern, entry in sorted((overrides or {}).items(), key=lambda item: len(item[0]))
        if any(fnmatchcase(spelling, pattern.lower()) for spelling in spellings)
    ]
    changes = {key: value for entry in entries for key, value in asdict(entry).items() if value is not None}
    if "platform" in changes:
        platform, base_url = changes.pop("platform"), None
    contract = _listed(changes.pop("like", model), platform, base_url, api)
    if changes.keys() & {"automatic", "markers", "minimum"}:
        changes["caches"] = True
    if "minimum" in changes:
        changes["lowest_minimum"] = changes["minimum"]
    if changes.get("markers") == "required":
        changes = {"automatic": False, "dialect": contract.dialect or "cache_control", "repair": "split"} | changes
    if changes and contract.nominal:
        changes |= {"name": model, "nominal": False}
    return replace(contract, **changes) if changes else contract


@lru_cache(maxsize=1024)
def _listed(written: str, client: str | None, base_url: str | None, api: Api) -> Contract:
    client = client and table().platform_named(client)
    host, port = re.findall(r"^(?:\w+://)?(?:[^/@]*@)?([^/:]*)(?::(\d{1,5}))?", (base_url or "").lower())[0]
    hosted = table().platform_at(host)
    is_compatibility_layer = (hosted, client) == ("anthropic", "openai")
    if hosted:
        client, base_url = hosted, None
    prefix, model = _split_prefix(written, client)
    name, gateway, guess = _platform(model, prefix, client, int(port or 0) if base_url else None, api)
    platform = table().platforms[name] if name else Platform(routes=True)
    contract = _served(model, name, platform, api)
    if name in ("openai", "anthropic") and contract.platform not in (None, name):
        name, gateway = None, True  # another vendor's model: the address is set somewhere that we can't see
    if name == "anthropic" and model and not find_line(model, table().models):
        gateway = True  # Anthropic has no such model either
    if is_compatibility_layer:
        contract = replace(contract, name="Claude at Anthropic's endpoint for the OpenAI SDK", caches=False)
    elif platform.no_cache and model and re.search(platform.no_cache, model.lower()):
        contract = table().contract("no-cache", {"markers": "refused"} if api == "converse" else {})
    elif not contract.caches and (gateway or contract.guess):  # the id may be an alias
        contract = replace(contract, caches=True, guess=True)
    if api == "converse" and contract.dialect == "cache_control":
        contract = replace(contract, dialect="cachePoint", top_marker=False)
    if api != "responses" and contract.implicit_marker:
        contract = replace(contract, ttls=contract.ttls[:1])
    if (gateway or platform.keys) and contract.markers == "refused":  # a router translates or drops them
        contract = replace(contract, markers="ignored")
    return replace(
        contract,
        model=model,
        platform=contract.platform if name in (None, "gateway") else name,
        any_dialect=contract.any_dialect or (name is not None and platform.routes),
        keys=tuple(dict.fromkeys(contract.keys + platform.keys)),
        gateway=gateway or name == "gateway",
        guess=contract.guess or guess,
    )


def _split_prefix(model: str, client: str | None) -> tuple[str | None, str]:
    """`bedrock/x` and `openai:x` name a platform, but `Qwen/x` and `google/gemma-3` are repositories."""
    head, rest = [*re.split("[/:]", model, maxsplit=1), ""][:2]
    prefix = table().platform_named(head) if rest and head.islower() else None
    server = table().platforms.get(client or "", Platform())
    if model.startswith(f"{head}:") and family_of(head) and not find_line(rest, table().models):
        return None, model  # an Ollama tag, such as `mistral:7b`
    if prefix == "gateway" and head == "gateway":  # Pydantic AI's own, which adds nothing
        return _split_prefix(rest, client)
    if prefix is None or (prefix != client and (server.contract or client == "openrouter")):
        return None, model
    if prefix in ("openai", "gemini", "qwen") and head != "gemini" and _is_open(rest):
        return None, model if "/" not in rest else rest
    return prefix, rest


def _is_open(model: str) -> bool:
    """Whether the id names published weights, which anybody may serve, rather than a vendor's own service."""
    vendor, name = model.rpartition("/")[0], bare_id(model)
    sized = re.search(r"\d[bm]\b", model.lower()) is not None
    return family_of(model) is not None and (sized or bool(vendor) or find_line(name, table().models) is None)


def _platform(
    model: str, prefix: str | None, client: str | None, port: int | None, api: Api
) -> tuple[str | None, bool, bool]:
    """The platform's name, whether an unknown gateway stands before it, and whether it is a guess.

    `port` is that of an address that we don't know, or 0 if it has none.
    """
    if client == "gateway" and prefix:
        return prefix, True, False
    if named := next((name for name in (client, prefix) if name not in _COMMON_CLIENTS), None):
        return named, False, False
    if port is not None:
        engine = next((name for name, platform in table().platforms.items() if port in platform.ports), None)
        if engine and (family_of(model) or not find_line(model, table().models)):
            return engine, False, True
        return None, True, False
    if is_bedrock_id(model):
        return "bedrock", False, False
    return _PLATFORM_OF_API.get(api) or prefix or client or ("anthropic" if api == "messages" else None), False, False


def _served(model: str, name: str | None, platform: Platform, api: Api) -> Contract:
    if platform.contract:
        return table().contract(platform.contract)
    found = find_line(model, table().models)
    if _is_open(model) and not (found and table().contract(table().models[found[0]]["contract"]).platform == name):
        return table().contract("open")
    if found is None and api == "messages" and not platform.unlisted and (name is None or _CLAUDE in platform.serves):
        # The API is Claude's. The older models take no top-level marker on Bedrock.
        contract = _unlisted(_CLAUDE, platform)
        return replace(contract, top_marker=name != "bedrock")
    if found is None and api == "gemini" and "gemini" in platform.serves:
        return _unlisted("gemini", platform)
    if found is None:
        return _unlisted("gemini-cache" if api == "gemini-cache" else platform.unlisted, platform)
    line = table().models[found[0]]
    own = "gemini-cache" if api == "gemini-cache" and line["contract"] == "gemini" else line["contract"]
    contract = table().contract(platform.serves.get(own, own), line, line.get("on", {}).get(name, {}))
    if not (platform.routes or name in (*_COMMON_CLIENTS, contract.platform) or line["contract"] in platform.serves):
        return table().contract("nominal")
    return replace(contract, guess=contract.guess or found[1])


def _unlisted(name: str | None, platform: Platform) -> Contract:
    """A platform's contract for a model that we can't see, which may be the one with the lowest minimum."""
    if name is None:
        return table().contract("nominal")
    contract = table().contract(platform.serves.get(name, name))
    minimums = [line.get("minimum", contract.minimum) for line in table().models.values() if line["contract"] == name]
    return replace(contract, lowest_minimum=min([contract.lowest_minimum, *minimums]), guess=True)
