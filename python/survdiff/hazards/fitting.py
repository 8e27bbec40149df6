"""Fit the hazards: a plain Cox backbone for each way of leaving, and the further terms that it needs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.findings.variables import Variable, other_scales
from survdiff.hazards.basis import Basis, backbone, smooth_values, standardised
from survdiff.hazards.flexibility import FEWEST_EXPECTED, Proposal, shortlisted, supported, training_residuals
from survdiff.hazards.inputs import Inputs
from survdiff.hazards.regression import PRIOR_SPREADS, Regression, Spells
from survdiff.hazards.stage import HazardPlan, HazardStage, earlier_columns, exits_of
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.progress import Report
from survdiff.runtime.tensors import constant, tensor
from survdiff.survival.risk_sets import IntervalRisks

ROUNDS = 3  # of the search; the later ones find products with what the earlier ones added
MOST_SEARCHED = 48  # inputs; in a wider table, those with the clearest effects
MOST_SPELL_VALUES = 2**26  # rows times inputs and intervals; a longer cohort is sampled
EVENTS_PER_CUT = 25  # so that a large cohort can place a threshold finely


def fit_hazards(
    schema: Schema,
    plan: HazardPlan,
    values: np.ndarray,
    settings: Settings,
    device: torch.device,
    rng: np.random.Generator,
    report: Report,
) -> tuple[HazardStage, float]:
    """The stage, and minus the mean log likelihood of a patient."""
    earlier, clock = earlier_columns(schema, plan), plan.clock
    search = _Search(schema, earlier, settings)
    most = MOST_SPELL_VALUES // (2 * (search.first_variable + len(search.variables) + len(clock.edges)))
    values = values[rng.permutation(len(values))[:most]]
    duration, way = exits_of(schema, plan, values)
    interval, reading = clock.read(duration, way, schema.columns[schema.outcome.time].precision.step, rng)
    waves, period_of = _waves(len(clock.edges) - 1, settings.hazard_waves)
    patient, period, person_time = _by_period(
        *(tensor(each, device) for each in (reading, clock.edges, period_of, interval))
    )
    search.begin(tensor(values, device), patient, tensor(waves, device)[:, period])

    last = tensor(interval, device)[patient] == torch.arange(len(period_of), device=device)[:, None]
    last &= tensor(period_of, device)[:, None] == period
    fits = []
    for number, possible in enumerate(tensor(clock.possible, device)):
        failures = (last & (tensor(way, device)[patient] == number)).float()
        fits.append(
            search.fit(
                Spells(
                    patient, period, IntervalRisks(person_time * possible[:, None], failures), search.tokens
                )
            )
        )
        report(number + 1, len(clock.possible))

    stage = HazardStage(schema, replace(plan, basis=search.basis(fits)), settings, torch.Generator())
    network, loss = stage.network.to(device).requires_grad_(False), 0.0
    network.waves.copy_(tensor(waves[:, period_of]))
    for number, (regression, terms) in enumerate(fits):
        model = regression.model()
        loss -= float(
            model.log_likelihood() + torch.xlogy(model.events, model.events).sum() - model.events.sum()
        )
        root = torch.linalg.cholesky(regression.information(model) + regression.precisions.diag())
        noise = constant(rng.normal(size=(len(root), 1)) * perturbation_in_errors(len(values)), root)
        regression.coefficients += torch.linalg.solve_triangular(root.T, noise, upper=True)[:, 0]
        model, first = regression.model(), number * len(waves)
        # Half an event more, at the interval's mean risk, so that none is impossible by chance.
        followed = regression.spells.risks.person_time.sum(1).clamp(min=1e-9)
        network.baseline[number] = ((model.events + 0.5) / (followed + 0.5) * followed / model.totals).log()
        inputs, outputs = [search.position(term) for term in terms], [first + term.wave for term in terms]
        network.linear[constant(inputs, root, torch.long), constant(outputs, root, torch.long)] = (
            regression.coefficients.float()
        )
        network.embedding[:, first] = regression.levels
    return stage, loss / len(values)


def _waves(intervals: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """By period: a constant, a trend, and a step at each change. Also each interval's period."""
    periods = min(max(count - 1, 1), intervals)
    waves, place = np.zeros((count + 1, periods), np.float32), np.arange(periods)
    waves[0], waves[1] = 1, (place - place.mean()) / max(place.std(), 1)
    waves[2 : periods + 1] = 2 * (place >= place[1:, None]) - 1
    return waves[:count], np.arange(intervals) * periods // intervals


def _by_period(
    reading: Tensor, edges: Tensor, period_of: Tensor, interval: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A row for each period that a patient reaches: the patient, the period, and the time by interval."""
    at_risk = (reading.minimum(edges[1:, None]) - edges[:-1, None]).clamp(min=0).float()
    reached = torch.maximum(torch.searchsorted(edges[1:-1], reading), interval)
    patient, period = (
        (torch.arange(int(period_of[-1]) + 1, device=edges.device) <= period_of[reached, None]).nonzero().T
    )
    return patient, period, at_risk[:, patient] * (period_of[:, None] == period)


class Fit(NamedTuple):
    regression: Regression
    terms: list[Proposal]


class _Search:
    """Holds every input that some way of leaving uses. Each is a variable, or a product of two inputs."""

    def __init__(self, schema: Schema, columns: list[int], settings: Settings) -> None:
        self.schema, self.settings, self.variables = schema, settings, backbone(schema, columns)
        self.levels = Inputs(schema, columns, settings, Basis([], [], [], []))
        self.first_variable = self.levels.features
        self.recipes: list[Variable | tuple[int, int] | None] = [
            *[None] * self.first_variable,
            *self.variables,
        ]
        self.plain, self.positions = len(self.recipes), dict[int, int]()

    def begin(self, values: Tensor, patient: Tensor, waves: Tensor) -> None:
        self.values, self.patient, self.waves = values, patient, waves
        indicators, tokens = self.levels(values)
        self.tokens = tokens.T[:, patient]
        self.inputs = torch.cat([indicators.T[:, patient], self._standard(self.variables)])

    def fit(self, spells: Spells) -> Fit:
        variances = self.values.new_full((self.plain,), PRIOR_SPREADS[3] ** 2)
        regression = Regression(self.inputs[: self.plain], spells, self.levels.tokens, variances).fit()
        terms, room = [Proposal(k) for k in range(self.plain)], self.settings.hazard_width
        if not terms:
            return Fit(regression, terms)
        variances.fill_(regression.best_prior())
        for _ in range(ROUNDS):
            found = self._further_terms(regression.fit(), terms, self.plain + room - len(terms))
            if not found:
                return Fit(regression, terms)
            terms += found
            regression.x = torch.cat(
                [regression.x, torch.stack([term.at(self.inputs, self.waves) for term in found])]
            )
            regression.coefficients = torch.cat([regression.coefficients, variances.new_zeros(len(found))])
            regression.variances = torch.cat(
                [regression.variances, variances.new_full((len(found),), 1 / self.settings.hazard_penalty)]
            )
        return Fit(regression.fit(), terms)

    def _further_terms(self, regression: Regression, terms: list[Proposal], room: int) -> list[Proposal]:
        residuals, expected = training_residuals(regression)
        if room <= 0 or expected.sum() < 4 * FEWEST_EXPECTED:
            return []
        steady = [k for k, term in enumerate(terms) if term.wave == 0]
        strength = (regression.coefficients.abs() * (regression.x.square() @ expected).sqrt())[steady]
        searched = [
            terms[steady[k]].first for k in strength.argsort(descending=True)[:MOST_SEARCHED].tolist()
        ]
        x, scales = self.inputs[searched], self._other_scales(searched, residuals, expected)
        other, everywhere = self._standard(scales), expected.new_ones(())
        # The square of an indicator is that indicator again.
        pairs = (
            expected.new_ones(len(x), len(x)).triu()
            - constant([k < self.first_variable for k in searched], x, x.dtype).diag()
        )
        kinds = zip(
            shortlisted(x, x, residuals, expected, pairs),
            shortlisted(x, self.waves[1:], residuals, expected, everywhere),
            shortlisted(other, self.waves[:1], residuals, expected, everywhere),
            strict=True,
        )
        start = len(self.inputs)
        by_fold = [
            [Proposal(searched[a], searched[b]) for a, b in products]
            + [Proposal(searched[a], None, 1 + wave) for a, wave in changes]
            + [Proposal(start + a) for a, _ in curves]
            for products, changes, curves in kinds
        ]
        offered = list(dict.fromkeys(term for own in by_fold for term in own if term not in terms))
        if not offered:
            return []
        inputs = torch.cat([self.inputs, other])
        columns = torch.stack([term.at(inputs, self.waves) for term in offered])
        lists = [[offered.index(term) for term in own if term not in terms] for own in by_fold]
        found = []
        for k in supported(regression, columns, lists, self.settings.hazard_penalty, room):
            first, second, _ = term = offered[k]
            if second is not None or first >= start:
                term = Proposal(
                    self._remember(scales[first - start] if second is None else (first, second), columns[k])
                )
            found.append(term)
        return found

    def _other_scales(self, searched: list[int], residuals: Tensor, expected: Tensor) -> list[Variable]:
        """For each number: other scales, hinges, and the threshold that each fold likes best."""
        found: list[Variable] = []
        for variable in (self.recipes[k] for k in searched if self.first_variable <= k < self.plain):
            assert isinstance(variable, Variable)
            smooth, column = (
                smooth_values(self.schema, variable.column),
                self.values[self.patient, variable.column],
            )
            cuts = np.unique(smooth[:: max(round(EVENTS_PER_CUT * len(smooth) / float(expected.sum())), 1)])[
                :-1
            ]
            found += [each for each in other_scales(variable.column, smooth) if each != variable]
            if len(cuts):
                band = torch.searchsorted(constant(cuts, column), column).masked_fill(
                    column.isnan(), len(cuts) + 1
                )
                parts = torch.cat([residuals, expected[None]])
                below = (
                    parts.new_zeros(len(parts), len(cuts) + 2)
                    .scatter_add_(1, band.expand_as(parts), parts)
                    .cumsum(1)
                )
                variances = (below[-1, :-2] * (1 - below[-1, :-2] / below[-1, -2])).clamp(min=FEWEST_EXPECTED)
                best = (below[:-1, :-2].square() / variances).argmax(1).unique().tolist()
                found += [Variable("above", variable.column, [float(cuts[k])]) for k in best]
        return found

    def _standard(self, variables: list[Variable]) -> Tensor:
        basis = Basis(variables, *standardised(variables, self.schema), [])
        return basis(self.values, self.values.new_empty(0, len(self.values)).float())[:, self.patient]

    def _remember(self, recipe: Variable | tuple[int, int], column: Tensor) -> int:
        if recipe not in self.recipes:
            self.recipes.append(recipe)
            self.inputs = torch.cat([self.inputs, column[None]])
        return self.recipes.index(recipe)

    def basis(self, fits: list[Fit]) -> Basis:
        """Its products come last, so the inputs get new positions."""
        order = sorted(range(len(self.recipes)), key=lambda k: isinstance(self.recipes[k], tuple))
        self.positions = {k: position for position, k in enumerate(order)}
        variables = [each for each in self.recipes if isinstance(each, Variable)]
        products = [
            (self.positions[each[0]], self.positions[each[1]])
            for each in self.recipes
            if isinstance(each, tuple)
        ]
        return Basis(variables, *standardised(variables, self.schema), products)

    def position(self, term: Proposal) -> int:
        return self.positions[term.first]
