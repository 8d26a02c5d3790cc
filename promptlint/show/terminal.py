"""Prompt maps as bars and text. Each state has a glyph and a word, so colour is never needed."""

from collections.abc import Iterator, Sequence

from click import style

from promptlint.report.text import counted, printable
from promptlint.report.view import Report
from promptlint.show.prompt_map import ASSUMPTION, PromptMap
from promptlint.show.segments import MEANINGS, State
from promptlint.show.words import excerpt, facts, heading, length

BAR_CELLS = 72
EXCERPT = 63
_LOOKS: dict[State, tuple[str, str]] = {
    "reused": ("█", "green"),
    "uncached": ("▒", "blue"),
    "changing": ("x", "red"),
    "stranded": ("░", "yellow"),
    "unknown": ("?", "bright_black"),
}


def render(prompts: Sequence[PromptMap], report: Report) -> str:
    if not prompts:
        return "No prompt found here.\n"
    lines = [line for prompt in prompts for line in _prompt(prompt, report)]
    lines.append("  ".join(f"{_painted(state)} {meaning}" for state, meaning in MEANINGS.items()))
    losing = sum(prompt.lost > 0 for prompt in prompts)
    costs = f" {ASSUMPTION}" if any(prompt.cost for prompt in prompts) else ""
    lines.append(f"{counted(len(prompts), 'prompt')}, {losing:,} with tokens to save.{costs}")
    return "".join(f"{line}\n" for line in lines)


def _prompt(prompt: PromptMap, report: Report) -> Iterator[str]:
    place, target = heading(prompt, report)
    yield f"{style(place, bold=True)}  {printable(target)}"
    yield f"  {_bar(prompt)}"
    if prompt.minimum < prompt.length:
        yield f"  {' ' * (BAR_CELLS * prompt.minimum // prompt.length)}^ minimum"
    role = None
    for segment in prompt.segments:
        label = "" if segment.role == role else printable(segment.role)
        role = segment.role
        text = printable(excerpt(" ".join(segment.text.split()), EXCERPT))
        state = style(f"{segment.state:8}", _LOOKS[segment.state][1])
        yield f"  {label:12} {state} {length(segment):>7}  {text}".rstrip()
        if segment.marked:
            yield f"  {'':12} {style('| marker', bold=True)}"
    for line in (*facts(prompt, report), *prompt.notes):
        yield f"  = {printable(line)}"
    yield ""


def _bar(prompt: PromptMap) -> str:
    """Cells in proportion to tokens. A changing or unknown value always gets one, however short it is."""
    if not any(segment.tokens for segment in prompt.segments):
        return _painted("unknown", BAR_CELLS)
    bar, tokens, cells = "", 0, 0
    for segment in prompt.segments:
        tokens += segment.tokens
        is_never_hidden = segment.hole is not None or segment.state == "unknown"
        width = max(round(BAR_CELLS * tokens / prompt.length) - cells, int(is_never_hidden))
        bar += _painted(segment.state, width) + "|" * segment.marked
        cells += width + segment.marked
    return bar


def _painted(state: State, width: int = 1) -> str:
    glyph, color = _LOOKS[state]
    return style(glyph * width, color) if width else ""
