"""What a model says that it keeps: each analysis is refitted on fresh rows, and on the real ones."""

import math
from dataclasses import dataclass

import numpy as np

from survdiff.calibration.cox_target import CoxTarget
from survdiff.calibration.diagnostics import Check, Diagnostics
from survdiff.calibration.finding_targets import Examined
from survdiff.calibration.models import ModelTargets, model_diagnostics
from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import Codec
from survdiff.errors import warn
from survdiff.findings.estimating import estimate_batch
from survdiff.findings.influence import event_grid
from survdiff.findings.variables import unclipped
from survdiff.runtime.tensors import on_host
from survdiff.survival.cox import fit_cox
from survdiff.survival.estimates import risk_sets
from survdiff.wording import listing

# In real standard errors.
KEPT = 0.5  # which takes a 95% interval's coverage to 92%
FAR = 2.0  # beyond a real estimate's own noise, so that a finding draws a warning
LARGEST_GAP = 99.0  # stands for an analysis that the fresh rows cannot fit at all

ROWS_PER_PATIENT = 25  # whose own noise is a fifth of a real standard error
FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 8000, 50_000, 8_000_000  # bound the noise, the time and the memory


def fresh_patients(real: Cohort) -> int:
    most = min(MOST_ROWS, MOST_VALUES * len(real) // real.rows.size)
    return min(max(ROWS_PER_PATIENT * len(real), FEWEST_ROWS), most)


@dataclass(frozen=True)
class Claims:
    models: list[ModelTargets]
    findings: list[Examined]
    unexamined: int
    cluster: np.ndarray | None = None  # of each real patient

    def measured(self, real: Cohort, fresh: Cohort, codecs: list[Codec]) -> Diagnostics:
        """A long cohort's standard errors are finer than fresh rows can show, so less is claimed of it."""
        noise = math.sqrt(len(real) / len(fresh))
        check, models = Check(len(fresh), max(KEPT, round(2 * noise, 1))), []
        for asked in self.models:
            gaps: dict[str, float] = {}
            for target in asked.targets:
                for label, gap in zip(
                    target.labels, _term_gaps(target, real, fresh, self.cluster), strict=True
                ):
                    gaps[label] = max(gaps.get(label, 0), gap)
            off = {label: _shown(gap) for label, gap in gaps.items() if gap > check.within}
            # A gap that the fresh rows' own noise could explain is listed, but is worth no warning.
            models.append(model_diagnostics(asked, len(self.models) > 1, off, check.within + 2 * noise))

        findings = self._finding_gaps(real, fresh, codecs)
        # Those that were picked from many for differing most would differ by this much in a second cohort.
        limit = max(FAR, math.sqrt(2 * math.log1p(self.unexamined)), check.within + 3 * noise)
        if far := [name for name, gap in findings.items() if gap > limit]:
            warn(
                f"Calibration could not keep {len(far)} of the cohort's findings to within {limit:.2g} "
                f"standard errors, such as {listing(far[:3])}. Name those that matter in preserve."
            )
        # Most findings were not matched themselves, so one that is near the limit may well lie beyond it.
        off = {name: _shown(gap) for name, gap in findings.items() if gap + noise > check.within}
        kept = [name for name in findings if name not in off]
        return Diagnostics(models, kept, list(off), self.unexamined, off, check)

    def _finding_gaps(self, real: Cohort, fresh: Cohort, codecs: list[Codec]) -> dict[str, float]:
        """The outcome's first, and then by strength."""
        rows = []
        for each in self.findings:
            view, batch = (
                each.screen.view,
                each.batch._replace(variables=list(map(unclipped, each.batch.variables))),
            )
            tables = [view.of(cohort).rows for cohort in (real, fresh)]
            grid = event_grid(view.outcome.follow_up(tables[1]), batch.analyses[0].cause)
            ours, theirs = (estimate_batch(batch, view.outcome, table, grid) for table in tables)
            gaps = np.abs(theirs.coefficients - ours.coefficients)[:, -1] / ours.std_errors / each.clustering
            rows += [
                (
                    not batch.is_cox,
                    -abs(z),
                    analysis.name(batch.variables, codecs, view.outcome) + each.screen.suffix,
                    gap,
                )
                for analysis, z, gap in zip(
                    batch.analyses, each.z, np.nan_to_num(gaps, nan=LARGEST_GAP), strict=True
                )
            ]
        found: dict[str, float] = {}
        for *_, name, gap in sorted(rows):
            found[name] = max(found.get(name, 0), float(gap))
        return found


def _term_gaps(
    target: CoxTarget, real: Cohort, fresh: Cohort, cluster: np.ndarray | None = None
) -> list[float]:
    design, view, fits = target.rows.design, target.rows.view, []
    for cohort in (real, fresh):
        rows, weight = (seen := view.of(cohort)).rows, seen.weight
        x, complete = design.matrix(rows)
        sets = risk_sets(design, rows[complete], view.outcome.follow_up(rows[complete]), target.rows.cause)
        try:
            fits.append(
                fit_cox(
                    x, sets, None if weight is None else weight[seen.owner][complete], target.coefficients
                )
            )
        except np.linalg.LinAlgError:
            return [LARGEST_GAP] * len(target.labels)
    covariance = np.linalg.pinv(fits[0].information, hermitian=True)
    variances = covariance.diagonal()
    if view.timeline is not None or view.weights is not None:
        # A patient's rows are no independent evidence, and nor are the people whom a weight stands for.
        pulls = covariance @ on_host(target.features.by_patient(real))
        variances = np.maximum(variances, (pulls**2).sum(1))
    if cluster is not None:
        pulls = covariance @ on_host(target.features.by_patient(real))
        variances = np.array([(np.bincount(cluster, pull - pull.mean()) ** 2).sum() for pull in pulls])
    gaps = np.abs(fits[1].coefficients - fits[0].coefficients) / np.sqrt(variances.clip(1e-300))
    return np.nan_to_num(gaps, nan=LARGEST_GAP).tolist()


def _shown(gap: float) -> float:
    """Rounded up to a tenth, since it is stored."""
    return math.ceil(10 * min(gap, LARGEST_GAP)) / 10
