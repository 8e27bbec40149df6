"""The grades of a release's terms, beside how far the generator really is from the real estimate.

Each random regression of a public cohort is graded on five copies. Its gap is measured on many other rows.
"""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks import schedule
from benchmarks.public import survset
from benchmarks.public.analyses import Analysis, random_analyses
from benchmarks.public.columns import as_columns
from benchmarks.public.influence import influence_on
from benchmarks.runner import markdown, run_jobs
from survdiff import SurvDiff
from survdiff.cohort.cohort import Cohort
from survdiff.inference.reliability.features import basis_of, doubts_of
from survdiff.inference.reliability.grades import grade, shares_of

COPIES = 5  # a release's default
FEWEST_ROWS, ROWS_A_PATIENT = 20_000, 40  # leave a gap under 0.16 standard errors of noise
SMALL = 500  # patients, below which a cohort is also reported apart


def graded_analyses(cohort: str, seed: int) -> list[dict[str, Any]]:
    real = survset.load(cohort)
    model = SurvDiff(seed=seed, device="cpu").fit(real, "time", "status")
    copies = [model.sample(seed=k) for k in range(COPIES)]
    bases, doubts = [_basis(model, copy) for copy in copies], doubts_of(model.describe())
    tables = [as_columns(copy.assign(patient=range(len(copy))), real.assign(patient=0)) for copy in copies]
    many = model.sample(max(FEWEST_ROWS, ROWS_A_PATIENT * len(real)), seed=-1)
    ours, theirs = as_columns(real, real), as_columns(many, real)

    analyses = [each for each in random_analyses(real, seed) if each.family != "survival"]
    influences = [np.column_stack([influence_on(each, table) for each in analyses]) for table in tables]
    shares = np.array([shares_of(*pair) for pair in zip(influences, bases, strict=True)])
    results = []
    for k, analysis in enumerate(analyses):
        (truth, error), (found, _) = analysis.estimate(ours), analysis.estimate(theirs)
        term, response = _names(analysis)
        graded = grade([term], response, list(shares[..., [k]]), doubts).reliability.iloc[0]
        gap = abs(np.nan_to_num(found) - truth) / error
        results.append({"cohort": cohort, "patients": len(real), "grade": graded, "gap": gap})
    return results


def _basis(model: SurvDiff, copy: pd.DataFrame) -> np.ndarray:
    fitted = model._fitted
    values = [codec.encode(copy[codec.name]) for codec in fitted.source.schema.frame.codecs]
    return basis_of(fitted.tilt.by_patient(Cohort.flat(np.array(values).T)).T)


def _names(analysis: Analysis) -> tuple[str, str]:
    terms = analysis.terms if analysis.family == "interaction" else analysis.terms[-1:]
    return ":".join(
        term.name for term in terms
    ), analysis.split.name if analysis.family == "propensity" else ""


def _targets(terms: pd.DataFrame) -> dict[str, Any]:
    high, off = terms.grade == "high", terms.gap > 1
    return {
        "terms": len(terms),
        "high": f"{high.mean():.1%}",
        "off, of the high": f"{(off & high).sum()} ({off[high].mean():.1%})",
        "off": off.sum(),
        "not high, of the off": f"{(off & ~high).sum()} ({(~high[off]).mean():.1%})" if off.any() else "none",
    }


def _by_grade(terms: pd.DataFrame) -> pd.DataFrame:
    gaps = terms.groupby("grade").gap
    table = {
        "share": (gaps.size() / len(terms)).map("{:.1%}".format),
        "mean gap": gaps.mean().map("{:.2f}".format),
        "off": gaps.agg(lambda gap: f"{(gap > 1).mean():.1%}"),
    }
    return pd.DataFrame(table).reindex(["high", "medium", "low"])


def study(seeds: int | None) -> str:
    tables = []
    for group in schedule.PUBLIC_GROUPS:
        cases = [(cohort, seed) for cohort in survset.names(group) for seed in range(seeds or 1)]
        terms = pd.concat(map(pd.DataFrame, run_jobs(graded_analyses, cases)), ignore_index=True)
        parts = {"all": terms, f"under {SMALL} patients": terms[terms.patients < SMALL]}
        parts |= dict(iter(terms.groupby("cohort", sort=False)))
        targets = pd.DataFrame.from_dict({name: _targets(part) for name, part in parts.items()}, "index")
        tables += [_by_grade(terms).rename_axis(group), targets.rename_axis(group)]
    return "\n\n".join(map(markdown, tables))
