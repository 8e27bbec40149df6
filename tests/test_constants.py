"""A number that the source names must say why it has that value."""

import ast
import re
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "python" / "survdiff"


def is_numeric(value):
    """Numbers, sums and products that hold one, and tuples of these."""
    match value:
        case ast.Constant():
            return type(value.value) in (int, float)
        case ast.UnaryOp():
            return is_numeric(value.operand)
        case ast.BinOp():
            return is_numeric(value.left) or is_numeric(value.right)
        case ast.Tuple() | ast.List():
            return any(map(is_numeric, value.elts))
    return False


def without_a_comment(text):
    lines = ["", *text.splitlines()]
    return [
        lines[node.lineno]
        for node in ast.parse(text).body
        if isinstance(node, ast.Assign | ast.AnnAssign) and is_numeric(node.value)
        if "#" not in lines[node.lineno] and not lines[node.lineno - 1].startswith("#")
    ]


def test_a_constant_without_a_comment_is_found():
    text = "A = 1  # why\n# Why.\nB = 2\nC, D = -3, 2**4\nE = 'text'\nF: float = A / 2\n"
    assert without_a_comment(text) == ["C, D = -3, 2**4", "F: float = A / 2"]


def test_every_numeric_module_constant_has_a_comment():
    paths = SOURCE.rglob("*.py")
    bare = {str(path.relative_to(SOURCE)): without_a_comment(path.read_text("utf-8")) for path in paths}
    assert "limits.py" in bare
    assert {name: lines for name, lines in bare.items() if lines} == {}


def test_no_r_function_is_defined_twice():
    """R keeps the later of two definitions without a word."""
    sources = (Path(__file__).parents[1] / "r-package" / "R").glob("*.R")
    names = [
        name for file in sources for name in re.findall(r"^(\S+) <- ", file.read_text("utf-8"), re.MULTILINE)
    ]
    assert len(names) > 100
    assert [name for name, count in Counter(names).items() if count > 1] == []
