"""Which cache a recorded request went to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from promptlint.caching.concrete import Prompt
from promptlint.caching.contract import ContractEntry
from promptlint.caching.encoder import Encoder, encoder_for
from promptlint.caching.table import check_names, contract_for, table
from promptlint.replay.bodies import prompts_of
from promptlint.replay.fields import first
from promptlint.replay.records import Record


@dataclass
class Targets:
    """`provider`, `model` and `block_size` beat what the requests say."""

    provider: str | None = None
    model: str | None = None
    block_size: int | None = None
    default_model: str | None = None
    contracts: Mapping[str, ContractEntry] = field(default_factory=dict)
    tokenizers: Mapping[str, str] = field(default_factory=dict)
    encoders: dict[tuple[object, ...], Encoder] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check_names(platform=self.provider)

    def read(self, record: Record) -> tuple[Encoder, list[Prompt]]:
        tokenized = record.api == "completion" and _holds_ids(first(record.body, "prompt", "input_ids"))
        key = (record.model, record.platform, record.base_url, record.api, tokenized)
        if key not in self.encoders:
            self.encoders[key] = self._encoder(record, tokenized)
        encoder = self.encoders[key]
        return encoder, prompts_of(record.body, record.api, encoder.contract, record.headers)

    def _encoder(self, record: Record, tokenized: bool) -> Encoder:
        model = self.model or record.model or self.default_model
        if self.provider:
            contract = contract_for(model, self.provider, None, record.api, self.contracts)
            if contract.platform != table().platform_named(self.provider):  # another vendor's model
                contract = replace(contract_for(None, self.provider, None, record.api), model=model or "")
        else:
            contract = contract_for(model, record.platform, record.base_url, record.api, self.contracts)
            if record.api == "invoke" and contract.nominal:  # the format is Claude's
                contract = contract_for(model, "anthropic")
            if tokenized and contract.nominal:  # token ids go to an engine
                contract = replace(contract_for(model, "sglang"), name="a plain prefix cache")
        if self.block_size:
            minimum = self.block_size if contract.minimum == contract.step else contract.minimum
            contract = replace(contract, step=self.block_size, minimum=minimum)
        return encoder_for(contract, self.tokenizers)


def _holds_ids(prompt: object) -> bool:
    return isinstance(prompt, list | tuple) and bool(prompt) and not isinstance(prompt[0], str)
