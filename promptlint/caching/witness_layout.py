"""What stands before what in a prompt. Nothing here tokenizes, so rules can reject most requests for free."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from msgspec import structs

from promptlint.prompt import Block, Grade, Hole, Kind, Lifetime, Part, Text

# Sizes are in UTF-8 bytes, which track tokens across scripts far better than characters do.
LABEL_SIZE = 128  # text up to this size is a label or a closing cue, which nobody would move
ROW_GAP = 400  # values with less text between them are repaired together
INSTRUCTIONS_SIZE = 1_000_000  # stands for "long enough to matter"


def size(part: Part) -> int:
    """How much reusable text a part is."""
    if isinstance(part, Text):
        return len(part.text.encode("utf-8", "replace"))
    if is_fresh(part):
        return 0
    if part.sample is not None:
        return len(part.sample)
    return INSTRUCTIONS_SIZE if part.origin.kind is Kind.INSTRUCTIONS else 0


def size_of(blocks: Sequence[Block]) -> int:
    return sum(size(part) for block in blocks for part in block.parts)


def is_fresh(part: Part) -> bool:
    """Whether the part is new in every request."""
    return isinstance(part, Hole) and part.lifetime is Lifetime.REQUEST and part.origin.kind is not Kind.HISTORY


def has_unknown_length(part: Part) -> bool:
    return isinstance(part, Hole) and not (part.origin.kind.is_generated or part.origin.kind.is_order)


@dataclass(frozen=True)
class Slot:
    """A hole at its place in the prompt."""

    hole: Hole
    block: Block
    position: int  # among all parts of the prompt's head
    size_before: int
    size_after: int  # the reusable text between it and the history, or the end


def may_be_data(slot: Slot) -> bool:
    return slot.hole.lifetime > Lifetime.DEPLOY and slot.hole.origin.kind in (Kind.DATA, Kind.UNKNOWN)


@dataclass(frozen=True)
class Row:
    """Changing values that stand close together, ahead of something that could be reused."""

    slots: tuple[Slot, ...]

    @cached_property
    def worst(self) -> Slot:
        """The value that stands for the row."""
        return max(self.slots, key=lambda slot: (*_harm(slot.hole), slot.hole.origin.kind.is_generated))

    @property
    def start(self) -> Slot:
        """The first value that changes as often as the worst."""
        return max(self.slots, key=lambda slot: _harm(slot.hole))


def _harm(hole: Hole) -> tuple[bool, bool, Lifetime]:
    return hole.proven, hole.grade is not Grade.ASSUMED, hole.lifetime


class Layout:
    """A prompt as its head, its history, and the tail after that, which is new in each turn anyway."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        end = next((index for index, block in enumerate(blocks) if block.is_history), len(blocks))
        self.head = tuple(blocks[:end])
        self.history = blocks[end] if end < len(blocks) else None
        self.tail = tuple(blocks[end + 1 :])
        if self.history and not any(block.role == "user" for block in self.tail):
            self.head = tuple(map(_as_opening_task, self.head))
        placed = [(block, part) for block in self.head for part in block.parts]
        self.parts = [part for _, part in placed]
        sizes = [0, *accumulate(map(size, self.parts))]
        self.size = sizes[-1]
        self.slots = [
            Slot(part, block, position, sizes[position], self.size - sizes[position + 1])
            for position, (block, part) in enumerate(placed)
            if isinstance(part, Hole)
        ]

    @cached_property
    def first_fresh(self) -> Slot | None:
        """Where the prefix that two requests share ends, if that is within the head."""
        return next((slot for slot in self.slots if is_fresh(slot.hole)), None)

    @cached_property
    def first_data(self) -> Slot | None:
        """The first value in a user's message that is not known to be stable. It is mostly one job's own."""
        return next((slot for slot in self.slots if slot.block.role == "user" and may_be_data(slot)), None)

    def has_sure_instructions(self, beside: Slot, start: int) -> bool:
        """Whether instructions that can't be seen stand at `start` or later, whenever a value is there."""
        holes = (slot.hole for slot in self.slots if slot.position >= start and size(slot.hole) >= INSTRUCTIONS_SIZE)
        return any(hole.grade is not Grade.ASSUMED and hole.branches <= beside.hole.branches for hole in holes)

    @property
    def shared_size(self) -> int:
        return self.first_fresh.size_before if self.first_fresh else self.size

    @property
    def shared_parts(self) -> list[Part]:
        return self.parts[: self.first_fresh.position] if self.first_fresh else self.parts

    @cached_property
    def shared_blocks(self) -> tuple[Block, ...]:
        """The blocks of the head that are wholly the same in the next request."""
        fresh = (index for index, block in enumerate(self.head) if any(map(is_fresh, block.parts)))
        return self.head[: next(fresh, None)]

    def strands_something(self, slot: Slot) -> bool:
        """Whether history, more text than a label, or a stable value that may be long comes after the hole."""
        return bool(self.history) or slot.size_after > LABEL_SIZE or slot.position < self._last_unmeasured

    def sure_share(self, slot: Slot, has_roles: bool) -> float:
        """How much of the text after a hole is there whenever the hole is.

        A value in the system text is not to blame for what follows one job's own data. Text that only reads as a
        prompt has no roles, and may be a user's message.
        """
        data = self.first_data if has_roles else self._data_after(slot)
        is_cut = data and slot.block.role != "user" and data.position > slot.position and not is_fresh(data.hole)
        later = self.parts[slot.position : data.position if data and is_cut else None]
        sure = (part for part in later if isinstance(part, Text) and part.branches <= slot.hole.branches)
        whole = sum(size(part) for part in self.parts[slot.position :] if isinstance(part, Text))
        return sum(map(size, sure)) / whole if whole else 1

    def _data_after(self, slot: Slot) -> Slot | None:
        return next((each for each in self.slots if each.position > slot.position and may_be_data(each)), None)

    @cached_property
    def _last_unmeasured(self) -> int:
        stable = [slot for slot in self.slots if slot.block.role != "user" and not is_fresh(slot.hole)]
        return max((slot.position for slot in stable if has_unknown_length(slot.hole)), default=-1)

    @cached_property
    def rows(self) -> list[Row]:
        """The changing values that come too early. A value counts where it first appears."""
        rows: list[list[Slot]] = []
        for slot in self._early_values():
            last = rows[-1][-1] if rows else None
            if last and _is_one_message(last.block, slot.block) and slot.size_before - last.size_before < ROW_GAP:
                rows[-1].append(slot)
            else:
                rows.append([slot])
        return [Row(tuple(slots)) for slots in rows]

    def _early_values(self) -> Iterator[Slot]:
        seen = set()
        for slot in self.slots:
            hole, kind = slot.hole, slot.hole.origin.kind
            lasts = hole.lifetime
            changes = lasts >= Lifetime.SESSION or (lasts is Lifetime.PROCESS and kind.is_generated)
            is_new = (hole.origin, lasts) not in seen
            if changes and is_new and (kind.is_generated or kind is Kind.DATA) and self.strands_something(slot):
                seen.add((hole.origin, lasts))
                yield slot


def _is_one_message(first: Block, second: Block) -> bool:
    return (first.section, first.role) == (second.section, second.role)


def _as_opening_task(block: Block) -> Block:
    """A bare question with only history after it opens a tool loop, and stays the same while that loop runs."""
    match block.role, block.parts:
        case "user", [Hole(lifetime=Lifetime.REQUEST) as task] if task.origin.kind is Kind.DATA:
            return structs.replace(block, parts=(structs.replace(task, lifetime=Lifetime.SESSION),))
    return block
