import numpy as np
import pandas as pd
import pytest

from economies import small_reference
from survdiff import SurvDiff


@pytest.fixture(autouse=True)
def small_populations(monkeypatch):
    for module in ("patients", "studies", "simulation"):
        monkeypatch.setattr(f"survdiff.trials.{module}.SCREENED_ROWS", 2000)
    monkeypatch.setattr("survdiff.trials.simulation.POPULATION_FOR_A_STATED_RATIO", 2000)


@pytest.fixture(scope="package")
def confounded():
    """The sicker are treated more often, so a drug that halves the hazard looks harmless."""
    rng, size = np.random.default_rng(0), 1500
    score = np.round(rng.normal(size=size), 2)
    drug = rng.random(size) < 1 / (1 + np.exp(-1.5 * score))
    start = rng.integers(1000, size=size)
    death = np.ceil(rng.exponential(500 / np.exp(0.8 * score + np.log(0.5) * drug)))
    time = np.minimum(death, 1800 - start).astype(int)
    started = pd.Timestamp("2015-01-01") + pd.to_timedelta(start, "D")
    return pd.DataFrame(
        {
            "score": score,
            "arm": pd.Categorical.from_codes(drug.astype(int), ["placebo", "drug"]),
            "dose": np.where(drug, rng.choice([10, 20], size), 0),
            "started": started,
            "ended": started + pd.to_timedelta(time, "D"),
            "cause": np.where(death == time, rng.choice(["cancer", "other"], size), "alive"),
            "time": time,
            "status": (death == time).astype(int),
        }
    )


@pytest.fixture(scope="package")
@small_reference()
def registry(confounded):
    return SurvDiff(seed=1, sampling_steps=6, findings=False).fit(
        confounded, "time", "status", preserve="arm + score"
    )
