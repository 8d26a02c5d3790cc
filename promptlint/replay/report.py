"""What a replay found, as a document and as text."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from click import style

from promptlint.caching.savings import Savings
from promptlint.replay.causes import Cause
from promptlint.replay.run import Replay
from promptlint.report.text import counted, printable

Document = dict[str, Any]

_LISTED_CAUSES = 20
_PRINTED_CAUSES = 5
_UNKNOWN = "a model or its server is unknown, so a nominal cache stands in; name them with --model and --provider"


def document(replay: Replay, locate: Callable[[Cause], Document]) -> Document:
    """`locate` gives the keys that say where in the source a cause is."""
    causes = replay.causes.costliest_first()
    compared = {"predicted": _totals(replay.predicted), "reported": _totals(replay.reported)}
    return {
        "schema": 1,
        "summary": {
            **_totals(replay.totals),
            "written_tokens": replay.written_tokens,
            "lost_tokens": sum(cause.lost_tokens for cause in causes),
            "exact": not replay.estimated,
            "bad_lines": replay.bad_line_count,
        },
        "models": [
            {
                "model": encoder.contract.model or None,
                "contract": encoder.contract.name,
                **_totals(totals),
                "prompt_tokens_range": encoder.range(totals.prompt_tokens),
            }
            for encoder, totals in replay.models.items()
        ],
        "usage": {**compared, "agreeing": replay.agreeing} if replay.reported.requests else None,
        "causes": [_cause(cause) | locate(cause) for cause in causes[:_LISTED_CAUSES]],
        "errors": [{"line": number, "message": reason} for number, reason in replay.bad_lines],
        "notes": [
            *(f"{counted(lines, 'line')} {caveat}" for caveat, lines in replay.caveats.items()),
            *(f"{encoder.problem}; a stand-in was used" for encoder in replay.models if encoder.problem),
            *{_UNKNOWN for encoder in replay.models if encoder.contract.nominal},
        ],
    }


def as_text(report: Document) -> str:
    summary = report["summary"]
    lines = [_model(model) for model in report["models"][:_LISTED_CAUSES]]
    lines += ["", *_rates(summary)]
    if summary["written_tokens"]:
        lines.append(f"written        {summary['written_tokens']:,} tokens, at markers")
    if usage := report["usage"]:
        lines += ["", f"For the {counted(usage['reported']['requests'], 'request')} with the provider's usage:"]
        for name in ("predicted", "reported"):
            lines += [f"  {label:<10} {line}" for label, line in zip((name, ""), _rates(usage[name]), strict=True)]
        lines.append(f"  Both agree on hit or miss for {usage['agreeing']:,} of them.")
    printed = report["causes"][:_PRINTED_CAUSES]
    for rank, cause in enumerate(printed, 1):
        lines += ["", *_cause_lines(rank, cause)]
    if rest := summary["lost_tokens"] - sum(cause["lost_tokens"] for cause in printed):
        lines += ["", f"Smaller causes lose {counted(rest, 'token')} more."]
    elif not printed:
        lines += ["", "No text that repeats is lost."]
    notes = report["notes"] + ([] if summary["exact"] else ["token counts are estimates"])
    lines += [""] * bool(notes) + [f"note: {printable(note)}" for note in notes]
    return "\n".join(lines) + "\n"


def fork(before: str, *branches: tuple[str, str]) -> list[str]:
    """Two texts, one above the other, with a caret where they part."""
    width = max(len(label) for label, _ in branches)
    shared = printable(before)
    lines = [f"{label:<{width}} | {shared}{style(printable(text).rstrip(), fg='red')}" for label, text in branches]
    return [*lines, f"{'':<{width}} | {' ' * len(shared)}^"]


def _totals(totals: Savings) -> Document:
    return asdict(totals) | {"hit_rate": totals.hit_rate, "token_savings": totals.token_savings}


def _cause(cause: Cause) -> Document:
    example: Document = {"lines": [cause.old.line, cause.new.line]}
    if cause.kind == "parameter":
        old, new = (sent.prompt.parameters.get(cause.subject, "(not set)")[:60] for sent in (cause.old, cause.new))
        example |= {"where": cause.subject, "before": "", "old": old, "new": new}
    elif change := cause.parting:
        example |= {"where": change.where, **dict(zip(("before", "old", "new"), change.excerpts(), strict=True))}
    return {
        "kind": cause.kind,
        "message": cause.message,
        "model": cause.contract.model or None,
        "lost_tokens": cause.lost_tokens,
        "requests": cause.requests,
        "example": example,
    }


def _model(model: Document) -> str:
    low, high = model["prompt_tokens_range"]
    own = f"; {low:,} to {high:,} tokens by its own count" if low != high else ""
    name = model["model"] or "no named model"
    return printable(f"{counted(model['requests'], 'request')} to {name} (contract: {model['contract']}){own}")


def _rates(totals: Document) -> list[str]:
    return [
        f"hit rate       {totals['hit_rate']:>6.1%}  {totals['hits']:,} of {counted(totals['requests'], 'request')}",
        f"token savings  {totals['token_savings']:>6.1%}  {totals['reused_tokens']:,} of "
        + counted(totals["prompt_tokens"], "token"),
    ]


def _cause_lines(rank: int, cause: Document) -> list[str]:
    example = cause["example"]
    old, new = example["lines"]
    lines = [f"{counted(cause['lost_tokens'], 'token')} lost in {counted(cause['requests'], 'request')}"]
    if "path" in cause:
        lines.append(printable(f"--> {cause['path']}:{cause['line']}"))
    if origin := cause.get("origin"):
        lines.append(printable(f"{origin['message']}, from {origin['path']}:{origin['line']}"))
    if "where" in example:
        lines += fork(example["before"], (f"line {old}", example["old"]), (f"line {new}", example["new"]))
    else:
        lines.append(f"line {new} repeats line {old}")
    return [style(f"{rank}. {printable(cause['message'])}", bold=True), *(f"   {line}" for line in lines)]
