"""Synthetic rows for a whole public cohort."""

from typing import Any

from benchmarks.generators import control_rows, our_rows
from benchmarks.peers.rows import peer_rows
from benchmarks.public.survset import load
from benchmarks.versions import GENERATOR_SOURCES, ROOT, Sources, depends_on

TABLE_SOURCES = tuple(ROOT / "benchmarks" / name for name in ("cohorts.py", "public/survset.py"))
TREE_SOURCES = tuple(
    ROOT / "benchmarks/peers" / name for name in ("rows.py", "timing.py", "trees.py", "trees.txt")
)
SOURCES = {
    "default": GENERATOR_SOURCES,
    "cart": TREE_SOURCES,
    "arf": TREE_SOURCES,
    "bootstrap": (ROOT / "benchmarks/generators.py",),
}


def sources(generator: str, *_: object) -> Sources:
    return (*TABLE_SOURCES, ROOT / "benchmarks/public/generators.py", *SOURCES[generator])


@depends_on(sources)
def public_rows(generator: str, cohort: str, seed: int) -> dict[str, Any]:
    real = load(cohort)
    if generator == "default":
        return our_rows(generator, cohort, real, seed)
    return (control_rows if generator == "bootstrap" else peer_rows)(generator, real, seed)
