"""Where the randomness of the forward and reverse processes comes from."""

import math

import torch
from torch import Tensor


class Noise:
    """Independent draws from one generator."""

    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.generator.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.generator.device)

    def for_numbers(self, shape: torch.Size, weight: float) -> Tensor:
        """One sampler step's noise, of which `weight` reaches the final score of an independent column."""
        return self.normal(*shape)

    def for_categories(self, rows: Tensor, channels: Tensor) -> Tensor:
        return self.uniform(len(rows))


class AnchoredNoise(Noise):
    """Noise that adds up to given points, one coordinate in (0, 1) for each number and then each category.

    Each row has the same law as under `Noise`. Points that cover the cube evenly give rows whose averages
    vary less, which is what a calibration pool needs and what patients must not have.
    """

    def __init__(self, generator: torch.Generator, points: Tensor, numbers: int) -> None:
        super().__init__(generator)
        self.rest, self.rest_variance = torch.special.ndtri(points[:, :numbers].clamp(1e-7, 1 - 1e-7)), 1.0
        self.points = points[:, numbers:]

    def for_numbers(self, shape: torch.Size, weight: float) -> Tensor:
        """A Brownian bridge: this step's noise, given the weighted sum of all that is still to come."""
        if self.rest_variance < 1e-9:
            return self.normal(*shape)
        pull = weight / self.rest_variance
        noise = self.normal(*shape).mul_(math.sqrt(max(1 - pull * weight, 0))).add_(self.rest, alpha=pull)
        self.rest.sub_(noise, alpha=weight)
        self.rest_variance -= weight**2
        return noise

    def for_categories(self, rows: Tensor, channels: Tensor) -> Tensor:
        return self.points[rows, channels]
