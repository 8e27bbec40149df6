"""The balancer alone, on features that are the columns of a small table."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import logit, xlogy

from survdiff.calibration.balancing import Balancer
from survdiff.calibration.diagnostics import Diagnostics
from survdiff.calibration.targets import MeanTarget
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.views import RowFeatures

pytestmark = pytest.mark.quick

PATIENTS = 10**6  # sets the solver's tolerance


@dataclass(frozen=True)
class Columns(RowFeatures):
    positions: list

    @property
    def size(self):
        return len(self.positions)

    def __call__(self, values):
        return values[:, self.positions].T.float()


def cohort(rows):
    return Cohort.flat(torch.from_numpy(rows))


def flags(aim):
    """A target for a flag that 30% of 1,000 rows have."""
    reference = (np.arange(1000) < 300).astype(float)[:, None]
    return Balancer(
        [MeanTarget(Columns([0]), np.array([aim]), np.array([[2.0]]), 0.0)], cohort(reference), PATIENTS
    )


@pytest.mark.parametrize(("aim", "share"), [(0.3, 0.8), (0.4, 0.5), (0.1, 0.3)])
def test_one_flag_gets_the_weights_of_post_stratification(aim, share):
    weights = flags(aim).solve(share).weights.numpy()
    assert weights[:300] == pytest.approx(share * aim / 0.3, abs=1e-3)
    assert weights[300:] == pytest.approx(share * (1 - aim) / 0.7, abs=1e-3)


def test_an_aim_out_of_reach_leaves_bounded_weights_and_a_true_gap():
    balance = flags(0.9).solve(0.5)
    assert ((balance.weights >= LOWEST_CHANCE) & (balance.weights <= 1)).all()
    reached = float(balance.weights[:300].sum() / balance.weights.sum())
    assert reached > 0.3
    assert balance.gaps[0] == pytest.approx([reached - 0.9], abs=1e-4)


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(0)
    reference = np.c_[rng.normal(size=(60, 2)) @ [[1, 0.6], [0, 0.8]], rng.exponential(10, 60)]
    aims = reference.mean(0) + np.array([0.25, -0.1, 2])
    targets = [
        MeanTarget(Columns([0, 1]), aims[:2], np.array([[1, 0], [-0.75, 1.25]]), 0.01),
        MeanTarget(Columns([2]), aims[2:], np.array([[0.1]]), 0.5),
    ]
    return reference, targets, Balancer(targets, cohort(reference), PATIENTS).solve(0.5)


def test_the_weights_solve_the_primal_problem(skewed):
    """The balancer solves the dual for 4 slopes. Here SLSQP minimises the distance over all 60 weights."""
    reference, targets, balance = skewed
    gaps = np.vstack(
        [each.units @ (reference[:, each.features.positions].T - each.means[:, None]) for each in targets]
    )
    ridges = 0.5 * (1 - 0.5) * np.array([0.01, 0.01, 0.5])

    def distance(weights):
        inner, left = (weights - LOWEST_CHANCE) / (1 - LOWEST_CHANCE), gaps @ weights / 60
        entropy = (1 - LOWEST_CHANCE) * np.sum(xlogy(inner, inner) + xlogy(1 - inner, 1 - inner))
        return entropy + 60 * np.sum(left**2 / ridges) / 2, logit(inner) + (left / ridges) @ gaps

    primal = minimize(
        distance,
        np.full(60, 0.5),
        method="SLSQP",
        jac=True,
        bounds=[(LOWEST_CHANCE + 1e-6, 1 - 1e-6)] * 60,
        constraints={"type": "eq", "fun": lambda weights: weights.mean() - 0.5},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert np.ptp(primal.x) > 0.5
    assert balance.weights.numpy() == pytest.approx(primal.x, abs=1e-3)


def test_the_slopes_give_the_weights_from_the_features_as_they_are(skewed):
    reference, targets, balance = skewed
    features = [target.features for target in targets]
    tilt = Tilt(features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, Diagnostics())
    assert tilt.acceptance(Cohort.flat(reference)) == pytest.approx(balance.weights.numpy(), abs=1e-5)
