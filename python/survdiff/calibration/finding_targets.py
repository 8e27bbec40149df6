"""Analyses that nobody named, as targets: each one's mean influence must be the real patients'."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from survdiff.calibration.sample import Sample
from survdiff.calibration.selection import worth_matching
from survdiff.calibration.targets import MEAN_RIDGE, Features, MeanTarget, Target, mean_of
from survdiff.cohort.views import View, Viewed
from survdiff.columns.codecs import Codec
from survdiff.findings.analyses import Analysis
from survdiff.findings.estimating import Batch, Influence, batches, estimate_batch, influence_of, narrowed
from survdiff.findings.influence import event_grid
from survdiff.findings.screening import STANDS_OUT, shortlist
from survdiff.findings.variables import Variable, choose_variables
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.tensors import on_host
from survdiff.survival.terms import Factor, Term

MOST_EXAMINED = 1000  # analyses of the main outcome; the cost of choosing grows with their square
OTHER_SHARE = 0.25  # of that number, for each other endpoint, transition or reason for censoring
# How much each family's squared gaps count, however many they are: roughly, how often studies report them.
IMPORTANCE = {
    "crude": 3.0, "adjusted": 2.0, "association": 0.7, "period": 1.5, "subgroup": 1.0, "interaction": 1.5,
    "curve": 0.2, "censoring": 0.2,
}  # fmt: skip
FINDING_IMPORTANCE = 4.0  # times that, for an analysis that stands out in either table
LISTED_IMPORTANCE = 8.0  # more, for one that the summary lists; an association gets a third of that
LARGEST_PULL = 2.0  # in standard errors. What one patient does beyond that is not followed, which hides them
SPREAD_PATIENTS = 2048  # enough for the spread of an influence, and for noise with its correlations
MOST_PRODUCTS = 8  # more would crowd a small cohort's model


class Screen(NamedTuple):
    """Where findings are looked for."""

    view: View
    columns: list[int]
    suffix: str = ""  # of their names
    main: bool = False  # whether censoring and associations are looked at too


@dataclass(frozen=True)
class Examined:
    """Analyses of one kind in one view. A feature of the target is each one's influence."""

    screen: Screen
    batch: Batch
    influence: Influence
    target: MeanTarget
    z: np.ndarray  # in the real cohort
    importance: np.ndarray
    clustering: np.ndarray  # how much a patient's several rows widen each standard error

    def select(self, chosen: np.ndarray) -> "Examined":
        influence, target = narrowed(self.influence, chosen), self.target
        target = MeanTarget(
            _in(self.screen, influence), target.means[chosen], target.units[chosen][:, chosen], target.ridge
        )
        return Examined(
            self.screen,
            self.batch.select(chosen),
            influence,
            target,
            self.z[chosen],
            self.importance[chosen],
            self.clustering[chosen],
        )


def examine(
    screens: list[Screen], codecs: list[Codec], sample: Sample, rng: np.random.Generator
) -> tuple[list[Examined], int]:
    """Also the number of findings that were left out, on which the generator agreed best."""
    examined, unexamined = [], 0
    for number, screen in enumerate(screens):
        real, drawn = (screen.view.of(each).rows for each in (sample.real_arrays, sample.reference_arrays))
        if not (screen.columns and len(real) and len(drawn)):
            continue
        outcome, most = screen.view.outcome, round(MOST_EXAMINED * (OTHER_SHARE if number else 1))
        variables = choose_variables(codecs, screen.columns, real, drawn, every_scale=True)
        drawn = drawn[: max(10 * len(real), 5000)]
        listed, left_out = shortlist(
            variables, outcome, real, drawn, most, any_size=True, of_events_only=not screen.main
        )
        rows, unexamined = screen.view.of(sample.real).rows, unexamined + left_out
        sizes = Counter(each.family for each in listed)
        for batch in batches(variables, listed):
            grid = event_grid(outcome.follow_up(drawn), batch.analyses[0].cause)
            fit = estimate_batch(batch, outcome, rows, grid)
            noise = rng.normal(size=fit.coefficients.shape) * perturbation_in_errors(len(sample.real))
            coefficients = fit.coefficients + noise * fit.std_errors[:, None]
            influence, _ = influence_of(
                batch, outcome, coefficients, screen.view.of(sample.reference).rows, grid
            )
            influence = replace(influence, largest=LARGEST_PULL * len(rows) ** 0.5)
            features, by_rows = (
                _in(screen, influence),
                np.full(influence.size, np.sqrt(len(rows) / len(sample.real))),
            )
            # A patient's rows are no independent evidence, so there the standard errors are robust ones.
            spreads = (
                by_rows
                if screen.view.timeline is None
                else by_rows.clip(on_host(_some(features, sample).std(1)))
            )
            target = MeanTarget(features, mean_of(features, sample.real), np.diag(1 / spreads), MEAN_RIDGE)
            z, drawn_z = fit.z * by_rows / spreads, np.array([listed[each] for each in batch.originals])
            importance = np.array(
                [
                    IMPORTANCE[each.family] * most / (sizes[each.family] + len(screen.columns))
                    for each in batch.analyses
                ]
            )
            importance /= sum(IMPORTANCE.values())
            # Also where only the generator shows an effect, or effects would be pushed up and never down.
            importance[np.maximum(np.abs(z), np.abs(drawn_z)) > STANDS_OUT] *= FINDING_IMPORTANCE
            examined.append(Examined(screen, batch, influence, target, z, importance, spreads / by_rows))
    return examined, unexamined


def finding_targets(
    examined: list[Examined],
    listed: list[np.ndarray],
    settled: list[Target],
    sample: Sample,
    rng: np.random.Generator,
) -> list[Target]:
    """Those that are worth matching beside the settled targets. The summary names the `listed` ones."""
    if not examined:
        return []
    importance = np.concatenate(
        [
            each.importance + LISTED_IMPORTANCE * own / (1 + 2 * (not each.batch.is_cox))
            for each, own in zip(examined, listed, strict=True)
        ]
    )
    worth = worth_matching(settled, [each.target for each in examined], importance, sample)
    parts = np.split(worth, np.cumsum([len(each.z) for each in examined])[:-1])
    targets = [
        each.select(chosen).target for each, chosen in zip(examined, parts, strict=True) if chosen.any()
    ]
    # Perturb as a few more patients would, so that findings which overlap stay in step.
    rows, patients = min(SPREAD_PATIENTS, len(sample.reference)), len(sample.real)
    noise = rng.normal(size=rows) * perturbation_in_errors(patients) / np.sqrt(patients * rows)
    return [
        replace(each, means=each.means + on_host(_some(each.features, sample)) @ (noise - noise.mean()))
        for each in targets
    ]


def clearest_products(examined: list[Examined]) -> list[Term]:
    """The main outcome's interactions and curves, as terms of a Cox model."""
    found = {
        term: abs(z)
        for each in examined
        for analysis, z in zip(each.batch.analyses, each.z.tolist(), strict=True)
        if each.screen.main and abs(z) > STANDS_OUT and (term := _as_term(analysis, each.batch.variables))
    }
    return sorted(found, key=lambda term: -found[term])[:MOST_PRODUCTS]


def _in(screen: Screen, influence: Influence) -> Features:
    return influence if screen.main else Viewed(screen.view, influence)


def _some(features: Features, sample: Sample) -> Tensor:
    return features.by_patient(sample.reference.of(slice(SPREAD_PATIENTS)))


def _as_term(analysis: Analysis, variables: list[Variable]) -> Term | None:
    if analysis.family not in ("curve", "interaction"):
        return None
    factors, is_curve = [], analysis.family == "curve"
    for variable in (variables[analysis.first], variables[analysis.second])[: 2 - is_curve]:
        if variable.kind == "level":
            factors.append(Factor("level", variable.column, variable.knots[0]))
        elif variable.kind == "value":
            factors.append(Factor("power", variable.column, 1 + is_curve))
        else:
            return None
    return Term(str(factors), tuple(factors))
