"""How many rows a patient has in a table without times: whether any, and then whether one more."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.patients import Patients
from survdiff.linked.regression import Regression, regress

OWN_CHANCES = 12  # the first rows, after each of which the chance of another is free


@dataclass(frozen=True)
class Counts:
    first: Regression
    further: Regression
    fewest: int  # among patients with any
    most: int

    def draw(self, patients: Patients, rng: np.random.Generator) -> np.ndarray:
        going = np.flatnonzero(rng.random(len(patients)) < expit(self.first(patients.features)))
        counts = np.bincount(going, minlength=len(patients)) * self.fewest
        for beyond in range(self.most - self.fewest):
            chance = expit(self.further(_features(patients, going, np.full(len(going), beyond))))
            going = going[rng.random(len(going)) < chance]
            counts[going] += 1
        return counts


def learn_counts(counts: np.ndarray, patients: Patients, rng: np.random.Generator) -> Counts:
    first = regress(patients.features, counts > 0, np.arange(len(counts)), rng, family="binary")
    ordered = np.sort(counts[counts > 0])
    fewest, most = sorted(ordered[[SMALLEST_GROUP - 1, -SMALLEST_GROUP]].tolist())
    asked = np.where(counts > 0, (counts.clip(fewest, most - 1) - fewest + 1).clip(0), 0)
    who = np.arange(len(counts)).repeat(asked)
    beyond = np.arange(len(who)) - (asked.cumsum() - asked)[who]
    features, more = _features(patients, who, beyond), counts[who] > fewest + beyond
    further = regress(features, more, who, rng, family="binary", first=range(OWN_CHANCES + 1))
    return Counts(first, further, fewest, most)


def _features(patients: Patients, who: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    return np.c_[np.log1p(beyond), beyond[:, None] == np.arange(OWN_CHANCES), patients.features[who]]
