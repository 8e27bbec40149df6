"""Clustered cohorts with a known truth."""

import numpy as np
import pandas as pd


def clustered(sizes, variance, seed=0):
    """A gamma frailty, an age that differs between sites, a site's own trait, and its own day of closing."""
    rng, count = np.random.default_rng(seed), len(sizes)
    site = np.repeat(np.arange(count), sizes)
    table = pd.DataFrame({"site": [f"real {k}" for k in site], "urban": rng.integers(2, size=count)[site]})
    table["arm"] = rng.integers(2, size=len(site))
    table["age"] = rng.normal(60, 6, count)[site] + rng.normal(0, 8, len(site))
    frailty = rng.gamma(1 / variance, variance, count)[site]
    event = rng.exponential(np.exp(0.5 * table.arm - 0.02 * (table.age - 60)) / frailty)
    end = rng.uniform(1, 3, count)[site] - rng.random(len(site)) / 2
    return table.assign(time=np.minimum(event, end), status=1 * (event <= end))


def practices(seed=0):
    return clustered(np.random.default_rng(seed).integers(4, 28, 50), 0.4, seed)


def pairs():
    return clustered(np.full(100, 2), 1.0).assign(arm=np.tile([0, 1], 100))
