"""Rows at unplanned times: a Poisson process for each term, with frailties that the terms share."""

from dataclasses import dataclass
from itertools import pairwise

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
    recurrence: float  # the variance of a further frailty of each term that has none of its own
    most_rows: float

    def draw(self, patients: Patients, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's patient, time and term."""
        low, high = (np.interp(x, self.edges, self.cumulative) for x in _at_risk(patients, self.precision))
        root, groups = np.array(self.frailties), np.array(self.frailty_of)
        logs = rng.normal(size=(len(patients), len(root))) @ root.T - np.square(root).sum(axis=1) / 2
        means = np.column_stack([term(patients.features) for term in self.terms]) + logs[:, groups]
        means = (
            np.exp((means + self.shared(patients.features)[:, None]).clip(max=CERTAIN))
            * (high - low).clip(0)[:, None]
        )
        if self.recurrence > 0:
            shared = groups == 0
            means[:, shared] *= rng.gamma(1 / self.recurrence, self.recurrence, means[:, shared].shape)
        means /= (means.sum(axis=1, keepdims=True) / self.most_rows).clip(1)
        counts = rng.poisson(means)
        owner, term = (index.repeat(counts[counts > 0]) for index in np.nonzero(counts))
        time = np.interp(rng.uniform(low[owner], high[owner]), self.cumulative, self.edges)
        time = self.precision.round(time)
        inside = (time <= patients.end[owner]) & (time >= patients.start[owner])
        return owner[inside], time[inside], term[inside]


def learn_rates(
    owner: np.ndarray,
    time: np.ndarray,
    term: np.ndarray,
    patients: Patients,
    named: list[int],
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
    at_risk = (np.interp(end, edges, cumulative) - np.interp(start, edges, cumulative)).clip(1e-6)

    count, width = len(patients), int(term.max()) + 1
    everyone, offset = np.arange(count), np.log(at_risk)
    totals = np.bincount(owner, minlength=count)
    shared = regress(patients.features, totals, everyone, rng, family="count", first=named, offset=offset)
    offset = offset + shared(patients.features)
    sizes = np.bincount(np.unique(term * count + owner) // count, minlength=width)
    own = [k for k in np.argsort(-sizes)[:MOST_FRAILTIES] if sizes[k] >= OWN_FRAILTY_FROM]
    groups = np.zeros(width, int)
    groups[own] = 1 + np.arange(len(own))
    observed, expected = np.zeros((2, count, len(own) + 1))
    terms, pairs, chance_pairs = [], 0.0, 1e-9
    for k in range(width):
        rows = np.bincount(owner[term == k], minlength=count)
        own_effects = regress(
            patients.features, rows, everyone, rng, family="count", first=named, offset=offset
        )
        terms.append(own_effects if width > 1 else Regression(0.0, [], []))
        mean = np.exp(terms[-1](patients.features) + offset)
        observed[:, groups[k]] += rows
        expected[:, groups[k]] += mean
        if not groups[k]:
            pairs, chance_pairs = pairs + rows @ (rows - 1), chance_pairs + mean @ mean

    residuals, products = observed - expected, expected.T @ expected + 1e-9
    excess = residuals.T @ residuals - np.diag(observed.sum(axis=0))
    recurrence = 0.0
    if (groups == 0).sum() > 1:
        across = (observed[:, 0] @ (observed[:, 0] - 1) - pairs) / max(products[0, 0] - chance_pairs, 1e-9)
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
        round(recurrence, 2),
        float(ROOM_ABOVE * most),
    )


def _at_risk(patients: Patients, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """The times that round to one within follow-up."""
    if not (step := precision.step):
        return patients.start, patients.end
    return (np.ceil(patients.start / step) - 0.5) * step, (np.floor(patients.end / step + 1e-9) + 0.5) * step
