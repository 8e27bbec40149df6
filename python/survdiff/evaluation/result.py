"""What `evaluate` returns."""

import datetime
import os
import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from survdiff.errors import missing_extra
from survdiff.evaluation.glossary import MEANINGS
from survdiff.evaluation.measures import Answer, Concern, Measure, Statement
from survdiff.runtime.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from survdiff.evaluation.comparison import Comparison
    from survdiff.evaluation.plots import Gallery


@dataclass(repr=False, eq=False)
class Evaluation:
    """Figures, findings and plots. The object holds the real rows; the report that it writes does not.

    Attributes
    ----------
    answers : pandas.DataFrame
        Is anyone exposed, do analyses agree, and are the rows possible: each with its reason and next step.
    metrics : dict
        Each figure that could be measured, by name.
    figures : pandas.DataFrame
        The same, beside what a fresh real sample would score.
    warnings : list of str
        A sentence for each figure that is beyond both chance and a practical threshold.
    copies_patients : bool
        Whether real rows, histories or identifiers are in the synthetic table, beyond what chance would give.
    notes : list of str
        What could not be measured, and what to bear in mind.
    hazard_ratios : pandas.DataFrame
        Real and synthetic Cox estimates by term.
    prediction : pandas.DataFrame
        Held-out scores by model and training rows.
    analyses : pandas.DataFrame
        Each finding of either table, with its `gap` in real standard errors and its verdict: reversed, lost,
        invented, changed, too noisy, shifted or kept. `model_analyses` is of more rows from `model`.
    unseen : pandas.DataFrame
        Estimates from random analyses of kinds that calibration does not match, with their `gap`.
    table_one : pandas.DataFrame
        Means, standard deviations, quantiles and shares of both tables, with their `gap`.
    ranges : pandas.DataFrame
        For each end of each number, the patients of either table who lie beyond all of the other's.
    revealed : pandas.DataFrame
        With `keys`, how often a matching synthetic row gives each other column of a unique patient.
    rules : pandas.DataFrame
        Each rule of the real rows, the rows of each table that break it, and a verdict: broken, unusual or
        kept.
    endpoints : pandas.DataFrame
        For each further endpoint, and for survival after an earlier event: patients, events, `km_gap` and
        `hr_error`. `endpoint_ratios` and `endpoint_curves` hold their Cox estimates and their curves.
    histories : pandas.DataFrame
        With `patient`: events a patient, the rate of each transition, and how each column changes from row
        to row, in both tables. `trajectories`, `transition_curves` and `counts` hold what the plots show.
    impossible_histories : pandas.DataFrame
        With `patient`: the synthetic patients with each kind of fault.
    linked : pandas.DataFrame
        For each linked table: rows a patient, rates in 1,000 units of follow-up, values and correlations,
        with their `gap`. `linked_rules` is as `rules`, for those tables.
    """

    measures: dict[str, Measure]
    findings: list[Concern]
    notes: list[str]
    hazard_ratios: pd.DataFrame
    prediction: pd.DataFrame
    comparison: "Comparison"
    seed: int
    conclusions: list[Answer]
    analyses: pd.DataFrame
    revealed: pd.DataFrame
    statements: list[Statement]
    rules: pd.DataFrame
    endpoints: pd.DataFrame = field(default_factory=pd.DataFrame)
    endpoint_ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    endpoint_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    histories: pd.DataFrame = field(default_factory=pd.DataFrame)
    impossible_histories: pd.DataFrame = field(default_factory=pd.DataFrame)
    trajectories: pd.DataFrame = field(default_factory=pd.DataFrame)
    transition_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    counts: pd.DataFrame = field(default_factory=pd.DataFrame)
    date: datetime.date = field(default_factory=datetime.date.today)
    unseen: pd.DataFrame = field(default_factory=pd.DataFrame)
    table_one: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranges: pd.DataFrame = field(default_factory=pd.DataFrame)
    model_analyses: pd.DataFrame = field(default_factory=pd.DataFrame)
    linked: pd.DataFrame = field(default_factory=pd.DataFrame)
    linked_rules: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def answers(self) -> pd.DataFrame:
        table = pd.DataFrame(self.conclusions).set_index("question").rename(columns={"reasons": "reason"})
        return table.assign(reason=table.reason.map(" ".join))

    @property
    def metrics(self) -> dict[str, float]:
        return {name: float(measure.value) for name, measure in self.measures.items()}

    @property
    def figures(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.measures.values()), pd.Index(list(self.measures), name="figure"))

    @property
    def warnings(self) -> list[str]:
        return [f"{finding.topic.capitalize()}: {finding.sentence}" for finding in self.findings]

    @property
    def copies_patients(self) -> bool:
        return any(finding.is_copy for finding in self.findings)

    def plot(self, name: str = "survival") -> "Figure":
        """One of survival, hazard_ratios, times, margins, correlations, embedding and distances.

        With further endpoints there is also endpoints. With `patient`, trajectories, events and transitions
        take the place of times, embedding and distances.
        """
        return self._gallery.draw(name)

    def html(self) -> str:
        """The report as one self-contained page."""
        gallery = self._gallery
        try:
            from survdiff.evaluation.report import render
        except ModuleNotFoundError as error:
            raise missing_extra("evaluation", error) from error
        return render(self, gallery)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report."""
        write_atomically(path, self.html().encode())

    def __repr__(self) -> str:
        lines = []
        for each in self.conclusions:
            points = [*each.reasons, f"Next: {each.next_step}"]
            lines += [f"{each.question} {each.answer}", *map(_bullet, points), ""]
        lines.append("synthetic     fresh")
        lines += [
            f"{m.value:9.3g} {m.fresh_sample:9.3g}  {MEANINGS[name]} [{name}]"
            for name, m in self.measures.items()
        ]
        if len(self.endpoints):
            lines += ["", self.endpoints.round(3).to_string()]
        if len(self.histories):
            lines += [
                "",
                self.histories[["real", "synthetic", "error"]].to_string(float_format="{:.3g}".format),
            ]
        return "\n".join([*lines, "", "Notes:", *map(_bullet, self.notes)])

    @cached_property
    def _gallery(self) -> "Gallery":
        from survdiff.evaluation.history_plots import HistoryGallery
        from survdiff.evaluation.plots import Gallery

        if self.comparison.from_histories:
            return HistoryGallery(
                self.comparison,
                self.hazard_ratios,
                self.seed,
                means=self.trajectories,
                hazards=self.transition_curves,
                counts=self.counts,
            )
        return Gallery(self.comparison, self.hazard_ratios, self.seed, self.endpoint_curves)


def _bullet(sentence: str) -> str:
    return textwrap.fill(sentence, 100, initial_indent="* ", subsequent_indent="  ")
