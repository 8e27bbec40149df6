"""Rejection sampling in chunks: each output patient is the first of its own candidates to be kept."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from survdiff.cohort.cohort import Cohort, joined
from survdiff.errors import DataError
from survdiff.runtime.cores import in_order
from survdiff.runtime.progress import Report
from survdiff.runtime.tensors import on_host, tensor
from survdiff.sampling.candidates import SobolPoints, Source
from survdiff.sampling.censoring import Horizon
from survdiff.sampling.given import Given
from survdiff.sampling.required import check_censoring, obeying
from survdiff.wording import given_argument

Acceptance = Callable[[Cohort], Tensor]  # each patient's chance of being kept
Finished = tuple[np.ndarray, Cohort]  # slots in the output, and their patients
Attempt = Callable[[np.ndarray], Finished]  # from the slot of each candidate


class Chunk(NamedTuple):
    slots: np.ndarray
    stream: np.random.Generator
    points: SobolPoints | None


def draw_cohort(
    source: Source,
    given: Given,
    stream: np.random.Generator,
    report: Report = lambda done, total: None,
    *,
    acceptance: Acceptance | None = None,
    horizon: Horizon | None = None,
    quasi_random: bool = False,
) -> Cohort:
    """A cohort of arrays. Only the patients who are kept leave the device."""
    plan, points = source.plan, SobolPoints(int(stream.integers(2**63))) if quasi_random else None
    attempts = np.zeros(given.rows, np.int32)

    def attempt_with(stream: np.random.Generator, points: SobolPoints | None) -> Attempt:
        propose = source.proposal(given, stream, points=points)

        def attempt(slots: np.ndarray) -> Finished:
            drawn = propose(slots, attempts[slots])
            if acceptance is not None:
                drawn = drawn.keeping(
                    tensor(stream.random(len(slots)), drawn.passed.device) < acceptance(drawn.cohort)
                )
            cohort, passed = drawn.cohort, obeying(source.required, drawn.cohort, on_host(drawn.passed))
            slots = drawn.slots
            # Censoring comes last, so that calibration judges the follow-up on which it was solved.
            if horizon is not None and passed.any():
                cohort, slots, passed = cohort.of(np.flatnonzero(passed)), slots[passed], passed[passed]
                own = np.broadcast_to(horizon, given.rows)[slots]
                cohort, possible = source.cut_short(given.of(slots), cohort, own)
                check_censoring(source.required, cohort, passed)
                passed = obeying(source.required, cohort, passed & possible)
            finished, first = np.unique(slots[passed], return_index=True)
            return finished, cohort.of(np.flatnonzero(passed)[first])

        return attempt

    def each_with_its_stream(chunks: Iterable[np.ndarray]) -> Iterator[Chunk]:
        nonlocal points
        for slots in chunks:
            yield Chunk(slots, np.random.default_rng(stream.integers(2**63, size=2)), points)
            points = points and points.after(len(slots))

    def attempt_alone(chunk: Chunk) -> Finished:
        return attempt_with(chunk.stream, chunk.points)(chunk.slots)

    serial = attempt_with(stream, points) if given.rows <= plan.most_serial_rows else None
    round_rows = source.chunk_rows * (1 if serial else max(plan.most_serial_rows // source.chunk_rows, 1))
    output, waiting, started = _Output(given), np.empty(0, np.intp), 0
    while output.done < given.rows:
        fresh = np.arange(started, min(started + round_rows - len(waiting), given.rows))
        waiting, started = np.r_[waiting, fresh], started + len(fresh)
        # A small chunk costs as much as a fuller one, so the last slots get several candidates each.
        copies = max(plan.fewest_chunk_rows // len(waiting), 1)
        parts = np.array_split(waiting, -(-len(waiting) // source.chunk_rows))
        chunks, left = [np.tile(part, copies) for part in parts], []
        outcomes = map(serial, chunks) if serial else in_order(attempt_alone, each_with_its_stream(chunks))
        for part, (finished, cohort) in zip(parts, outcomes, strict=True):
            output.add(finished, cohort)
            left.append(np.setdiff1d(part, finished, assume_unique=True))
            report(output.done, given.rows)
        waiting = np.concatenate(left)
        attempts[waiting] += copies
        if len(waiting) and attempts[waiting].max() > plan.most_attempts:
            raise DataError(
                f"No patient could be drawn for row {waiting[0] + 1}: {given_argument()} or censor_at leaves "
                "no room for entry before exit, or for the cohort's rules and transitions. Ask for values "
                "nearer the cohort's." + "".join(f" It must obey `{rule.text}`." for rule in source.required)
            )
    return output.cohort()


class _Output:
    """The patients' own rows go straight to their slots, so that a long draw is held only once."""

    def __init__(self, given: Given) -> None:
        self.patients, self.done = np.empty((given.rows, len(given.schema.columns)), order="F"), 0
        self.histories: list[Finished] = []

    def add(self, slots: np.ndarray, cohort: Cohort) -> None:
        self.patients[slots], self.done = cohort.patients, self.done + len(slots)
        if not cohort.is_flat:
            self.histories.append((slots, cohort))

    def cohort(self) -> Cohort:
        if not self.histories:
            return Cohort.flat(self.patients)
        slots, parts = zip(*self.histories, strict=True)
        ordered = joined(list(parts)).of(np.argsort(np.concatenate(slots)))
        return Cohort(ordered.rows, ordered.sizes, self.patients)
