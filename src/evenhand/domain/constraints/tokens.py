"""Cuts a constraint into words, quoted texts and signs, and quotes names and values so that they read back."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from evenhand.errors import ConfigError

# Inside quotes or backticks, a doubled one stands for itself.
_TEXT = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_NAME = r"`(?:[^`]|``)*`"
# Longer signs come first, so that "<=" is not read as "<" and "=".
_SIGN = r"==>|=>|->|<=|>=|==|!=|<>|&&|\|\||[()\[\]{},=<>!&|≤≥≠⇒→]"
# A word runs up to a space, a sign or a quote. It may hold a hyphen, unless that begins "->".
_WORD = r"""(?:(?!->)[^\s()\[\]{},=<>!&|'"`≤≥≠⇒→])+"""
_TOKEN = re.compile(rf"\s*(?:(?P<text>{_TEXT})|(?P<name>{_NAME})|(?P<sign>{_SIGN})|(?P<word>{_WORD}))")

_KEYWORDS = {"and", "or", "not", "in", "is", "if", "then", "implies", "between"}
_USUAL_SPELLING = {
    "==": "=",
    "<>": "!=",
    "≠": "!=",
    "≤": "<=",
    "≥": ">=",
    "!": "not",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "==>": "=>",
    "->": "=>",
    "⇒": "=>",
    "→": "=>",
    "implies": "=>",
}
_SHOWN_CHARACTERS = 20


class Token(NamedTuple):
    """One unit of a constraint. Its kind is one of:

    - sign: an operator, a bracket or a keyword;
    - word: a column or a value without quotes;
    - text: a column or a value in quotes;
    - name: a column in backticks, which is never taken for a value;
    - end: follows the last token.
    """

    kind: Literal["sign", "word", "text", "name", "end"]
    text: str  # without its quotes; for a sign, the usual spelling
    typed: str  # as the user wrote it, for error messages


def tokenise(constraint: str, place: str) -> list[Token]:
    """The constraint's tokens. `place` names the constraint, for error messages."""
    tokens: list[Token] = []
    position = 0
    end = len(constraint.rstrip())
    while position < end:
        match = _TOKEN.match(constraint, position)
        if match is None:
            rest = constraint[position:].strip()
            raise ConfigError(f"{place}: the quote at {rest[:_SHOWN_CHARACTERS]!r} is never closed. Close it.")
        position = match.end()
        token = _token_of(match)
        if token.kind == "word" and tokens and tokens[-1].kind == "word":
            # A name or a value may hold spaces, so neighbouring words are one, with the spaces between them.
            words = tokens.pop().text + match.group()
            token = Token("word", words, words)
        tokens.append(token)
    tokens.append(Token("end", "", ""))
    return tokens


def _token_of(match: re.Match[str]) -> Token:
    typed = match.group().lstrip()
    if match["text"]:
        return Token("text", _unquoted(typed), typed)
    if match["name"]:
        return Token("name", _unquoted(typed), typed)
    lower_case = typed.lower()
    if match["sign"] or lower_case in _KEYWORDS:
        return Token("sign", _USUAL_SPELLING.get(lower_case, lower_case), typed)
    return Token("word", typed, typed)


def _unquoted(typed: str) -> str:
    quote = typed[0]
    return typed[1:-1].replace(quote * 2, quote)


def quoted(text: str, quote: str) -> str:
    """A name or a value as a constraint must write it: bare if it is one plain word, and else inside `quote`."""
    if re.fullmatch(_WORD, text) and text.lower() not in _KEYWORDS:
        return text
    return quote + text.replace(quote, quote * 2) + quote
