"""The evidence for a finding: a request rendered twice and sent through the cache model, as it is and repaired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from promptlint.caching.concrete import PlainBlock, Prompt
from promptlint.caching.contract import Contract
from promptlint.caching.encoder import Encoder, encoder_for
from promptlint.caching.guesses import guesses
from promptlint.caching.simulation import Usage, reuse
from promptlint.caching.table import contract_of
from promptlint.caching.witness_layout import INSTRUCTIONS_SIZE, Layout, Row, Slot, has_unknown_length, is_fresh
from promptlint.caching.witness_samples import Sampler, history_tokens, horizon_of, instruction_tokens, ttl_of
from promptlint.config import Config
from promptlint.hints import names_a_system_prompt
from promptlint.prompt import Block, Grade, Hole, Kind, Lifetime, Marker, Part, Request, Rewrite, Severity, Text, Tokens

WORTHWHILE_TOKENS = 256
WORTHWHILE_SHARE = 0.1
RARE_MISS_TOKENS = 1024  # what costs one miss for each conversation or process must strand more
FEWEST_BYTES_PER_TOKEN = 2.5
MOST_BYTES_PER_TOKEN = 7
_HISTORY_FOLLOWS = "a conversation's history is taken to follow, though none is seen"
SMALL_WINDOW = 8  # messages
LARGE_WINDOW = 100  # a cap that few conversations reach


class Doubt(NamedTuple):
    """A claim of a finding that the source does not show."""

    grade: Grade
    claim: str


@dataclass(frozen=True)
class Loss:
    """What one fault costs."""

    tokens: Tokens
    gain: int  # what its repair wins once every other fault is repaired
    static: int = 0  # the stable tokens that it strands, before the contract rounds them
    history: bool = False  # it strands the history too
    doubts: tuple[Doubt, ...] = ()


class Witness:
    """One request, with its provider's contract. All rules share it, and nothing is tokenized until one asks."""

    def __init__(self, request: Request, config: Config, project_sets_markers: bool = False) -> None:
        self.request = request
        self.project_sets_markers = project_sets_markers
        self._config = config
        self._sent: dict[tuple[Lifetime, str], Usage] = {}
        self._repaired: dict[tuple[Lifetime, int | None], Usage] = {}

    @cached_property
    def contract(self) -> Contract:
        return contract_of(self.request, self._config.contracts)

    @cached_property
    def encoder(self) -> Encoder:
        return encoder_for(self.contract, self._config.tokenizers)

    @cached_property
    def markers(self) -> list[Marker]:
        """In the order in which the provider meets them."""
        top = [self.request.top_marker] if self.request.top_marker else []
        return [marker for block in self.request.blocks for marker in block.markers] + top

    @cached_property
    def uncached_blocks(self) -> tuple[Block, ...]:
        """The blocks that the provider keeps out of the cached prefix."""
        blocks = tuple(block for block in self.request.blocks if block.section == "instructions")
        return blocks if blocks and self.contract.uncached_instructions else ()

    @cached_property
    def layout(self) -> Layout:
        return Layout([block for block in self.request.blocks if block not in self.uncached_blocks])

    @property
    def rows(self) -> list[Row]:
        """The changing values that come too early. An explicit cache is one object, in which order is no matter."""
        return [] if self.request.api == "gemini-cache" else self.layout.rows

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """What changes early messages of the history on each turn. Short windows and the last turn don't count."""
        harmless = {"window": SMALL_WINDOW - 1, "edit": 1, "hoist": 0}
        rewrites = self.layout.history.rewrites if self.layout.history else ()
        return [rewrite for rewrite in rewrites if rewrite.keeps is None or rewrite.keeps > harmless[rewrite.kind]]

    @cached_property
    def outline(self) -> str:
        """All that the cache can tell of the request. Names and places are left out."""

        def spell(parts: Sequence[Part]) -> str:
            return "".join(p.text if isinstance(p, Text) else f"\0{p.origin.kind} {p.lifetime}\0" for p in parts)

        request, contract = self.request, self.contract
        blocks = [(b.section, b.role, b.continues, ttl_of(b.markers), spell(b.parts)) for b in request.blocks]
        own = ("tools", "prompt_cache_options.mode")
        keyed = [
            (p.name, p.switches, spell(p.parts)) for p in request.parameters if p.name in own or contract.loses(p.name)
        ]
        return repr((contract.platform, request.model, blocks, sorted(keyed), len(self.markers), bool(self.rewrites)))

    @property
    def marks_history(self) -> bool:
        """Whether a marker ends something that the next turn's history will have."""
        turns = [self.layout.history, *self.layout.tail] if self.layout.history else []
        kept = list(takewhile(lambda block: not block.passing, turns))
        return any(block.markers for block in kept) or bool(turns and kept == turns and self.request.top_marker)

    @property
    def hides_markers(self) -> bool:
        """Whether the request may get markers that the source doesn't show."""
        request = self.request
        return request.assumed or request.hidden_arguments or request.status == "opaque" or self.contract.gateway

    @property
    def may_be_cached(self) -> bool:
        """False where the stable text is known to be under the minimum, whatever its order."""
        layout = self.layout
        unmeasured = any(has_unknown_length(part) and not is_fresh(part) for part in layout.parts)
        return bool(layout.history) or unmeasured or self.request.assumed or self.may_reach_minimum(layout.size)

    def constant(self, name: str) -> str | None:
        """A parameter's value, where the source spells it out."""
        parameter = self.request.parameter(name)
        if parameter is None or not all(isinstance(part, Text) for part in parameter.parts):
            return None
        return self.sampler().text(parameter.parts)

    def sampler(self, horizon: Lifetime = Lifetime.REQUEST, *, second: bool = True) -> Sampler:
        return Sampler(self.contract, horizon, second)

    def may_reach_minimum(self, size: int) -> bool:
        """A test that needs no tokenizer, and that no text of `size` bytes over the minimum fails."""
        return size / FEWEST_BYTES_PER_TOKEN * self.contract.ratio[1] >= self.contract.lowest_minimum

    def length(self, blocks: Sequence[Block]) -> tuple[int, int]:
        """The fewest and the most tokens that the provider may count in these blocks."""
        plain = tuple(map(self.sampler().block, blocks))
        return self.encoder.range(self.encoder.encode(Prompt(plain)).total, "".join(block.text for block in plain))

    def loss(self, slot: Slot | None = None, *, switched: str = "") -> Loss:
        """What the value in `slot` costs; without one, what all faults cost the next request.

        `switched` names a parameter, or is "history", where that differs between the two requests but not always.
        """
        horizon = horizon_of(slot.hole) if slot else Lifetime.REQUEST
        now, best = self.sent(horizon, switched), self.repaired(horizon)
        achievable = max(best.read, now.read)
        tokens = Tokens(now.read, achievable, max(now.total, achievable), self._is_exact)
        if slot is None:
            return Loss(tokens, tokens.lost, doubts=self.doubts)
        alone = self.repaired(horizon, until=slot.position)
        history = bool(self.layout.history) and horizon is not Lifetime.SESSION
        static = best.shared - alone.shared - (history_tokens(self.contract) if history else 0)
        gain = achievable - max(alone.read, now.read)
        if slot.block.section == "tools" and not (history or self.contract.tools_first):
            # The system text may well come before the tools, so only the rest of the tools is surely lost.
            tools = sum(len(block.parts) for block in self.layout.head if block.section == "tools")
            gain = min(gain, self.repaired(horizon, until=tools).shared - alone.shared)
        doubts = (
            *self._about_the_value(slot.hole),
            *self._about_the_text(),
            *self._about_the_rest(slot, static, history),
        )
        return Loss(tokens, gain, max(static, 0), history, doubts)

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """Those of a finding about the request as a whole."""
        history = self.layout.history
        return (
            *self._about_the_text(),
            *([Doubt(history.grade, _HISTORY_FOLLOWS)] if history and history.grade else []),
        )

    def _about_the_value(self, hole: Hole) -> Iterator[Doubt]:
        if hole.grade is not Grade.SHOWN:
            yield Doubt(hole.grade, f"{hole.origin.description} is taken to change, though no data flow shows that")
        if hole.through:
            yield Doubt(Grade.SUGGESTED, f"`{hole.through}` can't be followed, and is taken to keep what it is given")

    def _about_the_text(self) -> Iterator[Doubt]:
        if self.request.grade is not Grade.SHOWN:
            yield Doubt(self.request.grade, "only its wording or its name says that this text is sent to a model")

    def _about_the_rest(self, slot: Slot, static: int, strands_history: bool) -> Iterator[Doubt]:
        """Whether what follows a value is worth caching: by its counted text, else by the best that may be there."""
        history, unmeasured = self.layout.history, instruction_tokens(self.contract)
        counted = static - unmeasured * (slot.size_after // INSTRUCTIONS_SIZE)
        in_all = self.repaired(horizon_of(slot.hole)).shared - unmeasured * (self.layout.size // INSTRUCTIONS_SIZE)
        in_all -= history_tokens(self.contract) * strands_history
        later = (each.hole.name for each in self.layout.slots if each.position > slot.position)
        precedes_system = any("system" in name and names_a_system_prompt(name) for name in later)
        if self.request.assumed and not (self.request.library or precedes_system) and counted < self.contract.minimum:
            yield from self._about_a_fragment(slot)
        if not strands_history and counted >= WORTHWHILE_TOKENS:
            is_data = slot.block.role == "user" and slot.hole.origin.kind in (Kind.DATA, Kind.COUNTER)
            share = self.layout.sure_share(slot, has_roles=not self.request.grade)
            if counted * share < WORTHWHILE_TOKENS or (is_data and share < 0.5):
                yield Doubt(Grade.ASSUMED, "text that is added only in some cases is taken to follow")
        if counted >= WORTHWHILE_TOKENS and self.encoder.range(in_all)[0] >= self.contract.lowest_minimum:
            return
        if history and strands_history:
            yield from [Doubt(history.grade, _HISTORY_FOLLOWS)] if history.grade else []
            if history.grade and slot.hole.origin.kind in (Kind.UUID, Kind.RANDOM):
                yield Doubt(Grade.SUGGESTED, "it is taken to be drawn for each turn, not once for the conversation")
        elif self.layout.size >= INSTRUCTIONS_SIZE:
            # Data is mostly put after the long text on purpose, and what closes a prompt is mostly one sentence.
            is_after_data = slot.hole.origin.kind is Kind.DATA and counted < WORTHWHILE_TOKENS and not precedes_system
            is_sure = self.layout.has_sure_instructions(slot, 0 if counted >= WORTHWHILE_TOKENS else slot.position)
            yield Doubt(
                Grade.SUGGESTED if is_sure and not is_after_data else Grade.ASSUMED,
                "instructions that can't be seen are taken to be long",
            )
        elif counted < WORTHWHILE_TOKENS:
            yield Doubt(Grade.ASSUMED, "the little text after it is taken to lift the prefix over the minimum")

    def _about_a_fragment(self, slot: Slot) -> Iterator[Doubt]:
        """Away from its request, a message may be a summary that is kept, or be about to go to the end."""
        is_vague = slot.hole.grade or self.request.grade or not self.layout.size
        if slot.hole.origin.kind is Kind.DATA and (slot.block.section != "system" or is_vague):
            yield Doubt(Grade.ASSUMED, "this data is taken to be put in anew for each request")
        elif slot.block.section == "messages":
            yield Doubt(Grade.ASSUMED, "this message is taken to be written anew for each request")

    def severity(self, loss: Loss, *, proven: bool = True) -> Severity:
        """A warning needs a loss that is large, that repeats, and that the source shows."""
        is_large = loss.gain >= max(WORTHWHILE_TOKENS, loss.tokens.total * WORTHWHILE_SHARE)
        # An estimated count must clear the minimum at the low end of its range.
        is_cacheable = self.encoder.range(loss.tokens.achievable)[0] >= self.contract.lowest_minimum
        is_backed = sum(doubt.grade for doubt in loss.doubts) <= Grade.SUGGESTED  # one suggested claim at most
        return (
            "warning" if is_large and is_cacheable and is_backed and proven and not self.request.sends_once else "info"
        )

    def caveats(self, tokens: Tokens) -> Iterator[str]:
        """What the token counts rest on."""
        yield from guesses(self.request, self.contract)
        low, high = self.encoder.range(tokens.achievable)
        if low != high:
            yield f"this model's tokenizer is not public: it may count {tokens.achievable:,} as {low:,} to {high:,}"
        if self.layout.history:
            yield f"the history is assumed to be {history_tokens(self.contract):,} tokens"
        if self.layout.size >= INSTRUCTIONS_SIZE:
            yield f"instructions of unknown length are assumed to be {instruction_tokens(self.contract):,} tokens"
        if self.encoder.problem:
            yield self.encoder.problem

    def sent(self, horizon: Lifetime = Lifetime.REQUEST, switched: str = "") -> Usage:
        """What the second of two requests, a `horizon` apart, does with the cache."""
        if (horizon, switched) not in self._sent:
            first, second = (self.render(self.sampler(horizon, second=side), switched) for side in (False, True))
            self._sent[horizon, switched] = self.compare(first, second)
        return self._sent[horizon, switched]

    def repaired(self, horizon: Lifetime = Lifetime.REQUEST, until: int | None = None) -> Usage:
        """The same with every fault repaired, but for a value that stays at the position `until`."""
        if (horizon, until) not in self._repaired:
            first, second = (self._repair(self.sampler(horizon, second=side), until) for side in (False, True))
            self._repaired[horizon, until] = self.compare(first, second)
        return self._repaired[horizon, until]

    def compare(self, first: Prompt, second: Prompt) -> Usage:
        return reuse(self.encoder.encode(first), self.encoder.encode(second))

    def render(self, sampler: Sampler, switched: str = "") -> Prompt:
        """The request as it is sent. The first of a conversation's two turns ends with the history, and what passes."""
        layout, request = self.layout, self.request
        parameters = {
            each.name: sampler.text(each.parts) + "~" * (sampler.second and (each.switches == "often"))
            for each in request.parameters
        }
        if switched and sampler.second:
            parameters[switched] = "~"
        blocks = [PlainBlock("tools", "", "~")] if parameters.get("tools", "").endswith("~") else []
        blocks += map(sampler.block, (*self.uncached_blocks, *layout.head))
        if layout.history:
            rewritten = switched == "history" or any(rewrite.proven for rewrite in self.rewrites)
            marker = "" if self.marks_history else None
            blocks.append(sampler.history(rewritten=rewritten, marker=marker))
            if sampler.second:
                blocks.append(PlainBlock("messages", "assistant", "Done."))
                blocks += map(sampler.block, layout.tail)
            else:
                blocks += map(sampler.block, dropwhile(lambda block: not block.passing, layout.tail))
            if sampler.second and not layout.tail:
                blocks.append(PlainBlock("messages", "user", sampler.question(), marker=marker))
        if request.adds_markers and not self.markers:
            blocks = _marked_as_frameworks_do(blocks)
        return Prompt(tuple(blocks), parameters, ttl_of([request.top_marker] if request.top_marker else []))

    def _repair(self, sampler: Sampler, until: int | None) -> Prompt:
        """The stable text and the history, a marker where the provider needs one, then whatever changes."""

        def stable(parts: Sequence[Part]) -> str:
            return sampler.text(part for part in parts if not sampler.changes(part))

        blocks = [PlainBlock("system", "developer", stable(block.parts)) for block in self.uncached_blocks]
        room = len(self.layout.parts) if until is None else until
        for block in self.layout.head:
            if text := stable(block.parts[: max(room, 0)]):
                blocks.append(PlainBlock(block.section, block.role, text, block.continues))
            room -= len(block.parts)
        if self.layout.history and until is None and sampler.horizon is not Lifetime.SESSION:
            blocks.append(sampler.history())
        if blocks and not self.contract.automatic:
            blocks[-1] = replace(blocks[-1], marker="")
        role = "" if self.request.api == "completion" else "user"
        continues = bool(blocks) and blocks[-1].role == "user"
        return Prompt((*blocks, PlainBlock("messages", role, sampler.question(), continues)))

    @property
    def _is_exact(self) -> bool:
        guessed = (p for p in self.request.holes() if has_unknown_length(p) and not is_fresh(p) and p.sample is None)
        return self.encoder.exact and not self.layout.history and next(guessed, None) is None


def _marked_as_frameworks_do(blocks: list[PlainBlock]) -> list[PlainBlock]:
    """A marker at the end of each section."""
    last = {block.section: index for index, block in enumerate(blocks)}.values()
    return [replace(block, marker="") if index in last else block for index, block in enumerate(blocks)]
