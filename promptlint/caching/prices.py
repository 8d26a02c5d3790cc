"""What a prompt's tokens cost, from the prices that ship with genai-prices."""

from promptlint.caching.contract import Contract
from promptlint.caching.table import table


def cost_per_thousand(
    contract: Contract, *, read: float, written: float, plain: float, ttl: str | None = None
) -> float | None:
    """Dollars for the input of 1,000 such requests, or None where a price that it needs is unknown."""
    platform = table().platforms.get(contract.platform or "")
    if platform is None or platform.prices is None or not contract.model:
        return None
    from genai_prices import Usage, calc_price

    def price(**tokens: int) -> float:
        return float(calc_price(Usage(**tokens), contract.model, provider_id=platform.prices).input_price)

    total = round(read + written + plain)
    try:
        uncached = price(input_tokens=total)
    except LookupError:
        return None
    if not total:
        return 0.0
    # Prices rise with a prompt's length, so each rate is taken from a whole prompt of this length. The package charges
    # the plain rate where it knows no other; then the contract's factor is all we have.
    factors = [
        listed / uncached if uncached and (listed := price(input_tokens=total, **{kind: total})) != uncached else factor
        for kind, factor in (("cache_read_tokens", contract.read), ("cache_write_tokens", contract.write))
    ]
    if ttl in contract.ttls[1:]:
        factors[1] = contract.long_write
    cost = plain
    for tokens, factor in zip((read, written), factors, strict=True):
        if tokens and factor is None:
            return None
        cost += tokens * (factor or 0)
    return 1000 * uncached * cost / total
