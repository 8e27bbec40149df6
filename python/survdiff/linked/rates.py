"""Rows at unplanned times: a Poisson process for each term, with frailties that the terms share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survdiff.columns.precision import Precision
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.margins import count_patients, learn_margin
from survdiff.linked.patients import Patients
from survdiff.linked.regression import CERTAIN, Regression, perturbed_root, regress
from survdiff.perturbation import perturbed_counts

PATIENTS_A_PIECE, MOST_PIECES = 20, 20  # of the baseline rate
OWN_FRAILTY_FROM, MOST_FRAILTIES = 50, 12  # patients with a term, and such terms; the others share one
LARGEST_VARIANCE = 3.0  # of a log frailty; beyond it the moments rest on a patient or two
NEARNESS = (0.1, 0.03, 0.005)  # of the span; events and extra visits gather before a death
ROOM_ABOVE = 2  # times the fifth largest count, which bounds a patient's expected rows


@dataclass(frozen=True)
class Rates:
    edges: list[float]
    cumulative: list[float]  # the baseline at each edge
    precision: Precision
    shared: Regression  # the effects on all terms together
    terms: list[Regression]
    frailty_of: list[int]  # by term
    frailties: list[list[float]]  # a factor of the covariance of their logs
    nearness: list[float]  # the times before the end of follow-up at which the rates may change
    recurrence: float  # the variance of a further frailty of each term that has none of its own
    most_rows: float

    def draw(self, patients: Patients, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's patient, time and term."""
        stretches = _Stretches.of(patients, self.precision, self.nearness)
        low, high = (np.interp(x, self.edges, self.cumulative) for x in (stretches.start, stretches.end))
        root, groups, who = np.array(self.frailties), self.frailty_of, stretches.owner
        logs = rng.normal(size=(len(patients), len(root))) @ root.T - np.square(root).sum(axis=1) / 2
        shared, places, terms = self.shared(stretches.features), [], []
        for k, (effects, group) in enumerate(zip(self.terms, groups, strict=True)):
            own = logs[:, group]
            if self.recurrence > 0 and not group:
                own = own + np.log(rng.gamma(1 / self.recurrence, self.recurrence, len(own)) + 1e-300)
            linear = (effects(stretches.features) + shared + own[who]).clip(max=CERTAIN)
            means = np.exp(linear) * (high - low).clip(0)
            counts = rng.poisson(means / (np.bincount(who, means) / self.most_rows).clip(1)[who])
            places.append(np.arange(len(who)).repeat(counts))
            terms.append(np.full(counts.sum(), k))
        place, term = np.concatenate(places), np.concatenate(terms)
        owner = who[place]
        kept = rng.random(len(owner)) * np.bincount(owner)[owner] < self.most_rows
        place, term, owner = place[kept], term[kept], owner[kept]
        time = np.interp(rng.uniform(low[place], high[place]), self.cumulative, self.edges)
        time = self.precision.round(time)
        inside = (time <= patients.end[owner]) & (time >= patients.start[owner])
        return owner[inside], time[inside], term[inside]


def learn_rates(
    owner: np.ndarray,
    time: np.ndarray,
    term: np.ndarray,
    patients: Patients,
    named: list[int],
    span: float,
    rng: np.random.Generator,
) -> Rates | None:
    """`term` counts from 0. Every term has an effect of the `named` features."""
    if (affected := count_patients(owner)) < SMALLEST_GROUP:
        return None
    margin = learn_margin(time, owner, rng)
    half, pieces = margin.precision.step / 2, int(np.clip(affected // PATIENTS_A_PIECE, 1, MOST_PIECES))
    knots = margin.quantile(np.linspace(0, 1, pieces + 1))
    start, end = _at_risk(patients, margin.precision)
    # A time that many rows share is a piece of its own. The last piece goes on at its rate.
    edges = np.unique(
        np.r_[knots[:-1] - max(half, 1e-9), knots[1:][np.diff(knots) == 0] + half, knots[-1] + half]
    )
    spans = np.array([(end.clip(a, b) - start.clip(a, b)).sum() for a, b in pairwise(edges)])
    counts = perturbed_counts(np.histogram(time.clip(edges[0], edges[-1]), edges)[0], rng)
    cumulative = np.r_[0, np.cumsum(counts / spans.clip(1e-9) * np.diff(edges))]
    nearness = [share * span for share in NEARNESS]
    stretches, count, width = (
        _Stretches.of(patients, margin.precision, nearness),
        len(patients),
        term.max() + 1,
    )
    low, high = (np.interp(x, edges, cumulative) for x in (stretches.start, stretches.end))
    place, who, features = stretches.place_of(owner, time), stretches.owner, stretches.features
    offset, totals = np.log((high - low).clip(1e-6)), np.bincount(place, minlength=len(who))
    shared = regress(features, totals, who, rng, family="count", first=named, offset=offset)
    offset = offset + shared(features)
    sizes = np.bincount(np.unique(term * count + owner) // count, minlength=width)
    own = [k for k in np.argsort(-sizes)[:MOST_FRAILTIES] if sizes[k] >= OWN_FRAILTY_FROM]
    groups = np.zeros(width, int)
    groups[own] = 1 + np.arange(len(own))
    observed, expected = np.zeros((2, count, len(own) + 1))
    terms, pairs, chance_pairs = [], 0.0, 1e-9
    for k in range(width):
        rows = np.bincount(place[term == k], minlength=len(who))
        effects = Regression(0.0, [], [])
        if width > 1:
            effects = regress(features, rows, who, rng, family="count", first=named, offset=offset)
        terms.append(effects)
        rows, mean = (np.bincount(who, x, count) for x in (rows, np.exp(effects(features) + offset)))
        observed[:, groups[k]] += rows
        expected[:, groups[k]] += mean
        if not groups[k]:
            pairs, chance_pairs = pairs + float(rows @ (rows - 1)), chance_pairs + float(mean @ mean)

    residuals, products = observed - expected, expected.T @ expected + 1e-9
    excess = residuals.T @ residuals - np.diag(observed.sum(axis=0))
    recurrence = 0.0
    if (groups == 0).sum() > 1:
        across = float(observed[:, 0] @ (observed[:, 0] - 1) - pairs) / max(
            float(products[0, 0]) - chance_pairs, 1e-9
        )
        excess[0, 0] = max(across - 1, 0) * products[0, 0]
        recurrence = float(np.clip(pairs / chance_pairs / max(across, 1) - 1, 0, np.exp(LARGEST_VARIANCE)))
    covariance = np.log((1 + excess / products).clip(np.exp(-LARGEST_VARIANCE), np.exp(LARGEST_VARIANCE)))
    most = perturbed_counts(np.sort(np.bincount(owner))[[-SMALLEST_GROUP]], rng)[0]
    return Rates(
        edges.tolist(),
        cumulative.tolist(),
        margin.precision,
        shared,
        terms,
        groups.tolist(),
        perturbed_root(covariance, affected, rng).tolist(),
        nearness,
        round(recurrence, 2),
        float(ROOM_ABOVE * most),
    )


class _Stretches(NamedTuple):
    """Each patient's follow-up, cut where its end draws near."""

    owner: np.ndarray
    start: np.ndarray
    end: np.ndarray
    features: np.ndarray  # the patient's, then the nearness of an event, and of censoring

    @staticmethod
    def of(patients: Patients, precision: Precision, nearness: list[float]) -> "_Stretches":
        start, end = _at_risk(patients, precision)
        cuts = np.c_[start, end[:, None] - precision.round(np.array(nearness)), end].clip(start[:, None])
        owner, number = np.divmod(np.arange(cuts[:, 1:].size), len(nearness) + 1)
        near, event = number[:, None] > np.arange(len(nearness)), patients.event[owner, None]
        features = np.asfortranarray(np.c_[patients.features[owner], near & event, near & ~event])
        return _Stretches(owner, cuts[:, :-1].ravel(), cuts[:, 1:].ravel(), features)

    def place_of(self, owner: np.ndarray, time: np.ndarray) -> np.ndarray:
        starts = self.start.reshape(self.owner[-1] + 1, -1)
        return owner * starts.shape[1] + (time[:, None] > starts[owner, 1:]).sum(axis=1)


def _at_risk(patients: Patients, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """The times that round to one within follow-up."""
    if not (step := precision.step):
        return patients.start, patients.end
    return (np.ceil(patients.start / step) - 0.5) * step, (np.floor(patients.end / step + 1e-9) + 0.5) * step
