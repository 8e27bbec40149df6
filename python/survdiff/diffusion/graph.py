"""The training step as one CUDA graph, since launching its kernels takes longer than running them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from survdiff.diffusion.forward import Noised
from survdiff.diffusion.survival_loss import BatchRisks
from survdiff.runtime.torch_state import matmul_precision

EAGER_STEPS = 3  # in which the libraries allocate their workspaces, which a capture does not allow


class GraphedStep:
    """Stands in for `step`, which must read its rate and λ from tensors and nothing from the host."""

    def __init__(
        self, step: Callable[[Noised, BatchRisks], Tensor], generator: torch.Generator, *, tf32: bool
    ) -> None:
        self.step, self.generator, self.calls = step, generator, 0
        self.precision = "high" if tf32 else "highest"
        self.stream = torch.cuda.Stream(generator.device)
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Noised, sets: BatchRisks) -> Tensor:
        """The losses, in memory that the next call overwrites."""
        self.calls += 1
        with torch.cuda.device(self.generator.device):
            if self.calls <= EAGER_STEPS:
                return self._on_side_stream(batch, sets)
            if self.calls == EAGER_STEPS + 1:
                self._capture(batch, sets)
            for kept, new in zip(self.inputs, [*batch, *sets], strict=True):
                if kept is not None:
                    kept.copy_(new)
            self.graph.replay()
        return self.losses

    def _on_side_stream(self, batch: Noised, sets: BatchRisks) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), matmul_precision(self.precision):
            losses = self.step(batch, sets)
        torch.cuda.synchronize()
        return losses

    def _capture(self, batch: Noised, sets: BatchRisks) -> None:
        """Capturing records the kernels and runs none, so the step itself happens at the first replay."""
        self.inputs: list[Any] = [None if tensor is None else tensor.clone() for tensor in [*batch, *sets]]
        # Dropout draws from this generator, whose offset must advance at each replay.
        self.graph.register_generator_state(self.generator)
        with torch.cuda.graph(self.graph, stream=self.stream), matmul_precision(self.precision):
            self.losses = self.step(
                Noised(*self.inputs[: len(batch)]), BatchRisks(*self.inputs[len(batch) :])
            )
