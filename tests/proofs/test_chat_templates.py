"""Chat templates render, and their text is tokenized, as transformers does it."""

import json
from datetime import datetime

import pytest
from open_models import SMOL_2, SMOL_3, conversations, fetched  # noqa: F401
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.encoder import encoder_for
from promptlint.caching.families import family_of
from promptlint.caching.table import contract_for

SCHEMA = {"type": "object", "properties": {"zip": {"type": "string"}, "area": {"type": "integer"}}}
TOOL = {"type": "function", "function": {"name": "look_up", "description": "Größe <b> & more", "parameters": SCHEMA}}


@pytest.mark.parametrize("tools", [[], [TOOL]], ids=["plain", "tools"])
@pytest.mark.parametrize("model", [SMOL_2, SMOL_3])
def test_text_and_ids_equal_those_of_transformers(fetched, model, tools):  # noqa: F811
    folder = fetched(model)
    for_text = AutoTokenizer.from_pretrained(folder)
    # AutoTokenizer rebuilds SmolLM2's tokenizer without its step that splits digits; the engines keep that step.
    for_ids = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    encoder = encoder_for(contract_for(model, "vllm"))

    for messages in conversations(40):
        today = datetime.now()
        blocks = [PlainBlock("tools", "", json.dumps(tool)) for tool in tools]
        prompt = Prompt((*blocks, *(PlainBlock("messages", each["role"], each["content"]) for each in messages)))
        expected = for_text.apply_chat_template(
            messages, tools=tools or None, tokenize=False, add_generation_prompt=True
        )
        assert encoder.render(prompt, today) == expected
        assert list(map(ord, encoder.encode(prompt, today).tokens)) == for_ids.encode(
            expected, add_special_tokens=False
        )
    assert encoder.exact


@pytest.mark.parametrize("model", [SMOL_2, SMOL_3])
def test_the_bundled_family_agrees_with_the_real_template(fetched, model):  # noqa: F811
    fetched(model)
    encoder, family = encoder_for(contract_for(model, "vllm")), family_of(model)
    opening, closing = family.turns["user"]

    assert f"{opening}Hello{closing}" in encoder.render(Prompt((PlainBlock("messages", "user", "Hello"),)))
    assert encoder.injects_date == family.injects_date == (model == SMOL_3)
