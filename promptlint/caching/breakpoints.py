"""Where a prompt's markers, and a provider's own, end up."""

from promptlint.caching.concrete import Breakpoint, PlainBlock, Prompt
from promptlint.caching.contract import Contract


def breakpoints(prompt: Prompt, contract: Contract) -> tuple[Breakpoint, ...]:
    if contract.markers in ("ignored", "refused") or not prompt.blocks:
        return ()
    blocks = prompt.blocks
    marked = {index: block.marker for index, block in enumerate(blocks) if block.marker is not None}
    if contract.marks_messages:
        marked = {_merged_end(blocks, index): ttl for index, ttl in marked.items()}
    if prompt.top_marker is not None:
        marked.setdefault(len(blocks) - 1, prompt.top_marker)
    default = prompt.parameters.get("prompt_cache_options.ttl", "")
    points = [Breakpoint(index, ttl or default) for index, ttl in marked.items()]
    if contract.implicit_marker and prompt.parameters.get("prompt_cache_options.mode") != "explicit":
        inputs = [index for index, block in enumerate(blocks) if block.role in ("user", "tool")]
        points.append(Breakpoint(inputs[-1] if inputs else len(blocks) - 1, default, implicit=True))
    return tuple(points)


def ends_message(blocks: tuple[PlainBlock, ...], index: int) -> bool:
    return index + 1 == len(blocks) or not blocks[index + 1].continues


def _merged_end(blocks: tuple[PlainBlock, ...], index: int) -> int:
    while not ends_message(blocks, index) or [block.role for block in blocks[index : index + 2]] == ["system"] * 2:
        index += 1
    return index
