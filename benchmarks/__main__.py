"""Run benchmark studies and print their tables. A stopped run resumes from benchmarks/results/."""

import argparse
import importlib

from benchmarks import schedule
from benchmarks.runner import RESULTS, workers

# By name: the module whose `study(seeds)` returns Markdown, and what it measures.
STUDIES = {
    "peers": ("comparison", "quality and CPU time beside the peers, and the plot of the two"),
    "findings": ("findings", "analyses that nobody named, on the rows of the peers study"),
    "cohorts": ("public.study", "random analyses and Table 1 of 28 public cohorts, beside CART and ARF"),
    "reliability": ("reliability", "how often each grade of a release is over a standard error off"),
    "rules": ("planted", "planted rules that are kept, and rules that are found where there are none"),
    "exposure": ("exposure", "distance, density and shadow membership tests, beside the peers"),
    "paper": ("reproduction", "the paper's preset and five downstream models beside the published figures"),
    "small": ("small_samples", "cohorts of 500 and 700 patients"),
    "ablations": ("ablations", "whether the survival loss helps the default"),
    "truth": ("truth", "interactions, U shapes, crossing hazards and dependent censoring"),
    "coverage": ("coverage", "bias, coverage and type-1 error of Cox intervals"),
    "pooling": ("pooling", "level of pooled joint tests, and coverage of contrasts, medians and incidence"),
    "trials": ("trials", "level, estimates, power and speed of simulated trials; needs R with rpact"),
    "privacy": ("privacy", "quality and time at ε = 1, 3 and 8, beside MST"),
    "intervals": ("private_coverage", "coverage and width of pooled intervals at ε = 1, 3 and 8"),
    "histories": ("histories", "visits, recurrent and multi-state events, beside a peer; needs R"),
    "linked": ("linked", "linked tables: PBC by tmerge, a trial in the ADaM layout, and scale; needs R"),
    "audit": ("audit", "a lower bound on ε from planted outliers, with and without the noise"),
    "leaks": ("leaks", "planted leaks that evaluate catches, and its false warnings"),
    "speed": ("speed", "a fit and a million rows, beside version 0.1.0, CART and ARF"),
    "scaling": ("scaling", "time and memory as the rows and columns grow"),
    "cores": ("cores", "a large fit and a long draw on one core and on two; needs an idle machine"),
    "r": ("from_r", "simulate() in R against a draw in Python; run it under ./run.sh exec"),
    "host": ("host", "a draw's time outside torch, and TF32's rounding in training, both on the CPU"),
    "gpu": ("gpu", "fits and draws on a CUDA GPU, where there is one"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="studies:\n" + "\n".join(f"  {name:<12}{about}" for name, (_, about) in STUDIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("studies", nargs="*", metavar="STUDY", help="by default all of them")
    parser.add_argument("--seeds", type=int, help="seeds or trials for every row, in place of each row's own")
    parser.add_argument(
        "--skip",
        nargs="+",
        default=[],
        choices=[*(name for name in schedule.SEEDS if name != "default"), "mst"],
        metavar="GENERATOR",
        help="leave these out of every study that has them: %(choices)s",
    )
    parser.add_argument(
        "--group", choices=schedule.PUBLIC_GROUPS, help="in cohorts and reliability, run this group only"
    )
    parser.add_argument(
        "--generators",
        nargs="+",
        choices=schedule.PUBLIC_GENERATORS,
        metavar="GENERATOR",
        help="in cohorts, run these only: %(choices)s",
    )
    parser.add_argument("--jobs", type=int, default=1, help="local worker processes")
    parser.add_argument("--dask", metavar="ADDRESS", help="a Dask scheduler to run the jobs on")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.studies if name not in STUDIES]:
        parser.error(f"there is no study {unknown[0]!r}; choose among {', '.join(STUDIES)}")
    if arguments.seeds is not None and arguments.seeds < 1:
        parser.error("--seeds must be at least 1")

    schedule.SKIPPED.update(arguments.skip)
    if arguments.group:
        schedule.PUBLIC_GROUPS = [arguments.group]
    if arguments.generators:
        schedule.PUBLIC_GENERATORS = arguments.generators
    RESULTS.mkdir(exist_ok=True)
    with workers(arguments.jobs, arguments.dask):
        for name in arguments.studies or STUDIES:
            tables = importlib.import_module(f"benchmarks.{STUDIES[name][0]}").study(arguments.seeds)
            (RESULTS / f"{name}.md").write_text(tables + "\n")
            print(f"## {name}\n\n{tables}\n", flush=True)


if __name__ == "__main__":
    main()
