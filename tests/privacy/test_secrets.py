"""Each source of randomness that the guarantee rests on comes from the operating system, and from no seed.

Two whole fits would differ if any one source were secret, so each is watched where the fit uses it.
"""

import random
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from economies import coarse_accountant
from survdiff import SurvDiff
from survdiff.privacy import margins, secret, sums, training

pytestmark = pytest.mark.quick

SOURCES = [
    "histograms",
    "batches",
    "noise on numbers",
    "noise levels and masks",
    "noise on gradients",
    "calibration",
]


@coarse_accountant()
def watched_fit(table, privacy, system_seed=None):
    """What each source drew, apart from the others, with every seed that a user could know fixed."""
    drawn = defaultdict(list)
    noisy_counts, with_noise, add_noise = margins.noisy_counts, training.with_noise, training.add_noise

    def counts(cells, size, noise):
        noisy = noisy_counts(cells, size, noise)
        drawn["histograms"].append(noisy[0] - np.count_nonzero(cells == 0))
        return noisy

    def gradient(total, *scales):
        drawn["noise on gradients"].append(float(with_noise(torch.zeros_like(total), *scales)[0]))
        return with_noise(total, *scales)

    def diffusion(cohort, rows, denoiser, settings, noise):
        # Before the batch, whose secret size would shift even a seeded stream.
        if not drawn["batches"]:
            drawn["noise on numbers"].append(tuple(noise.normal(16).tolist()))
            drawn["noise levels and masks"].append(tuple(noise.uniform(16).tolist()))
        drawn["batches"].append(tuple(rows[:, 0].tolist()))
        return add_noise(cohort, rows, denoiser, settings, noise)

    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        if system_seed is not None:
            patch.setattr(secret, "os", SimpleNamespace(urandom=np.random.default_rng(system_seed).bytes))
        patch.setattr(margins, "noisy_counts", counts)
        patch.setattr(training, "with_noise", gradient)
        patch.setattr(training, "add_noise", diffusion)
        quick = {"steps": 3, "batch_size": 30, "sampling_steps": 2, "calibrate": False}
        SurvDiff(privacy=privacy, seed=1, device="cpu", **quick).fit(table, "time", "status")
        curator = sums.Curator(np.zeros((1, 1)), (1.0, 1.0))
        drawn["calibration"] = [curator.noisy_sum(np.transpose)[0] for _ in range(2)]
    return drawn


@pytest.fixture(scope="module")
def real_pair(trial, declare):
    return [watched_fit(trial, declare()) for _ in range(2)]


@pytest.fixture(scope="module")
def replayed(trial, declare):
    return [watched_fit(trial, declare(), system_seed) for system_seed in (0, 0, 1)]


@pytest.mark.parametrize("source", SOURCES)
def test_no_seed_fixes_a_source_and_no_draw_is_used_twice(real_pair, source):
    first, second = (drawn[source] for drawn in real_pair)
    assert first
    assert len({*first, *second}) == len(first) + len(second)


@pytest.mark.parametrize("source", SOURCES)
def test_a_source_follows_the_systems_generator_alone(replayed, source):
    first, again, other = (drawn[source] for drawn in replayed)
    assert first == again
    assert first[0] != other[0]
