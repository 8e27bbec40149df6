"""The right side of a Cox formula, split into terms."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError

from survdiff.cohort.expressions import ALIAS, OutsideTheListError, bare_column, factors_of, merged
from survdiff.cohort.roles import as_list, require_column
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.survival.terms import Factor, Model, Term
from survdiff.wording import listing, literal

_NAME = re.compile(
    r"""`(?P<quoted>(?:\\.|[^`\\])+)` | "[^"]*" | '[^']*'
    | (?<![\w.]) (?P<bare>(?:[^\W\d]|\.)[\w.]*) (?P<call>\s*(?:\(|=(?!=)|::))?""",
    re.VERBOSE,
)
_NAMESPACE = re.compile(
    r"(?<![\w.`])(survival::|stats::|base::|splines::|(np|numpy)\.(?=\w+\()|as\.(?=factor\())"
)
_CLUSTER = re.compile(r"(?<![\w.`])(survival::)?cluster\((`[^`]*`|[^()`])*\)")

Preserve = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None


def main_effect(column: int, codecs: list[Codec]) -> Term:
    return Term(str(codecs[column].name), (bare_column(column, codecs),))


def without_clusters(terms: Any) -> Any:
    """`cluster(id)` changes standard errors only, so the estimates are the same without it."""
    if isinstance(terms, Mapping):
        return {name: without_clusters(as_list(own)) or [] for name, own in terms.items()}
    if isinstance(terms, str):
        return re.sub(r"\s*\+\s*1$", "", _CLUSTER.sub("1", terms))
    return terms and [_CLUSTER.sub("1", term) if isinstance(term, str) else term for term in as_list(terms)]


def read_models(
    preserve: Preserve, codecs: list[Codec], outcome: list[int], *, implied: bool = False
) -> list[Model]:
    """A mapping holds several models by name. `implied` says that R has expanded a `.` already."""
    if not isinstance(preserve, Mapping):
        implied = implied or preserve is None or str(preserve).strip("~ ") == "."
        return [Model("main", *read_terms(preserve, codecs, outcome), implied)]
    return [Model(str(name), *read_terms(terms, codecs, outcome)) for name, terms in preserve.items()]


def read_terms(
    preserve: str | Sequence[str] | None, codecs: list[Codec], outcome: list[int], argument: str = "preserve"
) -> tuple[list[Term], list[str]]:
    """The terms to preserve, and the labels of those that were replaced by main effects."""
    covariates = [column for column in range(len(codecs)) if column not in outcome]
    if preserve is None:
        return [main_effect(column, codecs) for column in covariates], []

    terms: dict[frozenset[Factor], Term] = {}
    replaced, asked = [], set()
    for text in as_list(preserve):
        if isinstance(text, bool) or not pd.api.types.is_hashable(text):
            raise DataError(
                f"{argument} takes the terms of a Cox model, as in 'age + arm * sex', not {literal(text)}."
            )
        for expressions in _split(str(text), codecs, covariates, argument):
            label = ALIAS.sub(lambda alias: str(codecs[int(alias[1])].name), ":".join(expressions))
            label = label.replace(" ** ", "^").replace("**", "^").replace("Boundary_knots", "Boundary.knots")
            columns = [int(number) for number in ALIAS.findall(" ".join(expressions))]
            try:
                factors = [
                    f for part in expressions for f in factors_of(ast.parse(part, mode="eval").body, codecs)
                ]
                if not factors or not set(columns) <= set(covariates):
                    raise OutsideTheListError
                found = [Term(label, merged(factors))]
                asked.add(frozenset(found[0].factors))
            except (OutsideTheListError, SyntaxError):
                replaced.append(label)
                found = [main_effect(column, codecs) for column in columns if column in covariates]
            for term in found:
                terms.setdefault(frozenset(term.factors), term)
    if replaced:
        verb = "preserve" if argument == "preserve" else "compare"
        warn(
            f"SurvDiff cannot {verb} {listing(replaced)}, and uses the main effects of its covariates "
            "instead. It knows columns, factor, log, sqrt, powers, ns, bs, products and strata; add "
            "anything else to the table as a column."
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
    aliased = re.sub(r"\bBoundary\.knots\b", "Boundary_knots", aliased)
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
        if any(name in part and not ALIAS.search(part) for term in parsed for part in term):
            require_column(name, list(position), argument)
    return [term for term in parsed if term != ["1"]]
