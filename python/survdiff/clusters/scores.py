"""Normal scores of a patient's covariates, risk and follow-up, and how alike they are within clusters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from survdiff.clusters.frailty import fit_frailty
from survdiff.cohort.outcome import Outcome
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.follow_up import FollowUp

RISK, FOLLOW_UP = -2, -1  # the last two scores, after those of the covariates
MOST_FITTED_ROWS = 20_000  # fix the covariates' effects well enough for a residual


class Trait(NamedTuple):
    """A number, one level of a column, or whether the column is missing."""

    column: int
    kind: str
    level: float = 0.0

    def of(self, rows: np.ndarray) -> np.ndarray:
        values = rows[:, self.column]
        if self.kind == "missing":
            return 1.0 * np.isnan(values)
        return values if self.kind == "number" else np.where(np.isnan(values), np.nan, values == self.level)


@dataclass(frozen=True)
class Scores:
    traits: list[Trait]  # those that cluster
    adjusted: list[Trait]  # risk is what these leave unexplained

    def latent(
        self, rows: np.ndarray, outcome: Outcome, horizon: float | np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Each is standard normal: ties are broken, and what is missing or censored is drawn."""
        follow_up, x = outcome.follow_up(rows), self._design(rows)
        some = rng.permutation(len(rows))[:MOST_FITTED_ROWS]
        slopes = fit_frailty(x[some], follow_up.select(some), np.arange(len(some)))[1]
        event = follow_up.cause > 0
        risk = _residuals(follow_up, event, np.exp((x @ slopes).clip(-30, 30)), rng)
        stay = _residuals(follow_up, ~event & (follow_up.time < horizon), np.ones(len(rows)), rng)
        columns = [*(trait.of(rows) for trait in self.traits), -risk, stay]
        return np.column_stack([_untied(column, rng) for column in columns])

    def likeness(self, rows: np.ndarray, outcome: Outcome, cluster: np.ndarray) -> np.ndarray:
        """Intraclass correlations, and cross-correlations. Risk's own entry is the frailty variance."""
        follow_up, x = outcome.follow_up(rows), self._design(rows)
        variance, slopes = fit_frailty(x, follow_up, cluster)
        event = follow_up.cause > 0
        martingale = event - _cumulative_hazards(follow_up, event, np.exp((x @ slopes).clip(-30, 30)))[1]
        censoring = np.where(event, np.nan, follow_up.time)
        columns = [*(normal_scores(trait.of(rows)) for trait in self.traits), martingale]
        found = intraclass(np.column_stack([*columns, normal_scores(censoring)]), cluster)
        found[RISK, RISK] = variance
        return found

    def clusters_behind(self, rows: np.ndarray, outcome: Outcome, cluster: np.ndarray) -> np.ndarray:
        """For each score, the clusters in which two members or more have it."""
        known = [~np.isnan(trait.of(rows)) for trait in self.traits]
        known += [np.ones(len(rows), bool), outcome.cause_of(rows) == 0]
        return np.array([np.count_nonzero(np.bincount(cluster, each) > 1) for each in known])

    def _design(self, rows: np.ndarray) -> np.ndarray:
        x = np.zeros((len(rows), len(self.adjusted)))
        for j, trait in enumerate(self.adjusted):
            values = trait.of(rows)
            if len(present := values[~np.isnan(values)]) and np.ptp(present) > 0:
                x[:, j] = np.nan_to_num((values - present.mean()) / present.std()).clip(-4, 4)
        return x


def normal_scores(values: np.ndarray) -> np.ndarray:
    return ndtri(rankdata(values, nan_policy="omit") / (np.count_nonzero(~np.isnan(values)) + 1))


def intraclass(scores: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """By one-way analysis of variance, on the recorded values that have another in their cluster."""
    total, within, kept = np.zeros_like(scores), np.zeros_like(scores), np.ones(scores.shape[1])
    for j, column in enumerate(scores.T):
        used = ~np.isnan(column)
        used &= np.bincount(cluster, used)[cluster] > 1
        _, own, sizes = np.unique(cluster[used], return_inverse=True, return_counts=True)
        if len(sizes) >= SMALLEST_GROUP and np.ptp(values := column[used]) > 0:
            values = (values - values.mean()) / values.std() / np.sqrt(len(values))
            deviations = values - (np.bincount(own, values) / sizes)[own]
            total[used, j], within[used, j] = values, deviations * np.sqrt(sizes / (sizes - 1))[own]
            kept[j] = 1 - (sizes @ sizes) / len(values) ** 2
    inside = within.T @ within
    between = (total.T @ total - inside) / np.sqrt(np.outer(kept, kept))
    spread = np.sqrt((between + inside).diagonal().clip(1e-12))
    return (between / np.outer(spread, spread)).clip(-1, 1)


def _untied(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scores, present = rng.normal(size=len(values)), np.flatnonzero(~np.isnan(values))
    order = present[np.lexsort((scores[present], values[present]))]
    scores[order] = ndtri((np.arange(len(order)) + 0.5) / len(order))
    return scores


def _residuals(
    follow_up: FollowUp, ended: np.ndarray, risk: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Cox-Snell residuals. A censored one goes on for an exponential time, since hazard has no memory."""
    before, after = _cumulative_hazards(follow_up, ended, risk)
    within = before + rng.random(len(risk)) * (after - before)
    return np.where(ended, within, after + rng.exponential(size=len(risk)))


def _cumulative_hazards(
    follow_up: FollowUp, ended: np.ndarray, risk: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Breslow's, from each patient's entry to just before their time, and to just after it."""
    times, place = np.unique(follow_up.time, return_inverse=True)
    entry = np.full(len(risk), -np.inf) if follow_up.entry is None else follow_up.entry
    first = np.searchsorted(times, entry, "right")
    changes = np.bincount(place, risk) - np.bincount(first, risk, len(times) + 1)[1:]
    steps = np.bincount(place, ended) / changes[::-1].cumsum()[::-1].clip(1e-300)
    hazard = np.r_[0, steps.cumsum()]
    return risk * (hazard[place] - hazard[first]), risk * (hazard[place + 1] - hazard[first])
