"""The common factors of a wide table, whose denoiser has a closed form.

A few patients cannot teach a network hundreds of correlations, but they do show a few principal components
(Tipping and Bishop 1999). The network then learns only what those leave out.
"""

import torch
from torch import Tensor, nn

LEAST_UNIQUENESS = 0.02  # keeps the precision finite for a column that the factors explain wholly


def common_loadings(scores: Tensor, most: int) -> Tensor:
    """(numbers, factors), for the components beyond what independent columns give (Marchenko and Pastur)."""
    patients, numbers = scores.shape
    standard = (scores - scores.mean(0)) / scores.std(0).clamp(min=1e-6)
    _, singular, directions = torch.linalg.svd(standard / patients**0.5, full_matrices=False)
    variances = singular**2
    count = min(int((variances > 1.1 * (1 + (numbers / patients) ** 0.5) ** 2).sum()), most)
    unexplained = variances[count:].sum() / max(numbers - count, 1)
    return directions[:count].T * (variances[:count] - unexplained).sqrt()


class FactorDenoiser(nn.Module):
    """The exact F for normal scores z = L f + √d · e, from the posterior of the factors f."""

    loadings: Tensor
    least_uniqueness: Tensor

    def __init__(self, numbers: int, factors: int) -> None:
        super().__init__()
        self.register_buffer("loadings", torch.zeros(numbers, factors))
        self.register_buffer("least_uniqueness", torch.tensor(LEAST_UNIQUENESS))

    def forward(self, noisy: Tensor, known: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
        """F, and the factors' posterior means."""
        loadings, count = self.loadings, self.loadings.shape[1]
        unique = (1 - loadings.square().sum(1)).clamp(min=self.least_uniqueness)
        signal, spread = angle.cos(), angle.sin()
        # In plain sampling all rows share one noise level, and so one system of equations.
        if angle.dim() > 1 or known.any():
            signal, spread = torch.where(known, 1, signal), torch.where(known, 0, spread)
        variance = signal**2 * unique + spread**2
        products = (loadings[:, :, None] * loadings[:, None, :]).flatten(1)
        precision = ((signal**2 / variance) @ products).unflatten(-1, (count, count))
        inverse = torch.linalg.inv_ex(precision + torch.eye(count, device=noisy.device)).inverse
        factors = (((signal * noisy / variance) @ loadings)[..., None, :] @ inverse)[..., 0, :]
        common = factors @ loadings.T
        residual = (noisy - signal * common) / variance
        return spread * (common + signal * (unique - 1) * residual), factors
