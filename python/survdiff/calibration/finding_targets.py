"""The cohort's findings as targets: each one's mean influence must be the real patients'."""

from dataclasses import dataclass

import numpy as np
import torch

from survdiff.calibration.sample import Sample
from survdiff.calibration.targets import MEAN_RIDGE, MeanTarget, mean_of
from survdiff.encoding.schema import Schema
from survdiff.findings.analyses import Analysis
from survdiff.findings.estimating import batches, estimate_batch, influence_of
from survdiff.findings.screening import ROUGHNESS, STANDS_OUT, shortlist
from survdiff.findings.variables import Variable, choose_variables
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import (
    on_host,
)
from survdiff.survival.terms import Factor, Term

MOST_FINDINGS = 700  # each is worked out for every candidate row
# Matching d figures of n patients lets the best membership test reach an AUC of Φ(√(d / 2n)).
FIGURES_PER_PATIENT = 0.25
SPECTRUM_ROWS = 3000  # several times the findings, which shows how they overlap
MOST_PRODUCTS = 8  # more would crowd a small cohort's model


@dataclass(frozen=True)
class Findings:
    targets: list[MeanTarget]
    names: list[str]
    z: np.ndarray  # in the real cohort
    unexamined: int  # those beyond `MOST_FINDINGS`, on which the generator agreed best
    products: list[Term]  # the clearest interactions and curves, as terms of a Cox model


def finding_targets(schema: Schema, columns: list[int], sample: Sample, rng: np.random.Generator) -> Findings:
    codecs, outcome, patients = schema.frame.codecs, schema.outcome, len(sample.real)
    real, reference = sample.real_arrays.patients, sample.reference_arrays.patients
    variables = choose_variables(codecs, columns, real, reference)
    listed, unexamined = shortlist(
        variables, outcome, real, reference[: max(10 * patients, 5000)], MOST_FINDINGS
    )
    perturbation, features, means, names, scores = perturbation_in_errors(patients), [], [], [], []
    products: dict[Term, float] = {}
    for batch, fit in in_order(
        lambda b: (b, estimate_batch(b, outcome, sample.real.patients)), batches(variables, listed)
    ):
        for analysis, z in zip(batch.analyses, np.abs(fit.z).tolist(), strict=True):
            if z > STANDS_OUT - ROUGHNESS and (term := _as_term(analysis, batch.variables)):
                products[term] = z
        # Also where only the generator shows an effect, or effects would be pushed up and never down.
        chosen = np.maximum(np.abs(fit.z), np.abs([listed[each] for each in batch.originals])) > STANDS_OUT
        if not chosen.any():
            continue
        batch = batch.select(chosen)
        coefficients = fit.coefficients[chosen]
        coefficients += rng.normal(size=coefficients.shape) * perturbation * fit.std_errors[chosen, None]
        influence, _ = influence_of(batch, outcome, coefficients, sample.reference.patients)
        features.append(influence)
        means.append(mean_of(influence, sample.real))
        names += [analysis.name(batch.variables, codecs, outcome) for analysis in batch.analyses]
        scores += fit.z[chosen].tolist()

    if not features:
        return Findings([], [], np.empty(0), unexamined, [])
    some = on_host(torch.cat([each(sample.reference.patients[:SPECTRUM_ROWS]) for each in features]))
    some -= some.mean(1, keepdims=True)
    # Perturb as a few more patients would, so that findings which overlap stay in step.
    noise = some @ rng.normal(size=some.shape[1]) * perturbation / np.sqrt(patients * some.shape[1])
    ridge = _ridge(np.linalg.eigvalsh(some @ some.T / some.shape[1]).clip(0), FIGURES_PER_PATIENT * patients)
    noises = np.split(noise, np.cumsum([each.size for each in features]))
    targets = [
        MeanTarget(each, mean + own, np.eye(each.size), ridge)
        for each, mean, own in zip(features, means, noises, strict=False)
    ]
    clearest = sorted(products, key=lambda term: -products[term])[:MOST_PRODUCTS]
    return Findings(targets, names, np.array(scores), unexamined, clearest)


def _as_term(analysis: Analysis, variables: list[Variable]) -> Term | None:
    if analysis.family not in ("curve", "interaction"):
        return None
    factors = []
    for variable in (variables[analysis.first], variables[analysis.second])[
        : 1 + (analysis.family != "curve")
    ]:
        if variable.kind == "level":
            factors.append(Factor("level", variable.column, variable.knots[0]))
        elif variable.kind == "value":
            factors.append(Factor("power", variable.column, 1 + (analysis.family == "curve")))
        else:
            return None
    return Term(str(factors), tuple(factors))


def _ridge(variances: np.ndarray, most_figures: float) -> float:
    """The least under which the findings amount to no more than so many independent figures."""
    ridge = MEAN_RIDGE
    while np.sum(variances / (variances + ridge)) > most_figures:
        ridge *= 1.25
    return ridge
