"""Many categorical channels at once, their levels side by side in one vector."""

from itertools import accumulate

import torch
from torch import Tensor, nn

LOGIT_LIMIT = 30.0  # keeps exp() finite in float32


class Categories(nn.Module):
    """Softmax and draws within each channel's stretch of levels, with no loop and no padding."""

    first: Tensor
    last: Tensor
    owner: Tensor

    def __init__(self, levels: tuple[int, ...]) -> None:
        super().__init__()
        edges = torch.tensor([0, *accumulate(levels)])
        self.register_buffer("first", edges[:-1], persistent=False)
        self.register_buffer("last", edges[1:] - 1, persistent=False)
        self.register_buffer("owner", torch.repeat_interleave(edges.diff()), persistent=False)

    def probabilities(self, logits: Tensor) -> Tensor:
        # Levels come first, so that each index operation moves whole contiguous rows.
        odds = logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT).exp().T.contiguous()
        totals = odds.new_zeros(len(self.first), len(logits)).index_put((self.owner,), odds, accumulate=True)
        return (odds / totals[self.owner]).T

    def draw(self, logits: Tensor, generator: torch.Generator) -> Tensor:
        """One level for each channel. Channel j owns the stretch (j, j + 1) of the running sum."""
        running = self.probabilities(logits).contiguous().cumsum(1, dtype=torch.float64)
        channel = torch.arange(len(self.first), device=logits.device, dtype=torch.float64)
        uniform = torch.rand(len(logits), len(channel), generator=generator, device=logits.device)
        return torch.searchsorted(running, channel + uniform).clamp(self.first, self.last) - self.first
