"""Which summaries of a history are matched, and the Cox models of its transitions as targets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.blur import blur_in_standard_errors
from survdiff.calibration.cox_target import CoxTarget
from survdiff.calibration.models import ModelTargets, model_targets
from survdiff.calibration.residuals import ScoreResiduals
from survdiff.calibration.targets import MeanTarget
from survdiff.cohort.views import View
from survdiff.columns.codecs import Codec
from survdiff.histories.plan import CoursePlan
from survdiff.histories.summaries import (
    OF_TRACKS,
    Appended,
    Covariate,
    Followed,
    Summary,
    Transition,
    rows_in,
)
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.terms import Model

SLACK = 0.02
EVENTS_PER_INTERVAL, MOST_INTERVALS = 30, 6
# In standard errors. A summary that the generator meets to within its noise would only add exposure.
CLEAR_GAP, CLEAR_EFFECT = 0.75, 3.0
MOST_COVARIATES = 30
PATIENTS_PER_SUMMARY, FEWEST_SUMMARIES, MOST_SUMMARIES = 15, 10, 120
FEWEST_TRANSITIONS = 10  # for a model of their own


class Scope(NamedTuple):
    """The rows at risk in one Cox model, and its event."""

    state: int | None
    cause: int


def scopes(real: Followed) -> list[Scope]:
    """Each transition by itself. A lone kind of event that recurs has one model, Andersen and Gill's."""
    transitions = real.plan.moves.transitions
    causes = sorted({cause for _, cause in transitions})
    if len(causes) == 1 or real.plan.timeline.visit is not None:
        return [Scope(None, cause) for cause in causes]
    state = real.marked.values[:, real.plan.marks.state]
    return [
        Scope(before, cause)
        for before, cause in transitions
        if np.count_nonzero((state == before) & (real.causes == cause)) >= FEWEST_TRANSITIONS
    ]


class PatientCoxTarget(CoxTarget):
    """A target on rows, for weights on patients."""

    def __init__(self, on_rows: CoxTarget, state: int | None, reference: Followed) -> None:
        vars(self).update(vars(on_rows))
        assert isinstance(on_rows.features, ScoreResiduals)
        self.transition = Transition(state, on_rows.features)
        self.owner = reference.at_risk.owner[rows_in(state, reference)]
        self.residuals = self.transition(reference)

    def exact_means(self, weights: np.ndarray) -> np.ndarray:
        own = weights[self.owner]
        return super().exact_means(own) * own.sum() / weights.sum()


def transition_targets(
    model: Model,
    scope: Scope,
    dropped: dict[str, str],
    real: Followed,
    reference: Followed,
    codecs: list[Codec],
    rng: np.random.Generator,
) -> ModelTargets:
    outcome = real.plan.timeline.counting_outcome
    view = View(replace(outcome, causes=[outcome.causes[scope.cause - 1]]))
    rows, drawn = (each.at_risk.values[rows_in(scope.state, each)] for each in (real, reference))
    # A column that marks the state, such as an earlier relapse, has no place in that state's own model.
    steady = {j for j in range(rows.shape[1]) if scope.state is not None and (rows[:, j] == rows[0, j]).all()}
    patients = len(real.patients)
    found = model_targets(model.without(steady), dropped, rows, drawn, view, codecs, rng, patients)
    found.targets = [PatientCoxTarget(target, scope.state, reference) for target in found.targets]
    found.patients = None
    return found


def summary_target(
    real: Followed, reference: Followed, covariates: list[int], rng: np.random.Generator
) -> tuple[list[Summary], MeanTarget]:
    """The counts, and whichever other summaries the generator misses most. Cuts come from generated rows."""
    patients, scored = len(real.patients), []
    counts, others = _counts(real, reference), _of_tracks(real.plan)
    splits = _splits(reference.patients, covariates)
    for summary in counts + others:
        seen, drawn = summary(real), summary(reference)
        scored.append((np.inf if summary in counts and summary.until is None else _gap(seen, drawn), summary))
        if summary.until is not None or summary.kind not in ("rows", "events", "total", "slope"):
            continue
        for split in splits:
            inside, drawn_inside = (each.patients[:, split.column] > split.cut for each in (real, reference))
            contrast = (seen - seen.mean()) * (inside - inside.mean())
            if _gap(contrast, np.zeros(1)) > CLEAR_EFFECT:
                expected = (drawn - drawn.mean()) * (drawn_inside - drawn_inside.mean())
                # A share of a total means little unless the total is matched too.
                gap = _gap(contrast, expected)
                scored += [(gap, summary), (gap, replace(summary, among=split))]

    most = int(np.clip(patients // PATIENTS_PER_SUMMARY, FEWEST_SUMMARIES, MOST_SUMMARIES))
    ranked = dict.fromkeys(
        summary for gap, summary in sorted(scored, key=lambda pair: -pair[0]) if gap > CLEAR_GAP
    )
    chosen: list[Summary] = []
    means, spreads = [], []
    for summary in ranked:
        seen, drawn = summary(real), summary(reference)
        varied = patients - np.unique(seen, return_counts=True)[1].max()
        if varied >= SMALLEST_GROUP and drawn.std() > 0 and len(chosen) < most:
            # One far history is never generated, so it must not count in full.
            seen = seen.clip(drawn.min(), drawn.max())
            chosen.append(summary)
            means.append(seen.mean())
            spreads.append(seen.std() or drawn.std())
    noise = rng.normal(size=len(chosen)) * spreads * blur_in_standard_errors(patients) / np.sqrt(patients)
    features = Appended(real.patients.shape[1], len(chosen))
    return chosen, MeanTarget(features, means + noise, np.diag(1 / np.array(spreads)), SLACK)


def _gap(seen: np.ndarray, drawn: np.ndarray) -> float:
    return float(abs(seen.mean() - drawn.mean()) / (seen.std() or np.inf) * np.sqrt(len(seen)))


def _counts(real: Followed, reference: Followed) -> list[Summary]:
    plan, counts = real.plan, [Summary("rows"), Summary("waits")]
    counts += [Summary("transitions", state, cause) for state, cause in plan.moves.transitions]
    stops = {Summary("rows"): ~reference.marked.is_last}
    for cause in np.flatnonzero(np.any(plan.moves.inner, 0)[1:]) + 1:
        counts += [Summary(kind, 0, int(cause)) for kind in ("events", "any_event", "pairs_of_events")]
        stops[Summary("events", 0, int(cause))] = reference.causes == cause
    for summary, rows in stops.items():
        intervals = min(int(summary(real).sum()) // EVENTS_PER_INTERVAL, MOST_INTERVALS)
        if intervals < 2 or not rows.any():
            continue
        cuts = np.unique(np.quantile(reference.stops[rows], np.arange(1, intervals) / intervals))
        counts += [replace(summary, until=float(cut)) for cut in cuts]
    return counts


def _of_tracks(plan: CoursePlan) -> list[Summary]:
    derived = {rule.target for rule in plan.rules.derivations} | {plan.timeline.outcome.event}
    found = []
    for k, track in enumerate(plan.tracks):
        if track.drift is not None or track.position in derived:
            continue
        scored = track.column.scale is not None
        # Of a column's levels, the first follows from the others.
        for position in range(not scored, track.width):
            kinds = OF_TRACKS if scored and position == 0 else ("total", "changes", "slope")
            found += [Summary(kind, k, position) for kind in kinds]
    return found


def _splits(patients: np.ndarray, covariates: list[int]) -> list[Covariate]:
    """Each covariate at the value that halves the generated patients best."""
    splits = []
    for j in covariates[:MOST_COVARIATES]:
        values, counts = np.unique(patients[~np.isnan(patients[:, j]), j], return_counts=True)
        if len(values) > 1:
            splits.append(
                Covariate(j, float(values[np.abs(counts.cumsum()[:-1] - counts.sum() / 2).argmin()]))
            )
    return splits
