"""Reads a constraint by recursive descent. Each line of this grammar is a method of `_Parser`:

implication  = ["if"] disjunction [("=>" | "then") implication]
disjunction  = conjunction {"or" conjunction}
conjunction  = factor {"and" factor}
factor       = "not" factor | "(" implication ")" | test
test         = operand ["is"] ["not"] ("in" set | "between" range) | operand "is" ["not"] operand | comparisons
comparisons  = operand comparison operand {comparison operand}
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from evenhand.domain.constraints.formula import COMPARISONS, And, Formula, Not, Or, implies
from evenhand.domain.constraints.terms import Terms, means_missing
from evenhand.domain.constraints.tokens import Token, tokenise
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError

MAX_DEPTH = 32
_CLOSING_BRACKET = {"(": ")", "[": "]", "{": "}"}


def parse(constraint: str, schema: Schema, place: str) -> Formula:
    """The formula that the text means. `place` names the constraint, for error messages."""
    return _Parser(tokenise(constraint, place), Terms(schema, place)).whole()


class _Parser:
    """Reads one constraint's tokens from left to right. `Terms` looks up the columns and values that they name."""

    def __init__(self, tokens: list[Token], terms: Terms) -> None:
        self._tokens = tokens
        self._terms = terms
        self._position = 0
        self._depth = 0

    def whole(self) -> Formula:
        formula = self._implication()
        if self._next.kind != "end":
            self._fail("'and', 'or', '=>' or the end of the rule")
        return formula

    def _implication(self) -> Formula:
        began_with_if = self._take("if")
        premise = self._disjunction()
        if began_with_if:
            self._take(",")  # as in "if a, then b"
        if self._take("=>", "then"):
            return implies(premise, self._nested(self._implication))
        if began_with_if:
            self._fail("'then'")
        return premise

    def _disjunction(self) -> Formula:
        parts = [self._conjunction()]
        while self._take("or"):
            parts.append(self._conjunction())
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def _conjunction(self) -> Formula:
        parts = [self._factor()]
        while self._take("and"):
            parts.append(self._factor())
        return parts[0] if len(parts) == 1 else And(tuple(parts))

    def _factor(self) -> Formula:
        if self._take("not"):
            return Not(self._nested(self._factor))
        if not self._take("("):
            return self._test()
        inner = self._nested(self._implication)
        if not self._take(")"):
            self._fail("')'")
        return inner

    def _test(self) -> Formula:
        left = self._operand("a column")
        said_is = self._take("is")
        negated = self._take("not")
        if self._take("in"):
            test = self._terms.among(left, self._set())
        elif self._take("between"):
            test = self._range(left)
        elif said_is:
            test = self._missing_or_equal(left)
        elif negated:
            self._fail("'in' or 'between'")
        else:
            test = self._comparisons(left)
        return Not(test) if negated else test

    def _range(self, column: Token) -> Formula:
        at_least = self._terms.compare(column, ">=", self._operand("a value"))
        if not self._take("and"):
            self._fail("'and'")
        at_most = self._terms.compare(column, "<=", self._operand("a value"))
        return And((at_least, at_most))

    def _missing_or_equal(self, column: Token) -> Formula:
        right = self._operand("'missing' or a value")
        if right.kind == "word" and means_missing(right):
            return self._terms.missing(column)
        return self._terms.compare(column, "=", right)

    def _comparisons(self, left: Token) -> Formula:
        """One comparison, or a chain such as `18 <= age <= 65`."""
        parts = []
        while operator := self._take(*COMPARISONS, "!="):
            right = self._operand("a value or a column")
            parts.append(self._terms.compare(left, operator, right))
            left = right
        if not parts:
            self._fail(f"a comparison after {left.typed!r} (=, !=, <, <=, >, >=, in, is missing)")
        return parts[0] if len(parts) == 1 else And(tuple(parts))

    def _set(self) -> list[Token]:
        opening = self._take(*_CLOSING_BRACKET)
        if opening is None:
            self._fail("a set such as [a, b]")
        closing = _CLOSING_BRACKET[opening]
        values = [self._operand("a value")]
        # The last value may be followed by a comma.
        while self._take(",") and not self._next_is(closing):
            values.append(self._operand("a value"))
        if not self._take(closing):
            self._fail(f"',' or {closing!r}")
        return values

    def _nested(self, read: Callable[[], Formula]) -> Formula:
        """Reads one level deeper. The limit keeps this parser, and all that walks a formula, within Python's stack."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConfigError(f"{self._terms.place} is nested more than {MAX_DEPTH} deep. Split it into several rules.")
        formula = read()
        self._depth -= 1
        return formula

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _next_is(self, *signs: str) -> bool:
        return self._next.kind == "sign" and self._next.text in signs

    def _advance(self) -> Token:
        token = self._next
        self._position += 1
        return token

    def _take(self, *signs: str) -> str | None:
        """Consumes and returns the next token if it is one of these signs."""
        return self._advance().text if self._next_is(*signs) else None

    def _operand(self, expected: str) -> Token:
        """Consumes a column or a value."""
        if self._next.kind in ("sign", "end"):
            self._fail(expected)
        return self._advance()

    def _fail(self, expected: str) -> NoReturn:
        found = "the rule ends" if self._next.kind == "end" else f"found {self._next.typed!r}"
        raise ConfigError(
            f"{self._terms.place}: expected {expected}, but {found}. "
            "A rule reads like: a = x and b > 3 => c in [y, z]. "
            "Put names and values that hold signs or keywords in quotes."
        )
