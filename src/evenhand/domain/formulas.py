"""Arithmetic on columns, such as "pay / age". A formula is parsed into a tree of known operations, and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from evenhand.errors import ConfigError, did_you_mean
from evenhand.numerics.arrays import Array

_LONGEST = 400  # characters, which also bounds the depth of the tree
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|`(?P<quoted>(?:[^`]|``)+)`|(?P<number>\.?\d[\w.]*)"""
    r"""|(?P<function>[^\W\d][\w.]*(?=\s*\())|(?P<name>[^\W\d]\w*)|(?P<power>\^)"""
)
_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "min": np.minimum,
    "max": np.maximum,
}
_ARGUMENT_COUNTS = {name: function.nin for name, function in _FUNCTIONS.items()} | {"fill": 2}


def _filled(values: Array, filler: Array) -> Array:
    return np.where(np.isfinite(values), values, filler)


_OPERATIONS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
    "round to": lambda values, places: np.asarray(values).round(int(places)),
    "fill": _filled,
    **_FUNCTIONS,
}
_ALLOWED = f"Use numbers, columns, + - * / // % **, comparisons, and the functions {', '.join(_ARGUMENT_COUNTS)}."


class Term(NamedTuple):
    """A column's number or, with `equals`, 1 where the column holds that text and 0 elsewhere."""

    column: str
    equals: str | None = None


class _Step(NamedTuple):
    operation: str
    operands: tuple[_Node, ...]


_Node: TypeAlias = float | Term | _Step


@dataclass(frozen=True)
class Formula:
    """Its methods take the values of its `terms`, as arrays that broadcast against each other."""

    text: str
    terms: tuple[Term, ...]
    _root: _Node

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in self.terms))

    def evaluate(self, values: Mapping[Term, Array]) -> Array:
        """NaN where a term is missing, and where the arithmetic has no finite result."""
        with np.errstate(all="ignore"):
            result = _evaluate(self._root, values)
        return np.where(np.isfinite(result), result, np.nan)

    def why_undefined(self, values: Mapping[Term, Array]) -> str:
        """For one row on which `evaluate` fails, what the formula does there, such as "divides by zero"."""
        with np.errstate(all="ignore"):
            return _first_failure(self._root, values) or "has no finite value"


def _evaluate(node: _Node, values: Mapping[Term, Array]) -> Array:
    if isinstance(node, Term):
        return values[node]
    if not isinstance(node, _Step):
        return np.asarray(node)
    operands = [_evaluate(operand, values) for operand in node.operands]
    if node.operation not in _COMPARISONS:
        return _OPERATIONS[node.operation](*operands)
    left, right = operands
    return np.where(np.isnan(left) | np.isnan(right), np.nan, _COMPARISONS[node.operation](left, right))


def _first_failure(node: _Node, values: Mapping[Term, Array]) -> str | None:
    if not isinstance(node, _Step) or np.isfinite(_evaluate(node, values)).all():
        return None
    for operand in node.operands:
        if failure := _first_failure(operand, values):
            return failure
    operands = [_evaluate(operand, values).item() for operand in node.operands]
    divisor = operands[0] if node.operation == "**" else operands[-1]
    if node.operation in ("/", "//", "%", "**") and divisor == 0:
        return "divides by zero"
    if node.operation.startswith("log"):
        return "takes the logarithm of zero or of a negative number"
    if node.operation in ("sqrt", "**") and operands[0] < 0:
        return "takes a root of a negative number"
    return "gives a number that is too large"


def quoted(name: str) -> str:
    """A column's name as a formula has to spell it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else "`" + name.replace("`", "``") + "`"


def parse_formula(text: str, place: str) -> Formula:
    """`place` names the option, for error messages."""
    if len(text) > _LONGEST:
        raise ConfigError(f"{place}: the formula has over {_LONGEST} characters. Put such code in `prepare` instead.")
    return _Parser(text, place).formula()


class _Parser:
    """Python's parser does the grammar. Each column is given a stand-in first, since its name may be any text."""

    def __init__(self, text: str, place: str) -> None:
        self._text = text
        self._place = place
        self._columns: dict[str, str] = {}  # by stand-in
        self._terms: list[Term] = []

    def formula(self) -> Formula:
        source = _TOKEN.sub(self._with_stand_in, self._text).strip()
        if "#" in re.sub(r""""[^"]*"|'[^']*'""", "", source):  # Python would drop the rest as a comment
            raise self._error("holds a #", _ALLOWED)
        try:
            tree = ast.parse(source, mode="eval")
        except (SyntaxError, ValueError) as error:
            reason = getattr(error, "msg", str(error)).partition(".")[0]
            remedy = "Check its signs and brackets, and put a column name with spaces or signs in `backticks`."
            raise self._error(f"cannot be read ({reason})", remedy) from None
        root = self._node(tree.body)
        return Formula(self._text, tuple(dict.fromkeys(self._terms)), root)

    def _with_stand_in(self, token: re.Match[str]) -> str:
        if token["power"]:
            return "**"
        if token["function"] and token["function"] not in _ARGUMENT_COUNTS:
            raise self._error(
                f"calls {token['function']!r}, which is unknown", did_you_mean(token[0], _ARGUMENT_COUNTS)
            )
        if not token["name"] and not token["quoted"]:
            return token[0]
        stand_in = f"column{len(self._columns)}"
        self._columns[stand_in] = token["name"] or token["quoted"].replace("``", "`")
        return f" {stand_in} "

    def _node(self, node: ast.expr) -> _Node:
        match node:
            case ast.Constant(int() | float() as number):
                return float(str(number))  # by way of text, an integer that is too large becomes infinity
            case ast.Name(name) if name in self._columns:
                return self._term(name)
            case ast.UnaryOp(ast.USub(), operand):
                return _Step("*", (-1.0, self._node(operand)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._node(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return _Step(_SIGNS[type(sign)], (self._node(left), self._node(right)))
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as sign], [ast.Constant(str() as value)]):
                return _Step(_SIGNS[type(sign)], (self._term(name, value), 1.0))
            case ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
                return _Step(_SIGNS[type(sign)], (self._node(left), self._node(right)))
            case ast.Call(ast.Name("round"), [operand, places], []):
                return _Step("round to", (self._node(operand), self._places(places)))
            case ast.Call(ast.Name(name), operands, []) if name in _ARGUMENT_COUNTS:
                if len(operands) != _ARGUMENT_COUNTS[name]:
                    raise self._error(f"gives {name} {len(operands)} values", f"It takes {_ARGUMENT_COUNTS[name]}.")
                return _Step(name, tuple(map(self._node, operands)))
        raise self._error("holds something that is not arithmetic", _ALLOWED)

    def _places(self, node: ast.expr) -> float:
        if not re.fullmatch(r"-?\d\d?", ast.unparse(node)):
            raise self._error("rounds to no fixed number of places", "Give a small whole number, as in round(x, 2).")
        return float(ast.unparse(node))

    def _term(self, stand_in: str, equals: str | None = None) -> Term:
        self._terms.append(Term(self._columns[stand_in], equals))
        return self._terms[-1]

    def _error(self, problem: str, remedy: str) -> ConfigError:
        return ConfigError(f"{self._place}: the formula {self._text!r} {problem}. {remedy}")
