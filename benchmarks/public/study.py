"""SurvDiff beside CART and ARF on whole public cohorts, with 20n synthetic rows of each.

models     The mean gap of the random analyses, in real standard errors.
far        The share of those gaps above 1.
table_one  The mean gap of the means, standard deviations, quartiles and shares.
outside    How many real patients have a number beyond the synthetic range.
empty      The share of synthetic rows in regions that the real cohort clearly leaves empty.
"""

from typing import Any

import pandas as pd

from benchmarks import cells, schedule
from benchmarks.public import survset
from benchmarks.public.analyses import FAMILIES, model_gaps
from benchmarks.public.generators import public_rows, sources
from benchmarks.public.margins import patients_outside, table_one_gaps
from benchmarks.public.regions import share_in_empty_regions
from benchmarks.runner import markdown, run_jobs
from benchmarks.versions import ESTIMATORS, ROOT, depends_on

FORMATS = {
    "models": "{:.2f}",
    "far": "{:.1%}",
    "table_one": "{:.2f}",
    "outside": "{:.1f}",
    "empty": "{:.1%}",
    "CPU s": "{:.1f}",
}


def figures(real: pd.DataFrame, rows: pd.DataFrame, seed: int) -> dict[str, float]:
    gaps = model_gaps(real, rows, seed)
    return gaps.groupby("family").gap.mean().to_dict() | {
        "analyses": len(gaps),
        "models": gaps.gap.mean(),
        "far": (gaps.gap > 1).mean(),
        "table_one": table_one_gaps(real, rows).mean(skipna=False),
        "outside": patients_outside(real, rows),
        "empty": share_in_empty_regions(real, rows),
    }


@depends_on(lambda *case: (*sources(*case), ROOT / "benchmarks/public", ESTIMATORS))
def public_figures(generated: dict[str, Any], generator: str, cohort: str, seed: int) -> dict[str, float]:
    seconds = generated.get("fit_seconds", 0) + generated.get("sample_seconds", 0)
    return figures(survset.load(cohort), pd.DataFrame(generated["rows"]), seed) | {"CPU s": seconds}


def study(seeds: int | None) -> str:
    tables = [table for group in schedule.PUBLIC_GROUPS for table in _tables(group, seeds or 1)]
    return "\n\n".join(map(markdown, tables))


def _tables(group: str, seeds: int) -> list[pd.DataFrame]:
    """Every cohort has the same weight."""
    cohorts, generators = survset.names(group), filter(schedule.is_run, schedule.PUBLIC_GENERATORS)
    cases = [(name, cohort, seed) for name in generators for cohort in cohorts for seed in range(seeds)]
    runs = pd.DataFrame(run_jobs(public_figures, cases, after=public_rows))
    keys = pd.DataFrame(cases, columns=["generator", "cohort", "seed"])
    by_cohort = runs.groupby([keys.generator.map(cells.NAMES), keys.cohort], sort=False).mean()
    by_generator = by_cohort.groupby("generator", sort=False)
    means, two_places = by_generator.mean(), FORMATS["models"].format
    summary = pd.DataFrame({name: means[name].map(form.format) for name, form in FORMATS.items()})
    summary.insert(1, "worst cohort", by_generator.models.max().map(two_places))
    heading = f"{group}: {len(cohorts)} cohorts, about {runs.analyses.mean():.0f} analyses each"
    each = by_cohort.models.unstack("generator").loc[list(cohorts), means.index]
    return [
        summary.rename_axis(heading),
        means[list(FAMILIES)].map(two_places).rename_axis(f"{group}: models, by family"),
        each.map(two_places).rename_axis(f"{group}: models, by cohort"),
    ]
