"""LangSmith's runs, from `list_runs`, its API or an export."""

from promptlint.replay.exports.traced import body_of, traced_line
from promptlint.replay.fields import Body, as_object, first, nested, objects_in
from promptlint.replay.usage import Reported, counts


def is_run(entry: Body) -> bool:
    return "run_type" in entry


def line_of(run: Body) -> Body | None:
    if run["run_type"] != "llm":
        return None
    extra, inputs = as_object(run.get("extra")), as_object(run.get("inputs"))
    metadata = as_object(extra.get("metadata") or run.get("metadata"))
    # LangChain logs a batch, which has one conversation or one prompt.
    messages, prompts = inputs.get("messages"), inputs.get("prompts")
    if isinstance(messages, list) and messages and objects_in(messages[0]):
        inputs = inputs | {"messages": messages[0]}
    elif prompts:
        inputs = {"prompt": prompts}
    advice = "export the inputs too, and don't hide them"
    body = body_of(inputs, extra.get("invocation_params"), tracer="LangSmith", advice=advice)
    model = first(metadata, "ls_model_name") or first(body, "model_name", "model_id")
    usage = _usage(run, metadata)
    return traced_line(body, model, metadata.get("ls_provider"), run.get("start_time"), usage, failed=run.get("error"))


def _usage(run: Body, metadata: Body) -> Reported | None:
    outputs = as_object(run.get("outputs"))
    generations = outputs.get("generations")
    replies = objects_in(generations[0]) if isinstance(generations, list) and generations else []
    candidates = (
        first(outputs, "usage_metadata", "usage"),
        metadata.get("usage_metadata"),
        nested(replies[0], "message.kwargs.usage_metadata") if replies else None,
        first(outputs, "llm_output.token_usage", "llm_output.usage"),
        {"input_tokens": run.get("prompt_tokens"), "input_token_details": as_object(run.get("prompt_token_details"))},
    )
    # The SDK's wrappers leave a count of 0 out of the details.
    usages = (as_object(each) for each in candidates)
    found = (counts(each, silence=0 if each and each is not candidates[-1] else None) for each in usages)
    return next(filter(None, found), None)
