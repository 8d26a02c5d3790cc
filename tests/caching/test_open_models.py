import json

import pytest

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.encoder import encoder_for
from promptlint.caching.families import families_in, family_of
from promptlint.caching.table import contract_for

CHAT = Prompt((PlainBlock("system", "system", "be brief"), PlainBlock("messages", "user", "hello \ud800")))
TEMPLATE = "{{ bos_token }}\n{% for message in messages %}\n{{ message.role }} {{ message.content }}\n{% endfor %}"
WORDS = ["unknown", "start", "system", "user", "be", "brief", "hello"]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "vocab": {word: index for index, word in enumerate(WORDS)}, "unk_token": "unknown"},
}


@pytest.fixture
def encoder_with(project):
    def build(template=TEMPLATE, files=None):
        settings = {"bos_token": {"content": "start"}, "chat_template": template}
        project.write({"tokenizer.json": json.dumps(TOKENIZER), "tokenizer_config.json": json.dumps(settings)})
        project.write(files or {})
        return encoder_for(contract_for("acme/tiny", "vllm"), {"acme/tiny": project.root})

    return build


@pytest.mark.parametrize(
    ("template", "files"),
    [
        (TEMPLATE, {}),
        ([{"name": "tool_use", "template": "x"}, {"name": "default", "template": TEMPLATE}], {}),
        ("overruled", {"chat_template.jinja": "\ufeff" + TEMPLATE.replace("\n", "\r\n")}),
    ],
)
def test_a_local_folder_gives_exact_tokens(encoder_with, template, files):
    encoder = encoder_with(template, files)

    assert [WORDS[ord(token)] for token in encoder.encode(CHAT).tokens] == [
        "start",
        "system",
        "be",
        "brief",
        "user",
        "hello",
        "unknown",
    ]
    assert encoder.exact
    assert not encoder.injects_date


def test_a_template_that_prints_the_date_is_noticed(encoder_with):
    assert encoder_with("{{ strftime_now('%d %B') }}" + TEMPLATE).injects_date


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        (None, "has no chat template"),
        ("{% if %}", "can't be read"),
        ("{{ raise_exception('No system role') }}", "No system role"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{{ 'ab' * 10 ** 12 }}", "too large"),
        ("{{ 'ab' | center(1000000000000) }}", "too large"),
        ("{% set n = namespace(s='ab') %}{% for _ in range(80) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "too large"),
    ],
)
def test_a_broken_template_leaves_a_stand_in_and_a_message(encoder_with, template, problem):
    encoder = encoder_with(template)

    assert encoder.encode(CHAT).total > 0
    assert problem in encoder.problem
    assert not encoder.exact


def test_a_broken_tokenizer_leaves_a_stand_in_and_a_message(encoder_with):
    encoder = encoder_with(files={"tokenizer.json": "{"})

    assert encoder.encode(CHAT).total > 0
    assert "can't be read" in encoder.problem


def test_a_template_that_links_to_another_file_is_not_read(encoder_with, project, tmp_path):
    (tmp_path / "private").write_text("private text")
    (project / "chat_template.jinja").symlink_to(tmp_path / "private")
    encoder = encoder_with()

    assert "private" not in encoder.render(CHAT)
    assert "is a link" in encoder.problem


def test_with_nothing_downloaded_the_familys_markers_stand_in():
    encoder = encoder_for(contract_for("meta-llama/Llama-2-7b-chat-hf", "vllm"))

    assert encoder.render(CHAT) == "<s>[INST] <<SYS>>\nbe brief\n<</SYS>>\n\nhello \ud800 [/INST]"
    assert (encoder.exact, encoder.problem) == (False, None)


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("Qwen/Qwen2.5-7B-Instruct", "ChatML"),
        ("meta-llama/Llama-3.1-8B-Instruct", "Llama 3"),
        ("llama3.2:3b", "Llama 3.2"),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", "DeepSeek"),
        ("google/gemma-3-4b-it", "Gemma"),
        ("TinyLlama/TinyLlama-1.1B-Chat-v1.0", "Zephyr"),
    ],
)
def test_a_models_family_is_known_by_its_name_and_by_its_markers(model, family):
    assert family_of(model).name == family
    assert family_of(model) in families_in(family_of(model).render([{"role": "user", "content": "Hello"}]))


def test_claudes_counts_are_ranges_that_widen_for_other_scripts():
    claude = encoder_for(contract_for("claude-sonnet-4-5"))

    assert claude.range(1000, "plain English") == (1040, 1250)
    assert claude.range(1000, "日本語")[1] > 1900
    assert encoder_for(contract_for("gpt-4.1")).range(1000, "日本語") == (1000, 1000)


@pytest.mark.parametrize(("model", "reason"), [("../outside", "a repository is named like"), ("acme/tiny", "offline")])
def test_a_failed_fetch_is_one_line_and_keeps_an_earlier_download(project, model, reason):
    project.write({"models/acme--tiny/tokenizer.json": "earlier"})
    done = project.run("fetch", model, env={"PROMPTLINT_MODELS": "models", "HF_HUB_OFFLINE": "1"})

    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert reason in done.stderr.lower()
    assert (project / "models/acme--tiny/tokenizer.json").read_text() == "earlier"
