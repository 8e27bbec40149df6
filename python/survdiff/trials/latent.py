"""The event time and the censoring time that each generated patient would have had without the other.

The calibrated generator gives only the sooner of the two. The other is imputed beyond it, from a Cox model of
the generated rows, so the calibrated curve and effects stand, for every kind of generator.
"""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.hazards.inputs import Inputs
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import on_host
from survdiff.sampling.source import PatientSource
from survdiff.survival.cox import expected_events, fit_cox, relative_risk
from survdiff.survival.risk_sets import RiskSets
from survdiff.trials.quantities import Steps

FITTED_ROWS = 10_000  # ample for two coefficients
FEWEST_EXITS = 50  # of generated rows, for a risk score
LARGEST_LOG_RISK = 10.0  # so that a runaway coefficient lets no patient outweigh all the others
MOST_UNFOLLOWED = 0.05  # of patients, whose times lie beyond the end of a small cohort's follow-up


@dataclass(frozen=True)
class Latent:
    """Times count from randomisation, and are infinite beyond the cohort's follow-up."""

    event: np.ndarray
    code: np.ndarray  # the status at the event
    censoring: np.ndarray
    frailty: np.ndarray  # orders patients with one event time, and those who outlast the follow-up


def observed(source: PatientSource, values: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The time since randomisation, and the cause. An unknown endpoint is censored at once."""
    time, entry = values[:, outcome.time], outcome.entry_of(values)
    time = time if entry is None else source.schema.columns[outcome.time].precision.round(time - entry)
    known = _known(values, outcome)
    return np.where(known, time, 0.0), np.where(known, outcome.cause_of(values), 0)


def _known(values: np.ndarray, outcome: Outcome) -> np.ndarray:
    return ~np.isnan(values[:, [outcome.time, outcome.event]]).any(1)


def follow_up_end(time: np.ndarray, patients: float) -> float:
    """The last time at which a few of the cohort's patients were still followed."""
    return float(np.quantile(time, 1 - min(SMALLEST_GROUP / patients, MOST_UNFOLLOWED), method="higher"))


def latent_times(
    source: PatientSource,
    values: np.ndarray,
    outcome: Outcome,
    earlier: list[int],
    end: float,
    rng: np.random.Generator,
    resistance: np.ndarray | None = None,
) -> Latent:
    """`resistance` is the further hazard that each censored patient outlives, where endpoints share it."""
    schema, status = source.schema, values[:, outcome.event]
    time, cause = observed(source, values, outcome)
    features = Inputs(schema, earlier, source.settings)(values)[0]
    scores = _network_scores(source, values, outcome)

    event, code = np.where(cause > 0, time, np.inf), status.copy()
    total_risk = np.zeros(len(values))
    for number, codes in enumerate(outcome.causes, start=1):
        own = cause == number
        risk = _risks(time, own, features, scores[:, number])
        outlived = rng.exponential(size=len(time)) if resistance is None or number > 1 else resistance
        imputed = _exit_after(time, own, risk, outlived)
        sooner = (cause == 0) & (imputed < event)
        event[sooner] = imputed[sooner]
        code[sooner] = rng.choice(status[own] if own.any() else codes, sooner.sum())
        total_risk += risk * own.mean()

    left = (cause == 0) & _known(values, outcome)
    if (cut_off := schema.rules.cut_off) is not None and cut_off.censors:
        # The trial has a cut-off of its own, so the cohort's is no dropout.
        left &= ~(cut_off.time_left(values) <= 0)
    # A patient with an event might have been censored at that same time.
    seen = np.where(cause > 0, np.nextafter(time, -np.inf), time)
    imputed = _exit_after(
        seen, left, _risks(time, left, features, scores[:, 0]), rng.exponential(size=len(time))
    )
    censoring = np.where(left, time, imputed)

    unknown = np.isinf(event)
    code[unknown] = rng.choice(status[cause > 0] if cause.any() else outcome.causes[0], unknown.sum())
    frailty = rng.exponential(size=len(values)) / total_risk.clip(1e-12)
    return Latent(
        np.where(event <= end, event, np.inf), code, np.where(censoring < end, censoring, np.inf), frailty
    )


def treated(control: Latent, ratio: Steps, groups: list[np.ndarray]) -> Latent:
    """Each patient keeps their rank, on a curve whose hazard in their group is the control's times the ratio.

    With H the control's cumulative hazard, a control time t becomes the u at which ∫ ratio dH = H(t).
    """
    event = np.empty(len(control.event))
    for rows in groups:
        order, count = rows[np.lexsort((control.frailty[rows], control.event[rows]))], len(rows)
        times = control.event[order]
        with np.errstate(divide="ignore"):
            changes = -np.log1p(-np.searchsorted(times, ratio.starts[1:], "right") / (count + 1))
        hazard = Steps(np.r_[0, changes], ratio.rates).reaching(-np.log1p(-(np.arange(count) + 0.5) / count))
        event[order] = times[(-np.expm1(-hazard) * count).astype(np.intp).clip(max=count - 1)]
    return replace(control, event=event)


def _network_scores(source: PatientSource, values: np.ndarray, outcome: Outcome) -> np.ndarray:
    """For censoring and each cause: the log of the mean hazard, which knows of interactions and curves."""
    if (stage := source.hazards) is None or outcome.time != source.schema.outcome.time:
        return np.zeros((len(values), len(outcome.causes) + 1))
    chunks = np.array_split(values, -(-len(values) // FITTED_ROWS))
    by_way = np.concatenate([stage.hazards(rows) @ np.diff(stage.plan.clock.shares) for rows in chunks])
    groups = [outcome.censored, *outcome.causes]
    return np.log(by_way @ [[codes[0] in group for group in groups] for codes in stage.plan.ways] + 1e-12)


def _risks(time: np.ndarray, exited: np.ndarray, features: np.ndarray, score: np.ndarray) -> np.ndarray:
    """From the network's score, and from the main effects, which hold what calibration has added."""
    some = slice(FITTED_ROWS)
    if exited[some].sum() < FEWEST_EXITS:
        return np.ones(len(time))
    sets = RiskSets(time[some], exited[some])
    residuals = on_host(sets.event - expected_events(sets))
    slopes = np.linalg.lstsq(features[some] - features[some].mean(0), residuals, rcond=1e-4)[0]
    x = np.c_[features @ slopes, score]
    x = x[:, x.std(0) > 1e-6]
    x = (x - x.mean(0)) / x.std(0)
    if x.shape[1] == 2 and abs(np.mean(x[:, 0] * x[:, 1])) > 0.999:
        x = x[:, :1]
    return (
        relative_risk(x.T, fit_cox(x[some].T, sets).coefficients, LARGEST_LOG_RISK)
        if x.size
        else np.ones(len(x))
    )


def _exit_after(time: np.ndarray, exited: np.ndarray, risk: np.ndarray, outlived: np.ndarray) -> np.ndarray:
    """For each row, a later exit from Breslow's baseline hazard: infinite if there is none."""
    moments, counts = np.unique(time[exited], return_counts=True)
    order = np.argsort(time)
    first = np.searchsorted(time[order], moments)
    at_risk, total_risk = len(time) - first, np.cumsum(risk[order][::-1])[::-1][first]
    # The logarithm keeps Kaplan and Meier's drop where many exits share a time.
    jumps = -np.log1p(-(counts / at_risk).clip(max=1 - 1e-9)) * at_risk / total_risk
    cumulative = np.r_[0, jumps.cumsum()]
    reached = cumulative[np.searchsorted(moments, time, "right")] + outlived / risk
    return np.r_[moments, np.inf][np.searchsorted(cumulative[1:], reached)]
