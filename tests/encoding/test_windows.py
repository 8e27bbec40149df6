"""Times that fall in windows stay in them, and smooth times get no such detail."""

import numpy as np
import pytest

from survdiff.encoding import blocks
from survdiff.encoding.smoothing import learn_gaps, learn_scale
from survdiff.hazards.clock import learn_clock

RANKS = (np.arange(20_000) + 0.5) / 20_000


def scans(rng, size, period, half_width):
    scan, last = np.ceil(rng.exponential(5, size)), rng.integers(6, 15, size)
    return period * np.minimum(scan, last) + rng.integers(-half_width, half_width + 1, size), 1 * (
        scan <= last
    )


def share_in_windows(times, period, half_width):
    return np.mean(np.abs((times.round() + period / 2) % period - period / 2) <= half_width)


@pytest.mark.parametrize(
    ("size", "period", "half_width"),
    [(600, 42, 3), (600, 30, 1), (600, 180, 14), (300, 90, 7), (20_000, 28, 7)],
)
def test_every_way_of_leaving_keeps_to_the_windows(size, period, half_width):
    rng = np.random.default_rng(size + period)
    time, cause = scans(rng, size, period, half_width)
    drawn = [scale.quantile(RANKS) for scale in learn_clock(time, cause, np.array([False, True]), rng).scales]
    # The edges of a window of under five patients would be their own times, so it is not kept.
    patients = np.r_[np.bincount((time / period).round().astype(int))[1:], 0]
    end = period * np.argmax(patients < 5)
    inside = [share_in_windows(times[times < end], period, half_width) for times in drawn]
    assert np.average(inside, weights=np.bincount(cause)) > 0.98
    # Each window's count is perturbed, which adds up to one standard error to the mean.
    for way, times in enumerate(drawn):
        real = time[cause == way]
        assert abs(times.mean() - real.mean()) < 3 * real.std() / np.sqrt(len(real))


def test_peaks_at_scans_stand_out_from_the_deaths_between():
    rng = np.random.default_rng(0)
    time = np.fmin(scans(rng, 800, 42, 3)[0], np.ceil(rng.exponential(700, 800)))
    real, drawn = (share_in_windows(x, 42, 3) for x in (time, learn_scale(time, rng).quantile(RANKS)))
    # Smooth times would have one in six there. Blocks of five blunt each peak's edges.
    assert real - 0.12 < drawn < real + 0.03


def test_smooth_columns_get_no_gaps_and_no_fine_blocks(monkeypatch):
    rng, refined, fine = np.random.default_rng(0), blocks._refined, []

    def watched(ordered, edges, *rest):
        result = refined(ordered, edges, *rest)
        fine.append(len(result[0]) > len(edges))
        return result

    monkeypatch.setattr(blocks, "_refined", watched)
    columns = [
        rng.lognormal(5, rng.uniform(0.2, 1.3), rng.choice([40, 200, 1000])).round(rng.choice([0, 3]))
        for _ in range(200)
    ]
    assert sum(len(learn_gaps(column, rng).starts) for column in columns) <= 2
    for column in columns:
        learn_scale(column, rng)
    assert sum(fine) <= 2
