"""What every denoising network offers to training and sampling."""

from typing import NamedTuple

from torch import Tensor, nn

from survdiff.config import Settings
from survdiff.diffusion.categories import Categories
from survdiff.diffusion.data import Layout, State


class Inputs(NamedTuple):
    features: Tensor
    tokens: Tensor  # rows of an embedding table


class Denoiser(nn.Module):
    """The joint denoiser μ_θ: `forward(features, tokens, generator)` gives each number's F, then all logits.

    `prepare` has no parameters, so training runs it once for a whole block of steps.
    """

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__()
        self.layout = layout
        self.categories = Categories(layout.levels, settings.logit_limit)

    def prepare(self, state: State) -> Inputs:
        raise NotImplementedError

    @property
    def logit_bias(self) -> Tensor:
        """A view of the biases that set the categories' margins."""
        raise NotImplementedError

    def split(self, output: Tensor) -> tuple[Tensor, Tensor]:
        numbers, logits = output.split([self.layout.numbers, sum(self.layout.levels)], -1)
        return numbers, logits

    def predict(self, state: State) -> tuple[Tensor, Tensor]:
        return self.split(self(*self.prepare(state)))
