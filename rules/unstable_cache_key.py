"""A cache key, a salt, a routing header or an explicit cache is new for each request."""

import re
from collections.abc import Iterator

from promptlint.caching.witness import Witness
from promptlint.caching.witness_layout import is_fresh
from promptlint.prompt import Hole, Kind, Severity
from promptlint.rule import Fault, rule, story

# These mean the same to whichever server is sent them, also where we can't tell which server that is.
_ROUTING = re.compile(
    r"prompt_cache_key|cache_salt|header\.(x[-_])?(grok[-_]conv[-_]id|session[-_](id|affinity)|conversation[-_]id)"
)


@rule("unstable-cache-key", rank=80)
def check(witness: Witness) -> Iterator[Fault]:
    for parameter in witness.request.parameters:
        name = parameter.name
        holes = [part for part in parameter.parts if isinstance(part, Hole)]
        changing = [hole for hole in holes if is_fresh(hole) or hole.origin.kind is Kind.HISTORY]
        if not changing or not (witness.contract.is_key(name) or _is_routing(witness, name)):
            continue
        hole = max(changing, key=lambda each: _is_certain(witness, each))
        shown = f"the header `{name.removeprefix('header.')}`" if name.startswith("header.") else f"`{name}`"
        if hole.origin.kind is Kind.NEW_CACHE:
            span, label = hole.origin.span, "created for every request"
            message = "a new explicit cache is created for each request, so each is paid for and read only once"
            advice = "create the cache once, keep its name, and create another only when it has expired"
        else:
            span, label = hole.span, "differs in every request"
            message = f"{shown} is made from {hole.origin.description}, so no two requests share a cache"
            advice = "use a value that lasts, such as the id of the conversation or the tenant"
        severity: Severity = "warning" if _is_certain(witness, hole) and not witness.request.sends_once else "info"
        yield Fault(witness, severity, span, message, advice, label, story(hole))


def _is_routing(witness: Witness, name: str) -> bool:
    server_unknown = witness.contract.nominal or witness.contract.gateway or bool(witness.request.base_url)
    return server_unknown and _ROUTING.fullmatch(name.lower()) is not None


def _is_certain(witness: Witness, hole: Hole) -> bool:
    """Data that comes with a request may be a user's or a tenant's id, unless it is the prompt's own text."""
    if hole.origin.kind is Kind.DATA:
        return hole.proven and any(other.origin == hole.origin for other in witness.request.holes())
    return hole.proven
