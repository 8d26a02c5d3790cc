"""One Python file: its statements, which of them bind which names, and their IR on demand."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from promptlint.prompt import Span
from promptlint.source import ir
from promptlint.source.site import Document

if TYPE_CHECKING:
    from promptlint.index.outline import Statement

Bindings = dict[str, list["Statement"]]

SHORT_FILE_LINES = 60
_START = attrgetter("start")
_DEFINED = re.compile(rb"def +([^ ]+)")
_WORDS_ONLY = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == 95 else 32 for byte in range(256))


def module_of(statement: ir.Stmt) -> "Module":
    return statement.file  # type: ignore[return-value]


def children(statement: "Statement") -> Sequence["Statement"]:
    """The statements directly inside a compound statement, over all its arms."""
    if statement.keyword == "def":
        module_of(statement).asked.append(("body", statement.file.path, statement.name))
    if not statement.is_outlined:
        from promptlint.index.outline import outline_body

        outline_body(statement)
    arms = statement.arms
    return arms[0].body if len(arms) == 1 else [child for arm in arms for child in arm.body]  # type: ignore[return-value, misc]


def walk(block: Sequence["Statement"], nested: bool = False) -> Iterator["Statement"]:
    """Every statement of a block in order, with those of its functions and classes if `nested`."""
    for statement in block:
        yield statement
        if statement.arms and (nested or not statement.name):
            yield from walk(children(statement), nested)


class Module(Document):
    def __init__(
        self,
        path: str,
        text: str,
        locate: Callable[[str, int], tuple[int, int]],
        errors: set[tuple[str, int, str]] | None = None,
        asked: list[Any] | None = None,
    ) -> None:
        """`errors` collects the path, offset and message of each statement that is needed and can't be parsed.

        `asked` collects the project's questions: here, which functions are looked into, and what is searched for.
        """
        super().__init__(path, text)
        self.asked = [] if asked is None else asked
        self._locate = locate
        self._bindings: dict[Statement | None, Bindings] = {}
        self._spans: dict[tuple[int, int], Span] = {}
        self._mentions: dict[object, list[Statement]] = {}
        self._errors = set() if errors is None else errors

    @cached_property
    def vocabulary(self) -> bytes:
        """The file's distinct words, each between spaces, with `def:name` for each function."""
        words = self.text.encode(errors="replace").translate(_WORDS_ONLY)
        return b" %s " % b" ".join({*words.split(), *(b"def:" + name for name in _DEFINED.findall(words))})

    @cached_property
    def body(self) -> list["Statement"]:
        from promptlint.index.outline import Outliner, parse

        return cast(list["Statement"], Outliner(self).block(parse(self.text), None))

    def block(self, scope: "Statement | None") -> Sequence["Statement"]:
        return children(scope) if scope else self.body

    def lower(self, statement: ir.Unparsed) -> ir.Stmt:
        if statement.name:
            children(cast("Statement", statement))
        if statement.lowered is None:
            from promptlint.source.lower_statements import lower
            from promptlint.source.parsing import BadSyntax

            try:
                statement.lowered = lower(statement)
            except BadSyntax as error:
                statement.lowered = ir.Broken(self, statement.start, statement.end, str(error))
        if type(statement.lowered) is ir.Broken:
            self._errors.add((self.path, statement.start, statement.lowered.message))
        return statement.lowered

    def bindings(self, scope: "Statement | None" = None) -> Bindings:
        """The outermost statements of the module, or of a class, that may bind or change each name."""
        if scope not in self._bindings:
            found = self._bindings[scope] = Bindings()
            for statement in self.block(scope):
                for name in dict.fromkeys(name for each in walk([statement]) for name in _changed_by(each)):
                    found.setdefault(name, []).append(statement)
        return self._bindings[scope]

    def statements_at(self, offset: int, into_functions: bool = True) -> Iterator["Statement"]:
        """The statements round an offset, outermost first."""
        block: Sequence[Statement] = self.body
        while block and offset >= block[0].start:
            statement = block[bisect_right(block, offset, key=_START) - 1]
            if offset >= statement.end:
                return
            yield statement
            block = children(statement) if into_functions or statement.keyword != "def" else ()

    def statement_at(self, offset: int) -> "Statement | None":
        return [None, *self.statements_at(offset)][-1]

    def outermost_function(self, offset: int) -> "Statement | None":
        return next((each for each in self.statements_at(offset, False) if each.keyword == "def"), None)

    def definitions(self, name: str) -> list["Statement"]:
        """The functions of this name, but for those inside functions."""
        found, at = [], -1
        while (at := self.text.find(f"def {name}", at + 1)) >= 0:
            found += [each for each in self.statements_at(at, False) if each.name == name]
        return found

    def mentions(
        self, word: str, inside: "Statement | None" = None, before: re.Pattern[str] | None = None
    ) -> list["Statement"]:
        """The statements in whose text a word stands. Their facts say if it is code, and what it does there."""
        self.asked.append(("search", self.path, word, before.pattern if before else ""))
        if (key := (word, inside, before)) not in self._mentions:
            text, found = self.text, list["Statement | None"]()
            at, end = (inside.start, inside.end) if inside else (0, len(text))
            while (start := text.find(word, at, end)) >= 0:
                at = start + len(word)
                is_whole = not any(
                    f"a{sign or ' '}".isidentifier() for sign in (text[start - 1 : start], text[at : at + 1])
                )
                if is_whole and (before is None or before.match(text, at)):
                    found.append(self.statement_at(start))
            self._mentions[key] = list(dict.fromkeys(filter(None, found)))
        return self._mentions[key]

    def is_code(self, offset: int) -> bool:
        """False in a comment, a docstring, and inside a string."""
        statement = self.statement_at(offset)
        if statement is None or statement.keyword == "pass":
            return False
        facts = statement.facts

        def is_quoted(at: int) -> bool:
            start = max((start for start, end in facts.strings if start < at < end), default=-1)
            return start >= 0 and not any(start < use.start <= at < use.end for use in facts.uses)

        line = self.text.rfind("\n", 0, offset) + 1
        signs = (line + column for column, sign in enumerate(self.text[line:offset]) if sign == "#")
        return not is_quoted(offset) and all(map(is_quoted, signs))

    def has(self, part: str) -> bool:
        self.asked.append(("search", self.path, part, ""))
        if (part, "in") not in self.parsed:
            self.parsed[part, "in"] = super().has(part)
        return bool(self.parsed[part, "in"])

    def spells(self, word: str) -> bool:
        """Whether a word is in the code, as a name or as a string of its own."""
        if not self.has(word):
            return False
        if (word, "spelled") not in self.parsed:
            found = re.finditer(rf"{word}\b", self.text)
            self.parsed[word, "spelled"] = any(
                self.is_code(each.start() - (self.text[each.start() - 1] in "\"'")) for each in found
            )
        return bool(self.parsed[word, "spelled"])

    def span(self, start: int, end: int) -> Span:
        if (start, end) not in self._spans:
            span = super().span(start, end)
            cell, line = self._locate(self.path, span.line)
            scope = ".".join(each.name for each in self.statements_at(start) if each.name)
            last = line + span.end_line - span.line
            self._spans[start, end] = replace(span, line=line, end_line=last, scope=scope, cell=cell)
        return self._spans[start, end]

    @contextmanager
    def unnoted(self) -> Iterator[None]:
        """For work whose result is compared after each edit anyway."""
        count = len(self.asked)
        yield
        del self.asked[count:]

    def screen(self) -> str | None:
        """What is wrong with the file, as far as that shows without parsing a long file whole."""
        text = self.text
        if text.count("\n") > SHORT_FILE_LINES:
            from promptlint.index.outline import parse

            if (text.count("(") == text.count(")") and text.count('"""') % 2 == 0) or not parse(text).has_error:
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


def _changed_by(statement: "Statement") -> Iterator[str]:
    facts = statement.facts
    yield from (change.chain[0] for change in facts.changes)
    # `agent.add_tool(f)` and `@agent.instructions` change `agent`.
    methods = [use.chain for use in statement.decorated_by] if statement.keyword else [(facts.value or ())[:-1]]
    yield from (chain[0] for chain in methods if len(chain) > 1)
