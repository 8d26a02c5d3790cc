"""Each real SDK is recorded in an environment without promptlint, and its fault is traced to its line.

The environments are those that `.ci/run` makes from the lists in sdks/.
"""

import json
import subprocess
import sysconfig

import pytest
from record.provider import CACHED_TOKENS, PROMPT_TOKENS, serving
from record.recorded import line_marked, lines_of
from sdks.recorder import environment
from support import COMMAND, REPOSITORY, RULES

# Each program has a `system()` with a clock, and runs the lines marked `# sends` once each.
HEAD = f"""\
import asyncio, json, os
from datetime import datetime

RULES = {RULES * 2!r}
QUESTION = [{{"role": "user", "content": "Why?"}}]


def system():
    return f"It is {{datetime.now()}}. {{RULES}}"  # here


def chat():
    return [{{"role": "system", "content": system()}}, *QUESTION]


def marked():
    return [{{"type": "text", "text": system(), "cache_control": {{"type": "ephemeral"}}}}]

"""
PROGRAMS = {
    "openai": """
from openai import AsyncOpenAI, OpenAI

client = OpenAI()
print(client.chat.completions.create(model="gpt-4.1", messages=chat()))  # sends
print(list(client.chat.completions.create(model="gpt-4.1", messages=chat(), stream=True)))  # sends
print(client.responses.create(model="gpt-5", instructions=system(), input="Why?"))  # sends


async def main():
    client = AsyncOpenAI()
    print(await client.chat.completions.create(model="gpt-4.1", messages=chat()))  # sends
    stream = await client.responses.create(model="gpt-5", instructions=system(), input="Why?", stream=True)  # sends
    print([event async for event in stream])


asyncio.run(main())
""",
    "anthropic": """
from anthropic import Anthropic, AnthropicBedrock, AsyncAnthropic

MODEL = "claude-sonnet-4-5"
print(Anthropic().messages.create(model=MODEL, max_tokens=9, system=marked(), messages=QUESTION))  # sends
with Anthropic().messages.stream(model=MODEL, max_tokens=9, system=marked(), messages=QUESTION) as stream:  # sends
    print(stream.get_final_text())
bedrock = AnthropicBedrock(base_url=os.environ["RECORDER"], aws_region="us-east-1").messages
print(list(bedrock.create(model=MODEL, max_tokens=9, system=marked(), messages=QUESTION, stream=True)))  # sends


async def main():
    messages = AsyncAnthropic().messages
    print(await messages.create(model=MODEL, max_tokens=9, system=marked(), messages=QUESTION))  # sends
    async with messages.stream(model=MODEL, max_tokens=9, system=marked(), messages=QUESTION) as stream:  # sends
        print(await stream.get_final_text())


asyncio.run(main())
""",
    "google-genai": """
from google import genai

client = genai.Client()


def request():
    return {"model": "gemini-2.5-flash", "contents": "Why?", "config": {"system_instruction": system()}}


print(client.models.generate_content(**request()).text)  # sends
print([chunk.text for chunk in client.models.generate_content_stream(**request())])  # sends


async def main():
    print((await client.aio.models.generate_content(**request())).text)  # sends
    print([chunk.text async for chunk in await client.aio.models.generate_content_stream(**request())])  # sends
    await client.aio.aclose()


asyncio.run(main())
""",
    "boto3": """
import boto3

MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
client = boto3.client("bedrock-runtime")


def request():
    blocks = [{"text": system()}, {"cachePoint": {"type": "default"}}]
    return {"modelId": MODEL, "system": blocks, "messages": [{"role": "user", "content": [{"text": "Why?"}]}]}


def body():
    return json.dumps({"anthropic_version": "bedrock-2023-05-31", "system": marked(), "messages": QUESTION})


print(client.converse(**request())["output"])  # sends
print(list(client.converse_stream(**request())["stream"]))  # sends
print(client.invoke_model(modelId=MODEL, body=body())["body"].read())  # sends
print(list(client.invoke_model_with_response_stream(modelId=MODEL, body=body())["body"]))  # sends
""",
    "litellm": """
import litellm


def claude():
    return [{"role": "system", "content": marked()}, *QUESTION]


print(litellm.completion(model="gpt-4.1", messages=chat()).choices)  # sends
print(len(list(litellm.completion(model="anthropic/claude-sonnet-4-5", messages=claude(), stream=True))))  # sends


async def main():
    print((await litellm.acompletion(model="anthropic/claude-sonnet-4-5", messages=claude())).choices)  # sends
    stream = await litellm.acompletion(model="gpt-4.1", messages=chat(), stream=True)  # sends
    print(len([chunk async for chunk in stream]))


asyncio.run(main())
""",
    "frameworks": """
import agents, pydantic_ai, strands
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="gpt-4.1")
print(model.invoke(chat()).content)  # sends
print(strands.Agent(system_prompt=system(), callback_handler=None)("Why?"))  # sends
print(pydantic_ai.Agent("openai-chat:gpt-4.1", instructions=system()).run_sync("Why?").output)  # sends


async def main():
    print((await model.ainvoke(chat())).content)  # sends
    print((await pydantic_ai.Agent("openai-chat:gpt-4.1", instructions=system()).run("Why?")).output)  # sends
    agent = agents.Agent(name="shop", model="gpt-4.1", instructions=system())
    print((await agents.Runner.run(agent, "Why?")).final_output)  # sends


asyncio.run(main())
""",
}

MOCKED = """
import httpx, pytest, respx, vcr
from google import genai
from openai import OpenAI

URL = os.environ["RECORDER"]


@pytest.mark.parametrize("turn", range(2))
def test_under_respx(turn):
    with respx.mock:
        respx.post(f"{URL}/v1/chat/completions").respond(json={"usage": {"prompt_tokens": 7}})
        httpx.post(f"{URL}/v1/chat/completions", json={"model": "gpt-4.1", "messages": chat()})  # sends


def test_under_vcr():
    with vcr.use_cassette("openai.yaml"):
        OpenAI().chat.completions.create(model="gpt-4.1", messages=chat())  # sends
        list(OpenAI().chat.completions.create(model="gpt-4.1", messages=chat(), stream=True))  # sends


def test_aiohttp_under_vcr():
    async def main():
        async with genai.Client().aio as client:
            await client.models.generate_content(model="gemini-2.5-flash", contents=system())  # sends

    with vcr.use_cassette("gemini.yaml"):
        asyncio.run(main())
"""


@pytest.fixture
def record(project, tmp_path):
    with serving() as server:

        def run(packages, *arguments):
            python = REPOSITORY / f".venv-{packages}/bin/python"
            assert subprocess.run([python, "-c", "import promptlint"], cwd=project.root, capture_output=True).returncode
            (project / "log").unlink(missing_ok=True)
            server.seen.clear()
            done = subprocess.run(
                [COMMAND, "record", "-o", "log", "--", python, *arguments],
                cwd=project.root,
                env=environment(server.url, tmp_path),
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
            assert "recorder met a fault" not in done.stderr
            return done, lines_of(project / "log"), [json.loads(body) for _, _, body in server.seen]

        yield run


def sending_lines(program):
    return [number for number, line in enumerate(program.splitlines(), 1) if line.endswith("# sends")]


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_way_of_sending_is_recorded_and_traced(name, project, record):
    program = HEAD + PROGRAMS[name]
    project.write({"app.py": program})
    done, lines, received = record("sdks", "app.py")
    lines.sort(key=lambda line: line["at"])
    report = json.loads(project.run("replay", "log", "--output-format", "json").stdout)

    assert [line["body"] for line in lines] == received
    assert [line["frames"][0]["line"] for line in lines] == sending_lines(program)
    reported = report["usage"]["reported"]
    assert reported["prompt_tokens"] == len(lines) * PROMPT_TOKENS
    assert reported["reused_tokens"] == len(lines) * CACHED_TOKENS
    clocks = [cause for cause in report["causes"] if cause["kind"] == "clock"]
    assert {(cause["path"], cause["line"]) for cause in clocks} == {("app.py", line_marked(program))}
    assert all(cause["lost_dollars"] > 0 for cause in clocks)
    assert f"--> app.py:{line_marked(program)}\n" in done.stderr


def test_mocked_tests_are_recorded_under_xdist(project, record):
    program = HEAD + MOCKED
    project.write({"test_app.py": program})
    for reaching_the_server in (3, 0):  # VCR records, and then plays back
        done, lines, received = record("record", "-m", "pytest", "-n", "2")

        assert (len(lines), len(received)) == (5, reaching_the_server)
        assert {line["frames"][0]["line"] for line in lines} == set(sending_lines(program))
        assert all(line["usage"] for line in lines)
        assert f"--> test_app.py:{line_marked(program)}\n" in done.stderr


def test_the_assertion_takes_the_sdks_own_values():
    program = """
import anthropic, openai, promptlint, sys
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate

rules, history = sys.argv[1], [HumanMessage("Hello"), AIMessage("Yes?")]
template = ChatPromptTemplate([("system", rules), *history, ("human", "{question}")])
omitted = {"tools": openai.omit, "prompt_cache_key": openai.NOT_GIVEN, "system": anthropic.omit}
said = [("system", rules), ("user", "Hello"), ("assistant", "Yes?")]
plain = [{"role": role, "content": text} for role, text in said]
for first in (
    {"messages": [*plain, {"role": "user", "content": "Why?"}]},
    {"messages": [SystemMessage(rules), *history, HumanMessage("Why?")], **omitted},
    [("system", rules), *history, ("human", "Why?")],
):
    print(promptlint.assert_shared_prefix(first, template.invoke({"question": "How?"}), model="gpt-4.1").shared_tokens)
"""
    # The SDKs' environment, with ours behind it.
    packages = sysconfig.get_path("purelib")
    command = [REPOSITORY / ".venv-sdks/bin/python", "-c", f"import site; site.addsitedir({packages!r})\n{program}"]
    done = subprocess.run([*command, RULES], capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stderr
    assert len(set(done.stdout.split())) == 1
