"""A peer's synthetic rows, with labels that cross to its environment as codes."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cohorts import COPIES
from benchmarks.declarations import DELTA, DICTIONARIES
from benchmarks.peers import client


def peer_rows(name: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    labels = {column: values.cat for column, values in real.select_dtypes("category").items()}
    table = real.assign(**{column: values.codes for column, values in labels.items()}).to_dict("list")
    function = ("argn_rows", "argn") if name == "argn" else ("generate", "peers")
    result = client.call(*function, name=name, table=table, labels=list(labels), copies=COPIES, seed=seed)
    for column, values in labels.items():
        result["rows"][column] = values.categories[np.array(result["rows"][column], int)].tolist()
    return result


def marginal_rows(name: str, epsilon: float, real: pd.DataFrame, cohort: str, seed: int) -> dict[str, Any]:
    facts = {"dictionary": DICTIONARIES[cohort], "budget": [epsilon, DELTA], "rows": COPIES * len(real)}
    return client.call(
        "marginal_rows", "marginals", name=name, table=real.to_dict("list"), seed=seed, **facts
    )
