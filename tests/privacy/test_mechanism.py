"""Each assumption of the accountant, checked on the code that must meet it."""

import math

import dp_accounting
import numpy as np
import pytest
import torch
from scipy import stats

from survdiff import SurvDiff
from survdiff.cohort.roles import Roles
from survdiff.config import Settings
from survdiff.diffusion.data import Layout, TrainingRows
from survdiff.diffusion.forward import Noised, add_noise
from survdiff.diffusion.networks import SurvivalHead, build_denoiser
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.privacy import margins, secret, training
from survdiff.privacy.accounting import plan
from survdiff.privacy.declared import declared_schema, read_declared
from survdiff.privacy.gradients import clipped_sum, patient_gradients
from survdiff.privacy.loss import INTERVALS, PatientLoss, PersonTime, person_time, piecewise_exponential_loss

ROWS = 12


@pytest.fixture(autouse=True)
def seeded_secrets(monkeypatch):
    """The statistical tests are seeded by standing in for the operating system."""
    monkeypatch.setattr(secret.os, "urandom", np.random.default_rng(0).bytes)


@pytest.fixture(params=["gated", "transformer"])
def batch(request):
    generator = torch.Generator().manual_seed(0)
    layout = Layout(2, (3, 40), (True, False), (False, True), causes=2)
    settings = Settings(network=request.param, width=8, transformer_layers=1)
    denoiser, head = build_denoiser(layout, settings, generator), SurvivalHead(layout, settings, generator)
    loss = PatientLoss(denoiser, head, settings)
    for parameter in loss.parameters():
        parameter.data.normal_(0, 0.3, generator=generator)
    ranks = torch.rand(ROWS, 2, generator=generator)
    levels = torch.randint(3, (ROWS, 2), generator=generator)
    cohort, rows = (
        TrainingRows(ranks, ranks, levels, ranks[:, 1], levels[:, 0], ranks[:, 1] / 2),
        torch.arange(ROWS),
    )
    draws = add_noise(cohort, rows[:, None].expand(-1, 4), loss.denoiser, settings, Noise(generator))
    return loss, draws, person_time(cohort, rows, torch.ones(ROWS), 1.0, causes=2)


def select(batch, rows):
    loss, draws, patients = batch
    return loss, Noised(*(part[rows] for part in draws)), PersonTime(*(part[rows] for part in patients))


def test_vectorised_gradients_equal_a_loop(batch):
    vectorised = patient_gradients(*batch, 0.5)
    for row in range(ROWS):
        loss, draws, patient = select(batch, row)
        plain = torch.autograd.grad(loss(draws, patient, 0.5), list(loss.parameters()))
        torch.testing.assert_close(vectorised[row], torch.cat([part.flatten() for part in plain]))


@pytest.mark.parametrize("scale", [1, 1e3, 1e18, math.inf, math.nan])
@pytest.mark.quick
def test_one_row_moves_the_sum_by_at_most_the_norm(batch, scale):
    _, draws, patients = batch
    for part in (draws.features, draws.number_target, patients.at_risk):
        part[0] *= scale
    without, added = (
        clipped_sum(patient_gradients(*select(batch, slice(first, None)), 0.5), 0.01) for first in (1, 0)
    )
    moved = (added - without).norm()
    assert moved <= 0.01
    assert moved > 0.009 or scale > 1 or math.isnan(scale)


@pytest.mark.quick
def test_a_gradient_within_the_norm_is_left_unclipped():
    gradients = torch.tensor([[0.3, 0.0], [30.0, 40.0]])
    assert clipped_sum(gradients, 1.0).tolist() == pytest.approx([0.3 + 0.6, 0.8], rel=1e-4)


def test_the_survival_loss_is_the_exponential_likelihood():
    time, entry, cause = (
        torch.tensor([3.0, 10.0, 7.0]),
        torch.tensor([1.0, 0.0, 6.5]),
        torch.tensor([1, 0, 2]),
    )
    cohort, weight = TrainingRows(None, None, None, time, cause, entry), torch.tensor([1.0, 0.5, 0.2])
    patients = person_time(cohort, torch.arange(3), weight, longest=10, causes=2)
    rates = torch.tensor([0.7, 2.0])
    for row in range(3):
        law = stats.expon(loc=entry[row] / 10, scale=1 / rates.sum())
        expected = law.logsf(time[row] / 10)
        if cause[row]:
            expected = law.logpdf(time[row] / 10) + math.log(rates[cause[row] - 1] / rates.sum())
        patient = PersonTime(*(part[row] for part in patients))
        found = piecewise_exponential_loss(rates.log()[None], torch.zeros(INTERVALS, 2), patient)
        assert float(found) == pytest.approx(float(-weight[row] * expected), rel=1e-5)
    assert patients.events.nonzero().tolist() == [[0, 2, 0], [2, 5, 1]]


@pytest.mark.usefixtures("economical")
def test_a_fit_adds_the_accounted_noise_and_samples_at_the_accounted_rate(trial, declare, monkeypatch):
    sizes, updates = [], []
    step = AveragedAdamW.step

    def no_signal(loss, draws, patients, survival_weight):
        sizes[-1] += len(patients.weight)
        return torch.zeros(len(patients.weight), sum(p.numel() for p in loss.parameters()))

    def record(optimizer, gradient):
        updates.append(gradient)
        sizes.append(0)
        step(optimizer, gradient)

    sizes.append(0)
    monkeypatch.setattr(training, "patient_gradients", no_signal)
    monkeypatch.setattr(AveragedAdamW, "step", record)
    model = SurvDiff(
        privacy=declare(n=500), steps=100, batch_size=50, clip_norm=0.4, sampling_steps=2, calibrate=False
    )
    guarantee = model.fit(trial, "time", "status")._fitted.guarantee

    assert len(updates) == guarantee.steps
    scores = (torch.cat(updates) * 50 / 0.4 / guarantee.noise_multiplier).numpy()
    assert scores.std() == pytest.approx(1, abs=4 / math.sqrt(2 * len(scores)))
    assert stats.kstest(scores, "norm").pvalue > 1e-3
    law = stats.binom(len(trial), guarantee.sample_rate)
    assert np.mean(sizes[:-1]) == pytest.approx(law.mean(), abs=4 * law.std() / 10)
    assert np.std(sizes[:-1]) == pytest.approx(law.std(), rel=4 / math.sqrt(200))


@pytest.mark.quick
def test_one_row_moves_no_more_counts_than_there_are_histograms(trial, declare, monkeypatch):
    roles = Roles("time", "status")
    schema = declared_schema(trial, roles, declare().domains)
    values, released, moved = read_declared(trial, roles, schema), [], []
    noisy_counts = margins.noisy_counts

    def record(cells, size, noise):
        released.append((np.bincount(cells, minlength=size), noisy_counts(cells, size, noise)))
        return released[-1][1]

    def replay(cells, size, noise):
        counts, noisy = released[len(moved)]
        moved.append(np.sum((np.bincount(cells, minlength=size) - counts) ** 2))
        return noisy

    for mechanism, rows in ((record, values), (replay, values[1:])):
        monkeypatch.setattr(margins, "noisy_counts", mechanism)
        learnt = margins.learn_margins(schema, rows, noise=5.0)
        released.append(learnt)
    assert sum(moved) == margins.histogram_count(schema)
    # With the same noisy counts, the rows have no other way in.
    assert released[-1].schema == released[-2].schema
    errors = np.concatenate([noisy - counts for counts, noisy in released[:-2]])
    assert errors.std() == pytest.approx(5, rel=4 / math.sqrt(2 * len(errors)))


def second_opinion(guarantee):
    gaussian = dp_accounting.GaussianDpEvent
    step = dp_accounting.PoissonSampledDpEvent(guarantee.sample_rate, gaussian(guarantee.noise_multiplier))
    second = dp_accounting.pld.PLDAccountant(value_discretization_interval=5e-4)
    second.compose(gaussian(guarantee.histogram_noise), guarantee.histograms).compose(step, guarantee.steps)
    for noise in guarantee.calibration_noise:
        second.compose(gaussian(noise))
    return second.get_epsilon(guarantee.delta)


@pytest.mark.parametrize(
    ("epsilon", "rate", "rounds"), [(1, 0.25, (0.2, 0.6)), (8, 0.01, (0.3,)), (3, 1.0, ())]
)
def test_epsilon_agrees_with_a_second_accountant(epsilon, rate, rounds):
    guarantee = plan(epsilon, 1e-5, 15, 0.2, 200, rate, rounds)
    assert len(guarantee.calibration_noise) == len(rounds)
    assert 0.99 * epsilon < second_opinion(guarantee) <= guarantee.epsilon <= epsilon


def test_a_huge_budget_is_left_unspent():
    assert plan(1000, 1e-5, 15, 0.2, 20, 0.25).epsilon < 1000


def test_a_small_delta_is_accounted_where_a_long_double_is_a_double(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    guarantee = plan.__wrapped__(3, 1e-12, 15, 0.2, 20, 0.25)
    assert 0.9 * 3 < second_opinion(guarantee) <= guarantee.epsilon <= 3
