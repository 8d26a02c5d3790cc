"""A model that the source doesn't show: whose it is taken to be, and that the output says so."""

import pytest
from support import RULES

import promptlint

HEAD = f"""\
import json, os
from datetime import datetime

import anthropic, boto3, httpx, openai

RULES = "{RULES * 2}"


def answer(question, model, url):
    system = f"Now: {{datetime.now()}} {{RULES}}"
    asked = [{{"role": "user", "content": question}}]
    both = [{{"role": "system", "content": system}}, *asked]
    return """
CLAUDE = "messages.create(model=model, system=system, messages=asked)"
CHAT = "chat.completions.create(model=model, messages=both)"
BODY = '{"anthropic_version": "bedrock-2023-05-31", "system": system, "messages": asked}'


def checked(project, call, config=""):
    result = promptlint.check([project.write({"app.py": HEAD + call, "promptlint.toml": config}).root])
    (prompt,) = result.prompts
    return prompt, " ".join(note for finding in result.findings for note in finding.notes)


@pytest.mark.parametrize(
    ("call", "provider"),
    [
        (f"anthropic.Anthropic().{CLAUDE}", "anthropic"),
        (f"anthropic.AnthropicVertex().{CLAUDE}", "vertex"),
        (f"anthropic.Anthropic(base_url=os.getenv('URL')).{CLAUDE}", "anthropic"),
        ('httpx.post(f"{url}/v1/messages", json={"model": model, "system": system, "messages": asked})', "anthropic"),
        (f'boto3.client("bedrock-runtime").invoke_model(modelId=model, body=json.dumps({BODY}))', "bedrock"),
    ],
)
def test_an_unseen_model_is_claude_where_the_call_shows_it(call, provider, project):
    prompt, notes = checked(project, call)
    assert (prompt.provider, prompt.model, prompt.status) == (provider, None, "partial")
    assert "can't be seen, so the contract \"Claude" in notes


@pytest.mark.parametrize(
    ("call", "model"),
    [
        (f"anthropic.Anthropic().{CLAUDE}", "claude-sonnet-4-6"),
        (f"openai.OpenAI(base_url=url).{CHAT}", "claude-sonnet-4-6"),
        (f"openai.OpenAI(base_url='https://openrouter.ai/api/v1').{CHAT}", "claude-sonnet-4-6"),
        (f"openai.OpenAI().{CHAT}", None),
        (f"openai.OpenAI(base_url='https://api.deepseek.com').{CHAT}", None),
    ],
)
def test_the_configs_model_is_not_taken_for_another_vendors(call, model, project):
    prompt, notes = checked(project, call, 'model = "claude-sonnet-4-6"')
    assert prompt.model == model
    assert ("the config's claude-sonnet-4-6 is assumed" in notes) == bool(model)


@pytest.mark.parametrize(
    ("model", "note"),
    [
        ("'gpt-4.1'", ""),
        ("'gpt-7'", "how gpt-7 caches here is not known"),
        ("os.getenv('MODEL', 'gpt-4.1')", "gpt-4.1 is only a default"),
        ("os.getenv('MODEL', 'gpt-3.5-turbo')", "gpt-3.5-turbo is only a default"),
    ],
)
def test_a_finding_says_when_its_model_is_a_guess(model, note, project):
    _, notes = checked(project, f"openai.OpenAI().{CHAT}".replace("=model", f"={model}"))
    assert note in notes and bool(notes) == bool(note)
    assert [rule for rule, *_ in project.found()] == ["volatile-prefix"]
