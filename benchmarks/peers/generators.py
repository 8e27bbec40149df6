"""synthcity's peers, with the paper's Table 6 where it names a value and the library's default elsewhere."""

import functools
from typing import Any

import pandas as pd

from benchmarks.peers import compatibility
from benchmarks.peers.timing import Draw, timed_rows

compatibility.patch()

from loguru import logger  # noqa: E402
from synthcity.plugins import Plugins  # noqa: E402
from synthcity.plugins.core.dataloader import GenericDataLoader, SurvivalAnalysisDataLoader  # noqa: E402

SYNTHCITY: dict[str, dict[str, Any]] = {
    "nflow": {"n_iter": 500, "batch_size": 100, "base_transform_type": "affine-coupling"},
    "tvae": {
        "n_iter": 300,
        "batch_size": 500,
        "n_units_embedding": 128,
        "encoder_n_layers_hidden": 2,
        "encoder_n_units_hidden": 128,
        "decoder_n_layers_hidden": 2,
        "decoder_n_units_hidden": 128,
        "loss_factor": 2,
    },
    "ctgan": {
        "n_iter": 300,
        "batch_size": 500,
        "generator_n_units_hidden": 256,
        "discriminator_n_units_hidden": 256,
        "lr": 2e-4,
        "weight_decay": 1e-6,
    },
    "survival_gan": {
        "n_iter": 1500,
        "batch_size": 500,
        "generator_n_layers_hidden": 3,
        "generator_n_units_hidden": 250,
        "generator_nonlin": "tanh",
        "discriminator_n_units_hidden": 250,
        "encoder_max_clusters": 10,
    },
    "dpgan": {"epsilon": 8.0, "delta": 1e-5},
}
logger.disable("synthcity")  # it reports each plugin whose libraries are absent, though none of those is used
# Loading the plugins here keeps their imports out of the timings.
PLUGINS = Plugins()


def _synthcity(name: str, real: pd.DataFrame, seed: int) -> Draw:
    numbers = real.astype(dict.fromkeys(real.select_dtypes("category"), int))
    if name == "survival_gan":
        loader = SurvivalAnalysisDataLoader(numbers, target_column="status", time_to_event_column="time")
    else:
        loader = GenericDataLoader(numbers, target_column="status")
    model = PLUGINS.get(name, random_state=seed, **SYNTHCITY[name]).fit(loader)
    return lambda count: model.generate(count).dataframe()


FITTERS = {name: functools.partial(_synthcity, name) for name in SYNTHCITY}


def generate(name: str, **request: Any) -> Any:
    return timed_rows(FITTERS[name], **request)
