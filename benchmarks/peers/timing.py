"""One fit of a peer, and its draws."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Draw = Callable[[int], pd.DataFrame]
Fitter = Callable[[pd.DataFrame, int], Draw]


def timed_rows(
    fitter: Fitter, table: dict[str, list[float]], labels: list[str], copies: int, seed: int
) -> Any:
    """`labels` names the columns that hold category codes."""
    real = pd.DataFrame(table).astype(dict.fromkeys(labels, "category"))
    np.random.seed(seed)  # noqa: NPY002  (arfpy and py-synthpop draw from the global stream)
    start = time.process_time()
    draw = fitter(real, seed)
    fitted = time.process_time()
    first = draw(len(real))
    drawn = time.process_time()
    rows = pd.concat([first, draw((copies - 1) * len(real))]).astype(float)
    return {"fit_seconds": fitted - start, "sample_seconds": drawn - fitted, "rows": rows.to_dict("list")}
