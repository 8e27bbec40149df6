"""Shortcuts that several test files share."""

import numpy as np

from survdiff import SurvDiff


def quick_fit(table, time="time", event="status", **roles):
    """A barely trained model, for what must hold by construction."""
    return SurvDiff(seed=1, calibrate=False, steps=3, batch_size=32, sampling_steps=3).fit(
        table, time, event, **roles
    )


def assert_same_share(real, synthetic, errors=3):
    """Two shares agree within the sampling error of both tables."""
    share = np.mean(real)
    error = np.sqrt(share * (1 - share) * (1 / len(real) + 1 / len(synthetic)))
    assert abs(np.mean(synthetic) - share) <= errors * error
