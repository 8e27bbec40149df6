"""`./run.sh test quick` must touch every package."""

import ast
from pathlib import Path

import pytest

import survdiff

pytestmark = pytest.mark.quick

TESTS = Path(__file__).parent
PACKAGES = sorted(path.parent.name for path in Path(survdiff.__file__).parent.glob("*/__init__.py"))
# Every other package has its tests in a folder of its own name.
ELSEWHERE = {"fitting": "test_model.py", "runtime": "test_files.py", "trials": "planning/test_*.py"}


def has_a_quick_test(path):
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    return any(isinstance(node, ast.Attribute) and ast.unparse(node) == "pytest.mark.quick" for node in nodes)


@pytest.mark.parametrize("package", PACKAGES)
def test_each_package_has_a_quick_test(package):
    files = ELSEWHERE.get(package, f"{package}/test_*.py")
    assert any(map(has_a_quick_test, TESTS.glob(files))), f"Add pytest.mark.quick to a test in tests/{files}."
