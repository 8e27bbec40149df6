"""Does the user's Cox model give the same answers on both tables?"""

import numpy as np
import pandas as pd
from scipy.stats import norm

from survdiff.cohort.cohort import Cohort
from survdiff.evaluation import verdicts
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.robust import robust_errors
from survdiff.evaluation.verdicts import Z
from survdiff.evaluation.views import Transition, causes
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import on_host
from survdiff.survival.cox import fit_cox
from survdiff.survival.design import Product
from survdiff.survival.estimates import RUNAWAY_STEP, Estimate, estimate, risk_sets
from survdiff.survival.risk_sets import RiskSets
from survdiff.survival.terms import Term

ERROR_THRESHOLD = 1.0  # real standard errors: a smaller gap is within the real estimate's own noise
COLUMNS = ["term", "cause", "unit", *verdicts.ESTIMATES, "patients"]
ROBUST = ["real_robust_error", "synthetic_robust_error"]


def compare_ratios(
    comparison: Comparison, terms: list[Term], transitions: list[Transition] | None = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Log hazard ratios by term, and why some have none. `unit` is 1 for a level, else the term's SD."""
    rows = []
    reasons: dict[str, str] = {}
    for transition in causes(comparison) if transitions is None else transitions:
        values = transition.tables["real"].rows
        real, fallen = estimate(terms, values, transition.outcome.follow_up(values), transition.cause)
        reasons |= fallen
        if real is not None:
            rows += _rows(comparison, transition, real, reasons)
    table = pd.DataFrame(rows, columns=COLUMNS + ROBUST).set_index("term")
    table["error"] = (table.synthetic - table.real).abs() / table.real_std_error
    # The synthetic interval is set at the real cohort's size, so that drawing more rows costs no overlap.
    rescaled = table.synthetic_std_error * np.sqrt(len(comparison.synthetic) / len(comparison.real))
    table["ci_overlap"] = _overlap(table.synthetic - table.real, table.real_std_error, rescaled)
    return table[[*table.columns.drop(ROBUST), *ROBUST]], reasons


def judge(
    comparison: Comparison, table: pd.DataFrame, level: float
) -> tuple[dict[str, Measure], list[Concern]]:
    if table.empty:
        return {}, []
    spread = np.sqrt(1 + len(comparison.real) / len(comparison.synthetic))
    by_chance = spread * norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    measures = {
        "hr_error": Measure(table.error.mean(), float(np.abs(by_chance).mean())),
        "ci_overlap": Measure(table.ci_overlap.fillna(0).mean(), float(_overlap(by_chance, 1, 1).mean())),
    }

    gap = (table.synthetic - table.real).abs()
    # A skewed column with a bent effect varies between samples by more than its usual standard error says.
    cautious = table.assign(
        real_std_error=np.fmax(table.real_std_error, table.real_robust_error),
        synthetic_std_error=np.fmax(table.synthetic_std_error, table.synthetic_robust_error),
    )
    beyond_chance = verdicts.beyond_chance(cautious, level, len(table))
    concerns = []
    for term, row in table[
        beyond_chance
        & (table.error > ERROR_THRESHOLD)
        & (gap * table.unit > verdicts.SMALLEST_GAP["hazard ratio"])
    ].iterrows():
        cause = f" for {row.cause!r}" if len(comparison.outcome.causes) > 1 else ""
        per = "" if row.unit == 1 else " per standard deviation"
        sentence = (
            f"the hazard ratio of {term!r}{cause} is {np.exp(row.synthetic * row.unit):.2f}{per} "
            f"against a real {np.exp(row.real * row.unit):.2f}, {row.error:.1f} real standard errors away."
        )
        concerns.append(Concern("utility", sentence))
    # A real coefficient rests on five events or more, so a fresh sample would nearly always give one too.
    lost = table[table.synthetic.isna()]
    if len(lost) and len(comparison.synthetic) >= len(comparison.real):
        listed = ", ".join(map(repr, lost.index.unique()[:8]))
        concerns.append(Concern("utility", f"the synthetic rows give no hazard ratio for {listed}."))
    return measures, concerns


def _rows(
    comparison: Comparison, transition: Transition, real: Estimate, reasons: dict[str, str]
) -> list[tuple[object, ...]]:
    cohort, design, spreads = transition.tables["real"], real.design, np.array(real.design.spreads)
    x, complete = design.matrix(cohort.rows)
    cases = cohort.where(complete)
    sets = risk_sets(design, cases.rows, transition.outcome.follow_up(cases.rows), real.cause)
    error, robust = _errors(
        x,
        sets,
        real.coefficients,
        np.linalg.inv(real.information),
        cases,
        cohort.is_flat,
        transition.real_cluster,
    )
    *synthetic, synthetic_robust = _synthetic_fit(transition, real)
    figures = np.array([real.coefficients, error, *synthetic, robust, synthetic_robust]).T / spreads[:, None]
    failed, patients, rows = on_host(sets.failed), np.count_nonzero(cases.sizes), []
    for j, (label, product, numbers) in enumerate(zip(real.labels, design.products, figures, strict=True)):
        if not cohort.is_flat and _patients_behind(x[j, failed], cases.owner[failed]) < SMALLEST_GROUP:
            reasons.setdefault(label, "too few patients with events at one of its values")
            continue
        binary = all(f.kind == "level" or _is_binary(cohort.rows[:, f.column]) for f in product)
        name, unit = _name(comparison, label, product), 1.0 if binary else spreads[j]
        rows.append((name, transition.name, unit, *numbers[:4], patients, *numbers[4:]))
    return rows


def _patients_behind(at_events: np.ndarray, owner: np.ndarray) -> int:
    """Those with an event away from the commonest value. One patient can have five events."""
    values, counts = np.unique(at_events, return_counts=True)
    usual = at_events == values[counts.argmax()]
    return min(len(np.unique(owner[rows])) for rows in [~usual, *[usual] * (len(values) == 2)])


def _errors(
    x: np.ndarray,
    sets: RiskSets,
    coefficients: np.ndarray,
    covariance: np.ndarray,
    cases: Cohort,
    flat: bool,
    cluster: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The standard errors that an analyst would report, and more cautious ones."""
    usual = np.sqrt(np.abs(np.diag(covariance)))
    sandwich, enlarged = robust_errors(x, sets, coefficients, covariance, cases, cluster)
    return (usual, enlarged) if flat and cluster is None else (sandwich, np.fmax(usual, enlarged))


def _synthetic_fit(transition: Transition, real: Estimate) -> np.ndarray:
    """Coefficients, standard errors and robust ones under the real design, or NaN where there are none."""
    cohort = transition.tables["synthetic"]
    x, complete = real.design.matrix(cohort.rows)
    cases, result = cohort.where(complete), np.full((3, len(x)), np.nan)
    follow_up = transition.outcome.follow_up(cases.rows)
    if (follow_up.cause == real.cause).any() and (varies := np.ptp(x, 1) > 0).any():
        x = x[varies] - x[varies].mean(1, keepdims=True)
        sets = risk_sets(real.design, cases.rows, follow_up, real.cause)
        fit = fit_cox(x, sets)
        covariance = np.linalg.inv(fit.information + 1e-9 * np.eye(len(x)))
        errors = _errors(
            x, sets, fit.coefficients, covariance, cases, cohort.is_flat, transition.synthetic_cluster
        )
        result[:, varies] = np.where(
            np.abs(fit.last_step) < RUNAWAY_STEP, [fit.coefficients, *errors], np.nan
        )
    return result


def _is_binary(column: np.ndarray) -> bool:
    distinct = np.unique(column[~np.isnan(column)])
    return len(distinct) == 2 and distinct[1] - distinct[0] == 1


def _name(comparison: Comparison, label: str, product: Product) -> str:
    levels = [comparison.label(f.column, f.value) for f in product if f.kind == "level"]
    return f"{label}[{', '.join(levels)}]" if levels else label


def _overlap(
    gap: np.ndarray, real_error: np.ndarray | float, synthetic_error: np.ndarray | float
) -> np.ndarray:
    """Karr et al. (2006): the shared length of two 95% intervals, as a mean share of each."""
    shared = np.minimum(Z * real_error, gap + Z * synthetic_error) - np.maximum(
        -Z * real_error, gap - Z * synthetic_error
    )
    return np.maximum(shared, 0) * (1 / real_error + 1 / synthetic_error) / (4 * Z)
