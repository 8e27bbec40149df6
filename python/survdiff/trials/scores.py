"""Every test's result as a z, which is above 0 where it favours the treated arm."""

import numpy as np
from scipy.special import chdtrc, ndtri

LARGEST_Z = 37.0  # its p-value is about the smallest double


def z_of_p(p: np.ndarray, sides: int) -> np.ndarray:
    """A two-sided p-value has no direction, so its z is never negative."""
    return (-ndtri(p / sides)).clip(-LARGEST_Z, LARGEST_Z)


def z_of_contrast(benefit: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """From (..., treated arms) and its covariance. Several treated arms give the z of a chi-squared test."""
    if benefit.shape[-1] == 1:
        return benefit[..., 0] / np.sqrt(np.where(variance > 0, variance, np.nan))[..., 0, 0]
    sizes, axes = np.linalg.eigh(variance)
    kept = sizes > 1e-10 * sizes.max(-1, initial=0, keepdims=True)
    squares = np.einsum("...i,...ij->...j", benefit, axes) ** 2 / np.where(kept, sizes, np.inf)
    return np.where(kept.any(-1), z_of_p(chdtrc(kept.sum(-1), squares.sum(-1)), 2), np.nan)
