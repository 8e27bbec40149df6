"""The variance that a private model adds to each coefficient of a fit. `r-package/R/noise.R` is its twin."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from survdiff.errors import warn
from survdiff.wording import listing

NEARLY_ALL = 0.9  # of a copy's rows; dropping the few that are incomplete is no subgroup analysis

_OUTER_COLON = re.compile(r":(?![^(\[]*[)\]])")
_ORNAMENT = re.compile(r"[\s`]|\w+::|\bnp\.|\bas\.")


def added_variance(
    facts: Mapping[str, Any], names: Sequence[Hashable], fits: Sequence[Any], rows: float
) -> list[float]:
    """For each coefficient, as a share of the real estimate's variance. `facts` describe the model."""
    if facts["epsilon"] is None:
        return [0.0] * len(names)
    models = [model["added_variance"] for model in facts["models"] if "added_variance" in model]
    if not models:
        warn(
            "This private model is not calibrated, so its bias is unknown and the intervals do not hold. "
            "Fit it with the Cox model in preserve."
        )
        return [0.0] * len(names)
    kinds = {_plain(column["name"]): column["kind"] for column in facts["columns"]}
    for added in models:
        terms = [_term_of(str(name), list(added), kinds) for name in names]
        if set(terms) == set(added):
            alike = [each for each in facts["models"] if set(each.get("added_variance", ())) == set(added)]
            if found := dict.fromkeys(each for fit in fits for each in _departures(fit, facts, alike, rows)):
                warn(
                    f"These fits have the terms of a preserved Cox model, but {' and '.join(found)}. A "
                    "private model's bias is then unknown, so the pooling rule does not hold. Fit the model "
                    "as it is in preserve, to whole copies of n_synthetic rows."
                )
            return [added[term] for term in terms]
    warn(
        f"The terms {listing(names)} are not those of a Cox model that this private model preserves. The "
        "intervals allow for its largest noise, but not for its bias, so they may not hold. Fit a model in "
        "preserve, with all of its terms and under their names."
    )
    return [max(max(added.values()) for added in models)] * len(names)


def _departures(fit: Any, facts: Mapping[str, Any], models: list[Any], rows: float) -> list[str]:
    """How a lifelines fit differs from the preserved model, other than in its terms."""
    if not hasattr(fit, "durations"):
        return []
    share, strata = len(fit.durations) / rows, [_strata(model.get("terms", ())) for model in models]
    checks = {
        # A private model does not say how many values are missing, and lifelines sees only complete cases.
        "a subset of the patients (harmless if those are the complete cases)": share < NEARLY_ALL,
        "another outcome": getattr(fit, "duration_col", facts["time"]) != facts["time"],
        "another kind of model": "Cox" not in type(fit).__name__,
        "other strata": set(map(_plain, np.ravel(getattr(fit, "strata", None) or []))) not in strata,
        "weights": getattr(fit, "weights_col", None),
        "a penalty": np.any(getattr(fit, "penalizer", 0)),
    }
    return [name for name, found in checks.items() if found]


def _strata(labels: Sequence[str]) -> set[str]:
    lists = re.findall(r"\bstrata\(([^)]*)\)", "+".join(map(_plain, labels)))
    return {column for columns in lists for column in columns.split(",")}


def _plain(name: Hashable) -> str:
    return re.sub(r"\bC\(", "factor(", _ORNAMENT.sub("", str(name))).replace("**", "^")


def _term_of(name: str, labels: list[str], kinds: dict[str, str]) -> str | None:
    """A coefficient is named for its term, with a level or a spline's column after each factor."""

    def begins(part: str, factor: str) -> bool:
        if kinds.get(factor, "label") != "label":
            return part == factor
        return part.startswith(factor) and not any(
            part.startswith(column) and len(column) > len(factor) for column in kinds
        )

    parts, found = _OUTER_COLON.split(_plain(name)), []
    for label in labels:
        factors = _OUTER_COLON.split(_plain(label))
        orders = permutations(factors) if len(factors) == len(parts) else ()
        if any(all(map(begins, parts, order)) for order in orders):
            found.append(label)
    return max(found, key=len, default=None)
