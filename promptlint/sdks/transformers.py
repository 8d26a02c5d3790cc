"""Hugging Face tokenizers: the chat template, and what happens to the text that it gives."""

from msgspec.structs import replace

from promptlint.interpreter.logic import truth
from promptlint.interpreter.values import RENDERED, Arguments, Choice, Items, Unknown, Value
from promptlint.requests.client import Call, Client, Sending, Trigger
from promptlint.source import ir


class Rendered(Unknown, kw_only=True):
    """A conversation as text, with the template's special tokens in it."""

    sending: Sending


def _model_of(call: Call) -> Value | None:
    loaded = next((link.arguments for link in call.links() if link.arguments and link.name == "from_pretrained"), None)
    return loaded.get(0, "pretrained_model_name_or_path") if loaded else None


def _is_off(call: Call, option: str) -> bool:
    """Whether an option that is on by default is turned off, or left to a condition."""
    value = call.arguments.get(None, option)
    return value is not None and truth(call.vm, call.vm.resolve(value)) is not True


def _rendered(call: Call, value: Value) -> Rendered | None:
    value = call.vm.resolve(value)
    if isinstance(value, Choice):
        return _rendered(call, value.yes) or _rendered(call, value.no)
    if isinstance(value, Items) and value.items:
        return _rendered(call, value.items[0].value)
    return value if isinstance(value, Rendered) else None


def _on_call(call: Call) -> Value | None:
    callee, arguments = call.callee, call.arguments
    if callee.name == "apply_chat_template":
        sending = call.sending("chat", "transformers", messages="conversation")
        sending.messages, sending.model = sending.messages or arguments.get(0), _model_of(call)
        call.send(sending)
        if _is_off(call, "tokenize"):
            return Rendered(
                "prompt",
                arguments.site,
                arguments.values(),
                path=RENDERED,
                arguments=Arguments(arguments.site),
                sending=sending,
            )
        return Unknown("token_ids", arguments.site, arguments.values())
    written = ir.dotted(callee.site) if isinstance(callee.site, ir.Expr) else ""
    is_tokenizer = "tokenizer" in f"{written}{call.chain}{callee.alias}{callee.path}".lower()
    encodes = is_tokenizer and (callee.name in ("encode", "from_pretrained") or "tokenizer" in callee.name.lower())
    if (
        encodes
        and (text := arguments.get(0, "text"))
        and (rendered := _rendered(call, text))
        and not _is_off(call, "add_special_tokens")
        and not call.is_only_measured
    ):
        call.send(replace(rendered.sending, retokenized=arguments.site))
    return None


CLIENT = Client(
    packages=("transformers",),
    calls=("apply_chat_template", "encode", "tokenizer"),
    renders=("apply_chat_template",),
    sends=(Trigger("apply_chat_template", r"apply_chat_template\("),),
    builds=(
        Trigger(
            "*tokenizer",
            r"tokenizer(?:\.encode)?\((?=\s*\[?\w*(?:prompt|text))",
            ("apply_chat_template", "generate", "generate_step"),
        ),
    ),
    on_call=_on_call,
)
