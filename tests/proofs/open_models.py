"""Two real open models, downloaded by `promptlint fetch`, and varied text to send them."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

SMOL_2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_3 = "HuggingFaceTB/SmolLM3-3B"
WORDS = [
    *"answer the customer from policy only and never promise a refund before review".split(),  # noqa: SIM905
    *[
        "1.",
        "2027-01-02",
        "3.14159",
        "naïve",
        "Größe",
        "日本語",
        "🙂",
        "don't",
        "URL",
        "x=y+1;",
        '{"a":',
        "\n",
        "\n\n",
        "\t",
        " ",
    ],
]


def text(chance, words):
    return " ".join(chance.choices(WORDS, k=words))


def conversations(count):
    chance = random.Random(0)
    for _ in range(count):
        roles = ["system"] * chance.randint(0, 1) + ["user", "assistant"] * chance.randint(0, 3) + ["user"]
        yield [{"role": role, "content": text(chance, chance.randint(1, 60))} for role in roles]


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """Fetches a model into the folder where this process and its commands look, and gives the model's folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROMPTLINT_MODELS", str(tmp_path_factory.getbasetemp() / "models"))

        def fetch(model):
            folder = Path(os.environ["PROMPTLINT_MODELS"], model.lower().replace("/", "--"))
            if not folder.exists():
                subprocess.run([sys.executable, "-m", "promptlint", "fetch", model], check=True)
            return folder

        yield fetch
