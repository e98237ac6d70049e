"""Cuts a rule into words, quoted texts and signs, and quotes names and values so that they read back."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from evenhand.errors import ConfigError

_WORD = r"""(?:(?!->)[^\s()\[\]{},=<>!&|'"`≤≥≠⇒→])+"""
_TOKEN = re.compile(
    rf"""\s*(?:(?P<text>"(?:[^"]|"")*"|'(?:[^']|'')*')|(?P<name>`(?:[^`]|``)*`)"""
    rf"""|(?P<sign>==>|=>|->|<=|>=|==|!=|<>|&&|\|\||[()\[\]{{}},=<>!&|≤≥≠⇒→])|(?P<word>{_WORD}))"""
)
_KEYWORDS = {"and", "or", "not", "in", "is", "if", "then", "implies", "between"}
_SAME = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "!": "not"}
_SAME |= dict.fromkeys(["==>", "->", "implies", "⇒", "→"], "=>")
_SAME |= dict.fromkeys(["&", "&&"], "and") | dict.fromkeys(["|", "||"], "or")


class Token(NamedTuple):
    kind: Literal["sign", "word", "text", "name", "end"]  # a name stands in backticks, and is always a column
    text: str
    typed: str


def tokenise(rule: str, place: str) -> list[Token]:
    tokens: list[Token] = []
    at = 0
    end = len(rule.rstrip())
    while at < end:
        match = _TOKEN.match(rule, at)
        if match is None:
            raise ConfigError(f"{place}: the quote at {rule[at:].strip()[:20]!r} is never closed. Close it.")
        typed = match[0].lstrip()
        at = match.end()
        if match["text"] or match["name"]:
            inner = typed[1:-1].replace(typed[0] * 2, typed[0])
            tokens.append(Token("text" if match["text"] else "name", inner, typed))
        elif match["sign"] or typed.lower() in _KEYWORDS:
            tokens.append(Token("sign", _SAME.get(typed.lower(), typed.lower()), typed))
        elif tokens and tokens[-1].kind == "word":  # names and values may hold spaces
            words = tokens.pop().text + match[0]
            tokens.append(Token("word", words, words))
        else:
            tokens.append(Token("word", typed, typed))
    return [*tokens, Token("end", "", "")]


def quoted(text: str, quote: str) -> str:
    if re.fullmatch(_WORD, text) and text.lower() not in _KEYWORDS:
        return text
    return quote + text.replace(quote, quote * 2) + quote
