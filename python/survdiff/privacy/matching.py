"""Bring a noisy network back to the noisy margins. It reads no row, so it costs no privacy."""

import numpy as np
import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion.data import MASK
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion
from survdiff.encoding.scales import Scale
from survdiff.encoding.schema import Schema
from survdiff.errors import TrainingError

ROUNDS = (2048, 2048, 8192)  # rows drawn; the last round's noise is what remains, so it is the largest
CHUNK_ROWS = 1024  # small enough to stay in the processor's cache
FEWEST_ROWS = 50  # the quantiles of fewer would add more error than they remove


def match_shares(denoiser: Denoiser, shares: Tensor, settings: Settings, noise: Noise) -> None:
    """Move the logits' biases until each level is drawn at its share."""
    denoiser.logit_bias[shares == 0] = -10 * settings.logit_limit
    for rows in ROUNDS:
        _, levels = _draw(denoiser, rows, settings, noise)
        drawn = (levels + denoiser.categories.first).flatten().bincount(minlength=len(shares))
        denoiser.logit_bias.add_(((shares * rows + 3) / (drawn + 3)).log())


def match_scales(denoiser: Denoiser, schema: Schema, settings: Settings, noise: Noise) -> Schema:
    """The network's ranks are not quite uniform, so each scale's shares move to their quantiles."""
    scores, levels = _draw(denoiser, ROUNDS[-1], settings, noise)
    ranks = torch.special.ndtr(scores.double()).cpu().numpy()
    if not np.isfinite(ranks).all(axis=1).mean() > 0.5:
        raise TrainingError("Training diverged. Lower learning_rate, or go back to the default settings.")
    finite = np.isfinite(ranks).all(axis=1)
    values, _ = schema.decode(ranks[finite], levels.cpu().numpy()[finite], {})
    ranks, cause = ranks[finite], schema.outcome.cause_of(values)

    drawn = [own[~np.isnan(values[:, j])] for j, own in zip(schema.ranked, ranks.T, strict=True)]
    for number in range(len(schema.time_by_cause)):
        drawn.append(ranks[cause == number, schema.ranked.index(schema.outcome.time)])
    return schema.with_scales([_matched(*pair) for pair in zip(schema.scales, drawn, strict=True)])


def _matched(scale: Scale, ranks: np.ndarray) -> Scale:
    if len(ranks) < FEWEST_ROWS:
        return scale
    return Scale(np.quantile(np.r_[0, ranks, 1], np.clip(scale.shares, 0, 1)).tolist(), scale.values)


def _draw(denoiser: Denoiser, rows: int, settings: Settings, noise: Noise) -> tuple[Tensor, Tensor]:
    layout, device = denoiser.layout, noise.generator.device
    free = Fixed(
        torch.full((CHUNK_ROWS, layout.numbers), torch.nan, device=device),
        torch.full((CHUNK_ROWS, len(layout.levels)), MASK, device=device),
    )
    chunks = [
        reverse_diffusion(denoiser.predict, denoiser.categories, free, settings, noise)
        for _ in range(rows // CHUNK_ROWS)
    ]
    return torch.cat([scores for scores, _ in chunks]), torch.cat([levels for _, levels in chunks])
