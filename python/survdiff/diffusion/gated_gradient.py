"""The gradient of eq. 7 for the gated network, by hand.

It takes about half of autograd's time. Autograd also refuses to run in a forked worker beside a GPU.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.diffusion.forward import Noised
from survdiff.diffusion.gated import GatedBlock, GatedDenoiser
from survdiff.diffusion.layers import affine, silu_backward
from survdiff.runtime.products import product

layer_of = partial(affine, quickly=True)


class GatedGradient:
    """Writes each parameter's gradient to its tensor in `gradients`, and returns the two losses."""

    def __init__(self, denoiser: GatedDenoiser, gradients: dict[Tensor, Tensor]) -> None:
        self.denoiser, self.gradients = denoiser, gradients

    @torch.no_grad()
    def __call__(self, batch: Noised) -> tuple[Tensor, Tensor]:
        network, numbers, features = self.denoiser, self.denoiser.layout.numbers, batch.features
        if network.factors is not None:
            exact, features = features[:, :numbers], features[:, numbers:]

        hidden, kept = network.embed(features, batch.tokens, quickly=True), []
        for block in network.blocks:
            assert isinstance(block, GatedBlock)
            gate, value = layer_of(block.gate, hidden), layer_of(block.value, hidden)
            opening = functional.silu(gate)
            gated = opening * value
            kept.append((block, hidden, gate, value, opening, gated))
            hidden = layer_of(block.mix, gated).add_(hidden)
        output = layer_of(network.output, hidden)
        if network.shortcut is not None:
            direct = product(features, network.shortcut.view(features.shape[1], -1))
            direct[:, :numbers] *= network.spread_in(features)
            output += direct
        if network.factors is not None:
            output[:, :numbers] += exact

        continuous, discrete, slope = self._losses(output, batch)

        residual = product(self._through(network.output, hidden, slope), network.output.weight)
        if network.shortcut is not None:
            slope[:, :numbers] *= network.spread_in(features)
            torch.mm(features.T, slope, out=self.gradients[network.shortcut].view(features.shape[1], -1))
        for block, hidden, gate, value, opening, gated in reversed(kept):
            slope = product(self._through(block.mix, gated, residual), block.mix.weight)
            residual += product(self._through(block.value, hidden, opening.mul_(slope)), block.value.weight)
            slope = silu_backward(value.mul_(slope), gate)
            residual += product(self._through(block.gate, hidden, slope), block.gate.weight)
        self._through(network.input, features, residual)
        if network.embedding is not None:
            table = self.gradients[network.embedding].zero_()
            for tokens in batch.tokens.T:
                table.index_add_(0, tokens, residual)
        return continuous, discrete

    def _losses(self, output: Tensor, batch: Noised) -> tuple[Tensor, Tensor, Tensor]:
        """Eq. 4 and 6, and their sum's gradient in `output`."""
        categories, rows = self.denoiser.categories, len(output)
        predicted, logits = self.denoiser.split(output)
        error = predicted - batch.number_target
        number_slope = (error * batch.number_weight).mul_(2 / rows)
        continuous = error.flatten().dot(number_slope.flatten()) / 2

        logits, weight = logits.clamp(-categories.limit, categories.limit), batch.category_weight / rows
        chosen = logits.gather(1, batch.category_target)
        odds = logits.exp_()
        totals = odds @ categories.membership
        discrete = totals.log().sub_(chosen).flatten().dot(weight.flatten())
        logit_slope = odds.mul_((weight / totals) @ categories.membership.T)
        logit_slope.scatter_add_(1, batch.category_target, weight.neg_())
        return continuous, discrete, torch.cat([number_slope, logit_slope], 1)

    def _through(self, layer: nn.Linear, inputs: Tensor, slope: Tensor) -> Tensor:
        """Record a layer's gradient from that of its outputs, which is returned."""
        torch.mm(slope.T, inputs, out=self.gradients[layer.weight])
        torch.sum(slope, 0, out=self.gradients[layer.bias])
        return slope
