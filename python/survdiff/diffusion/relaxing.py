"""Undo the shrinkage of a trained denoiser, as the relaxed lasso does (Meinshausen 2007).

The weight decay that keeps a small cohort from being memorised also weakens its correlations. So each
channel's output is scaled up until drawn rows have the clear ones in full. That adds one figure a channel,
where less decay would add many.
"""

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion.data import MASK, TrainingRows
from survdiff.diffusion.gated import GatedDenoiser
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion

ROWS = 4096  # drawn in each round. A larger cohort has next to no weight decay, and is left alone
ROUNDS = 2  # the second mends what the first step overshot
CLEAR = 2.5  # in standard errors, for a correlation to count
MOST_GAIN = 1.25  # in one round, since what is left may be beyond the network
MOST_OUTPUTS = 256  # a wider table's correlations are those of its common factors


@torch.no_grad()
def relax(
    denoiser: GatedDenoiser,
    rows: TrainingRows,
    ordinary: dict[int, tuple[int, int]],
    settings: Settings,
    noise: Noise,
) -> None:
    """`ordinary` gives the channel and the state without which a number has no rank."""
    layout, patients, device = denoiser.layout, len(rows.cause), rows.cause.device
    if patients > ROWS or not 1 < layout.outputs <= MOST_OUTPUTS:
        return
    channel = torch.cat(
        [torch.arange(layout.numbers, device=device), layout.numbers + denoiser.categories.owner]
    )
    same = (channel[:, None] == channel).float()
    real = _outputs(denoiser, (rows.rank_low + rows.rank_high) / 2, rows.categories.long())
    wanted = _correlations(real)
    clear = wanted * (wanted.abs() * patients**0.5 > CLEAR) * (1 - same)
    # A channel with few clear correlations follows the others.
    prior = 4 * CLEAR**2 / patients
    free = Fixed(
        real.new_full((ROWS, layout.numbers), torch.nan),
        rows.cause.new_full((ROWS, len(layout.levels)), MASK),
    )
    for _ in range(ROUNDS if clear.any() else 0):
        scores, levels = reverse_diffusion(denoiser.predict, denoiser.categories, free, settings, noise)
        drawn = _outputs(denoiser, _middle_ranks(torch.special.ndtr(scores), rows), levels)
        for number, (own, state) in ordinary.items():
            drawn[:, number].masked_fill_(levels[:, own] != state, 0.5)
        found, full = (clear * _correlations(drawn)).sum(1) @ same, clear.square().sum(1) @ same
        gain = (
            ((full + prior) / (found + prior * found.sum() / full.sum()))
            .nan_to_num(1)
            .clamp(1 / MOST_GAIN, MOST_GAIN)
        )
        shares, drawn_shares = (
            (part[:, layout.numbers :].mean(0) + 0.5 / patients).log() for part in (real, drawn)
        )
        denoiser.output.weight.mul_(gain[:, None])
        denoiser.output.bias.mul_(gain)
        if denoiser.shortcut is not None:
            denoiser.shortcut.view(-1, layout.outputs).mul_(gain)
        # The gain is for what sets a row apart, and must leave the shares where they belong.
        denoiser.logit_bias.add_(shares - gain[layout.numbers :] * drawn_shares)


def _outputs(denoiser: GatedDenoiser, ranks: Tensor, levels: Tensor) -> Tensor:
    """A column for each output: the ranks, then an indicator for each level."""
    categories = denoiser.categories
    indicators = ranks.new_zeros(len(ranks), len(categories.owner))
    return torch.cat(
        [ranks, indicators.scatter_(1, levels.clamp(min=0) + categories.first, (levels != MASK).float())], 1
    )


def _middle_ranks(ranks: Tensor, rows: TrainingRows) -> Tensor:
    """Drawn ranks, with the ties that the real values have. Ties weaken a correlation."""
    width = rows.rank_high - rows.rank_low
    high, order = rows.rank_high.masked_fill(width == 1, 2).T.contiguous().sort()
    nearest = torch.searchsorted(high, ranks.T.contiguous()).minimum((high < 2).sum(1, keepdim=True) - 1)
    return ((rows.rank_low + rows.rank_high).T / 2).gather(1, order.gather(1, nearest.clamp(min=0))).T


def _correlations(columns: Tensor) -> Tensor:
    return columns.T.corrcoef().nan_to_num()
