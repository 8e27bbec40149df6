"""Measure the real clusters, and tune the copula until drawn ones measure the same."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from survdiff.clusters import structure
from survdiff.clusters.drawing import ClusterSource, Draw
from survdiff.clusters.matching import matched, whitening
from survdiff.clusters.plan import ClusterPlan
from survdiff.clusters.scores import RISK, Scores, Trait, intraclass, normal_scores
from survdiff.clusters.sizes import learn_sizes
from survdiff.columns.scalars import from_json
from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbation_in_errors
from survdiff.sampling.given import Given

MOST_TRAITS = 8  # with more scores, matching comes close in none
CLEAR = 2.0  # standard errors, from which a covariate is taken to cluster
MOST_LEVELS = 8  # of one column, the commonest
EVENTS_A_TRAIT, MOST_ADJUSTED = 5, 60  # with more covariates, the frailty model fits noise or takes long
TUNING_PATIENTS, MOST_TUNING_PATIENTS = 8000, 40_000  # bound the noise and the time
TUNING_CLUSTERS = 100  # fewer would leave the tuning noisier than the real figures
MOST_COPIES = 8  # each costs a frailty model in every round
FULL_STEPS, DAMPED_STEPS, CHECKS = 4, 12, 4  # rounds that approach the aim, average noise out, and measure
SHORTFALL = 0.1  # a smaller gap in a correlation or a variance is worth no warning


def learn_plan(
    schema: Schema,
    rows: np.ndarray,
    cluster: np.ndarray,
    name: Hashable,
    covariates: list[int],
    rng: np.random.Generator,
) -> ClusterPlan:
    """Untuned. `covariates` are the columns that are known before the outcome."""
    frame, outcome, sizes = schema.frame, schema.outcome, np.bincount(cluster)
    others = [j for j in range(len(frame.codecs)) if j not in (outcome.time, outcome.event)]
    constant = structure.constant_columns(rows, cluster, others)
    patterns = structure.patterns(rows, cluster, [j for j in covariates if j not in constant])
    fixed = {*constant, *(j for pattern in patterns for j in pattern.columns)}
    traits = [trait for j in covariates for trait in _traits(schema, rows, j)]
    pairs = float(sizes @ (sizes - 1) / 2)
    strength = {
        trait: abs(intraclass(normal_scores(trait.of(rows))[:, None], cluster).item()) * np.sqrt(pairs)
        for trait in traits
        if trait.column not in fixed
    }
    clear = sorted((trait for trait in strength if strength[trait] > CLEAR), key=lambda t: -strength[t])
    adjusted = _adjusted([each for each in traits if each.column != outcome.entry], schema, rows)
    scores = Scores(clear[:MOST_TRAITS], adjusted)
    identifier = [from_json(each.json_name) for each in frame.identifiers].index(name)
    none = np.zeros((len(scores.traits) + 2,) * 2).tolist()
    return ClusterPlan(
        identifier, learn_sizes(sizes, rng), constant, patterns, scores, none, none[0], none[0]
    )


def tuned(
    plan: ClusterPlan,
    schema: Schema,
    rows: np.ndarray,
    cluster: np.ndarray,
    draw: Draw,
    rng: np.random.Generator,
) -> ClusterPlan:
    """By stochastic approximation: one pool of patients is matched again and again."""
    sizes, outcome = np.bincount(cluster), schema.outcome
    if (count := np.count_nonzero(sizes > 1)) < SMALLEST_GROUP:
        return plan
    aim = plan.scores.likeness(rows, outcome, cluster)
    spread = np.sqrt(np.abs(aim.diagonal()) + 1 / sizes[sizes > 1].mean())
    spread /= plan.scores.clusters_behind(rows, outcome, cluster).clip(SMALLEST_GROUP) ** 0.25
    errors, noise = np.outer(spread, spread), rng.normal(size=aim.shape)
    aim += (noise + noise.T) / np.sqrt(2) * errors * perturbation_in_errors(int(count))
    variance, aim = max(aim[RISK, RISK], 0), aim.clip(-1, 1)
    aim[RISK, RISK] = variance

    patients = int(np.clip(TUNING_CLUSTERS * plan.sizes.mean, TUNING_PATIENTS, MOST_TUNING_PATIENTS))
    source, given = ClusterSource(plan, draw, rng), Given(schema, patients, {}, {})
    # From few clusters a variance comes out too small. Studies of the cohort's size share that bias.
    copies = int(np.clip(patients // len(rows), 1, MOST_COPIES))
    copy = np.arange(patients) * copies // patients
    places = source.layout(given, None, copy)
    pool = source.pool(given, None, places, 1)

    def measured(correlation: np.ndarray) -> np.ndarray:
        chosen = matched(scores, correlation, pool.cluster, pool.kind, rng)[:patients]
        studies = [(pool.rows[chosen[copy == k]], places[copy == k]) for k in range(copies)]
        return np.mean([plan.scores.likeness(each, outcome, own - own.min()) for each, own in studies], 0)

    scores = plan.scores.latent(pool.rows, outcome, np.inf, rng)
    correlation, white = np.zeros_like(aim), whitening(scores)
    for step in range(FULL_STEPS + DAMPED_STEPS):
        gap = _bounded(aim) - _bounded(measured(correlation))
        correlation = _possible(correlation + gap * min(1.25, 2 / max(step - FULL_STEPS + 2, 1)), white)
    drawn = np.mean([measured(correlation) for _ in range(CHECKS)], 0).diagonal()
    real, drawn = aim.diagonal().round(3), drawn.round(3)
    limits = np.maximum(SHORTFALL, np.sqrt(2) * errors.diagonal())
    figures = zip(plan.figure_names(schema.frame.codecs), real, drawn, limits, strict=True)
    if missed := [
        f"the {text} is {b:.2f} against a real {a:.2f}" for text, a, b, c in figures if abs(a - b) > c
    ]:
        warn(f"In drawn clusters, {'; '.join(missed)}. Analyses that rest on these will differ.")
    return replace(plan, correlation=correlation.tolist(), real=real.tolist(), drawn=drawn.tolist())


def _traits(schema: Schema, rows: np.ndarray, j: int) -> list[Trait]:
    missing = np.isnan(rows[:, j])
    traits = [Trait(j, "missing")] * bool(min(missing.sum(), (~missing).sum()) >= SMALLEST_GROUP)
    codec, levels = schema.frame.codecs[j], schema.columns[j].levels
    if codec.kind != "label":
        return [Trait(j, "number"), *traits]
    counts = {level: np.count_nonzero(rows[:, j] == level) for level in levels}
    common = sorted((level for level in levels if counts[level] >= SMALLEST_GROUP), key=lambda x: -counts[x])
    # The commonest is the reference. Their order is the column's, which tells nothing of their counts.
    return [*(Trait(j, "level", float(level)) for level in sorted(common[1:MOST_LEVELS])), *traits]


def _adjusted(traits: list[Trait], schema: Schema, rows: np.ndarray) -> list[Trait]:
    """As many as the events can bear, by their correlation with the event."""
    event = schema.outcome.cause_of(rows) > 0
    residual = event - event.mean() * (1 + normal_scores(rows[:, schema.outcome.time]) / 2)

    def strength(trait: Trait) -> float:
        scores = np.nan_to_num(normal_scores(trait.of(rows)))
        return abs((scores - scores.mean()) @ residual) / max(scores.std(), 1e-12)

    return sorted(sorted(traits, key=strength)[::-1][: min(event.sum() // EVENTS_A_TRAIT, MOST_ADJUSTED)])


def _bounded(likeness: np.ndarray) -> np.ndarray:
    """The frailty variance as the correlation that it roughly brings about."""
    likeness = likeness.copy()
    likeness[RISK, RISK] /= 1 + likeness[RISK, RISK]
    return likeness


def _possible(correlation: np.ndarray, white: np.ndarray) -> np.ndarray:
    correlation[RISK, RISK] = max(correlation[RISK, RISK], 0)
    strengths, directions = np.linalg.eigh(white @ correlation @ white)
    back = np.linalg.solve(white, directions)
    return back * strengths.clip(-1, 1) @ back.T
