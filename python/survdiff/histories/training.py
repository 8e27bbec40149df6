"""Fit a course's networks to the real rows, by maximum likelihood under normal priors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import ndtri
from torch import Tensor

from survdiff.blur import blur_in_standard_errors
from survdiff.cohort.histories import Histories
from survdiff.config import Settings
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.encoding.column import ORDINARY
from survdiff.errors import TrainingError
from survdiff.histories.course import Course, stop_options
from survdiff.histories.inputs import Past
from survdiff.histories.networks import NEVER, log_chance_between
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.progress import Report

MOST_TRAINING_VALUES = 50_000_000  # rows times features; a larger cohort is sampled by patient
BATCH = 512
FEWEST_STEPS, MOST_STEPS, ROWS_PER_STEP = 300, 1500, 12
LEARNING_RATE = 0.04
FURTHEST_SCORE, NARROWEST_INTERVAL, SMALLEST_SPREAD = 8.0, 0.002, 0.01
MOSTLY_REPEATS = 0.3  # beyond this share, values are carried forward rather than measured again


class Observed(NamedTuple):
    """What each real row did."""

    features: np.ndarray
    allowed: np.ndarray  # (rows, tracks, states + 1)
    state: np.ndarray  # (rows, tracks), or −1 where there is nothing to learn
    measured: np.ndarray  # whether the value is an ordinary number
    repeated: np.ndarray
    low: np.ndarray  # normal scores
    high: np.ndarray
    log_mass: np.ndarray  # (rows, cells)
    gap_band: np.ndarray
    remaining_band: np.ndarray
    stopped: np.ndarray  # (rows, cells + 2): the options that agree with the row


def train_course(
    course: Course,
    marked: Histories,
    patients: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    report: Report,
) -> None:
    if (share := MOST_TRAINING_VALUES / course.inputs.size / len(marked.values)) < 1:
        chosen = np.flatnonzero(rng.random(len(patients)) < share)
        marked, patients = marked.of(chosen), patients[chosen]
    observed, rows = _observe(course, marked, patients), len(marked.values)
    _regress(course, observed, marked, rng)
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
    if not course.plan.rhythm.ends_with_visit:
        options, stopped = options[:, :-1], stopped[:, :-1]
    of_stop = options.log_softmax(1).masked_fill(~stopped, NEVER).logsumexp(1) * stopped.any(1)
    if not course.plan.tracks:
        return -of_stop.mean()
    law = course.values(features)
    states = law.states.masked_fill(~allowed, NEVER).log_softmax(2)
    afresh = states.gather(2, state.clamp(min=0)[..., None])[..., 0] + measured * log_chance_between(
        law, low, high
    )
    of_values = torch.logaddexp(afresh, states[..., -1].masked_fill(~repeated, NEVER))
    return -(of_stop + (of_values * (state >= 0)).sum(1)).mean()


def _observe(course: Course, marked: Histories, patients: np.ndarray) -> Observed:
    plan, inputs, values, timeline = course.plan, course.inputs, marked.values, course.plan.timeline
    start, stop = values[:, timeline.start], timeline.stops(marked)
    end = stop[marked.last][marked.owner]
    features, past = np.empty((len(values), inputs.size), np.float32), Past(plan, len(patients))
    baseline = inputs.baseline(patients)
    own = np.concatenate(
        [np.empty((len(values), 0), np.float32)] + [t.features(values[:, t.position]) for t in plan.tracks], 1
    )
    for number in range(marked.sizes.max()):
        who = np.flatnonzero(marked.sizes > number)
        index = marked.first[who] + number
        features[index] = inputs.start(patients[who], baseline[who], values[index], past, who)
        past.remember(who, values[index], own[index], stop[index] - start[index])
    features[:, inputs.own_part], features[:, inputs.stop_part] = own, inputs.of_stop(values, stop, end)

    limit = plan.marks.next_milestone(values, end)
    cells = plan.rhythm.cells(start, limit)
    options = stop_options(cells)
    within = (cells.edges[:, :-1] <= stop[:, None]) & (stop[:, None] < cells.edges[:, 1:])
    at_end, last = ~marked.is_last & (stop == end), marked.is_last | ((stop >= limit) & (limit < end))
    stopped = np.where(last[:, None], cells.remaining_band == 0, within & ~at_end[:, None])
    stopped = np.c_[stopped & (options.log_mass > NEVER), last & (start < end), at_end]
    return Observed(features, *_observe_values(course, marked), *options, stopped)


def _observe_values(
    course: Course, marked: Histories
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    plan, shape = course.plan, (len(marked.values), len(course.plan.tracks))
    allowed, states = np.zeros((*shape, course.states + 1), bool), np.full(shape, -1)
    measured, repeated = np.zeros((2, *shape), bool)
    lows, highs = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    for k, track in enumerate(plan.tracks):
        values = marked.values[:, track.position]
        latest, state = marked.last_known(values), track.states_of(values)
        allowed[:, k, : track.column.states] = track.allowed_states(latest)
        drawn = marked.number > 0 if k < len(plan.opening) else ~marked.is_last
        states[:, k] = np.where(drawn & allowed[np.arange(len(state)), k, state], state, -1)
        if track.column.scale is None:
            continue
        allowed[:, k, -1], repeated[:, k] = ~np.isnan(latest), values == latest
        measured[:, k] = rows = state == track.column.state(ORDINARY)
        low, high = (
            ndtri(rank).clip(-FURTHEST_SCORE, FURTHEST_SCORE) for rank in track.ranks_of(values[rows])
        )
        # A draw that would go back repeats the latest value instead.
        low[repeated[rows, k] & (not track.falls)] = -FURTHEST_SCORE
        high[repeated[rows, k] & (not track.rises)] = FURTHEST_SCORE
        lows[rows, k], highs[rows, k] = low - NARROWEST_INTERVAL / 2, high + NARROWEST_INTERVAL / 2
    return allowed, states, measured, repeated, lows, highs


def _regress(course: Course, observed: Observed, marked: Histories, rng: np.random.Generator) -> None:
    """A value that hardly changes needs a finer centre than a short run of gradient steps would find."""
    network, blur = course.values, blur_in_standard_errors(len(marked.sizes))
    for k, track in enumerate(course.plan.tracks):
        rows = observed.measured[:, k] & (observed.state[:, k] >= 0)
        if marked.patients_with(rows) < SMALLEST_GROUP:
            continue
        if observed.repeated[rows, k].mean() > MOSTLY_REPEATS and (rows & ~observed.repeated[:, k]).any():
            rows &= ~observed.repeated[:, k]
        prior, scores = (
            np.r_[network.heads.prior[k].numpy(), 10],
            track.scores(marked.values[rows, track.position]),
        )
        x = np.c_[observed.features[rows], np.ones(rows.sum(), np.float32)]
        moments, towards = (x.T @ x) * np.outer(prior, prior), (scores.astype(np.float32) @ x) * prior
        # The weights shrink as a narrow spread does, so the ridge is the same whatever the spread.
        root = np.linalg.cholesky(moments + (1 + 1e-6 * moments.diagonal().max()) * np.eye(len(prior)))
        weights = cho_solve((root, True), towards)
        spread = max(float(np.std(scores - x @ (weights * prior).astype(np.float32))), SMALLEST_SPREAD)
        noise = solve_triangular(root, rng.normal(size=len(prior)), trans="T", lower=True)
        weights = torch.from_numpy((weights + blur * spread * noise) * prior).float()
        network.slopes[k], network.intercepts[k] = weights[:-1], weights[-1]
        network.spreads[k] = float(f"{spread:.1g}")
