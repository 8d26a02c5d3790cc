"""One Python file: which statements bind which names, and their IR on demand."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec.structs import replace

from promptlint.prompt import Span
from promptlint.source import ir
from promptlint.source.outline import COMPOUND, Outline
from promptlint.source.slicing import Dependencies
from promptlint.source.writes import Write, find_writes

Bindings = dict[str, list[ir.Unparsed]]
SHORT_FILE_LINES = 60
_TARGETS = re.compile(r"[\w\s,()*]+?(?=[:.\[]|[-+|]?=(?!=))")
_DECORATED_BY = re.compile(r"@(\w+)\.")
_DECORATOR = re.compile(r"@(\w+)[(\n]")
_FILLED = re.compile(r" (\w+)(?:\.append\(|\[.*\] = )")
_ALIAS = re.compile(r"\bas\s+(\w+)")
WORD = re.compile(r"\w+")
_WORDS_ONLY = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == 95 else 32 for byte in range(256))


class Module(Outline):
    def __init__(
        self,
        path: str,
        text: str,
        locate: Callable[[str, int], tuple[int, int]],
        errors: set[tuple[str, int, str]] | None = None,
    ) -> None:
        """`errors` collects the path, offset and message of each statement that is needed and can't be parsed."""
        super().__init__(path, text)
        self._locate = locate
        self._children: dict[int, list[ir.Unparsed]] = {}
        self._bindings: dict[int, Bindings] = {}
        self._spans: dict[tuple[int, int], Span] = {}
        self._offsets: dict[str, list[int]] = {}
        self._writes: dict[ir.Unparsed, dict[str, list[Write]]] = {}
        self._matches: dict[re.Pattern[str], list[re.Match[str]]] = {}
        self._dependencies: dict[ir.Unparsed | None, Dependencies] = {}
        self._errors = set() if errors is None else errors

    @cached_property
    def vocabulary(self) -> bytes:
        """The file's distinct words, each between spaces: an eighth of its size, and quick to search."""
        return b" %s " % b" ".join(set(self.text.encode(errors="replace").translate(_WORDS_ONLY).split()))

    @cached_property
    def body(self) -> list[ir.Unparsed]:
        return self.statements(0, len(self.text))

    def children(self, statement: ir.Unparsed) -> list[ir.Unparsed]:
        if statement.start not in self._children:
            self._children[statement.start] = super().children(statement)
        return self._children[statement.start]

    def lower(self, statement: ir.Unparsed) -> ir.Stmt:
        if statement.lowered is None:
            from promptlint.source.lower_statements import lower
            from promptlint.source.parsing import BadSyntax

            try:
                statement.lowered = lower(self, statement)
            except BadSyntax as error:
                statement.lowered = ir.Broken(self, statement.start, statement.end, str(error))
        if type(statement.lowered) is ir.Broken:
            self._errors.add((self.path, statement.start, statement.lowered.message))
        return statement.lowered

    def dependencies(self, function: ir.Unparsed | None) -> Dependencies:
        """Of a function's statements, or of the module's own."""
        if function not in self._dependencies:
            self._dependencies[function] = Dependencies(self, self.children(function) if function else self.body)
        return self._dependencies[function]

    def bindings(self, scope: ir.Unparsed | None = None) -> Bindings:
        """The statements of the module, or of a class, that may bind or change each name."""
        key = scope.start if scope else -1
        if key not in self._bindings:
            found: Bindings = {}
            for statement in self.children(scope) if scope else self.body:
                for name in dict.fromkeys(self._bound_by(statement)):
                    found.setdefault(name, []).append(statement)
            self._bindings[key] = found
        return self._bindings[key]

    def _bound_by(self, statement: ir.Unparsed) -> Iterable[str]:
        mask, start, end = self.mask, statement.start, statement.end
        if statement.name:
            # `@agent.instructions` changes `agent`.
            changed = _DECORATED_BY.findall(mask, start, statement.heads[-1])
            return [statement.name, *changed, *self.registries_of(statement)]
        if statement.keyword in ("import", "from"):
            imported = mask[start:end].partition("import")[2]
            return ["*"] if "*" in imported else WORD.findall(imported)
        if statement.keyword in COMPOUND:
            inside = [name for child in self.children(statement) for name in self._bound_by(child)]
            return inside + (_ALIAS.findall(mask, start, end) if statement.keyword == "with" else [])
        targets = _TARGETS.match(mask, start, end)
        return WORD.findall(targets[0]) if targets and not re.search(r"\w\(", targets[0]) else ()

    def registries_of(self, definition: ir.Unparsed) -> list[str]:
        """The lists and dicts into which this module's own decorators put a function."""
        names = _DECORATOR.findall(self.mask, definition.start, definition.heads[-1])
        decorators = [self._functions[name] for name in names if name in self._functions]
        return [name for each in decorators for name in _FILLED.findall(self.mask, each.start, each.end)]

    @cached_property
    def _functions(self) -> dict[str, ir.Unparsed]:
        return {each.name: each for each in self.body if each.keyword == "def"}

    def search(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """The matches in code. One that starts inside a string or a comment does not count."""
        if pattern not in self._matches:
            found = list(pattern.finditer(self.text))
            self._matches[pattern] = [each for each in found if self._is_code(each.start())]
        return self._matches[pattern]

    def offsets_of(self, name: str) -> list[int]:
        if name not in self._offsets:
            found = re.finditer(rf"{name}\b", self.mask) if f" {name} ".encode() in self.vocabulary else ()
            self._offsets[name] = [
                each.start() for each in found if not WORD.match(self.mask, max(each.start() - 1, 0), each.start())
            ]
        return self._offsets[name]

    def writes_in(self, cls: ir.Unparsed) -> dict[str, list[Write]]:
        """Where the methods of a class change each attribute of `self`."""
        if cls not in self._writes:
            self._writes[cls] = find_writes(self, cls)
        return self._writes[cls]

    def _is_code(self, offset: int) -> bool:
        if self.text[offset] in "\"'":
            return self.mask[offset] == '"' and self.mask[offset - 1] != '"'
        return self.mask[offset] == self.text[offset]

    def definitions_at(self, offset: int) -> list[ir.Unparsed]:
        """The classes and functions round an offset, outermost first."""
        found, block = [], self.body
        while block and offset >= block[0].start:
            statement = block[bisect_right(block, offset, key=lambda each: each.start) - 1]
            if statement.name:
                found.append(statement)
            if statement.keyword not in COMPOUND or (statement.keyword == "def" and not self._nests(statement)):
                break
            block = self.children(statement)
        return found

    def outermost_function(self, offset: int) -> ir.Unparsed | None:
        return next((each for each in self.definitions_at(offset) if each.keyword == "def"), None)

    def _nests(self, function: ir.Unparsed) -> bool:
        return self.mask.count("def ", function.start, function.end) > 1

    def span(self, start: int, end: int) -> Span:
        if (start, end) not in self._spans:
            span = super().span(start, end)
            cell, line = self._locate(self.path, span.line)
            scope = ".".join(definition.name for definition in self.definitions_at(start))
            last = line + span.end_line - span.line
            self._spans[start, end] = replace(span, line=line, end_line=last, scope=scope, cell=cell)
        return self._spans[start, end]

    def screen(self) -> str | None:
        """What is wrong with the file, as far as that shows without parsing a long file whole."""
        text = self.text
        is_short = text.count("\n") <= SHORT_FILE_LINES
        if not is_short and text.count("(") == text.count(")") and text.count('"""') % 2 == 0:
            return None
        if not is_short and self.depth(0, len(text)) == 0 and self.unclosed_quote is None:
            return None
        try:
            # The interpreter's own parser only says when to ask libcst, which knows newer syntax too.
            with warnings.catch_warnings(action="ignore"):
                compile(text, self.path, "exec", flags=0x400, dont_inherit=True)  # PyCF_ONLY_AST: nothing runs
        except (SyntaxError, ValueError, RecursionError, MemoryError) as suspicion:
            return self._confirm(suspicion)
        return None

    def _confirm(self, suspicion: BaseException) -> str | None:
        from promptlint.source.parsing import BadSyntax, parses_whole

        try:
            if parses_whole(self):
                return None
        except BadSyntax as error:
            return str(error)
        return f"line {suspicion.lineno}: {suspicion.msg}" if isinstance(suspicion, SyntaxError) else "invalid syntax"
