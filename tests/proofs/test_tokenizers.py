"""Both generations of the tokenizers package give the same ids. CI runs this once with 0.23 and once with 1.x."""

import hashlib
import json

import pytest
from open_models import SMOL_2, SMOL_3, conversations, fetched  # noqa: F401

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.encoder import encoder_for
from promptlint.caching.table import contract_for

# Of the ids that transformers' PreTrainedTokenizerFast gives for these texts.
DIGESTS = {SMOL_2: "143a975f5e508693", SMOL_3: "5388339c0d7aa41b"}


@pytest.mark.parametrize("model", DIGESTS)
def test_ids_are_those_of_the_reference(fetched, model):  # noqa: F811
    fetched(model)
    encoder = encoder_for(contract_for(model, "vllm"))
    texts = [messages[-1]["content"] for messages in conversations(80)]
    ids = [list(map(ord, encoder.encode(Prompt((PlainBlock("messages", "", text),))).tokens)) for text in texts]

    assert hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:16] == DIGESTS[model]
