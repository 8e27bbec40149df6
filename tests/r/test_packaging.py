"""The R package repeats a few facts about the Python package that it ships."""

import tomllib
from pathlib import Path

import survdiff

ROOT = Path(__file__).parents[2]


def test_r_provisions_what_python_requires(r):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = [*project["dependencies"], *extras["evaluation"], *extras["privacy"]]
    # R asks for scikit-survival only when a forest is wanted, since it may need a compiler.
    required = [package for package in required if not package.startswith("scikit-survival")]
    assert sorted(r("unlist(survdiff:::python_packages)")) == sorted(required)
    assert set(r("reticulate::py_require()$packages")) >= set(required)
    assert f">={r('survdiff:::oldest_python')[0]}" == project["requires-python"]


def test_the_versions_agree(r):
    assert r("format(packageVersion('survdiff'))")[0] == survdiff.__version__
    assert f"\nversion: {survdiff.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
