"""What is known about an unknown value: how long it stays the same, and what it derives from."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from promptlint.interpreter.values import Loop, Unknown, Window
from promptlint.prompt import Grade, Kind, Lifetime
from promptlint.source.site import Site


class Evidence(Struct, frozen=True):
    lifetime: Lifetime = Lifetime.CONSTANT
    kind: Kind = Kind.UNKNOWN
    source: Unknown | None = None  # the value that decides the lifetime
    description: str = ""
    proven: bool = True
    from_question: bool = False  # the turn's own text goes into it, rather than some object that came with the turn
    parameters: frozenset[Unknown] = frozenset()  # those of the function under evaluation that it derives from
    candidates: frozenset[Unknown] = frozenset()  # of those, the ones that could be what varies
    loops: frozenset[Loop] = frozenset()  # whose elements it depends on
    counted: frozenset[Loop] = frozenset()  # whose position it depends on
    histories: frozenset[Unknown] = frozenset()  # the conversations that it is, or is a part of
    windows: tuple[Window, ...] = ()
    aged: Site | None = None  # where it comes to depend on the distance from the end of a list
    why: str = ""
    grade: Grade = Grade.SHOWN
    through: str = ""  # a call that can't be followed, and whose result is taken to change with its arguments

    @property
    def is_picked_by_the_question(self) -> bool:
        """Whatever unseen code makes beside a whole conversation seems to be made from its last message too."""
        return self.from_question and not self.histories

    def at_most(self, lifetime: Lifetime, kind: Kind | None = None) -> "Evidence":
        """This, for a value that is known to be no question and no conversation."""
        none = frozenset[Unknown]()
        return replace(
            self, lifetime=min(self.lifetime, lifetime), kind=kind or self.kind, candidates=none, histories=none
        )


NOTHING = Evidence()


def combine(parts: Iterable[Evidence]) -> Evidence:
    """The evidence of the part that changes soonest, with all that the others derive from."""
    found = [part for part in parts if part is not NOTHING]
    if len(found) < 2:
        return found[0] if found else NOTHING
    whole = strongest = max(
        found, key=lambda part: (part.lifetime, part.proven, -part.grade, not part.through, part.from_question)
    )
    for part in found:
        if part is not strongest and (
            part.parameters or part.loops or part.histories or part.windows or part.aged or part.why
        ):
            whole = replace(
                whole,
                parameters=whole.parameters | part.parameters,
                candidates=whole.candidates | part.candidates,
                loops=whole.loops | part.loops,
                counted=whole.counted | part.counted,
                histories=whole.histories | part.histories,
                windows=whole.windows + tuple(each for each in part.windows if each not in whole.windows),
                aged=whole.aged or part.aged,
                why=whole.why or part.why,
            )
    return whole
