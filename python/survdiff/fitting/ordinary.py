"""The steps of a fit, in order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.calibration.solving import ENDPOINT_REDRAWS, Sample, calibrate, reference_size
from survdiff.cohort.endpoints import endpoint_columns, hint_at_endpoints, read_endpoints
from survdiff.cohort.exposure import warn_of_exposure
from survdiff.cohort.formulas import Preserve, read_models
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles
from survdiff.encoding.channels import layout_of
from survdiff.encoding.learning import learn_schema
from survdiff.encoding.rarity import withhold_rare_levels
from survdiff.fitting.endpoints import check_statuses_kept, with_endpoint_orders
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.generator import train_generator
from survdiff.fitting.run import Run
from survdiff.hazards.inputs import later_columns
from survdiff.rules.book import Rules, find_rules
from survdiff.rules.ordering import build_ordering
from survdiff.runtime.devices import fixed_threads, own_torch_state
from survdiff.runtime.progress import reporting
from survdiff.runtime.streams import salted
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_rows
from survdiff.sampling.source import PatientSource


def fit_cohort(data: pd.DataFrame, roles: Roles, preserve: Preserve, run: Run) -> Fitted:
    frame, outcome, values = read_cohort(data, roles)
    outcome = read_endpoints(frame.codecs, outcome, values, roles)
    hint_at_endpoints(frame.codecs, outcome, values)
    outcomes = outcome.columns + endpoint_columns(outcome)
    models = read_models(preserve, frame.codecs, outcomes, implied=roles.implied_terms)
    ordering = build_ordering(frame.codecs, outcome, roles)
    ordering.check(values, frame.codecs)
    run = replace(run, stream=salted(run.stream, values))
    with fixed_threads(1):
        learnable = withhold_rare_levels(frame, outcome, values, run.stream)
        check_statuses_kept(outcome, frame.codecs, learnable.frame.codecs)
        rules = (
            find_rules(learnable.frame.codecs, outcome, values, ordering.pairs) if roles.rules else Rules()
        )
        rules = with_endpoint_orders(rules, outcome, values, ordering.pairs)
        schema = learn_schema(learnable, outcome, ordering.with_rules(rules, outcome), rules, run.stream)
    warn_of_exposure(values, layout_of(schema).channels)
    settings, tilt = run.settings_for(layout_of(schema), len(values)), None

    with own_torch_state(settings.threads, share_out=run.shares_out(values)):
        source, history = train_generator(schema, values, settings, run)
        if run.calibrated:
            told = {*outcomes, *rules.following_from([j for j in outcomes if j != outcome.entry])}
            screened = [j for j in range(values.shape[1]) if run.findings and j not in told]
            left_out = {*(rule.target for rule in rules.derivations), *later_columns(schema, values)}
            models = [model.without(left_out) if model.implied and roles.rules else model for model in models]
            tilt = calibrate(schema, models, screened, _beside_reference(values, source, run), run.stream)
    return Fitted(source, int(np.count_nonzero(outcome.cause_of(values))), history, tilt)


def _beside_reference(real: np.ndarray, source: PatientSource, run: Run) -> Sample:
    schema, earlier = source.schema, [] if source.hazards is None else source.hazards.earlier

    def draw(rows: int, exact: dict[int, np.ndarray]) -> np.ndarray:
        with reporting(run.progress, "Calibrating", "row") as report:
            return draw_rows(source, Given(schema, rows, exact, {}), run.stream, report, evenly=True)

    def with_new_outcomes(rows: np.ndarray) -> np.ndarray:
        # A rule lapses only after the outcome is drawn, so the outcome must not see the lapse here either.
        lawful = rows.copy("F")
        for rule in schema.rules.derivations:
            if rule.lapses:
                schema.overwrite(lawful, rule.target, rule.derive(lawful))
        drawn = draw(len(rows), {j: lawful[:, j] for j in earlier})
        drawn[:, earlier] = rows[:, earlier]
        return drawn

    reference = draw(reference_size(*real.shape), {})
    # Most of the reference's noise is in its outcomes, and a second one costs far less than a new row.
    if more := reference_size(2 * len(real), real.shape[1]) - len(reference):
        reference = np.asfortranarray(np.r_[reference, with_new_outcomes(reference[:more])])
    fewest_redraws = ENDPOINT_REDRAWS if endpoint_columns(schema.outcome) else 0
    return Sample(real, reference, lambda: with_new_outcomes(reference), fewest_redraws)
