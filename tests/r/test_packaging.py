"""The R package repeats a few facts about the Python package that it ships."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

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


def test_the_private_python_is_one_for_which_the_forest_has_wheels(r):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (forest,) = [each for each in project["optional-dependencies"]["evaluation"] if "survival" in each]
    allowed = SpecifierSet(",".join(r("reticulate::py_require()$python_version")))
    versions = list(allowed.filter(f"3.{minor}" for minor in range(30)))
    machines = [{"python_version": version, "platform_machine": "AMD64"} for version in versions]
    assert {Requirement(forest).marker.evaluate(machine) for machine in machines} == {True}


def test_the_versions_agree(r):
    assert r("format(packageVersion('survdiff'))")[0] == survdiff.__version__
    assert f"\nversion: {survdiff.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
