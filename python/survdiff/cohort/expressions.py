"""One expression of a formula as factors from a closed list. Nothing here evaluates a string."""

import ast
import math
import re
from collections import Counter
from dataclasses import replace

from survdiff.columns.codecs import Codec
from survdiff.survival.splines import Spline
from survdiff.survival.terms import Factor

ALIAS = re.compile(r"\bcolumn_(\d+)\b")
_LOG_SHIFTS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "log1p": 1.0}
_LOG_BASES = {"log2": 2.0, "log10": 10.0}
MOST_SPLINE_COLUMNS = 30  # far more than an analysis uses, so more is a slip


class OutsideTheListError(Exception):
    pass


def factors_of(node: ast.expr, codecs: list[Codec]) -> list[Factor]:
    """Constant multiples are dropped: they rescale a coefficient and leave the model as it is."""
    match node:
        case ast.Name():
            return [bare_column(_column(node), codecs)]
        case ast.Call(ast.Name("factor" | "C"), [column], []):
            return [Factor("factor", _column(column))]
        case ast.Call(ast.Name("strata"), columns, []):
            return [Factor("strata", _column(column)) for column in columns]
        case ast.Call(ast.Name("ns" | "bs" as name), [inner, *arguments], keywords):
            factor, slope, offset = _rescaled(inner, codecs)
            spline = _spline(name == "ns", arguments, keywords)
            knots, boundary = (
                tuple(sorted((knot - offset) / slope for knot in own))
                for own in (spline.knots, spline.boundary)
            )
            return [replace(factor, spline=replace(spline, knots=knots, boundary=boundary))]
        case ast.Call(ast.Name("I"), [inner], []):
            return factors_of(inner, codecs)
        case ast.Call(ast.Name(name), [inner], []) if name in _LOG_SHIFTS:
            shifted = _shifted(inner, codecs)
            return [replace(shifted, kind="log", shift=shifted.shift + _LOG_SHIFTS[name])]
        case ast.Call(ast.Name("sqrt"), [inner], []):
            return [replace(_shifted(inner, codecs), value=0.5)]
        case ast.BinOp(left, ast.Pow(), right):
            return [replace(_shifted(left, codecs), value=_number(right))]
        case ast.BinOp(inner, ast.Mult() | ast.Div(), ast.Constant()) | ast.BinOp(
            ast.Constant(), ast.Mult(), inner
        ):
            return factors_of(inner, codecs)
        case ast.BinOp(left, ast.Mult(), right):
            return factors_of(left, codecs) + factors_of(right, codecs)
    return [_shifted(node, codecs)]


def _rescaled(node: ast.expr, codecs: list[Codec]) -> tuple[Factor, float, float]:
    """The expression as a factor, times a slope, plus an offset. A spline's knots are in those units."""
    match node:
        case ast.Call(ast.Name("I"), [inner], []):
            return _rescaled(inner, codecs)
        case ast.Call(ast.Name(name), [inner], []) if name in _LOG_SHIFTS:
            factor, slope = _multiple(inner, codecs, _LOG_SHIFTS[name])
            unit = math.log(_LOG_BASES.get(name, math.e))
            return replace(factor, kind="log"), 1 / unit, math.log(slope) / unit
        case ast.Call(ast.Name("sqrt"), [inner], []):
            return _rescaled(ast.BinOp(inner, ast.Pow(), ast.Constant(0.5)), codecs)
        case ast.BinOp(inner, ast.Pow(), power):
            factor, slope = _multiple(inner, codecs)
            return replace(factor, value=_number(power)), slope ** _number(power), 0.0
        case ast.UnaryOp(ast.USub(), inner):
            return _rescaled(ast.BinOp(inner, ast.Mult(), ast.Constant(-1)), codecs)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            reverse = not ALIAS.search(ast.unparse(left))
            inner, number = (right, _number(left)) if reverse else (left, _number(right))
            factor, slope, offset = _rescaled(inner, codecs)
            match operator:
                case ast.Add():
                    return factor, slope, offset + number
                case ast.Sub():
                    return (factor, -slope, number - offset) if reverse else (factor, slope, offset - number)
                case ast.Mult() if number:
                    return factor, slope * number, offset * number
                case ast.Div() if number and not reverse:
                    return factor, slope / number, offset / number
    return _shifted(node, codecs), 1.0, 0.0


def _multiple(node: ast.expr, codecs: list[Codec], added: float = 0.0) -> tuple[Factor, float]:
    """The expression plus `added`, as a positive multiple of a shifted column."""
    factor, slope, offset = _rescaled(node, codecs)
    if factor != Factor("power", factor.column) or slope <= 0:
        raise OutsideTheListError
    return replace(factor, shift=(offset + added) / slope), slope


def _spline(natural: bool, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Spline:
    given = dict(zip(["df", "knots", "degree"], arguments, strict=False)) | {
        str(each.arg): each.value for each in keywords
    }
    if (
        given.keys() - {"df", "knots", "Boundary_knots", *([] if natural else ["degree"])}
        or len(arguments) > 3
    ):
        raise OutsideTheListError
    degree = int(_number(given["degree"])) if "degree" in given else 3
    knots, boundary = (_numbers(given[name]) if name in given else () for name in ("knots", "Boundary_knots"))
    inner = len(knots)
    if "df" in given and not knots:
        inner = max(int(_number(given["df"])) - (1 if natural else degree), 0)
    if not (1 <= degree <= 5 and inner <= MOST_SPLINE_COLUMNS and len(boundary) in (0, 2)):
        raise OutsideTheListError
    return Spline(natural, degree, inner, knots, boundary)


def _numbers(node: ast.expr) -> tuple[float, ...]:
    match node:
        case ast.Call(ast.Name("c"), items, []) | ast.List(items) | ast.Tuple(items):
            return tuple(sorted(map(_number, items)))
    return (_number(node),)


def merged(factors: list[Factor]) -> tuple[Factor, ...]:
    """x * x is x^2. Any other repeated factor is outside the list."""
    powers = Counter(factors)
    if any(count > 1 and (factor.kind != "power" or factor.spline) for factor, count in powers.items()):
        raise OutsideTheListError
    return tuple(replace(factor, value=factor.value * count) for factor, count in powers.items())


def _shifted(node: ast.expr, codecs: list[Codec]) -> Factor:
    match node:
        case ast.BinOp(column, ast.Add() | ast.Sub() as sign, shift):
            inner, amount = _shifted(column, codecs), _number(shift)
            return replace(inner, shift=inner.shift + (amount if isinstance(sign, ast.Add) else -amount))
    if codecs[_column(node)].kind != "number":
        raise OutsideTheListError
    return Factor("power", _column(node))


def bare_column(column: int, codecs: list[Codec]) -> Factor:
    return Factor("factor" if codecs[column].kind == "label" else "power", column)


def _column(node: ast.expr) -> int:
    if isinstance(node, ast.Name) and (alias := ALIAS.fullmatch(node.id)):
        return int(alias[1])
    raise OutsideTheListError


def _number(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
    raise OutsideTheListError
