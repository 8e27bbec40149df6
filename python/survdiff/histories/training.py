"""Fit a course's networks to the real rows, by maximum likelihood under normal priors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import ndtri
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.config import Settings
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.encoding.column import ORDINARY
from survdiff.encoding.schema import Schema
from survdiff.errors import TrainingError
from survdiff.histories.course import Course, stop_options
from survdiff.histories.inputs import Past
from survdiff.histories.networks import NEVER, log_chance_between
from survdiff.histories.plan import CoursePlan
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.progress import Report

MOST_TRAINING_VALUES = 50_000_000  # rows times features; a larger cohort is sampled by patient
BATCH = 512  # rows; a smaller batch costs as much
# The networks are nearly linear, so a short run at a high rate converges.
FEWEST_STEPS, MOST_STEPS, ROWS_PER_STEP, LEARNING_RATE = 300, 1500, 12, 0.04
FURTHEST_SCORE, NARROWEST_INTERVAL, SMALLEST_SPREAD = 8.0, 0.002, 0.01  # keep each log likelihood finite
MOSTLY_REPEATS = 0.3  # beyond this share, values are carried forward rather than measured again


class Observed(NamedTuple):
    """What each real row did."""

    features: np.ndarray
    allowed: np.ndarray  # (rows, processes, states + 1)
    state: np.ndarray  # (rows, processes), or −1 where there is nothing to learn
    measured: np.ndarray  # whether the value is an ordinary number
    repeated: np.ndarray
    low: np.ndarray  # normal scores
    high: np.ndarray
    log_mass: np.ndarray  # (rows, cells)
    gap_band: np.ndarray
    remaining_band: np.ndarray
    stopped: np.ndarray  # (rows, cells + 2): the options that agree with the row


def train_course(
    schema: Schema,
    plan: CoursePlan,
    cohort: Cohort,
    settings: Settings,
    rng: np.random.Generator,
    report: Report,
) -> Course:
    course = Course(schema, plan, settings, torch_generator(rng, torch.device("cpu")))
    if (share := MOST_TRAINING_VALUES / course.inputs.size / len(cohort.rows)) < 1:
        cohort = cohort.of(np.flatnonzero(rng.random(len(cohort)) < share))
    observed, rows = _observe(course, cohort), len(cohort.rows)
    _regress(course, observed, cohort, rng)
    tensors = [torch.from_numpy(part) for part in observed]
    steps = min(max(rows // ROWS_PER_STEP, FEWEST_STEPS), MOST_STEPS)
    optimizer = AveragedAdamW(
        [parameter for parameter in course.parameters() if parameter.numel()],
        replace(settings, steps=steps, learning_rate=LEARNING_RATE, weight_decay=0),
    )
    generator = torch_generator(rng, torch.device("cpu"))
    for step in range(steps):
        batch = torch.randint(rows, (BATCH,), generator=generator)
        loss = _loss(course, *(part[batch] for part in tensors))
        gradients = torch.autograd.grad(loss, optimizer.parameters, materialize_grads=True)
        with torch.no_grad():
            gradient = torch.cat([part.flatten() for part in gradients], out=optimizer.gradient)
            optimizer.schedule(step)
            optimizer.step(gradient.add_(optimizer.flat, alpha=1 / rows))
        report(step + 1, steps)
    optimizer.finish()
    if not optimizer.flat.isfinite().all():
        raise TrainingError("Training on the histories diverged. Fit again with another seed.")
    return course


def _loss(
    course: Course,
    features: Tensor,
    allowed: Tensor,
    state: Tensor,
    measured: Tensor,
    repeated: Tensor,
    low: Tensor,
    high: Tensor,
    log_mass: Tensor,
    gap_band: Tensor,
    remaining_band: Tensor,
    stopped: Tensor,
) -> Tensor:
    options = course.stops(features, log_mass, gap_band, remaining_band)
    if not course.plan.schedule.ends_with_visit:
        options, stopped = options[:, :-1], stopped[:, :-1]
    of_stop = options.log_softmax(1).masked_fill(~stopped, NEVER).logsumexp(1) * stopped.any(1)
    if not course.plan.processes:
        return -of_stop.mean()
    law = course.values(features)
    states = law.states.masked_fill(~allowed, NEVER).log_softmax(2)
    afresh = states.gather(2, state.clamp(min=0)[..., None])[..., 0] + measured * log_chance_between(
        law, low, high
    )
    of_values = torch.logaddexp(afresh, states[..., -1].masked_fill(~repeated, NEVER))
    return -(of_stop + (of_values * (state >= 0)).sum(1)).mean()


def _observe(course: Course, cohort: Cohort) -> Observed:
    patients = cohort.patients
    plan, inputs, values, timeline = course.plan, course.inputs, cohort.rows, course.plan.timeline
    start, stop = values[:, timeline.start], timeline.stops(cohort)
    end = stop[cohort.last][cohort.owner]
    features, past = np.empty((len(values), inputs.size), np.float32), Past(plan, len(patients))
    baseline = inputs.baseline(patients)
    own = np.concatenate(
        [np.empty((len(values), 0), np.float32)]
        + [t.features(values[:, t.position]) for t in plan.processes],
        1,
    )
    for number in range(cohort.sizes.max()):
        who = np.flatnonzero(cohort.sizes > number)
        index = cohort.first[who] + number
        features[index] = inputs.start(patients[who], baseline[who], values[index], past, who)
        past.remember(who, values[index], own[index], stop[index] - start[index])
    features[:, inputs.own_part], features[:, inputs.stop_part] = own, inputs.of_stop(values, stop, end)

    limit = plan.added.next_milestone(values, end)
    cells = plan.schedule.cells(start, limit)
    options = stop_options(cells, plan.settings.smallest_mass)
    within = (cells.edges[:, :-1] <= stop[:, None]) & (stop[:, None] < cells.edges[:, 1:])
    at_end, last = ~cohort.is_last & (stop == end), cohort.is_last | ((stop >= limit) & (limit < end))
    stopped = np.where(last[:, None], cells.remaining_band == 0, within & ~at_end[:, None])
    stopped = np.c_[stopped & (options.log_mass > NEVER), last & (start < end), at_end]
    return Observed(features, *_observe_values(course, cohort), *options, stopped)


def _observe_values(
    course: Course, cohort: Cohort
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    plan, shape = course.plan, (len(cohort.rows), len(course.plan.processes))
    allowed, states = np.zeros((*shape, course.states + 1), bool), np.full(shape, -1)
    measured, repeated = np.zeros((2, *shape), bool)
    lows, highs = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    for k, process in enumerate(plan.processes):
        values = cohort.rows[:, process.position]
        latest, state = cohort.last_known(values), process.states_of(values)
        allowed[:, k, : process.column.states] = process.allowed_states(latest)
        drawn = cohort.number > 0 if k < len(plan.opening) else ~cohort.is_last
        states[:, k] = np.where(drawn & allowed[np.arange(len(state)), k, state], state, -1)
        if process.column.scale is None:
            continue
        allowed[:, k, -1], repeated[:, k] = ~np.isnan(latest), values == latest
        measured[:, k] = rows = state == process.column.state(ORDINARY)
        low, high = (
            ndtri(rank).clip(-FURTHEST_SCORE, FURTHEST_SCORE) for rank in process.ranks_of(values[rows])
        )
        # A draw that would go back repeats the latest value instead.
        low[repeated[rows, k] & (not process.falls)] = -FURTHEST_SCORE
        high[repeated[rows, k] & (not process.rises)] = FURTHEST_SCORE
        lows[rows, k], highs[rows, k] = low - NARROWEST_INTERVAL / 2, high + NARROWEST_INTERVAL / 2
    return allowed, states, measured, repeated, lows, highs


def _regress(course: Course, observed: Observed, cohort: Cohort, rng: np.random.Generator) -> None:
    """A value that hardly changes needs a finer centre than a short run of gradient steps would find."""
    network, perturbation = course.values, perturbation_in_errors(len(cohort.sizes))
    for k, process in enumerate(course.plan.processes):
        rows = observed.measured[:, k] & (observed.state[:, k] >= 0)
        if cohort.patients_with(rows) < SMALLEST_GROUP:
            continue
        if observed.repeated[rows, k].mean() > MOSTLY_REPEATS and (rows & ~observed.repeated[:, k]).any():
            rows &= ~observed.repeated[:, k]
        prior, scores = (
            np.r_[network.heads.prior[k].numpy(), 10],
            process.scores(cohort.rows[rows, process.position]),
        )
        x = np.c_[observed.features[rows], np.ones(rows.sum(), np.float32)]
        moments, towards = (x.T @ x) * np.outer(prior, prior), (scores.astype(np.float32) @ x) * prior
        # The weights shrink as a narrow spread does, so the ridge is the same whatever the spread.
        root = np.linalg.cholesky(moments + (1 + 1e-6 * moments.diagonal().max()) * np.eye(len(prior)))
        weights = cho_solve((root, True), towards)
        spread = max(float(np.std(scores - x @ (weights * prior).astype(np.float32))), SMALLEST_SPREAD)
        noise = solve_triangular(root, rng.normal(size=len(prior)), trans="T", lower=True)
        weights = torch.from_numpy((weights + perturbation * spread * noise) * prior).float()
        network.slopes[k], network.intercepts[k] = weights[:-1], weights[-1]
        network.spreads[k] = float(f"{spread:.1g}")
