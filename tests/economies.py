"""Less work, or a worse generator, for one test. Each is a `with` block, or a decorator."""

import functools
from contextlib import contextmanager
from unittest import mock

import numpy as np

from survdiff.fitting.generator import fit_hazards
from survdiff.hazards.stage import earlier_columns
from survdiff.privacy import accounting

_plan = accounting.plan.__wrapped__


@contextmanager
def small_reference():
    """Calibration takes every step, on a sixth of the rows. Not for a test of how near it comes."""
    with mock.patch.multiple("survdiff.calibration.sample", REFERENCE_PER_PATIENT=8, SMALLEST_REFERENCE=3000):
        yield


@contextmanager
def blind_hazards():
    """Each outcome is learnt beside another patient's covariates, so any effect is calibration's doing."""

    def fit_shuffled(schema, plan, values, *others):
        columns = [j for j in earlier_columns(schema, plan) if j != schema.outcome.entry]
        shuffled = values.copy("F")
        shuffled[:, columns] = np.random.default_rng(0).permutation(values[:, columns])
        return fit_hazards(schema, plan, shuffled, *others)

    with mock.patch("survdiff.fitting.generator.fit_hazards", fit_shuffled):
        yield


@contextmanager
def untrained_histories():
    """`steps` shortens the training of the patients' own rows alone."""
    with mock.patch("survdiff.histories.training.MOST_STEPS", 3):
        yield


@contextmanager
def few_resamples():
    """Not for a test of whether margins, correlations or curves draw a warning, or of what chance scores."""
    with mock.patch("survdiff.evaluation.distributions.RESAMPLES", 10):
        yield


@contextmanager
def small_transport():
    """The transport cost never warns, so only a test of its value needs all of its rows."""
    with mock.patch("survdiff.evaluation.distributions.MOST_SINKHORN_ROWS", 100):
        yield


@functools.cache
def _coarse_plan(*budget):
    with mock.patch.object(accounting, "FINEST_ACCURACY", 0.15):
        return _plan(*budget)


@contextmanager
def coarse_accountant():
    """The budget still holds, but ε is overstated by up to 0.15. These plans have a cache of their own."""
    with mock.patch.object(accounting, "plan", _coarse_plan):
        yield


@contextmanager
def few_fresh_patients():
    """Linked tables are calibrated and checked on few. Not for a test of how near they come."""
    with mock.patch.multiple("survdiff.fitting.studies", CHECKED_PATIENTS=200, REFERENCE_TIMES=2):
        yield
