"""One cause's Cox estimate, approached by Newton steps on noisy sums of clipped score residuals.

The coefficients, the baseline hazard and the means at risk all come from weighted generated rows, so a real
patient's residual depends on that patient alone. Its mean is wrong only in the second order if they are.
"""

import numpy as np
from scipy.linalg import eigh
from torch import Tensor

from survdiff.calibration.clipping import best_clipping, clipped
from survdiff.calibration.cox_target import MODEL_RIDGE, CoxRows
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import View
from survdiff.runtime.tensors import on_host
from survdiff.survival.cox import fit_cox
from survdiff.survival.estimates import Estimate

# A Newton step holds no further than this: in spreads of one patient's score, and in log hazard for a column.
LONGEST_STEP, LARGEST_LOG_STEP = 0.6, 1.0
LEAST_PRIOR = 1.5  # the generator's own error is taken as no less, in real standard errors
SIDEWAYS = 0.5  # the variance of a step's error in direction, beside that in length
# Beyond these the noise swamps all else, and the intervals are wide enough to say so.
MOST_UNSEEN, MOST_TAIL_DOUBT = 0.1, 4.0


def step_error(unseen: float) -> float:
    """The share by which a step may be off. It rests on the generator's information, which noise distorts."""
    return 0.15 + 6 * min(unseen, MOST_UNSEEN)


class NoisyCox:
    """A target whose aim moves with each answer. Variances are for the coefficients."""

    ridge = MODEL_RIDGE

    def __init__(
        self, start: Estimate, outcome: Outcome, patients: float, reference: Cohort, unseen: float
    ) -> None:
        """`unseen` is the share of patients that the histograms' noise could have made up."""
        self.start, self.view, self.patients = start, View(outcome), patients
        self.use(reference)
        self.aim = self.measured = self.generated = fit_cox(self.rows.x, self.rows.sets).coefficients
        # How far out a column's telling rows lie. For a rare level that is its whole range.
        self.reach = on_host(((self.rows.x**4).mean(1) / (self.rows.x**2).mean(1)).sqrt())
        self.means, self.size = np.zeros(len(self.aim)), len(self.aim)
        self.noise = self.lost = np.zeros((self.size, self.size))
        self.lag, self.unseen = np.zeros(self.size), min(unseen, MOST_UNSEEN)

    def use(self, reference: Cohort) -> None:
        self.reference, self.rows = (
            reference,
            CoxRows(self.start.design, self.start.cause, self.view, reference),
        )

    def linearise(self, weights: Tensor) -> None:
        """Take the residuals and the information at the aim, among the weighted rows."""
        self.features = self.rows.residuals(self.aim, weights)
        sizes, directions = np.linalg.eigh(
            on_host(self.rows.at(self.aim, weights).information() / weights.sum())
        )
        self.units = directions / np.sqrt(sizes.clip(1e-9)) @ directions.T

    def exact_means(self, weights: Tensor) -> np.ndarray:
        return self.rows.mean_score(self.aim, weights)

    def prepare(self, weights: Tensor, noise: float) -> None:
        """Settle the next question. `noise` is in radii."""
        self.linearise(weights)
        scores, own = self.units @ on_host(self.features.by_patient(self.reference)), on_host(weights)
        self.clipping = best_clipping(scores, own, noise, self.patients)
        self.expected = clipped(scores / self.clipping.radii[:, None]) @ own / own.sum()
        self.score = self.units @ self.exact_means(weights)

    def question(self, values: np.ndarray) -> np.ndarray:
        return clipped(self.units @ self.features(values) / self.clipping.radii[:, None])

    def learn(self, total: np.ndarray, trust: float) -> None:
        """Take the answer's Newton step. `trust` is its weight beside the earlier answers'."""
        clipping, back = self.clipping, self.units.T
        step = back @ (self.score + clipping.gain @ (total / self.patients - self.expected))
        noise, lost = (back @ part @ back.T / self.patients for part in (clipping.noise, clipping.lost))
        # The generated rows that predict the clipped part have their own sampling error.
        lost *= 1 + self.patients / len(self.reference)
        self.measured = trust * (self.aim + step) + (1 - trust) * self.measured
        self.noise = trust**2 * noise + (1 - trust) ** 2 * self.noise
        # The same patients are clipped in every round, and every step errs in the same way.
        self.lost = trust * lost + (1 - trust) * self.lost
        self.lag = trust * step_error(self.unseen) * step + (1 - trust) * self.lag

        limit = LARGEST_LOG_STEP / self.reach
        move = np.linalg.solve(back, (self._shrunk() - self.aim).clip(-limit, limit))
        self.aim = self.aim + back @ move * LONGEST_STEP / max(np.linalg.norm(move), LONGEST_STEP)

    def _drift(self, lag: np.ndarray) -> np.ndarray:
        """A step errs mostly in its length, and somewhat in its direction."""
        whitened = np.linalg.solve(self.units.T, lag)
        return np.outer(lag, lag) + SIDEWAYS * np.mean(whitened**2) * self.units.T @ self.units

    def _shrunk(self) -> np.ndarray:
        """Where the noise outweighs the generator's own error, stay near the generator (empirical Bayes)."""
        real = self.units.T @ self.units / self.patients
        noises, directions = eigh(self.noise, real)
        gaps = directions.T @ (self.measured - self.generated)
        priors = LEAST_PRIOR**2 * np.geomspace(1, 1e5, 100)[:, None]
        prior = priors[(np.log(priors + noises) + gaps**2 / (priors + noises)).sum(1).argmin()]
        return self.generated + real @ directions @ (gaps * prior / (prior + noises))

    def added_variance(self, weights: Tensor) -> dict[str, float]:
        """By term, as a share of the real estimate's variance: the most for any contrast of its columns.

        What the weighted rows fall short of the measured estimate is known, and counts as its square.
        """
        self.linearise(weights)
        covariance = self.units.T @ self.units
        short = self.aim + covariance @ self.exact_means(weights) - self.measured
        reference_noise = covariance * float(weights @ weights / weights.sum() ** 2)
        added = self.noise + self.lost + self._drift(self.lag) + np.outer(short, short) + reference_noise
        doubt, variances = self._tail_doubt(weights), {}
        for label in dict.fromkeys(self.start.labels):
            own = np.array(self.start.labels) == label
            largest = eigh(added[own][:, own], covariance[own][:, own], eigvals_only=True)[-1] * self.patients
            variances[label] = float(doubt[own].max() * (1 + max(largest, 0)) - 1)
        return variances

    def _tail_doubt(self, weights: Tensor) -> np.ndarray:
        """By column, how much too small a copy's variance would be if its farthest rows were made up."""
        own, x = on_host(weights[self.rows.owner]), on_host(self.rows.x).T
        squares = (x - np.average(x, 0, own)) ** 2
        pulled_in = squares.clip(max=np.quantile(squares, 1 - self.unseen, axis=0))
        return (own @ squares / np.maximum(own @ pulled_in, 1e-9)).clip(1, MOST_TAIL_DOUBT)
