"""mostlyai-engine's sequential model, with its defaults.

As its manual advises, a flat model draws the columns that are constant within a patient, and a sequential one
draws the rows given those.
"""

import json
import time

import pandas as pd
from mostlyai.engine import TabularARGN


def argn_histories(records: list[dict[str, object]], patients: int, seed: int) -> dict[str, object]:
    real = pd.DataFrame(records)
    constant = real.columns[real.groupby("id").nunique(dropna=False).max().reindex(real.columns) == 1]
    context, start = real.drop_duplicates("id")[["id", *constant]], time.process_time()
    flat = TabularARGN(random_state=seed).fit(context.drop(columns="id"))
    sequential = TabularARGN(tgt_context_key="id", ctx_data=context, ctx_primary_key="id", random_state=seed)
    sequential.fit(real.drop(columns=constant))
    fitted = time.process_time()
    baselines = flat.sample(patients).assign(id=range(1, patients + 1))
    rows = baselines.merge(sequential.sample(ctx_data=baselines).astype({"id": int}), on="id")
    seconds = {"fit_seconds": fitted - start, "sample_seconds": time.process_time() - fitted}
    return {"rows": json.loads(rows[real.columns].to_json(orient="records"))} | seconds
