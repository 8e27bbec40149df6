"""Standard errors of a Cox model that hold when the model is wrong (Lin and Wei 1989)."""

from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.runtime.tensors import Array, takes_arrays
from survdiff.survival.cox import Cox, relative_risk
from survdiff.survival.risk_sets import RiskSets

MOST_LEVERAGE = 0.9  # so that no patient's influence is enlarged more than tenfold


@takes_arrays
def robust_errors(
    x: Tensor,
    sets: RiskSets,
    coefficients: Tensor,
    covariance: Tensor,
    cohort: Cohort,
    cluster: Tensor | None = None,
) -> tuple[Array, Array]:
    """The sandwich estimate from score residuals, and the same enlarged for leverage, near the jackknife's.

    The residuals of each patient's rows are summed, as under `cluster(id)`, and then those of each cluster.
    """
    model = Cox(x, sets, relative_risk(x, coefficients))
    deviations = x * model.expected - model.risk * sets.while_at_risk(model.hazard * model.means)
    leverage = (covariance @ deviations * deviations).sum(0) / model.expected.clamp(min=1e-100)
    influence, leverage = cohort.totals(covariance @ model.residuals()), cohort.totals(leverage)
    if cluster is not None:
        influence, leverage = (
            each.new_zeros(*each.shape[:-1], int(cluster.max()) + 1).index_add_(-1, cluster, each)
            for each in (influence, leverage)
        )
    return influence.norm(dim=1), (influence / (1 - leverage.clamp(0, MOST_LEVERAGE))).norm(dim=1)
