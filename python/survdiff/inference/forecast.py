"""How much wider differential privacy will make the intervals, before any row is read."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from survdiff.calibration.clipping import MOST_ROWS, best_clipping
from survdiff.calibration.noisy_cox import SIDEWAYS, step_error
from survdiff.calibration.rounds import FIRST_KEPT, ROUNDS, UNSEEN_NOISES
from survdiff.cohort.formulas import Preserve, read_models
from survdiff.config import Settings
from survdiff.errors import DataError
from survdiff.fitting.private_budget import coefficient_count, reference_rows, round_shares
from survdiff.privacy.accounting import calibration_noise, gaussian_noise
from survdiff.privacy.declaration import Privacy
from survdiff.survival.estimates import MOST_COEFFICIENTS
from survdiff.wording import listing, literal

EFFECTIVE_SHARE = 0.8  # of the reference rows, since calibration's uneven weights make them count for less


def interval_widths(
    privacy: Privacy, preserve: Preserve, events: float | Sequence[float], *, copies: int = 20
) -> pd.DataFrame:
    """Forecast the width of pooled intervals under differential privacy. It spends none of the budget.

    The forecast is for covariates that are about normal or balanced. A skewed number or a rare level gets a
    wider interval.

    Parameters
    ----------
    privacy : Privacy
    preserve : str, list of terms, or dict of these
        The Cox models, as they will be given to `fit`. Write the terms out.
    events : number, or one for each cause
        How many of the declared `n` patients are expected to have the event.
    copies : int
        The synthetic copies, of `n` rows each, that will be pooled.

    Returns
    -------
    pandas.DataFrame
        By model: its `coefficients` for one cause, and `width`, as a multiple of that from the real cohort.

    Examples
    --------
    >>> import survdiff
    >>> privacy = survdiff.Privacy(3, 1e-5, n=2000, bounds={"age": (18, 100)}, levels={"arm": ["A", "B"]})
    >>> float(survdiff.interval_widths(privacy, "arm + age", events=600).width["main"].round(1))
    1.1
    """
    if not isinstance(privacy, Privacy):
        raise TypeError(f"privacy must be a survdiff.Privacy, not a {type(privacy).__name__}.")
    counts, patients = list(events) if np.iterable(events) else [events], int(privacy.n)
    numbers = counts and all(isinstance(count, Real) and not isinstance(count, bool) for count in counts)
    expected = np.array(counts if numbers else [np.nan], float)
    if not (expected.min() >= 1 and expected.sum() <= patients):
        raise ValueError(
            f"events must be a number from 1 to the declared n of {patients}, not {listing(counts)}."
        )
    if isinstance(copies, bool) or not isinstance(copies, Integral) or copies < 1:
        raise ValueError(f"copies must be a whole number from 1 up, not {literal(copies)}.")

    domains = list(privacy.domains.values())
    models = read_models(preserve, [domain.codec for domain in domains], [])
    sizes = {model.name: coefficient_count(model, domains) for model in models}
    if any(model.implied for model in models) or not min(sizes.values(), default=0) > 0:
        raise DataError(
            "A declaration does not say which columns are covariates. Name the terms in preserve."
        )
    if max(sizes.values()) > MOST_COEFFICIENTS:
        raise DataError(f"At most {MOST_COEFFICIENTS} coefficients are preserved. Name a smaller model.")

    total = len(expected) * sum(sizes.values())
    noise = calibration_noise(
        privacy.epsilon, privacy.delta, Settings.histogram_share, round_shares(privacy, total)
    )
    histograms = sum(3 if domain.bounded else 1 for domain in domains)
    each_histogram = (
        gaussian_noise(privacy.epsilon, privacy.delta, Settings.histogram_share) * histograms**0.5
    )
    unseen = UNSEEN_NOISES * each_histogram / patients
    others = 1 + 1 / copies + patients / (EFFECTIVE_SHARE * reference_rows(patients, len(domains)))
    added = [
        _added_variance(
            size, expected.min() / patients, patients, np.array(noise) * np.sqrt(total / size), unseen
        )
        for size in sizes.values()
    ]
    columns = {"coefficients": list(sizes.values()), "width": np.sqrt(others + np.array(added))}
    return pd.DataFrame(columns, pd.Index(list(sizes), name="model"))


def _added_variance(size: int, event_share: float, patients: int, noise: np.ndarray, unseen: float) -> float:
    """Calibration's own clipping rule, on the scores of normal covariates without an effect."""
    rng = np.random.default_rng(0)
    # On the scale of the cumulative hazard, and with exponential censoring, follow-up is exponential too.
    event = np.arange(MOST_ROWS) < max(event_share * MOST_ROWS, 1)
    martingale = event - rng.exponential(event.mean(), MOST_ROWS)
    scores = rng.normal(size=(size, MOST_ROWS)) * martingale / np.sqrt(event.mean())
    rounds = [best_clipping(scores, np.ones(MOST_ROWS), each, patients) for each in noise[1:]]
    noisy, lost = np.array([[np.trace(each.noise), np.trace(each.lost)] for each in rounds]).T / size
    weights = np.r_[np.zeros(FIRST_KEPT - 1), ROUNDS[FIRST_KEPT:]] / sum(ROUNDS[FIRST_KEPT:])
    # A step is as long as the noise of the round before and its own.
    drift = (1 + SIDEWAYS) * step_error(unseen) ** 2 * weights[1:] ** 2 @ (noisy[1:] + noisy[:-1])
    return float(weights**2 @ noisy + weights @ lost + drift)
