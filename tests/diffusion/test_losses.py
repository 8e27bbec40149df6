import math

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import CoxPHFitter

from survdiff.config import Settings
from survdiff.diffusion import objective
from survdiff.diffusion.data import Layout, TrainingRows
from survdiff.diffusion.forward import add_noise
from survdiff.diffusion.networks import SurvivalHead, build_denoiser
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.survival_loss import batch_risks, cox_loss, tail_weights


def plain_cox_loss(risk, follow_up, cause, entry, weight):
    """Eq. 8 as written, with an n × n matrix."""
    at_risk = (follow_up[None] >= follow_up[:, None]) & (entry[None] < follow_up[:, None])
    total = 0
    for k in range(risk.shape[1]):
        log_share = risk[:, k] - (at_risk * risk[:, k].exp()).sum(1).log()
        total = total - (weight * log_share)[cause == k + 1].sum()
    return total / (cause > 0).sum()


@pytest.mark.parametrize("causes", [1, 3])
@pytest.mark.parametrize("delayed", [False, True])
def test_sorted_cox_loss_equals_the_plain_one(causes, delayed):
    generator = torch.Generator().manual_seed(0)
    follow_up = torch.randint(5, 25, (80,), generator=generator).sort(descending=True).values.double()
    entry = follow_up - torch.randint(1, 6, (80,), generator=generator) if delayed else None
    cause, weight = torch.randint(causes + 1, (80,), generator=generator), torch.rand(80, generator=generator)
    risk = torch.randn(80, causes, generator=generator, requires_grad=True)

    fast = cox_loss(risk, batch_risks(follow_up, cause, entry, weight, causes))
    plain = plain_cox_loss(risk, follow_up, cause, entry if delayed else torch.zeros(80), weight)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, risk)[0] for loss in (fast, plain)))


def test_unweighted_cox_loss_is_the_partial_likelihood_of_lifelines():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(size=90), "time": np.arange(90.0, 0, -1), "status": rng.integers(2, size=90)}
    )
    fit = CoxPHFitter().fit(table, "time", "status")
    sets = batch_risks(torch.tensor(table.time), torch.tensor(table.status), None, torch.ones(90), 1)
    loss = cox_loss(torch.tensor(table.x * fit.params_["x"])[:, None], sets)
    assert loss.item() * table.status.sum() == pytest.approx(-fit.log_likelihood_, rel=1e-5)


def test_a_batch_without_events_has_no_loss():
    sets = batch_risks(torch.arange(5.0, 0, -1), torch.zeros(5, dtype=torch.long), None, torch.ones(5), 1)
    assert cox_loss(torch.ones(5, 1), sets) == 0


def test_tail_weights_follow_eq_9_in_any_unit():
    days = torch.tensor([10.0, 800, 900, 1000])
    expected = torch.tensor([1, 1, math.exp(-1), math.exp(-2)])
    torch.testing.assert_close(tail_weights(days, 800, 1000, 0.1), expected)
    torch.testing.assert_close(tail_weights(days / 365, 800 / 365, 1000 / 365, 0.1), expected)


def test_survival_weight_gives_its_share_of_the_total():
    weight = objective.balanced_weight(torch.tensor(2.0), torch.tensor(5.0), Settings(survival_weight_max=1))
    assert 5 * weight / (2 + 5 * weight) == pytest.approx(0.3)


def test_untrained_losses_have_their_closed_forms():
    """Silent outputs give a squared error of 1, and eq. 6 gives the entropy of a uniform guess."""
    layout = Layout(2, (4, 4), (True, False), (True, False))
    settings, rows = Settings(middle_share=0, conditional_share=0, mask_weight_max=1000), 100_000
    generator = torch.Generator().manual_seed(0)
    levels = torch.randint(4, (rows, 2), generator=generator)
    cohort = TrainingRows(
        torch.zeros(rows, 2), torch.ones(rows, 2), levels, torch.ones(rows), levels[:, 0], None
    )
    denoiser = build_denoiser(layout, settings, generator)
    batch = add_noise(cohort, torch.arange(rows), denoiser, settings, Noise(generator))
    continuous, discrete, _ = objective.diffusion_losses(
        denoiser(batch.features, batch.tokens), batch, denoiser, settings
    )
    assert continuous.item() == pytest.approx(1, abs=4 / rows**0.5)
    assert discrete.item() == pytest.approx(math.log(4), rel=4 * math.sqrt(math.log(1000) / rows))


def test_survival_head_sees_covariates_only():
    head = SurvivalHead(Layout(2, (2, 2), (True, False), (True, False)), Settings(), torch.Generator())
    row = torch.ones(1, 6, requires_grad=True)
    (gradient,) = torch.autograd.grad(head(row).sum(), row)
    assert (gradient[0] != 0).tolist() == [True, False, True, True, False, False]
