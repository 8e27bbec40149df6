"""mostlyai-engine's TabularARGN, with its defaults."""

from typing import Any

import pandas as pd
from mostlyai.engine import TabularARGN

from benchmarks.peers.timing import Draw, timed_rows


def _fit(real: pd.DataFrame, seed: int) -> Draw:
    labels = list(real.select_dtypes("category"))
    # By default a rare level comes back as a placeholder, which no analysis could use.
    model = TabularARGN(random_state=seed, device="cpu").fit(real.astype(dict.fromkeys(labels, str)))
    return lambda count: model.sample(count, rare_category_replacement_method="SAMPLE")[real.columns]


def argn_rows(name: str, **request: Any) -> Any:
    return timed_rows(_fit, **request)
