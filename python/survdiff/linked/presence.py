"""Which slots a visit fills, each given the earlier ones and the patient's first visit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from survdiff.cohort.cohort import Cohort
from survdiff.linked.regression import Regression, regress


@dataclass(frozen=True)
class Presence:
    chances: list[Regression]

    def draw(self, visits: Cohort, features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        inputs, flags = _inputs(features, len(self.chances))
        for k, chance in enumerate(self.chances):
            for rows in (visits.number == 0, visits.number > 0):
                _look_back(inputs, flags, k, visits)
                flags[rows, k] = (rng.random(len(rows)) < expit(chance(inputs)))[rows]
        return flags > 0


def learn_presence(
    visits: Cohort, features: np.ndarray, real: np.ndarray, rng: np.random.Generator
) -> Presence:
    (inputs, flags), chances = _inputs(features, real.shape[1]), []
    for k in range(real.shape[1]):
        flags[:, k] = real[:, k]
        _look_back(inputs, flags, k, visits)
        earlier = inputs[:, : 2 + features.shape[1] + k]
        chances.append(regress(earlier, real[:, k], visits.owner, rng, family="binary"))
    return Presence(chances)


def _inputs(features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The flags are a view of the inputs' last columns."""
    inputs = np.zeros((len(features), 2 + features.shape[1] + count), order="F")
    inputs[:, 2 : 2 + features.shape[1]] = features
    return inputs, inputs[:, 2 + features.shape[1] :]


def _look_back(inputs: np.ndarray, flags: np.ndarray, k: int, visits: Cohort) -> None:
    inputs[:, 0] = ~flags[:, :k].any(axis=1)
    inputs[:, 1] = (visits.number > 0) * (1 - flags[visits.first[visits.owner], k])
