"""Randomness that no seed can replay: the operating system's cryptographic generator."""

import math
import os

import numpy as np
import torch
from torch import Tensor

from survdiff.diffusion.noise import Noise


def secret_uniform(*shape: int) -> Tensor:
    """Doubles strictly inside (0, 1)."""
    bits = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64) >> np.uint64(12)
    return torch.from_numpy((bits + 0.5) / 2**52).reshape(shape)


def secret_normal(*shape: int) -> Tensor:
    """A sum of four draws, since a single one reaches too few doubles and can be inverted."""
    return torch.special.ndtri(secret_uniform(4, *shape)).sum(0) / 2


def poisson_batch(rows: int, rate: float) -> Tensor:
    """Each row joins on its own toss, so the batch may be empty."""
    return (secret_uniform(rows) < rate).nonzero().flatten()


class SecretNoise(Noise):
    """For the forward process. From a known stream, one added row would shift every later row's noise."""

    def uniform(self, *shape: int) -> Tensor:
        bits = np.frombuffer(os.urandom(2 * math.prod(shape)), np.uint16).astype(np.float32)
        return ((torch.from_numpy(bits) + 0.5) / 2**16).reshape(shape).to(self.generator.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.special.ndtri(self.uniform(*shape))
