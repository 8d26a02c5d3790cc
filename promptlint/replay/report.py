"""What a replay found, as a document and as text."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import style

from promptlint.caching.savings import Savings
from promptlint.config import SetupError
from promptlint.replay.causes import Cause
from promptlint.replay.run import Replay
from promptlint.report.text import counted, printable

if TYPE_CHECKING:
    from promptlint.project import Project

Document = dict[str, Any]

_LISTED_CAUSES = 20
_MEDIA = "the tokens of images and files can't be counted, so a usual size stands in"
_UNKNOWN = "a model or its server is unknown, so a nominal cache stands in; name them with --model and --provider"


def document(
    replay: Replay,
    root: Path,
    project: "Project | None" = None,
    *,
    use_cache: bool = True,
    on_progress: Callable[[int, int], None] | None = None,
) -> Document:
    """Raises `SetupError` for a log that can't be judged. Recorded frames are relative to `root`."""
    from promptlint.replay.places import places_of

    if reason := replay.why_no_verdict:
        raise SetupError(reason)
    causes = replay.causes.largest_first()
    listed, dollars = causes[:_LISTED_CAUSES], replay.bill.dollars
    places = places_of(listed, root, project, use_cache=use_cache, on_progress=on_progress)
    reused = replay.totals.reused_tokens
    # No repair makes a provider cache a prefix that is under its minimum.
    achievable = reused + sum(cause.lost_tokens for cause in causes if cause.kind != "minimum")
    unpriced = sorted({encoder.contract.model or "no named model" for encoder in replay.models.keys() - dollars.keys()})
    compared = {"predicted": _totals(replay.predicted), "reported": _totals(replay.reported)}
    return {
        "schema": 1,
        "unit": replay.unit,
        "summary": {
            **_totals(replay.totals),
            "written_tokens": replay.written_tokens,
            "lost_tokens": sum(cause.lost_tokens for cause in causes),
            "achieved": reused / achievable if achievable else None,
            "input_dollars": _rounded(sum(dollars.values())) if dollars else None,
            "lost_dollars": _rounded(sum(cause.lost_dollars or 0 for cause in causes)) if dollars else None,
            "exact": not replay.estimated,
            "bad_lines": replay.bad_line_count,
            "unjudged": replay.unjudged.total(),
        },
        "models": [
            {
                "model": encoder.contract.model or None,
                "contract": encoder.contract.name,
                **_totals(totals),
                "prompt_tokens_range": encoder.range(totals.prompt_tokens),
                "input_dollars": _rounded(dollars.get(encoder)),
            }
            for encoder, totals in replay.models.items()
        ],
        "usage": {**compared, "agreeing": replay.agreeing} if replay.reported.requests else None,
        "causes": [_cause(cause) | place for cause, place in zip(listed, places, strict=True)],
        "errors": [{"line": number, "message": reason} for number, reason in replay.bad_lines],
        "notes": [
            *(f"{counted(lines, 'request')} left out: {reason}" for reason, lines in replay.unjudged.items()),
            *(f"{counted(lines, replay.unit)} {caveat}" for caveat, lines in replay.caveats.items()),
            *([f"the dollars leave out {', '.join(unpriced[:5])}: no price is known"] if dollars and unpriced else []),
            *(f"{each.contract.model} has no cache there" for each in replay.models if not each.contract.caches),
            *([_MEDIA] if replay.blocks.have_media else []),
            *(f"{encoder.problem}; a stand-in was used" for encoder in replay.models if encoder.problem),
            *{_UNKNOWN for encoder in replay.models if encoder.contract.nominal},
        ],
    }


def as_text(report: Document) -> str:
    summary = report["summary"]
    lines = [_model(model) for model in report["models"][:_LISTED_CAUSES]]
    lines += ["", *_rates(summary)]
    if summary["achieved"] is not None:
        lines.append(f"achieved       {summary['achieved']:>6.1%}  of the reuse that these requests allow")
    if summary["input_dollars"] is not None:
        lines.append(
            f"input cost     {_money(summary['input_dollars'])}, of which {_money(summary['lost_dollars'])} is lost"
        )
    if summary["written_tokens"]:
        lines.append(f"written        {summary['written_tokens']:,} tokens, at markers")
    if usage := report["usage"]:
        lines += ["", f"For the {counted(usage['reported']['requests'], 'request')} with the provider's usage:"]
        for name in ("predicted", "reported"):
            lines += [f"  {label:<10} {line}" for label, line in zip((name, ""), _rates(usage[name]), strict=True)]
        lines.append(f"  Both agree on hit or miss for {usage['agreeing']:,} of them.")
    printed = sorted(report["causes"], key=lambda cause: -(cause["lost_dollars"] or 0))
    for rank, cause in enumerate(printed, 1):
        lines += ["", *_cause_lines(rank, cause, report["unit"])]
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


def _rounded(dollars: float | None) -> float | None:
    return None if dollars is None else round(dollars, 8)


def _money(dollars: float) -> str:
    """A short run costs a fraction of a cent."""
    return f"${dollars:,.{2 if dollars >= 0.1 or not dollars else 4 if dollars >= 0.001 else 6}f}"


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
        "lost_dollars": _rounded(cause.lost_dollars),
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


def _cause_lines(rank: int, cause: Document, unit: str) -> list[str]:
    example = cause["example"]
    old, new = example["lines"]
    money = "" if cause["lost_dollars"] is None else f"{_money(cause['lost_dollars'])} and "
    lines = [f"{money}{counted(cause['lost_tokens'], 'token')} lost in {counted(cause['requests'], 'request')}"]
    if "path" in cause:
        lines.append(printable(f"--> {cause['path']}:{cause['line']}"))
    if origin := cause.get("origin"):
        lines.append(printable(f"{origin['message']}, from {origin['path']}:{origin['line']}"))
    sender = cause.get("frames", [cause])[0]
    if (sender.get("path"), sender.get("line")) != (cause.get("path"), cause.get("line")):
        lines.append(printable(f"sent from {sender['path']}:{sender['line']}"))
    if "where" in example:
        lines += fork(example["before"], (f"{unit} {old}", example["old"]), (f"{unit} {new}", example["new"]))
    else:
        lines.append(f"{unit} {new} repeats {unit} {old}")
    return [style(f"{rank}. {printable(cause['message'])}", bold=True), *(f"   {line}" for line in lines)]
