"""LangChain's constructors, and the calls that run what they make."""

import re

from promptlint.interpreter.values import Unknown, Value
from promptlint.requests.client import Call, Client, Trigger
from promptlint.sdks import _langchain_prompts, _runnables
from promptlint.sdks._conversations import cache_point
from promptlint.sdks._runnables import RUNS, Chain, ChatModel

_MODEL_CLASS = re.compile(
    r"\w*Chat(?!Prompt|Message|Generation|Result)\w*|\w*(?:LLM|LanguageModel|OpenAI)|Ollama|init_chat_model"
)
_MODEL_NAME = re.compile(r"(?:llm|model|chat)(?:_with_\w+|\d)?$|^_?llm", re.I)
_BINDS = ("bind_tools", "with_structured_output")


def _is_model(call: Call, owner: Unknown) -> bool:
    """Whether an object that was made elsewhere is a chat model, by its annotation or else by its name."""
    if call.callee.name in _BINDS:
        return True
    if owner.path:
        return call.package.startswith("langchain") and bool(
            _MODEL_CLASS.fullmatch(owner.path.split(".")[-1].strip("()"))
        )
    is_named = any(_MODEL_NAME.search(name) for name in (owner.name, owner.alias))
    return is_named and call.arguments.site.file.has("langchain")


def _on_call(call: Call) -> Value | None:
    vm, callee, arguments = call
    name, owner = callee.name, callee.owner
    if owner and name in (*RUNS, *_BINDS):
        if owner.operator == "|":
            return Chain([owner], given=arguments, born=vm.context).method(vm, name, arguments)
        if _is_model(call, owner):
            return ChatModel(owner, given=arguments, born=vm.context).method(vm, name, arguments)
    if not call.package.startswith("langchain"):
        return None
    if name == "create_cache_point":
        return cache_point(vm, arguments.site)
    if _MODEL_CLASS.fullmatch(name) and not name.endswith(("Middleware", "History", "Template", "Embeddings")):
        made = Unknown(name, arguments.site, path=callee.path, arguments=arguments)
        return ChatModel(made, given=arguments, born=vm.context)
    return _langchain_prompts.made_by(call) or _runnables.made_by(call)


_RUN = r"\.(?:a?invoke|a?stream(?:_events)?|a?batch)\("
CLIENT = Client(
    packages=("*", "langchain", "langchain_core"),
    sends=(
        Trigger("*langchain", _RUN),
        Trigger("langgraph", _RUN),
        *(Trigger(word, r"(?:chain|llm|agent|executor)\w*(?:\(\))?\.a?invoke\(") for word in ("invoke", "ainvoke")),
        Trigger("astream", r"(?:llm|agent)\w*(?:\(\))?\.astream\("),
        Trigger("*chain", r"chain\.(?:a?stream|a?batch|a?run|a?predict)\(", ("chain", "langchain", "llm")),
    ),
    builds=(
        Trigger("*PromptTemplate", r"PromptTemplate(?:\.from_\w+)?\("),
        Trigger("*langchain", r"(?:RunnableWithMessageHistory|create_retrieval_chain)\("),
    ),
    on_call=_on_call,
)
