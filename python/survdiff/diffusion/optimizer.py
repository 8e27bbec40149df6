"""AdamW with a running average of the weights, in a few fused operations."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from survdiff.config import Settings


class AveragedAdamW:
    """Uses torch's functional AdamW: the class would import its compiler, which takes as long as a fit."""

    def __init__(self, parameters: list[Tensor], settings: Settings) -> None:
        self.parameters, self.settings = parameters, settings
        device = parameters[0].device
        # Tensors, so that a CUDA graph sees their new values.
        self.learning_rate = torch.zeros((), device=device)
        self.average_share = torch.ones((), device=device)

        # The parameters become views of one vector, which is then updated as a whole.
        self.flat = torch.cat([parameter.detach().flatten() for parameter in parameters])
        for parameter, part in zip(parameters, self.flat.split([p.numel() for p in parameters]), strict=True):
            parameter.data = part.view_as(parameter)
        self.average = self.flat.clone()
        # Biases hold the margins of the categories, so they do not decay.
        self.decay = torch.cat(
            [torch.full((p.numel(),), float(p.dim() > 1), device=device) for p in parameters]
        )
        self.decay *= -settings.weight_decay
        self.mean, self.square = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        # Kept, because mapping fresh memory of this size takes a fifth of the paper network's step.
        self.gradient, self._shrink = torch.empty_like(self.flat), torch.empty_like(self.flat)
        self.count = torch.zeros((), device=device)

    def gradient_views(self) -> dict[Tensor, Tensor]:
        """Each parameter's part of `gradient`."""
        parts = self.gradient.split([parameter.numel() for parameter in self.parameters])
        return {p: part.view_as(p) for p, part in zip(self.parameters, parts, strict=True)}

    def schedule(self, step: int) -> None:
        """Linear decay of the rate; an average that forgets its start even in a short run."""
        self.learning_rate.fill_(self.settings.learning_rate * (1 - step / self.settings.steps))
        self.average_share.fill_(max(1 - self.settings.average_decay, 10 / (step + 10)))

    def step(self, gradient: Tensor) -> None:
        self.flat.addcmul_(self.flat, torch.mul(self.decay, self.learning_rate, out=self._shrink))
        adamw(
            [self.flat], [gradient], [self.mean], [self.square], [], [self.count],
            fused=True, capturable=self.flat.is_cuda, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.99, eps=1e-8, lr=self.learning_rate, weight_decay=0.0,
        )  # fmt: skip
        self.average.lerp_(self.flat, self.average_share)

    def finish(self) -> None:
        """Leave each parameter at its average, in memory of its own."""
        self.flat.copy_(self.average)
        for parameter in self.parameters:
            parameter.data = parameter.data.clone()
