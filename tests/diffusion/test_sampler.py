"""The sampler, given exact denoisers whose answers are known."""

import pytest
import torch
from torch.quasirandom import SobolEngine

from survdiff.config import Settings
from survdiff.diffusion import schedule
from survdiff.diffusion.categories import Categories
from survdiff.diffusion.data import MASK
from survdiff.diffusion.noise import AnchoredNoise, Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion

pytestmark = pytest.mark.quick

ROWS = 20_000
TOLERANCE = 4 / ROWS**0.5


def independent(levels, numbers, seed=0):
    return Noise(torch.Generator().manual_seed(seed))


def anchored(levels, numbers, seed=0):
    points = SobolEngine(numbers + len(levels), scramble=True, seed=seed).draw(ROWS)
    return AnchoredNoise(torch.Generator().manual_seed(seed), points, numbers)


def draw(predict, levels, numbers=2, fixed_level=MASK, noise=independent):
    fixed = Fixed(torch.full((ROWS, numbers), torch.nan), torch.full((ROWS, len(levels)), fixed_level))
    return reverse_diffusion(predict, Categories(levels, 30), fixed, Settings(), noise(levels, numbers))


def mixture_denoiser(covariance, means):
    """For two equally likely Gaussians, of which the one category says which."""

    def predict(state):
        signal, spread = state.angle.cos(), state.angle.sin()
        precision = torch.linalg.inv(signal**2 * covariance + spread**2 * torch.eye(2))
        gaps = state.numbers[:, None] - signal * means
        logits = -0.5 * ((gaps @ precision) * gaps).sum(-1)
        shown = (state.categories == torch.arange(2)).float()
        weights = torch.where(state.categories == MASK, logits.softmax(1), shown)
        denoised = (weights[..., None] * (means + signal * gaps @ precision @ covariance)).sum(1)
        return (denoised - signal * state.numbers) / spread, logits

    return predict


@pytest.mark.parametrize("correlation", [0.0, 0.5, -0.95])
@pytest.mark.parametrize("noise", [independent, anchored])
def test_exact_denoiser_of_a_gaussian_gives_that_gaussian(correlation, noise):
    covariance = torch.tensor([[1, correlation], [correlation, 1]])
    numbers, _ = draw(mixture_denoiser(covariance, torch.zeros(2, 2)), (2,), noise=noise)
    torch.testing.assert_close(numbers.mean(0), torch.zeros(2), atol=TOLERANCE, rtol=0)
    torch.testing.assert_close(numbers.T.cov(), covariance, atol=2**0.5 * TOLERANCE, rtol=0)


@pytest.mark.parametrize("fixed_level", [MASK, 1])
def test_numbers_follow_their_category(fixed_level):
    means = torch.tensor([[-0.6, 0], [0.6, 0]])
    numbers, levels = draw(mixture_denoiser(torch.diag(torch.tensor([0.64, 1])), means), (2,), 2, fixed_level)
    second = levels[:, 0] == 1
    assert second.float().mean() == pytest.approx(0.5 if fixed_level == MASK else 1, abs=TOLERANCE / 2)
    assert numbers[second, 0].mean() == pytest.approx(0.6, abs=2**0.5 * TOLERANCE)


def test_categories_are_drawn_with_their_probabilities():
    shares = torch.tensor([0.1, 0.9, 0.2, 0.3, 0.5])
    _, levels = draw(lambda state: (state.numbers, shares.log().expand(ROWS, -1) + 3), (2, 3), numbers=0)
    found = torch.cat([levels[:, 0].bincount(), levels[:, 1].bincount()]) / ROWS
    torch.testing.assert_close(found, shares, atol=TOLERANCE / 2, rtol=0)


def test_anchored_noise_leads_independent_columns_to_their_anchors():
    points = anchored((2,), 2)
    scores, uniform = points.rest.clone(), points.points[:, 0]
    silent = torch.zeros(ROWS, 2)
    numbers, levels = draw(lambda state: (silent, silent), (2,), noise=anchored)
    torch.testing.assert_close(numbers, scores, atol=0.02, rtol=0)
    assert (levels[:, 0] == (uniform >= 0.5)).all()


def test_schedule_runs_between_the_two_sigmas():
    torch.testing.assert_close(
        schedule.sigma(torch.tensor([0.0, 1.0]), Settings()), torch.tensor([0.002, 20])
    )


def test_noise_levels_have_the_stated_share_in_the_middle():
    levels = schedule.noise_level_at(torch.linspace(0, 1, 10_001), Settings(middle_share=0.6))
    assert ((levels > 0.3) & (levels < 0.7)).float().mean() == pytest.approx(0.6 + 0.4 * 0.4, abs=1e-3)
    assert (levels.diff() > 0).all()
