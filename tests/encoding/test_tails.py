"""Numbers keep their tails and their precision, and give no extreme patient back."""

import json

import numpy as np
import pytest

from helpers import assert_same_share, quick_fit
from survdiff import DataError, SurvDiff
from survdiff.columns.precision import learn_precision
from survdiff.encoding.column import learn_column
from survdiff.encoding.smoothing import learn_scale
from survdiff.model import from_bytes
from survdiff.rules.ordering import NO_BOUNDS
from survdiff.storage.container import unpack

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
RANKS = (np.arange(50_000) + 0.5) / 50_000


def to_figures(values, figures=2):
    return np.array([float(f"{value:.{figures}g}") for value in values])


def drawn_like(values, seed=0):
    column = learn_column(values, NO_BOUNDS, np.random.default_rng(seed))
    states = np.random.default_rng(seed).choice(column.states_of(values), len(RANKS))
    return column.decode(states, RANKS)[0]


def outside(real, drawn):
    return np.count_nonzero((real < drawn.min()) | (real > drawn.max()))


SHAPES = {
    "two figures": lambda rng: to_figures(rng.lognormal(0.5, 0.8, 600)),
    "three figures": lambda rng: to_figures(rng.lognormal(0.3, 0.6, 2500), 3),
    "skewed count": lambda rng: rng.lognormal(4, 1.2, 400).round(),
    "negative tail": lambda rng: 5 - rng.lognormal(0, 1, 400),
    "uneven lattice": lambda rng: (rng.normal(60, 9, 500).round() - 58) / 5.5,
    "normal": lambda rng: rng.normal(27, 4, 150).round(1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_margin_has_the_real_mean_spread_and_reach(shape):
    gaps = []
    for seed in range(8):
        real = SHAPES[shape](np.random.default_rng(seed))
        drawn = drawn_like(real, seed)
        assert real.min() <= drawn.min() <= drawn.max() <= real.max()
        assert outside(real, drawn) <= 10
        errors = np.array([real.std(), ((real - real.mean()) ** 2).std() / (2 * real.std())]) / np.sqrt(
            len(real)
        )
        gaps.append([drawn.mean() - real.mean(), drawn.std() - real.std()] / errors)
    assert (np.abs(gaps).mean(0) < 0.6).all()


@pytest.mark.parametrize("keeps_units", [False, True])
def test_significant_figures_are_kept_through_a_saved_model(trial, keeps_units):
    exact = np.random.default_rng(0).lognormal(3, 1.3, len(trial))

    def recorded(values):
        return np.where(keeps_units & (values >= 100), values.round(), to_figures(values))

    model = quick_fit(trial[["time", "status"]].assign(lab=recorded(exact)))
    lab = from_bytes(model.to_bytes()).sample(3000, seed=1).lab.to_numpy()
    np.testing.assert_array_equal(lab, recorded(lab))
    assert (lab[lab > 100] % 10 != 0).any() == keeps_units


def test_the_cells_of_significant_figures_meet():
    values = to_figures(np.geomspace(0.5, 2000, 5000))
    distinct, counts = np.unique(values, return_counts=True)
    low, high = learn_precision(distinct, counts).cell(distinct)
    np.testing.assert_allclose(low[1:], high[:-1])


def test_preferred_digits_keep_their_share_but_not_each_values_count():
    rng = np.random.default_rng(0)
    exact = rng.normal(140, 22, 1000)
    step = rng.choice([1, 5, 10], len(exact), p=[0.4, 0.25, 0.35])
    real = (exact / step).round() * step
    drawn = drawn_like(real)
    for multiple in (5, 10):
        assert_same_share(real % multiple == 0, drawn % multiple == 0)
    # The heaps follow the population more closely than the cohort's own counts do.
    exact = rng.normal(140, 60, 200_000)
    step = rng.choice([1, 5], len(exact))
    everyone, round_values = (exact / step).round() * step, np.arange(50, 235, 5)
    truth, own, learnt = (
        (values[:, None] == round_values).mean(0)
        for values in (everyone, everyone[:1000], drawn_like(everyone[:1000]))
    )
    assert np.linalg.norm(learnt - truth) < 0.75 * np.linalg.norm(own - truth)


def test_doses_stay_codes():
    doses = [5, 10, 15, 25, 40, 50, 75, 100, 150, 200, 300, 400, 600]
    real = np.r_[np.repeat(doses, 30), 35, 35, 120, 800, 800, 800]
    assert set(drawn_like(real.astype(float))) == set(doses)


def test_a_short_score_keeps_its_rare_end(trial):
    score = np.resize(np.repeat([100, 90, 80, 70, 60], [90, 160, 150, 110, 80]), len(trial))
    score[:9] = [50, 50, 50, 50, 40, 40, 40, 30, 30]
    drawn = quick_fit(trial[["time", "status"]].assign(score=score)).sample(5000, seed=1).score
    assert set(drawn) >= {40, 50, 60}
    assert set(drawn) <= set(score)


@pytest.mark.parametrize("times", [3, 10, 1000])
def test_a_planted_extreme_is_neither_drawn_nor_stored(trial, times):
    rng = np.random.default_rng(times)
    labs = {"skewed": rng.lognormal(8, 0.8, len(trial)), "normal": rng.normal(5000, 900, len(trial))}
    labs = {name: np.r_[times * lab[1:].max(), lab[1:]].round() for name, lab in labs.items()}
    model = quick_fit(trial[["time", "status"]].assign(**labs))
    drawn, columns = model.sample(5000, seed=1), unpack(model.to_bytes())[1]["schema"]["columns"][2:]
    for (name, lab), column in zip(labs.items(), columns, strict=True):
        stored = []
        json.loads(json.dumps(column), parse_float=lambda text, stored=stored: stored.append(float(text)))
        assert drawn[name].max() < 0.8 * lab[0]
        assert not np.isclose(stored, lab[0], 0.2).any()


def test_a_scale_does_not_tell_how_far_out_an_extreme_is():
    rest = np.random.default_rng(0).lognormal(8, 0.8, 600)
    scales = [
        learn_scale(np.r_[rest, times * rest.max()], np.random.default_rng(1)).values
        for times in (3, 3.5, 50, 1000)
    ]
    np.testing.assert_allclose(scales[0], scales[1])
    np.testing.assert_allclose(scales[2], scales[3])


def test_any_column_gives_an_ordered_scale_within_its_range():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = rng.choice([5, 7, 12, 30, 200, 1500])
        exact = rng.choice([0, 40, 90, 500][: rng.integers(1, 5)], size) + rng.lognormal(
            1, rng.uniform(0.1, 2), size
        )
        step = rng.choice([1, 5, 10][: rng.integers(1, 4)], size) * rng.choice([1, 0.1, 1e-4])
        real = (rng.choice([-1, 1]) * (exact / step).round() * step).round(4)
        scale, precision = learn_scale(real, rng), learn_precision(*np.unique(real, return_counts=True))
        assert (np.diff(scale.values) >= 0).all()
        assert (np.diff(scale.shares) >= -1e-12).all()
        np.testing.assert_allclose([scale.shares[0], scale.shares[-1]], [0, 1], atol=1e-9)
        low, high = precision.round(np.array(scale.values)[[0, -1]])
        assert real.min() <= low <= high <= real.max()


def test_huge_numbers_are_learnt_up_to_the_limit_and_refused_beyond(trial):
    real = trial[["arm", "time", "status"]].assign(
        copies=np.random.default_rng(0).uniform(1e28, 1e30, len(trial))
    )
    drawn = SurvDiff(seed=1, steps=30).fit(real, "time", "status").sample(2000, seed=1)
    assert abs(drawn.copies.mean() - real.copies.mean()) < 3 * real.copies.sem()
    with pytest.raises(DataError, match=r"'copies' has \d+ values beyond ±1e\+30.*Rescale"):
        quick_fit(real.assign(copies=real.copies * 1e9))
