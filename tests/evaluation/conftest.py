import pytest

import economies
from trials import proportional_trial


@pytest.fixture(scope="package")
def law():
    """Draws patients from one known population, by seed."""
    return lambda seed, size=600: proportional_trial(seed, size, lambda x: -0.9 * x.arm)


@pytest.fixture(scope="package")
def real(law):
    return law(0)


@pytest.fixture(scope="package")
def holdout(law):
    return law(1, 300)


@pytest.fixture(autouse=True, scope="module")
def small_transport():
    with economies.small_transport():
        yield
