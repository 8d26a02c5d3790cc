"""A Jupyter notebook as one Python text, and the way back to its cells."""

import re
from bisect import bisect_right

import msgspec

# Cell magics whose body is still Python, run in the notebook's own namespace.
_PYTHON_CELL_MAGICS = {"capture", "debug", "prun", "time", "timeit"}
_CELL_MAGIC = re.compile(r"\s*%%(\w*)")
_MAGIC = re.compile(
    r"""(?P<indent>[ \t]*+)
        (?: (?P<target>\w[\w.,\ ]*+=[ \t]*+)?[%!](?!=)(?:\\\n|.)*+  # %pip, !ls, files = !ls
          | \?.* | [\w.]++\?\??[ \t]*$                              # help
          | (?:pip|conda|cd|ls)[ \t]++[\w.~/-].*                    # magics that need no sign
        )""",
    re.VERBOSE | re.MULTILINE,
)
# Just enough of Python's tokens to tell where a statement ends: a prompt's own lines may start with `%` or `!`.
_TOKEN = re.compile(r"""\#.*|('''|\"\"\"|'|")(?:\\[\s\S]|(?!\1)[^\\])*+(?:\1)?|\\\n|[][(){}\n]""")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Kernel(msgspec.Struct):
    language: str = "python"


class _Metadata(msgspec.Struct):
    kernelspec: _Kernel = msgspec.field(default_factory=_Kernel)


class _Document(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class Notebook:
    """The code cells of a notebook. Raises `ValueError` if the text is not one."""

    def __init__(self, text: str) -> None:
        document = msgspec.json.decode(text, type=_Document)
        is_python = document.metadata.kernelspec.language.lower().startswith("python")
        self._numbers: list[int] = []
        self._first_lines: list[int] = []
        pieces = []
        line = 1
        for number, cell in enumerate(document.cells, 1):
            if is_python and cell.cell_type == "code":
                pieces.append(_as_python(re.sub(r"\r\n?", "\n", "".join(cell.source)) + "\n"))
                self._numbers.append(number)
                self._first_lines.append(line)
                line += pieces[-1].count("\n")
        self.python = "".join(pieces)

    def locate(self, line: int) -> tuple[int, int]:
        """The cell that holds a line of `python`, and the line within it."""
        index = bisect_right(self._first_lines, line) - 1
        return (self._numbers[index], line - self._first_lines[index] + 1) if index >= 0 else (0, line)

    def lines_before(self, cell: int) -> int:
        """How many lines of `python` come before a cell."""
        return self._first_lines[self._numbers.index(cell)] - 1


def _as_python(cell: str) -> str:
    """The cell without IPython's syntax, every line keeping its number."""
    if (cell_magic := _CELL_MAGIC.match(cell)) and cell_magic[1] not in _PYTHON_CELL_MAGICS:
        return "\n" * cell.count("\n")
    pieces = []
    start = 0
    while start < len(cell):
        if magic := _MAGIC.match(cell, start):
            end = magic.end() + 1
            stand_in = f"{magic['target']}get_ipython()" if magic["target"] else "pass"
            pieces.append(magic["indent"] + stand_in + "\n" * cell.count("\n", start, end))
        else:
            end = _end_of_statement(cell, start)
            pieces.append(cell[start:end])
        start = end
    return "".join(pieces)


def _end_of_statement(cell: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(cell)
