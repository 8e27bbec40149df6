"""What each part of an evaluation returns."""

from typing import NamedTuple


class Measure(NamedTuple):
    value: float
    fresh_sample: float  # what a new sample of real patients, as large as the synthetic one, would score


class Concern(NamedTuple):
    topic: str  # disclosure, utility or fidelity
    sentence: str
