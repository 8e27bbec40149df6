"""The gradients that are worked out by hand, against autograd."""

import pytest
import torch

from survdiff.config import Settings
from survdiff.diffusion.data import MASK, Layout, TrainingRows
from survdiff.diffusion.forward import add_noise
from survdiff.diffusion.gated import GatedDenoiser
from survdiff.diffusion.gated_gradient import GatedGradient
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.objective import diffusion_losses

pytestmark = pytest.mark.quick

ROWS = 50


def with_random_weights(network, generator):
    for tensor in network.parameters():
        tensor.data.normal_(0, 0.2, generator=generator)
    return network


def assert_as_autograd(loss, gradients):
    expected = torch.autograd.grad(loss, list(gradients), materialize_grads=True)
    torch.testing.assert_close(list(gradients.values()), list(expected), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("numbers", "levels", "wide"),
    [(3, (2, 5), False), (4, (3, 40, 50), True), (2, (), True), (0, (3,), False)],
)
def test_the_denoiser(numbers, levels, wide):
    generator, settings = torch.Generator().manual_seed(0), Settings(width=8, shortcut=wide, factors=2 * wide)
    layout = Layout(numbers, levels, tuple(j > 0 for j in range(numbers)), (True,) * len(levels))
    denoiser = with_random_weights(GatedDenoiser(layout, settings, generator), generator)
    if wide:
        denoiser.factors.loadings.uniform_(0, 0.5, generator=generator)
    ranks = torch.rand(ROWS, numbers, generator=generator)
    states = torch.randint(MASK, 2, (ROWS, len(levels)), generator=generator)
    cohort = TrainingRows(ranks, ranks, states, torch.ones(ROWS), torch.ones(ROWS), None)
    batch = add_noise(cohort, torch.arange(ROWS), denoiser, settings, Noise(generator))

    gradients = {each: torch.full_like(each, torch.nan) for each in denoiser.parameters()}
    losses = GatedGradient(denoiser, gradients)(batch)
    *expected, _ = diffusion_losses(denoiser(batch.features, batch.tokens), batch, denoiser, settings)
    torch.testing.assert_close(list(losses), expected)
    assert_as_autograd(sum(expected), gradients)
