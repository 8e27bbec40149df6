import io
import random
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest
import torch

import survdiff
from helpers import quick_fit
from survdiff import DataError, SurvDiff, TrainingError
from survdiff.config import settings_for


@pytest.mark.quick
def test_output_is_shaped_like_the_input(trial, model):
    synthetic = model.sample(5000, seed=1)
    pd.testing.assert_series_equal(synthetic.dtypes, trial.dtypes)
    assert len(model.sample()) == len(trial)
    assert len(model.sample(0)) == 0
    assert set(synthetic.stage) == set(trial.stage)
    for name in trial.select_dtypes("number"):
        assert synthetic[name].between(trial[name].min(), trial[name].max()).all()


@pytest.mark.usefixtures("economical")
def test_one_seed_gives_one_result_and_seeds_differ(trial):
    def rows(fit_seed, sample_seed):
        return (
            SurvDiff(seed=fit_seed, steps=20, sampling_steps=2)
            .fit(trial, "time", "status")
            .sample(50, seed=sample_seed)
        )

    first = rows(1, 1)
    assert first.equals(rows(1, 1))
    assert not first.equals(rows(2, 1))
    assert not first.equals(rows(1, -1))


def test_samples_without_a_seed_differ_but_follow_the_models_seed(trial):
    first, second = quick_fit(trial), quick_fit(trial)
    rows = first.sample(20)
    assert rows.equals(second.sample(20))
    assert not rows.equals(first.sample(20))


@pytest.mark.usefixtures("economical")
def test_the_callers_state_and_table_are_left_alone(trial):
    def state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return torch.get_rng_state().tolist(), numpy_state, random.getstate(), torch.get_num_threads()

    before, table = state(), trial.copy()
    SurvDiff(steps=20).fit(table, "time", "status").sample(10)
    assert state() == before
    pd.testing.assert_frame_equal(table, trial)


def test_days_and_years_give_one_model(trial):
    days = SurvDiff(seed=1, steps=40, calibrate=False).fit(
        trial.assign(time=trial.time + np.pi), "time", "status"
    )
    years = SurvDiff(seed=1, steps=40, calibrate=False).fit(
        trial.assign(time=(trial.time + np.pi) / 365.25), "time", "status"
    )
    np.testing.assert_allclose(
        days.sample(200, seed=1).time, years.sample(200, seed=1).time * 365.25, rtol=1e-3
    )


@pytest.mark.quick
def test_history_shows_falling_losses_and_the_warm_up(trial):
    # The untrained network is already exact for independent numbers, so two must go together.
    related = trial.assign(older=trial.age + np.random.default_rng(0).normal(0, 4, len(trial)))
    model = SurvDiff(seed=1, calibrate=False).fit(related, "time", "status")
    history = model.history_
    assert history.continuous.tail(50).mean() < history.continuous.head(10).mean()
    assert (history.survival_weight.head(10) == 0).all()
    assert history.survival_weight.is_monotonic_increasing
    assert history.survival_weight.tail(200).nunique() == 1
    expected = history.continuous + history.discrete + history.survival_weight * history.survival
    np.testing.assert_allclose(history.total, expected, rtol=1e-5)
    assert model.epsilon_ is None


def test_paper_preset_has_the_published_size_and_runs(trial):
    settings = settings_for("paper", None, {}, patients=549, channels=10)
    assert (settings.steps, settings.batch_size, settings.sampling_steps) == (1200 * 3, 256, 300)
    paper = SurvDiff("paper", epochs=1, sampling_steps=2, threads=1, seed=1).fit(trial, "time", "status")
    assert 10e6 < paper.describe()["parameters"] < 11e6
    assert not paper.describe()["calibrated"]
    pd.testing.assert_series_equal(paper.sample(20).dtypes, trial.dtypes)


def test_paper_network_learns(trial):
    paper = SurvDiff(
        "paper",
        seed=1,
        steps=150,
        width=32,
        transformer_layers=1,
        learning_rate=0.01,
        sampling_steps=12,
        threads=1,
    )
    synthetic = paper.fit(trial.assign(twin=trial.age + trial.marker), "time", "status").sample(1000, seed=1)
    assert synthetic.age.corr(synthetic.twin) > 0.5


@pytest.mark.quick
def test_censor_at_ends_follow_up_and_changes_nothing_earlier(model):
    free, cut = model.sample(2000, seed=1), model.sample(2000, seed=1, censor_at=5)
    late = free.time > 5
    pd.testing.assert_frame_equal(cut[~late], free[~late])
    assert late.any()
    assert (cut.time[late] == 5).all()
    assert (cut.status[late] == 0).all()
    with pytest.raises(DataError, match="positive"):
        model.sample(censor_at=-1)


def test_divergence_is_a_clear_error(trial):
    with pytest.raises(TrainingError, match="learning_rate"):
        SurvDiff(learning_rate=100, seed=1).fit(trial, "time", "status")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"widht": 3}, TypeError, "Did you mean 'width'"),
        ({"preset": "big"}, ValueError, "preset"),
        ({"epochs": 0}, ValueError, "epochs must be positive"),
        ({"depth": 1.5}, ValueError, "whole number"),
        ({"dropout": 1}, ValueError, "below 1"),
        ({"device": "gpu"}, ValueError, "device"),
        ({"seed": "one"}, ValueError, "seed"),
    ],
)
@pytest.mark.quick
def test_bad_settings_are_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        SurvDiff(**arguments)


def test_sampling_needs_a_fit_and_a_size(model):
    with pytest.raises(ValueError, match="not fitted"):
        SurvDiff().sample()
    with pytest.raises(ValueError, match="whole number"):
        model.sample(-1)


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_progress_bar(trial, progress, shown):
    with redirect_stderr(io.StringIO()) as screen:
        SurvDiff(steps=20, calibrate=False, progress=progress).fit(trial, "time", "status")
    assert ("20/20" in screen.getvalue()) == shown


def test_an_interrupted_fit_leaves_the_earlier_one(trial):
    def interrupt(done, total):
        raise KeyboardInterrupt

    model, threads = quick_fit(trial), torch.get_num_threads()
    before, model.progress = model.sample(5, seed=1), interrupt
    with pytest.raises(KeyboardInterrupt):
        model.fit(trial[["age", "time", "status"]], "time", "status")
    model.progress = False
    assert model.sample(5, seed=1).equals(before)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("name", "patients", "censored"), [("gbsg2", 686, 0.564), ("aids", 1151, 0.917), ("metabric", 1903, 0.42)]
)
def test_datasets_are_the_papers_cohorts(name, patients, censored):
    cohort = survdiff.datasets.load(name)
    assert len(cohort) == patients
    assert 1 - cohort.status.mean() == pytest.approx(censored, abs=0.001)
