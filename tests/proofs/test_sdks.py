"""What promptlint reads from a program's source is what the real SDK or framework sends.

Each program in sdks/programs.md is run twice against a recorder on loopback.
"""

import json
from pathlib import Path

import pytest
from clients.recorded import assert_matches, the_request
from markdown_cases import read_cases
from sdks.recorder import run_all

from promptlint.prompt import Text

CASES = list(read_cases(Path(__file__).parent / "sdks/programs.md"))
# These put words of their own round the program's. The others only join its texts.
ADD_WORDS = ("CrewAI", "DSPy", "Google ADK", "Pydantic AI: Claude")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return run_all({case.name: case.files for case in CASES}, tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_request_is_read_as_it_is_sent(case, runs):
    run = runs[case.name]
    assert not run.raised
    (api, path, first), (_, _, second) = run.requests
    request = the_request(run.root)

    assert_matches(request, first, second, between=".*?" if any(each in case.name for each in ADD_WORDS) else r"\s*")
    # LiteLLM and a model that is only named leave the API to the model's id.
    assert request.api == api or request.platform is None or request.library == "any-llm"
    assert request.model.rpartition("/")[2].removeprefix("openai:").removeprefix("anthropic:") in first.get(
        "model", path
    )
    sent = json.dumps(first)
    markers = sum(len(block.markers) for block in request.blocks) + bool(request.top_marker)
    on_the_wire = sum(sent.count(f'"{name}"') for name in ("cache_control", "cachePoint", "prompt_cache_breakpoint"))
    assert on_the_wire > markers if request.adds_markers else on_the_wire == markers
    assert any(block.section == "tools" for block in request.blocks) == bool(
        first.get("tools") or "toolConfig" in first
    )
    if key := request.parameter("prompt_cache_key"):
        is_fixed = all(isinstance(part, Text) for part in key.parts)
        assert (first["prompt_cache_key"] == second["prompt_cache_key"]) == is_fixed
