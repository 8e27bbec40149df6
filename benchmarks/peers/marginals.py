"""MST from dpmm, with the bounds and levels that SurvDiff is told."""

import time
from typing import Any

import pandas as pd
from dpmm.pipelines import MSTPipeline

PIPELINES = {"mst": MSTPipeline}
ITERATIONS = 1000  # of the final solver, in place of 5,000. Even so a fit takes minutes
BINNING_SHARE = 0.1  # of ε, which dpmm spends on top of the model's


def marginal_rows(
    name: str,
    table: dict[str, list[Any]],
    dictionary: dict[str, Any],
    budget: list[float],
    rows: int,
    seed: int,
) -> dict[str, Any]:
    (epsilon, delta), bounds, levels = budget, dictionary["bounds"], dictionary["levels"]
    domain = {column: {"lower": low, "upper": high} for column, (low, high) in bounds.items()}
    domain |= {column: {"categories": labels} for column, labels in levels.items()}
    real = pd.DataFrame(table).astype(dict.fromkeys(levels, "category"))
    start = time.process_time()
    model = PIPELINES[name](
        epsilon=(1 - BINNING_SHARE) * epsilon,
        delta=delta,
        proc_epsilon=BINNING_SHARE * epsilon,
        n_jobs=1,
        gen_kwargs={"n_iters": ITERATIONS},
    )
    model.fit(real, domain, random_state=seed)
    seconds = time.process_time() - start
    return {"fit_seconds": seconds, "rows": model.generate(rows, random_state=seed).to_dict("list")}
