"""Prompt maps as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from msgspec import structs

from promptlint.prompt import Hole
from promptlint.report.text import as_json
from promptlint.report.view import Report
from promptlint.show.prompt_map import PromptMap
from promptlint.show.segments import Segment


def render(prompts: Sequence[PromptMap], report: Report) -> str:
    def value(hole: Hole | None) -> dict[str, object] | None:
        if hole is None:
            return None
        origin = hole.origin
        return {
            "description": origin.description,
            "lifetime": hole.lifetime.name.lower(),
            **report.location(origin.span),
        }

    def segment(each: Segment) -> dict[str, object]:
        return {"role": each.role, "state": each.state, "tokens": each.tokens, "text": each.text, "marked": each.marked}

    listed = [
        {
            **report.location(prompt.request.span),
            "callers": [report.location(step.span) for step in prompt.request.callers],
            "model": prompt.request.model,
            "contract": prompt.provider,
            "status": prompt.request.status,
            "minimum": prompt.minimum,
            "tokens": structs.asdict(prompt.tokens),
            "seen": structs.asdict(prompt.seen),
            "first_change": value(prompt.first_change),
            "segments": list(map(segment, prompt.segments)),
            "cost_per_1000": prompt.cost and {name: round(cost, 4) for name, cost in asdict(prompt.cost).items()},
            "notes": prompt.notes,
        }
        for prompt in prompts
    ]
    return as_json({"schema": 1, "prompts": listed})
