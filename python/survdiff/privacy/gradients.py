"""The DP-SGD mechanism (eq. 17): per-patient gradients, clipped, summed and noised."""

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from survdiff.diffusion.forward import Noised
from survdiff.privacy.loss import PatientLoss, PersonTime
from survdiff.privacy.secret import secret_normal

ROUNDING_ROOM = 1 - 1e-5  # so that float32 rounding cannot lift a clipped gradient above the norm


def patient_gradients(
    loss: PatientLoss, draws: Noised, patients: PersonTime, survival_weight: float
) -> Tensor:
    """(patients, parameters). `draws` is indexed by patient, then by draw."""

    def of_one(parameters: dict[str, Tensor], own_draws: Noised, patient: PersonTime) -> Tensor:
        return functional_call(loss, parameters, (own_draws, patient, survival_weight))

    parameters = {name: parameter.detach() for name, parameter in loss.named_parameters()}
    gradients = vmap(grad(of_one), in_dims=(None, 0, 0))(parameters, draws, patients)
    return torch.cat([gradient.flatten(1) for gradient in gradients.values()], 1)


def clipped_sum(gradients: Tensor, clip_norm: float) -> Tensor:
    """A gradient that overflowed counts as zero. Passed on, it would announce its patient."""
    factors = (ROUNDING_ROOM * clip_norm / gradients.norm(dim=1)).clamp(max=1).nan_to_num(0)
    return factors @ gradients.nan_to_num(0, 0, 0)


def with_noise(total: Tensor, clip_norm: float, noise_multiplier: float) -> Tensor:
    noise = clip_norm * noise_multiplier * secret_normal(len(total))
    return (total + noise.to(total.device)).float()
