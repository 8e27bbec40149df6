"""One way of leaving as a penalised Cox model with a constant baseline in each interval.

A patient has a row for each period of follow-up, so an effect that changes with time is one more covariate.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from survdiff.survival.cox import Cox
from survdiff.survival.risk_sets import IntervalRisks

FOLDS = 5  # as is usual; more would cost more and choose the same
MOST_STEPS, MOST_HALVINGS = 25, 8  # of Newton's method, which as a rule needs five steps and no halving
PRIOR_SPREADS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)  # tried for a log hazard ratio per standard deviation
LEVEL_EFFECT = 0.25  # the prior standard deviation for one level among many, such as a hospital
MOST_CURVATURE_PRODUCTS = 2**32  # rows times squared covariates. Beyond, the information is from some rows
LARGEST_LOG_RISK = 20.0  # keeps sums of risks finite in single precision
WIDEST_PRIOR = 3.0  # a standard deviation, which keeps a separated fit finite


@dataclass(frozen=True)
class Spells:
    """Rows in random order, so that the first of them are a sample."""

    patient: Tensor
    period: Tensor
    risks: IntervalRisks
    tokens: Tensor  # (columns of many levels, rows)

    @property
    def folds(self) -> Tensor:
        """(folds, rows): 1 where the row's patient is held out."""
        return (self.patient % FOLDS == torch.arange(FOLDS, device=self.patient.device)[:, None]).float()


class Regression:
    def __init__(self, x: Tensor, spells: Spells, levels: int, variances: Tensor) -> None:
        """`x` is (covariates, rows), and `variances` are those of the coefficients' priors."""
        self.x, self.spells, self.variances = x, spells, variances
        self.coefficients, self.levels = torch.zeros_like(variances), x.new_zeros(levels)

    def model(self, rows: slice = slice(None)) -> Cox:
        x, risks = self.x[:, rows], self.spells.risks
        log_risk = self.coefficients.float() @ x + self.levels[self.spells.tokens[:, rows]].sum(0)
        own = IntervalRisks(risks.person_time[:, rows], risks.failures[:, rows])
        return Cox(x, own, log_risk.clamp_(-LARGEST_LOG_RISK, LARGEST_LOG_RISK).exp_())

    @property
    def precisions(self) -> Tensor:
        """The prior has long tails, so a clear effect is hardly shrunk. This is its step of EM."""
        return 1 / (self.variances + self.coefficients.square().clamp(max=WIDEST_PRIOR**2))

    def information(self, model: Cox) -> Tensor:
        rows, affordable = self.x.shape[1], MOST_CURVATURE_PRODUCTS // max(len(self.x), 1) ** 2
        if rows <= (affordable := max(affordable, 10 * len(self.x))):
            return model.information().double()
        # Too little curvature for a rare level would throw its coefficient far.
        some = self.model(slice(affordable)).information().double() * rows / affordable
        return (
            some
            + ((self.x.square() @ model.expected - model.means.square() @ model.events) - some.diag())
            .abs()
            .diag()
        )

    def fit(self) -> "Regression":
        model = self.model()
        for _ in range(MOST_STEPS):
            model, precisions, start = self._after_levels(model), self.precisions, self.coefficients
            gradient = model.score() - precisions * start
            step = torch.linalg.solve(self.information(model) + precisions.diag(), gradient)
            before, promised = _penalised(model, start, precisions), float(step @ gradient)
            # A few rows far out on a covariate can make a full step overshoot.
            for halvings in range(MOST_HALVINGS):
                self.coefficients = start + step / 2**halvings
                model = self.model()
                if promised < 1 or _penalised(model, self.coefficients, precisions) > before:
                    break
            if promised < 0.02 or halvings == MOST_HALVINGS - 1:
                break
        return self

    def _after_levels(self, model: Cox) -> Cox:
        """One Newton step for each column's levels."""
        for tokens in self.spells.tokens:
            observed, expected = (
                torch.zeros_like(self.levels).index_add_(0, tokens, each)
                for each in (model.sets.event, model.expected)
            )
            step = (observed - expected - self.levels / LEVEL_EFFECT**2) / (expected + LEVEL_EFFECT**-2)
            self.levels += step.clamp(-1, 1) * (expected > 0)
            model = self.model()
        return model

    def best_prior(self) -> float:
        """The variance with the highest cross-validated likelihood, in its quadratic approximation here."""
        model = self.model()
        sizes, axes = torch.linalg.eigh(self.information(model))
        held_out = (self.spells.folds @ model.residuals().T).double() @ axes
        # In these axes each coefficient is a problem of its own.
        held_out, sizes = (
            held_out + sizes.clamp(min=0) / FOLDS * (self.coefficients @ axes),
            sizes.clamp(min=0) / FOLDS,
        )

        def gain(spread: float) -> float:
            trained = (held_out.sum(0) - held_out) / ((FOLDS - 1) * sizes + spread**-2)
            return float((trained * held_out - sizes * trained**2 / 2).sum())

        return max(PRIOR_SPREADS, key=gain) ** 2


def _penalised(model: Cox, coefficients: Tensor, precisions: Tensor) -> float:
    return float(model.log_likelihood() - precisions @ coefficients.square() / 2)
