import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from provider_tables import PAGE, refreshed

from promptlint.caching.contract import ContractEntry
from promptlint.caching.prices import cost_per_thousand
from promptlint.caching.table import contract_for, table


@pytest.mark.parametrize(
    ("model", "name", "minimum"),
    [
        ("gpt-4o-2024-08-06", "OpenAI up to GPT-5.4", 1024),
        ("GPT-4o", "OpenAI up to GPT-5.4", 1024),
        ("ft:gpt-4.1-mini:acme::9z", "OpenAI up to GPT-5.4", 1024),
        ("openai/gpt-5.5", "OpenAI GPT-5.5", 1024),
        ("openai:gpt-6.1-terra", "OpenAI GPT-5.6 to 6.1", 1024),
        ("gpt-6.2-sol", "OpenAI GPT-6.2 and later", 1024),
        ("azure/gpt-5.5", "Azure OpenAI up to GPT-5.5", 1024),
        ("claude-sonnet-4-20250514", "Claude up to 4.6", 1024),
        ("claude-3-5-haiku-latest", "Claude up to 4.6", 2048),
        ("anthropic/claude-haiku-4.5", "Claude up to 4.6", 4096),
        ("vertex_ai/claude-opus-4-5@20251101", "Claude up to 4.6", 4096),
        ("claude-opus-5-5", "Claude 4.7 and later", 512),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "Claude up to 4.6 on Bedrock", 1024),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-7",
            "Claude 4.7 and later on Bedrock",
            4096,
        ),
        ("bedrock/openai.gpt-5.6", "GPT-5.6 and later on Bedrock", 1024),
        ("eu.amazon.nova-pro-v1:0", "Amazon Nova", 1000),
        ("models/gemini-2.5-flash", "Gemini, implicit", 2048),
        ("gemini/gemini-3.7-flash", "Gemini, implicit", 4096),
        ("vertex_ai/gemini-3.7-flash", "Gemini on Vertex, implicit", 6144),
        ("openrouter/google/gemini-2.5-pro", "Gemini through OpenRouter", 2048),
        ("deepseek/deepseek-chat", "DeepSeek", 1),
        ("xai/grok-4", "xAI", 128),
        ("groq/openai/gpt-oss-120b", "Groq", 1024),
        ("mistral-large-latest", "Mistral", 64),
        ("qwen-plus", "Qwen before 3.5", 1024),
        ("dashscope/qwen3.5-plus", "Qwen3.5 and later", 1024),
        ("qwen4-max", "Qwen4", 1024),
        ("hosted_vllm/Qwen/Qwen3-8B", "vLLM", 64),
        ("ollama_chat/llama3.2:3b", "Ollama", 1),
        ("Qwen/Qwen2.5-7B-Instruct", "an open model on an unknown engine", 1024),
        ("azure/my-deployment", "an unknown model", 1024),
        (None, "an unknown model", 1024),
    ],
)
def test_ids_as_people_write_them(model, name, minimum):
    contract = contract_for(model)
    assert (contract.name, contract.minimum, contract.guess) == (name, minimum, False)


@pytest.mark.parametrize(
    ("model", "like"),
    [
        ("gpt-7", "gpt-6.2"),
        ("gpt-5.7-sol", "gpt-5.6"),
        ("claude-opus-7", "claude-opus-5-6"),
        ("gemini-5-pro", "gemini-4"),
    ],
)
def test_a_newer_model_takes_its_familys_newest_contract_as_a_guess(model, like):
    assert contract_for(model) == msgspec.structs.replace(contract_for(like), model=model, guess=True)


@pytest.mark.parametrize(
    ("model", "client", "url", "platform", "gateway"),
    [
        ("deepseek-chat", "anthropic", "https://api.deepseek.com/anthropic", "deepseek", False),
        ("gpt-4.1", "openai", "https://acme.openai.azure.com/openai/v1/", "azure", False),
        ("anthropic/claude-sonnet-4.5", "openai", "https://openrouter.ai/api/v1", "openrouter", False),
        ("llama3.2", "openai", "http://localhost:11434/v1", "ollama", False),
        ("mistral:latest", "openai", "http://localhost:11434/v1", "ollama", False),
        ("vertex_ai/gemini-2.5-pro", "litellm", None, "vertex", True),
        ("gpt-4.1", "openai", "http://localhost:8000/v1", "openai", True),
        ("claude-sonnet-4-5", "anthropic", "?", "anthropic", True),
        ("claude-sonnet-4-5", "openai", None, "anthropic", True),
        ("openai/gpt-oss-20b", "vllm", None, "vllm", False),
    ],
)
def test_the_platform_comes_from_the_client_and_its_address(model, client, url, platform, gateway):
    contract = contract_for(model, client, url)
    assert (contract.platform, contract.gateway) == (platform, gateway)


def test_the_api_decides_the_dialect_and_the_ttls():
    assert contract_for("anthropic.claude-sonnet-4-5", api="converse").dialect == "cachePoint"
    assert contract_for("anthropic.claude-sonnet-4-5", api="invoke").dialect == "cache_control"
    assert contract_for("gpt-5.6").ttls == ("30m",)
    assert contract_for("gpt-5.6", api="responses").ttls == ("30m", "12h")
    assert contract_for("gemini-2.5-flash", api="gemini-cache").lowest_minimum == 1024


def test_a_disputed_minimum_keeps_the_lowest_figure():
    assert contract_for("bedrock/anthropic.claude-opus-4-7").lowest_minimum == 2048
    assert contract_for(None, "anthropic").lowest_minimum == 512


def test_a_user_adds_and_overrides_contracts():
    overrides = {
        "support-*": ContractEntry(like="claude-haiku-4-5", platform="bedrock"),
        "gpt-4.1": ContractEntry(minimum=256),
        "house": ContractEntry(markers="required", step=1),
    }
    alias, changed, new = (
        contract_for(model, overrides=overrides) for model in ("support-eu", "openai/gpt-4.1", "house")
    )

    assert (alias.name, alias.minimum) == ("Claude up to 4.6 on Bedrock", 4096)
    assert (changed.minimum, changed.lowest_minimum, changed.step) == (256, 256, 128)
    assert (new.nominal, new.automatic, new.dialect) == (False, False, "cache_control")


@pytest.mark.parametrize(
    ("setting", "message"),
    [('like = "gtp-5"', "`gtp-5` is not in the table"), ('platform = "aws"', "unknown platform"), ("step = 0", ">= 1")],
)
def test_a_wrong_entry_in_the_config_exits_2(project, setting, message):
    done = project.write({"promptlint.toml": f"[contracts.house]\n{setting}\n"}).run("replay", "-")
    assert done.returncode == 2
    assert message in done.stderr


def test_every_line_of_the_table_is_found_on_every_platform_and_has_its_sources():
    for model, line in table().models.items():
        assert contract_for(model).name == table().contract(line["contract"]).name
        for platform in table().platforms:
            assert set(contract_for(model, platform).sources) <= table().sources.keys()
    assert all(contract.sources or contract.nominal for contract in map(table().contract, table().contracts))


words = st.lists(
    st.sampled_from([*table().models, *table().platforms, *"/:.-@9²", "ft:", "http://"]) | st.text(max_size=3),
    max_size=5,
)


@given(words.map("".join), st.none() | st.sampled_from(list(table().platforms)), st.none() | words.map("".join))
def test_any_id_and_address_has_a_contract(model, platform, url):
    contract = contract_for(model, platform, url)
    assert 1 <= contract.lowest_minimum <= contract.minimum


def test_the_docs_show_todays_table():
    page = PAGE.read_text("utf-8")
    assert page == refreshed(page), "run `python tests/caching/provider_tables.py`"


def test_costs_have_the_read_discount_and_the_write_premium():
    def cost(ttl=None, **tokens):
        return cost_per_thousand(
            contract_for("claude-sonnet-4-5"), **{"read": 0, "written": 0, "plain": 0} | tokens, ttl=ttl
        )

    assert cost(plain=1000) == pytest.approx(3)
    assert cost(read=1000, written=1000, plain=1000) == pytest.approx(0.3 + 3.75 + 3)
    assert cost("1h", written=1000) == pytest.approx(6)
    assert cost() == 0


@pytest.mark.parametrize("model", [None, "claude-opus-99", "qwen4-max", "ollama/llama3.2", "gpt-4"])
def test_an_unknown_price_is_left_out(model):
    assert cost_per_thousand(contract_for(model), read=1000, written=0, plain=100) is None


@pytest.mark.parametrize(
    ("model", "client", "url", "caches"),
    [
        ("gpt-3.5-turbo", "openai", None, False),
        ("gpt-4-turbo", None, None, False),
        ("gpt-4", "openai", "?", True),
        ("groq/llama-3.3-70b-versatile", None, None, False),
        ("openai/gpt-oss-120b", "groq", None, True),
        (None, "groq", None, True),
        ("us.meta.llama3-3-70b-instruct-v1:0", "bedrock", None, False),
        ("claude-sonnet-5-5", "openai", "https://api.anthropic.com/v1/", False),
        ("claude-sonnet-5-5", "anthropic", "https://api.anthropic.com", True),
    ],
)
def test_some_models_and_endpoints_have_no_cache(model, client, url, caches):
    assert contract_for(model, client, url).caches == caches


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gpt-6.3-astra", "OpenAI GPT-6.2 and later"),
        ("gemini-3.6-flash", "Gemini, implicit"),
        ("global.amazon.ergo-1.0", "Amazon Ergo"),
        ("moonshot/kimi-k3", "Kimi"),
        ("zai/glm-4.7", "GLM"),
        ("MiniMax-M2.5", "MiniMax"),
        ("fireworks_ai/accounts/fireworks/models/kimi-k3", "Fireworks"),
        ("together_ai/moonshotai/Kimi-K3", "Together"),
        ("databricks/databricks-claude-sonnet-4-6", "Claude up to 4.6"),
        ("gateway/anthropic:claude-sonnet-4-6", "Claude up to 4.6"),
        ("gateway/bedrock:us.anthropic.claude-sonnet-4-6", "Claude up to 4.6 on Bedrock"),
    ],
)
def test_newer_models_and_platforms_are_no_guess(model, name):
    assert (contract_for(model).name, contract_for(model).guess) == (name, False)
