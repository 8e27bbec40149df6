"""The plots of tables with several rows a patient. None draws a single patient or trajectory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from survdiff.evaluation.plots import (
    COLOURS,
    MARKERS,
    MOST_PANELS,
    Gallery,
    line_style,
    panel_grid,
    plain_text,
    tidy,
)
from survdiff.limits import SMALLEST_GROUP


@dataclass(frozen=True, kw_only=True)
class HistoryGallery(Gallery):
    means: pd.DataFrame
    hazards: pd.DataFrame
    counts: pd.DataFrame

    @property
    def names(self) -> list[str]:
        curves = {"trajectories": self.means, "transitions": self.hazards}
        drawn = [name for name, table in curves.items() if len(table)]
        return ["survival", "hazard_ratios", *drawn, "events", "margins", "correlations"]

    def trajectories(self) -> Figure:
        return self._curves(self.means, "column", "mean", "Mean")

    def transitions(self) -> Figure:
        figure = self._curves(self.hazards, "transition", "cumulative_hazard", "Cumulative hazard")
        for axes in figure.axes:
            axes.set(xlim=(0, None), ylim=(0, None))
        return figure

    def events(self) -> Figure:
        figure, panels = panel_grid(2, 2, 2.8)
        for (counted, own), axes in zip(self.counts.groupby("counted"), panels, strict=True):
            for shift, (source, bars) in zip((-0.2, 0.2), own.groupby("source"), strict=True):
                axes.bar(np.arange(len(bars)) + shift, bars.share, 0.4, color=COLOURS[source], label=source)
            labels = own.number.unique()
            axes.set_xticks(range(len(labels)), labels, rotation=45 if sum(map(len, labels)) > 25 else 0)
            axes.set(xlabel=f"{counted.capitalize()} a patient", ylabel="Share of patients")
        return _with_legend(figure, panels[0])

    def _curves(self, table: pd.DataFrame, by: str, height: str, label: str) -> Figure:
        groups = list(table.groupby(by, sort=False))[:MOST_PANELS]
        across = min(len(groups), 3)
        figure, panels = panel_grid(len(groups), across, 2.1 if len(groups) > across else 2.9)
        for (name, own), axes in zip(groups, panels, strict=True):
            for source, curve in own.groupby("source"):
                axes.plot(curve.time, curve[height], marker=MARKERS[source], ms=3, **line_style(source))
                if "conf_low" in curve:
                    axes.fill_between(
                        curve.time, curve.conf_low, curve.conf_high, color=COLOURS[source], alpha=0.15, lw=0
                    )
            axes.set_title(plain_text(str(name), 34), fontsize=9)
            axes.tick_params(labelsize=8)
        figure.supxlabel(self._axis(self.comparison.outcome.time), fontsize=10)
        figure.supylabel(label, fontsize=10)
        return _with_legend(figure, panels[0])

    def _shown(self, counts: np.ndarray) -> np.ndarray:
        return np.where(counts < SMALLEST_GROUP, 0, counts)


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside upper right", ncols=2)
    return tidy(figure)
