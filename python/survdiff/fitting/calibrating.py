"""Draw reference patients, and solve for the tilt on them."""

from dataclasses import replace

import numpy as np

from survdiff.calibration.claims import Claims
from survdiff.calibration.finding_targets import Screen
from survdiff.calibration.moments import without_rare_codes
from survdiff.calibration.sample import Sample, reference_size
from survdiff.calibration.solving import Aims, calibrate
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoint_columns, endpoints_of
from survdiff.cohort.roles import Roles
from survdiff.cohort.views import View, later_survival, reason_views
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.run import Run
from survdiff.hazards.inputs import later_columns
from survdiff.histories.targets import history_aims
from survdiff.runtime.progress import reporting
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_cohort
from survdiff.survival.terms import Model

ENDPOINT_REDRAWS = 2  # further endpoints are not quasi-random, so their share of the reference is noisier
MOST_HISTORY_VALUES, FEWEST_HISTORIES = 30_000_000, 2000  # bound the memory of a reference with histories
# A history's score residual has a long tail, so a named model needs more histories than it would rows.
NAMED_MODEL_GROWTH = 4


def calibrated(
    fitted: Fitted, real: Cohort, models: list[Model], timing: list[int], roles: Roles, run: Run
) -> tuple[Fitted, Claims]:
    """`timing` holds the columns that tell of follow-up."""
    schema, plan = fitted.source.schema, fitted.course and fitted.course.plan
    # Nobody who writes "all covariates" means those that follow from others, or that tell of the outcome.
    followers = {*(rule.target for rule in schema.rules.derivations), *later_columns(schema, real.patients)}
    # A stratum that can be told from its sampling weight is a covariate all the same.
    followers -= {r.target for r in schema.rules.derivations if r.columns[:-1] == [schema.weights]}
    followers = plan.followers(followers) if plan else followers if roles.rules else set()
    models = [model.without(followers) if model.implied else model for model in models]
    sample = _beside_reference(fitted, without_rare_codes(schema, real), models, run)
    outcome, codecs = schema.outcome, schema.frame.codecs
    told = {
        *timing,
        *schema.rules.following_from([j for j in timing if j not in (outcome.entry, schema.weights)]),
    }
    screened = [j for j in range(len(codecs)) if run.findings and j not in told]
    if plan:
        covariates = sorted(set(range(len(codecs))) - {*followers, *plan.varying, *timing})
        screened = [j for j in screened if j not in followers]
        aims = history_aims(plan, codecs, models, covariates, screened, sample, run.stream)
    else:
        reasons = reason_views(outcome, real.patients).items()
        aims = Aims({"": View(outcome)}, [Screen(View(outcome), screened, main=True)])
        if schema.weights is not None:
            aims.views[", weighted"] = View(outcome, weights=schema.weights)
        aims.screens.extend(
            Screen(view, screened, f", for {codecs[outcome.event].show(code)}") for code, view in reasons
        )
    own_row = [j for j in screened if not plan or j not in plan.varying]
    further = [*map(View, endpoints_of(outcome)), *later_survival(outcome, real.patients)]
    aims.screens.extend(Screen(view, own_row, f", for {view.name(codecs)}") for view in further)
    tilt, claims = calibrate(schema, models, aims, sample, run.stream)
    return replace(fitted, tilt=tilt), claims


def _beside_reference(fitted: Fitted, real: Cohort, models: list[Model], run: Run) -> Sample:
    schema, hazards = fitted.source.schema, fitted.source.hazards
    earlier, columns = [] if hazards is None else hazards.earlier, len(schema.columns)

    def draw(patients: int, exact: dict[int, np.ndarray]) -> Cohort:
        with reporting(run.progress, "Calibrating", "patient") as report:
            return draw_cohort(
                fitted.generator, Given(schema, patients, exact, {}), run.stream, report, quasi_random=True
            )

    def with_new_outcomes(rows: np.ndarray) -> np.ndarray:
        # A rule is violated only after the outcome is drawn, so the outcome must not see that here either.
        lawful = rows.copy("F")
        for rule in schema.rules.derivations:
            if rule.violation_rate:
                schema.overwrite(lawful, rule.target, rule.derive(lawful))
        drawn = draw(len(rows), {j: lawful[:, j] for j in earlier}).patients
        drawn[:, earlier] = rows[:, earlier]
        return drawn

    if not real.is_flat:
        wanted = reference_size(
            len(real) * (1 if all(m.implied for m in models) else NAMED_MODEL_GROWTH), columns
        )
        affordable = max(MOST_HISTORY_VALUES * len(real) // real.rows.size, FEWEST_HISTORIES)
        return Sample(real.to(run.device), draw(min(wanted, affordable), {}).to(run.device))
    rows = draw(reference_size(len(real), columns), {}).patients
    # Most of the reference's noise is in its outcomes, and a second one costs far less than a new row.
    if more := reference_size(2 * len(real), columns) - len(rows):
        rows = np.asfortranarray(np.r_[rows, with_new_outcomes(rows[:more])])
    return Sample(
        real.to(run.device),
        Cohort.flat(rows).to(run.device),
        lambda: Cohort.flat(with_new_outcomes(rows)).to(run.device),
        ENDPOINT_REDRAWS if endpoint_columns(schema.outcome) else 0,
    )
