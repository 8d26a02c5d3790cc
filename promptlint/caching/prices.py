"""What a prompt's tokens cost, from the prices that ship with genai-prices."""

from typing import NamedTuple

from promptlint.caching.contract import Contract
from promptlint.caching.table import table


class Rates(NamedTuple):
    """Dollars for one token. None is a price that we don't know."""

    plain: float
    read: float | None
    written: float | None

    def cost(self, *, read: float, written: float, plain: float) -> float | None:
        if (read and self.read is None) or (written and self.written is None):
            return None
        return plain * self.plain + read * (self.read or 0) + written * (self.written or 0)


def rates_for(contract: Contract, length: int, ttl: str | None = None) -> Rates | None:
    """The rates in a prompt of this many tokens, since prices rise with its length."""
    platform = table().platforms.get(contract.platform or "")
    if platform is None or platform.prices is None or not contract.model:
        return None
    from genai_prices import Usage, calc_price

    length = max(length, 1)

    def rate(**tokens: int) -> float:
        usage = Usage(input_tokens=length, **tokens)
        return float(calc_price(usage, contract.model, provider_id=platform.prices).input_price / length)

    try:
        plain = rate()
    except LookupError:
        return None

    def special(kind: str, factor: float | None) -> float | None:
        """The package charges the plain rate where it knows no other; then the contract's factor is all we have."""
        listed = rate(**{kind: length})
        return listed if listed != plain else times(factor)

    def times(factor: float | None) -> float | None:
        return None if factor is None else plain * factor

    written = times(contract.long_write) if ttl in contract.ttls[1:] else special("cache_write_tokens", contract.write)
    return Rates(plain, special("cache_read_tokens", contract.read), written)


def cost_per_thousand(
    contract: Contract, *, read: float, written: float, plain: float, ttl: str | None = None
) -> float | None:
    """Dollars for the input of 1,000 such requests, or None where a price that it needs is unknown."""
    rates = rates_for(contract, round(read + written + plain), ttl)
    cost = rates.cost(read=read, written=written, plain=plain) if rates else None
    return None if cost is None else 1000 * cost
