"""What histories ask of calibration: a view for each transition, and the summaries that are matched."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from survdiff.calibration.finding_targets import Screen
from survdiff.calibration.sample import Sample
from survdiff.calibration.solving import Aims
from survdiff.calibration.targets import MeanTarget, perturbed_means
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.views import View
from survdiff.columns.codecs import Codec
from survdiff.histories.plan import CoursePlan
from survdiff.histories.summaries import OF_PROCESSES, Covariate, Summaries, Summary
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.terms import Factor, Model, Term

EVENTS_PER_INTERVAL, MOST_INTERVALS = 30, 6  # of a count over time; finer ones would follow the noise
# In standard errors. A summary that the generator meets to within its noise would only add exposure.
CLEAR_GAP, CLEAR_EFFECT = 0.75, 3.0
MOST_COVARIATES = 30  # each is tried with every summary
PATIENTS_PER_SUMMARY, FEWEST_SUMMARIES, MOST_SUMMARIES = 15, 10, 120  # each summary adds some exposure
MOST_CRUDE_TERMS = 10  # and so does each crude model


def history_aims(
    plan: CoursePlan,
    codecs: list[Codec],
    models: list[Model],
    covariates: list[int],
    screened: list[int],
    sample: Sample,
    rng: np.random.Generator,
) -> Aims:
    """`covariates` are the constant columns that say nothing of the outcome."""
    views = _transition_views(plan, codecs, sample.real_arrays)
    unnamed = _unnamed_models(plan, models, covariates, list(views.values()), sample.real_arrays)
    screens = [Screen(view, screened, suffix) for suffix, view in views.items()]
    return Aims(views, screens, unnamed, [_summary_target(plan, covariates, sample, rng)])


def _at_risk_of(plan: CoursePlan, cause: int, state: int | None = None) -> View:
    outcome = plan.timeline.counting_outcome
    return View(replace(outcome, causes=[outcome.causes[cause - 1]]), timeline=plan.timeline, state=state)


def _transition_views(plan: CoursePlan, codecs: list[Codec], real: Cohort) -> dict[str, View]:
    """Each transition by itself. A lone kind of event that recurs has one model, Andersen and Gill's."""
    timeline, causes = plan.timeline, sorted({cause for _, cause in plan.transitions.pairs})
    pairs: list[tuple[int | None, int]] = [(None, cause) for cause in causes]
    if len(causes) > 1 and timeline.visit is None:
        made = np.c_[timeline.states(real), timeline.causes(real)]
        pairs = [
            (a, b) for a, b in plan.transitions.pairs if (made == [a, b]).all(1).sum() >= 2 * SMALLEST_GROUP
        ]
    names = [None, *(codecs[timeline.outcome.event].show(codes[0]) for codes in timeline.outcome.causes)]
    return {
        (f", for {names[cause]}" + (f" after {names[state]}" if state else ""))
        * (len(pairs) > 1): _at_risk_of(plan, cause, state)
        for state, cause in pairs
    }


def _unnamed_models(
    plan: CoursePlan, models: list[Model], covariates: list[int], views: list[View], real: Cohort
) -> list[tuple[Model, View]]:
    """What analysts also fit: the baseline terms alone, and those beside the patient's state."""
    if not models:
        return []
    largest = max(models, key=lambda model: len(model.terms))
    baseline = replace(largest.without(set(range(plan.added.size)) - set(covariates)), implied=True)
    found = [baseline] if baseline.terms and all(baseline.terms != model.terms for model in models) else []
    if largest.implied:
        # Nobody said which model matters, and a smaller one is nearer to its terms' crude effects.
        terms = [term for term in baseline.terms if _has_one_coefficient(term, real)]
        found += [replace(baseline, terms=[term]) for term in terms[:MOST_CRUDE_TERMS]]
    by_state = replace(
        baseline, terms=[Term("state", (Factor("factor", plan.added.state),)), *baseline.terms]
    )
    causes = [cause for _, cause in plan.transitions.pairs]
    return [(model, view) for model in found for view in views] + [
        (by_state, _at_risk_of(plan, cause)) for cause in sorted(set(causes)) if causes.count(cause) > 1
    ]


def _has_one_coefficient(term: Term, real: Cohort) -> bool:
    (factor,) = term.factors
    return factor.kind != "factor" or len(np.unique(real.rows[:, factor.column])) == 2


def _summary_target(
    plan: CoursePlan, covariates: list[int], sample: Sample, rng: np.random.Generator
) -> MeanTarget:
    """The counts, and whichever other summaries the generator misses most."""
    summaries, real, reference = (
        Summaries(plan.added, plan.schedule.span, plan.processes, []),
        sample.real,
        sample.reference,
    )
    counts, splits, scored = (
        _counts(plan, summaries, sample),
        _splits(sample.reference_arrays.patients, covariates),
        [],
    )
    for summary in counts + _of_processes(plan):
        seen, drawn = summaries.of(summary, real), summaries.of(summary, reference)
        scored.append((np.inf if summary in counts and summary.until is None else _gap(seen, drawn), summary))
        if summary.until is not None or summary.kind not in ("rows", "events", "total", "slope"):
            continue
        for split in splits:
            if _gap(contrast := _contrast(seen, split.holds(real)), 0 * seen) > CLEAR_EFFECT:
                # A share of a total means little unless the total is matched too.
                gap = _gap(contrast, _contrast(drawn, split.holds(reference)))
                scored += [(gap, summary), (gap, replace(summary, among=split))]

    most = int(np.clip(len(real) // PATIENTS_PER_SUMMARY, FEWEST_SUMMARIES, MOST_SUMMARIES))
    means, spreads = [], []
    for summary in dict.fromkeys(
        each for gap, each in sorted(scored, key=lambda pair: -pair[0]) if gap > CLEAR_GAP
    ):
        seen, drawn = summaries.of(summary, real), summaries.of(summary, reference)
        varied = len(real) - int(seen.unique(return_counts=True)[1].max())
        if varied >= SMALLEST_GROUP and drawn.std() > 0 and summaries.size < most:
            # One far history is never generated, so it must not count in full.
            seen = seen.clamp(drawn.min(), drawn.max())
            summaries.summaries.append(summary)
            means.append(float(seen.mean()))
            spreads.append(float(seen.std() or drawn.std()))
    return perturbed_means(summaries, means, spreads, len(real), rng)


def _contrast(first: Tensor, second: Tensor) -> Tensor:
    return (first - first.mean()) * (second - second.mean())


def _gap(seen: Tensor, drawn: Tensor) -> float:
    return float(abs(seen.mean() - drawn.mean())) / (float(seen.std()) or np.inf) * len(seen) ** 0.5


def _counts(plan: CoursePlan, summaries: Summaries, sample: Sample) -> list[Summary]:
    reference, counts = sample.reference_arrays, [Summary("rows"), Summary("waits")]
    counts += [Summary("transitions", state, cause) for state, cause in plan.transitions.pairs]
    stops = {Summary("rows"): ~reference.is_last}
    for cause in np.flatnonzero(np.any(plan.transitions.inner, 0)[1:]) + 1:
        counts += [Summary(kind, 0, int(cause)) for kind in ("events", "any_event", "pairs_of_events")]
        stops[Summary("events", 0, int(cause))] = plan.timeline.causes(reference) == cause
    for summary, rows in stops.items():
        intervals = min(int(summaries.of(summary, sample.real).sum()) // EVENTS_PER_INTERVAL, MOST_INTERVALS)
        if intervals >= 2 and rows.any():
            cuts = np.unique(
                np.quantile(plan.timeline.stops(reference)[rows], np.arange(1, intervals) / intervals)
            )
            counts += [replace(summary, until=float(cut)) for cut in cuts]
    return counts


def _of_processes(plan: CoursePlan) -> list[Summary]:
    derived = (
        {rule.target for rule in plan.rules.derivations}
        | {rule.target for rule in plan.running}
        | {plan.timeline.outcome.event}
    )
    found = []
    for k, process in enumerate(plan.processes):
        if process.drift is not None or process.position in derived:
            continue
        scored = process.column.scale is not None
        # Of a column's levels, the first follows from the others.
        for position in range(not scored, process.width):
            kinds = OF_PROCESSES if scored and position == 0 else ("total", "changes", "slope")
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
