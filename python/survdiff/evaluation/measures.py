"""What each part of an evaluation returns."""

from typing import NamedTuple


class Measure(NamedTuple):
    value: float
    fresh_sample: float  # what a new sample of real patients, as large as the synthetic one, would score


class Concern(NamedTuple):
    topic: str  # disclosure, utility or fidelity
    sentence: str
<<<<<<< HEAD
    is_copy: bool = False  # real rows are in the table, exactly or in disguise
=======
    is_copying: bool = False  # real rows or identifiers stand in the synthetic table
>>>>>>> main


class Answer(NamedTuple):
    question: str
    standing: str  # good, doubtful or bad
    answer: str
    reasons: list[str]
    next_step: str


class Statement(NamedTuple):
    """What a model says of itself, on one subject."""

    subject: str
    sentences: list[str]
