"""Hit rate and token savings, which are different things."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Savings:
    """Totals over some requests. A hit is a request that reuses any tokens at all."""

    requests: int = 0
    hits: int = 0
    prompt_tokens: int = 0
    reused_tokens: int = 0

    @property
    def hit_rate(self) -> float:
        return self.hits / self.requests if self.requests else 0.0

    @property
    def token_savings(self) -> float:
        return self.reused_tokens / self.prompt_tokens if self.prompt_tokens else 0.0

    def add(self, prompt_tokens: int, reused_tokens: int) -> None:
        if not 0 <= reused_tokens <= prompt_tokens:
            raise ValueError(f"a prompt of {prompt_tokens} tokens can't reuse {reused_tokens}")
        self.requests += 1
        self.hits += reused_tokens > 0
        self.prompt_tokens += prompt_tokens
        self.reused_tokens += reused_tokens


def savings(requests: Iterable[tuple[int, int]]) -> Savings:
    """The totals of requests that are each given as `(prompt_tokens, reused_tokens)`."""
    totals = Savings()
    for prompt_tokens, reused_tokens in requests:
        totals.add(prompt_tokens, reused_tokens)
    return totals
