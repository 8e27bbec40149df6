"""What someone who knows part of a patient's record can learn about the rest."""

import numpy as np

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure.evidence import Evidence, more_often, scores_higher
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.neighbours import FEW_NEIGHBOURS, Coordinates, nearest

MOST_GUESSES = 1000  # patients, who give a share to within about 0.015
MOST_GUESSED_COLUMNS = 10  # each takes a search for neighbours of its own
MOST_ROWS_FOR_GUESSING = 20_000  # bounds the time of each such search
RIGHT_GUESS = 0.05  # in rank, so that a blind guess is right about one time in ten


def is_right(coordinates: Coordinates, guesses: np.ndarray, truths: np.ndarray, j: int) -> np.ndarray:
    if coordinates.is_label[j]:
        return np.isclose(guesses, truths, equal_nan=True)
    return np.abs(coordinates.column(guesses, j) - coordinates.column(truths, j)).sum(1) <= RIGHT_GUESS


def attribute_inference(
    comparison: Comparison, holdout: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
) -> Evidence:
    """Someone who knows a patient's other columns takes the missing one from the nearest synthetic row."""
    synthetic, patients, members = _samples(comparison, holdout, rng)
    right = []
    for j in subsample(np.arange(patients.shape[1]), MOST_GUESSED_COLUMNS, rng):
        rows = nearest(coordinates.place(patients, without=j), coordinates.place(synthetic, without=j))[1]
        right.append(is_right(coordinates, synthetic[rows[:, 0], j], patients[:, j], j))
    of_members, of_others = np.split(np.mean(right, 0), [members])
    measure = Measure(float(of_members.mean()), float(of_others.mean()))
    return Evidence(measure, scores_higher(of_members, of_others).p_value)


def linkability(
    comparison: Comparison, holdout: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
) -> Evidence:
    """Two halves of a record, held apart, are linked when one synthetic row is among the nearest to both."""
    synthetic, patients, members = _samples(comparison, holdout, rng)
    # Dealt out in turn, so that each half gets detailed columns.
    by_detail = np.argsort([len(values) for values, _ in coordinates.counts], kind="stable")
    neighbours = []
    for half in (by_detail[::2], by_detail[1::2]):
        known, released = (
            np.hstack([coordinates.column(t[:, j], j) for j in half]) for t in (patients, synthetic)
        )
        neighbours.append(nearest(known, released, FEW_NEIGHBOURS)[1])
    first, second = neighbours
    linked = (first[:, :, None] == second[:, None, :]).any(axis=(1, 2))
    return more_often(linked[:members], linked[members:])


def _samples(
    comparison: Comparison, holdout: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, int]:
    """Synthetic rows; members followed by held-out patients; and the number of members."""
    synthetic = subsample(comparison.synthetic, MOST_ROWS_FOR_GUESSING, rng)
    members, others = (subsample(table, MOST_GUESSES, rng) for table in (comparison.real, holdout))
    return synthetic, np.vstack([members, others]), len(members)
