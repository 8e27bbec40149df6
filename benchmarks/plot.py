"""Fidelity against time, for each cohort."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.cells import NAMES
from benchmarks.cohorts import COHORTS

STYLES = {
    "default": ("#D55E00", "*", 260),
    "no-findings": ("#D55E00", "o", 55),
    "uncalibrated": ("#E69F00", "o", 55),
    "paper": ("#D55E00", "P", 70),
    "cart": ("#0072B2", "s", 50),
    "arf": ("#56B4E9", "D", 45),
    "argn": ("#0072B2", "h", 60),
    "nflow": ("#009E73", "^", 60),
    "tvae": ("#CC79A7", "v", 60),
    "ctgan": ("#777777", "<", 60),
    "survival_gan": ("#000000", ">", 60),
    "tabdiff": ("#777777", "X", 60),
}
AXES = {"shape": "margins: shape", "hr_error": "hazard ratios: hr_error"}


def plot_fidelity_against_time(runs: pd.DataFrame, path: Path) -> None:
    means = runs.groupby(["cohort", "generator"]).mean()
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(len(AXES), len(COHORTS), sharex=True, sharey="row")
    legend = {}
    for row, (metric, label) in zip(panels, AXES.items(), strict=True):
        row[0].set_ylabel(label)
        for panel, cohort in zip(row, COHORTS, strict=True):
            for generator, (colour, marker, size) in STYLES.items():
                if (cohort, generator) in means.index:
                    point = means.loc[cohort, generator]
                    mark = panel.scatter(point.seconds, point[metric], size, colour, marker=marker, zorder=2)
                    legend[NAMES[generator].replace("`", "")] = mark
            panel.set(xscale="log", yscale="log")
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            for axis in (panel.xaxis, panel.yaxis):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(NullFormatter())
            panel.grid(color="#e8e8e8")
    for panel, cohort in zip(panels[0], COHORTS, strict=True):
        panel.set_title(cohort.upper())
    panels[-1, 1].set_xlabel("CPU seconds for a fit and n rows (lower left is better)")
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=130)
