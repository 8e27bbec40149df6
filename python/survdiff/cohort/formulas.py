"""The right side of a Cox formula, as data from a closed list. Nothing here evaluates a string."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from formulaic import Formula
from formulaic.errors import FormulaicError

from survdiff.cohort.roles import as_list, require_column
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.survival.terms import Factor, Term
from survdiff.wording import listing

_NAME = re.compile(
    r"""`(?P<quoted>(?:\\.|[^`\\])+)` | "[^"]*" | '[^']*'
    | (?<![\w.]) (?P<bare>(?:[^\W\d]|\.)[\w.]*) (?P<call>\s*(?:\(|=(?!=)|::))?""",
    re.VERBOSE,
)
_NAMESPACE = re.compile(r"(?<![\w.`])(survival::|stats::|base::|(np|numpy)\.(?=\w+\()|as\.(?=factor\())")
_ALIAS = re.compile(r"\bcolumn_(\d+)\b")
_LOG_SHIFTS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "log1p": 1.0}


class _OutsideTheListError(Exception):
    pass


def main_effect(column: int, codecs: list[Codec]) -> Term:
    return Term(str(codecs[column].name), (_bare_column(column, codecs),))


def read_terms(
    preserve: str | Sequence[str] | None, codecs: list[Codec], outcome: list[int], argument: str = "preserve"
) -> tuple[list[Term], list[str]]:
    """The terms to preserve, and the labels of those that were replaced by main effects."""
    covariates = [column for column in range(len(codecs)) if column not in outcome]
    if preserve is None:
        return [main_effect(column, codecs) for column in covariates], []

    terms: dict[frozenset[Factor], Term] = {}
    replaced, asked = [], set()
    for text in map(str, as_list(preserve)):
        for expressions in _split(text, codecs, covariates, argument):
            label = _ALIAS.sub(lambda alias: str(codecs[int(alias[1])].name), ":".join(expressions))
            label = label.replace(" ** ", "^").replace("**", "^")
            columns = [int(number) for number in _ALIAS.findall(" ".join(expressions))]
            try:
                factors = [
                    f for part in expressions for f in _factors(ast.parse(part, mode="eval").body, codecs)
                ]
                if not factors or not set(columns) <= set(covariates):
                    raise _OutsideTheListError
                found = [Term(label, _merged(factors))]
                asked.add(frozenset(found[0].factors))
            except (_OutsideTheListError, SyntaxError):
                replaced.append(label)
                found = [main_effect(column, codecs) for column in columns if column in covariates]
            for term in found:
                terms.setdefault(frozenset(term.factors), term)
    if replaced:
        verb = "preserve" if argument == "preserve" else "compare"
        warn(
            f"SurvDiff cannot {verb} {listing(replaced)}, and uses the main effects of its covariates "
            "instead. It knows columns, factor, log, sqrt, powers, products and strata; add anything else "
            "to the table as a column."
        )
    # Beside a column's levels, a main effect that nobody asked for could only be collinear.
    for column in {f.column for factors in terms if len(factors) == 1 for f in factors if f.kind == "factor"}:
        if (linear := frozenset([Factor("power", column)])) not in asked:
            terms.pop(linear, None)
    return list(terms.values()), replaced


def _split(text: str, codecs: list[Codec], covariates: list[int], argument: str) -> list[list[str]]:
    """Each term's expressions, with column j written `column_j` so that any name parses."""
    position = {str(codec.name): column for column, codec in enumerate(codecs)}
    if text in position:
        return [[f"column_{position[text]}"]]
    unknown = []

    def alias(match: re.Match[str]) -> str:
        name = None if match["call"] else match["bare"]
        if match["quoted"]:
            name = (
                match["quoted"] if match["quoted"] in position else re.sub(r"\\(.)", r"\1", match["quoted"])
            )
        if name == ".":
            return f"({' + '.join(f'column_{column}' for column in covariates) or 1})"
        if name is not None and name not in position:
            unknown.append(name)
        return f"column_{position[name]}" if name in position else match[0]

    aliased = _NAME.sub(alias, _NAMESPACE.sub("", text)).replace("^", "**").strip().removeprefix("~")
    if "~" in aliased:
        raise DataError(
            f"{argument} takes only the right side of a formula, not {text!r}. Drop what is before ~."
        )
    try:
        parsed = [[factor.expr for factor in term.factors] for term in Formula(aliased)]
    except (FormulaicError, SyntaxError, AttributeError) as error:
        # R's own syntax inside a call, such as %in%, makes a term outside the list and not a mistake.
        if re.fullmatch(r"[\w.:]+\(.*\)[\w:]*", aliased) and aliased.count("(") == aliased.count(")"):
            return [[aliased]]
        raise DataError(
            f"{argument} is not a formula: {text!r}. Write it as in 'age + arm * sex'."
        ) from error
    for name in unknown:
        # A name inside a call that has a column beside it is an argument, such as TRUE.
        if any(name in part and not _ALIAS.search(part) for term in parsed for part in term):
            require_column(name, list(position), argument)
    return [term for term in parsed if term != ["1"]]


def _factors(node: ast.expr, codecs: list[Codec]) -> list[Factor]:
    """Constant multiples are dropped: they rescale a coefficient and leave the model as it is."""
    match node:
        case ast.Name():
            return [_bare_column(_column(node), codecs)]
        case ast.Call(ast.Name("factor" | "C"), [column], []):
            return [Factor("factor", _column(column))]
        case ast.Call(ast.Name("strata"), columns, []):
            return [Factor("strata", _column(column)) for column in columns]
        case ast.Call(ast.Name("I"), [inner], []):
            return _factors(inner, codecs)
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
            return _factors(inner, codecs)
        case ast.BinOp(left, ast.Mult(), right):
            return _factors(left, codecs) + _factors(right, codecs)
    return [_shifted(node, codecs)]


def _merged(factors: list[Factor]) -> tuple[Factor, ...]:
    """x * x is x^2. Any other repeated factor is outside the list."""
    powers = Counter(factors)
    if any(count > 1 and factor.kind != "power" for factor, count in powers.items()):
        raise _OutsideTheListError
    return tuple(replace(factor, value=factor.value * count) for factor, count in powers.items())


def _shifted(node: ast.expr, codecs: list[Codec]) -> Factor:
    match node:
        case ast.BinOp(column, ast.Add() | ast.Sub() as sign, shift):
            inner, amount = _shifted(column, codecs), _number(shift)
            return replace(inner, shift=inner.shift + (amount if isinstance(sign, ast.Add) else -amount))
    if codecs[_column(node)].kind != "number":
        raise _OutsideTheListError
    return Factor("power", _column(node))


def _bare_column(column: int, codecs: list[Codec]) -> Factor:
    return Factor("factor" if codecs[column].kind == "label" else "power", column)


def _column(node: ast.expr) -> int:
    if isinstance(node, ast.Name) and (alias := _ALIAS.fullmatch(node.id)):
        return int(alias[1])
    raise _OutsideTheListError


def _number(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
    raise _OutsideTheListError
