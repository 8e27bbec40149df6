"""Hyperparameters: the two presets, and the rule that sizes the default one to a cohort."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from survdiff.wording import literal


@dataclass(frozen=True)
class Settings:
    """Every hyperparameter of one fit. The defaults are the default preset on a small cohort."""

    network: str = "gated"
    width: int = 48
    depth: int = 2
    shortcut: bool = False  # a linear path beside the gated blocks
    factors: int = 0  # the most common factors that a wide table's denoiser knows in closed form
    transformer_layers: int = 5
    dropout: float = 0.0
    one_hot_levels: int = 32  # larger channels are embedded, as in the paper's appendix A
    level_waves: int = 4  # cosines that tell the gated network its noise level
    time_octaves: int = 3  # waves in the time, each twice as fast as the last
    time_frequency: float = 1.5  # of the slowest, per normal score
    token_width: int = 4
    feed_forward_factor: int = 32
    logit_limit: float = 30.0  # keeps exp() finite in float32
    head_width: int = 16
    head_layers: int = 1

    sigma_min: float = 0.002
    sigma_max: float = 20.0
    rho: float = 7.0
    middle_start: float = 0.3
    middle_end: float = 0.7
    middle_share: float = 0.6  # of noise levels, drawn where the dependence between columns is decided
    mask_weight_max: float = 3.0  # caps the 1/u of eq. 6, whose rare large values drown a short run in noise
    masks_by_step: bool = True  # each sampler step unmasks an equal share of the categories
    conditional_share: float = 0.2  # of rows, which show some columns un-noised

    steps: int = 300
    batch_size: int = 512
    learning_rate: float = 0.007
    weight_decay: float = 0.0001
    average_decay: float = 0.99

    outcome: str = "hazards"  # or "diffusion", which draws it with the covariates, as in the paper
    hazard_width: int = 48  # the most curves, thresholds and interactions in one hazard
    hazard_waves: int = 6  # a constant, a trend and steps, by which an effect can change with time
    extreme_rank: float = 0.001  # the hazards see no number as further out than this
    hazard_penalty: float = 6.0  # the prior precision of each of those terms' coefficients

    survival_share: float = 0.3  # α of eq. 11
    survival_weight_max: float = 0.0
    survival_moves_categories: bool = False  # whether its gradient reaches the categories' probabilities
    weighing_steps: int = 10  # over which the two losses are measured, to set λ
    warmup_share: float = 0.125  # Table 4: 150 of 1,200 epochs
    tail_decay: float = 0.1  # α of eq. 9, per percent of the longest follow-up
    tail_quantile: float = 0.8

    clip_norm: float = 0.5  # these three serve differential privacy only
    noise_draws: int = 12
    histogram_share: float = 0.2  # of the budget

    # A sampler step's angle is this power of its position. With 0, the steps are quantiles of the training's.
    step_spacing: float = 1.75
    sampling_steps: int = 8
    fused: bool = True  # the sampler may use oneDNN's fused layers, which round otherwise
    threads: int = 1  # 0 leaves torch's own count
    cuda_graph: bool = True  # replays a training step on a GPU, in a fifth of the time
    tf32: bool = True  # the graphed step rounds its products to ten bits

    def __post_init__(self) -> None:
        if self.network not in ("gated", "transformer"):
            raise ValueError(f"network must be 'gated' or 'transformer', not {literal(self.network)}.")
        if self.outcome not in ("hazards", "diffusion"):
            raise ValueError(f"outcome must be 'hazards' or 'diffusion', not {literal(self.outcome)}.")
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                object.__setattr__(self, field.name, _checked(field.name, value, whole=field.type is int))
            elif field.type is bool and not isinstance(value, bool):
                raise ValueError(
                    f"{field.name} must be {literal(True)} or {literal(False)}, not {literal(value)}."
                )
        for low, high in (("sigma_min", "sigma_max"), ("middle_start", "middle_end")):
            if getattr(self, low) >= getattr(self, high):
                raise ValueError(f"{low} must be below {high}.")


_SHARES = {
    "dropout", "middle_share", "conditional_share", "average_decay", "survival_share", "warmup_share",
    "tail_quantile", "histogram_share", "middle_start", "middle_end", "extreme_rank",
}  # fmt: skip
_MAY_BE_ZERO = _SHARES - {"histogram_share", "extreme_rank"} | {
    "weight_decay",
    "survival_weight_max",
    "tail_decay",
    "threads",
    "factors",
    "step_spacing",
}

# A saved model's weights bound the other sizes.
_LARGEST = {
    "sampling_steps": 100_000,
    "threads": 1024,
    "level_waves": 64,
    "time_octaves": 16,
    "hazard_waves": 64,
    "factors": 64,
}
_FORMER_NAMES = {"calibration_steps": "weighing_steps"}

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "network": "transformer",
        "outcome": "diffusion",
        "width": 1024,
        "depth": 3,
        "dropout": 0.1,
        "head_width": 64,
        "head_layers": 2,
        "middle_share": 0.0,
        "masks_by_step": False,
        "step_spacing": 0.0,
        "mask_weight_max": 1000.0,
        "batch_size": 256,
        "learning_rate": 0.001,
        "survival_weight_max": 1.0,
        "survival_moves_categories": True,
        "sampling_steps": 300,
        "threads": 0,
    },
}
PAPER_EPOCHS = 1200  # as in the paper's Table 4
NARROW_CHANNELS = 16  # the width of table that the default learning rate and weight decay suit


def _checked(name: str, value: Any, *, whole: bool) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a number, not {literal(value)}.")
    if whole and not isinstance(value, Integral) and not float(value).is_integer():
        raise ValueError(f"{name} must be a whole number, not {literal(value)}.")
    number = float(value)
    if number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        raise ValueError(f"{name} must be positive, not {literal(value)}.")
    if number > _LARGEST.get(name, math.inf):
        raise ValueError(f"{name} must be at most {_LARGEST[name]:,}, not {literal(value)}.")
    if name in _SHARES and number >= 1:
        raise ValueError(f"{name} is a share and must be below 1, not {literal(value)}.")
    return int(number) if whole else number


def _renamed(overrides: Mapping[str, Any]) -> dict[str, Any]:
    return {_FORMER_NAMES.get(name, name): value for name, value in overrides.items()}


def check_choices(preset: str, epochs: int | None, overrides: Mapping[str, Any]) -> None:
    """Refuse a wrong preset or setting before any data is seen."""
    if preset not in _PRESETS:
        raise ValueError(f"preset must be 'default' or 'paper', not {preset!r}.")
    names = [field.name for field in dataclasses.fields(Settings)]
    for name in _renamed(overrides).keys() - names:
        near = difflib.get_close_matches(
            name, [*names, "epochs", "device", "seed", "calibrate", "progress", "findings"]
        )
        hint = f"Did you mean {near[0]!r}?" if near else f"The settings are: {', '.join(names)}."
        raise TypeError(f"Unknown setting {name!r}. {hint}")
    if epochs is not None:
        _checked("epochs", epochs, whole=True)
        if "steps" in overrides:
            raise ValueError("Give epochs or steps, not both.")
    Settings(**_PRESETS[preset] | _renamed(overrides))


def settings_for(
    preset: str,
    epochs: int | None,
    overrides: Mapping[str, Any],
    *,
    patients: int,
    channels: int,
    private: bool = False,
    histories: bool = False,
) -> Settings:
    """The settings of one fit: the preset, sized to the cohort, under the user's overrides."""
    sized = (_sized_private if private else _sized)(patients, channels) if preset == "default" else {}
    if histories and sized:
        # A history repeats its patient's own row, so whatever a very small cohort memorises counts more.
        sized["weight_decay"] = max(sized["weight_decay"], min(2 * (200 / patients) ** 1.5, 10))
    settings = Settings(**_PRESETS[preset] | sized | _renamed(overrides))
    if epochs is None and preset == "paper" and "steps" not in overrides:
        epochs = PAPER_EPOCHS
    if epochs is None:
        return settings
    return dataclasses.replace(settings, steps=epochs * math.ceil(patients / settings.batch_size))


def _sized(patients: int, channels: int) -> dict[str, Any]:
    # Too little training loses interactions and too much memorises, so a small cohort gets fewer steps and
    # a stronger pull of the weights towards zero. More columns memorise as fewer patients would, and make
    # the narrow table's learning rate diverge.
    breadth = max(channels / NARROW_CHANNELS, 1)
    return {
        # A factor that many columns share is decided at high noise, so a wide table needs its steps there.
        "step_spacing": 1 + (Settings.step_spacing - 1) / breadth,
        "steps": min(max(round(0.3 * patients), 300), 2400),
        "learning_rate": Settings.learning_rate / math.sqrt(breadth),
        "weight_decay": min((500 * breadth / patients) ** 1.5, 2 * breadth, 7) * math.sqrt(breadth),
        "shortcut": breadth > 1 and patients >= 2 * channels,
        "factors": 32 if breadth > 1 and patients < 10 * channels else 0,
        "batch_size": min(Settings.batch_size, max(patients, 128)) if breadth > 1 else Settings.batch_size,
        "width": min(max(16 * round(0.85 * math.sqrt(channels)), 48 if patients < 3000 else 64), 512),
    }


def _sized_private(patients: int, channels: int) -> dict[str, Any]:
    # Every weight collects noise, so the network is small. Batches are large, because the noise is per step.
    return {
        "steps": min(max(patients // 20, 300), 1000),
        "batch_size": min(patients // 4, 1024),
        "width": min(16 * math.ceil(channels / 24), 128),
        "depth": 1,
        "sampling_steps": 12,
        "step_spacing": 0.0,
        "outcome": "diffusion",
        "middle_share": 0.9,
        "conditional_share": 0.4,
        "survival_weight_max": 0.1,
        "learning_rate": 0.025,
        "weight_decay": min(60 / patients, 0.5),
    }
