"""How many seeds each generator gets on each cohort. A row with none shows the paper's figure."""

from benchmarks.cohorts import COHORTS

# The slower generators get fewer. `--seeds` replaces all of these.
SEEDS: dict[str, dict[str, int]] = {
    "default": dict.fromkeys(COHORTS, 5),
    "no-findings": dict.fromkeys(COHORTS, 5),
    "uncalibrated": dict.fromkeys(COHORTS, 5),
    "paper": dict.fromkeys(COHORTS, 1),
    "cart": dict.fromkeys(COHORTS, 5),
    "arf": dict.fromkeys(COHORTS, 2),
    "argn": dict.fromkeys(COHORTS, 2),
    "nflow": dict.fromkeys(COHORTS, 2),
    "tvae": dict.fromkeys(COHORTS, 2),
    "ctgan": dict.fromkeys(COHORTS, 2),
    "survival_gan": dict.fromkeys(COHORTS, 2),
    "tabdiff": {},
    "ashhad": {},
    "private": {"aids": 5, "metabric": 5},
    "dpgan": {},
    "bootstrap": dict.fromkeys(COHORTS, 5),
    "shuffled": dict.fromkeys(COHORTS, 5),
}
NO_IMPLEMENTATION = ("ashhad",)
SKIPPED: set[str] = set()  # from `--skip`
# Study `cohorts` runs each of these generators on each group. `--group` and `--generators` narrow them.
PUBLIC_GROUPS = ["development", "held-out"]
PUBLIC_GENERATORS = ["default", "cart", "arf", "bootstrap"]


def is_run(generator: str) -> bool:
    return generator not in NO_IMPLEMENTATION and generator not in SKIPPED


def cases(generator: str, cohort: str, seeds: int | None) -> list[tuple[str, str, int]]:
    count = (seeds or SEEDS[generator].get(cohort, 0)) if is_run(generator) else 0
    return [(generator, cohort, seed) for seed in range(count)]
