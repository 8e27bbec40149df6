"""Learn the GBSG2 breast cancer trial, and compare hazard ratios from real and synthetic patients."""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import survdiff


def cox(patients: pd.DataFrame) -> CoxPHFitter:
    return CoxPHFitter().fit(pd.get_dummies(patients, drop_first=True), "time", "status")


def with_interval(log_ratios: pd.DataFrame) -> pd.Series:
    return np.exp(log_ratios).apply(lambda row: "{:.3f} ({:.3f} to {:.3f})".format(*row), axis="columns")


cohort = survdiff.datasets.load("gbsg2")
model = survdiff.SurvDiff(seed=1).fit(cohort, time="time", event="status")
copies = [model.sample(seed=seed) for seed in range(20)]
print("Synthetic patients:", copies[0].head(), sep="\n")

real = cox(cohort).summary[["coef", "coef lower 95%", "coef upper 95%"]]
pooled = survdiff.pool([cox(copy) for copy in copies], n_real=len(cohort))
synthetic = pooled[["estimate", "conf_low", "conf_high"]]
print(f"\nHazard ratios (95% intervals) from {len(cohort)} real patients and {len(copies)} copies:")
print(pd.DataFrame({"real": with_interval(real), "synthetic": with_interval(synthetic)}).rename_axis(None))
