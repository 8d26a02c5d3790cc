"""Text that is to be parsed, of which only parts may be known."""

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from promptlint.interpreter.text import place
from promptlint.interpreter.values import Concat, Const, Placed, Value
from promptlint.source.patchwork import Patch, Patchwork
from promptlint.source.site import Site

if TYPE_CHECKING:
    from promptlint.interpreter.state import Interpreter

T = TypeVar("T")


class Source(NamedTuple):
    values: list[Value]
    patches: list[Patch]  # one for each value

    @property
    def is_known(self) -> bool:
        return all(text is not None for text, _ in self.patches)

    def parsed(self, how: Hashable, parse: Callable[[Patchwork], T]) -> T:
        """What `parse` makes of it. That is kept with its file, for other evaluations."""
        key = (how, *((text, site.file.path, site.start, site.end) for text, site in self.patches))
        store = self.patches[0][1].file.parsed
        if key not in store:
            store[key] = parse(Patchwork(self.patches))
        result: T = store[key]
        return result


def source_of(vm: "Interpreter", text: Value, site: Site) -> Source | None:
    """None where none of the text is known."""
    values = list(_pieces(vm, text))
    patches: list[Patch] = [
        (each.value, each.site or site) if isinstance(each, Const) and isinstance(each.value, str) else (None, site)
        for each in values
    ]
    return Source(values, patches) if any(known is not None for known, _ in patches) else None


def _pieces(vm: "Interpreter", text: Value) -> Iterator[Value]:
    text = vm.resolve(text)
    if isinstance(text, Concat) and not vm.problem:
        for part in text.parts:
            yield from _pieces(vm, part)
    elif isinstance(text, Placed) and not vm.problem:
        for piece in _pieces(vm, text.value):
            is_scalar = isinstance(piece, Const) and piece.value is not None
            yield place(vm, piece, text.site) if is_scalar else Placed(piece, text.site, text.passed_at)
    else:
        yield text
