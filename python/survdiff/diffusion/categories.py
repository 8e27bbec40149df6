"""Many categorical channels at once, their levels side by side in one vector."""

from itertools import accumulate

import torch
from torch import Tensor, nn


class Categories(nn.Module):
    """Softmax and draws within each channel's stretch of levels, with no loop over channels."""

    first: Tensor
    sizes: Tensor
    owner: Tensor
    membership: Tensor

    def __init__(self, levels: tuple[int, ...], logit_limit: float) -> None:
        super().__init__()
        self.limit = logit_limit
        edges = torch.tensor([0, *accumulate(levels)])
        owner = torch.repeat_interleave(edges.diff())
        self.register_buffer("first", edges[:-1], persistent=False)
        self.register_buffer("sizes", edges.diff(), persistent=False)
        self.register_buffer("owner", owner, persistent=False)
        self.register_buffer(
            "membership", (owner[:, None] == torch.arange(len(levels))).float(), persistent=False
        )

    def probabilities(self, logits: Tensor) -> Tensor:
        # Products with a 0/1 matrix are faster than scattered sums and, on a GPU, repeatable.
        odds = logits.clamp(-self.limit, self.limit).exp()
        return odds / (odds @ self.membership @ self.membership.T)

    def draw(self, logits: Tensor, rows: Tensor, channels: Tensor, widest: int, uniform: Tensor) -> Tensor:
        """One level for each pair of row and channel. No channel has more than `widest` levels."""
        level, sizes = torch.arange(widest, device=logits.device)[:, None], self.sizes[channels]
        own = logits[rows, self.first[channels] + torch.minimum(level, sizes - 1)]
        running = (own.clamp(-self.limit, self.limit).exp() * (level < sizes)).cumsum(0)
        return torch.minimum((running <= running[-1] * uniform).sum(0), sizes - 1)
