"""Hands a template to Jinja's parser, so that every node knows its place in the project's files.

Jinja keeps only line numbers, and a template is often a string inside another file. So each token is given the
number of a site in place of its line.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from promptlint.source.jinja_nodes import NOW_TAG
from promptlint.source.patchwork import Patchwork
from promptlint.source.site import Site

MAX_TOKENS = 50_000
_OPENINGS = ("variable_begin", "block_begin", "linestatement_begin")
_CLOSINGS = ("variable_end", "block_end", "linestatement_end")
_KNOWN_TAG = re.compile(
    r"(?:end)?(?:for|if|block|macro|set|with|autoescape|call|filter)|elif|else|extends|print|include|from|import|do"
)
Token = tuple[int, str, str]


class BadTemplate(Exception):
    """A template that Jinja rejects, or that is past our limits."""


class _Parser(Parser):
    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        """An extension's tag adds no text, but for `now`. What it encloses is kept."""
        tag = self.stream.current
        if tag.type != "name" or _KNOWN_TAG.fullmatch(tag.value):
            return super().parse_statement()
        rest = []
        while self.stream and self.stream.current.type != "block_end":
            rest.append(next(self.stream))
        if tag.value != "now":
            return []
        patterns = [nodes.Const(each.value) for each in rest if each.type == "string" and "%" in each.value]
        call = nodes.Call(nodes.Name(NOW_TAG, "load"), patterns, [], None, None)
        return nodes.Output([call]).set_lineno(tag.lineno)


def parse(source: Patchwork, options: Mapping[str, Any]) -> tuple[nodes.Template, list[Site]]:
    """The syntax tree, and the sites that its nodes' `lineno` index."""
    sites = [source.site]
    try:
        environment = Environment(extensions=["jinja2.ext.do"], **options)
        tokens = list(islice(environment.lex(source.text), MAX_TOKENS + 1))
        if len(tokens) > MAX_TOKENS:
            raise BadTemplate(f"it has more than {MAX_TOKENS:,} tokens")
        parser = _Parser(environment, "")
        parser.stream = TokenStream(environment.lexer.wrap(_placed(source, tokens, sites)), None, None)
        return parser.parse(), sites
    except TemplateSyntaxError as error:
        raise BadTemplate(error.message) from error
    except RecursionError as error:
        raise BadTemplate("it nests too deeply") from error
    except (AssertionError, RuntimeError, ValueError) as error:  # delimiters that clash; a number of 5,000 digits
        raise BadTemplate(str(error)) from error


def _placed(source: Patchwork, tokens: list[Token], sites: list[Site]) -> Iterator[Token]:
    end, inside = 0, list[int]()
    for _, kind, text in tokens:
        start = source.text.find(text, end)
        end = start + len(text)
        if kind in _OPENINGS:
            sites.append(source.site)
            inside = []
        elif kind in _CLOSINGS and inside:
            sites[-1] = source.locate(inside[0], inside[-1])
        elif kind == "comment":
            source.locate(start, end)  # so that no tag is taken to be in it
        elif kind != "whitespace":
            inside += [start, end]
        if kind != "data":
            yield len(sites) - 1, kind, text
            continue
        for part, site, is_known in source.split(start, end):
            sites.append(site)
            run = [("data", part)] if is_known else [("variable_begin", ""), ("name", part), ("variable_end", "")]
            yield from ((len(sites) - 1, *token) for token in run)
