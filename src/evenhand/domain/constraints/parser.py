"""Reads a rule by recursive descent. From loosest to tightest: implication, or, and, not, a test."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from evenhand.domain.constraints.formula import COMPARISONS, And, Formula, Not, Or, implies
from evenhand.domain.constraints.terms import MISSING_WORDS, Terms
from evenhand.domain.constraints.tokens import Token, tokenise
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError

MAX_DEPTH = 32
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


def parse(rule: str, schema: Schema, place: str) -> Formula:
    return _Parser(tokenise(rule, place), Terms(schema, place)).whole()


class _Parser:
    def __init__(self, tokens: list[Token], terms: Terms) -> None:
        self._tokens = tokens
        self._terms = terms
        self._at = self._depth = 0

    def whole(self) -> Formula:
        formula = self._implication()
        if self._next.kind != "end":
            self._expected("'and', 'or', '=>' or the end of the rule")
        return formula

    def _implication(self) -> Formula:
        conditional = self._take("if")
        premise = self._any()
        if conditional:
            self._take(",")
        if self._take("=>", "then"):
            return implies(premise, self._nested(self._implication))
        return self._expected("'then'") if conditional else premise

    def _any(self) -> Formula:
        parts = [self._all()]
        while self._take("or"):
            parts.append(self._all())
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def _all(self) -> Formula:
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
        return inner if self._take(")") else self._expected("')'")

    def _test(self) -> Formula:
        left = self._operand("a column")
        said_is = self._take("is")
        negated = self._take("not")
        if self._take("in"):
            test = self._terms.among(left, self._set())
        elif self._take("between"):
            low = self._terms.compare(left, ">=", self._operand("a value"))
            if not self._take("and"):
                self._expected("'and'")
            test = And((low, self._terms.compare(left, "<=", self._operand("a value"))))
        elif said_is:
            right = self._operand("'missing' or a value")
            absent = right.kind == "word" and right.text.lower() in MISSING_WORDS
            test = self._terms.missing(left) if absent else self._terms.compare(left, "=", right)
        else:
            return self._expected("'in' or 'between'") if negated else self._comparisons(left)
        return Not(test) if negated else test

    def _comparisons(self, left: Token) -> Formula:
        parts = []
        while operator := self._take(*COMPARISONS, "!="):
            right = self._operand("a value or a column")
            parts.append(self._terms.compare(left, operator, right))
            left = right
        if not parts:
            self._expected(f"a comparison after {left.typed!r} (=, !=, <, <=, >, >=, in, is missing)")
        return parts[0] if len(parts) == 1 else And(tuple(parts))

    def _set(self) -> list[Token]:
        closing = _BRACKETS[self._take(*_BRACKETS) or self._expected("a set such as [a, b]")]
        values = [self._operand("a value")]
        while self._take(",") and self._next[:2] != ("sign", closing):
            values.append(self._operand("a value"))
        return values if self._take(closing) else self._expected(f"',' or {closing!r}")

    def _nested(self, part: Callable[[], Formula]) -> Formula:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConfigError(f"{self._terms.place} is nested more than {MAX_DEPTH} deep. Split it into several rules.")
        formula = part()
        self._depth -= 1
        return formula

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _take(self, *signs: str) -> str | None:
        if self._next.kind != "sign" or self._next.text not in signs:
            return None
        self._at += 1
        return self._tokens[self._at - 1].text

    def _operand(self, wanted: str) -> Token:
        if self._next.kind in ("sign", "end"):
            self._expected(wanted)
        self._at += 1
        return self._tokens[self._at - 1]

    def _expected(self, wanted: str) -> NoReturn:
        found = "the rule ends" if self._next.kind == "end" else f"found {self._next.typed!r}"
        raise ConfigError(
            f"{self._terms.place}: expected {wanted}, but {found}. A rule reads like: a = x and b > 3 => c in [y, z]. "
            "Put names and values that hold signs or keywords in quotes."
        )
