"""Writes the samples beside it, with the real packages, against a server on loopback. Nothing else is contacted.

    pip install openai anthropic langchain-openai langchain-anthropic langfuse langsmith vcrpy opentelemetry-sdk \\
        opentelemetry-instrumentation-openai-v2 opentelemetry-instrumentation-anthropic \\
        openinference-instrumentation-openai opentelemetry-util-genai==0.4b0 mitmproxy
    python tests/replay/exports/make.py [NAME...]

Each sample is the same three turns of a conversation whose system prompt starts with a clock.
"""

import gzip
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "record"))
RULES = "Refunds take five days, and each one needs the order number. " * 120
GPT, CLAUDE = "gpt-4.1", "claude-sonnet-4-5"
SCHEMA = {"type": "object", "properties": {"number": {"type": "string"}}}
TOOL = {"name": "find_order", "description": "Looks an order up."}
CALL = {"id": "call_1", "type": "function", "function": {"name": "find_order", "arguments": '{"number": "7"}'}}
HISTORY = [
    {"role": "user", "content": "Where is my order?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "It was sent."},
    {"role": "assistant", "content": "It is on its way."},
    {"role": "user", "content": "Thank you."},
]
TURNS = [(f"It is 09:1{turn}. {RULES}", HISTORY[: 2 * turn + 1]) for turn in range(3)]


def talk_to_gpt(client=None):
    import openai

    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    for turn, (system, history) in enumerate(TURNS):
        streamed = {"stream": True, "stream_options": {"include_usage": True}} if turn == 1 else {}
        messages = [{"role": "system", "content": system}, *history]
        list((client or openai.OpenAI()).chat.completions.create(model=GPT, messages=messages, tools=tools, **streamed))


def marked(text):
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def talk_to_claude(client=None):
    import anthropic

    for system, _ in TURNS:
        (client or anthropic.Anthropic()).messages.create(
            model=CLAUDE, max_tokens=9, system=marked(system), messages=HISTORY[:1]
        )


def talk_through_langchain(claude=False, **config):
    from langchain_anthropic import ChatAnthropic
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_openai import ChatOpenAI

    model = ChatAnthropic(model=CLAUDE) if claude else ChatOpenAI(model=GPT)
    chain = ChatPromptTemplate([("placeholder", "{said}")]) | model.bind_tools([TOOL | {"parameters": SCHEMA}])
    for system, history in TURNS:
        said = [{"role": "system", "content": marked(system) if claude else system}]
        chain.invoke({"said": said + [each | {"content": each["content"] or ""} for each in history]}, config)


def traced(talk):
    """The spans that `talk(provider)` makes."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(resource=Resource({"service.name": "shop"})), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with provider.get_tracer("shop").start_as_current_span("GET /ask"):
        talk(provider)
    return exporter.get_finished_spans()


def instrumented(instrumentor, talk, **options):
    return traced(lambda provider: (instrumentor().instrument(tracer_provider=provider, **options), talk()))


def console(spans):
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter

    ConsoleSpanExporter(out=(out := io.StringIO())).export(spans)
    return out.getvalue()


def otlp(spans):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    return lines([MessageToDict(encode_spans(spans))])


def lines(values):
    return "".join(json.dumps(value, default=str) + "\n" for value in values)


def openai_spans(content="span_only", **options):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = content
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "" if content == "true" else "gen_ai_latest_experimental"
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    return instrumented(OpenAIInstrumentor, talk_to_gpt, **options)


def openai_events(content):
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor

    logs, out = LoggerProvider(), io.StringIO()
    logs.add_log_record_processor(SimpleLogRecordProcessor(ConsoleLogRecordExporter(out=out)))
    spans = openai_spans(content, logger_provider=logs)
    return out.getvalue() + console(spans)


def cut_spans():
    os.environ["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"] = "1000"
    return otlp(openai_spans())


def openllmetry():
    from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor

    return otlp(instrumented(AnthropicInstrumentor, talk_to_claude))


def openinference():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    return otlp(instrumented(OpenAIInstrumentor, talk_to_gpt))


def langfuse_spans(langchain):
    from langfuse import Langfuse

    def talk(provider):
        client = Langfuse(public_key="p", secret_key="s", base_url=os.environ["SERVER"], tracer_provider=provider)
        if langchain:
            from langfuse.langchain import CallbackHandler

            talk_through_langchain(callbacks=[CallbackHandler()])
        else:
            from langfuse.openai import OpenAI

            talk_to_gpt(OpenAI())
        client.flush()

    return traced(talk)


def langfuse_page(langchain=False):
    """What the SDK sent, in the SDK's own type for what the server gives back: newest first."""
    from langfuse.api.commons.types.observation_v2 import ObservationV2

    def observation(span):
        def field(name):
            return span.attributes.get(f"langfuse.observation.{name}")

        return ObservationV2(
            id=f"{span.context.span_id:x}",
            trace_id=f"{span.context.trace_id:x}",
            project_id="shop",
            type=(field("type") or "span").upper(),
            start_time=span.start_time / 1e9,
            input=field("input"),
            model=field("model.name"),
            model_parameters=json.loads(field("model.parameters") or "{}"),
            usage_details={k: v for k, v in json.loads(field("usage_details") or "{}").items() if isinstance(v, int)},
        ).json(by_alias=True)

    return json.dumps({"data": [json.loads(observation(span)) for span in langfuse_spans(langchain)[::-1]]}, indent=1)


def langsmith_runs(talk):
    """What the SDK posts, in the SDK's own type for what `list_runs` gives back: newest first."""
    import langsmith
    from langsmith.schemas import Run

    runs = {}

    class Client(langsmith.Client):
        def request_with_retries(self, method, pathname, *, request_kwargs=None, **options):
            posted = json.loads((request_kwargs or {}).get("data") or "{}")
            if "id" in posted:
                runs.setdefault(posted["id"], {}).update({key: value for key, value in posted.items() if value})

    client = Client(api_url=os.environ["SERVER"], api_key="k", auto_batch_tracing=False, omit_traced_runtime_info=True)
    with langsmith.tracing_context(enabled=True, client=client):
        talk()
    return "".join(Run(**run).model_dump_json() + "\n" for run in reversed(runs.values()))


def wrapped_gpt():
    import openai
    from langsmith.wrappers import wrap_openai

    talk_to_gpt(wrap_openai(openai.OpenAI()))


def wrapped_claude():
    import anthropic
    from langsmith.wrappers import wrap_anthropic

    talk_to_claude(wrap_anthropic(anthropic.Anthropic()))


def cassette(serializer, talk):
    import vcr

    with tempfile.TemporaryDirectory() as folder:
        with vcr.use_cassette(
            f"{folder}/cassette", serializer=serializer, decode_compressed_response=serializer == "json"
        ):
            talk()
        return Path(folder, "cassette").read_text("utf-8")


def har():
    """Through mitmproxy, as a reverse proxy on loopback."""
    import anthropic

    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        options = [f"--set={each}" for each in (f"hardump={folder}/har", f"confdir={folder}", "onboarding=false")]
        command = ["mitmdump", "--quiet", "--mode", f"reverse:{os.environ['SERVER']}@127.0.0.1:{port}", *options]
        with subprocess.Popen(command) as proxy:
            talk_to_claude(anthropic.Anthropic(base_url=f"http://127.0.0.1:{port}", max_retries=8))
            proxy.terminate()
        return Path(folder, "har").read_text("utf-8")


SAMPLES = {
    "mitmproxy.har": har,
    "otel-console.json": lambda: console(openai_spans()),
    "otel-otlp.jsonl": lambda: otlp(openai_spans()),
    "otel-events.json": lambda: openai_events("true"),
    "otel-details.json": lambda: openai_events("span_and_event"),
    "otel-openllmetry.jsonl": openllmetry,
    "otel-openinference.jsonl": openinference,
    "otel-langfuse.jsonl": lambda: otlp(langfuse_spans(langchain=False)),
    "no-content.json": lambda: console(openai_spans("no_content")),
    "cut-short.jsonl": cut_spans,
    "langfuse-openai.json": langfuse_page,
    "langfuse-langchain.json": lambda: langfuse_page(langchain=True),
    "langsmith-openai.jsonl": lambda: langsmith_runs(wrapped_gpt),
    "langsmith-anthropic.jsonl": lambda: langsmith_runs(wrapped_claude),
    "langsmith-langchain.jsonl": lambda: langsmith_runs(talk_through_langchain),
    "langsmith-langchain-claude.jsonl": lambda: langsmith_runs(lambda: talk_through_langchain(claude=True)),
    "vcr.yaml": lambda: cassette("yaml", talk_to_gpt),
    "vcr.json": lambda: cassette("json", talk_to_claude),
}


def main():
    if "SERVER" in os.environ:  # a process for each, since instrumentation is global
        (HERE / f"{sys.argv[1]}.gz").write_bytes(gzip.compress(SAMPLES[sys.argv[1]]().encode(), mtime=0))
        return
    from provider import serving

    with serving() as server:
        environment = {"SERVER": server.url, "ANTHROPIC_BASE_URL": server.url, "OPENAI_BASE_URL": f"{server.url}/v1"}
        environment |= {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy", "LANGSMITH_ENDPOINT": server.url}
        environment["PATH"] = os.environ["PATH"]
        for name in sys.argv[1:] or SAMPLES:
            subprocess.run([sys.executable, __file__, name], env=environment, cwd="/", check=True)


if __name__ == "__main__":
    main()
