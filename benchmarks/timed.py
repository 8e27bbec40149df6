"""Times the SurvDiff that is on the path. It uses the public interface alone, so any version will do."""

import json
import sys
import time
import warnings

import pandas as pd

from survdiff import SurvDiff


def seconds(cohort: pd.DataFrame, rows: int) -> dict[str, float]:
    # Imports on first use are no part of a fit's time.
    SurvDiff(seed=0, steps=12, device="cpu").fit(cohort.iloc[:300, -5:], "time", "status").sample(10)
    start = time.process_time()
    model = SurvDiff(seed=0, device="cpu").fit(cohort, "time", "status")
    model.sample(seed=0)
    fitted = time.process_time()
    model.sample(rows, seed=0)
    return {"fit": fitted - start, "draw": time.process_time() - fitted}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(seconds(pd.read_pickle(sys.argv[1]), int(sys.argv[2]))))
