"""The rows of libraries.toml against the real packages: which markers arrive, and whether the help's code works."""

import json
import re

import pytest
from clients.recorded import sections_of, the_request
from markdown_cases import prose
from sdks.recorder import run_all

import promptlint

CLAUDE, ON_BEDROCK = "claude-sonnet-4-6", "us.anthropic.claude-sonnet-4-6"
MARK, POINT = {"type": "ephemeral"}, {"cachePoint": {"type": "default"}}
BLOCK, QUESTION = {"type": "text", "text": "Rules."}, {"role": "user", "content": "Why?"}
# A message's fields, for each form of marker.
FORMS = {
    "block": {"content": [BLOCK | {"cache_control": MARK}]},
    "message": {"content": "Rules.", "cache_control": MARK},
    "message of blocks": {"content": [BLOCK], "cache_control": MARK},
    "kwargs": {"content": "Rules.", "additional_kwargs": {"cache_control": MARK}},
    "cachePoint": {"content": [BLOCK, POINT]},
    "prompt_cache_breakpoint": {"content": [BLOCK | {"prompt_cache_breakpoint": {"mode": "explicit"}}]},
}


def langchain(package, name, model, more=""):
    return f"from langchain_{package} import {name}", f"{name}(model={model!r}{more}).invoke(MESSAGES, OPTIONS)"


def litellm(model):
    return "import litellm", f"litellm.completion(model={model!r}, messages=MESSAGES, OPTIONS)"


CLIENTS = {
    "ChatAnthropic": langchain("anthropic", "ChatAnthropic", CLAUDE),
    "ChatBedrock": langchain("aws", "ChatBedrock", ON_BEDROCK),
    "ChatBedrock with Nova": langchain("aws", "ChatBedrock", "us.amazon.nova-pro-v1:0"),
    "ChatBedrockConverse": langchain("aws", "ChatBedrockConverse", ON_BEDROCK),
    "init_chat_model": (
        "from langchain.chat_models import init_chat_model",
        f"init_chat_model('bedrock_converse:{ON_BEDROCK}').invoke(MESSAGES, OPTIONS)",
    ),
    "LiteLLM": litellm(CLAUDE),
    "LiteLLM on Bedrock": litellm(f"bedrock/{ON_BEDROCK}"),
}
GATEWAY = langchain("openai", "ChatOpenAI", CLAUDE, ", base_url=os.environ['OPENAI_BASE_URL']")
GEMINI = langchain("google_genai", "ChatGoogleGenerativeAI", "gemini-3.5-flash", ", base_url=os.environ['RECORDER']")
BOTO3 = "import boto3", f"boto3.client('bedrock-runtime').converse(modelId={ON_BEDROCK!r}, messages=MESSAGES, OPTIONS)"
OPENAI = "import openai", "openai.OpenAI().chat.completions.create(model='gpt-5.6', messages=MESSAGES, OPTIONS)"
ANY_LLM = "import any_llm", f"any_llm.completion('anthropic:{CLAUDE}', MESSAGES, max_tokens=9, OPTIONS)"
ANTHROPIC = (
    "import anthropic",
    f"anthropic.Anthropic().messages.create(model={CLAUDE!r}, max_tokens=9, messages=MESSAGES, OPTIONS)",
)


def program(client, messages, options="", setup=""):
    imports, call = client
    call = call.replace("MESSAGES", str(messages)).replace("OPTIONS", options)
    return {"app.py": f"import os\n{imports}\n{setup}\n\ndef answer(question):\n    return {call}\n"}


def system(*blocks):
    return {"role": "system", "content": list(blocks)}


FIVE = [{"role": role, "content": "Hm.", "cache_control": MARK} for role in ("system", *("user", "assistant") * 2)]
HOUR = [system(BLOCK | {"cache_control": MARK | {"ttl": "1h"}}), QUESTION]
LATE = [("system", "Rules."), ("user", "Hello."), ("assistant", "Hi."), ("system", "Late."), ("user", "Why?")]
MARKED = {
    **{
        f"{name}: {form} in {role}": program(client, [{"role": role, **fields}, QUESTION])
        for name, client in (CLIENTS | {"ChatOpenAI": GATEWAY}).items()
        for form, fields in FORMS.items()
        for role in ("system", "user")
    },
    **{
        f"{name}: call": program(client, [QUESTION], f"cache_control={MARK}")
        for name, client in {"ChatAnthropic": CLIENTS["ChatAnthropic"], "ChatOpenAI": GATEWAY, "openai": OPENAI}.items()
    },
    **{
        f"boto3: {form}": program(BOTO3, [{"role": "user", **fields}])
        for form, fields in {
            "block": {"content": [{"text": "Rules.", "cache_control": MARK}]},
            "message": {"content": [{"text": "Rules."}], "cache_control": MARK},
            "cachePoint": {"content": [{"text": "Rules."}, POINT]},
        }.items()
    },
    **{
        f"any-llm: {form}": program(ANY_LLM, [{"role": "user", **FORMS[form]}])
        for form in ("block", "message", "message of blocks")
    },
    "any-llm: a late system message": program(ANY_LLM, [{"role": role, "content": text} for role, text in LATE]),
    "LiteLLM: five": program(litellm(CLAUDE), [*FIVE, QUESTION]),
    "LiteLLM: five, capped": program(litellm(CLAUDE), [*FIVE, QUESTION], "drop_params=True"),
    "LiteLLM: empty": program(litellm(CLAUDE), [system(BLOCK, BLOCK | {"text": "", "cache_control": MARK}), QUESTION]),
    "LiteLLM: a TTL that the model has": program(litellm(f"bedrock/{ON_BEDROCK}"), HOUR),
    "LiteLLM: a TTL that it lacks": program(litellm("bedrock/us.anthropic.claude-sonnet-4-20250514-v1:0"), HOUR),
    "LiteLLM: a model without a cache": program(litellm("bedrock/us.meta.llama3-3-70b-instruct-v1:0"), HOUR),
    "ChatBedrockConverse: a late system message": program(CLIENTS["ChatBedrockConverse"], LATE),
    "ChatGoogleGenerativeAI: a late system message": program(GEMINI, LATE),
    "ChatOpenAI: a late system message": program(GATEWAY, LATE),
}

# Programs that cache nothing. The code that the help gives goes where `HELP` is.
SETUP = f"POLICY = {prose(1500)!r}\nhistory = []"
TURN = """[*history, {"role": "user", "content": question}]"""
FIXED = TURN.replace("*history", """{"role": "system", "content": [{"type": "text", "text": POLICY, HELP}]}""")
POINTED = FIXED.replace(", HELP}", "}, HELP")
LANGCHAIN_AGENT = """from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware.prompt_caching import BedrockPromptCachingMiddleware"""
PYDANTIC = "from pydantic_ai import Agent\nfrom pydantic_ai.capabilities import Caching"
PYDANTIC_AGENT = f"Agent('anthropic:{CLAUDE}', model_settings={{'max_tokens': 9}}"  # or else it streams
STRANDS = "from strands import Agent\nfrom strands.models import BedrockModel, CacheConfig"
STRANDS_AGENT = f"Agent(BedrockModel(model_id={ON_BEDROCK!r}, streaming=False, HELP), system_prompt=POLICY"
AGNO = (
    "from agno.agent import Agent\nfrom agno.db.in_memory import InMemoryDb\nfrom agno.models.anthropic import Claude"
)
AGNO_AGENT = (
    f"Agent(model=Claude(id={CLAUDE!r}, max_tokens=9, HELP), instructions=POLICY, telemetry=False).run(question)"
)
DSPY_CALL = f"question=question, lm=dspy.LM('anthropic/{CLAUDE}', cache=False, api_base=os.environ['RECORDER'], HELP)"
AGENTS = {
    "a LangChain agent": f"anthropic:{CLAUDE}",
    "a LangChain agent on Converse": f"bedrock_converse:{ON_BEDROCK}",
    "a LangChain agent on InvokeModel": f"bedrock:{ON_BEDROCK}",
}


def agent(imports, call):
    return program((imports, call), "", setup=SETUP)


def langchain_agent(model, messages):
    call = f"create_agent({model!r}, system_prompt=POLICY, HELP).invoke({{'messages': {messages}}})"
    return agent(LANGCHAIN_AGENT, call)


def with_history(files):
    return {"app.py": files["app.py"].replace("answer(question)", "answer(question, history=history)")}


UNCACHED = {
    **{
        f"{name}: fixed text": program(CLIENTS[name], FIXED, "", SETUP)
        for name in ("ChatAnthropic", "ChatBedrock", "LiteLLM")
    },
    "ChatBedrockConverse: fixed text": program(CLIENTS["ChatBedrockConverse"], POINTED, "", SETUP),
    **{
        f"{name}: history": with_history(program(client, TURN, "HELP", SETUP))
        for name, client in (CLIENTS | {"anthropic": ANTHROPIC}).items()
        if "Nova" not in name
    },
    **{
        f"{name}: fixed text": langchain_agent(model, "[('user', question)]")
        for name, model in list(AGENTS.items())[:2]
    },
    **{f"{name}: history": with_history(langchain_agent(model, TURN)) for name, model in AGENTS.items()},
    "Pydantic AI: fixed text": agent(PYDANTIC, f"{PYDANTIC_AGENT}, instructions=POLICY, HELP).run_sync(question)"),
    "Pydantic AI: history": with_history(
        agent(PYDANTIC, f"{PYDANTIC_AGENT}, HELP).run_sync(question, message_history=history)")
    ),
    "Agno: fixed text": agent(AGNO, AGNO_AGENT),
    "Agno: history": agent(
        AGNO, AGNO_AGENT.replace("instructions=POLICY", "db=InMemoryDb(), add_history_to_context=True")
    ),
    "any-llm: fixed text": program(ANY_LLM, FIXED, "", SETUP),
    "any-llm: history": with_history(program(ANY_LLM, TURN, "HELP", SETUP)),
    "DSPy: fixed text": agent(
        "import dspy", f"dspy.Predict(dspy.Signature('question -> answer', POLICY))({DSPY_CALL})"
    ),
    "Strands: fixed text": agent(STRANDS, f"{STRANDS_AGENT})(question)"),
    "Strands: history": with_history(agent(STRANDS, f"{STRANDS_AGENT}, messages=history)(question)")),
}

CHAT = f"""
from time import time_ns
from anthropic import Anthropic

history = [{{"role": "user", "content": {prose(1500)!r}}}, {{"role": "assistant", "content": "Read."}}]


def answer(question):
    asked = {{"role": "user", "content": [{{"type": "text", "text": question}}]}}
    sent = {{"role": "user", "content": [{{"type": "text", "text": question, ON_THE_KEPT}}]}}
    clock = {{"role": "user", "content": f"It is {{time_ns()}}"}}
    reply = Anthropic().messages.create(model={CLAUDE!r}, max_tokens=9, messages=[*history, sent, clock], ON_THE_CALL)
    history.extend([asked, {{"role": "assistant", "content": reply.content[0].text}}])
"""


def markers_in(body):
    return re.findall(r'"(?:cache_control|cachePoint|prompt_cache_breakpoint)": (\{.*?\})', json.dumps(body))


def help_for(source, folder, rule):
    """The one piece of code in the help that a program gets."""
    folder.mkdir()
    (folder / "promptlint.toml").touch()
    (folder / "app.py").write_text(source)
    (finding,) = [each for each in promptlint.check([folder]).findings if each.rule == rule]
    return re.search(r"`(.*?)`", finding.help)[1]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    programs, before = dict(MARKED), tmp_path_factory.mktemp("before")
    for number, (name, files) in enumerate(UNCACHED.items()):
        code = help_for(files["app.py"].replace("HELP", ""), before / str(number), "missing-breakpoint")
        programs[name] = {"app.py": files["app.py"].replace("HELP", code)}
    written = CHAT.replace("ON_THE_KEPT", "").replace("ON_THE_CALL", f"cache_control={MARK}")
    code = help_for(written, before / "chat", "unstable-breakpoint")
    programs["only written"] = {"app.py": written}
    programs["read"] = {"app.py": CHAT.replace("ON_THE_KEPT", code).replace("ON_THE_CALL", "")}
    return run_all(programs, tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize("name", MARKED)
def test_a_marker_counts_only_if_it_is_sent(name, runs):
    run = runs[name]
    request = the_request(run.root)
    assert bool(run.raised) == any(lost.fate == "raises" for lost in request.lost_markers), run.raised
    for _, _, body in run.requests:
        read = [marker for block in request.blocks for marker in block.markers] + [request.top_marker]
        assert [json.loads(each).get("ttl") for each in markers_in(body)] == [each.ttl for each in read if each]
        ahead = "".join(part.text for block in request.blocks if block.section == "system" for part in block.parts)
        assert sections_of(body)["system"].replace("\n", "") == ahead


@pytest.mark.parametrize("name", UNCACHED)
def test_the_code_in_the_help_sends_a_marker_where_it_is_needed(name, runs):
    run = runs[name]
    assert not run.raised
    body = run.requests[-1][2]
    if name.endswith("history"):
        assert "cache_control" in body or markers_in(body["messages"][-1])
    else:
        assert markers_in(body["system"][-1])
    assert not [each for each in promptlint.check([run.root]).findings if "breakpoint" in each.rule]


def test_the_help_turns_a_conversation_that_is_only_written_into_one_that_is_read(runs):
    before, after = (
        promptlint.compare(*(body for *_, body in runs[name].requests)) for name in ("only written", "read")
    )
    assert before.reusable_tokens == 0 and after.reusable_tokens > 1400
    assert not promptlint.check([runs["read"].root]).findings
