"""A peer's synthetic rows. Labels cross to its environment as codes, with −1 for a missing one."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cohorts import COPIES
from benchmarks.declarations import DELTA, DICTIONARIES
from benchmarks.peers import client

# The function and environment of each peer that is not synthcity's.
HOMES = {"argn": ("argn_rows", "argn"), "arf": ("tree_rows", "trees"), "cart": ("tree_rows", "trees")}


def peer_rows(name: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    labels = {column: values.cat for column, values in real.select_dtypes("category").items()}
    table = real.assign(**{column: values.codes for column, values in labels.items()}).to_dict("list")
    function = HOMES.get(name, ("generate", "peers"))
    result = client.call(*function, name=name, table=table, labels=list(labels), copies=COPIES, seed=seed)
    for column, values in labels.items():
        codes = np.array(result["rows"][column], int)
        result["rows"][column] = pd.Categorical.from_codes(codes, values.categories).tolist()
    return result


def marginal_rows(name: str, epsilon: float, real: pd.DataFrame, cohort: str, seed: int) -> dict[str, Any]:
    facts = {"dictionary": DICTIONARIES[cohort], "budget": [epsilon, DELTA], "rows": COPIES * len(real)}
    return client.call(
        "marginal_rows", "marginals", name=name, table=real.to_dict("list"), seed=seed, **facts
    )
