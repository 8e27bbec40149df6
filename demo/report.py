"""Hold out some of GBSG2, learn the rest, and write the report on one synthetic cohort."""

import sys
from pathlib import Path

import survdiff

cohort = survdiff.datasets.load("gbsg2")
holdout = cohort.sample(frac=0.25, random_state=1)
real = cohort.drop(holdout.index)
model = survdiff.SurvDiff(seed=1).fit(real, time="time", event="status")
synthetic, keys = model.sample(seed=1), ["age", "menostat", "tsize"]
evaluation = survdiff.evaluate(real, synthetic, "time", "status", holdout=holdout, model=model, keys=keys)
print(evaluation)

page = Path(sys.argv[1]).resolve()
page.parent.mkdir(parents=True, exist_ok=True)
evaluation.to_html(page)
print(f"\nThe report is at {page}")
