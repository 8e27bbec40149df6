"""The report's plots, as matplotlib figures that leave pyplot's state alone."""

import math
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from sklearn.manifold import TSNE

from survdiff.evaluation import curves
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.curve_gaps import time_grid
from survdiff.evaluation.fidelity import ColumnMetrics, shares, subsample
from survdiff.evaluation.fonts import families_for
from survdiff.evaluation.neighbours import Coordinates, nearest
from survdiff.evaluation.verdicts import Z
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.streams import random_stream
from survdiff.survival.risk_sets import number_at_risk
from survdiff.wording import listing

# Okabe and Ito's blue and vermilion, with line styles and markers that also differ in grey.
COLOURS = {"real": "#0072B2", "synthetic": "#D55E00"}
LINES = {"real": "-", "synthetic": "--"}
MARKERS = {"real": "o", "synthetic": "^"}
NAMES = ("survival", "hazard_ratios", "times", "margins", "correlations", "embedding", "distances")
WIDTH = 8.0  # inches, which fit the report's column and a printed page
MOST_PANELS, MOST_TERMS, MOST_BARS = 24, 40, 8  # with more, their labels cannot be read
EMBEDDED_ROWS = 500  # of each table; more would hide one another, and t-SNE is slow


@dataclass(frozen=True)
class Gallery:
    comparison: Comparison
    ratios: pd.DataFrame
    seed: int
    endpoint_curves: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def names(self) -> list[str]:
        return [*NAMES, *["endpoints"] * bool(len(self.endpoint_curves))]

    def draw(self, name: str) -> Figure:
        if name not in self.names:
            raise ValueError(f"There is no plot {name!r}. Choose among {listing(self.names)}.")
        with matplotlib.rc_context({"font.family": families_for(self._words())}):
            return getattr(self, name)()

    def survival(self) -> Figure:
        comparison, competing = self.comparison, len(self.comparison.outcome.causes) > 1
        figure = Figure((WIDTH, 6.6 if competing else 4.2), layout="constrained")
        main, *rest, table = figure.subplots(
            2 + competing, sharex=True, height_ratios=[6] * (1 + competing) + [1]
        )
        _draw_curves(main, curves.survival_curves(comparison))
        main.legend(frameon=False)
        grid = time_grid(comparison, 1)
        ticks = np.array([tick for tick in MaxNLocator(7).tick_values(0, grid[-1]) if 0 <= tick <= grid[-1]])
        for row, (source, values) in enumerate(self.comparison.tables.items()):
            time, _, entry = comparison.outcome.follow_up(values)
            for tick, count in zip(ticks, number_at_risk(time, entry, ticks), strict=True):
                shown = f"<{SMALLEST_GROUP}" if self._shown(count) < count else str(count)
                table.text(tick, row, shown, color=COLOURS[source], ha="center", va="center")
            for cause, incidence in (
                curves.incidence_curves(comparison, values, grid).items() if competing else ()
            ):
                rest[0].step(grid, incidence, where="post", **line_style(source))
                rest[0].set_ylabel("Cumulative incidence")
                if source == "real":
                    rest[0].annotate(plain_text(cause), (grid[-1], incidence[-1]), ha="right", va="bottom")
        table.set(
            xticks=ticks,
            yticks=[0, 1],
            yticklabels=list(COLOURS),
            ylim=(1.6, -0.6),
            xlabel=self._axis(comparison.outcome.time),
        )
        table.set_title("At risk", loc="left", fontsize=10)
        return tidy(figure)

    def endpoints(self) -> Figure:
        groups = self.endpoint_curves.groupby("endpoint", sort=False)
        figure, panels = panel_grid(len(groups), 2, 3.0)
        for (name, own), axes in zip(groups, panels, strict=True):
            _draw_curves(axes, own)
            axes.set(title=plain_text(str(name), 40), xlabel="Time")
        panels[0].legend(frameon=False)
        return tidy(figure)

    def hazard_ratios(self) -> Figure:
        ratios = self.ratios.head(MOST_TERMS)
        figure = Figure((WIDTH, 1.4 + 0.32 * len(ratios)), layout="constrained")
        axes, rows = figure.subplots(), np.arange(len(ratios))
        for shift, source in ((-0.16, "real"), (0.16, "synthetic")):
            centre, reach = (
                ratios[column].to_numpy(float) * ratios.unit.to_numpy(float)
                for column in (source, f"{source}_std_error")
            )
            low, middle, high = (np.exp(np.clip(centre + sign * Z * reach, -7, 7)) for sign in (-1, 0, 1))
            axes.hlines(rows + shift, low, high, color=COLOURS[source])
            axes.plot(middle, rows + shift, MARKERS[source], color=COLOURS[source], label=source, ms=5)
        causes = [f"{cause}: " if len(self.comparison.outcome.causes) > 1 else "" for cause in ratios.cause]
        units = ["" if unit == 1 else " (per SD)" for unit in ratios.unit]
        labels = [
            plain_text(cause + term, 40) + unit
            for cause, term, unit in zip(causes, ratios.index, units, strict=True)
        ]
        axes.axvline(1, color="grey", lw=0.8)
        axes.set(
            xscale="log",
            xlabel="Hazard ratio, with 95% interval",
            yticks=rows,
            yticklabels=labels,
            ylim=(len(rows), -1),
        )
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter=FuncFormatter(lambda x, _: f"{x:g}"),
            minor_formatter=NullFormatter(),
        )
        figure.legend(frameon=False, loc="outside upper right", ncols=2)
        return tidy(figure)

    def times(self) -> Figure:
        outcome, grid = self.comparison.outcome, time_grid(self.comparison, 1)
        figure, panels = panel_grid(len(outcome.causes) + 1, 2, 2.6)
        edges = np.linspace(0, grid[-1] or 1, 21)
        for cause, axes in enumerate(panels):
            for source, values in self.comparison.tables.items():
                times = values[outcome.cause_of(values) == cause, outcome.time].clip(max=edges[-1])
                axes.stairs(
                    np.histogram(times, edges)[0] / len(values) / edges[1], edges, **line_style(source)
                )
            title = f"Event: {self.comparison.cause_name(cause)}" if cause else "Censored"
            axes.set(title=plain_text(title), xlabel=self._axis(outcome.time), ylabel="Density")
        panels[0].legend(frameon=False)
        return tidy(figure)

    def margins(self) -> Figure:
        metrics, columns = ColumnMetrics(self.comparison), self._most_different()
        figure, panels = panel_grid(len(columns), 4, 1.9)
        for j, axes in zip(columns, panels, strict=True):
            pair = [values[:, j] for values in self.comparison.tables.values()]
            if metrics.is_label[j] or metrics.few_valued[j]:
                self._bars(axes, j, pair)
            else:
                # The outer patients are gathered into the end bins, so the axis shows nobody's extreme value.
                edges = np.histogram_bin_edges([], 15, tuple(np.nanquantile(pair[0], [0.02, 0.98])))
                for source, column in zip(COLOURS, pair, strict=True):
                    counts = np.histogram(column.clip(edges[0], edges[-1]), edges)[0]
                    axes.stairs(self._shown(counts) / len(column), edges, **line_style(source))
                if self.comparison.codecs[j].kind == "date":
                    axes.xaxis.set_major_formatter(
                        FuncFormatter(lambda day, _: str(np.datetime64(int(day), "D"))[:7])
                    )
                axes.xaxis.set_major_locator(MaxNLocator(3))
            axes.set_title(self._axis(j, 24), fontsize=9)
            axes.tick_params(labelsize=7)
        figure.legend(
            *panels[0].get_legend_handles_labels(), frameon=False, loc="outside upper right", ncols=2
        )
        return tidy(figure)

    def correlations(self) -> Figure:
        metrics, columns = ColumnMetrics(self.comparison), self._most_different()
        real, synthetic = (
            metrics.correlations(values)[np.ix_(columns, columns)]
            for values in self.comparison.tables.values()
        )
        figure = Figure((WIDTH * 0.8, WIDTH * 0.62), layout="constrained")
        axes, names = figure.subplots(), [plain_text(self.comparison.names[j], 20) for j in columns]
        image = axes.imshow(synthetic - real, cmap="PuOr_r", vmin=-0.3, vmax=0.3)
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
        figure.colorbar(image, label="Synthetic minus real rank correlation", extend="both", shrink=0.8)
        return figure

    def embedding(self) -> Figure:
        coordinates, rng = Coordinates(self.comparison), random_stream(self.seed, "embedding")
        size = min(EMBEDDED_ROWS, *(len(values) for values in self.comparison.tables.values()))
        points = np.vstack(
            [coordinates.place(subsample(values, size, rng)) for values in self.comparison.tables.values()]
        )
        method = TSNE(
            perplexity=min(30, size / 2), init="random", max_iter=500, random_state=int(rng.integers(2**31))
        )
        figure = Figure((WIDTH * 0.7, WIDTH * 0.55), layout="constrained")
        axes = figure.subplots()
        for source, part in zip(COLOURS, np.split(method.fit_transform(points), 2), strict=True):
            x, y = part.T
            axes.scatter(x, y, 12, COLOURS[source], marker=MARKERS[source], alpha=0.6, lw=0, label=source)
        axes.set(xticks=[], yticks=[], xlabel="Similar patients lie close together")
        figure.legend(frameon=False, loc="outside upper right", ncols=2)
        return tidy(figure)

    def distances(self) -> Figure:
        coordinates, rng = Coordinates(self.comparison), random_stream(self.seed, "distances")
        real, synthetic = (coordinates.place(values) for values in self.comparison.tables.values())
        found = {
            "real": nearest(subsample(real, 2000, rng), real, 2)[0][:, 1],
            "synthetic": nearest(subsample(synthetic, 2000, rng), real)[0][:, 0],
        }
        edges = np.linspace(0, max(np.quantile(each, 0.99) for each in found.values()) or 1, 26)
        figure = Figure((WIDTH, 2.8), layout="constrained")
        axes = figure.subplots()
        for source, each in found.items():
            axes.stairs(
                np.histogram(each.clip(max=edges[-1]), edges)[0] / len(each), edges, **line_style(source)
            )
        axes.set(xlabel="Distance to the nearest (other) real patient", ylabel="Share of rows")
        axes.legend(frameon=False)
        return tidy(figure)

    def _shown(self, counts: np.ndarray) -> np.ndarray:
        return counts

    def _words(self) -> str:
        labels = (str(label) for codec in self.comparison.codecs for label in codec.labels)
        return "".join([*self.comparison.names, *labels])

    def _most_different(self) -> list[int]:
        gaps = ColumnMetrics(self.comparison).shape_by_column(self.comparison.real, self.comparison.synthetic)
        return sorted(np.argsort(-gaps, kind="stable")[:MOST_PANELS].tolist())

    def _axis(self, j: int, most: int = 60) -> str:
        return plain_text(self.comparison.names[j], most) + (
            " (days)" if self.comparison.codecs[j].kind == "duration" else ""
        )

    def _bars(self, axes: Axes, j: int, pair: list[np.ndarray]) -> None:
        values, *heights = shares(*pair)
        common = np.flatnonzero(heights[0] * len(pair[0]) > SMALLEST_GROUP - 0.5)
        shown = np.sort(common[np.argsort(-heights[0][common], kind="stable")[:MOST_BARS]])
        labels = [
            "missing" if np.isnan(value) else plain_text(self.comparison.label(j, value), 12)
            for value in values[shown]
        ]
        labels += ["other"] * (len(shown) < len(values))
        for shift, source, height, column in zip((-0.2, 0.2), COLOURS, heights, pair, strict=True):
            bars = np.r_[height[shown], 1 - height[shown].sum()][: len(labels)]
            bars = self._shown(np.round(bars * len(column))) / len(column)
            axes.bar(np.arange(len(labels)) + shift, bars, 0.4, color=COLOURS[source], label=source)
        axes.set_xticks(range(len(labels)), labels, rotation=45 if sum(map(len, labels)) > 20 else 0)


def _draw_curves(axes: Axes, table: pd.DataFrame) -> None:
    for source, curve in table.groupby("source"):
        axes.step(curve.time, curve.survival, where="post", **line_style(source))
        axes.fill_between(
            curve.time, curve.conf_low, curve.conf_high, step="post", color=COLOURS[source], alpha=0.15, lw=0
        )
    axes.set(ylabel="Event-free survival", ylim=(0, 1.02))


def line_style(source: str) -> dict[str, Any]:
    return {"color": COLOURS[source], "linestyle": LINES[source], "linewidth": 1.5, "label": source}


def panel_grid(count: int, across: int, height: float) -> tuple[Figure, list[Axes]]:
    down = math.ceil(count / across)
    figure = Figure((WIDTH, 0.3 + height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, position + 1) for position in range(count)]


def plain_text(label: str, most: int = 30) -> str:
    """Users' text stays text: matplotlib would read a pair of dollar signs as a formula."""
    return (label if len(label) <= most else label[: most - 1] + "…").replace("$", r"\$")


def tidy(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure
