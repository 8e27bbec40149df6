"""The cohorts, from Erik Drysdale's SurvSet, which names the source of each."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd
from SurvSet.data import SurvLoader

# SurvDiff's defaults were chosen on these.
DEVELOPMENT = (
    *("actg", "cost", "dataDIVAT3", "follic", "grace", "LeukSurv", "Melanoma", "mgus"),
    *("Pbc3", "prostate", "rott2", "smarto", "stagec", "uis", "vlbw", "zinc"),
)
# These shaped SurvDiff in other studies and tests, so they cannot count as unseen.
FAMILIAR = ("cancer", "colon", "flchain", "GBSG2", "pbc", "support2", "veteran")
REPEATS = ("dataDIVAT1", "dataDIVAT2")  # from the same registry as dataDIVAT3
HELD_OUT_COUNT = 12  # enough that no one cohort decides the mean
MOST_PATIENTS = 1500  # keeps a group to minutes
FEWEST_PATIENTS, FEWEST_EVENTS = 150, 40  # enough for adjusted models and subgroups
COVARIATES = range(3, 31)  # clinical tables, and not gene arrays


def names(group: str) -> tuple[str, ...]:
    return DEVELOPMENT if group == "development" else tuple(islice(_eligible(), HELD_OUT_COUNT))


def _eligible() -> Iterator[str]:
    """In alphabetical order, so that nobody picks among them."""
    loader = SurvLoader()
    listed = loader.df_ds.query("not is_td and n >= @FEWEST_PATIENTS")
    listed = listed[(listed.n_fac + listed.n_num).isin(COVARIATES)]
    for name in sorted(set(listed.ds) - {*DEVELOPMENT, *FAMILIAR, *REPEATS}, key=str.lower):
        if loader.load_dataset(name)["df"].pid.is_unique and load(name).status.sum() >= FEWEST_EVENTS:
            yield name


def load(name: str) -> pd.DataFrame:
    """The covariates, `time`, and `status`, which is 1 for an event of any cause."""
    source = SurvLoader().load_dataset(name)["df"]
    if len(source) > MOST_PATIENTS:
        source = source.sample(MOST_PATIENTS, random_state=0)
    # SurvSet writes an unknown label as the word "missing".
    labels = source.filter(regex="^fac_").astype(str)
    labels = labels.mask(labels == "missing").astype("category")
    table = labels.join(source.filter(regex="^num_"))
    return table.assign(time=source.time, status=(source.event > 0).astype(int)).reset_index(drop=True)
