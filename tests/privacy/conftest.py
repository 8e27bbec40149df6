import pytest

from survdiff import Privacy


@pytest.fixture(scope="package")
def declare():
    """A declaration for the simulated trials, with changes."""
    facts = {
        "n": 600,
        "bounds": {"age": (18, 110), "marker": (-5, 5), "weight": (30, 200), "time": (0, 150)},
        "levels": {"arm": [0, 1], "subgroup": [0, 1], "stage": ["I", "II", "III", "IV"], "status": [0, 1]},
        "digits": {"age": 0, "weight": 1},
    }

    def declare(epsilon=8, delta=1e-5, **changes):
        merged = {name: facts[name] | new if isinstance(new, dict) else new for name, new in changes.items()}
        return Privacy(epsilon, delta, **facts | merged)

    return declare
