import pytest


@pytest.fixture(scope="session")
def trial():
    # Imported here: the R tests must load rpy2 before numpy.
    from trials import proportional_trial

    return proportional_trial(0, 600, lambda x: -0.5 * x.arm)


@pytest.fixture(scope="session")
def model(trial):
    from survdiff import SurvDiff

    return SurvDiff(seed=1).fit(trial, "time", "status")


@pytest.fixture
def economical():
    """For what holds by construction. It lasts one test, so that no shared model is fitted under it."""
    from economies import coarse_accountant, few_resamples, small_reference, small_transport

    with small_reference(), coarse_accountant(), few_resamples(), small_transport():
        yield
