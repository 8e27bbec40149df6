"""Rejection sampling in chunks: each output row is the first of its own candidates to pass every step."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from survdiff.errors import DataError
from survdiff.runtime.cores import in_order
from survdiff.runtime.progress import Report
from survdiff.sampling.candidates import EvenPoints, Source
from survdiff.sampling.censoring import Horizon
from survdiff.sampling.given import Given
from survdiff.sampling.steps import Acceptance, steps_for
from survdiff.wording import given_argument

Finished = tuple[np.ndarray, np.ndarray]  # output rows, and their values
Attempt = Callable[[np.ndarray], Finished]  # from the output row of each candidate


class Chunk(NamedTuple):
    rows: np.ndarray
    stream: np.random.Generator
    points: EvenPoints | None


def draw_rows(
    source: Source,
    given: Given,
    stream: np.random.Generator,
    report: Report,
    *,
    acceptance: Acceptance | None = None,
    horizon: Horizon | None = None,
    evenly: bool = False,
) -> np.ndarray:
    plan, points = source.plan, EvenPoints(int(stream.integers(2**63))) if evenly else None
    result = np.empty((given.rows, len(source.schema.columns)), order="F")
    attempts = np.zeros(given.rows, np.int32)

    def attempt_with(stream: np.random.Generator, points: EvenPoints | None) -> Attempt:
        propose = source.proposal(given, stream, points=points)
        steps = steps_for(given, plan, stream, acceptance, horizon)

        def attempt(rows: np.ndarray) -> Finished:
            candidates = propose(rows, attempts[rows])
            for step in steps:
                candidates = step(candidates)
            finished, first = np.unique(candidates.rows[candidates.passed], return_index=True)
            return finished, candidates.values[candidates.passed][first]

        return attempt

    def each_with_its_stream(chunks: Iterable[np.ndarray]) -> Iterator[Chunk]:
        nonlocal points
        for rows in chunks:
            yield Chunk(rows, np.random.default_rng(stream.integers(2**63, size=2)), points)
            points = points and points.after(len(rows))

    def attempt_alone(chunk: Chunk) -> Finished:
        return attempt_with(chunk.stream, chunk.points)(chunk.rows)

    serial = attempt_with(stream, points) if given.rows <= plan.most_serial_rows else None
    round_rows = source.chunk_rows * (1 if serial else max(plan.most_serial_rows // source.chunk_rows, 1))
    waiting, started, done = np.empty(0, np.intp), 0, 0
    while done < given.rows:
        fresh = np.arange(started, min(started + round_rows - len(waiting), given.rows))
        waiting, started = np.r_[waiting, fresh], started + len(fresh)
        # A small chunk costs as much as a fuller one, so the last rows get several candidates each.
        copies = max(plan.fewest_chunk_rows // len(waiting), 1)
        parts = np.array_split(waiting, -(-len(waiting) // source.chunk_rows))
        chunks, left = [np.tile(part, copies) for part in parts], []
        outcomes = map(serial, chunks) if serial else in_order(attempt_alone, each_with_its_stream(chunks))
        for part, (finished, values) in zip(parts, outcomes, strict=True):
            result[finished] = values
            left.append(np.setdiff1d(part, finished, assume_unique=True))
            done += len(finished)
            report(done, given.rows)
        waiting = np.concatenate(left)
        attempts[waiting] += copies
        if len(waiting) and attempts[waiting].max() > plan.most_attempts:
            raise DataError(
                f"No patient could be drawn for row {waiting[0] + 1}: {given_argument()} or censor_at leaves "
                "no room for entry before exit, or for the rules in order. Ask for values nearer the "
                "cohort's."
            )
    return result
