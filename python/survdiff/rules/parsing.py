"""From the text of a declared rule to its nodes, by a closed list of syntax. No text is ever evaluated."""

import ast
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from survdiff.cohort.frame import Frame
from survdiff.cohort.roles import Declared, require_column
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.columns.labels import spelling
from survdiff.errors import DataError
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.arithmetic import MOST_NODES, Node, columns_of
from survdiff.rules.requirements import Requirement
from survdiff.rules.rule import unit_of
from survdiff.wording import either, listing, literal

MOST_CHARACTERS = 10_000  # room for a long list of labels, and too little to exhaust Python's parser

_TOKENS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|(&&?|\|\|?|~|\n)""")
# As in pandas' query, these bind as the words do, so `a > 1 & b > 1` means what it seems to.
_WORDS = {"&": " and ", "|": " or ", "~": " not ", "\n": " "}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
_OF_DATES = {("date", "-", "date"): "number", ("number", "+", "date"): "date"}
_OF_DATES |= {("date", sign, "number"): "date" for sign in "+-"}

Levels = Sequence[list[float] | None]


class Value(NamedTuple):
    kind: str  # truth, number, date, label or text; durations are numbers of days, and dates count days
    nodes: tuple[Node, ...]
    column: int | None = None  # if it is a bare one
    constant: Any = None


def read_requirements(
    declared: list[Declared], frame: Frame, levels: Levels | None = None
) -> list[Requirement]:
    """With `levels`, the frame's rare labels have been withheld."""
    return [_Reader(each, frame, levels).requirement() for each in declared]


def names_in(declared: Declared) -> set[str]:
    """Those of its columns, each as a `plain_name`."""
    return _Reader(declared, Frame([], [], [], []), None).names()


def plain_name(name: Any) -> str:
    """Python's parser rewrites some letters of a bare name, such as the micro sign."""
    return unicodedata.normalize("NFKC", str(name))


def _joined(kind: str, operation: str, *operands: Value, numbers: Sequence[float] = ()) -> Value:
    nodes = [node for each in operands for node in each.nodes]
    if len(nodes) >= MOST_NODES - 2:
        raise RecursionError
    return Value(kind, (*nodes, Node(operation, None, tuple(map(float, numbers)))))


def _number(number: float, kind: str = "number") -> Value:
    return _joined(kind, "number", numbers=[number])._replace(constant=number)


def _folded(kind: str, operation: str, operands: list[Value]) -> Value:
    result = operands[0]
    for each in operands[1:]:
        result = _joined(kind, operation, result, each)
    return result


class _Reader:
    def __init__(self, declared: Declared, frame: Frame, levels: Levels | None) -> None:
        self.declared, self.frame, self.codecs, self.levels = declared, frame, frame.codecs, levels
        self.quoted: dict[str, str] = {}

    def refuse(self, cause: str) -> NoReturn:
        text = self.declared.text
        raise DataError(f"The rule `{text[:200]}{'...' * (len(text) > 200)}` in require {cause}")

    def requirement(self) -> Requirement:
        with self.parsed() as tree:
            nodes = self.truth(tree).nodes
        if not columns_of(nodes):
            self.refuse("names no column. Write a column's name bare or in backticks, and not in quotes.")
        return Requirement(self.declared.text, nodes)

    def names(self) -> set[str]:
        with self.parsed() as tree:
            nodes = list(ast.walk(tree))
            inner = {each.func for each in nodes if isinstance(each, ast.Call)}
            inner |= {each.value for each in nodes if isinstance(each, ast.Attribute)}
            named = (each for each in nodes if isinstance(each, ast.Name | ast.Attribute))
            return {plain_name(self.shown(each)) for each in named if each not in inner}

    @contextmanager
    def parsed(self) -> Iterator[ast.expr]:
        try:
            if len(self.declared.code) > MOST_CHARACTERS:
                raise RecursionError
            yield ast.parse(_TOKENS.sub(self._as_python, self.declared.code).strip(), mode="eval").body
        except SyntaxError:
            self.refuse(
                "cannot be read. Write a condition such as `a == 0 or b < 55`, with == for equality, and "
                "backticks around a column's name if it has spaces or signs."
            )
        except (RecursionError, MemoryError, OverflowError):
            self.refuse("is too long. Split it into several rules.")

    def _as_python(self, token: re.Match[str]) -> str:
        text, name, sign = token.groups()
        if name is None:
            return text or _WORDS[sign[0]]
        self.quoted[alias := f"_quoted_{len(self.quoted)}_"] = name
        return f" {alias} "

    def shown(self, node: ast.expr) -> str:
        return re.sub(r"_quoted_\d+_", lambda alias: self.quoted.get(alias[0], alias[0]), ast.unparse(node))

    def truth(self, node: ast.expr) -> Value:
        if (value := self.read(node)).kind != "truth":
            self.refuse(f"needs true or false where it has `{self.shown(node)}`. Compare that with a value.")
        return value

    def number(self, node: ast.expr) -> Value:
        if (value := self.read(node)).kind not in ("number", "truth"):
            self.refuse(f"needs a number where it has the {value.kind} `{self.shown(node)}`. Use a number.")
        return value

    def read(self, node: ast.expr) -> Value:
        match node:
            case ast.Name() | ast.Attribute():
                return self.column(node)
            case ast.Constant(bool() as flag):
                return _number(flag, "truth")
            case ast.Constant(int() | float() as number) if math.isfinite(number):
                return _number(number)
            case ast.Constant(str() as text):
                return Value("text", (), constant=text)
            case ast.UnaryOp(ast.Not(), inner):
                return _joined("truth", "not", self.truth(inner))
            case ast.UnaryOp(ast.UAdd(), inner):
                return self.number(inner)
            case ast.UnaryOp(ast.USub(), inner):
                value = self.number(inner)
                return (
                    _joined("number", "negative", value)
                    if value.constant is None
                    else _number(-value.constant)
                )
            case ast.BoolOp(word, parts):
                return _folded("truth", type(word).__name__.lower(), [*map(self.truth, parts)])
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return self.arithmetic(node, _SIGNS[type(sign)], self.read(left), self.read(right))
            case ast.Compare(first, relations, rest):
                links = zip([first, *rest], relations, rest, strict=False)
                return _folded("truth", "and", [self.comparison(*link) for link in links])
            case ast.IfExp(test, body, otherwise):
                kind, options = self.alike(node, [body, otherwise])
                return _joined(kind, "if", self.truth(test), *options)
            case ast.Call(ast.Name("isna" | "notna" as name), [ast.Name() | ast.Attribute() as inner], []):
                missing = Value("truth", (Node("missing", self.column(inner).column),))
                return missing if name == "isna" else _joined("truth", "not", missing)
            case ast.Call(ast.Name("abs" | "log" | "sqrt" | "exp" | "floor" | "round" as name), [inner], []):
                return _joined("number", name, self.number(inner))
            case ast.Call(ast.Name("round"), [inner, ast.Constant(int() as digits)], []) if digits < 16:
                scaled = _joined("number", "*", self.number(inner), scale := _number(10.0**digits))
                return _joined("number", "/", _joined("number", "round", scaled), scale)
            case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as parts, []):
                kind, options = self.alike(node, parts)
                return _folded(kind, name, options)
        return self.unsupported(node)

    def unsupported(self, node: ast.expr) -> NoReturn:
        allowed = either(
            python="and, or, not, in, + - * / **, abs, log, sqrt, exp, floor, round, min, max, isna, notna",
            r="&, |, !, %in%, if, + - * / ^, abs, log, sqrt, exp, floor, round, pmin, pmax and is.na",
        )
        self.refuse(f"has `{self.shown(node)}`, which a rule cannot hold. Use comparisons, {allowed}.")

    def column(self, node: ast.expr) -> Value:
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name):
            self.unsupported(node)
        names = {plain_name(name): name for name in self.frame.names}
        name = (names | {str(name): name for name in self.frame.names}).get(
            written := self.shown(node), written
        )
        require_column(name, self.frame.names, f"the rule `{self.declared.text}` in require")
        learnt = [codec.name for codec in self.codecs]
        if name not in learnt:
            self.refuse(f"names {name!r}, an identifier, which gets fresh values. Leave it out of the rule.")
        codec = self.codecs[j := learnt.index(name)]
        value = Value(
            codec.kind.replace("duration", "number"), (Node("column", j, (float(unit_of(codec)),)),)
        )
        if codec.kind == "label" and all(isinstance(label, bool) for label in codec.labels):
            value = _joined("truth", "recode", value, numbers=[*codec.labels, 0])
        return value._replace(column=j)

    def arithmetic(self, node: ast.expr, sign: str, left: Value, right: Value) -> Value:
        if sign == "-":
            left, right = self.as_date(left, right), self.as_date(right, left)
        first, second = (each.kind.replace("truth", "number") for each in (left, right))
        kind = "number" if first == second == "number" else _OF_DATES.get((first, sign, second))
        if kind is None:
            self.refuse(
                f"has `{self.shown(node)}`, which is a {first} {sign} a {second}. Arithmetic takes numbers, "
                "a date and a number of days, or the difference of two dates."
            )
        self.check_zones(left, right)
        return _joined(kind, sign, left, right)

    def alike(self, node: ast.expr, parts: list[ast.expr]) -> tuple[str, list[Value]]:
        values = [*map(self.read, parts)]
        dated = next((each for each in values if each.kind == "date"), values[0])
        values = [self.as_date(each, dated) for each in values]
        kinds = {each.kind for each in values}
        if not (kinds <= {"truth", "number"} or kinds == {"date"}):
            self.refuse(f"chooses among unlike values in `{self.shown(node)}`. Use all numbers or all dates.")
        return kinds.pop() if len(kinds) == 1 else "number", values

    def dates_in(self, *values: Value) -> list[Codec]:
        own = [self.codecs[j] for each in values if each.kind == "date" for j in columns_of(each.nodes)]
        return [codec for codec in own if codec.kind == "date"]

    def check_zones(self, *values: Value) -> None:
        if len({codec.zone for codec in self.dates_in(*values)}) > 1:
            self.refuse("mixes dates of different time zones. Convert them to one.")

    def as_date(self, value: Value, beside: Value) -> Value:
        """Text beside a date is one too."""
        if value.kind != "text" or beside.kind != "date":
            return value
        moment = pd.to_datetime(value.constant, format="ISO8601", errors="coerce")
        if not _ISO_DATE.fullmatch(value.constant) or pd.isna(moment):
            self.refuse(f"sets a date against {literal(value.constant)}. Write a date as '2020-03-01'.")
        return _number(self.dates_in(beside)[0].encode(pd.Series([moment]))[0] / SECONDS_A_DAY, "date")

    def comparison(self, first: ast.expr, relation: ast.cmpop, second: ast.expr) -> Value:
        left = self.read(first)
        if isinstance(relation, ast.In | ast.NotIn):
            if not (isinstance(second, ast.List | ast.Tuple | ast.Set) and second.elts):
                self.refuse(f"looks in `{self.shown(second)}`, which is no list of values. Write them out.")
            pairs = [self.comparable(left, self.read(each), "==") for each in second.elts]
            if left.column is not None and all(each.constant is not None for _, each in pairs):
                found = _joined("truth", "among", left, numbers=[each.constant for _, each in pairs])
            else:
                found = _folded("truth", "or", [_joined("truth", "==", *pair) for pair in pairs])
            return found if isinstance(relation, ast.In) else _joined("truth", "not", found)
        if type(relation) not in _RELATIONS:
            self.unsupported(ast.Compare(first, [relation], [second]))
        sign = _RELATIONS[type(relation)]
        return _joined("truth", sign, *self.comparable(left, self.read(second), sign))

    def comparable(self, left: Value, right: Value, sign: str) -> tuple[Value, Value]:
        if left.constant is not None and right.constant is None:
            right, left = self.comparable(right, left, sign)
            return left, right
        if left.kind == "label" and left.column is not None:
            return left, self.as_label(right, left.column, sign)
        right, dates = self.as_date(right, left), self.dates_in(left)
        digits = len(str(int(right.constant))) if right.kind == "number" and right.constant else 0
        if dates and dates[0].digits == digits:
            right = _number(dates[0].encode(pd.Series([right.constant]))[0] / SECONDS_A_DAY, "date")
        if not ({left.kind, right.kind} <= {"number", "truth"} or left.kind == right.kind == "date"):
            self.refuse(
                f"compares a {left.kind} with a {right.kind}. Compare like with like, and write a column's "
                "name without quotes."
            )
        self.check_zones(left, right)
        return left, right

    def as_label(self, value: Value, j: int, sign: str) -> Value:
        """In the codes of column `j`."""
        codec, by_order = self.codecs[j], sign not in ("==", "!=")
        if by_order and not codec.ordered:
            self.refuse(
                f"has {sign} for column {codec.name!r}, whose labels have no order. List the labels with "
                + either(
                    python="in, or make it an ordered categorical.", r="%in%, or make it an ordered factor."
                )
            )
        if value.kind == "label" and value.column is not None:
            other = self.codecs[value.column]
            if by_order and not (other.ordered and other.labels == codec.labels):
                self.refuse(
                    f"orders {codec.name!r} against {other.name!r}. Give both the same ordered levels."
                )
            position = {label: code for code, label in enumerate(codec.labels)}
            return _joined(
                "label", "recode", value, numbers=[*(position.get(x, -2) for x in other.labels), -2]
            )
        if value.constant is None:
            self.refuse(f"compares the labels of {codec.name!r} with a {value.kind}. Use one of its labels.")
        codes = [code for code, label in enumerate(codec.labels) if label == value.constant]
        if not codes and value.kind != "text":
            codes = list(
                np.flatnonzero([spelling(x) == spelling(value.constant) for x in codec.labels]).tolist()
            )
        if self.levels and (not codes or (codec.grouped and codes[0] not in (self.levels[j] or []))):
            self.refuse(
                f"names the label {literal(value.constant)} of column {codec.name!r}, which fewer than "
                f"{SMALLEST_GROUP} patients have, so it is never generated. Leave it out of the rule."
            )
        if len(codes) != 1:
            self.refuse(
                f"names the label {literal(value.constant)}, which column {codec.name!r} lacks. "
                f"Use one of: {listing(codec.labels)}."
            )
        return _number(codes[0], "label")
